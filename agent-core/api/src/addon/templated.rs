//! TemplatedAddOn: an add-on that needs no code.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cluster::Opaque;
use crate::{Condition, ManifestConfig, is_default};

/// The manifests of an add-on, as templates, and its options.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(group = "kubework.dev", version = "v1alpha1", kind = "TemplatedAddOn")]
#[kube(status = "TemplatedAddOnStatus", derive = "Default", derive = "PartialEq")]
#[kube(
    doc = "An add-on that the hub renders from templates. Whoever writes one writes to every cluster."
)]
pub struct TemplatedAddOnSpec {
    /// What the add-on is for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    /// Kubernetes objects in which every string is a Jinja template.
    #[schemars(length(min = 1))]
    pub manifests: Vec<Opaque>,
    /// The defaults of `values`, which a config's customized variables override.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: BTreeMap<String, String>,
    /// Installs it on the clusters that this selects; `{}` selects all. Without it, it is enabled
    /// by hand.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster_selector: Option<LabelSelector>,
    /// The default of `addon.namespace`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 63), pattern("^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub install_namespace: Option<String>,
    /// What `Available` goes by.
    #[serde(default)]
    pub health: TemplatedHealth,
    /// Update strategies and rules for its objects, as in a ManifestWork.
    #[serde(default, skip_serializing_if = "is_default")]
    pub manifest_configs: Vec<ManifestConfig>,
}

/// What a templated add-on's `Available` goes by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TemplatedHealth {
    /// Its objects exist, and its Deployments and DaemonSets have ready pods.
    #[default]
    Workloads,
    /// Its objects exist.
    Work,
    /// Its agent renews a Lease.
    Lease,
    /// Nothing: the condition is not set.
    None,
}

/// Whether a templated add-on is in force.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TemplatedAddOnStatus {
    /// `Accepted` is False if another add-on has this name. `Ready` says whether the present spec has rolled out.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}
