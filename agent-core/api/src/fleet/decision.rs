//! A Placement's decisions, and the scores that it can rank clusters by.

use std::borrow::Cow;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::core::{NamespaceResourceScope, ObjectMeta};
use kube::{Resource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Placement;
use super::names::{GROUP_INDEX_LABEL, GROUP_NAME_LABEL};
use crate::{Condition, is_default};

/// Declares a resource of this group that has a status and no spec, which `CustomResource` cannot derive.
macro_rules! status_only {
    ($(#[doc = $doc:literal])* $kind:ident, $version:literal, $plural:literal, $status:ty) => {
        $(#[doc = $doc])*
        #[derive(Clone, Debug, Default, Deserialize)]
        #[serde(default)]
        #[non_exhaustive]
        pub struct $kind {
            /// Its metadata.
            pub metadata: ObjectMeta,
            /// What it says.
            pub status: $status,
        }

        impl Resource for $kind {
            type DynamicType = ();
            type Scope = NamespaceResourceScope;

            fn kind((): &()) -> Cow<'_, str> {
                stringify!($kind).into()
            }

            fn group((): &()) -> Cow<'_, str> {
                Placement::group(&())
            }

            fn version((): &()) -> Cow<'_, str> {
                $version.into()
            }

            fn plural((): &()) -> Cow<'_, str> {
                $plural.into()
            }

            fn meta(&self) -> &ObjectMeta {
                &self.metadata
            }

            fn meta_mut(&mut self) -> &mut ObjectMeta {
                &mut self.metadata
            }
        }
    };
}

status_only! {
    /// One page of the clusters that a Placement has selected.
    PlacementDecision, "v1beta1", "placementdecisions", PlacementDecisionStatus
}

impl PlacementDecision {
    /// The index and the name of its group.
    pub fn decision_group(&self) -> (u32, &str) {
        let label = |key| self.labels().get(key).map_or("", String::as_str);
        (label(GROUP_INDEX_LABEL).parse().unwrap_or_default(), label(GROUP_NAME_LABEL))
    }

    /// The names of its clusters.
    pub fn clusters(&self) -> impl Iterator<Item = &str> {
        self.status.decisions.iter().map(|decision| &*decision.cluster_name)
    }
}

/// One page of the clusters that a Placement has selected.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PlacementDecisionStatus {
    /// At most 100, except while a cluster moves between pages.
    #[serde(default, skip_serializing_if = "is_default")]
    pub decisions: Vec<ClusterDecision>,
}

/// A selected cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterDecision {
    /// Its name.
    pub cluster_name: String,
    /// Empty.
    #[serde(default)]
    pub reason: String,
    /// Not written by kubework.
    #[serde(default, skip_serializing_if = "is_default")]
    pub score: Option<i64>,
}

status_only! {
    /// Scores of the cluster in whose namespace it is.
    AddOnPlacementScore, "v1alpha1", "addonplacementscores", AddOnPlacementScoreStatus
}

/// Scores of the cluster in whose namespace it is, for Placements to rank it by.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AddOnPlacementScoreStatus {
    /// The state of whatever keeps the scores.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The scores.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub scores: Vec<Score>,
    /// After this, they count as 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub valid_until: Option<Time>,
}

/// One score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Score {
    /// Its name.
    pub name: String,
    /// Higher is better.
    #[schemars(range(min = -100, max = 100))]
    pub value: i32,
}
