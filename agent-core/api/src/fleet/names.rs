//! The labels, annotations and conditions of fleets.

use sha2::{Digest, Sha256};

/// Holds a replica set until its works are deleted.
pub const SET_FINALIZER: &str = "work.open-cluster-management.io/manifest-work-cleanup";

/// On a set's work: the Placement under which it rolls out.
pub const WORK_PLACEMENT_LABEL: &str = "work.open-cluster-management.io/placementname";
/// On a set's work: the revision that it was written from.
pub const REVISION_LABEL: &str = "kubework.dev/revision";
/// On what goes with a set in its own namespace: the set's name.
pub const OWNER_SET_LABEL: &str = "kubework.dev/replica-set";

/// On a set's work: when the set last wrote its spec.
pub const UPDATED_AT: &str = "kubework.dev/updated-at";
/// On a set's work: `DIGEST@GENERATION`, which says what the spec of that generation was made from.
pub const SPEC_DIGEST: &str = "kubework.dev/spec-digest";
/// On a set's work: the name of its cluster's decision group, unless that is empty.
pub const DECISION_GROUP: &str = "kubework.dev/decision-group";
/// On a set's work: the keys of the labels that it has from the set, separated by commas.
pub const COPIED_LABELS: &str = "kubework.dev/copied-labels";
/// On a set's work: the Secrets that it names on the hub are being written.
pub const SECRETS_PENDING: &str = "kubework.dev/secrets-pending";

/// On a PlacementDecision: its Placement.
pub const PLACEMENT_LABEL: &str = "cluster.open-cluster-management.io/placement";
/// On a PlacementDecision: the name of its group.
pub const GROUP_NAME_LABEL: &str = "cluster.open-cluster-management.io/decision-group-name";
/// On a PlacementDecision: the index of its group.
pub const GROUP_INDEX_LABEL: &str = "cluster.open-cluster-management.io/decision-group-index";
/// On a Placement: `true` leaves its decisions to someone else.
pub const SCHEDULING_DISABLED: &str =
    "cluster.open-cluster-management.io/experimental-scheduling-disable";

/// On a ManagedCluster: the cluster set that it is in.
pub const CLUSTER_SET_LABEL: &str = "cluster.open-cluster-management.io/clusterset";
/// The cluster set of those that name no other.
pub const DEFAULT_CLUSTER_SET: &str = "default";
/// The cluster set of all clusters.
pub const GLOBAL_CLUSTER_SET: &str = "global";

/// Set: its Placements exist, and select something.
pub const PLACEMENT_VERIFIED: &str = "PlacementVerified";
/// Set: every selected cluster has succeeded.
pub const ROLLED_OUT: &str = "PlacementRolledOut";
/// Set: all works that have the present template are available.
pub const WORKS_APPLIED: &str = "ManifestworkApplied";
/// Set: works of clusters that are no longer selected stay until that is approved.
pub const REMOVAL_HELD: &str = "RemovalHeld";
/// Set: its message is a [`Report`](super::report::Report).
pub const ROLLOUT_REPORT: &str = "RolloutReport";
/// The reason of a set's `Ready` while it is paused.
pub const PAUSED: &str = "Paused";
/// The reason of a set's `Ready` and `RemovalHeld` while they wait for a person.
pub const AWAITING_APPROVAL: &str = "AwaitingApproval";

/// Placement: it has as many clusters as it asks for.
pub const SATISFIED: &str = "PlacementSatisfied";
/// Placement: its spec cannot be followed.
pub const MISCONFIGURED: &str = "PlacementMisconfigured";

/// The most characters in a label's value.
pub const MAX_LABEL_LENGTH: usize = 63;

/// The value of [`REPLICA_SET_LABEL`](crate::names::REPLICA_SET_LABEL) on a set's works.
pub fn set_label(namespace: &str, name: &str) -> String {
    format!("{namespace}.{name}")
}

/// The name that a set gives to a new work.
pub fn work_name(namespace: &str, name: &str) -> String {
    format!("{name}-{}", hex::encode(&Sha256::digest(format!("{namespace}/{name}"))[..4]))
}
