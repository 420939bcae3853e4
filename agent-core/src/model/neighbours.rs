//! What the rest of the cluster has to do with an object that is leaving a work, as plain facts.

use jiff::Timestamp;
use kubework_api::{AppliedManifestWork, ResourceIdentifier};
use kubework_rules::retention::{self, Truth, holds};

use super::address::Address;
use super::history::History;
use super::inventory::{Entry, Inventory};
use super::object::{Object, Owner};
use super::observation::owner_of;
use super::work::Work;

#[derive(Clone, Debug, Default)]
pub struct Neighbours {
    /// The other records that own it, and exist. Only the first, unless the work may keep the object.
    pub co_owners: Vec<CoOwner>,
    /// The other works that list it. Not gathered while it has a co-owner, which will ask in its turn.
    pub listers: Vec<Lister>,
    /// Of a Namespace or CRD: the other works and records that have something in it.
    pub tenants: Vec<Tenant>,
    /// Of a Namespace or CRD: each object on its list of what was left behind; an error for one
    /// that cannot be read, or for a list that names none.
    pub left_behind: Vec<Result<Option<Object>, String>>,
    /// The Namespace and the CRD around it. Gathered once it has no owner.
    pub holders: Vec<Holder>,
}

/// Where a record's work is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Live,
    Deleting,
    /// It is not on this hub, so this agent is going to evict the record.
    Missing,
    /// The record is another agent's.
    Foreign,
}

impl Presence {
    /// `is_deleting` is `None` if this hub has no such work.
    pub fn of(is_deleting: Option<bool>, record_is_ours: bool) -> Self {
        match is_deleting {
            Some(false) => Self::Live,
            Some(true) => Self::Deleting,
            None if record_is_ours => Self::Missing,
            None => Self::Foreign,
        }
    }
}

#[derive(Clone, Debug)]
pub struct CoOwner {
    pub owner: Owner,
    pub presence: Presence,
    /// Its work lists the object.
    pub lists_it: bool,
}

#[derive(Clone, Debug)]
pub struct Lister {
    pub work: String,
    pub interest: retention::Lister,
    /// Its record, once that has seen the object and so will clean it up.
    pub record: Option<Owner>,
}

impl Lister {
    /// `ordinal` is that of the work's manifest for the object.
    pub fn of(
        (work, ordinal): (&Work, usize),
        record: Option<(&AppliedManifestWork, &Inventory)>,
        (id, live): (&ResourceIdentifier, &Object),
        has_standing: bool,
    ) -> Self {
        let manifest = work.resource.spec.workload.manifests.get(ordinal);
        let options = manifest.map(|it| retention::manifest_options(it.annotations()).0);
        let (record, inventory) = record.unzip();
        let entry = inventory.and_then(|it| it.entries.get(id)).filter(|entry| entry.is_of(live));
        let mut interest = retention::Lister::new(work.policy(id, options), work.is_deleting());
        let note = entry.and_then(|entry| entry.note.as_ref());
        interest.found = Truth::from(note.is_some_and(|note| note.found));
        interest.has_standing = has_standing.into();
        let is_ready = entry.is_some_and(Entry::was_written);
        let record = record.filter(|it| it.metadata.deletion_timestamp.is_none() && is_ready);
        Self { work: work.name().to_owned(), interest, record: record.and_then(owner_of) }
    }
}

#[derive(Clone, Debug)]
pub struct Tenant {
    pub work: String,
    pub presence: Presence,
    /// Its spec lists an object in the holder, and it has standing for that.
    pub lists_inside: bool,
    pub record: Option<AppliedManifestWork>,
    pub inventory: Inventory,
    /// The agent cannot act on its spec.
    pub is_undecodable: bool,
    /// The holder's work depends on it, directly or not.
    pub is_dependency: bool,
}

impl Tenant {
    pub fn new(work: &str, presence: Presence, record: Option<AppliedManifestWork>) -> Self {
        Self {
            work: work.to_owned(),
            presence,
            lists_inside: false,
            inventory: record.as_ref().map(Inventory::of).unwrap_or_default(),
            record,
            is_undecodable: false,
            is_dependency: false,
        }
    }

    /// Whether deleting the holder now would take something of this work's along.
    pub fn uses(&self, holder: &ResourceIdentifier) -> bool {
        let is_going = self.record.iter().any(|it| it.metadata.deletion_timestamp.is_some());
        match self.presence {
            Presence::Live if self.lists_inside => true,
            Presence::Foreign => {
                !is_going && self.inventory.entries.keys().any(|object| holds(holder, object))
            }
            _ => self.inventory.has_written_in(holder),
        }
    }
}

/// A Namespace or CRD around a leaving object.
#[derive(Clone, Debug)]
pub struct Holder {
    pub address: Address,
    pub live: Object,
    pub history: History,
}

/// The works that depend on one that is being deleted.
#[derive(Clone, Debug, Default)]
pub struct Dependents {
    /// Those that are being deleted too, and have yet to be cleaned up. A cycle's works are left out.
    pub deleting: Vec<String>,
    pub any_live: bool,
    /// When the agent last heard of any work's deletion.
    pub last_deletion: Timestamp,
}
