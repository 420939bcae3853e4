//! Placement: which clusters are selected, and in which groups.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{
    LabelSelector, LabelSelectorRequirement, Time,
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cluster::{Opaque, TaintEffect};
use crate::conditions::{self, Condition};
use crate::is_default;

/// Which clusters to select, and how to group them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(group = "cluster.open-cluster-management.io", version = "v1beta1", kind = "Placement")]
#[kube(namespaced, status = "PlacementStatus", derive = "Default")]
#[kube(doc = "Selects clusters from the cluster sets that are bound to its namespace.")]
#[non_exhaustive]
pub struct PlacementSpec {
    /// The bound sets to choose from. By default, all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster_sets: Vec<String>,
    /// How many of the best clusters to select. By default, all that match.
    #[serde(default, skip_serializing_if = "is_default")]
    pub number_of_clusters: Option<i32>,
    /// A cluster must meet one of these, if there are any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub predicates: Vec<Predicate>,
    /// The taints that do not keep a cluster from being selected.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tolerations: Vec<Toleration>,
    /// What makes a cluster better than another.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prioritizer_policy: PrioritizerPolicy,
    /// How the selected clusters are grouped, for a roll-out in stages.
    #[serde(default, skip_serializing_if = "is_default")]
    pub decision_strategy: DecisionStrategy,
    /// Ignored.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spread_policy: Opaque,
    /// Ignored.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sort_by: String,
    /// Ignored.
    #[serde(default, skip_serializing_if = "is_default")]
    pub score_rate_limit: String,
}

impl Placement {
    /// The condition of a type, if there is one.
    pub fn condition(&self, condition_type: &str) -> Option<&Condition> {
        conditions::find(&self.status.as_ref()?.conditions, condition_type)
    }
}

/// One way for a cluster to qualify.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Predicate {
    /// All of its parts must hold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub required_cluster_selector: ClusterSelector,
}

/// Matches clusters by labels, claims and expressions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterSelector {
    /// Its labels and claims.
    #[serde(flatten)]
    pub facts: FactSelector,
    /// Over the whole ManagedCluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cel_selector: CelSelector,
}

/// Matches clusters by labels and claims.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FactSelector {
    /// Over the ManagedCluster's labels.
    #[serde(default, skip_serializing_if = "is_default")]
    pub label_selector: LabelSelector,
    /// Over its status.clusterClaims, read as labels.
    #[serde(default, skip_serializing_if = "is_default")]
    pub claim_selector: ClaimSelector,
}

/// Requirements of a cluster's claims.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClaimSelector {
    /// All must hold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub match_expressions: Vec<LabelSelectorRequirement>,
}

/// Expressions over a cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CelSelector {
    /// CEL over managedCluster. All must be true; an error is no match.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cel_expressions: Vec<String>,
}

/// Lets clusters with some taints be selected.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Toleration {
    /// The taint's key. With none, and Exists, every taint is meant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: String,
    /// Equal, which is the default, or Exists.
    #[serde(default, skip_serializing_if = "is_default")]
    pub operator: String,
    /// The taint's value, under Equal.
    #[serde(default, skip_serializing_if = "is_default")]
    pub value: String,
    /// The taint's effect. By default, any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub effect: Option<TaintEffect>,
    /// For how long after the taint was added. By default, for ever.
    #[serde(default, skip_serializing_if = "is_default")]
    pub toleration_seconds: Option<i64>,
}

/// The scores that are summed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PrioritizerPolicy {
    /// Additive, the default, starts from Steady and Balance with a weight of 1. Exact starts from nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mode: String,
    /// Scores, and their weights.
    #[serde(default, skip_serializing_if = "is_default")]
    pub configurations: Vec<Prioritizer>,
}

/// A score and its weight.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Prioritizer {
    /// Which score.
    pub score_coordinate: ScoreCoordinate,
    /// What it is multiplied by.
    #[serde(default = "one")]
    #[schemars(range(min = -10, max = 10))]
    pub weight: i32,
}

fn one() -> i32 {
    1
}

/// Names a score.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScoreCoordinate {
    /// Where it comes from.
    #[serde(rename = "type", default)]
    pub type_: ScoreSource,
    /// Steady, Balance, ResourceAllocatableCPU or ResourceAllocatableMemory.
    #[serde(default, skip_serializing_if = "is_default")]
    pub built_in: String,
    /// A value in each cluster's AddOnPlacementScore.
    #[serde(default, skip_serializing_if = "is_default")]
    pub add_on: Option<AddOnScore>,
}

/// Where a score comes from.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[non_exhaustive]
pub enum ScoreSource {
    /// The scheduler.
    #[default]
    BuiltIn,
    /// An AddOnPlacementScore.
    AddOn,
}

/// Names a value in an AddOnPlacementScore.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AddOnScore {
    /// The object's name, in each cluster's namespace.
    pub resource_name: String,
    /// The value's name.
    pub score_name: String,
}

/// How decisions are laid out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DecisionStrategy {
    /// The groups.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group_strategy: GroupStrategy,
}

/// How the selected clusters are cut into groups.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GroupStrategy {
    /// Each in turn takes the remaining clusters that it matches. The rest have no group name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub decision_groups: Vec<DecisionGroup>,
    /// The most clusters in one group: a number, or a percentage of all that are selected.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("pattern" = "^((100|[1-9][0-9]{0,1})%|[1-9][0-9]*)$"))]
    pub clusters_per_decision_group: Option<IntOrString>,
}

/// A named group of clusters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DecisionGroup {
    /// Its name.
    #[schemars(pattern("^[a-zA-Z0-9][-A-Za-z0-9_.]{0,61}[a-zA-Z0-9]$"))]
    pub group_name: String,
    /// Its clusters.
    pub group_cluster_selector: FactSelector,
}

/// What a Placement has selected.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PlacementStatus {
    /// Whether it is satisfied, and whether it is misconfigured.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// How many clusters it has selected.
    #[serde(default, skip_serializing_if = "is_default")]
    pub number_of_selected_clusters: Option<i32>,
    /// Its groups, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub decision_groups: Vec<DecisionGroupStatus>,
    /// Not written by kubework.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_score_update_time: Option<Time>,
}

/// One group of a Placement's decisions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct DecisionGroupStatus {
    /// Its index, from 0.
    pub decision_group_index: i32,
    /// Its name, which may be empty.
    pub decision_group_name: String,
    /// The names of its PlacementDecisions.
    #[serde(skip_serializing_if = "is_default")]
    pub decisions: Vec<String>,
    /// How many clusters those hold.
    pub cluster_count: i32,
}
