//! AppliedManifestWork: the spoke's record of what a work put there.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::ResourceIdentifier;

/// Identifies a hub: the SHA-256 of its server URL, exactly as the kubeconfig spells it.
pub fn hub_hash(server_url: &str) -> String {
    hex::encode(Sha256::digest(server_url))
}

/// The name of a work's AppliedManifestWork.
pub fn record_name(hub_hash: &str, work_name: &str) -> String {
    format!("{hub_hash}-{work_name}")
}

/// The work that a record is named after, if it is one of this hub's.
pub fn work_name<'a>(hub_hash: &str, record_name: &'a str) -> Option<&'a str> {
    record_name.strip_prefix(hub_hash)?.strip_prefix('-')
}

/// Which work this record belongs to.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "work.open-cluster-management.io",
    version = "v1",
    kind = "AppliedManifestWork",
    status = "AppliedManifestWorkStatus",
    derive = "Default",
    derive = "PartialEq",
    doc = "The record, on a managed cluster, of the objects that one ManifestWork put there.",
    printcolumn(name = "Work", type_ = "string", json_path = ".spec.manifestWorkName"),
    printcolumn(name = "Evicting", type_ = "date", json_path = ".status.evictionStartTime"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct AppliedManifestWorkSpec {
    /// The SHA-256 of the hub's server URL.
    pub hub_hash: String,
    /// The agent that looks after this record.
    #[serde(rename = "agentID", default)]
    pub agent_id: String,
    /// The work's name on the hub.
    pub manifest_work_name: String,
}

/// What the work has on this cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppliedManifestWorkStatus {
    /// The work's objects. One whose manifest was removed stays listed until it is gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub applied_resources: Vec<AppliedResource>,
    /// When the agent found the work missing from the hub. The record is deleted a grace period later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub eviction_start_time: Option<Time>,
}

/// One object on the managed cluster.
// The fields stand in the order that the list is sorted by.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct AppliedResource {
    /// The API group; empty for the core group.
    #[serde(default)]
    pub group: String,
    /// The API version that it was applied in.
    pub version: String,
    /// The lower-case plural.
    pub resource: String,
    /// The namespace; empty for a cluster-scoped object.
    #[serde(default)]
    pub namespace: String,
    /// The object's name.
    pub name: String,
    /// The object's UID. An object of this name with another UID is not the work's to delete.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub uid: String,
}

impl AppliedResource {
    /// The object's identity.
    pub fn identifier(&self) -> ResourceIdentifier {
        ResourceIdentifier::new(&self.group, &self.resource, &self.namespace, &self.name)
    }
}
