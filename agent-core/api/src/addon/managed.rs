//! ManagedClusterAddOn: an add-on on one cluster.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AddOnConfig, AddOnMeta, ConfigReference, ConfigType};
use crate::cluster::Opaque;
use crate::conditions::{self, Condition};
use crate::is_default;

/// How an add-on is set up on one cluster.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "addon.open-cluster-management.io",
    version = "v1beta1",
    kind = "ManagedClusterAddOn"
)]
#[kube(namespaced, status = "ManagedClusterAddOnStatus", shortname = "mca", shortname = "mcas")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(doc = "Puts the add-on of this name on the cluster that this namespace is named after.")]
pub struct ManagedClusterAddOnSpec {
    /// Configs that replace the add-on's default ones of the same type.
    #[serde(default, skip_serializing_if = "is_default")]
    pub configs: Vec<AddOnConfig>,
}

/// How an add-on is doing on one cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ManagedClusterAddOnStatus {
    /// Whether it is registered, applied and available.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// What people call it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub add_on_meta: AddOnMeta,
    /// The types of config that it reads.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["group", "resource"]))]
    pub supported_configs: Vec<ConfigType>,
    /// The configs in use.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config_references: Vec<ConfigReference>,
    /// How its health is judged.
    #[serde(default, skip_serializing_if = "is_default")]
    pub health_check: Option<HealthCheck>,
    /// The namespace that its agent runs in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// The identities that its agent may ask the hub for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub registrations: Vec<RegistrationConfig>,
    /// Objects that help to understand it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub related_objects: Vec<Opaque>,
}

impl ManagedClusterAddOn {
    /// The condition of a type, if there is one.
    pub fn condition(&self, condition_type: &str) -> Option<&Condition> {
        conditions::find(&self.status.as_ref()?.conditions, condition_type)
    }
}

/// How an add-on's health is judged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HealthCheck {
    /// `Lease`: by its agent's Lease. `Customized`: by its manager.
    #[serde(default)]
    pub mode: HealthCheckMode,
}

/// What an add-on's health is judged by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum HealthCheckMode {
    /// Its agent's Lease.
    #[default]
    Lease,
    /// Its manager's own check.
    Customized,
}

/// One identity of an add-on's agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RegistrationConfig {
    /// Which of the other two fields applies.
    #[serde(rename = "type")]
    pub type_: RegistrationType,
    /// An identity for the hub's API server.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kube_client: Option<KubeClient>,
    /// A certificate from the add-on's own signer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub custom_signer: Option<CustomSigner>,
}

/// Who an identity is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum RegistrationType {
    /// The hub's API server.
    #[default]
    KubeClient,
    /// A service of the add-on's own.
    CustomSigner,
}

/// An identity for the hub's API server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KubeClient {
    /// How the agent proves it; the cluster's registration agent chooses.
    #[serde(default, skip_serializing_if = "is_default")]
    pub driver: Option<Driver>,
    /// Who the agent is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subject: Subject,
}

/// How an agent proves who it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Driver {
    /// With a client certificate.
    Csr,
    /// With a service account's token.
    Token,
}

/// A certificate from an add-on's own signer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CustomSigner {
    /// The signer, such as `example.com/metrics`.
    #[schemars(length(min = 5, max = 571))]
    pub signer_name: String,
    /// Who the agent is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subject: Subject,
}

/// The subject of a certificate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    /// The common name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub user: String,
    /// The organizations.
    #[serde(default, skip_serializing_if = "is_default")]
    pub groups: Vec<String>,
    /// The organizational units; for a custom signer alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub organization_units: Vec<String>,
}
