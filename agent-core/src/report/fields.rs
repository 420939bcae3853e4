//! The conditions that say where objects that are applied still differ from their manifests.

use kubework_api::Condition;
use kubework_api::conditions::{APPLIED_WITH_WARNINGS, UNSTATED_FIELDS, reason};

use super::{NAMED_OBJECTS, about};
use crate::model::observation::Observation;
use crate::model::words::some_of;
use crate::plan::{Outcome, Plan};

/// These conditions are there only while they hold, and are known by their reasons.
pub const REASONS: [&str; 2] = [reason::SERVER_WARNINGS, reason::SET_BY_OTHERS];

pub fn conditions(seen: &Observation, plan: &Plan) -> impl Iterator<Item = Condition> {
    let condition = |type_, reason, lines: fn(&Outcome) -> &[String]| {
        let all = seen.listed.iter().zip(plan.outcomes.iter().map(lines));
        let all = all.filter(|(_, lines)| !lines.is_empty());
        let all = Vec::from_iter(all.map(|(listed, lines)| about(listed, &lines.join(", and "))));
        (!all.is_empty())
            .then(|| Condition::new(type_, true, reason, some_of(&all, NAMED_OBJECTS, "; ")))
    };
    let warnings = condition(APPLIED_WITH_WARNINGS, reason::SERVER_WARNINGS, |it| &it.warnings);
    warnings.into_iter().chain(condition(UNSTATED_FIELDS, reason::SET_BY_OTHERS, |it| &it.unstated))
}
