//! The spoke's AppliedManifestWorks.

use std::collections::BTreeSet;
use std::sync::Arc;

use kubework_api::AppliedManifestWork;
use kubework_manager::controller::{Change, Collection, Index, Mirror, Origin, Priority, Queue};
use kubework_rules::retention::holders_of;
use parking_lot::Mutex;

use crate::Settings;
use crate::client::{ApiError, Call, Client};
use crate::model::inventory::Inventory;
use crate::model::key::Key;
use crate::model::packed::Packed;

/// A record as the agent holds it between reconciles.
pub struct StoredRecord {
    name: Arc<str>,
    pub uid: Box<str>,
    pub agent_id: Box<str>,
    /// The names of the Namespaces and CRDs around its objects. Only a CRD's has a dot.
    holders: Box<[Arc<str>]>,
    json: Packed,
}

impl StoredRecord {
    pub fn decode(&self) -> serde_json::Result<AppliedManifestWork> {
        self.json.decode()
    }

    fn tenancies(&self) -> impl Iterator<Item = (Arc<str>, Arc<str>)> {
        self.holders.iter().map(|holder| (Arc::clone(holder), Arc::clone(&self.name)))
    }
}

pub struct Records {
    spoke: Client,
    mirror: Mirror<Tenancies>,
}

impl Records {
    pub fn new(spoke: Client, settings: &Settings, queue: Arc<Queue<Key>>) -> Self {
        let index = Tenancies {
            hub_hash: settings.hub_hash.clone(),
            agent_id: settings.agent_id.clone(),
            pairs: Mutex::default(),
            of_other_hubs: Mutex::default(),
            queue,
        };
        let watcher = spoke.watcher(Collection::all::<AppliedManifestWork>(&()));
        Self { mirror: Mirror::new(watcher, index), spoke }
    }

    pub async fn follow(&self, listed: impl Fn()) {
        self.mirror.follow(listed).await;
    }

    pub fn collection(&self) -> &Collection {
        self.mirror.collection()
    }

    pub fn get(&self, name: &str) -> Option<Arc<StoredRecord>> {
        self.mirror.get(name)
    }

    /// The names of the records that have an object in the Namespace or CRD of this name.
    pub fn tenants_of(&self, holder: &str) -> Vec<Arc<str>> {
        paired_with(&self.mirror.index().pairs, holder)
    }

    /// This agent's records of the works that have this name on other hubs.
    pub fn of_other_hubs(&self, work: &str) -> Vec<Arc<StoredRecord>> {
        let names = paired_with(&self.mirror.index().of_other_hubs, work);
        names.iter().filter_map(|name| self.get(name)).collect()
    }

    pub async fn write(&self, name: &str, call: Call<'_>) -> Result<(), ApiError> {
        self.spoke.write_through(&self.mirror, name, call).await
    }

    /// Asks the server for one record, instead of waiting for the watch.
    pub async fn refresh(&self, name: &str) -> Result<(), ApiError> {
        self.mirror.request(name, self.spoke.find(self.collection().path_of(name))).await
    }

    /// The same for another work's record. It stays out of the cache, so that its event wakes that work.
    pub async fn fetch(&self, name: &str) -> Result<Option<StoredRecord>, ApiError> {
        let json = self.spoke.find(self.collection().path_of(name)).await?;
        Ok(json.map(|json| Tenancies::read(&json)).transpose()?)
    }
}

type Pairs = Mutex<BTreeSet<(Arc<str>, Arc<str>)>>;

fn paired_with(pairs: &Pairs, first: &str) -> Vec<Arc<str>> {
    let pairs = pairs.lock();
    let from = pairs.range((Arc::from(first), Arc::from(""))..);
    from.take_while(|(other, _)| **other == *first).map(|(_, second)| Arc::clone(second)).collect()
}

/// Which records have objects in which holders. It wakes the reconcile that a record belongs to.
struct Tenancies {
    hub_hash: String,
    agent_id: String,
    /// A holder's name, and a record's.
    pairs: Pairs,
    /// A work's name, and that of this agent's record of it for another hub.
    of_other_hubs: Pairs,
    queue: Arc<Queue<Key>>,
}

impl Index for Tenancies {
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
            json: Packed::new(&serde_json::to_vec(&record)?),
        })
    }

    fn changed(&self, changes: Vec<Change<StoredRecord>>) {
        let mut pairs = self.pairs.lock();
        for Change { key, old, new, origin, .. } in changes {
            old.iter().flat_map(|old| old.tenancies()).for_each(|pair| _ = pairs.remove(&pair));
            pairs.extend(new.iter().flat_map(|new| new.tenancies()));
            let subject = Key::of_record(&self.hub_hash, &key);
            if let (Key::Foreign(_), Some((_, work))) = (&subject, key.split_once('-')) {
                let (pair, mut known) =
                    ((work.into(), Arc::clone(&key)), self.of_other_hubs.lock());
                match new.is_some_and(|new| *new.agent_id == self.agent_id) {
                    true => known.insert(pair),
                    false => known.remove(&pair),
                };
            }
            let priority = match origin {
                Origin::Own => continue,
                Origin::List => Priority::Backlog,
                _ => Priority::Urgent,
            };
            self.queue.add(subject, priority);
        }
    }
}
