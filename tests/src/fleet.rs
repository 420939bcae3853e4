//! Fleets on a hub: their CRDs, clusters that have no agent, and what an agent would report.

use anyhow::Result;
use kubework_api::{addon, fleet};
use serde_json::{Value, json};

use crate::{Cluster, crd_under_test, object};

/// The API version of ManagedClusters.
pub const CLUSTERS: &str = "cluster.open-cluster-management.io/v1";
/// The API version of ManifestWorks.
pub const WORKS: &str = "work.open-cluster-management.io/v1";
/// The flags that turn on all that a hub does for fleets.
pub const FLAGS: [&str; 4] =
    ["--replica-sets", "--placement", "--liveness", "--feature-gates=DefaultClusterSet=true"];

impl Cluster {
    /// Installs the CRDs of fleets that are [under test](crd_under_test).
    pub async fn install_fleet_crds(&self) -> Result<()> {
        let [clusters, ..] = addon::crd::all();
        for crd in fleet::crd::all().into_iter().chain([clusters]) {
            let is_only_ours = crd["spec"]["group"] == "kubework.dev";
            self.install_crd(&if is_only_ours {
                crd
            } else {
                crd_under_test(serde_json::from_value(crd)?)?
            })
            .await?;
        }
        Ok(())
    }

    /// Makes a cluster's namespace and its ManagedCluster, and returns that.
    pub async fn register(&self, name: &str, labels: Value) -> Result<Value> {
        self.create(&object("v1", "Namespace", "", name)).await?;
        let mut cluster = object(CLUSTERS, "ManagedCluster", "", name);
        (cluster["metadata"]["labels"], cluster["spec"]) =
            (labels, json!({"hubAcceptsClient": true}));
        self.create(&cluster).await
    }

    /// Writes the status that an agent would, for the work's generation.
    pub async fn report(&self, work: &Value, has_succeeded: bool) -> Result<Value> {
        let ready = if has_succeeded {
            ("Ready", "True", "Succeeded")
        } else {
            ("Ready", "False", "Error")
        };
        self.report_conditions(
            work,
            &[("Applied", "True", "Done"), ("Available", "True", "Done"), ready],
        )
        .await
    }

    /// The same with these types, statuses and reasons.
    pub async fn report_conditions(
        &self,
        work: &Value,
        conditions: &[(&str, &str, &str)],
    ) -> Result<Value> {
        let (generation, now) = (
            &work["metadata"]["generation"],
            jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
        );
        let one = |(type_, status, reason): &(&str, &str, &str)| json!({"type": type_, "status": status, "reason": reason, "message": "as reported", "observedGeneration": generation, "lastTransitionTime": now});
        self.patch_status(work, json!({"conditions": Vec::from_iter(conditions.iter().map(one))}))
            .await
    }
}

/// A ManifestWorkReplicaSet with one reference, to the Placement of its own name.
pub fn replica_set(
    namespace: &str,
    name: &str,
    manifests: impl IntoIterator<Item = Value>,
    strategy: Value,
) -> Value {
    let mut set = object(
        "work.open-cluster-management.io/v1alpha1",
        "ManifestWorkReplicaSet",
        namespace,
        name,
    );
    let template = json!({"workload": {"manifests": Vec::from_iter(manifests)}});
    set["spec"] = json!({"manifestWorkTemplate": template, "placementRefs": [{"name": name, "rolloutStrategy": strategy}]});
    set
}

/// A Placement of the clusters with these labels. Those with `ring=0` are the group `canary`, and the others `rest`.
pub fn placement(namespace: &str, name: &str, labels: Value) -> Value {
    let mut placement =
        object("cluster.open-cluster-management.io/v1beta1", "Placement", namespace, name);
    let group = |name, labels| json!({"groupName": name, "groupClusterSelector": {"labelSelector": {"matchLabels": labels}}});
    placement["spec"] = json!({
        "predicates": [{"requiredClusterSelector": {"labelSelector": {"matchLabels": labels}}}],
        "decisionStrategy": {"groupStrategy": {"decisionGroups": [group("canary", json!({"ring": "0"})), group("rest", json!({}))]}},
    });
    placement
}

/// The binding of a cluster set.
pub fn binding(namespace: &str, set: &str) -> Value {
    let mut binding = object(
        "cluster.open-cluster-management.io/v1beta2",
        "ManagedClusterSetBinding",
        namespace,
        set,
    );
    binding["spec"] = json!({"clusterSet": set});
    binding
}
