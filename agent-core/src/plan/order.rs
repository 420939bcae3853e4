//! The order in which kinds are applied. They are deleted in the reverse.

use std::collections::BTreeMap;

use super::ObjectStep;
use crate::model::progress::Step;

/// Each group may need the ones before it. Kinds that are not named come last.
const RANKS: [&[&str]; 7] = [
    &["Namespace", "CustomResourceDefinition", "PriorityClass", "StorageClass", "PersistentVolume"],
    &["ClusterRole", "Role"],
    // Binding a role that is not there yet takes the `bind` permission.
    &["ClusterRoleBinding", "RoleBinding"],
    &["ServiceAccount", "ResourceQuota", "LimitRange", "NetworkPolicy", "PodDisruptionBudget"],
    &["ConfigMap", "Secret", "PersistentVolumeClaim"],
    &["Service"],
    &[
        "Deployment",
        "StatefulSet",
        "DaemonSet",
        "ReplicaSet",
        "ReplicationController",
        "Job",
        "CronJob",
        "Pod",
        "HorizontalPodAutoscaler",
    ],
];
/// These may send requests to the workloads above.
const EXTENSIONS: [&str; 5] = [
    "APIService",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
];

/// Where a kind stands in the order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(usize);

impl Rank {
    /// That of every kind that is not named, custom resources among them.
    pub const OTHER: Self = Self(usize::MAX);

    /// When in its phase an object of this rank is written.
    pub fn step(self) -> Step {
        if self.0 == 0 { Step::WriteFirst } else { Step::WriteRest }
    }

    pub fn of(kind: &str) -> Self {
        let named =
            RANKS.iter().copied().chain([&EXTENSIONS[..]]).position(|kinds| kinds.contains(&kind));
        named.map_or(Self::OTHER, Self)
    }
}

/// Groups steps into waves, lowest key first.
pub fn waves<K: Ord>(steps: impl IntoIterator<Item = (K, ObjectStep)>) -> Vec<Vec<ObjectStep>> {
    let mut waves = BTreeMap::<K, Vec<_>>::new();
    for (key, step) in steps {
        waves.entry(key).or_default().push(step);
    }
    waves.into_values().collect()
}
