//! Bounding how often a status is written when only its values or messages change.

use std::time::Duration;

use jiff::Timestamp;
use kubework_api::conditions::{DELETION_DEFERRED, OPTIONS_OBSERVED, PART_PROGRESS, reason};
use kubework_api::{Condition, FeedbackScrapeType, ManifestWorkStatus};

use crate::model::backoff::later;
use crate::model::work::Work;

/// So many changes in a row are written at once, which covers a roll-out's worth.
const BURST: u32 = 5;
const EAGER_INTERVAL: Duration = Duration::from_secs(1);

/// For each pace, the time by which its past writes are paid off.
#[derive(Debug, Default)]
pub struct Throttle {
    eager: Timestamp,
    polled: Timestamp,
}

impl Throttle {
    /// Allows a write of `new`, or says when to ask again. A changed verdict never waits.
    pub fn admit(
        &mut self,
        work: &Work,
        new: &ManifestWorkStatus,
        poll_interval: Duration,
        now: Timestamp,
    ) -> Result<(), Timestamp> {
        let Some(old) = work.resource.status.as_ref().filter(|old| has_same_verdicts(old, new))
        else {
            return Ok(());
        };
        let mut paces = (old.resource_status.manifests.iter().zip(&new.resource_status.manifests))
            .filter(|(old, new)| old.status_feedback != new.status_feedback)
            .map(|(_, new)| work.config(&new.resource_meta.identifier()).scrape_type)
            .peekable();
        let (paid_off, interval) =
            if paces.peek().is_some() && paces.all(|pace| pace == FeedbackScrapeType::Poll) {
                (&mut self.polled, poll_interval)
            } else {
                (&mut self.eager, EAGER_INTERVAL)
            };
        let allowed_at = paid_off.checked_sub(interval.saturating_mul(BURST - 1)).unwrap_or(now);
        if now < allowed_at {
            return Err(allowed_at);
        }
        *paid_off = later((*paid_off).max(now), interval);
        Ok(())
    }
}

/// The hub's previews and a work's other parts rest on these messages.
fn is_read_by_programs(condition: &Condition) -> bool {
    [OPTIONS_OBSERVED, DELETION_DEFERRED, PART_PROGRESS].contains(&condition.type_.as_str())
        || condition.reason == reason::RESOURCE_AVAILABLE
}

fn has_same_verdicts(old: &ManifestWorkStatus, new: &ManifestWorkStatus) -> bool {
    let is_same = |old: &Condition, new: &Condition| {
        (&old.type_, old.status, &old.reason, old.observed_generation)
            == (&new.type_, new.status, &new.reason, new.observed_generation)
            && (old.message == new.message || !is_read_by_programs(old))
    };
    let are_same = |old: &[Condition], new: &[Condition]| {
        old.len() == new.len() && old.iter().all(|old| new.iter().any(|new| is_same(old, new)))
    };
    let (old_manifests, new_manifests) =
        (&old.resource_status.manifests, &new.resource_status.manifests);
    are_same(&old.conditions, &new.conditions)
        && old_manifests.len() == new_manifests.len()
        && old_manifests
            .iter()
            .zip(new_manifests)
            .all(|(old, new)| are_same(&old.conditions, &new.conditions))
}
