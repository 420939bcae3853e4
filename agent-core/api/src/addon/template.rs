//! AddOnTemplate: Open Cluster Management's add-on without code.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cluster::Opaque;
use crate::{ManifestWorkSpec, is_default};

/// The agent of an add-on, and its identities.
#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(group = "addon.open-cluster-management.io", version = "v1alpha1", kind = "AddOnTemplate")]
#[kube(
    doc = "A config that holds an add-on's manifests. Whoever writes one writes to its clusters."
)]
#[non_exhaustive]
pub struct AddOnTemplateSpec {
    /// The add-on that it is meant for.
    pub addon_name: String,
    /// A work's spec, in whose strings {{NAME}} stands for a variable.
    #[schemars(with = "Opaque")]
    pub agent_spec: ManifestWorkSpec,
    /// The identities that its agent gets.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Vec<Opaque>")]
    pub registration: Vec<TemplateRegistration>,
}

/// One identity of a template's agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum TemplateRegistration {
    /// One for the hub's API server.
    KubeClient {
        /// What it may do there.
        #[serde(default)]
        kube_client: TemplateKubeClient,
    },
    /// One from a signer of its own.
    CustomSigner {
        /// The signer.
        custom_signer: TemplateSigner,
    },
}

/// The rights of a template's agent on the hub.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct TemplateKubeClient {
    /// Each becomes a RoleBinding.
    pub hub_permissions: Vec<HubPermission>,
}

/// A role that a template's agent has on the hub.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum HubPermission {
    /// In its cluster's namespace.
    CurrentCluster {
        /// The role.
        current_cluster: ClusterRoleName,
    },
    /// In one namespace for all clusters.
    SingleNamespace {
        /// The namespace and the role.
        single_namespace: NamespacedRole,
    },
}

/// Names a ClusterRole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterRoleName {
    /// Its name.
    pub cluster_role_name: String,
}

/// A role in a namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NamespacedRole {
    /// The namespace.
    pub namespace: String,
    /// The role.
    pub role_ref: k8s_openapi::api::rbac::v1::RoleRef,
}

/// A template's own signer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TemplateSigner {
    /// Its name.
    pub signer_name: String,
    /// The TLS Secret that holds its CA.
    #[serde(rename = "signingCA")]
    pub signing_ca: super::ConfigName,
    /// Who the agent is, if not the usual subject.
    #[serde(default)]
    pub subject: Option<TemplateSubject>,
}

/// The subject of a certificate, as a template states it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct TemplateSubject {
    /// The common name.
    pub user: String,
    /// The organizations.
    pub groups: Vec<String>,
    /// The organizational units.
    pub organization_unit: Vec<String>,
}
