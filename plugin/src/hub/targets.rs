//! Which clusters a command is for, and running it on many.

use std::collections::BTreeSet;
use std::fmt::Display;

use anyhow::{Result, bail, ensure};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, ResourceExt};
use kubework_api::fleet::PlacementDecision;
use kubework_api::fleet::names::PLACEMENT_LABEL;
use kubework_api::names::WORK_FINALIZER;
use tokio::sync::OnceCell;

use super::{Hub, HubError, Work, WorkId, names};
use crate::render::terminal::{self, Progress};

/// Marks a cluster's namespace, as on an Open Cluster Management hub. Its value is the name.
pub const CLUSTER_LABEL: &str = "open-cluster-management.io/cluster-name";

const CLUSTER_GROUP: &str = "cluster.open-cluster-management.io";
const CONCURRENCY: usize = 16;

/// The flags that choose managed clusters. Together they give the union.
#[derive(clap::Args, Debug, Default)]
#[command(next_help_heading = "Clusters")]
pub struct TargetArgs {
    /// The managed clusters, separated by commas [default: the context's namespace]
    #[arg(
        short = 'n',
        global = true,
        long = "cluster",
        visible_alias = "clusters",
        alias = "namespace"
    )]
    #[arg(value_name = "CLUSTER", value_delimiter = ',', value_parser = names::cluster)]
    clusters: Vec<String>,
    /// The clusters with these labels, such as env=prod
    #[arg(long, global = true, value_name = "SELECTOR", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    cluster_selector: Option<String>,
    /// The clusters that a Placement has chosen
    #[arg(long, global = true, value_name = "NAMESPACE/NAME", value_parser = names::namespaced)]
    placement: Option<(String, String)>,
}

impl TargetArgs {
    /// Whether no flag chooses a cluster.
    pub fn is_empty(&self) -> bool {
        self.clusters.is_empty() && !self.needs_hub()
    }

    /// Whether only the hub can tell which clusters are meant.
    pub fn needs_hub(&self) -> bool {
        self.cluster_selector.is_some() || self.placement.is_some()
    }

    /// The clusters that are given by name, sorted.
    pub fn named(&self) -> BTreeSet<String> {
        self.clusters.iter().cloned().collect()
    }

    pub(crate) fn selector(&self) -> Option<&str> {
        self.cluster_selector.as_deref()
    }

    /// Its namespace and name.
    pub(crate) fn placement(&self) -> Option<&(String, String)> {
        self.placement.as_ref()
    }

    /// The chosen clusters, sorted; never none.
    pub async fn resolve(&self, hub: &Hub) -> Result<Vec<String>> {
        if self.is_empty() {
            return Ok(vec![hub.config.default_namespace.clone()]);
        }
        let mut clusters = self.named();
        if let Some(selector) = &self.cluster_selector {
            let selected = hub.clusters(selector).await?;
            ensure!(
                !selected.is_empty(),
                "no cluster has the labels {selector}; see `kubectl work cluster list`"
            );
            clusters.extend(selected.into_iter().map(|cluster| cluster.name.unwrap_or_default()));
        }
        if let Some((namespace, name)) = &self.placement {
            clusters.extend(placed(hub, namespace, name).await?);
        }
        Ok(clusters.into_iter().collect())
    }

    /// The works of these names on each chosen cluster.
    pub async fn works(&self, hub: &Hub, names: &[String]) -> Result<Vec<WorkId>> {
        Ok(WorkId::each(&self.resolve(hub).await?, names))
    }
}

/// Open Cluster Management's register of clusters, which a hub may lack.
pub fn managed_clusters(hub: &Hub) -> Api<DynamicObject> {
    hub.dynamic(&GroupVersionKind::gvk(CLUSTER_GROUP, "v1", "ManagedCluster"), None)
}

impl Hub {
    /// The clusters that a label selector matches: the ManagedClusters, or on a hub without that
    /// API, the namespaces that `cluster add` marked.
    pub async fn clusters(&self, selector: &str) -> Result<Vec<kube::core::ObjectMeta>, HubError> {
        match self.list(&managed_clusters(self), ListParams::default().labels(selector)).await {
            Err(HubError::NotServed(_)) => {}
            listed => return Ok(listed?.into_iter().map(|cluster| cluster.metadata).collect()),
        }
        let selector = format!("{CLUSTER_LABEL},{selector}");
        let params = ListParams::default().labels(selector.trim_end_matches(','));
        let namespaces = self.list(&Api::<Namespace>::all(self.client()), params).await?;
        Ok(namespaces.into_iter().map(|namespace| namespace.metadata).collect())
    }
}

impl Hub {
    /// Refuses a namespace that is no cluster's. A hub that has none registered, or hides them, cannot tell; and
    /// an agent may serve one that was made by hand. `known` holds the hub's clusters for the next call.
    pub(crate) async fn check_cluster(
        &self,
        name: &str,
        known: &OnceCell<BTreeSet<String>>,
    ) -> Result<()> {
        let names = async || {
            self.clusters("").await.into_iter().flatten().filter_map(|it| it.name).collect()
        };
        let known = known.get_or_init(names).await;
        if known.is_empty() || known.contains(name) {
            return Ok(());
        }
        let namespace = self.call(Api::<Namespace>::all(self.client()).get_metadata(name)).await;
        let works = self.call(self.works(Some(name)).list_metadata(&ListParams::default())).await;
        let is_served = |it: &kube::core::ObjectList<_>| {
            it.iter().any(|work: &kube::core::PartialObjectMeta<Work>| {
                work.finalizers().iter().any(|it| it == WORK_FINALIZER)
            })
        };
        ensure!(
            namespace.map_or(true, |it| it.labels().contains_key(CLUSTER_LABEL))
                || works.as_ref().map_or(true, is_served),
            "the namespace {name} is no cluster's; choose one of `kubectl work cluster list` with --cluster, or add --validate=false"
        );
        Ok(())
    }
}

async fn placed(hub: &Hub, namespace: &str, name: &str) -> Result<Vec<String>> {
    let params = ListParams::default().labels(&format!("{PLACEMENT_LABEL}={name}"));
    let decisions = match hub
        .list(&Api::<PlacementDecision>::namespaced(hub.client(), namespace), params)
        .await
    {
        Err(HubError::NotServed(_)) => {
            bail!(
                "the hub has no Placements; use --cluster-selector, or set placement.enabled in the work-hub chart"
            )
        }
        listed => listed?,
    };
    let clusters: Vec<String> = decisions
        .iter()
        .flat_map(PlacementDecision::clusters)
        .filter_map(|name| names::cluster(name).ok())
        .collect();
    ensure!(
        !clusters.is_empty(),
        "the placement {namespace}/{name} has chosen no cluster, or does not exist"
    );
    Ok(clusters)
}

/// Runs `task` for each target, a bounded number at a time. A failure is reported, which fails the
/// command, and stops no other. Gives the results of those that succeeded, in order.
pub async fn for_each<'a, T: Display, R>(
    targets: &'a [T],
    task: impl AsyncFn(&'a T) -> Result<R>,
) -> Vec<R> {
    let progress = Progress::counting(targets.len());
    let task = &task;
    let mut outcomes = futures::stream::iter(targets)
        .map(|target| async move { (target, task(target).await) })
        .buffered(CONCURRENCY);
    let mut results = Vec::new();
    while let Some((target, outcome)) = outcomes.next().await {
        progress.advance();
        match outcome {
            Ok(result) => results.push(result),
            Err(error) if targets.len() == 1 => terminal::fail(&format!("{error:#}")),
            Err(error) => terminal::fail(&format!("{target}: {error:#}")),
        }
    }
    results
}
