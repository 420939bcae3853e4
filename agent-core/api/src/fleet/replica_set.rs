//! ManifestWorkReplicaSet, and the strategies of a roll-out.

use std::borrow::Cow;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::{CustomResource, ResourceExt};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{SHARE, options};
use crate::conditions::{self, Condition};
use crate::{ManifestWorkSpec, is_default};

/// A work's spec, and the clusters that get it.
#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(group = "work.open-cluster-management.io", version = "v1alpha1")]
#[kube(kind = "ManifestWorkReplicaSet", namespaced, shortname = "mwrs")]
#[kube(status = "ManifestWorkReplicaSetStatus", derive = "Default")]
#[kube(doc = "Rolls one ManifestWork out to each cluster that its Placements select.")]
#[non_exhaustive]
pub struct ManifestWorkReplicaSetSpec {
    /// The spec of each cluster's work.
    #[serde(default, skip_serializing_if = "WorkTemplate::is_absent")]
    pub manifest_work_template: WorkTemplate,
    /// Placements in the same namespace. They roll out side by side, and a cluster belongs to the first that selects it.
    #[schemars(length(min = 1))]
    pub placement_refs: Vec<PlacementRef>,
    /// Whether a deleted set stays until its works have gone.
    #[serde(default)]
    pub cascade_deletion_policy: CascadeDeletionPolicy,
}

impl ManifestWorkReplicaSet {
    /// The set's condition of this type, whichever generation it speaks of.
    pub fn condition(&self, condition_type: &str) -> Option<&Condition> {
        conditions::find(&self.status.as_ref()?.conditions, condition_type)
    }

    /// The same, if it speaks of the present spec and options.
    pub fn current_condition(&self, condition_type: &str) -> Option<&Condition> {
        let observed = self.condition(conditions::OPTIONS_OBSERVED)?;
        self.condition(condition_type).filter(|condition| {
            condition.observed_generation == self.metadata.generation
                && observed.message == options::summary(self.annotations())
        })
    }
}

/// The spec of a work, held as text: that takes a tenth of the memory, and keeps fields that are not known here.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct WorkTemplate(Option<Arc<RawValue>>);

impl WorkTemplate {
    /// The spec.
    pub fn to_json(&self) -> Value {
        let parsed = self.0.as_ref().and_then(|text| serde_json::from_str(text.get()).ok());
        parsed.unwrap_or_else(|| Value::Object(Default::default()))
    }

    fn is_absent(&self) -> bool {
        self.0.is_none()
    }
}

impl PartialEq for WorkTemplate {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_deref().map(RawValue::get) == other.0.as_deref().map(RawValue::get)
    }
}

impl From<&Value> for WorkTemplate {
    fn from(spec: &Value) -> Self {
        Self(serde_json::value::to_raw_value(spec).ok().map(Arc::from))
    }
}

impl JsonSchema for WorkTemplate {
    fn schema_name() -> Cow<'static, str> {
        "WorkTemplate".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        ManifestWorkSpec::json_schema(generator)
    }
}

/// When a deleted set goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum CascadeDeletionPolicy {
    /// Once the deletion of its works is asked for.
    #[default]
    Background,
    /// Once they have gone.
    Foreground,
}

/// A Placement, and how to roll out to its clusters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PlacementRef {
    /// The Placement's name.
    #[schemars(length(min = 1))]
    pub name: String,
    /// By default, to all at once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollout_strategy: RolloutStrategy,
}

/// The order and the pace of a roll-out. Only the settings of its type count.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RolloutStrategy {
    /// All at once, some clusters at a time, or one decision group at a time.
    #[serde(rename = "type", default)]
    pub type_: RolloutType,
    /// The settings of All.
    #[serde(default, skip_serializing_if = "is_default")]
    pub all: Option<RolloutConfig>,
    /// The settings of Progressive.
    #[serde(default, skip_serializing_if = "is_default")]
    pub progressive: Option<RolloutProgressive>,
    /// The settings of ProgressivePerGroup.
    #[serde(default, skip_serializing_if = "is_default")]
    pub progressive_per_group: Option<RolloutPerGroup>,
}

/// The kinds of [`RolloutStrategy`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum RolloutType {
    /// Every cluster at once.
    #[default]
    All,
    /// Some clusters at a time.
    Progressive,
    /// One decision group at a time.
    ProgressivePerGroup,
}

/// When a cluster has succeeded or failed, and how many may fail.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RolloutConfig {
    /// How long a cluster soaks after it has succeeded, such as 5m.
    #[serde(default, skip_serializing_if = "is_default")]
    pub min_success_time: String,
    /// How long a cluster may take to succeed, such as 10m, or None.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(pattern("^(([0-9])+[h|m|s])|None$"))]
    pub progress_deadline: String,
    /// Nothing starts while more clusters than this have failed: a number or a percentage. By default 0.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("pattern" = SHARE))]
    pub max_failures: Option<IntOrString>,
}

/// The settings of ProgressivePerGroup.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RolloutPerGroup {
    /// What all strategies have.
    #[serde(flatten)]
    pub config: RolloutConfig,
    /// The groups that go first, one by one. Any failure in them stops the roll-out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mandatory_decision_groups: Vec<MandatoryGroup>,
}

/// The settings of Progressive.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RolloutProgressive {
    /// What it shares with ProgressivePerGroup.
    #[serde(flatten)]
    pub staged: RolloutPerGroup,
    /// How many of the other clusters change at a time: a number or a percentage. By default all.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("pattern" = SHARE))]
    pub max_concurrency: Option<IntOrString>,
}

/// Names decision groups.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MandatoryGroup {
    /// All groups of this name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group_name: String,
    /// With no name, the group of this index.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group_index: i32,
}

/// How far a set has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ManifestWorkReplicaSetStatus {
    /// Ready says whether the roll-out is done, and else why not.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Of all Placements.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<WorkCounts>,
    /// Of each Placement.
    #[serde(default, skip_serializing_if = "is_default")]
    pub placement_summary: Vec<PlacementSummary>,
}

/// The works of one Placement's clusters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PlacementSummary {
    /// The Placement's name.
    pub name: String,
    /// How many groups and clusters it has, in words.
    pub available_decision_groups: String,
    /// Its works.
    pub summary: WorkCounts,
}

/// Counts the selected clusters whose work has the present template.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkCounts {
    /// All of them.
    pub total: i64,
    /// Those that are Applied.
    pub applied: i64,
    /// Those that are Available.
    pub available: i64,
    /// Those that are Progressing.
    pub progressing: i64,
    /// Those that are Degraded.
    pub degraded: i64,
    /// Always 0.
    pub desired_total: i64,
    /// Always 0.
    pub updated: i64,
}
