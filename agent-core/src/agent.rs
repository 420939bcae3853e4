//! Putting the agent's parts together.

use std::sync::Arc;

use kubework_manager::controller::{Controller, Queue};
use kubework_manager::{Check, Manager, Recorder};
use parking_lot::Mutex;

use crate::Settings;
use crate::client::Client;
use crate::context::AgentContext;
use crate::evaluator::Evaluator;
use crate::large_works::LargeWorks;
use crate::report::RawLimit;
use crate::source::{KubeSource, WorkSource, Works};
use crate::spoke::{Discovery, Objects, OwnerBatches, Permissions, Records};
use crate::telemetry::{Gauges, Telemetry};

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

impl Agent {
    /// Adds the agent's caches, metrics and controller to a process. The process is ready once
    /// both clusters have been listed, and stays so: being out of touch is no reason to restart.
    pub fn register(self, manager: &mut Manager) {
        let Self { settings, hub, spoke, events } = self;
        let cluster = settings.cluster.clone();
        let source = |works, _| KubeSource::new(hub, &cluster, works);
        register(manager, settings, spoke, events, source);
    }
}

/// Adds an agent whose works come from any source.
pub(crate) fn register<S: WorkSource + 'static>(
    manager: &mut Manager,
    settings: Settings,
    spoke: kube::Client,
    events: Option<Recorder>,
    source: impl FnOnce(Arc<Mutex<Works>>, Arc<Records>) -> S,
) {
    let (spoke, queue) = (Client::new(spoke), Arc::<Queue<_>>::default());
    let works = Arc::new(Mutex::new(Works::new(Arc::clone(&queue))));
    let controller =
        Controller::new(Arc::clone(&queue), manager.metrics(), "").workers(settings.workers);
    let records = Arc::new(Records::new(spoke.clone(), &settings, Arc::clone(&queue)));
    let agent = Arc::new(AgentContext {
        source: Arc::new(source(Arc::clone(&works), Arc::clone(&records))),
        records,
        started: jiff::Timestamp::now(),
        raw_limit: RawLimit::default(),
        objects: Objects::new(spoke.clone(), Arc::clone(&queue), settings.status_sync_interval),
        discovery: Discovery::new(spoke.clone()),
        permissions: Permissions::new(spoke.clone(), Arc::clone(&queue)),
        telemetry: Telemetry::new(manager.metrics(), events),
        owner_batches: OwnerBatches::default(),
        large_works: LargeWorks::default(),
        evaluator: Evaluator::new(Arc::clone(&queue)),
        settings: Arc::new(settings),
        works,
        spoke,
        queue,
    });
    let (source, works) = (Arc::downgrade(&agent.source), Arc::downgrade(&agent.works));
    manager.metrics().register_collector(Gauges { source, works });

    cache(manager, "hub", &agent, |agent, checks| async move {
        agent.source.follow(&|| checks.iter().for_each(Check::pass)).await;
    });
    cache(manager, "spoke", &agent, |agent, checks| async move {
        agent.records.follow(|| checks.iter().for_each(Check::pass)).await;
    });
    let reviewer = Arc::clone(&agent);
    manager.controller("permissions", |stop| async move {
        stop.run_until_cancelled(reviewer.permissions.follow(&reviewer.objects)).await;
        Ok(())
    });
    manager.controller("works", |stop| async move {
        controller.run(agent, stop).await;
        Ok(())
    });
}

/// Adds the cache of one cluster, whose first list is also a part of readiness.
fn cache<F: Future<Output = ()> + Send + 'static>(
    manager: &mut Manager,
    cluster: &str,
    agent: &Arc<AgentContext>,
    follow: fn(Arc<AgentContext>, [Check; 2]) -> F,
) {
    let (agent, ready) = (Arc::clone(agent), manager.readiness_check(cluster));
    manager.cache(cluster, move |listed| follow(Arc::clone(&agent), [listed, ready.clone()]));
}
