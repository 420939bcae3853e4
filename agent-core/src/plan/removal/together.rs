//! Works that are deleted together reach the agent one by one.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::backoff::later;
use crate::model::observation::Observation;

/// How long after the last deletion another is taken to be no part of the same command.
const PAUSE: Duration = Duration::from_secs(3);
/// On a cluster where works are deleted all the time, no pause ever comes.
const LONGEST: Duration = Duration::from_secs(60);

/// Until when a live work that would have to go before this one may yet turn out to be deleted too.
pub fn may_follow(seen: &Observation) -> Option<Timestamp> {
    seen.work.as_ref()?;
    let quiet = later(seen.spec_since.max(seen.dependents.last_deletion), PAUSE);
    Some(quiet.min(later(seen.spec_since, LONGEST))).filter(|until| seen.now < *until)
}
