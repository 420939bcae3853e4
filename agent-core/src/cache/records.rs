//! The spoke's AppliedManifestWorks.

use std::collections::BTreeSet;
use std::sync::Arc;

use kubework_api::AppliedManifestWork;

use super::mirror::{Index, Source};
use crate::Settings;
use crate::address::containers_of;
use crate::inventory::resources_of;
use crate::queue::{Key, Priority, Queue};

/// A record, kept as compact text: decoded, it takes several times the memory.
pub struct StoredRecord {
    name: Arc<str>,
    agent_id: Box<str>,
    /// The names of the Namespaces and CRDs around its objects. Only a CRD's has a dot.
    containers: Box<[Arc<str>]>,
    json: Box<[u8]>,
}

impl StoredRecord {
    pub fn decode(&self) -> serde_json::Result<AppliedManifestWork> {
        serde_json::from_slice(&self.json)
    }

    fn tenancies(&self) -> impl Iterator<Item = (Arc<str>, Arc<str>)> {
        self.containers.iter().map(|container| (Arc::clone(container), Arc::clone(&self.name)))
    }
}

/// Wakes the reconcile that a record belongs to.
pub struct Records {
    hub_hash: String,
    agent_id: String,
    of_other_agents: BTreeSet<Arc<str>>,
    /// Pairs of a container's name and a record's.
    tenancies: BTreeSet<(Arc<str>, Arc<str>)>,
    queue: Arc<Queue>,
}

impl Records {
    pub fn new(settings: &Settings, queue: Arc<Queue>) -> Self {
        Self {
            hub_hash: settings.hub_hash.clone(),
            agent_id: settings.agent_id.clone(),
            of_other_agents: BTreeSet::new(),
            tenancies: BTreeSet::new(),
            queue,
        }
    }

    /// The names of the records that carry another agent's id.
    pub fn of_other_agents(&self) -> impl Iterator<Item = &str> {
        self.of_other_agents.iter().map(|name| &**name)
    }

    /// The names of the records that have an object in the Namespace or CRD of this name.
    pub fn tenants_of<'a>(&'a self, container: &'a str) -> impl Iterator<Item = &'a str> {
        let from = self.tenancies.range((Arc::from(container), Arc::from(""))..);
        from.take_while(move |(other, _)| **other == *container).map(|(_, record)| &**record)
    }
}

impl Index for Records {
    type Item = StoredRecord;

    fn read(json: &[u8]) -> serde_json::Result<StoredRecord> {
        let mut record: AppliedManifestWork = serde_json::from_slice(json)?;
        record.metadata.managed_fields = None;
        let name = record.metadata.name.as_deref().unwrap_or_default().into();
        let around =
            resources_of(&record).iter().flat_map(|object| containers_of(&object.identifier()));
        let containers = BTreeSet::from_iter(around.map(|container| container.id.name));
        Ok(StoredRecord {
            name,
            containers: containers.into_iter().map(Arc::from).collect(),
            agent_id: record.spec.agent_id.as_str().into(),
            json: serde_json::to_vec(&record)?.into(),
        })
    }

    fn changed(&mut self, old: Option<&StoredRecord>, new: Option<&StoredRecord>, source: Source) {
        if let Some(old) = old {
            self.of_other_agents.remove(&old.name);
            old.tenancies().for_each(|tenancy| _ = self.tenancies.remove(&tenancy));
        }
        self.tenancies.extend(new.into_iter().flat_map(StoredRecord::tenancies));
        self.of_other_agents
            .extend(new.filter(|new| *new.agent_id != self.agent_id).map(|new| new.name.clone()));
        let priority = match source {
            Source::Own => return,
            Source::List => Priority::Backlog,
            Source::Watch => Priority::Urgent,
        };
        if let Some(StoredRecord { name, .. }) = new.or(old) {
            let key = match kubework_api::work_name(&self.hub_hash, name) {
                Some(work) => Key::Work(work.into()),
                None => Key::Foreign((**name).into()),
            };
            self.queue.add(key, priority);
        }
    }
}
