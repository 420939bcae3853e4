//! Whether a work has succeeded or failed, from its status.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::ObjectMeta;
use kubework_api::conditions::{
    self, APPLIED, AVAILABLE, OPTIONS_OBSERVED, PROGRESSING, READY, RECONCILING, Stage, reason,
};
use kubework_api::parts::Part;
use kubework_api::{Condition, ConditionStatus, options};
use serde::Deserialize;

const DEGRADED: &str = "Degraded";
/// A set's status names many clusters, and each has its whole message in its own work.
const MOST_QUOTED: usize = 300;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    InProgress,
    Succeeded,
    Failed(Box<Fault>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Fault {
    pub why: String,
    /// Whether it will not pass until someone acts.
    pub is_lasting: bool,
}

impl Fault {
    pub fn new(why: &str, is_lasting: bool) -> Self {
        Self { why: why[..why.floor_char_boundary(MOST_QUOTED)].to_owned(), is_lasting }
    }
}

#[derive(Debug)]
pub(super) struct Judgement {
    pub verdict: Verdict,
    /// When the deadline or the soak began, partly by the cluster's clock.
    pub since: Timestamp,
    /// Whether Applied, Available, Progressing and Degraded are True, of whichever generation.
    pub holds: [bool; 4],
    /// Whether the agent is Open Cluster Management's.
    pub is_of_other_agent: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status<'a> {
    conditions: Vec<Condition>,
    #[serde(borrow)]
    resource_status: Manifests<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifests<'a> {
    #[serde(borrow)]
    manifests: Vec<Transitions<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Transitions<'a> {
    #[serde(borrow)]
    conditions: Vec<Transition<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Transition<'a> {
    #[serde(rename = "type")]
    type_: &'a str,
    last_transition_time: Time,
}

/// `spec` and `status` are JSON. A status that cannot be read has not succeeded.
pub(super) fn judge(
    metadata: &ObjectMeta,
    spec: &str,
    status: &str,
    written: Timestamp,
) -> Judgement {
    let status: Status = serde_json::from_str(status).unwrap_or_default();
    let any = |type_| conditions::find(&status.conditions, type_);
    let current = |type_| any(type_).filter(|it| it.observed_generation == metadata.generation);
    let failed =
        |it: &Condition, is_lasting| Verdict::Failed(Fault::new(&it.message, is_lasting).into());
    let may_pass = current(RECONCILING).is_some_and(Condition::is_true);
    let applied = current(APPLIED);
    let is_applied = applied.is_some_and(Condition::is_true);
    let options = options::summary(
        metadata.annotations.iter().flatten().map(|(key, value)| (&**key, &**value)),
    );

    let (verdict, deciding) = match (applied, current(READY)) {
        (Some(applied), _) if applied.reason == reason::WORK_APPLY_FAILED && !is_applied => {
            (failed(applied, !may_pass), Some(applied))
        }
        // Each part has all the rules, and only some have their objects.
        _ if any(PROGRESSING).is_some()
            || (Part::of(metadata).is_none() && has_progressing_rule(spec)) =>
        {
            let degraded = any(DEGRADED);
            match current(PROGRESSING).filter(|_| is_applied && degraded == current(DEGRADED)) {
                Some(it) if it.status == ConditionStatus::False => (Verdict::Succeeded, Some(it)),
                Some(it) => match degraded.filter(|degraded| it.is_true() && degraded.is_true()) {
                    Some(degraded) => (failed(degraded, true), Some(degraded)),
                    None => (Verdict::InProgress, Some(it)),
                },
                None => (Verdict::InProgress, None),
            }
        }
        (_, Some(_)) if any(OPTIONS_OBSERVED).map(|it| &it.message) != options.as_ref() => {
            (Verdict::InProgress, None)
        }
        (_, Some(ready)) if ready.is_true() => (Verdict::Succeeded, Some(ready)),
        (_, Some(ready)) if Stage::of(ready) == Some(Stage::Error) => {
            (failed(ready, !may_pass), Some(ready))
        }
        (_, Some(ready)) => (Verdict::InProgress, Some(ready)),
        (_, None) => match current(AVAILABLE) {
            Some(available) if is_applied && available.is_true() => {
                (Verdict::Succeeded, Some(available))
            }
            available => (Verdict::InProgress, available),
        },
    };
    let manifests = status
        .resource_status
        .manifests
        .iter()
        .flat_map(|it| &it.conditions)
        .filter(|it| it.type_ == APPLIED);
    let transitions = manifests
        .map(|it| &it.last_transition_time)
        .chain(deciding.map(|it| &it.last_transition_time));
    Judgement {
        verdict,
        since: transitions.map(|time| time.0).fold(written, Timestamp::max),
        holds: [APPLIED, AVAILABLE, PROGRESSING, DEGRADED]
            .map(|type_| any(type_).is_some_and(Condition::is_true)),
        is_of_other_agent: any(APPLIED).is_some_and(|it| {
            any(READY).is_none_or(|ready| ready.observed_generation != it.observed_generation)
        }),
    }
}

fn has_progressing_rule(spec: &str) -> bool {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Spec {
        manifest_configs: Vec<kubework_api::ManifestConfig>,
    }
    let has_one = |spec: Spec| {
        spec.manifest_configs
            .iter()
            .flat_map(|it| &it.condition_rules)
            .any(|it| it.condition == PROGRESSING)
    };
    spec.contains(PROGRESSING) && serde_json::from_str(spec).is_ok_and(has_one)
}
