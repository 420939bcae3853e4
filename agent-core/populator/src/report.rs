//! What a target is told: a pure function of what was seen and planned.

use std::collections::BTreeMap;

use kubework_api::volume_clone::{ERROR, PHASE, PROGRESS, Phase, WAITING};
use serde_json::{Map, Value, json};

use crate::model::{ClaimExt, MetaExt, Observation, Role, TemporaryPod, VolumeMode};
use crate::names;
use crate::plan::{Finalizer, Plan, Reason};

/// Others' words are quoted, and annotations have a limit.
const LONGEST_MESSAGE: usize = 1024;

/// `None` removes one.
type Annotations = BTreeMap<&'static str, Option<String>>;

#[derive(Debug, Default)]
pub struct Report {
    /// A merge patch of the target, if anything has changed.
    pub patch: Option<Value>,
    /// Events to record once that is written.
    pub notices: Vec<Notice>,
}

#[derive(Debug, PartialEq)]
pub enum Notice {
    Normal(&'static str, String),
    Warning(Reason, String),
}

pub fn report(seen: &Observation, plan: &Plan) -> Report {
    let target = &seen.target;
    let why = &plan.why[..plan.why.floor_char_boundary(LONGEST_MESSAGE)];
    let (mut metadata, mut notices) = (Map::new(), Vec::new());
    let mut annotations = plan.phase.map(|phase| status(seen, phase, why)).unwrap_or_default();

    let others = || {
        target
            .metadata
            .finalizers
            .iter()
            .flatten()
            .map(String::as_str)
            .filter(|it| *it != names::FINALIZER)
    };
    match (&plan.finalizer, target.has_finalizer()) {
        (Finalizer::Add(_), false) => {
            _ = metadata.insert("finalizers".into(), others().chain([names::FINALIZER]).collect())
        }
        (Finalizer::Remove, true) => _ = metadata.insert("finalizers".into(), others().collect()),
        _ => {}
    }
    if let Finalizer::Add(Some(choice)) = &plan.finalizer {
        annotations.insert(names::STRATEGY, Some(choice.strategy.to_string()));
        annotations.insert(names::FALLBACK, choice.fallback.clone().map(|(_, why)| why));
        notices.extend(choice.fallback.clone().map(|(reason, why)| Notice::Warning(reason, why)));
    }
    if plan.phase.is_some() && target.phase().is_none() {
        let alerts = ("alerts.k8s.io/KubePersistentVolumeFillingUp", "disabled");
        let labels = [("app", "containerized-data-importer")].into_iter();
        let labels = labels.chain((target.mode() == VolumeMode::Filesystem).then_some(alerts));
        metadata.insert(
            "labels".into(),
            labels.filter(|(key, _)| target.metadata.label(key).is_none()).collect(),
        );
    }
    annotations.retain(|key, value| target.metadata.annotation(key) != value.as_deref());

    let is_news = plan.phase.is_none()
        || [PHASE, ERROR, WAITING].iter().any(|key| annotations.contains_key(key));
    notices.extend(match (plan.warning, plan.phase) {
        _ if !is_news => None,
        (Some(reason), _) => Some(Notice::Warning(reason, why.to_owned())),
        (None, Some(Phase::Succeeded)) => {
            Some(Notice::Normal("CloneSucceeded", "the claim holds the clone".to_owned()))
        }
        (None, Some(phase)) if !why.is_empty() => {
            Some(Notice::Normal("CloneInProgress", format!("{phase}: {why}")))
        }
        _ => None,
    });
    if !annotations.is_empty() {
        metadata.insert("annotations".into(), json!(annotations));
    }
    Report { patch: (!metadata.is_empty()).then(|| json!({"metadata": metadata})), notices }
}

fn status(seen: &Observation, phase: Phase, why: &str) -> Annotations {
    let (why, is_error) = (Some(why.to_owned()).filter(|it| !it.is_empty()), phase == Phase::Error);
    let copier = seen.temporary.pod(Role::Copier).filter(|_| phase == Phase::HostClone);
    let progress = match phase {
        Phase::Succeeded => Some("100.0%".to_owned()),
        _ => copier.and_then(|it| it.progress.clone()?.ok()),
    };
    let mut annotations = Annotations::from([
        (PHASE, Some(phase.to_string())),
        (ERROR, why.clone().filter(|_| is_error)),
        (WAITING, why.clone().filter(|_| !is_error)),
        (PROGRESS, progress),
    ]);
    if let Some(clone) = seen.temporary.claim(Role::Clone).filter(|_| phase == Phase::Succeeded) {
        let passed_on = |key| (key, clone.claim.metadata.annotation(key).map(str::to_owned));
        annotations.extend([names::COPIED, names::PREALLOCATED].map(passed_on));
    }
    let mut owners = seen.target.metadata.owner_references.iter().flatten();
    if owners.any(|owner| owner.controller == Some(true) && owner.kind == "DataVolume") {
        annotations.extend(running_condition(phase, why.unwrap_or_default(), copier));
    }
    annotations
}

/// What a DataVolume's controller turns into its Running condition.
fn running_condition(phase: Phase, why: String, copier: Option<&TemporaryPod>) -> Annotations {
    let container = copier.and_then(TemporaryPod::container);
    let state = container.and_then(|it| it.state.clone()).unwrap_or_default();
    let (is_running, reason, message) = match (phase, state.waiting, state.terminated) {
        (Phase::Pending | Phase::Error, ..) => (false, Some(phase.to_string()), Some(why)),
        (Phase::Succeeded, ..) => {
            (false, Some("Completed".to_owned()), Some("the clone is complete".to_owned()))
        }
        (_, Some(waiting), _) => (false, waiting.reason, waiting.message),
        (_, _, Some(ended)) => (false, ended.reason, None),
        _ if state.running.is_some() => (true, Some("PodRunning".to_owned()), Some(why)),
        _ => (true, Some("PopulatorRunning".to_owned()), Some(why)),
    };
    let restarts = container.map(|it| (names::RESTARTS, Some(it.restart_count.to_string())));
    let condition = [
        (names::RUNNING, Some(is_running.to_string())),
        (names::RUNNING_REASON, reason),
        (names::RUNNING_MESSAGE, message),
    ];
    condition.into_iter().chain(restarts).collect()
}
