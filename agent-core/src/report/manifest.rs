//! Each manifest's entry in the status.

use jiff::Timestamp;
use kubework_api::conditions::{
    self, APPLIED, AVAILABLE, COMPLETE, FEEDBACK_SYNCED, READY, reason,
};
use kubework_api::secrets::Reference;
use kubework_api::{Condition, ConditionStatus, FeedbackValue, ManifestStatus};
use kubework_rules::feedback;
use kubework_rules::health::Health;
use kubework_rules::masking::mask_secrets;
use serde_json::Value;

use super::OWN;
use crate::Settings;
use crate::model::live::Live;
use crate::model::observation::{Access, Binding, Listed, Observation, Target};
use crate::model::words::clipped;
use crate::model::work::Work;
use crate::plan::{Outcome, Plan, Verdict};

/// The work, with its status, has to fit in one etcd value of 1.5 MiB. These are the shares of
/// its messages and of its feedback values.
const MESSAGES_BYTES: usize = 128 * 1024;
const VALUES_BYTES: usize = 256 * 1024;
/// About what the JSON around one value takes.
const VALUE_OVERHEAD_BYTES: usize = 64;
const MESSAGE_BYTES: std::ops::RangeInclusive<usize> = 100..=2048;

/// Whether a rule can set this condition on a manifest.
pub fn may_set(condition: &str) -> bool {
    condition == READY || (!OWN.contains(&condition) && conditions::is_valid_type(condition))
}

pub fn all(
    settings: &Settings,
    seen: &Observation,
    work: &Work,
    plan: &Plan,
) -> Vec<ManifestStatus> {
    let mut writer = Writer {
        settings,
        work,
        now: seen.now,
        message_bytes: (MESSAGES_BYTES / seen.listed.len().max(1))
            .clamp(*MESSAGE_BYTES.start(), *MESSAGE_BYTES.end()),
        values_left: VALUES_BYTES,
    };
    seen.listed
        .iter()
        .zip(&plan.outcomes)
        .map(|(listed, outcome)| writer.entry(listed, outcome))
        .collect()
}

struct Writer<'a> {
    settings: &'a Settings,
    work: &'a Work,
    now: Timestamp,
    message_bytes: usize,
    values_left: usize,
}

impl Writer<'_> {
    fn entry(&mut self, listed: &Listed, outcome: &Outcome) -> ManifestStatus {
        let mut status = self.work.reported(&listed.meta).cloned().unwrap_or_default();
        status.resource_meta = listed.meta.clone();
        let generation = self.work.generation();
        let mut fresh =
            vec![applied(outcome).for_generation(generation), available(listed, outcome)];
        // These two get a new transition time, and move to the end, without a change of status.
        status
            .conditions
            .retain(|old| old.type_ != APPLIED || old.observed_generation == generation);

        // A read that failed says nothing new about the object.
        let is_unknown = matches!(&listed.target, Ok(Target { live: Err(_), .. }));
        if !is_unknown {
            let (values, synced) = self.feedback(listed);
            if values != status.status_feedback.values {
                status.conditions.retain(|old| old.type_ != FEEDBACK_SYNCED);
            }
            status.status_feedback.values = values;
            fresh.extend(synced);
            let by_rules = self.by_rules(listed, outcome, &status.conditions);
            fresh
                .extend(by_rules.into_iter().map(|condition| condition.for_generation(generation)));
            status.conditions.retain(|old| conditions::find(&fresh, &old.type_).is_some());
        }
        for mut condition in fresh {
            condition.message = clipped(condition.message, self.message_bytes);
            conditions::set(&mut status.conditions, condition, self.now);
        }
        status
    }

    fn feedback(&mut self, listed: &Listed) -> (Vec<FeedbackValue>, Option<Condition>) {
        let synced = |holds: bool, reason, message: &str| {
            Some(Condition::new(FEEDBACK_SYNCED, holds, reason, message))
        };
        let Ok(target @ Target { live: Ok(Live::Present(_)), .. }) = &listed.target else {
            return (Vec::new(), None);
        };
        let rules = self.work.config(&target.address.id).feedback_rules;
        if rules.is_empty() {
            return (Vec::new(), synced(true, reason::NO_FEEDBACK, ""));
        }
        let Some(object) = target.readable() else {
            return (
                Vec::new(),
                synced(
                    false,
                    reason::FEEDBACK_FAILED,
                    "the executor is not allowed to get the object",
                ),
            );
        };
        // Data that is kept out of the spec stays out of the status.
        let manifest = usize::try_from(listed.meta.ordinal)
            .ok()
            .and_then(|at| self.work.resource.spec.workload.manifests.get(at));
        let mut masked = manifest.and_then(|it| Reference::of(&it.0)).map(|_| Value::clone(object));
        masked.iter_mut().for_each(|it| mask_secrets(it, &Value::Null, ""));
        let feedback::Feedback { mut values, mut errors } =
            feedback::collect(masked.as_ref().unwrap_or(object), rules, self.settings.feedback);
        values.retain(|value| {
            let size =
                value.name.len() + value.field_value.to_string().len() + VALUE_OVERHEAD_BYTES;
            let left = self.values_left.checked_sub(size);
            match left {
                Some(left) => self.values_left = left,
                None => errors.push(format!(
                    "{}: the work's values exceed {VALUES_BYTES} bytes in all",
                    value.name
                )),
            }
            left.is_some()
        });
        match errors[..] {
            [] => (values, synced(true, reason::FEEDBACK_SYNCED, "")),
            _ => (values, synced(false, reason::FEEDBACK_FAILED, &errors.join("; "))),
        }
    }

    fn by_rules(&self, listed: &Listed, outcome: &Outcome, old: &[Condition]) -> Vec<Condition> {
        let Ok(target) = &listed.target else { return Vec::new() };
        let rules = self.work.config(&target.address.id).condition_rules;
        match (target.readable(), &target.access) {
            (Some(object), _) => kubework_rules::conditions::evaluate_all(object, rules)
                .into_iter()
                .filter(|verdict| may_set(&verdict.type_))
                .map(|verdict| {
                    // The plan had the budget for it, and a complete work must stay so.
                    if verdict.type_ == COMPLETE
                        && verdict.status == ConditionStatus::Unknown
                        && outcome.complete
                    {
                        return Condition::new(
                            COMPLETE,
                            true,
                            reason::RULE_EVALUATED,
                            "Manifest is Complete",
                        );
                    }
                    match verdict.type_ == READY
                        && !verdict.is_true()
                        && outcome.health == Health::Ready
                    {
                        // Only the plan has seen the claim's storage class.
                        true if target.binding == Binding::WaitForFirstConsumer => Condition::new(
                            READY,
                            true,
                            reason::RULE_EVALUATED,
                            "it waits for its first consumer",
                        ),
                        _ => verdict,
                    }
                })
                .collect(),
            (None, Access::Granted | Access::WithoutDelete) if outcome.complete => {
                let last = conditions::find(old, COMPLETE).filter(|last| last.is_true()).cloned();
                vec![last.unwrap_or_else(|| {
                    Condition::new(
                        COMPLETE,
                        true,
                        reason::RULE_EVALUATED,
                        "it completed, and has gone",
                    )
                })]
            }
            (None, _) => Vec::new(),
        }
    }
}

fn applied(outcome: &Outcome) -> Condition {
    match &outcome.verdict {
        Verdict::Applied if !outcome.warnings.is_empty() => {
            let message = format!("applied, with warnings: {}", outcome.warnings.join("; "));
            Condition::new(APPLIED, true, reason::MANIFEST_APPLIED, message)
        }
        Verdict::Applied => Condition::new(APPLIED, true, reason::MANIFEST_APPLIED, "applied"),
        Verdict::Pending(why) => Condition::new(APPLIED, false, reason::MANIFEST_PENDING, why),
        Verdict::Finished => Condition::new(
            APPLIED,
            false,
            reason::MANIFEST_PENDING,
            "the work is complete, and is no longer applied",
        ),
        Verdict::Failed(fault) => Condition::new(APPLIED, false, fault.reason, &fault.message),
    }
}

fn available(listed: &Listed, outcome: &Outcome) -> Condition {
    let unknown =
        |reason, cause: &String| Condition::new(AVAILABLE, ConditionStatus::Unknown, reason, cause);
    match listed.target.as_ref().map(|target| &target.live) {
        Ok(Ok(Live::Present(_))) => {
            let is_readable = listed.target.iter().any(|target| target.readable().is_some());
            let remarks = if is_readable { outcome.remarks } else { Default::default() };
            Condition::new(AVAILABLE, true, reason::RESOURCE_AVAILABLE, remarks.message())
        }
        Ok(Ok(Live::Absent(_))) => {
            Condition::new(AVAILABLE, false, reason::RESOURCE_NOT_AVAILABLE, "it does not exist")
        }
        Ok(Err(fault)) => unknown(reason::FETCH_FAILED, &fault.message),
        Err(fault) => unknown(reason::INCOMPLETE_META, &fault.message),
    }
}
