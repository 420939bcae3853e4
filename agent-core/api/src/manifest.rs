//! One Kubernetes object inside a work.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An object as its author wrote it. The accessors give `""` for what is missing or no string, so
/// a malformed manifest can be reported by itself instead of failing the whole work's decoding.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Manifest(pub Value);

impl Manifest {
    /// The `apiVersion`, such as `apps/v1`.
    pub fn api_version(&self) -> &str {
        text(&self.0["apiVersion"])
    }

    /// The API group, which is empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version().split_once('/').map_or("", |(group, _)| group)
    }

    /// The API version without its group.
    pub fn version(&self) -> &str {
        let api_version = self.api_version();
        api_version.split_once('/').map_or(api_version, |(_, version)| version)
    }

    /// The `kind`.
    pub fn kind(&self) -> &str {
        text(&self.0["kind"])
    }

    /// `metadata.name`.
    pub fn name(&self) -> &str {
        text(&self.0["metadata"]["name"])
    }

    /// `metadata.namespace`.
    pub fn namespace(&self) -> &str {
        text(&self.0["metadata"]["namespace"])
    }

    /// The annotations whose values are strings.
    pub fn annotations(&self) -> impl Iterator<Item = (&str, &str)> {
        let annotations = self.0["metadata"]["annotations"].as_object();
        annotations
            .into_iter()
            .flatten()
            .filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl From<Value> for Manifest {
    fn from(object: Value) -> Self {
        Self(object)
    }
}

impl JsonSchema for Manifest {
    fn schema_name() -> Cow<'static, str> {
        "Manifest".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A whole Kubernetes object, with apiVersion, kind and metadata.name.",
            "type": "object",
            "x-kubernetes-embedded-resource": true,
            "x-kubernetes-preserve-unknown-fields": true,
        })
    }
}
