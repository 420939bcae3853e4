//! Reading, changing and watching works.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::{Stream, StreamExt};
use kube::Api;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::runtime::watcher;
use kubework_api::names::WORK_FINALIZER;
use serde_json::{Value, json};

use super::{FIELD_MANAGER, Hub, HubError, Optional, Work, WorkId};
use crate::render::terminal;
use crate::state::fate::Neighbours;
use crate::state::goal::still_orphans;

const MAX_ATTEMPTS: u32 = 10;
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// An API server that is starting refuses everyone until it has read its roles and accounts.
const REFUSALS_AFTER_AN_OUTAGE: u32 = 30;

/// What a watch reports.
pub enum Change {
    /// All the works, at the start and after a gap in the watch.
    Listed(Vec<Work>),
    /// A work was created or changed.
    Updated(Box<Work>),
    /// A work is gone.
    Deleted(Box<Work>),
}

impl Hub {
    /// The works of one cluster, or of all.
    pub fn works(&self, cluster: Option<&str>) -> Api<Work> {
        match cluster {
            Some(cluster) => Api::namespaced(self.client(), cluster),
            None => Api::all(self.client()),
        }
    }

    /// The work, if it exists.
    pub async fn find(&self, id: &WorkId) -> Result<Option<Work>, HubError> {
        self.call(self.works(Some(&id.cluster)).get(&id.name)).await.optional()
    }

    /// This very work as it is now, and not a later one with its name.
    async fn find_again(&self, work: &Work) -> Result<Option<Work>, HubError> {
        Ok(self.find(&work.id()).await?.filter(|live| live.metadata.uid == work.metadata.uid))
    }

    /// The work, which must exist.
    pub async fn get(&self, id: &WorkId) -> Result<Work> {
        let WorkId { cluster, name } = id;
        self.find(id).await?.with_context(|| {
            format!("the cluster {cluster} has no work {name:?}; see `kubectl work get -A`")
        })
    }

    /// All the works of a cluster.
    pub async fn works_of(&self, cluster: &str) -> Result<Vec<Work>, HubError> {
        self.list(&self.works(Some(cluster)), ListParams::default()).await
    }

    /// What a cluster's works list, but for those `leaving`. Without the permission to see them, nothing.
    pub async fn neighbours(
        &self,
        cluster: &str,
        leaving: &[WorkId],
    ) -> Result<Neighbours, HubError> {
        match self.works_of(cluster).await {
            Err(HubError::Forbidden(_)) => {
                terminal::warn(
                    "you may not list the other works, so an object that they share shows as deleted",
                );
                Ok(Neighbours::default())
            }
            listed => Ok(Neighbours::among(&listed?, leaving)),
        }
    }

    /// Asks for the deletion of this very work, and not of a later one with its name.
    pub async fn delete(&self, work: &Work) -> Result<(), HubError> {
        self.delete_version(work, None).await
    }

    /// Deletes the work only in a version whose policy is Orphan.
    pub async fn delete_orphaning(&self, work: &Work) -> Result<()> {
        retry_on_conflict(async || {
            let Some(live) = self.find_again(work).await? else { return Ok(()) };
            still_orphans(&live).map_err(anyhow::Error::msg)?;
            Ok(self.delete_unchanged(&live).await?)
        })
        .await
    }

    async fn delete_unchanged(&self, work: &Work) -> Result<(), HubError> {
        self.delete_version(work, work.metadata.resource_version.clone()).await
    }

    async fn delete_version(
        &self,
        work: &Work,
        resource_version: Option<String>,
    ) -> Result<(), HubError> {
        let id = work.id();
        let preconditions = Preconditions { uid: work.metadata.uid.clone(), resource_version };
        let params = DeleteParams::default().preconditions(preconditions);
        self.call(self.works(Some(&id.cluster)).delete(&id.name, &params))
            .await
            .optional()
            .map(drop)
    }

    /// Deletes the work without the agent's finalizer. That goes first: an agent that still watches
    /// would take a work that lingers in deletion as the order to delete its objects.
    pub async fn force_delete(&self, work: &Work) -> Result<()> {
        retry_on_conflict(async || {
            let Some(live) = self.find_again(work).await? else { return Ok(()) };
            let finalizers = live.metadata.finalizers.iter().flatten();
            let others = Vec::from_iter(finalizers.filter(|name| *name != WORK_FINALIZER));
            let version = &live.metadata.resource_version;
            let patch = json!({"metadata": {"finalizers": others, "resourceVersion": version}});
            match self.patch(&work.id(), &patch).await.optional()? {
                Some(free) if !free.is_deleting() => Ok(self.delete_unchanged(&free).await?),
                _ => Ok(()),
            }
        })
        .await
    }

    /// Changes the work with a JSON merge patch.
    pub async fn patch(&self, id: &WorkId, patch: &Value) -> Result<Work, HubError> {
        let params =
            PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
        let api = self.works(Some(&id.cluster));
        self.call(api.patch(&id.name, &params, &Patch::Merge(patch))).await
    }

    /// Replaces the work if it carries a resource version, and otherwise creates it.
    pub async fn store(&self, work: &Work, dry_run: bool) -> Result<Work, HubError> {
        let id = work.id();
        let api = self.works(Some(&id.cluster));
        let params = PostParams { dry_run, field_manager: Some(FIELD_MANAGER.into()) };
        if work.metadata.resource_version.is_some() {
            self.call(api.replace(&id.name, &params, work)).await
        } else {
            self.call(api.create(&params, work)).await
        }
    }

    /// Follows works. Once they have been listed, a hub that goes away is waited for.
    pub fn watch(
        &self,
        cluster: Option<&str>,
        config: watcher::Config,
    ) -> impl Stream<Item = Result<Change, HubError>> + Unpin + use<'_> {
        let events = watcher(self.works(cluster), config).boxed();
        Box::pin(futures::stream::unfold(
            (events, false),
            move |(mut events, started)| async move {
                let change = if started {
                    self.next_change(&mut events, true).await?
                } else {
                    let first = self.call(async { Ok(self.next_change(&mut events, false).await) });
                    first.await.transpose()?.flatten()
                };
                Some((change, (events, true)))
            },
        ))
    }

    async fn next_change(
        &self,
        events: &mut (impl Stream<Item = watcher::Result<watcher::Event<Work>>> + Unpin),
        patient: bool,
    ) -> Option<Result<Change, HubError>> {
        let (mut listed, mut refusals_to_bear) = (Vec::new(), 0);
        loop {
            match events.next().await? {
                Ok(watcher::Event::Init) => listed.clear(),
                Ok(watcher::Event::InitApply(work)) => listed.push(work),
                Ok(watcher::Event::InitDone) => return Some(Ok(Change::Listed(listed))),
                Ok(watcher::Event::Apply(work)) => return Some(Ok(Change::Updated(work.into()))),
                Ok(watcher::Event::Delete(work)) => return Some(Ok(Change::Deleted(work.into()))),
                Err(
                    watcher::Error::InitialListFailed(error)
                    | watcher::Error::WatchStartFailed(error)
                    | watcher::Error::WatchFailed(error),
                ) => {
                    let error = HubError::new(error, self.server());
                    let is_refusal =
                        matches!(error, HubError::Forbidden(_) | HubError::Unauthorized(_));
                    if !patient || (is_refusal && refusals_to_bear == 0) {
                        return Some(Err(error));
                    }
                    refusals_to_bear =
                        if is_refusal { refusals_to_bear - 1 } else { REFUSALS_AFTER_AN_OUTAGE };
                    terminal::warn(&format!("still trying: {error}"));
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
                // The watch has expired, and starts again with a list.
                Err(_) => tokio::time::sleep(RETRY_PAUSE).await,
            }
        }
    }
}

/// Repeats a read and a write while someone else, mostly the agent, writes between the two.
pub async fn retry_on_conflict<T>(attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    for pause in (1..MAX_ATTEMPTS).map(|count| count * Duration::from_millis(25)) {
        match attempt().await {
            Err(error) if matches!(error.downcast_ref(), Some(HubError::Conflict(_))) => {
                tokio::time::sleep(pause).await
            }
            outcome => return outcome,
        }
    }
    attempt().await
}
