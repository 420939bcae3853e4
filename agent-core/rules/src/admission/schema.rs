//! The CRD's schema, applied the way an API server would: pruning nulls, defaults, then checks.

use std::collections::HashSet;
use std::sync::LazyLock;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    JSONSchemaProps as Schema, JSONSchemaPropsOrArray,
};
use regex::Regex;
use serde_json::{Map, Value};

use super::text::{closest, did_you_mean, quote};
use super::{Code, Finding, Path};

static SPEC: LazyLock<Schema> = LazyLock::new(|| {
    let version = kubework_api::crd::manifest_work().spec.versions.pop();
    let root = version.and_then(|version| version.schema?.open_api_v3_schema);
    root.and_then(|root| root.properties?.remove("spec")).unwrap_or_default()
});

const ROOT_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
const METADATA_FIELDS: [&str; 15] = [
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Adds the CRD's defaults to a spec.
pub(super) fn default_spec(spec: &mut Value) {
    visit_maps(spec, &SPEC, &mut |map, schema| {
        for (key, field) in schema.properties.iter().flatten() {
            if let Some(default) = &field.default
                && map.get(key).is_none_or(Value::is_null)
            {
                map.insert(key.clone(), default.0.clone());
            }
        }
    });
}

/// Removes the null fields of a spec, outside its manifests.
pub(super) fn prune_nulls(spec: &mut Value) {
    visit_maps(spec, &SPEC, &mut |map, schema| {
        map.retain(|key, value| !value.is_null() || property(schema, key).is_none());
    });
}

fn visit_maps(
    value: &mut Value,
    schema: &Schema,
    visit: &mut impl FnMut(&mut Map<String, Value>, &Schema),
) {
    match (value, items(schema)) {
        (Value::Object(map), _) => {
            visit(map, schema);
            for (key, value) in map {
                if let Some(field) = property(schema, key) {
                    visit_maps(value, field, visit);
                }
            }
        }
        (Value::Array(list), Some(schema)) => {
            list.iter_mut().for_each(|value| visit_maps(value, schema, visit));
        }
        _ => {}
    }
}

fn property<'a>(schema: &'a Schema, key: &str) -> Option<&'a Schema> {
    schema.properties.as_ref()?.get(key)
}

fn items(schema: &Schema) -> Option<&Schema> {
    match &schema.items {
        Some(JSONSchemaPropsOrArray::Schema(items)) => Some(items),
        _ => None,
    }
}

/// Checks what surrounds the spec.
pub(super) fn check_envelope(document: &Value, api_version: &str, findings: &mut Vec<Finding>) {
    let root = Path::default();
    unknown_fields(document, &ROOT_FIELDS, &root, findings);
    if document["apiVersion"] != api_version {
        let message = format!("the apiVersion must be {}", quote(api_version));
        findings.push(Finding::new(Code::SchemaInvalidValue, root.key("apiVersion"), message));
    }
    let (metadata, at) = (&document["metadata"], root.key("metadata"));
    check_metadata(metadata, &at, findings);
    let is_label = |label: &str| {
        label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
            && !(label.is_empty() || label.starts_with('-') || label.ends_with('-'))
    };
    match &metadata["name"] {
        Value::Null if metadata["generateName"].is_string() => {}
        Value::Null => findings.push(missing(&at, "name")),
        Value::String(name) if name.split('.').all(is_label) => {}
        _ => {
            let message = "a name is a string of lower-case letters and digits, joined by - or .";
            findings.push(Finding::new(Code::SchemaInvalidValue, at.key("name"), message));
        }
    }
}

fn check_metadata(metadata: &Value, at: &Path, findings: &mut Vec<Finding>) {
    unknown_fields(metadata, &METADATA_FIELDS, at, findings);
    for section in ["labels", "annotations"] {
        for (key, value) in metadata[section].as_object().into_iter().flatten() {
            if !(value.is_string() || value.is_null()) {
                findings.push(wrong_type(value, "string", at.key(section).key(key.clone())));
            }
        }
    }
}

pub(super) fn check_spec(spec: &Value, at: &Path, findings: &mut Vec<Finding>) {
    check(spec, &SPEC, at, findings);
}

fn check(value: &Value, schema: &Schema, at: &Path, findings: &mut Vec<Finding>) {
    match (schema.type_.as_deref().unwrap_or_default(), value) {
        ("object", Value::Object(_)) if schema.x_kubernetes_embedded_resource == Some(true) => {
            check_metadata(&value["metadata"], &at.key("metadata"), findings);
        }
        ("object", Value::Object(map)) => {
            let known = schema.properties.iter().flatten();
            let known: Vec<&str> = known.map(|(key, _)| key.as_str()).collect();
            let meant = unknown_fields(value, &known, at, findings);
            for key in schema.required.iter().flatten() {
                if !map.contains_key(key) && !meant.contains(&key.as_str()) {
                    findings.push(missing(at, key));
                }
            }
            for (key, value) in map {
                if let Some(field) = property(schema, key) {
                    check(value, field, &at.key(key.clone()), findings);
                }
            }
        }
        ("array", Value::Array(list)) => check_list(list, schema, at, findings),
        ("string", Value::String(text)) => findings.extend(check_string(text, schema, at)),
        ("boolean", Value::Bool(_)) => {}
        ("integer", Value::Number(number)) if number.is_i64() => {}
        (expected, _) => findings.push(wrong_type(value, expected, at.clone())),
    }
}

fn check_list(list: &[Value], schema: &Schema, at: &Path, findings: &mut Vec<Finding>) {
    let Some(item_schema) = items(schema) else { return };
    let unique_key = schema.x_kubernetes_list_map_keys.iter().flatten().next();
    let mut seen = HashSet::new();
    for (index, item) in list.iter().enumerate() {
        let at = at.index(index);
        check(item, item_schema, &at, findings);
        if let Some(key) = unique_key
            && let Some(value) = item[key].as_str()
            && !seen.insert(value)
        {
            let message = format!("an earlier entry of this list has the {key} {}", quote(value));
            findings.push(Finding::new(Code::SchemaDuplicateKey, at.key(key.clone()), message));
        }
    }
}

fn check_string(text: &str, schema: &Schema, at: &Path) -> Option<Finding> {
    let invalid = |message: String| Finding::new(Code::SchemaInvalidValue, at.clone(), message);
    if let Some(choices) = &schema.enum_ {
        let choices: Vec<&str> = choices.iter().filter_map(|choice| choice.0.as_str()).collect();
        return (!choices.contains(&text)).then(|| {
            invalid(format!("{} is none of {}", quote(text), choices.join(", ")))
                .with_fix(closest(text, choices).map(did_you_mean))
        });
    }
    let length = i64::try_from(text.chars().count()).unwrap_or(i64::MAX);
    if let Some(max) = schema.max_length.filter(|max| length > *max) {
        return Some(invalid(format!("the value has {length} characters, and may have {max}")));
    }
    let pattern = schema.pattern.as_ref()?;
    let matches = Regex::new(pattern).ok()?.is_match(text);
    (!matches).then(|| invalid(format!("{} does not match {}", quote(text), quote(pattern))))
}

/// Reports the keys that are not known, and returns those that they were meant to be.
fn unknown_fields<'a>(
    map: &Value,
    known: &[&'a str],
    at: &Path,
    findings: &mut Vec<Finding>,
) -> Vec<&'a str> {
    let mut all_meant = Vec::new();
    let keys = map.as_object().into_iter().flat_map(Map::keys);
    for key in keys.filter(|key| !known.contains(&key.as_str())) {
        let meant = closest(key, known.iter().copied());
        all_meant.extend(meant);
        let fix =
            meant.map_or_else(|| format!("the fields here are {}", known.join(", ")), did_you_mean);
        let message = format!("there is no field {}", quote(key));
        let finding = Finding::new(Code::SchemaUnknownField, at.key(key.clone()), message);
        findings.push(finding.with_fix(fix));
    }
    all_meant
}

fn missing(at: &Path, key: &str) -> Finding {
    let message = format!("the field {} is required", quote(key));
    Finding::new(Code::SchemaMissingField, at.key(key.to_owned()), message)
}

fn wrong_type(value: &Value, expected: &str, at: Path) -> Finding {
    let found = match value {
        Value::Null => "null",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    };
    let (wanted, fix) = match expected {
        "object" => ("a map", None),
        "array" => ("a list", Some("start each entry with `- `")),
        "integer" => ("a whole number", None),
        "boolean" => ("true or false", None),
        _ => ("a string", Some("quote it")),
    };
    Finding::new(Code::SchemaInvalidValue, at, format!("the value must be {wanted}, not {found}"))
        .with_fix(fix.map(str::to_owned))
}
