//! What the agent reports on a work.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Condition, ResourceIdentifier, is_default};

/// The longest `jsonRaw` value that every hub accepts: the limit of the stock CRD.
pub const MAX_JSON_RAW_LENGTH: usize = 1024;
/// The limit of kubework's CRD, which is all that an agent reports of one object.
const OWN_JSON_RAW_LENGTH: usize = 128 * 1024;

/// What the agent last saw of the work and its objects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ManifestWorkStatus {
    /// The state of the work as a whole: Applied, Available, Ready, Deleting and those of its condition rules.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The state of each object.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resource_status: ResourceStatus,
}

/// The state of a work's objects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ResourceStatus {
    /// One entry for each manifest, in the spec's order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub manifests: Vec<ManifestStatus>,
}

/// The state of one manifest's object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ManifestStatus {
    /// Which object this is.
    pub resource_meta: ResourceMeta,
    /// The values that its feedback rules select.
    #[serde(default, skip_serializing_if = "is_default")]
    pub status_feedback: StatusFeedback,
    /// Applied, Available, StatusFeedbackSynced and those of its condition rules.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// A manifest's object as the managed cluster knows it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ResourceMeta {
    /// The manifest's position in the spec, from 0.
    pub ordinal: i32,
    /// The API group; empty for the core group.
    #[serde(default)]
    pub group: String,
    /// The API version.
    #[serde(default)]
    pub version: String,
    /// The kind.
    #[serde(default)]
    pub kind: String,
    /// The lower-case plural; empty while the cluster does not know the kind.
    #[serde(default)]
    pub resource: String,
    /// The object's name.
    #[serde(default)]
    pub name: String,
    /// The namespace; empty for a cluster-scoped object.
    #[serde(default)]
    pub namespace: String,
}

impl ResourceMeta {
    /// The object's identity.
    pub fn identifier(&self) -> ResourceIdentifier {
        ResourceIdentifier::new(&self.group, &self.resource, &self.namespace, &self.name)
    }
}

/// Values read from a live object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StatusFeedback {
    /// The values, in the order of their rules. A field that the object lacks has no entry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub values: Vec<FeedbackValue>,
}

/// One named value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FeedbackValue {
    /// The name that the feedback rule gave it.
    pub name: String,
    /// The value.
    pub field_value: FieldValue,
}

/// A value, in the one field that its type names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FieldValue {
    /// Which of the other fields is set.
    #[serde(rename = "type")]
    pub type_: ValueType,
    /// The value of an Integer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub integer: Option<i64>,
    /// The value of a String.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub string: Option<String>,
    /// The value of a Boolean.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub boolean: Option<bool>,
    /// Any other value, as compact JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = OWN_JSON_RAW_LENGTH))]
    pub json_raw: Option<String>,
}

impl FieldValue {
    /// A map, list or float, as JSON text.
    pub fn raw(json: String) -> Self {
        Self { json_raw: Some(json), ..Self::empty(ValueType::JsonRaw) }
    }

    fn empty(type_: ValueType) -> Self {
        Self { type_, integer: None, string: None, boolean: None, json_raw: None }
    }
}

impl From<i64> for FieldValue {
    fn from(value: i64) -> Self {
        Self { integer: Some(value), ..Self::empty(ValueType::Integer) }
    }
}

impl From<bool> for FieldValue {
    fn from(value: bool) -> Self {
        Self { boolean: Some(value), ..Self::empty(ValueType::Boolean) }
    }
}

impl From<&str> for FieldValue {
    fn from(value: &str) -> Self {
        Self { string: Some(value.to_owned()), ..Self::empty(ValueType::String) }
    }
}

/// The bare value, without quotes.
impl fmt::Display for FieldValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.type_ {
            ValueType::Integer => self.integer.map_or(Ok(()), |value| value.fmt(f)),
            ValueType::Boolean => self.boolean.map_or(Ok(()), |value| value.fmt(f)),
            ValueType::String => self.string.as_deref().unwrap_or_default().fmt(f),
            ValueType::JsonRaw => self.json_raw.as_deref().unwrap_or_default().fmt(f),
        }
    }
}

/// The types of feedback value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ValueType {
    /// A signed 64-bit integer.
    Integer,
    /// A string.
    String,
    /// A boolean.
    Boolean,
    /// JSON text.
    JsonRaw,
}
