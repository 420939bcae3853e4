//! All that a work would do in the end, for a dry run: the steps of every phase, and the fate of what leaves.

use kubework_rules::retention;

use super::manifest::{Context, Hold, decide};
use super::{ObjectStep, Outcome, Pause, removal, rollout};
use crate::model::object::Owner;
use crate::model::observation::Observation;
use crate::model::work::Work;

pub struct Forecast {
    /// Why it would not start at once.
    pub delay: Option<String>,
    /// One for each of the observation's manifests.
    pub listed: Vec<(Outcome, Option<ObjectStep>)>,
    /// One for each of its leaving objects: `None` unless the object is there and something becomes of it.
    pub leaving: Vec<Option<(retention::Verdict, Option<ObjectStep>)>>,
}

/// `unborn` stands in for the record of a work that has none yet.
pub fn forecast(seen: &Observation, work: &Work, unborn: Owner) -> Forecast {
    let context = Context {
        seen,
        work,
        owner: seen.owner().unwrap_or(unborn),
        spared_until: None,
        is_dry_run: true,
    };
    let hold = rollout::is_complete(seen, work).then_some(Hold::Complete);
    let decisions = seen.listed.iter().map(|listed| decide(&context, listed, hold.as_ref()));
    let complete = || hold.as_ref().map(|_| "the work is complete".to_owned());
    let pause =
        rollout::pause(seen, work, false).map(|(Pause::Waiting(why) | Pause::Stuck(why))| why);
    Forecast {
        delay: pause.or_else(complete),
        listed: decisions.map(|it| (it.outcome, it.step)).collect(),
        leaving: removal::verdicts(seen),
    }
}
