//! Whether an object is healthy, and whether it has run to its end.

use kubework_api::conditions::{COMPLETE, READY, reason};
use kubework_api::names::RUN_ANNOTATION;
use kubework_api::{Condition, ConditionRule, ConditionRuleType};
use kubework_rules::conditions;
use kubework_rules::health::{self, Health};
use serde_json::Value;

use crate::model::digest::Digest;
use crate::model::live::Live;
use crate::model::observation::{Access, Binding, Listed, Observation, Target};
use crate::model::work::Work;

fn rule<'a>(work: &'a Work, target: &Target, condition: &str) -> Option<&'a ConditionRule> {
    work.config(&target.address.id).condition_rules.iter().find(|rule| rule.condition == condition)
}

/// The health of a live object, by the user's rule if there is one.
pub fn health(work: &Work, target: &Target) -> Health {
    match (
        own_health(work, target),
        target.pod_failure.as_ref().filter(|_| target.readable().is_some()),
    ) {
        (Health::Progressing(why), Some(cause)) => Health::Progressing(format!("{why}; {cause}")),
        (Health::Failed(why), Some(cause)) => Health::Failed(format!("{why}; {cause}")),
        (health, _) => health,
    }
}

fn own_health(work: &Work, target: &Target) -> Health {
    let Some(object) = target.readable() else {
        return Health::Progressing("it does not exist, or cannot be read".to_owned());
    };
    let own_rule = rule(work, target, READY).filter(|rule| rule.type_ == ConditionRuleType::Cel);
    match own_rule.and_then(|rule| conditions::evaluate(object, rule)) {
        Some(verdict) if verdict.is_true() => Health::Ready,
        Some(verdict) if verdict.reason == reason::RULE_INVALID => Health::Failed(verdict.message),
        // An expression that fails usually asks for a status that has not arrived yet.
        Some(verdict) => Health::Progressing(verdict.message),
        None => match &target.binding {
            Binding::Immediate => health::assess(object),
            Binding::WaitForFirstConsumer => Health::Ready,
            Binding::Unknown(cause) => Health::Progressing(format!(
                "it is not bound, and may wait for its first consumer; its StorageClass cannot be read: {cause}"
            )),
        },
    }
}

/// Whether a manifest's Complete rule holds; `None` if it has none. Once the object has gone, the
/// last word on it stands.
pub fn completion(seen: &Observation, work: &Work, listed: &Listed) -> Option<bool> {
    let target = listed.target.as_ref().ok()?;
    let rule = rule(work, target, COMPLETE)?;
    if !conditions_apply(rule, listed) {
        return None;
    }
    let note = seen.inventory.entries.get(&target.address.id).and_then(|entry| entry.note.as_ref());
    // What is known of an earlier run says nothing about the one that is asked for.
    let run = target.desired.as_ref().ok().and_then(|it| run_of(&it.statement.body));
    let is_this_run = |other| run.is_none() || other == run;
    let holds = |object: &Value| {
        is_this_run(run_of(object))
            && conditions::evaluate(object, rule).as_ref().is_some_and(Condition::is_true)
    };
    let reported = work.reported_condition(&listed.meta, COMPLETE);
    let remembered = note.is_some_and(|note| note.complete && is_this_run(note.run))
        || reported.is_some_and(|it| {
            it.is_true() && (run.is_none() || it.observed_generation == work.generation())
        });
    Some(match (&target.live, &target.access) {
        (Err(_), _) | (_, Access::Denied { may_read: false, .. }) => remembered,
        (Ok(Live::Present(object)), _) => holds(object),
        (Ok(Live::Absent(last)), _) => remembered || last.as_deref().is_some_and(holds),
    })
}

pub fn run_of(job: &Value) -> Option<Digest> {
    job["spec"]["template"]["metadata"]["annotations"][RUN_ANNOTATION]
        .as_str()
        .map(|run| Digest::of(&run))
}

/// Whether the rule sets anything on an object of the manifest's kind.
pub fn conditions_apply(rule: &ConditionRule, listed: &Listed) -> bool {
    rule.type_ == ConditionRuleType::Cel
        || conditions::has_well_known(&listed.meta.group, &listed.meta.kind, &rule.condition)
}

/// Whether this is a Job that the cluster deletes by itself once it has finished.
pub fn cleans_itself_up(listed: &Listed, body: &Value) -> bool {
    (listed.meta.group.as_str(), listed.meta.kind.as_str()) == ("batch", "Job")
        && body["spec"]["ttlSecondsAfterFinished"].is_number()
}

pub fn has_failed(object: &Value) -> bool {
    health::is_finished(object) && matches!(health::assess(object), Health::Failed(_))
}

/// A finished object counts as done after it has gone, unless it had failed.
pub fn health_after_clean_up(failed: bool) -> Health {
    if failed {
        Health::Failed("it failed, and has been cleaned up".to_owned())
    } else {
        Health::Ready
    }
}
