//! Volume clones, under the names of KubeVirt's Containerized Data Importer (CDI).
//!
//! A *target* is a claim whose `dataSourceRef` names a [`VolumeCloneSource`].

use std::fmt;
use std::str::FromStr;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// The API group of [`VolumeCloneSource`].
pub const GROUP: &str = "cdi.kubevirt.io";
/// Its kind.
pub const KIND: &str = "VolumeCloneSource";
/// The API group of VolumeSnapshots.
pub const SNAPSHOT_GROUP: &str = "snapshot.storage.k8s.io";

/// A target's annotation that holds its [`Phase`].
pub const PHASE: &str = "cdi.kubevirt.io/clonePhase";
/// A target's annotation that holds the cause of [`Phase::Error`].
pub const ERROR: &str = "cdi.kubevirt.io/cloneError";
/// A target's annotation that says what its phase waits for.
pub const WAITING: &str = "kubework.dev/clone-waiting";
/// A target's annotation such as `50.00%`.
pub const PROGRESS: &str = "cdi.kubevirt.io/storage.populator.progress";
/// A target's annotation that names the namespace of its VolumeCloneSource.
pub const SOURCE_NAMESPACE: &str = "cdi.kubevirt.io/dataSourceNamespace";
/// A target's annotation that lets it request less than its source.
pub const PERMISSIVE: &str = "cdi.kubevirt.io/permissiveClone";
/// A target's annotation that fills it at once, although its class waits for a pod.
pub const BIND_IMMEDIATELY: &str = "cdi.kubevirt.io/storage.bind.immediate.requested";

/// What to clone, and how.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(group = "cdi.kubevirt.io", version = "v1beta1", kind = "VolumeCloneSource", namespaced)]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(
    doc = "Fills each claim whose dataSourceRef names it with a clone of a claim or a snapshot."
)]
#[non_exhaustive]
pub struct VolumeCloneSourceSpec {
    /// A PersistentVolumeClaim or a VolumeSnapshot in the same namespace.
    pub source: SourceReference,
    /// Whether a copy fills the holes of sparse files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preallocation: Option<bool>,
    /// The priority class of the pods that make the clone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority_class_name: Option<String>,
}

/// An object in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SourceReference {
    /// Empty for a claim, and snapshot.storage.k8s.io for a snapshot.
    #[serde(default, skip_serializing_if = "is_default")]
    pub api_group: String,
    /// PersistentVolumeClaim or VolumeSnapshot.
    pub kind: String,
    /// Its name.
    pub name: String,
}

impl SourceReference {
    /// Whether it names a PersistentVolumeClaim.
    pub fn is_claim(&self) -> bool {
        self.api_group.is_empty() && self.kind == "PersistentVolumeClaim"
    }

    /// Whether it names a VolumeSnapshot. The group may be left out, as with CDI.
    pub fn is_snapshot(&self) -> bool {
        ["", SNAPSHOT_GROUP].contains(&&*self.api_group) && self.kind == "VolumeSnapshot"
    }
}

/// Whether a claim with this group and kind in its `dataSourceRef` is a target.
pub fn is_clone_source(api_group: &str, kind: &str) -> bool {
    (api_group, kind) == (GROUP, KIND)
}

/// The namespace of a target's VolumeCloneSource, from [`SOURCE_NAMESPACE`], the namespace in its
/// `dataSourceRef`, and its own. What is not set is empty.
pub fn source_namespace<'a>(annotated: &'a str, referenced: &'a str, own: &'a str) -> &'a str {
    [annotated, referenced].into_iter().find(|it| !it.is_empty()).unwrap_or(own)
}

/// How far a clone has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Phase {
    /// It has not begun.
    Pending,
    /// The storage driver clones the source.
    #[serde(rename = "CSIClone")]
    CsiClone,
    /// A snapshot of the source is taken.
    Snapshot,
    /// A snapshot is restored.
    SnapshotClone,
    /// The clone is bound, and grown to the target's size.
    PrepClaim,
    /// A pod copies the data.
    HostClone,
    /// The volume is handed to the target.
    Rebind,
    /// The target holds the whole clone.
    Succeeded,
    /// Something is wrong. It is tried again.
    Error,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Phase {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}
