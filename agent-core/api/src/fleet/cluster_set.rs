//! Sets of clusters, and the namespaces that may use them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cluster::Opaque;
use crate::{Condition, is_default};

/// Which clusters are in a set.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(group = "cluster.open-cluster-management.io", version = "v1beta2")]
#[kube(kind = "ManagedClusterSet", shortname = "mclset", shortname = "mclsets")]
#[kube(status = "ConditionsStatus", derive = "Default")]
#[kube(doc = "Clusters that Placements can choose from, in the namespaces that bind them.")]
#[non_exhaustive]
pub struct ManagedClusterSetSpec {
    /// By default, the clusters whose clusterset label names the set.
    #[serde(default)]
    pub cluster_selector: ClusterSetSelector,
    /// Read by Open Cluster Management's registration alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub managed_namespaces: Vec<Opaque>,
}

/// How a set finds its clusters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterSetSelector {
    /// By the clusterset label, or by labelSelector.
    #[serde(default)]
    pub selector_type: SelectorType,
    /// An empty one matches every cluster, and an absent one none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub label_selector: Option<LabelSelector>,
}

/// The kinds of [`ClusterSetSelector`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum SelectorType {
    /// Those whose clusterset label names the set.
    #[default]
    ExclusiveClusterSetLabel,
    /// Those that a selector matches.
    LabelSelector,
}

/// The set that a namespace may use.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(group = "cluster.open-cluster-management.io", version = "v1beta2", namespaced)]
#[kube(
    kind = "ManagedClusterSetBinding",
    shortname = "mclsetbinding",
    shortname = "mclsetbindings"
)]
#[kube(status = "ConditionsStatus", derive = "Default")]
#[kube(doc = "Lets the Placements of a namespace choose from a ManagedClusterSet.")]
#[non_exhaustive]
pub struct ManagedClusterSetBindingSpec {
    /// The set's name, which must also be the binding's.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1))]
    pub cluster_set: String,
}

/// A status that is only conditions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ConditionsStatus {
    /// The object's state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
}
