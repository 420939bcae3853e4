//! The spoke's AppliedManifestWorks.

use std::collections::BTreeSet;
use std::sync::Arc;

use kubework_api::AppliedManifestWork;
use kubework_rules::retention::holders_of;

use super::mirror::{Index, Source};
use crate::Settings;
use crate::inventory::Inventory;
use crate::queue::{Key, Priority, Queue};

/// A record, kept as compact text: decoded, it takes several times the memory.
pub struct StoredRecord {
    name: Arc<str>,
    pub uid: Box<str>,
    pub agent_id: Box<str>,
    /// The names of the Namespaces and CRDs around its objects. Only a CRD's has a dot.
    holders: Box<[Arc<str>]>,
    json: Box<[u8]>,
}

impl StoredRecord {
    pub fn decode(&self) -> serde_json::Result<AppliedManifestWork> {
        serde_json::from_slice(&self.json)
    }

    fn tenancies(&self) -> impl Iterator<Item = (Arc<str>, Arc<str>)> {
        self.holders.iter().map(|holder| (Arc::clone(holder), Arc::clone(&self.name)))
    }
}

/// Wakes the reconcile that a record belongs to.
pub struct Records {
    hub_hash: String,
    /// Pairs of a holder's name and a record's.
    tenancies: BTreeSet<(Arc<str>, Arc<str>)>,
    queue: Arc<Queue>,
}

impl Records {
    pub fn new(settings: &Settings, queue: Arc<Queue>) -> Self {
        Self { hub_hash: settings.hub_hash.clone(), tenancies: BTreeSet::new(), queue }
    }

    /// The names of the records that have an object in the Namespace or CRD of this name.
    pub fn tenants_of<'a>(&'a self, holder: &'a str) -> impl Iterator<Item = &'a str> {
        let from = self.tenancies.range((Arc::from(holder), Arc::from(""))..);
        from.take_while(move |(other, _)| **other == *holder).map(|(_, record)| &**record)
    }
}

impl Index for Records {
    type Item = StoredRecord;

    fn read(json: &[u8]) -> serde_json::Result<StoredRecord> {
        let mut record: AppliedManifestWork = serde_json::from_slice(json)?;
        record.metadata.managed_fields = None;
        let name = record.metadata.name.as_deref().unwrap_or_default().into();
        let around = Inventory::of(&record).entries.into_keys().flat_map(|id| holders_of(&id));
        let holders = BTreeSet::from_iter(around.map(|holder| holder.name));
        Ok(StoredRecord {
            name,
            holders: holders.into_iter().map(Arc::from).collect(),
            uid: record.metadata.uid.as_deref().unwrap_or_default().into(),
            agent_id: record.spec.agent_id.as_str().into(),
            json: serde_json::to_vec(&record)?.into(),
        })
    }

    fn changed(&mut self, old: Option<&StoredRecord>, new: Option<&StoredRecord>, source: Source) {
        if let Some(old) = old {
            old.tenancies().for_each(|tenancy| _ = self.tenancies.remove(&tenancy));
        }
        self.tenancies.extend(new.into_iter().flat_map(StoredRecord::tenancies));
        let priority = match source {
            Source::Own => return,
            Source::List => Priority::Backlog,
            Source::Watch => Priority::Urgent,
        };
        if let Some(StoredRecord { name, .. }) = new.or(old) {
            self.queue.add(Key::of_record(&self.hub_hash, name), priority);
        }
    }
}
