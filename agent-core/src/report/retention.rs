//! The conditions that say what was there before a work, and what will outlive it or go with it.

use kubework_api::Condition;
use kubework_api::conditions::{ADOPTED, RETAINED, reason};
use kubework_rules::retention::status;

use super::{NAMED_OBJECTS, name_of};
use crate::model::observation::{Observation, Target};
use crate::model::words::some_of;
use crate::model::work::Work;
use crate::plan::Plan;

/// These conditions are there only while they hold, and are known by their reasons.
pub const REASONS: [&str; 3] = [reason::ALREADY_EXISTED, reason::NOT_EMPTY, reason::IN_USE];

pub fn conditions(seen: &Observation, work: &Work, plan: &Plan) -> Vec<Condition> {
    [adopted(seen, plan), retained(seen, work), status::deferral(&plan.deferred)]
        .into_iter()
        .flatten()
        .collect()
}

fn adopted(seen: &Observation, plan: &Plan) -> Option<Condition> {
    let found = seen.listed.iter().zip(&plan.outcomes).filter(|(listed, outcome)| {
        outcome.remarks.was_found && listed.target.iter().any(|it| Target::readable(it).is_some())
    });
    let names = Vec::from_iter(found.map(|(listed, _)| name_of(listed)));
    let message = format!("there before the work: {}", some_of(&names, NAMED_OBJECTS, "; "));
    (!names.is_empty()).then(|| Condition::new(ADOPTED, true, reason::ALREADY_EXISTED, message))
}

/// The record forgets what has left, so the condition itself is what lasts for the generation.
pub fn retained(seen: &Observation, work: &Work) -> Option<Condition> {
    if seen.retained.is_empty() {
        let earlier = work.resource.current_condition(RETAINED);
        return earlier.filter(|earlier| earlier.reason == reason::NOT_EMPTY).cloned();
    }
    let message = some_of(&seen.retained, NAMED_OBJECTS, "; ");
    Some(Condition::new(RETAINED, true, reason::NOT_EMPTY, message))
}
