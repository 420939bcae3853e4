//! What all reconciles have in common.

use std::sync::Arc;

use kubework_manager::controller::Queue;
use parking_lot::Mutex;

use crate::Settings;
use crate::client::Client;
use crate::evaluator::Evaluator;
use crate::large_works::LargeWorks;
use crate::model::key::Key;
use crate::report::RawLimit;
use crate::source::{StoredWork, WorkSource, Works};
use crate::spoke::{Discovery, Objects, OwnerBatches, Permissions, Records};
use crate::telemetry::Telemetry;

pub struct AgentContext {
    pub settings: Arc<Settings>,
    pub started: jiff::Timestamp,
    pub queue: Arc<Queue<Key>>,
    pub source: Arc<dyn WorkSource>,
    pub works: Arc<Mutex<Works>>,
    pub spoke: Client,
    pub records: Arc<Records>,
    pub objects: Objects,
    pub discovery: Discovery,
    pub permissions: Permissions,
    pub owner_batches: OwnerBatches,
    pub large_works: LargeWorks,
    pub evaluator: Evaluator,
    pub raw_limit: RawLimit,
    pub telemetry: Telemetry,
}

impl AgentContext {
    pub fn record_name(&self, key: &Key) -> String {
        match key {
            Key::Work(name) => kubework_api::record_name(&self.settings.hub_hash, name),
            Key::Foreign(name) => name.to_string(),
        }
    }

    /// Who prevails in a dispute is read from status, so one party must finish before the next starts.
    pub fn locks_of(&self, key: &Key) -> Vec<String> {
        let Key::Work(name) = key else { return Vec::new() };
        let works = self.works.lock();
        let work = works.get(name);
        work.iter()
            .flat_map(|work| works.contested_by(work))
            .map(|object| format!("{object:?}"))
            .collect()
    }

    pub fn work(&self, name: &str) -> Option<Arc<StoredWork>> {
        self.works.lock().get(name)
    }
}
