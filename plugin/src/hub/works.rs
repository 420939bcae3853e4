//! Reading and changing works.

use std::time::Duration;

use anyhow::{Context, Result};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::PartialObjectMeta;
use kube::{Api, ResourceExt};
use kubework_api::names::WORK_FINALIZER;
use kubework_api::parts;
use serde_json::{Value, json};

use super::join::Joiner;
use super::{FIELD_MANAGER, Hub, HubError, Optional, PAGE_SIZE, Work, WorkId};
use crate::render::terminal;
use crate::state::fate::Neighbours;
use crate::state::goal::still_orphans;

/// A page of works starts small, and grows or shrinks to about so many bytes.
const FIRST_PAGE: u32 = 4;
const PAGE_BYTES: usize = 1 << 20;
const MAX_ATTEMPTS: u32 = 10;

/// The label selector for all that is stored of a work with parts.
pub(super) fn part_of(name: &str) -> String {
    format!("{}={}", parts::LABEL, parts::label_value(name))
}

/// What selects the works of one name: by that name, and by the label of their parts.
pub(crate) fn selections(name: &str) -> [ListParams; 2] {
    let whole = ListParams::default().fields(&format!("metadata.name={name}"));
    [whole, ListParams::default().labels(&part_of(name))]
}

impl Hub {
    /// The works of one cluster, or of all.
    pub fn works(&self, cluster: Option<&str>) -> Api<Work> {
        match cluster {
            Some(cluster) => Api::namespaced(self.client(), cluster),
            None => Api::all(self.client()),
        }
    }

    /// The work with all its parts, if it exists.
    pub async fn find(&self, id: &WorkId) -> Result<Option<Work>, HubError> {
        let first = self.find_stored(id).await?;
        if first.as_ref().is_some_and(|it| !it.may_have_parts() || it.whole() != *id) {
            return Ok(first);
        }
        let params = ListParams::default().labels(&part_of(&id.name));
        let mut parts = match self.list(&self.works(Some(&id.cluster)), params).await {
            Err(HubError::Forbidden(_)) if first.is_none() => return Ok(None),
            listed => listed?,
        };
        parts.retain(|part| part.whole() == *id);
        Ok(Work::join(parts))
    }

    pub(crate) async fn find_stored(&self, id: &WorkId) -> Result<Option<Work>, HubError> {
        self.call(self.works(Some(&id.cluster)).get(&id.name)).await.optional()
    }

    /// This very work as it is now, and not a later one with its name.
    pub(super) async fn find_again(&self, work: &Work) -> Result<Option<Work>, HubError> {
        Ok(self.find_stored(&work.id()).await?.filter(|live| live.uid() == work.uid()))
    }

    /// Hands over each work that `params` selects, with its parts joined. Only a few are in memory at a time.
    pub(crate) async fn visit_works(
        &self,
        cluster: Option<&str>,
        mut params: ListParams,
        mut visit: impl FnMut(Work),
    ) -> Result<(), HubError> {
        let (api, most, mut joiner) =
            (self.works(cluster), params.limit.unwrap_or(PAGE_SIZE), Joiner::default());
        let mut limit = FIRST_PAGE;
        loop {
            params.limit = Some(limit.min(most));
            let page = self.call(api.list(&params)).await?;
            let bytes = page.items.iter().map(Work::bytes).sum::<usize>();
            limit = u32::try_from(PAGE_BYTES * page.items.len() / bytes.max(1))
                .unwrap_or(most)
                .clamp(1, limit.saturating_mul(8));
            page.items.into_iter().flat_map(|work| joiner.push(work)).for_each(&mut visit);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                joiner.finish().for_each(visit);
                return Ok(());
            }
        }
    }

    /// The same for the works of one name, on any cluster.
    pub(crate) async fn visit_namesakes(
        &self,
        name: &str,
        mut visit: impl FnMut(Work),
    ) -> Result<(), HubError> {
        let [whole, parts] = selections(name);
        self.visit_works(None, whole, |work| {
            Some(work).filter(|it| !it.may_have_parts()).into_iter().for_each(&mut visit)
        })
        .await?;
        self.visit_works(None, parts, |work| {
            Some(work).filter(|it| it.id().name == name).into_iter().for_each(&mut visit)
        })
        .await
    }

    pub(crate) async fn list_works(
        &self,
        cluster: &str,
        selector: Option<&str>,
    ) -> Result<Vec<Work>, HubError> {
        let (params, mut all) = (
            ListParams { label_selector: selector.map(str::to_owned), ..ListParams::default() },
            Vec::new(),
        );
        self.visit_works(Some(cluster), params, |work| all.push(work.packed())).await?;
        Ok(all)
    }

    /// The metadata of the works and parts that `params` selects, on any cluster.
    pub(crate) async fn work_metadata(
        &self,
        params: ListParams,
    ) -> Result<Vec<PartialObjectMeta<Work>>, HubError> {
        let (mut params, mut all) = (params.limit(PAGE_SIZE), Vec::new());
        loop {
            let mut page = self.call(self.works(None).list_metadata(&params)).await?;
            page.iter_mut().for_each(|it| it.metadata.managed_fields = None);
            all.extend(page.items);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(all);
            }
        }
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
        self.list_works(cluster, None).await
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
        for part in work.stored() {
            self.delete_version(part, None).await?;
        }
        Ok(())
    }

    /// Deletes the work only in a version whose policy is Orphan.
    pub async fn delete_orphaning(&self, work: &Work) -> Result<()> {
        for part in work.stored() {
            retry_on_conflict(async || {
                let Some(live) = self.find_again(part).await? else { return Ok(()) };
                still_orphans(&live).map_err(anyhow::Error::msg)?;
                Ok(self.delete_unchanged(&live).await?)
            })
            .await?;
        }
        Ok(())
    }

    async fn delete_unchanged(&self, work: &Work) -> Result<(), HubError> {
        self.delete_version(work, work.resource_version()).await
    }

    async fn delete_version(
        &self,
        work: &Work,
        resource_version: Option<String>,
    ) -> Result<(), HubError> {
        let id = work.id();
        let preconditions = Preconditions { uid: work.uid(), resource_version };
        let params = DeleteParams::default().preconditions(preconditions);
        self.call(self.works(Some(&id.cluster)).delete(&id.name, &params))
            .await
            .optional()
            .map(drop)
    }

    /// Deletes the work without the agent's finalizer. That goes first: an agent that still watches
    /// would take a work that lingers in deletion as the order to delete its objects.
    pub async fn force_delete(&self, work: &Work) -> Result<()> {
        for part in work.stored() {
            self.force_delete_stored(part).await?;
        }
        Ok(())
    }

    async fn force_delete_stored(&self, work: &Work) -> Result<()> {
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

    /// The same for this very work, in each of its parts.
    pub(crate) async fn patch_whole(&self, work: &Work, patch: &Value) -> Result<Work> {
        let mut patched = Vec::new();
        for part in work.stored() {
            let mut patch = patch.clone();
            patch["metadata"]["uid"] = part.uid().into();
            patched.extend(self.patch(&part.id(), &patch).await.optional()?);
        }
        Work::join(patched).context("the work has gone")
    }

    /// Replaces the work if it carries a resource version, and otherwise creates it.
    pub async fn store(&self, work: &Work, dry_run: bool) -> Result<Work, HubError> {
        let id = work.id();
        let api = self.works(Some(&id.cluster));
        let params = PostParams { dry_run, field_manager: Some(FIELD_MANAGER.into()) };
        if work.resource_version().is_some() {
            self.call(api.replace(&id.name, &params, work)).await
        } else {
            self.call(api.create(&params, work)).await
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
