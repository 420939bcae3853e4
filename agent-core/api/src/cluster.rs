//! ManagedCluster: the hub's record of a spoke.

use std::borrow::Cow;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::conditions::{self, Condition};
use crate::is_default;

/// On an object that belongs to a cluster, such as a certificate request: the cluster's name.
pub const CLUSTER_NAME_LABEL: &str = "open-cluster-management.io/cluster-name";

/// The condition that a heartbeat keeps up: kubework's, or that of Open Cluster Management's registration agent.
pub const CLUSTER_AVAILABLE: &str = "ManagedClusterConditionAvailable";
/// The condition that only Open Cluster Management's registration agent sets.
pub const CLUSTER_JOINED: &str = "ManagedClusterJoined";

/// The Lease in a cluster's namespace that its heartbeat renews.
pub const LEASE: &str = "managed-cluster-lease";
/// The taint of a cluster whose heartbeat has stopped.
pub const UNREACHABLE: &str = "cluster.open-cluster-management.io/unreachable";
/// The taint of a cluster whose API server is not well.
pub const UNAVAILABLE: &str = "cluster.open-cluster-management.io/unavailable";

/// How a cluster has joined the hub.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(group = "cluster.open-cluster-management.io", version = "v1", kind = "ManagedCluster")]
#[kube(status = "ManagedClusterStatus", shortname = "mcl", shortname = "mcls")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(doc = "A managed cluster. Its works and add-ons are in the namespace of the same name.")]
pub struct ManagedClusterSpec {
    /// Whether the hub's administrator has accepted the cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hub_accepts_client: bool,
    /// How often a registration agent renews the cluster's lease.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lease_duration_seconds: Option<i32>,
    /// The addresses of the cluster's API server.
    #[serde(default, skip_serializing_if = "is_default")]
    pub managed_cluster_client_configs: Vec<Opaque>,
    /// What keeps placements away from the cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Vec<Taint>")]
    pub taints: Vec<Opaque>,
}

/// What a registration agent reports of its cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ManagedClusterStatus {
    /// Whether the cluster has joined, and is reachable.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Facts that the cluster states about itself, each a `name` and a `value`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster_claims: Vec<Opaque>,
    /// Its version, under `kubernetes`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Opaque,
    /// The resources of all its nodes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub capacity: Opaque,
    /// The resources that pods may use.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allocatable: Opaque,
    /// The namespaces that its cluster sets maintain on it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub managed_namespaces: Vec<Opaque>,
}

impl ManagedCluster {
    /// The condition of a type, if there is one.
    pub fn condition(&self, condition_type: &str) -> Option<&Condition> {
        conditions::find(&self.status.as_ref()?.conditions, condition_type)
    }

    /// Its taints.
    pub fn taints(&self) -> impl Iterator<Item = Taint> {
        self.spec.taints.iter().map(|taint| Taint::deserialize(&taint.0).unwrap_or_default())
    }

    /// Its claims, as names and values.
    pub fn claims(&self) -> impl Iterator<Item = (&str, &str)> {
        let claims = self.status.iter().flat_map(|status| &status.cluster_claims);
        claims.filter_map(|it| it.0.get("name")?.as_str().zip(it.0.get("value")?.as_str()))
    }

    /// How often its heartbeat comes.
    pub fn lease_duration(&self) -> Duration {
        let seconds = self.spec.lease_duration_seconds.filter(|seconds| *seconds > 0);
        Duration::from_secs(seconds.unwrap_or(60).unsigned_abs().into())
    }

    /// Since when it has been tainted as [`UNREACHABLE`] or [`UNAVAILABLE`], if it is.
    pub fn offline_since(&self) -> Option<Timestamp> {
        let taint = self.taints().find(Taint::means_offline)?;
        let changed = || Some(self.condition(CLUSTER_AVAILABLE)?.last_transition_time.clone());
        Some(taint.time_added.or_else(changed).map_or(Timestamp::UNIX_EPOCH, |time| time.0))
    }

    /// Since when its [`CLUSTER_AVAILABLE`] condition has been true, if it is.
    pub fn available_since(&self) -> Option<Timestamp> {
        let available = self.condition(CLUSTER_AVAILABLE).filter(|it| it.is_true())?;
        Some(available.last_transition_time.0)
    }

    /// Whether it has ever sent a heartbeat. Open Cluster Management's hub also takes one that has not for unreachable.
    pub fn has_reported(&self) -> bool {
        self.status.as_ref().is_some_and(|status| !status.version.0.is_empty())
    }

    /// Its [`CLUSTER_AVAILABLE`] condition, if it has had a heartbeat and is not available.
    pub fn silence(&self) -> Option<&Condition> {
        self.condition(CLUSTER_AVAILABLE)
            .filter(|available| self.has_reported() && !available.is_true())
    }
}

/// Keeps Placements that do not tolerate it away from a cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Taint {
    /// Its key.
    pub key: String,
    /// Its value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub value: String,
    /// What it does.
    pub effect: TaintEffect,
    /// When it was added.
    #[serde(default, skip_serializing_if = "is_default")]
    pub time_added: Option<Time>,
}

impl Taint {
    /// Whether it is one of the two that follow the cluster's heartbeat.
    pub fn means_offline(&self) -> bool {
        [UNREACHABLE, UNAVAILABLE].contains(&&*self.key)
    }
}

/// What a taint does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum TaintEffect {
    /// The cluster is not selected.
    #[default]
    NoSelect,
    /// Nothing.
    PreferNoSelect,
    /// The cluster is not selected, unless it already is.
    NoSelectIfNew,
}

/// A map that kubework stores and passes on, without knowing its fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Opaque(pub Map<String, Value>);

impl JsonSchema for Opaque {
    fn schema_name() -> Cow<'static, str> {
        "Opaque".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    }
}
