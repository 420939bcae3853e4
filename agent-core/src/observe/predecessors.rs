//! What a work has already run under another hub or driver.
//!
//! The work then gets another record. That takes over the objects which exist, but only the earlier record
//! knows of a Job that has finished and gone.

use kubework_api::AppliedManifestWork;

use crate::context::AgentContext;
use crate::model::inventory::{Entry, Inventory};
use crate::model::live::Live;
use crate::model::observation::Observation;
use crate::model::work::Work;

/// The inventories of this agent's records for the work's namesakes on other hubs. A work that was
/// created after the move is a new one, which has run nothing.
pub fn of(agent: &AgentContext, work: &Work) -> Vec<Inventory> {
    let created = work.resource.metadata.creation_timestamp.as_ref().map(|it| it.0);
    let is_earlier_form = |record: &AppliedManifestWork| {
        let evicted = record.status.as_ref().and_then(|it| it.eviction_start_time.as_ref());
        match created {
            Some(created) => created <= evicted.map_or(agent.started, |it| it.0),
            // The record's eviction ends the doubt.
            None => agent.settings.evicts(),
        }
    };
    let records = agent.records.of_other_hubs(work.name());
    let records = records.iter().filter_map(|stored| stored.decode().ok());
    records.filter(is_earlier_form).map(|record| Inventory::of(&record)).collect()
}

/// Takes over the entries of absent objects that were complete, or were written as they are stated now.
pub fn inherit(seen: &mut Observation, predecessors: &[Inventory]) {
    for target in seen.listed.iter().flat_map(|listed| &listed.target) {
        let (Ok(Live::Absent(_)), Ok(desired)) = (&target.live, &target.desired) else { continue };
        let has_run = |entry: &&Entry| {
            entry.note.as_ref().is_some_and(|note| {
                note.complete || (entry.uid.is_some() && note.stated == Some(desired.digest()))
            })
        };
        let id = &target.address.id;
        if let Some(entry) = predecessors.iter().filter_map(|it| it.entries.get(id)).find(has_run)
            && seen.inventory.entries.get(id).filter(has_run).is_none()
        {
            seen.inventory.entries.insert(id.clone(), Entry { due: None, ..entry.clone() });
        }
    }
}
