//! ManagedCluster: the hub's record of a spoke.

use std::borrow::Cow;

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::conditions::{self, Condition};
use crate::is_default;

/// On an object that belongs to a cluster, such as a certificate request: the cluster's name.
pub const CLUSTER_NAME_LABEL: &str = "open-cluster-management.io/cluster-name";

/// The condition that Open Cluster Management's registration agent keeps up, where there is one.
pub const CLUSTER_AVAILABLE: &str = "ManagedClusterConditionAvailable";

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
