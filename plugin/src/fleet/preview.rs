//! Which clusters a set would have, by the hub's own scheduler run here.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, Resource, ResourceExt};
use kubework_api::cluster::ManagedCluster;
use kubework_api::fleet::names::PLACEMENT_LABEL;
use kubework_api::fleet::{
    AddOnPlacementScore, ManagedClusterSet, ManagedClusterSetBinding, PlacementDecision,
};
use kubework_rules::placement::{self, Page};
use serde::de::DeserializeOwned;

use super::follow::PATIENCE;
use super::{PlacementChange, SetHandle};
use crate::hub::{Hub, HubError};

const POLL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Preview {
    /// Each selected cluster, with the name of its group.
    pub selected: BTreeMap<String, String>,
    /// The names of the groups that an approval can be for.
    pub groups: BTreeSet<String>,
    /// Why the set's own Placement has too few.
    pub remark: Option<String>,
    /// Whether the hub's decisions are not yet these.
    is_ahead: bool,
    clusters: Vec<Arc<ManagedCluster>>,
    sets: Vec<Arc<ManagedClusterSet>>,
    bindings: Vec<Arc<ManagedClusterSetBinding>>,
    pages: Vec<Arc<PlacementDecision>>,
    scores: Vec<Arc<AddOnPlacementScore>>,
}

impl Preview {
    pub async fn of(handle: &SetHandle<'_>, change: &PlacementChange) -> Result<Self, HubError> {
        let hub = handle.hub;
        let mut preview = Self {
            clusters: all(hub, Api::all(hub.client())).await?,
            pages: all(hub, handle.api()).await?,
            ..Self::default()
        };
        let pages_of = |name: &String| {
            Page::all_of(
                preview
                    .pages
                    .iter()
                    .map(|it| &**it)
                    .filter(|it| it.labels().get(PLACEMENT_LABEL) == Some(name)),
            )
        };
        let mut pages = Vec::from_iter(change.references.iter().flat_map(|it| pages_of(&it.name)));
        if let Some((_, own)) = &change.own {
            (preview.sets, preview.bindings) =
                (all(hub, Api::all(hub.client())).await?, all(hub, handle.api()).await?);
            preview.bindings.extend(change.binding.clone().map(Arc::new));
            // No flag makes a Placement that ranks or reads scores, but someone may have edited it.
            if own.spec.number_of_clusters.is_some()
                || serde_json::json!(own.spec.predicates).to_string().contains("scores")
            {
                (preview.pages, preview.scores) = (
                    all(hub, Api::all(hub.client())).await?,
                    all(hub, Api::all(hub.client())).await?,
                );
            }
            let schedule = placement::schedule(own, &pages, &preview, Timestamp::now());
            preview.is_ahead = groups_by_cluster(&schedule.pages) != groups_by_cluster(&pages);
            let [_, satisfied] = schedule.conditions;
            (pages, preview.remark) =
                (schedule.pages, (!satisfied.is_true()).then_some(satisfied.message));
            preview.groups.extend(
                own.spec
                    .decision_strategy
                    .group_strategy
                    .decision_groups
                    .iter()
                    .map(|it| it.group_name.clone()),
            );
        }
        preview.selected = (groups_by_cluster(&pages).into_iter())
            .map(|(cluster, (_, group))| (cluster.clone(), group.clone()))
            .collect();
        preview.groups.extend(pages.into_iter().map(|page| page.group.1));
        Ok(preview)
    }

    /// Waits until the decisions of the set's own Placement are as foreseen. Clusters may come and go meanwhile.
    pub async fn await_decisions(handle: &SetHandle<'_>, change: &PlacementChange) -> Result<()> {
        let start = Instant::now();
        while Self::of(handle, change).await?.is_ahead {
            ensure!(
                start.elapsed() < PATIENCE,
                "the Placement's scheduler has yet to choose the clusters that it selects"
            );
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    pub fn cluster(&self, name: &str) -> Option<&ManagedCluster> {
        self.clusters.iter().find(|it| it.metadata.name.as_deref() == Some(name)).map(|it| &**it)
    }
}

fn groups_by_cluster(pages: &[Page]) -> BTreeMap<&String, &(u32, String)> {
    let mut groups = BTreeMap::new();
    for Page { group, clusters, .. } in pages {
        for cluster in clusters {
            groups.entry(cluster).or_insert(group);
        }
    }
    groups
}

async fn all<K: Resource + Clone + DeserializeOwned + std::fmt::Debug>(
    hub: &Hub,
    api: Api<K>,
) -> Result<Vec<Arc<K>>, HubError> {
    let mut all = Vec::new();
    let keep = |mut object: K| {
        object.meta_mut().managed_fields = None;
        all.push(Arc::new(object));
    };
    match hub.visit(&api, ListParams::default(), keep).await {
        Ok(()) | Err(HubError::NotServed(_)) => Ok(all),
        Err(error) => Err(error),
    }
}

impl placement::Hub for Preview {
    fn clusters(&self) -> Vec<Arc<ManagedCluster>> {
        self.clusters.clone()
    }

    fn cluster_set(&self, name: &str) -> Option<Arc<ManagedClusterSet>> {
        self.sets.iter().find(|it| it.name_any() == name).cloned()
    }

    fn bindings(&self, _: &str) -> Vec<Arc<ManagedClusterSetBinding>> {
        self.bindings.clone()
    }

    fn pages(&self) -> Vec<Arc<PlacementDecision>> {
        self.pages.clone()
    }

    fn scores(&self, cluster: &str) -> Vec<Arc<AddOnPlacementScore>> {
        self.scores
            .iter()
            .filter(|it| it.metadata.namespace.as_deref() == Some(cluster))
            .cloned()
            .collect()
    }
}
