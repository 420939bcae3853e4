//! WorkRevision: what a replica set has rolled out.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::WorkTemplate;
use crate::cluster::Opaque;
use crate::is_default;

/// A set's template and options at one time.
///
/// It is no ControllerRevision, since the `view` role may read those, and a template can hold Secrets.
#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(group = "kubework.dev", version = "v1alpha1", kind = "WorkRevision", namespaced)]
#[kube(doc = "One revision of a ManifestWorkReplicaSet, which can be put back.")]
#[non_exhaustive]
pub struct WorkRevisionSpec {
    /// Its place in the history. It rises when the revision is current again.
    pub number: i64,
    /// The set's manifestWorkTemplate.
    #[schemars(with = "Opaque")]
    pub template: WorkTemplate,
    /// Those of the set's annotations that are a part of a revision.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: BTreeMap<String, String>,
}
