//! The work's Ready condition, and the same verdict as kstatus reads it.

use kubework_api::Condition;
use kubework_api::conditions::{READY, RECONCILING, STALLED, Stage, progress_prefix, reason};
use kubework_rules::health::Health;

use super::{about, name_of, waiting_for};
use crate::model::observation::Observation;
use crate::model::words::{clipped, count, some_of};
use crate::model::work::Work;
use crate::plan::{Outcome, Pause, Phase, Plan, Verdict};

const NAMED_OBJECTS: usize = 3;
const REASON_BYTES: usize = 500;

pub fn condition(seen: &Observation, work: &Work, plan: &Plan) -> Condition {
    let (stage, message) = match &plan.pause {
        _ if work.is_deleting() => (Stage::Pending, "the work is being deleted".to_owned()),
        Some(Pause::Stuck(cause)) => (Stage::Error, cause.clone()),
        Some(Pause::Waiting(why)) => (Stage::Pending, why.clone()),
        None if seen.listed.is_empty() && !plan.remaining.is_empty() => {
            (Stage::Pending, waiting_for(plan))
        }
        None => progress(seen, plan),
    };
    Condition::new(READY, stage == Stage::Succeeded, stage.as_str(), message)
}

/// Reconciling or Stalled, unless the work is ready or going.
pub fn for_kstatus(ready: &Condition, work: &Work, plan: &Plan) -> Option<Condition> {
    let lasts = |outcome: &Outcome| match (&outcome.verdict, &outcome.health) {
        (Verdict::Failed(fault), _) => !fault.may_pass,
        (verdict, health) => *verdict == Verdict::Applied && matches!(health, Health::Failed(_)),
    };
    let is_lasting = plan.pause.is_some()
        || plan.outcomes.iter().any(lasts)
        || plan.remaining.iter().any(|it| it.is_error);
    match Stage::of(ready).filter(|_| !work.is_deleting())? {
        Stage::Succeeded => None,
        Stage::Error if is_lasting => {
            Some(Condition::new(STALLED, true, reason::LASTING_ERROR, &ready.message))
        }
        // No details, so that progress does not change two messages.
        _ => Some(Condition::new(
            RECONCILING,
            true,
            reason::NOT_READY_YET,
            "see the condition Ready",
        )),
    }
}

fn progress(seen: &Observation, plan: &Plan) -> (Stage, String) {
    let (mut errors, mut awaited) = (Vec::new(), Vec::new());
    for (listed, outcome) in seen.listed.iter().zip(&plan.outcomes) {
        let why = match (&outcome.verdict, &outcome.health) {
            (Verdict::Applied, Health::Ready) | (Verdict::Finished, _) => continue,
            (Verdict::Failed(fault), _) => Err(&fault.message),
            (Verdict::Applied, Health::Failed(why)) => Err(why),
            (Verdict::Pending(why), _) | (Verdict::Applied, Health::Progressing(why)) => Ok(why),
        };
        match why {
            Ok(why) => awaited.push((
                listed.options.phase,
                listed.target.as_ref().is_ok_and(|it| it.pod_failure.is_some()),
                format!("{} ({})", name_of(listed), clipped(why.clone(), REASON_BYTES)),
            )),
            Err(cause) => errors.push(about(listed, cause)),
        }
    }
    let stuck = plan.remaining.iter().filter(|left| left.is_error);
    errors.extend(stuck.map(|left| format!("cannot remove {}", left.description)));
    let total = seen.listed.len();
    if !errors.is_empty() {
        return (Stage::Error, some_of(&errors, NAMED_OBJECTS, "; "));
    }
    if awaited.is_empty() {
        let pruning = if plan.remaining.is_empty() {
            String::new()
        } else {
            format!("; pruning is {}", waiting_for(plan))
        };
        return (Stage::Succeeded, format!("{} ready{pruning}", count(total, "object")));
    }
    let done = progress_prefix((total - awaited.len()) * 100 / total);
    let phase = plan.phase.map_or(String::new(), |Phase { number, position, count }| {
        awaited.retain(|(phase, ..)| *phase == number);
        format!(", in phase {number} ({position} of {count})")
    });
    // Only a few are named, and a cause says more than a count.
    awaited.sort_by_key(|(_, has_cause, _)| !has_cause);
    let awaited: Vec<_> = awaited.into_iter().map(|(.., what)| what).collect();
    (
        Stage::Progressing,
        format!("{done}{phase}; waiting for {}", some_of(&awaited, NAMED_OBJECTS, ", ")),
    )
}
