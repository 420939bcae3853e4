//! Gathering an [`Observation`], from the caches where they know and from the spoke where not.

mod autoscalers;
mod decoded;
mod dependencies;
mod holders;
mod leaving;
mod listed;
mod others;
mod pods;
mod predecessors;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use kubework_api::ResourceIdentifier;
use kubework_manager::controller::Priority;
use kubework_rules::WorkBudget;
use parking_lot::Mutex;

use self::decoded::{Decoded, Record};
#[cfg(test)]
pub use self::others::rival;
use crate::client::ApiError;
use crate::context::AgentContext;
use crate::model::address::{Address, definition_of};
use crate::model::history::History;
use crate::model::inventory::Inventory;
use crate::model::key::Key;
use crate::model::live::Live;
use crate::model::memo::Memo;
use crate::model::neighbours::Presence;
use crate::model::object::{Object, Owner};
use crate::model::observation::Observation;
use crate::model::work::Work;
use crate::plan::Purpose;
use crate::source::{HubSecret, StoredWork};
use crate::spoke::{PodInquiry, ResourceType, StoredRecord, Subscription};
use crate::state::WorkState;

/// How many objects of one work are read at once.
const CONCURRENT_READS: usize = 8;

/// The work and the record of `key`, without their objects.
pub fn outline(agent: &AgentContext, key: &Key, now: Timestamp) -> Observation {
    // First, so that the work is at least as new as the list that this vouches for.
    let (hub_current_since, hub_is_partial) =
        (agent.source.current_since(), agent.source.is_partial());
    let edits = agent.works.lock().edits.count();
    let stored = match key {
        Key::Work(name) => agent.work(name),
        Key::Foreign(_) => None,
    };
    let work = stored.map(|stored| counted(agent, stored.decode()));
    let seen = Observation {
        now,
        work,
        hub_current_since,
        hub_is_partial,
        edits,
        ..Observation::default()
    };
    let mut seen = with_record(agent, key, seen);
    if let Some(Work { resource, needs_memo: true, .. }) = &mut seen.work
        && resource.status.is_none()
        && let Some(memo) = seen.record.as_ref().and_then(Memo::read)
        && resource.metadata.uid.as_ref().is_some_and(|uid| memo.is_of(uid))
        && let Some(complete) = memo.completion()
    {
        resource.status.get_or_insert_default().conditions.push(complete);
    }
    seen
}

/// Decoding is most of a reconcile's cost, so its count shows a cost that grows faster than the job.
fn counted<T>(agent: &AgentContext, decoded: T) -> T {
    agent.telemetry.decodes.inc();
    decoded
}

fn with_record(agent: &AgentContext, key: &Key, seen: Observation) -> Observation {
    let record = agent
        .records
        .get(&agent.record_name(key))
        .and_then(|stored| counted(agent, stored.decode().ok()));
    Observation {
        inventory: record.as_ref().map(Inventory::of).unwrap_or_default(),
        record,
        ..seen
    }
}

/// The same observation after a write to the record. `None` if the record turns out to have
/// objects that were not looked at, may inherit some, or is on its way out.
pub fn after_record_write(
    agent: &AgentContext,
    key: &Key,
    seen: Observation,
) -> Option<Observation> {
    let seen = with_record(agent, key, seen);
    let targets = seen.listed.iter().flat_map(|listed| &listed.target);
    let looked_at: HashSet<_> = targets.map(|target| &target.address.id).collect();
    let is_whole = seen.leaving.is_empty()
        && seen.work.iter().all(|work| agent.records.of_other_hubs(work.name()).is_empty())
        && !looked_at.is_empty()
        && seen.inventory.entries.keys().all(|id| looked_at.contains(id))
        && Purpose::of(&agent.settings, &seen) == Purpose::Maintain;
    is_whole.then_some(seen)
}

/// Adds the objects that the outline's purpose calls for, and subscribes to exactly those.
pub async fn objects(
    agent: &AgentContext,
    key: &Key,
    seen: &mut Observation,
    state: &mut WorkState,
    may_guess: bool,
) {
    let reader = Reader {
        agent,
        key,
        earlier: std::mem::take(&mut state.subscriptions),
        current: Mutex::default(),
        earlier_secrets: std::mem::take(&mut state.secrets),
        secrets: Mutex::default(),
        earlier_inquiries: std::mem::take(&mut state.inquiries),
        inquiries: Mutex::default(),
        holders: Mutex::default(),
        works: Decoded::default(),
        records: Decoded::default(),
        histories: &state.objects,
        budgets: Mutex::default(),
        is_indexed: !seen.is_dry_run,
    };
    seen.siblings =
        seen.work.as_ref().and_then(|work| dependencies::siblings(&agent.works.lock(), work));
    match (Purpose::of(&agent.settings, seen), &seen.work) {
        (Purpose::Maintain, Some(work)) if work.is_held() => {
            seen.blocker = dependencies::blocker(&agent.works.lock(), work, reader.is_indexed);
            let earlier = predecessors::of(agent, work);
            let may_guess = may_guess && earlier.is_empty();
            (seen.listed, seen.has_guesses) = listed::all(&reader, seen, work, may_guess).await;
            predecessors::inherit(seen, &earlier);
            seen.leaving = leaving::dropped(&reader, seen).await;
        }
        (Purpose::TakeDown, work) if seen.record.is_some() => {
            if let Some(work) = work.as_ref().filter(|work| work.is_deleting()) {
                seen.dependents = dependencies::dependents(&agent.works.lock(), work);
            }
            seen.leaving = leaving::everything(&reader, seen).await;
        }
        _ => {}
    }
    seen.over_budget = reader.budget_of(reader.work_name()).shortfall();
    state.inquiries = reader.inquiries.into_inner();
    (state.subscriptions, state.secrets) =
        (reader.current.into_inner(), reader.secrets.into_inner());
}

/// Reads objects for one observation, and keeps count of those that it needed.
struct Reader<'a> {
    agent: &'a AgentContext,
    key: &'a Key,
    earlier: HashMap<Arc<Address>, Arc<Subscription>>,
    current: Mutex<HashMap<Arc<Address>, Arc<Subscription>>>,
    earlier_secrets: HashMap<String, Arc<HubSecret>>,
    secrets: Mutex<HashMap<String, Arc<HubSecret>>>,
    earlier_inquiries: HashMap<ResourceIdentifier, Arc<PodInquiry>>,
    inquiries: Mutex<HashMap<ResourceIdentifier, Arc<PodInquiry>>>,
    /// Decoded once, however many objects they hold: a CRD can be large.
    holders: Mutex<HashMap<Address, Option<Object>>>,
    works: Decoded<StoredWork, Arc<Work>>,
    records: Decoded<StoredRecord, Option<Arc<Record>>>,
    histories: &'a HashMap<ResourceIdentifier, History>,
    /// For `ignoreFields`, by work: this one's, and those of its rivals.
    budgets: Mutex<HashMap<String, Arc<WorkBudget>>>,
    /// Whether the index of works has this work's manifests as they are observed.
    is_indexed: bool,
}

impl Reader<'_> {
    async fn subscribe(&self, address: &Address) -> Arc<Subscription> {
        let subscription = match self.earlier.get(address) {
            Some(subscription) => Arc::clone(subscription),
            None => Arc::new(self.agent.objects.subscribe(address, self.key).await),
        };
        let mut current = self.current.lock();
        Arc::clone(current.entry(Arc::clone(subscription.address())).or_insert(subscription))
    }

    async fn read(&self, address: &Address) -> Result<Live, ApiError> {
        let subscription = self.subscribe(address).await;
        if let Some(live) = subscription.cached() {
            return Ok(live);
        }
        let live = subscription.fetch(&self.agent.spoke).await;
        if live.as_ref().is_err_and(ApiError::is_not_found) {
            self.agent.discovery.forget(address);
        }
        live
    }

    /// A Secret on the hub, whose changes wake the work from now on. `None` if the source has no Secrets.
    fn hub_secret(&self, name: &str) -> Option<Arc<HubSecret>> {
        let mut secrets = self.secrets.lock();
        let known = secrets.get(name).or_else(|| self.earlier_secrets.get(name)).cloned();
        let secret = known.or_else(|| {
            let (queue, key) = (Arc::clone(&self.agent.queue), self.key.clone());
            let changed = Box::new(move || queue.add(key.clone(), Priority::Urgent));
            self.agent.source.secret(name, changed).map(Arc::new)
        })?;
        secrets.insert(name.to_owned(), Arc::clone(&secret));
        Some(secret)
    }

    /// A Namespace or CRD, unless it is going, or the agent may not read it and so never deletes it.
    async fn holder(&self, address: &Address) -> Result<Option<Object>, ApiError> {
        if let Some(known) = self.holders.lock().get(address) {
            return Ok(known.clone());
        }
        let live = match self.read(address).await {
            Err(error) if error.is_forbidden() => None,
            live => live?.lasting(),
        };
        Ok(self.holders.lock().entry(address.clone()).or_insert(live).clone())
    }

    /// How a recorded object's type is served. `None` means that there is no such object, or that
    /// it goes with a CRD that `owner` has.
    async fn served(
        &self,
        address: &Address,
        owner: Option<&Owner>,
    ) -> Result<Option<ResourceType>, ApiError> {
        let served = self.agent.discovery.by_resource(address).await?;
        // A CRD keeps its objects while it serves no version.
        if let (None, Some(definition)) = (&served, definition_of(&address.id))
            && let Some(crd) = self.holder(&definition).await?
            && !owner.is_some_and(|owner| crd.is_owned_by(owner))
        {
            let cause = format!("the CRD {} serves no version", definition.id.name);
            return Err(ApiError::unanswered(std::io::Error::other(cause)));
        }
        Ok(served)
    }

    fn budget_of(&self, work: &str) -> Arc<WorkBudget> {
        Arc::clone(self.budgets.lock().entry(work.to_owned()).or_default())
    }

    fn history(&self, id: &ResourceIdentifier) -> History {
        self.histories.get(id).cloned().unwrap_or_default()
    }

    /// Empty for a record of another hub.
    fn work_name(&self) -> &str {
        if let Key::Work(name) = self.key { name } else { "" }
    }

    fn is_own(&self, work: &str) -> bool {
        self.work_name() == work
    }

    /// Another work of this cluster, decoded.
    fn other_work(&self, name: &str) -> Option<Arc<Work>> {
        Some(self.works.get(name, self.agent.work(name)?, |stored| {
            counted(self.agent, stored.decode()).into()
        }))
    }

    fn record(&self, name: &str, stored: Arc<StoredRecord>) -> Option<Arc<Record>> {
        self.records
            .get(name, stored, |stored| counted(self.agent, Record::of(stored)).map(Arc::new))
    }

    fn record_name_of(&self, work: &str) -> String {
        kubework_api::record_name(&self.agent.settings.hub_hash, work)
    }

    fn work_name_of<'n>(&self, record: &'n str) -> Option<&'n str> {
        kubework_api::work_name(&self.agent.settings.hub_hash, record)
    }

    fn presence(&self, name: &str, record: &StoredRecord) -> Presence {
        let work = self.work_name_of(name).and_then(|work| self.agent.work(work));
        let is_ours = *record.agent_id == self.agent.settings.agent_id;
        Presence::of(work.map(|work| work.is_deleting), is_ours)
    }
}
