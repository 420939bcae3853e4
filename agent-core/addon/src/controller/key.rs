//! What the controller reconciles.

use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::reflector::ObjectRef;
use kubework_api::addon::{ClusterManagementAddOn, ManagedClusterAddOn};

/// Something to reconcile.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Key {
    /// Creating an add-on's ClusterManagementAddOn, once.
    Announce(String),
    /// An add-on's ClusterManagementAddOn, and its TemplatedAddOn.
    HubWide(String),
    /// The manager's half of an add-on.
    Rollout(String),
    /// An add-on on one cluster, whether it is there or not.
    Installation { addon: String, cluster: String },
    /// A certificate request.
    Certificate(String),
}

impl Key {
    pub(super) fn installation(addon: &str, cluster: &str) -> Self {
        Self::Installation { addon: addon.to_owned(), cluster: cluster.to_owned() }
    }

    /// What an Event about it is about.
    pub(super) fn subject(&self) -> ObjectReference {
        match self {
            Self::Announce(name) | Self::HubWide(name) | Self::Rollout(name) => {
                ObjectRef::<ClusterManagementAddOn>::new(name).into()
            }
            Self::Installation { addon, cluster } => {
                ObjectRef::<ManagedClusterAddOn>::new(addon).within(cluster).into()
            }
            Self::Certificate(name) => ObjectRef::<CertificateSigningRequest>::new(name).into(),
        }
    }
}
