//! The kinds that the populator reads.

use kubework_api::volume_clone::{GROUP, SNAPSHOT_GROUP};
use kubework_manager::controller::Collection;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Cdi,
    Claim,
    Class,
    CloneSource,
    Event,
    Grant,
    Pod,
    Snapshot,
    SnapshotClass,
    SnapshotContent,
    Volume,
}

impl Kind {
    pub const ALL: [Self; 11] = [
        Self::Cdi,
        Self::Claim,
        Self::Class,
        Self::CloneSource,
        Self::Event,
        Self::Grant,
        Self::Pod,
        Self::Snapshot,
        Self::SnapshotClass,
        Self::SnapshotContent,
        Self::Volume,
    ];

    /// Its objects in one namespace, or in all if that is empty.
    pub fn within(self, namespace: &str) -> Collection {
        let (group, version, resource) = match self {
            Self::Cdi => (GROUP, "v1beta1", "cdis"),
            Self::Claim => ("", "v1", "persistentvolumeclaims"),
            Self::Class => ("storage.k8s.io", "v1", "storageclasses"),
            Self::CloneSource => (GROUP, "v1beta1", "volumeclonesources"),
            Self::Event => ("", "v1", "events"),
            Self::Grant => ("gateway.networking.k8s.io", "v1beta1", "referencegrants"),
            Self::Pod => ("", "v1", "pods"),
            Self::Snapshot => (SNAPSHOT_GROUP, "v1", "volumesnapshots"),
            Self::SnapshotClass => (SNAPSHOT_GROUP, "v1", "volumesnapshotclasses"),
            Self::SnapshotContent => (SNAPSHOT_GROUP, "v1", "volumesnapshotcontents"),
            Self::Volume => ("", "v1", "persistentvolumes"),
        };
        Collection::new(group, version, resource, namespace)
    }
}
