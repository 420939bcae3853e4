//! Records whose work is missing, or is on another hub.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Again, Next, Plan, RecordVerb};
use crate::Settings;
use crate::model::observation::Observation;

fn start_time(seen: &Observation) -> Option<Timestamp> {
    Some(seen.record.as_ref()?.status.as_ref()?.eviction_start_time.as_ref()?.0)
}

fn deadline(settings: &Settings, seen: &Observation) -> Option<Timestamp> {
    start_time(seen).filter(|_| settings.evicts())?.checked_add(settings.eviction_grace_period).ok()
}

/// Whether to take the record down. That takes a list of the hub from after the deadline: an older
/// one may hide a work that has come back, or one that has taken over the record's objects.
pub fn is_due(settings: &Settings, seen: &Observation) -> bool {
    let Some(listed_at) = seen.hub_current_since else { return false };
    let was_deleted = seen.record.as_ref().is_some_and(|r| r.metadata.deletion_timestamp.is_some());
    was_deleted || deadline(settings, seen).is_some_and(|deadline| deadline <= listed_at)
}

pub fn count_down(settings: &Settings, seen: &Observation) -> Plan {
    let (next, again) = match deadline(settings, seen) {
        _ if seen.hub_current_since.is_none() => (Next::Rest, Again::SOON),
        _ if !settings.evicts() => (cancel(seen), Again::default()),
        None => (set_start_time(seen, Some(seen.now)), Again::default()),
        Some(deadline) if seen.now < deadline => (Next::Rest, Again::at(deadline)),
        Some(_) => (Next::ListHub, Again::SOON),
    };
    Plan { next, again, ..Plan::default() }
}

pub fn cancel(seen: &Observation) -> Next {
    set_start_time(seen, None)
}

fn set_start_time(seen: &Observation, time: Option<Timestamp>) -> Next {
    let changed = seen.record.clone().filter(|_| start_time(seen).is_some() != time.is_some());
    changed.map_or(Next::Rest, |mut record| {
        record.status.get_or_insert_default().eviction_start_time = time.map(Time);
        Next::record(RecordVerb::UpdateStatus, record)
    })
}
