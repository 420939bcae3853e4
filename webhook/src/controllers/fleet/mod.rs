//! The controllers of fleets. They share their caches, which only the leader fills.

mod cluster_sets;
mod liveness;
mod replica_sets;
mod requests;
mod scheduler;

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use jiff::Timestamp;
use kube::{Client, Resource, ResourceExt};
use kubework_api::cluster::ManagedCluster;
use kubework_api::fleet::names::PLACEMENT_LABEL;
use kubework_api::fleet::{Placement, PlacementDecision};
use kubework_manager::controller::{Action, Collection, Controller, Reconciler, Store, Watcher};
use kubework_manager::{CancellationToken, Manager};

use self::requests::Requests;
use crate::options::{DEFAULT_CLUSTER_SET, Options};

/// Deadlines are on the wall clock, which can jump while a timer runs. Waking costs no request.
const LONGEST_SLEEP: Duration = Duration::from_secs(300);

/// What several controllers read.
struct Shared {
    hub: Requests,
    clusters: Store<ManagedCluster>,
    placements: Store<Placement>,
    /// Indexed by the [`Key`] of their Placement.
    pages: Store<PlacementDecision>,
}

impl Shared {
    fn pages_of(&self, namespace: &str, placement: &str) -> Vec<Arc<PlacementDecision>> {
        self.pages.by_index(&Key::new(namespace, placement).to_string())
    }

    fn knows_placements(&self) -> bool {
        self.clusters.is_current() && self.placements.is_current() && self.pages.is_current()
    }
}

/// Names a namespaced object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Key {
    namespace: String,
    name: String,
}

impl Key {
    fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }

    fn of(object: &impl Resource) -> Self {
        Self { namespace: object.namespace().unwrap_or_default(), name: object.name_any() }
    }

    fn of_placement(page: &PlacementDecision) -> Option<Self> {
        Some(Self {
            namespace: page.namespace()?,
            name: page.labels().get(PLACEMENT_LABEL)?.clone(),
        })
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// A controller, as the shared caches see it. It does nothing while a cache is out of touch.
trait Listener: Send + Sync {
    /// Fills the caches that are its own, for ever.
    fn follow(&self) -> BoxFuture<'_, ()>;
    /// A cache has been listed, so everything is due.
    fn listed(&self);
    fn cluster_changed(&self, old: Option<&ManagedCluster>, new: Option<&ManagedCluster>);
    /// The Placement, or one of its pages.
    fn placement_changed(&self, _placement: Key) {}
}

type Start = Box<dyn FnOnce(CancellationToken) -> BoxFuture<'static, ()> + Send>;

#[derive(Default)]
struct Controllers {
    listeners: Vec<Arc<dyn Listener>>,
    starts: Vec<Start>,
}

impl Controllers {
    fn add<R: Reconciler + Listener>(
        &mut self,
        reconciler: Arc<R>,
        controller: Controller<R::Key>,
    ) {
        self.listeners.push(Arc::clone(&reconciler) as _);
        self.starts.push(Box::new(|stop| controller.run(reconciler, stop).boxed()));
    }
}

pub(super) fn attach(options: &Options, hub: Client, manager: &mut Manager) {
    let hub = Requests(hub);
    let shared = Arc::new(Shared {
        clusters: Store::new(watcher::<ManagedCluster>(&hub).optional()),
        placements: Store::new(watcher::<Placement>(&hub).optional()),
        pages: Store::indexed(watcher::<PlacementDecision>(&hub).optional(), |page| {
            Vec::from_iter(Key::of_placement(page).map(|key| key.to_string()))
        }),
        hub,
    });
    let (mut controllers, metrics) = (Controllers::default(), manager.metrics());
    if options.liveness {
        liveness::add(&shared, metrics, &mut controllers);
    }
    if options.placement {
        let sets = cluster_sets::add(
            &shared,
            options.gates.enabled(DEFAULT_CLUSTER_SET),
            metrics,
            &mut controllers,
        );
        scheduler::add(&shared, sets, metrics, &mut controllers);
    }
    if options.replica_sets {
        replica_sets::add(&shared, metrics, &mut controllers);
    }
    let reads_placements = options.placement || options.replica_sets;
    manager.controller("fleets", move |stop| async move {
        let Controllers { listeners, starts } = controllers;
        let listed = || listeners.iter().for_each(|it| it.listed());
        let changed = |key: Key| listeners.iter().for_each(|it| it.placement_changed(key.clone()));
        let mut caches = Vec::from_iter(listeners.iter().map(|it| it.follow()));
        caches.push(
            shared
                .clusters
                .follow(listed, |old, new| {
                    listeners.iter().for_each(|it| it.cluster_changed(old, new))
                })
                .boxed(),
        );
        if reads_placements {
            caches.push(
                shared
                    .placements
                    .follow(listed, |old, new| {
                        new.or(old).map(Key::of).into_iter().for_each(changed)
                    })
                    .boxed(),
            );
            caches.push(
                shared
                    .pages
                    .follow(listed, |old, new| {
                        old.into_iter().chain(new).filter_map(Key::of_placement).for_each(changed)
                    })
                    .boxed(),
            );
        }
        tokio::select! {
            _ = join_all(caches) => {}
            _ = join_all(starts.into_iter().map(|start| start(stop.clone()))) => {}
        }
        Ok(())
    });
}

fn watcher<K: Resource<DynamicType = ()>>(hub: &Requests) -> Watcher {
    Watcher::new(hub.0.clone(), Collection::all::<K>(&()))
}

/// Reconciles again by then. The reconciler's state is kept in any case.
fn sleep_until(wake: Option<Timestamp>) -> Action {
    let left = |at| Timestamp::now().duration_until(at).try_into().unwrap_or_default();
    Action::requeue(wake.map_or(LONGEST_SLEEP, left).min(LONGEST_SLEEP))
}
