//! The conditions of cluster sets and their bindings, and the sets `default` and `global`.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use futures::FutureExt;
use futures::future::{BoxFuture, join};
use jiff::Timestamp;
use kube::{Resource, ResourceExt};
use kubework_api::cluster::ManagedCluster;
use kubework_api::fleet::names::{CLUSTER_SET_LABEL, DEFAULT_CLUSTER_SET, GLOBAL_CLUSTER_SET};
use kubework_api::fleet::{ConditionsStatus, ManagedClusterSet, ManagedClusterSetBinding};
use kubework_api::{Condition, conditions};
use kubework_manager::Metrics;
use kubework_manager::controller::{Action, Controller, Priority, Queue, Reconciler, Store};
use kubework_rules::placement::Membership;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::requests::{object, path_of};
use super::{Controllers, Key, Listener, Shared, watcher};

pub(super) struct ClusterSets {
    shared: Arc<Shared>,
    pub sets: Store<ManagedClusterSet>,
    /// Indexed by namespace.
    pub bindings: Store<ManagedClusterSetBinding>,
    /// Tells the scheduler that Placements may have other candidates.
    pub on_change: OnceLock<Box<dyn Fn() + Send + Sync>>,
    keeps_defaults: bool,
    queue: Arc<Queue<Subject>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Subject {
    Set(String),
    Binding(Key),
    Cluster(String),
}

pub(super) fn add(
    shared: &Arc<Shared>,
    keeps_defaults: bool,
    metrics: &Metrics,
    controllers: &mut Controllers,
) -> Arc<ClusterSets> {
    let queue = Arc::<Queue<_>>::default();
    let sets = Arc::new(ClusterSets {
        sets: Store::new(watcher::<ManagedClusterSet>(&shared.hub)),
        bindings: Store::indexed(watcher::<ManagedClusterSetBinding>(&shared.hub), |it| {
            Vec::from_iter(it.namespace())
        }),
        shared: Arc::clone(shared),
        on_change: OnceLock::new(),
        keeps_defaults,
        queue: Arc::clone(&queue),
    });
    controllers.add(Arc::clone(&sets), Controller::new(queue, metrics, "cluster_set_").workers(2));
    sets
}

impl ClusterSets {
    pub fn is_current(&self) -> bool {
        self.sets.is_current() && self.bindings.is_current()
    }

    fn enqueue_sets(&self) {
        let defaults = [DEFAULT_CLUSTER_SET, GLOBAL_CLUSTER_SET].map(str::to_owned);
        let names = self.sets.all().into_iter().map(|it| it.name_any()).chain(defaults);
        names.for_each(|name| self.queue.add(Subject::Set(name), Priority::Urgent));
    }

    /// Sets and bindings are few, and seldom change.
    fn changed(&self) {
        self.enqueue_sets();
        self.bindings
            .all()
            .iter()
            .for_each(|it| self.queue.add(Subject::Binding(Key::of(&**it)), Priority::Urgent));
        self.on_change.get().inspect(|tell| tell());
    }

    async fn keep_set(&self, name: &str) -> Result<()> {
        let Some(set) = self.sets.get("", name) else {
            let selector = match name {
                DEFAULT_CLUSTER_SET if self.keeps_defaults => {
                    json!({"selectorType": "ExclusiveClusterSetLabel"})
                }
                GLOBAL_CLUSTER_SET if self.keeps_defaults => {
                    json!({"selectorType": "LabelSelector", "labelSelector": {}})
                }
                _ => return Ok(()),
            };
            let mut set = object::<ManagedClusterSet>("", name);
            set["spec"] = json!({"clusterSelector": selector});
            return self.sets.request("", name, self.shared.hub.create(&set)).await;
        };
        let members = Membership::of(&set);
        let condition = match self.shared.clusters.all().iter().any(|it| members.has(it)) {
            true => {
                Condition::new("ClusterSetEmpty", false, "ClustersSelected", "The set has clusters")
            }
            false => Condition::new(
                "ClusterSetEmpty",
                true,
                "NoClusterMatched",
                "The set has no cluster",
            ),
        };
        self.report(&self.sets, &set, set.status.as_ref(), condition).await
    }

    async fn keep_binding(&self, key: &Key) -> Result<()> {
        let Some(binding) = self.bindings.get(&key.namespace, &key.name) else { return Ok(()) };
        let condition = match self.sets.get("", &binding.spec.cluster_set) {
            Some(_) => Condition::new("Bound", true, "ClusterSetBound", "The cluster set exists"),
            None => {
                Condition::new("Bound", false, "ClusterSetNotFound", "There is no such cluster set")
            }
        };
        self.report(&self.bindings, &binding, binding.status.as_ref(), condition).await
    }

    async fn label_cluster(&self, name: &str) -> Result<()> {
        let Shared { hub, clusters, .. } = &*self.shared;
        let Some(cluster) = clusters.get("", name).filter(|it| lacks_set(it)) else {
            return Ok(());
        };
        let patch = json!({"metadata": {"resourceVersion": cluster.resource_version(), "labels": {CLUSTER_SET_LABEL: DEFAULT_CLUSTER_SET}}});
        clusters.request("", name, hub.patch(path_of(&*cluster), &patch)).await
    }

    /// Open Cluster Management's registration may keep the same condition, with another message.
    async fn report<K>(
        &self,
        store: &Store<K>,
        object: &K,
        status: Option<&ConditionsStatus>,
        new: Condition,
    ) -> Result<()>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned + Send + Sync,
    {
        let mut all = status.map(|it| it.conditions.clone()).unwrap_or_default();
        if conditions::find(&all, &new.type_)
            .is_some_and(|old| (old.status, &old.reason) == (new.status, &new.reason))
        {
            return Ok(());
        }
        conditions::set(&mut all, new, Timestamp::now());
        let Key { namespace, name } = Key::of(object);
        store
            .request(
                &namespace,
                &name,
                self.shared.hub.patch_status(object, json!({"conditions": all})),
            )
            .await
    }
}

fn lacks_set(cluster: &ManagedCluster) -> bool {
    cluster.metadata.deletion_timestamp.is_none()
        && cluster.labels().get(CLUSTER_SET_LABEL).is_none_or(String::is_empty)
}

impl Listener for ClusterSets {
    fn follow(&self) -> BoxFuture<'_, ()> {
        let sets = self.sets.follow(|| self.listed(), |_, _| self.changed());
        join(sets, self.bindings.follow(|| self.listed(), |_, _| self.changed())).map(drop).boxed()
    }

    fn listed(&self) {
        self.changed();
        self.shared.clusters.all().iter().for_each(|it| self.cluster_changed(Some(it), Some(it)));
    }

    fn cluster_changed(&self, old: Option<&ManagedCluster>, new: Option<&ManagedCluster>) {
        if old.map(ResourceExt::labels) != new.map(ResourceExt::labels) {
            self.enqueue_sets();
        }
        if let Some(cluster) = new.filter(|it| self.keeps_defaults && lacks_set(it)) {
            self.queue.add(Subject::Cluster(cluster.name_any()), Priority::Urgent);
        }
    }
}

impl Reconciler for ClusterSets {
    type Key = Subject;
    type State = ();

    async fn reconcile(&self, subject: &Subject, (): &mut ()) -> Result<Action> {
        match subject {
            _ if !self.is_current() || !self.shared.clusters.is_current() => {}
            Subject::Set(name) => self.keep_set(name).await?,
            Subject::Binding(key) => self.keep_binding(key).await?,
            Subject::Cluster(name) => self.label_cluster(name).await?,
        }
        Ok(Action::await_change())
    }
}
