//! As much of other projects' custom resources as the populator reads.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kubework_api::volume_clone;
use serde::Deserialize;

use super::{Size, VolumeMode};

#[derive(Clone, Debug, Deserialize)]
pub struct Snapshot {
    pub metadata: ObjectMeta,
    #[serde(default)]
    status: SnapshotStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SnapshotStatus {
    ready_to_use: Option<bool>,
    restore_size: Option<Quantity>,
    bound_volume_snapshot_content_name: Option<String>,
    error: Option<SnapshotError>,
}

#[derive(Clone, Debug, Deserialize)]
struct SnapshotError {
    message: Option<String>,
}

impl Snapshot {
    pub fn is_ready(&self) -> bool {
        self.status.ready_to_use == Some(true) && self.metadata.deletion_timestamp.is_none()
    }

    pub fn restore_size(&self) -> Option<Size<'_>> {
        Size::of(self.status.restore_size.as_ref()?)
    }

    pub fn content_name(&self) -> Option<&str> {
        self.status.bound_volume_snapshot_content_name.as_deref()
    }

    pub fn error(&self) -> Option<&str> {
        self.status.error.as_ref()?.message.as_deref()
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct SnapshotClass {
    pub metadata: ObjectMeta,
    pub driver: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct SnapshotContent {
    pub spec: ContentSpec,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ContentSpec {
    pub driver: String,
    pub source_volume_mode: Option<VolumeMode>,
}

/// A ReferenceGrant of the Gateway API.
#[derive(Clone, Debug, Deserialize)]
pub struct Grant {
    #[serde(default)]
    spec: GrantSpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct GrantSpec {
    from: Vec<Party>,
    to: Vec<Party>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Party {
    group: String,
    kind: String,
    namespace: String,
    name: Option<String>,
}

impl Grant {
    /// Whether the claims of `namespace` may name this VolumeCloneSource.
    pub fn allows(&self, namespace: &str, clone_source: &str) -> bool {
        let GrantSpec { from, to } = &self.spec;
        let is_claim = |it: &Party| it.group.is_empty() && it.kind == "PersistentVolumeClaim";
        let is_source = |it: &Party| volume_clone::is_clone_source(&it.group, &it.kind);
        from.iter().any(|it| is_claim(it) && it.namespace == namespace)
            && to.iter().any(|it| is_source(it) && it.name.iter().all(|name| name == clone_source))
    }
}
