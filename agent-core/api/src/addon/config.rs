//! AddOnDeploymentConfig, and references to configs of any type.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cluster::Opaque;
use crate::is_default;

/// Settings that an add-on reads when it renders its manifests.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "addon.open-cluster-management.io",
    version = "v1beta1",
    kind = "AddOnDeploymentConfig"
)]
#[kube(namespaced, derive = "Default", derive = "PartialEq", doc = "Settings for add-ons.")]
pub struct AddOnDeploymentConfigSpec {
    /// The namespace that the add-on's agent runs in.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 63), pattern("^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$"))]
    pub agent_install_namespace: String,
    /// Values whose meaning the add-on defines.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub customized_variables: Vec<Variable>,
    /// A `nodeSelector` and `tolerations` for the agent's pods.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_placement: Opaque,
    /// The agent's `httpProxy`, `httpsProxy`, `noProxy` and `caBundle`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub proxy_config: Opaque,
    /// Image registries to replace, each a `source` and its `mirror`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub registries: Vec<Opaque>,
    /// The `resources` of the containers that each `containerID` matches.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resource_requirements: Vec<Opaque>,
}

/// A named value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Variable {
    /// Letters, digits and underscores.
    #[schemars(length(max = 255), pattern("^[a-zA-Z_][_a-zA-Z0-9]*$"))]
    pub name: String,
    /// Any text.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 1024))]
    pub value: String,
}

/// A type of config.
#[derive(Eq, Hash, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigType {
    /// Its API group; empty for the core group.
    #[serde(default)]
    pub group: String,
    /// Its plural.
    #[schemars(length(min = 1))]
    pub resource: String,
}

/// Where a config is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigName {
    /// Its namespace; empty if its type has none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// Its name.
    #[schemars(length(min = 1))]
    pub name: String,
}

/// A config for an add-on to use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AddOnConfig {
    /// Its type.
    #[serde(flatten)]
    pub type_: ConfigType,
    /// Where it is.
    #[serde(flatten)]
    pub at: ConfigName,
}

/// A config as it was at some time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigVersion {
    /// Where it is.
    #[serde(flatten)]
    pub at: ConfigName,
    /// The SHA-256 of its contents; empty while it does not exist.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spec_hash: String,
}

/// A config in use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigReference {
    /// Its type.
    #[serde(flatten)]
    pub type_: ConfigType,
    /// The config to render with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub desired_config: Option<ConfigVersion>,
    /// The config that the cluster last applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_applied_config: Option<ConfigVersion>,
    /// The desired config's generation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_observed_generation: i64,
}
