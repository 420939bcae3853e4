//! The agent's parts, and the loop that hands works to them.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use kubework_manager::{CancellationToken, Check, Manager, Recorder};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tracing::Instrument;

use crate::Settings;
use crate::address::Collection;
use crate::cache::{Index, Mirror, Objects, Records, Works};
use crate::client::{Client, Discovery};
use crate::evaluator::Evaluator;
use crate::memory::Memory;
use crate::permissions::Permissions;
use crate::queue::{Key, Queue};
use crate::reconcile::reconcile;
use crate::telemetry::{Gauges, Telemetry};

const GROUP: &str = "work.open-cluster-management.io";

/// Keeps one cluster as its works on a hub say.
pub struct Agent {
    /// How it behaves.
    pub settings: Settings,
    /// The hub, where it reads the cluster's works and writes their status.
    pub hub: kube::Client,
    /// The cluster that it manages.
    pub spoke: kube::Client,
    /// Where failures and repairs become Events, if anywhere.
    pub events: Option<Recorder>,
}

/// What all reconciles have in common.
pub(crate) struct Shared {
    pub settings: Arc<Settings>,
    pub spoke: Client,
    pub queue: Arc<Queue>,
    pub works: Mirror<Works>,
    pub records: Mirror<Records>,
    pub objects: Objects,
    pub discovery: Discovery,
    pub permissions: Permissions,
    pub evaluator: Evaluator,
    pub tell: Telemetry,
    /// Held by a reconcile whose work states a shared object differently from another.
    pub disputes: tokio::sync::Mutex<()>,
}

impl Agent {
    /// Adds the agent's caches, metrics and controller to a process. The process is ready once
    /// both clusters have been listed, and stays so: being out of touch is no reason to restart.
    pub fn register(self, manager: &mut Manager) {
        let Self { settings, hub, spoke, events } = self;
        let (hub, spoke, queue) = (Client::new(hub), Client::new(spoke), Arc::<Queue>::default());
        let works = Collection::new(GROUP, "v1", "manifestworks", &settings.cluster);
        let records = Collection::new(GROUP, "v1", "appliedmanifestworks", "");
        let shared = Arc::new(Shared {
            works: Mirror::new(hub, works, Works::new(Arc::clone(&queue))),
            records: Mirror::new(
                spoke.clone(),
                records,
                Records::new(&settings, Arc::clone(&queue)),
            ),
            objects: Objects::new(spoke.clone(), Arc::clone(&queue), settings.status_sync_interval),
            discovery: Discovery::new(spoke.clone()),
            permissions: Permissions::new(spoke.clone(), Arc::clone(&queue)),
            tell: Telemetry::new(manager.metrics(), events),
            evaluator: Evaluator::default(),
            disputes: tokio::sync::Mutex::default(),
            settings: Arc::new(settings),
            spoke,
            queue,
        });
        manager.metrics().register_collector(Gauges(Arc::downgrade(&shared)));

        follow(manager, "hub", &shared, |agent| &agent.works);
        follow(manager, "spoke", &shared, |agent| &agent.records);
        let agent = Arc::clone(&shared);
        manager.controller("permissions", |stop| async move {
            stop.run_until_cancelled(agent.permissions.follow(&agent.objects)).await;
            Ok(())
        });
        manager.controller("works", |stop| dispatch(shared, stop));
    }
}

/// Adds the cache of one cluster, whose first list is also a part of readiness.
fn follow<I: Index>(
    manager: &mut Manager,
    cluster: &str,
    agent: &Arc<Shared>,
    mirror: fn(&Shared) -> &Mirror<I>,
) {
    let (agent, ready) = (Arc::clone(agent), manager.readiness_check(cluster));
    manager.cache(cluster, move |listed| {
        let (agent, checks) = (Arc::clone(&agent), [listed, ready.clone()]);
        async move { mirror(&agent).follow(|| checks.iter().for_each(Check::pass)).await }
    });
}

impl Shared {
    pub fn record_name(&self, key: &Key) -> String {
        match key {
            Key::Work(name) => kubework_api::record_name(&self.settings.hub_hash, name),
            Key::Foreign(name) => name.to_string(),
        }
    }

    pub fn is_disputed(&self, key: &Key) -> bool {
        let Key::Work(name) = key else { return false };
        let works = self.works.lock();
        works.get(name).is_some_and(|work| works.index.rivals_of(&work).next().is_some())
    }
}

/// Runs reconciles, a bounded number at once, until told to stop; then lets those finish.
async fn dispatch(agent: Arc<Shared>, stop: CancellationToken) -> anyhow::Result<()> {
    let mut memories = HashMap::<Key, Box<Memory>>::new();
    let mut running = JoinSet::new();
    while !(stop.is_cancelled() && running.is_empty()) {
        tokio::select! {
            () = stop.cancelled(), if !stop.is_cancelled() => {}
            Some(finished) = running.join_next() => {
                let (key, memory, again): (Key, _, Option<Timestamp>) = finished?;
                let wait = again.map(|at| at.duration_since(Timestamp::now()).try_into().unwrap_or_default());
                if wait.is_some() {
                    memories.insert(key.clone(), memory);
                }
                agent.queue.finish(key, wait.map(|wait| Instant::now() + wait));
            }
            key = agent.queue.next(), if !stop.is_cancelled() && running.len() < agent.settings.workers => {
                let (agent, mut memory) = (Arc::clone(&agent), memories.remove(&key).unwrap_or_default());
                let span = tracing::info_span!("reconcile", work = %key);
                running.spawn(async move {
                    let started = Instant::now();
                    let again = reconcile(&agent, &key, &mut memory).instrument(span).await;
                    agent.tell.reconciled(started.elapsed());
                    (key, memory, again)
                });
            }
            else => {}
        }
    }
    Ok(())
}
