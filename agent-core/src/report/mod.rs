//! Building a work's status: a pure function of an observation and the plan that found no more to do.

mod fields;
mod manifest;
mod raw_limit;
mod ready;
mod retention;
mod throttle;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use kubework_api::conditions::{
    self, APPLIED, AVAILABLE, COMPLETE, DELETING, DRIFTED, FEEDBACK_SYNCED, OPTIONS_OBSERVED,
    PART_PROGRESS, READY, reason,
};
use kubework_api::options::{self, Drift};
use kubework_api::{Condition, ConditionStatus, ManifestStatus, ManifestWorkStatus};

pub use raw_limit::RawLimit;
use serde_json::json;
pub use throttle::Throttle;

use crate::Settings;
use crate::model::observation::{Listed, Observation};
use crate::model::words::{clipped, count, some_of};
use crate::model::work::Work;
use crate::plan::{Pause, Plan, Verdict, conditions_apply};

/// The conditions that the agent sets by itself, and that no rule can take over. A rule for Ready
/// counts on its manifest, and towards the work's.
const OWN: [&str; 7] =
    [APPLIED, AVAILABLE, DELETING, DRIFTED, FEEDBACK_SYNCED, OPTIONS_OBSERVED, READY];
/// Of the conditions that are absent when they do not hold.
const TRANSIENT_REASONS: [&str; 3] = [reason::NOT_READY_YET, reason::LASTING_ERROR, PART_PROGRESS];
/// The most objects that a message on the work names, and the most bytes for each.
const NAMED_OBJECTS: usize = 20;
const OBJECT_MESSAGE_BYTES: usize = 1024;

pub fn status(
    settings: &Settings,
    seen: &Observation,
    work: &Work,
    plan: &Plan,
) -> ManifestWorkStatus {
    let mut status = work.resource.status.clone().unwrap_or_default();
    let ready = ready::condition(seen, work, plan);
    let progress = plan.progress.filter(|_| seen.siblings.is_some());
    let progress = progress
        .map(|it| Condition::new(PART_PROGRESS, true, PART_PROGRESS, json!(it).to_string()));
    let transient =
        Vec::from_iter(ready::for_kstatus(&ready, work, plan).into_iter().chain(progress));
    let mut fresh = vec![ready];
    if work.is_deleting() {
        fresh.push(deleting(plan));
        fresh.extend(retention::retained(seen, work));
    } else if !seen.listed.is_empty() || (plan.pause.is_none() && plan.remaining.is_empty()) {
        status.resource_status.manifests = manifest::all(settings, seen, work, plan);
        let manifests = &status.resource_status.manifests;
        fresh.splice(0..0, [applied(seen, plan), available(manifests, plan)]);
        fresh.extend(aggregates(seen, work, plan, manifests));
        fresh.extend((work.options.drift == Drift::Report).then(|| drifted(seen, plan)));
        // A rule of the user's may have one of these types.
        let mut about_objects = retention::conditions(seen, work, plan);
        about_objects.extend(fields::conditions(seen, plan));
        about_objects.retain(|ours| conditions::find(&fresh, &ours.type_).is_none());
        fresh.extend(about_objects);
        // What others have put on the work stays.
        status.conditions.retain(|old| {
            let is_ours = OWN.contains(&old.type_.as_str())
                || old.reason == reason::RULES_AGGREGATED
                || retention::REASONS
                    .iter()
                    .chain(&fields::REASONS)
                    .any(|reason| *reason == old.reason);
            !is_ours
                || old.type_ == OPTIONS_OBSERVED
                || conditions::find(&fresh, &old.type_).is_some()
        });
    } else if let Some(Pause::Stuck(cause)) = &plan.pause {
        fresh.insert(0, Condition::new(APPLIED, false, reason::WORK_APPLY_FAILED, cause));
    }
    status.conditions.retain(|old| {
        !TRANSIENT_REASONS.contains(&&*old.reason)
            || conditions::find(&transient, &old.type_).is_some()
    });
    // A rule of the user's may have one of these types too.
    fresh.extend(Vec::from_iter(
        transient.into_iter().filter(|ours| conditions::find(&fresh, &ours.type_).is_none()),
    ));
    match options::summary(work.resource.annotation_pairs()) {
        Some(summary) => {
            fresh.push(Condition::new(OPTIONS_OBSERVED, true, OPTIONS_OBSERVED, summary))
        }
        None => status.conditions.retain(|old| old.type_ != OPTIONS_OBSERVED),
    }
    for condition in fresh {
        conditions::set(
            &mut status.conditions,
            condition.for_generation(work.generation()),
            seen.now,
        );
    }
    status
}

/// A manifest as messages name it: by its resource if the cluster has one for it.
fn name_of(listed: &Listed) -> String {
    let mut id = listed.meta.identifier();
    if id.resource.is_empty() {
        id.resource.clone_from(&listed.meta.kind);
    }
    id.to_string()
}

fn about(listed: &Listed, what: &str) -> String {
    clipped(format!("{}: {what}", name_of(listed)), OBJECT_MESSAGE_BYTES)
}

fn applied(seen: &Observation, plan: &Plan) -> Condition {
    let (mut failed, mut pending) = (Vec::new(), 0);
    for (listed, outcome) in seen.listed.iter().zip(&plan.outcomes) {
        match &outcome.verdict {
            Verdict::Applied => {}
            Verdict::Pending(_) | Verdict::Finished => pending += 1,
            Verdict::Failed(fault) => failed.push(about(listed, &fault.message)),
        }
    }
    let all = count(seen.listed.len(), "manifest");
    let (reason, message) = match (&plan.pause, failed.len(), pending) {
        (Some(Pause::Stuck(cause)), ..) => (reason::WORK_APPLY_FAILED, cause.clone()),
        (_, 0, 0) => (reason::WORK_APPLIED, format!("applied {all}")),
        (_, 0, _) => (reason::WORK_PENDING, format!("{pending} of {all} held back")),
        (_, failures, _) => (
            reason::WORK_APPLY_FAILED,
            format!("{failures} of {all} failed: {}", some_of(&failed, 3, "; ")),
        ),
    };
    Condition::new(APPLIED, reason == reason::WORK_APPLIED, reason, message)
}

/// A Job that has been cleaned up is not missed.
fn available(manifests: &[ManifestStatus], plan: &Plan) -> Condition {
    let with = |status| {
        let has_it = |manifest: &&ManifestStatus| {
            conditions::find(&manifest.conditions, AVAILABLE)
                .is_some_and(|found| found.status == status)
        };
        let expected =
            manifests.iter().zip(&plan.outcomes).filter(|(_, outcome)| !outcome.is_cleaned_up);
        expected.map(|(manifest, _)| manifest).filter(has_it).count()
    };
    let all = count(manifests.len(), "object");
    let (status, reason, message) =
        match (with(ConditionStatus::False), with(ConditionStatus::Unknown)) {
            (0, 0) => (ConditionStatus::True, reason::RESOURCES_AVAILABLE, format!("found {all}")),
            (0, unknown) => (
                ConditionStatus::Unknown,
                reason::RESOURCES_UNKNOWN,
                format!("cannot tell for {unknown} of {all}"),
            ),
            (missing, _) => (
                ConditionStatus::False,
                reason::RESOURCES_NOT_AVAILABLE,
                format!("{missing} of {all} missing"),
            ),
        };
    Condition::new(AVAILABLE, status, reason, message)
}

/// The work's conditions from its manifests' rules.
fn aggregates(
    seen: &Observation,
    work: &Work,
    plan: &Plan,
    manifests: &[ManifestStatus],
) -> Vec<Condition> {
    let mut by_type = BTreeMap::<&str, Vec<Condition>>::new();
    for (listed, status) in seen.listed.iter().zip(manifests) {
        let rules = work.config(&listed.meta.identifier()).condition_rules.iter();
        for rule in rules.filter(|rule| {
            manifest::may_set(&rule.condition)
                && rule.condition != READY
                && conditions_apply(rule, listed)
        }) {
            // An object that is not there yet must not let the others speak for it.
            let unknown = || {
                Condition::new(
                    &rule.condition,
                    ConditionStatus::Unknown,
                    reason::RULE_EVALUATED,
                    "no object",
                )
            };
            let condition = conditions::find(&status.conditions, &rule.condition).cloned();
            by_type.entry(&rule.condition).or_default().push(condition.unwrap_or_else(unknown));
        }
    }
    // A complete work is no longer applied, so one with manifests still to come is not complete.
    let has_more_to_come =
        plan.outcomes.iter().any(|outcome| matches!(outcome.verdict, Verdict::Pending(_)));
    let aggregate =
        |(type_, conditions): (&str, Vec<Condition>)| match kubework_rules::conditions::aggregate(
            type_,
            &conditions,
        ) {
            all if type_ == COMPLETE && all.is_true() && has_more_to_come => Condition::new(
                COMPLETE,
                false,
                reason::RULES_AGGREGATED,
                "some manifests are yet to be applied",
            ),
            all => all,
        };
    by_type.into_iter().map(aggregate).collect()
}

fn drifted(seen: &Observation, plan: &Plan) -> Condition {
    let edits: Vec<String> = (seen.listed.iter().zip(&plan.outcomes))
        .filter_map(|(listed, outcome)| {
            Some(clipped(
                format!("{} {}", name_of(listed), outcome.drift.as_ref()?),
                OBJECT_MESSAGE_BYTES,
            ))
        })
        .collect();
    match edits[..] {
        [] => Condition::new(DRIFTED, false, reason::NO_DRIFT, "no object was edited"),
        _ => Condition::new(
            DRIFTED,
            true,
            reason::DRIFT_DETECTED,
            some_of(&edits, NAMED_OBJECTS, "; "),
        ),
    }
}

fn deleting(plan: &Plan) -> Condition {
    let message = match &plan.pause {
        Some(Pause::Stuck(cause) | Pause::Waiting(cause)) => format!("cannot clean up: {cause}"),
        None if plan.remaining.is_empty() => "the cluster is cleaned up".to_owned(),
        None => waiting_for(plan),
    };
    Condition::new(DELETING, true, reason::WORK_DELETING, message)
}

fn waiting_for(plan: &Plan) -> String {
    let left: Vec<_> = plan
        .remaining
        .iter()
        .map(|left| clipped(left.description.clone(), OBJECT_MESSAGE_BYTES))
        .collect();
    format!("waiting for {}: {}", count(left.len(), "object"), some_of(&left, NAMED_OBJECTS, "; "))
}
