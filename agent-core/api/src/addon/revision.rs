//! AddOnRevision: what a TemplatedAddOn has rolled out.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TemplatedAddOnSpec;
use crate::cluster::Opaque;
use crate::is_default;

/// All of a TemplatedAddOn that shapes its works, at one time.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(group = "kubework.dev", version = "v1alpha1", kind = "AddOnRevision")]
#[kube(doc = "One revision of a TemplatedAddOn, which clusters keep until their turn.")]
#[non_exhaustive]
pub struct AddOnRevisionSpec {
    /// Its place in the history. It rises when the revision is current again.
    pub number: i64,
    /// The TemplatedAddOn's spec, without its description and its selector.
    #[schemars(with = "Opaque")]
    pub template: TemplatedAddOnSpec,
    /// Whether it had the annotation kubework.dev/apply-deployment-config.
    #[serde(default, skip_serializing_if = "is_default")]
    pub applies_deployment_config: bool,
}
