//! Deleting works: of clusters that have left, and of a set that is deleted.

use anyhow::{Context, Result};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use kubework_api::ManifestWork;
use kubework_api::fleet::CascadeDeletionPolicy;
use kubework_api::fleet::names::{MAX_LABEL_LENGTH, SET_FINALIZER, set_label};
use kubework_api::names::REPLICA_SET_LABEL;
use kubework_manager::controller::Action;
use kubework_rules::rollout::removal::{Guard, Removal};
use serde_json::json;

use super::super::requests::{path, path_of};
use super::{CACHE_LAG, CONCURRENT_WRITES, Key, ReplicaSets, Set};

impl ReplicaSets {
    pub(super) async fn remove(
        &self,
        set: &Set,
        removal: &Removal,
        guard: &mut Guard,
    ) -> Result<()> {
        for leaver in &removal.due {
            let works = self.works.index().of_set(&Key::of(set));
            for work in works.iter().filter(|it| leaver.uids.contains(&it.uid)) {
                self.delete(work)
                    .await
                    .with_context(|| format!("cannot delete the work of {}", leaver.cluster))?;
            }
            if !removal.is_approved {
                guard.note_removal(Timestamp::now());
            }
            tracing::info!(set = %Key::of(set), cluster = leaver.cluster, "deleted the work of a cluster that is no longer selected");
        }
        Ok(())
    }

    /// Deletes the works of a set that is being deleted, and then lets it go.
    pub(super) async fn finalize(&self, set: &Set) -> Result<Action> {
        let (hub, key) = (&self.shared.hub, Key::of(set));
        let (cached, is_foreground) = (
            self.works.index().of_set(&key),
            set.spec.cascade_deletion_policy == CascadeDeletionPolicy::Foreground,
        );
        let is_waiting =
            is_foreground && !cached.is_empty() && cached.iter().all(|it| it.is_deleting);
        if is_waiting || !set.finalizers().iter().any(|it| it == SET_FINALIZER) {
            return Ok(Action::await_change());
        }
        // The cache may lack the newest works, or have some that were since taken out of the set.
        let label = set_label(&key.namespace, &key.name);
        let own = ListParams::default().labels(&format!("{REPLICA_SET_LABEL}={label}"));
        let live = match label.len() {
            ..=MAX_LABEL_LENGTH => {
                Api::<ManifestWork>::all(hub.0.clone()).list_metadata(&own).await?.items
            }
            _ => Vec::new(),
        };
        // After a restore from a backup, a cache may hold a deletion that has not happened.
        let stored = Api::<Set>::namespaced(hub.0.clone(), &key.namespace)
            .get_metadata_opt(&key.name)
            .await?;
        let Some(stored) =
            stored.filter(|it| it.uid() == set.uid() && it.metadata.deletion_timestamp.is_some())
        else {
            return Ok(Action::await_change());
        };
        let deletions =
            live.iter().filter(|it| it.metadata.deletion_timestamp.is_none()).map(|work| {
                let path =
                    path::<ManifestWork>(&work.namespace().unwrap_or_default(), &work.name_any());
                hub.delete(path, json!({"uid": work.uid()})).map(|answer| answer.map(drop)).boxed()
            });
        stream::iter(Vec::from_iter(deletions))
            .buffer_unordered(CONCURRENT_WRITES)
            .try_collect::<()>()
            .await
            .context("cannot delete the set's works")?;
        if is_foreground && !live.is_empty() {
            return Ok(Action::requeue(CACHE_LAG));
        }
        let others = Vec::from_iter(stored.finalizers().iter().filter(|it| *it != SET_FINALIZER));
        let patch = json!({"metadata": {"resourceVersion": stored.resource_version(), "finalizers": others}});
        self.sets.request(&key.namespace, &key.name, hub.patch(path_of(set), &patch)).await?;
        tracing::info!(set = %key, "deleted the works of a deleted set");
        Ok(Action::await_change())
    }
}
