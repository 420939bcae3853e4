//! An OpenAPI schema, as far as Kubernetes and CRDs use one.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Schema {
    /// The name of a [built-in type](super::built_in).
    #[serde(rename = "$ref")]
    pub reference: Option<Box<str>>,
    #[serde(rename = "type")]
    pub type_: Option<Type>,
    pub format: Option<Box<str>>,
    pub properties: BTreeMap<Box<str>, Box<Schema>>,
    pub additional_properties: Option<Additional>,
    pub items: Option<Box<Schema>>,
    pub required: Vec<Box<str>>,
    #[serde(rename = "enum")]
    pub choices: Vec<Value>,
    pub default: Option<Box<Value>>,
    pub nullable: bool,

    pub pattern: Option<Box<str>>,
    pub minimum: Option<f64>,
    pub maximum: Option<f64>,
    pub exclusive_minimum: bool,
    pub exclusive_maximum: bool,
    pub multiple_of: Option<f64>,
    #[serde(alias = "minItems", alias = "minProperties")]
    pub min_length: Option<usize>,
    #[serde(alias = "maxItems", alias = "maxProperties")]
    pub max_length: Option<usize>,

    pub all_of: Vec<Schema>,
    pub any_of: Vec<Schema>,
    pub one_of: Vec<Schema>,
    pub not: Option<Box<Schema>>,

    #[serde(rename = "x-kubernetes-int-or-string")]
    pub is_int_or_string: bool,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    pub keeps_unknown: bool,
    #[serde(rename = "x-kubernetes-embedded-resource")]
    pub is_resource: bool,
    #[serde(rename = "x-kubernetes-list-type")]
    pub list_type: Option<Box<str>>,
    #[serde(rename = "x-kubernetes-list-map-keys")]
    pub list_keys: Vec<Box<str>>,
    #[serde(rename = "x-kubernetes-validations")]
    pub validations: Vec<Validation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum Additional {
    Allowed(bool),
    Of(Box<Schema>),
}

#[derive(Debug, Deserialize)]
pub struct Validation {
    pub rule: String,
    pub message: Option<String>,
}

impl Schema {
    /// The schema of a map's values, if its keys are the user's to choose.
    pub fn values(&self) -> Option<&Self> {
        match &self.additional_properties {
            Some(Additional::Of(values)) => Some(values),
            _ => None,
        }
    }

    pub fn field(&self, key: &str) -> Option<&Self> {
        self.properties.get(key).map(|it| &**it).or_else(|| self.values())
    }

    /// Does to a custom resource what an API server does before it validates: nulls go, and
    /// defaults come.
    pub fn complete(&self, value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|key, value| {
                    !value.is_null() || self.field(key).is_none_or(|it| it.nullable)
                });
                for (key, field) in &self.properties {
                    if let Some(default) =
                        field.default.as_deref().filter(|_| !fields.contains_key(&**key))
                    {
                        fields.insert(key.to_string(), default.clone());
                    }
                }
                for (key, value) in fields {
                    self.field(key).inspect(|field| field.complete(value));
                }
            }
            Value::Array(items) if let Some(schema) = &self.items => {
                for item in items {
                    if let Some(default) =
                        schema.default.as_deref().filter(|_| item.is_null() && !schema.nullable)
                    {
                        item.clone_from(default);
                    }
                    schema.complete(item);
                }
            }
            _ => {}
        }
    }
}
