//! A work whose generation has gone back, as when the hub is restored from a backup.
//!
//! Nobody asked for the deletion of the objects that were added since. So they get the grace period
//! that the objects of a vanished work get, and no object is replaced meanwhile.

use jiff::Timestamp;

use crate::Settings;
use crate::model::backoff::later;
use crate::model::digest::Digest;
use crate::model::inventory::{Due, Inventory, Rewind};
use crate::model::observation::Observation;
use crate::model::work::Work;

const FIRST_GENERATION: i64 = 1;

/// The grace period of a work's last rewind.
#[derive(Clone, Copy, Debug)]
pub struct Grace {
    pub until: Timestamp,
    /// The hub has been listed since then, and so cannot be hiding the objects' return.
    pub is_over: bool,
}

fn generation(work: &Work) -> i64 {
    work.generation().unwrap_or(FIRST_GENERATION)
}

fn cluster(work: &Work) -> Digest {
    Digest::of(&work.resource.metadata.namespace)
}

/// Notes a rewind in `inventory`, if there has been one, and gives its grace period.
pub fn notice(
    settings: &Settings,
    seen: &Observation,
    work: &Work,
    inventory: &mut Inventory,
) -> Option<Grace> {
    // A namesake in another of the hub's namespaces is another work, and no earlier form of this one.
    if inventory.cluster.is_some_and(|it| it != cluster(work)) {
        (inventory.cluster, inventory.rewind) = (Some(cluster(work)), None);
        return None;
    }
    let (generation, known) = (generation(work), inventory.generation.unwrap_or(FIRST_GENERATION));
    let mut has_gone_back = generation < known;
    // The same generation cannot both list an object and not: the work has been made again.
    for leaving in seen.leaving.iter().filter(|_| generation <= known) {
        if let Some(entry) = inventory.entries.get_mut(&leaving.address.id)
            && entry.due.is_none()
            && (leaving.live.is_err() || leaving.present().is_some())
        {
            (entry.due, has_gone_back) = (Some(Due::Evict), true);
        }
    }
    if has_gone_back {
        inventory.rewind = Some(Rewind { generation, at: seen.now });
    }
    let until = match settings.evicts() {
        true => later(inventory.rewind?.at, settings.eviction_grace_period),
        false => inventory.rewind.map(|_| Timestamp::MAX)?,
    };
    Some(Grace { until, is_over: seen.hub_current_since.is_some_and(|listed| until <= listed) })
}

/// Until when no object may be replaced. An edit since the rewind is a decision again.
pub fn spared_until(
    seen: &Observation,
    work: &Work,
    grace: Option<Grace>,
    inventory: &Inventory,
) -> Option<Timestamp> {
    let is_unedited = inventory.rewind?.generation == generation(work);
    grace.map(|grace| grace.until).filter(|until| is_unedited && seen.now < *until)
}

/// Brings the generation on record up to date, but only along with a write that is due anyway.
pub fn advance(seen: &Observation, work: &Work, inventory: &mut Inventory) {
    let is_awaited = inventory.entries.values().any(|entry| entry.due == Some(Due::Evict));
    inventory.rewind.take_if(|rewind| !is_awaited && rewind.generation != generation(work));
    if *inventory == seen.inventory || inventory.notes() == seen.inventory.notes() {
        return;
    }
    inventory.cluster = Some(cluster(work));
    inventory.generation = Some(generation(work)).filter(|it| *it != FIRST_GENERATION);
    for leaving in &seen.leaving {
        if let Some(entry) = inventory.entries.get_mut(&leaving.address.id) {
            entry.due.get_or_insert(Due::Prune);
        }
    }
}
