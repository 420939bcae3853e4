//! Works from a hub's Kubernetes API.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;
use kubework_api::names::WORK_FINALIZER;
use kubework_api::{Condition, ManifestStatus, ManifestWork, ManifestWorkStatus};
use kubework_manager::controller::{Change, Collection, Index, Mirror};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};

use super::stored::StoredWork;
use super::{HubSecret, SourceError, WorkSource, Works, Write};
use crate::client::{Call, Client};

pub struct KubeSource {
    hub: Client,
    mirror: Mirror<Feed>,
}

struct Feed(Arc<Mutex<Works>>);

impl Index for Feed {
    type Item = StoredWork;

    fn read(json: &[u8]) -> serde_json::Result<StoredWork> {
        StoredWork::read(json)
    }

    fn changed(&self, changes: Vec<Change<StoredWork>>) {
        self.0.lock().apply(changes.into_iter().map(|it| (it.key, it.new, it.origin)));
    }
}

impl KubeSource {
    /// The source of the works in the hub's namespace `cluster`.
    pub fn new(hub: kube::Client, cluster: &str, works: Arc<Mutex<Works>>) -> Self {
        let hub = Client::new(hub);
        let watcher =
            hub.watcher(Collection::all::<ManifestWork>(&()).within(cluster)).one_of_many();
        Self { mirror: Mirror::new(watcher, Feed(works)), hub }
    }

    async fn patch(
        &self,
        work: &ManifestWork,
        subresource: &str,
        patch: &(impl Serialize + Sync),
    ) -> Result<(), SourceError> {
        let name = work.metadata.name.as_deref().unwrap_or_default();
        let call = Call::merge(self.mirror.collection().path_of(name) + subresource, patch);
        self.hub.write_through(&self.mirror, name, call).await.map_err(|error| {
            match error.is_outdated() {
                true => SourceError::Outdated,
                false => SourceError::Failed(error.message),
            }
        })
    }
}

impl WorkSource for KubeSource {
    fn follow<'a>(&'a self, listed: &'a (dyn Fn() + Sync)) -> BoxFuture<'a, ()> {
        self.mirror.follow(listed).boxed()
    }

    fn current_since(&self) -> Option<Timestamp> {
        self.mirror.current_since()
    }

    fn resync(&self) {
        self.mirror.list_again();
    }

    fn secret(&self, name: &str, changed: Box<dyn Fn() + Send + Sync>) -> Option<HubSecret> {
        Some(HubSecret::follow(
            self.hub.clone(),
            &self.mirror.collection().namespace,
            name,
            changed,
        ))
    }

    fn set_finalizer<'a>(&'a self, work: &'a ManifestWork, is_held: bool) -> Write<'a> {
        let all = work.metadata.finalizers.iter().flatten().map(String::as_str);
        let others = all.filter(|name| *name != WORK_FINALIZER);
        let finalizers = Vec::from_iter(others.chain(is_held.then_some(WORK_FINALIZER)));
        let patch = json!({"metadata": {"resourceVersion": work.metadata.resource_version, "finalizers": finalizers}});
        async move { self.patch(work, "", &patch).await }.boxed()
    }

    fn write_status<'a>(
        &'a self,
        work: &'a ManifestWork,
        status: &'a ManifestWorkStatus,
    ) -> Write<'a> {
        let patch = StatusPatch {
            metadata: json!({"resourceVersion": work.metadata.resource_version}),
            status: WholeStatus {
                observed_generation: work.metadata.generation,
                conditions: &status.conditions,
                resource_status: ResourceStatus { manifests: &status.resource_status.manifests },
            },
        };
        async move { self.patch(work, "/status", &patch).await }.boxed()
    }
}

#[derive(Serialize)]
struct StatusPatch<'a> {
    metadata: Value,
    status: WholeStatus<'a>,
}

/// Both lists are spelt out, since a merge patch leaves alone what it does not mention.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WholeStatus<'a> {
    /// The stock CRD lacks this field, and drops it.
    observed_generation: Option<i64>,
    conditions: &'a [Condition],
    resource_status: ResourceStatus<'a>,
}

#[derive(Serialize)]
struct ResourceStatus<'a> {
    manifests: &'a [ManifestStatus],
}
