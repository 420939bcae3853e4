//! ClusterManagementAddOn: an add-on as the whole hub knows it.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AddOnConfig, ConfigType, ConfigVersion};
use crate::cluster::Opaque;
use crate::is_default;

/// What holds for an add-on on every cluster.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "addon.open-cluster-management.io",
    version = "v1beta1",
    kind = "ClusterManagementAddOn"
)]
#[kube(status = "ClusterManagementAddOnStatus", shortname = "cma", shortname = "cmas")]
#[kube(derive = "Default", derive = "PartialEq", doc = "An add-on that clusters can have.")]
pub struct ClusterManagementAddOnSpec {
    /// What people call it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub add_on_meta: AddOnMeta,
    /// The config of each type for clusters that name none of their own.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["group", "resource"]))]
    pub default_configs: Vec<AddOnConfig>,
    /// A `type` of `Manual`, or of `Placements`, with its `placements`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub install_strategy: Opaque,
}

/// The configs that an add-on's clusters start from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterManagementAddOnStatus {
    /// The default configs, with their hashes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub default_config_references: Vec<DefaultConfigReference>,
    /// How far each placement has got.
    #[serde(default, skip_serializing_if = "is_default")]
    pub install_progressions: Vec<Opaque>,
}

/// What people call an add-on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AddOnMeta {
    /// A short name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub display_name: String,
    /// What it is for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
}

/// A default config.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DefaultConfigReference {
    /// Its type.
    #[serde(flatten)]
    pub type_: ConfigType,
    /// Where it is, and its hash.
    #[serde(default, skip_serializing_if = "is_default")]
    pub desired_config: Option<ConfigVersion>,
}
