//! The labels and annotations that only the populator reads or writes. The rest are in
//! [`kubework_api::volume_clone`].

// On a target.
pub const FINALIZER: &str = "cdi.kubevirt.io/clonePopulator";
pub const STRATEGY: &str = "cdi.kubevirt.io/cloneType";
pub const FALLBACK: &str = "cdi.kubevirt.io/cloneFallbackReason";
pub const RETAIN: &str = "cdi.kubevirt.io/storage.pod.retainAfterCompletion";
pub const RUNNING: &str = "cdi.kubevirt.io/storage.condition.running";
pub const RUNNING_REASON: &str = "cdi.kubevirt.io/storage.condition.running.reason";
pub const RUNNING_MESSAGE: &str = "cdi.kubevirt.io/storage.condition.running.message";
pub const RESTARTS: &str = "cdi.kubevirt.io/storage.pod.restarts";

// On a temporary claim once its copy is whole, and then on the target.
pub const COPIED: &str = "k8s.io/CloneOf";
pub const PREALLOCATED: &str = "cdi.kubevirt.io/storage.preallocation";

/// The label of a temporary object that holds its target's UID. CDI sets it too.
pub const OWNER: &str = "cdi.kubevirt.io/OwnedByUID";
/// What a temporary object was made for. It also tells ours from CDI's.
pub const PURPOSE: &str = "kubework.dev/clone";
/// The UIDs of the temporary claims that a pod was made to mount.
pub const MOUNTS: &str = "kubework.dev/clone-mounts";
/// The UID of the target that a volume was handed to: the proof that it holds the clone.
pub const HANDED_TO: &str = "kubework.dev/cloned-for";
/// On a temporary claim's volume, whose reclaim policy is no longer its class's.
pub const DISCARDED: &str = "kubework.dev/clone-discarded";

pub const CLASS_STRATEGY: &str = "cdi.kubevirt.io/clone-strategy";

// Kubernetes's own.
pub const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
pub const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";
pub const BOUND_BY_CONTROLLER: &str = "pv.kubernetes.io/bound-by-controller";
pub const DEFAULT_SNAPSHOT_CLASS: &str = "snapshot.storage.kubernetes.io/is-default-class";
