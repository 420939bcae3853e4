//! The per-object settings in `spec.manifestConfigs`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{is_default, names};

/// Settings for the objects that an identifier matches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ManifestConfig {
    /// The objects to configure. In name and namespace, * stands for any run of characters.
    pub resource_identifier: ResourceIdentifier,
    /// Fields of the live object to report in the work's status.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub feedback_rules: Vec<FeedbackRule>,
    /// How often a value that keeps changing is reported: every sync interval (Poll) or every second (Watch).
    #[serde(default)]
    pub feedback_scrape_type: FeedbackScrapeType,
    /// Conditions to compute from the live object.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["condition"]))]
    pub condition_rules: Vec<ConditionRule>,
    /// How the object is written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update_strategy: Option<UpdateStrategy>,
}

/// Names an object, in whichever API version.
// An empty group or namespace is always written: admission fills in absent ones, and a controller
// that compares what it sent with what was stored would never settle.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct ResourceIdentifier {
    /// The API group; empty for the core group.
    #[serde(default)]
    pub group: String,
    /// The lower-case plural, such as configmaps.
    pub resource: String,
    /// The namespace; empty for a cluster-scoped object.
    #[serde(default)]
    pub namespace: String,
    /// The object's name.
    pub name: String,
}

impl ResourceIdentifier {
    /// Builds an identifier from its parts, widest first.
    pub fn new(group: &str, resource: &str, namespace: &str, name: &str) -> Self {
        Self {
            group: group.to_owned(),
            resource: resource.to_owned(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }

    /// This and, if its kind may be cluster-scoped, the same without the namespace, which an agent
    /// would then drop.
    pub fn in_each_scope(self, scope_is_unknown: bool) -> impl Iterator<Item = Self> {
        let bare = (scope_is_unknown && !self.namespace.is_empty())
            .then(|| Self { namespace: String::new(), ..self.clone() });
        std::iter::once(self).chain(bare)
    }
}

/// Reads like `deployments.apps shop/web` or `namespaces shop`.
impl fmt::Display for ResourceIdentifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group, resource, namespace, name } = self;
        let dot = if group.is_empty() { "" } else { "." };
        let slash = if namespace.is_empty() { "" } else { "/" };
        write!(f, "{resource}{dot}{group} {namespace}{slash}{name}")
    }
}

/// A set of fields to report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FeedbackRule {
    /// WellKnownStatus reports the usual fields of a workload kind; JSONPaths reports the listed ones.
    #[serde(rename = "type")]
    pub type_: FeedbackType,
    /// The fields to report under JSONPaths.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub json_paths: Vec<JsonPathField>,
}

/// Where a feedback rule's fields come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FeedbackType {
    /// A fixed list for the object's kind.
    WellKnownStatus,
    /// The rule's own paths.
    #[serde(rename = "JSONPaths")]
    JsonPaths,
}

/// One field to report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JsonPathField {
    /// The name that the value is reported under.
    pub name: String,
    /// If set, the API version that the object must have.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// A Kubernetes JSONPath without braces, such as .status.readyReplicas.
    pub path: String,
}

/// How eagerly changing feedback is reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FeedbackScrapeType {
    /// A first change at once, further ones about once a sync interval.
    #[default]
    Poll,
    /// Every change, at a bounded rate.
    Watch,
}

/// Computes one condition from the live object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "message": "a CEL rule must name its condition",
    "rule": "self.type != 'CEL' || self.condition != \"\"",
}]))]
pub struct ConditionRule {
    /// The type of the condition to set, such as Complete.
    pub condition: String,
    /// WellKnownConditions uses the built-in rule for the kind; CEL uses celExpressions.
    #[serde(rename = "type")]
    pub type_: ConditionRuleType,
    /// Expressions over `object`, all of which must hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cel_expressions: Vec<String>,
    /// The condition's message.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// A CEL expression over `object` and `result` that gives the message instead.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message_expression: String,
}

/// Where a condition rule's logic comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConditionRuleType {
    /// The built-in rule for the object's kind.
    WellKnownConditions,
    /// The rule's own expressions.
    #[serde(rename = "CEL")]
    Cel,
}

/// How an object is written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("required" = ["type"]))]
pub struct UpdateStrategy {
    /// Update keeps the object as stated, CreateOnly only creates it, ServerSideApply shares it field by field, and ReadOnly never writes it.
    #[serde(rename = "type", default)]
    pub type_: UpdateStrategyType,
    /// Options for ServerSideApply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server_side_apply: Option<ServerSideApplyConfig>,
}

impl From<UpdateStrategyType> for UpdateStrategy {
    fn from(type_: UpdateStrategyType) -> Self {
        Self { type_, server_side_apply: None }
    }
}

/// The ways to write an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum UpdateStrategyType {
    /// Every stated field holds.
    #[default]
    Update,
    /// Created when missing, never updated.
    CreateOnly,
    /// Applied by the API server, field by field.
    ServerSideApply,
    /// Never written or deleted.
    ReadOnly,
}

/// Options for server-side apply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServerSideApplyConfig {
    /// Take over fields that another manager owns, instead of reporting a conflict.
    #[serde(default, skip_serializing_if = "is_default")]
    pub force: bool,
    /// The field manager to apply as. It must start with work-agent.
    #[serde(default = "default_field_manager")]
    #[schemars(pattern("^work-agent"))]
    pub field_manager: String,
    /// Fields that the managed cluster may set for itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["condition"]))]
    pub ignore_fields: Vec<IgnoreField>,
}

impl Default for ServerSideApplyConfig {
    fn default() -> Self {
        Self { force: false, field_manager: default_field_manager(), ignore_fields: Vec::new() }
    }
}

fn default_field_manager() -> String {
    names::FIELD_MANAGER.to_owned()
}

/// Fields that keep their live value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("required" = ["condition"]))]
pub struct IgnoreField {
    /// OnSpokePresent sets the fields at creation only; OnSpokeChange sets them again whenever the manifest changes.
    #[serde(default)]
    pub condition: IgnoreCondition,
    /// The fields as Kubernetes JSONPaths, such as .spec.replicas.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub json_paths: Vec<String>,
    /// The fields as JSON Pointers, such as /spec/replicas.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub json_pointers: Vec<String>,
    /// The fields as jq path expressions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub jq_path_expressions: Vec<String>,
}

/// When an ignored field is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum IgnoreCondition {
    /// At creation only.
    #[default]
    OnSpokePresent,
    /// At creation, and whenever the manifest changes.
    OnSpokeChange,
}
