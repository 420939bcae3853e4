//! Making the works of `apply` a set's. A work only gains a label, so its objects stay as they are.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use kube::ResourceExt;
use kube::api::ListParams;
use kubework_api::fleet::names::{PLACEMENT_LABEL, work_name};
use kubework_api::fleet::{Placement, PlacementDecision};
use kubework_api::names::REPLICA_SET_LABEL;
use serde_json::json;

use crate::fleet::{Preview, Set, SetHandle};
use crate::hub::{self, HubError, WorkId};

const PATIENCE: Duration = Duration::from_secs(60);

/// The selected clusters' works that have the set's name and are no set's, or that an interrupted command has labelled.
pub async fn candidates(
    handle: &SetHandle<'_>,
    set_exists: bool,
    preview: &Preview,
) -> Result<Vec<WorkId>, HubError> {
    let (mut all, own) = (Vec::new(), handle.label());
    // `delete --keep-works` leaves works of the second name.
    for name in [handle.name.clone(), work_name(&handle.namespace, &handle.name)] {
        let namesakes = handle
            .hub
            .work_metadata(ListParams::default().fields(&format!("metadata.name={name}")))
            .await?;
        let is_free = |label: Option<&String>| label.is_none_or(|it| !set_exists && *it == own);
        let free = namesakes.iter().filter(|it| {
            it.metadata.deletion_timestamp.is_none() && is_free(it.labels().get(REPLICA_SET_LABEL))
        });
        all.extend(
            free.filter_map(ResourceExt::namespace)
                .filter(|it| preview.selected.contains_key(it))
                .map(|it| WorkId::new(&it, &name)),
        );
    }
    Ok(all)
}

/// Labels the works once the hub has selected their clusters. Earlier, the set could take them for leavers.
pub async fn label(handle: &SetHandle<'_>, set: &Set, works: &[WorkId]) -> Result<()> {
    let mut selected = BTreeSet::new();
    for name in set.spec.placement_refs.iter().map(|it| &it.name) {
        let is_scheduled = |it: &Placement| {
            let conditions = it.status.iter().flat_map(|status| &status.conditions);
            conditions
                .map(|it| it.observed_generation)
                .any(|seen| seen.is_none() || seen == it.metadata.generation)
        };
        let mut changes = handle
            .hub
            .watch_one(handle.api::<Placement>(), name)
            .try_filter(|it| std::future::ready(it.as_ref().is_some_and(is_scheduled)));
        tokio::time::timeout(PATIENCE, changes.try_next())
            .await
            .ok()
            .with_context(|| format!("nothing has scheduled the Placement {name}"))??;
        let pages = handle
            .hub
            .list(
                &handle.api::<PlacementDecision>(),
                ListParams::default().labels(&format!("{PLACEMENT_LABEL}={name}")),
            )
            .await?;
        selected.extend(pages.iter().flat_map(PlacementDecision::clusters).map(str::to_owned));
    }
    let missing = works.iter().map(|it| &it.cluster).find(|it| !selected.contains(*it));
    ensure!(
        missing.is_none(),
        "the hub has not selected {}, so no work is taken over; run the command again",
        missing.map_or("", |it| it)
    );
    let patch = json!({"metadata": {"labels": {REPLICA_SET_LABEL: handle.label()}}});
    let labelled = hub::for_each(works, async |id| {
        let work = handle.hub.get(id).await?;
        // Part 0 goes last, since it alone marks the work as taken.
        for part in work.stored().iter().rev() {
            handle.hub.patch(&part.id(), &patch).await?;
        }
        Ok(())
    });
    ensure!(
        labelled.await.len() == works.len(),
        "not every work is taken over; run the command again"
    );
    Ok(())
}
