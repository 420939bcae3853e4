//! The spoke's AppliedManifestWorks.

use std::collections::BTreeSet;
use std::sync::Arc;

use kubework_api::AppliedManifestWork;

use super::mirror::{Index, Source};
use crate::Settings;
use crate::queue::{Key, Priority, Queue};

/// A record, kept as compact text: decoded, it takes several times the memory.
pub struct StoredRecord {
    name: Box<str>,
    agent_id: Box<str>,
    json: Box<[u8]>,
}

impl StoredRecord {
    pub fn decode(&self) -> serde_json::Result<AppliedManifestWork> {
        serde_json::from_slice(&self.json)
    }
}

/// Wakes the reconcile that a record belongs to.
pub struct Records {
    /// How the names of this hub's records start.
    prefix: String,
    agent_id: String,
    of_other_agents: BTreeSet<Box<str>>,
    queue: Arc<Queue>,
}

impl Records {
    pub fn new(settings: &Settings, queue: Arc<Queue>) -> Self {
        let prefix = kubework_api::record_name(&settings.hub_hash, "");
        Self {
            prefix,
            agent_id: settings.agent_id.clone(),
            of_other_agents: BTreeSet::new(),
            queue,
        }
    }

    /// The names of the records that carry another agent's id.
    pub fn of_other_agents(&self) -> impl Iterator<Item = &str> {
        self.of_other_agents.iter().map(|name| &**name)
    }
}

impl Index for Records {
    type Item = StoredRecord;

    fn read(json: &[u8]) -> serde_json::Result<StoredRecord> {
        let mut record: AppliedManifestWork = serde_json::from_slice(json)?;
        record.metadata.managed_fields = None;
        let name = record.metadata.name.as_deref().unwrap_or_default().into();
        Ok(StoredRecord {
            name,
            agent_id: record.spec.agent_id.as_str().into(),
            json: serde_json::to_vec(&record)?.into(),
        })
    }

    fn changed(&mut self, old: Option<&StoredRecord>, new: Option<&StoredRecord>, source: Source) {
        if let Some(old) = old {
            self.of_other_agents.remove(&old.name);
        }
        self.of_other_agents
            .extend(new.filter(|new| *new.agent_id != self.agent_id).map(|new| new.name.clone()));
        let priority = match source {
            Source::Own => return,
            Source::List => Priority::Backlog,
            Source::Watch => Priority::Urgent,
        };
        if let Some(StoredRecord { name, .. }) = new.or(old) {
            let key = match name.strip_prefix(&self.prefix) {
                Some(work) => Key::Work(work.into()),
                None => Key::Foreign((**name).into()),
            };
            self.queue.add(key, priority);
        }
    }
}
