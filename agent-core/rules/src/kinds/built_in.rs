//! Kubernetes' own kinds, and the API versions that it has removed.

use k8s_openapi::api::{
    admissionregistration, apps, autoscaling, batch, certificates, coordination, core, discovery,
    events, flowcontrol, networking, node, policy, rbac, resource, scheduling, storage,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration;
use k8s_openapi::{ClusterResourceScope, NamespaceResourceScope, Resource};

use super::{Kind, Scope};

trait HasScope {
    const SCOPE: Scope;
}

impl HasScope for NamespaceResourceScope {
    const SCOPE: Scope = Scope::Namespaced;
}

impl HasScope for ClusterResourceScope {
    const SCOPE: Scope = Scope::Cluster;
}

fn kind<K: Resource<Scope: HasScope>>(short_names: &[&str]) -> Kind {
    Kind {
        group: K::GROUP.to_owned(),
        kind: K::KIND.to_owned(),
        plural: K::URL_PATH_SEGMENT.to_owned(),
        singular: K::KIND.to_lowercase(),
        short_names: short_names.iter().map(ToString::to_string).collect(),
        scope: K::Scope::SCOPE,
        version: Some(K::VERSION),
    }
}

/// A kind as the `extensions` group served it, before it moved.
fn in_extensions(kind: Kind) -> Kind {
    Kind { group: "extensions".to_owned(), version: None, ..kind }
}

pub(super) fn all() -> Vec<Kind> {
    vec![
        kind::<core::v1::ConfigMap>(&["cm"]),
        kind::<core::v1::Endpoints>(&["ep"]),
        kind::<core::v1::Event>(&["ev"]),
        kind::<core::v1::LimitRange>(&["limits"]),
        kind::<core::v1::Namespace>(&["ns"]),
        kind::<core::v1::Node>(&["no"]),
        kind::<core::v1::PersistentVolume>(&["pv"]),
        kind::<core::v1::PersistentVolumeClaim>(&["pvc"]),
        kind::<core::v1::Pod>(&["po"]),
        kind::<core::v1::PodTemplate>(&[]),
        kind::<core::v1::ReplicationController>(&["rc"]),
        kind::<core::v1::ResourceQuota>(&["quota"]),
        kind::<core::v1::Secret>(&[]),
        kind::<core::v1::Service>(&["svc"]),
        kind::<core::v1::ServiceAccount>(&["sa"]),
        kind::<admissionregistration::v1::MutatingWebhookConfiguration>(&[]),
        kind::<admissionregistration::v1::ValidatingAdmissionPolicy>(&[]),
        kind::<admissionregistration::v1::ValidatingAdmissionPolicyBinding>(&[]),
        kind::<admissionregistration::v1::ValidatingWebhookConfiguration>(&[]),
        kind::<admissionregistration::v1beta1::MutatingAdmissionPolicy>(&[]),
        kind::<admissionregistration::v1beta1::MutatingAdmissionPolicyBinding>(&[]),
        kind::<apiextensions::v1::CustomResourceDefinition>(&["crd", "crds"]),
        kind::<apiregistration::v1::APIService>(&[]),
        kind::<apps::v1::ControllerRevision>(&[]),
        kind::<apps::v1::DaemonSet>(&["ds"]),
        kind::<apps::v1::Deployment>(&["deploy"]),
        kind::<apps::v1::ReplicaSet>(&["rs"]),
        kind::<apps::v1::StatefulSet>(&["sts"]),
        kind::<autoscaling::v2::HorizontalPodAutoscaler>(&["hpa"]),
        kind::<batch::v1::CronJob>(&["cj"]),
        kind::<batch::v1::Job>(&[]),
        kind::<certificates::v1::CertificateSigningRequest>(&["csr"]),
        kind::<certificates::v1beta1::ClusterTrustBundle>(&[]),
        kind::<coordination::v1::Lease>(&[]),
        kind::<discovery::v1::EndpointSlice>(&[]),
        kind::<events::v1::Event>(&["ev"]),
        kind::<flowcontrol::v1::FlowSchema>(&[]),
        kind::<flowcontrol::v1::PriorityLevelConfiguration>(&[]),
        kind::<networking::v1::IPAddress>(&["ip"]),
        kind::<networking::v1::Ingress>(&["ing"]),
        kind::<networking::v1::IngressClass>(&[]),
        kind::<networking::v1::NetworkPolicy>(&["netpol"]),
        kind::<networking::v1::ServiceCIDR>(&[]),
        kind::<node::v1::RuntimeClass>(&[]),
        kind::<policy::v1::PodDisruptionBudget>(&["pdb"]),
        kind::<rbac::v1::ClusterRole>(&[]),
        kind::<rbac::v1::ClusterRoleBinding>(&[]),
        kind::<rbac::v1::Role>(&[]),
        kind::<rbac::v1::RoleBinding>(&[]),
        kind::<resource::v1::DeviceClass>(&[]),
        kind::<resource::v1::ResourceClaim>(&[]),
        kind::<resource::v1::ResourceClaimTemplate>(&[]),
        kind::<resource::v1::ResourceSlice>(&[]),
        kind::<scheduling::v1::PriorityClass>(&["pc"]),
        kind::<storage::v1::CSIDriver>(&[]),
        kind::<storage::v1::CSINode>(&[]),
        kind::<storage::v1::CSIStorageCapacity>(&[]),
        kind::<storage::v1::StorageClass>(&["sc"]),
        kind::<storage::v1::VolumeAttachment>(&[]),
        kind::<storage::v1::VolumeAttributesClass>(&["vac"]),
        in_extensions(kind::<apps::v1::DaemonSet>(&["ds"])),
        in_extensions(kind::<apps::v1::Deployment>(&["deploy"])),
        in_extensions(kind::<apps::v1::ReplicaSet>(&["rs"])),
        in_extensions(kind::<networking::v1::Ingress>(&["ing"])),
        in_extensions(kind::<networking::v1::NetworkPolicy>(&["netpol"])),
        Kind {
            group: "policy".to_owned(),
            kind: "PodSecurityPolicy".to_owned(),
            plural: "podsecuritypolicies".to_owned(),
            singular: "podsecuritypolicy".to_owned(),
            short_names: vec!["psp".to_owned()],
            scope: Scope::Cluster,
            version: None,
        },
    ]
}

/// The end of an API version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Removal {
    /// The first Kubernetes release without it.
    pub release: &'static str,
    /// The `apiVersion` to use instead, unless the kind is gone altogether.
    pub successor: Option<&'static str>,
}

/// When Kubernetes stopped serving a kind in this `apiVersion`, if it has.
pub fn removal(api_version: &str, kind: &str) -> Option<Removal> {
    let (group, version) = api_version.split_once('/')?;
    let (release, successor) = match (group, version, kind) {
        ("extensions", "v1beta1", "PodSecurityPolicy") => ("1.16", None),
        ("extensions", "v1beta1", "NetworkPolicy") => ("1.16", Some("networking.k8s.io/v1")),
        ("extensions" | "networking.k8s.io", "v1beta1", "Ingress" | "IngressClass") => {
            ("1.22", Some("networking.k8s.io/v1"))
        }
        ("extensions" | "apps", "v1beta1" | "v1beta2", _) => ("1.16", Some("apps/v1")),
        (
            "admissionregistration.k8s.io",
            "v1beta1",
            "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration",
        ) => ("1.22", Some("admissionregistration.k8s.io/v1")),
        ("apiextensions.k8s.io", "v1beta1", _) => ("1.22", Some("apiextensions.k8s.io/v1")),
        ("apiregistration.k8s.io", "v1beta1", _) => ("1.22", Some("apiregistration.k8s.io/v1")),
        ("certificates.k8s.io", "v1beta1", "CertificateSigningRequest") => {
            ("1.22", Some("certificates.k8s.io/v1"))
        }
        ("coordination.k8s.io", "v1beta1", "Lease") => ("1.22", Some("coordination.k8s.io/v1")),
        ("rbac.authorization.k8s.io", "v1beta1", _) => {
            ("1.22", Some("rbac.authorization.k8s.io/v1"))
        }
        ("scheduling.k8s.io", "v1beta1", "PriorityClass") => ("1.22", Some("scheduling.k8s.io/v1")),
        (
            "storage.k8s.io",
            "v1beta1",
            "CSIDriver" | "CSINode" | "StorageClass" | "VolumeAttachment",
        ) => ("1.22", Some("storage.k8s.io/v1")),
        ("batch", "v1beta1", _) => ("1.25", Some("batch/v1")),
        ("discovery.k8s.io", "v1beta1", _) => ("1.25", Some("discovery.k8s.io/v1")),
        ("events.k8s.io", "v1beta1", _) => ("1.25", Some("events.k8s.io/v1")),
        ("node.k8s.io", "v1beta1", _) => ("1.25", Some("node.k8s.io/v1")),
        ("policy", "v1beta1", "PodSecurityPolicy") => ("1.25", None),
        ("policy", "v1beta1", _) => ("1.25", Some("policy/v1")),
        ("autoscaling", "v2beta1", _) => ("1.25", Some("autoscaling/v2")),
        ("autoscaling", "v2beta2", _) => ("1.26", Some("autoscaling/v2")),
        ("storage.k8s.io", "v1beta1", "CSIStorageCapacity") => ("1.27", Some("storage.k8s.io/v1")),
        ("flowcontrol.apiserver.k8s.io", "v1beta1", _) => ("1.26", Some(FLOW_CONTROL)),
        ("flowcontrol.apiserver.k8s.io", "v1beta2", _) => ("1.29", Some(FLOW_CONTROL)),
        ("flowcontrol.apiserver.k8s.io", "v1beta3", _) => ("1.32", Some(FLOW_CONTROL)),
        _ => return None,
    };
    Some(Removal { release, successor })
}

const FLOW_CONTROL: &str = "flowcontrol.apiserver.k8s.io/v1";
