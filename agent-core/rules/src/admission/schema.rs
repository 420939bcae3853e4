//! The CRDs of works, replica sets and Placements, applied the way the hub's API server would.

use std::sync::LazyLock;

use kubework_api::fleet;
use kubework_api::names::is_dns_subdomain;
use serde_json::{Map, Value, json};

use super::objects::field::Faults;
use super::objects::schema::Schema;
use super::objects::walk::{Decoder, Walk};
use super::text::quote;
use super::{Code, Finding, Path, Rule, Violation};
use crate::budget::Budget;

static SPEC: LazyLock<Schema> =
    LazyLock::new(|| read(&spec_of(json!(kubework_api::crd::manifest_work()))));

/// What surrounds a spec.
static ENVELOPE: LazyLock<Schema> = LazyLock::new(|| {
    let any = json!({"x-kubernetes-preserve-unknown-fields": true});
    let fields =
        json!({"apiVersion": any, "kind": any, "metadata": any, "spec": any, "status": any});
    read(&json!({"properties": fields, "x-kubernetes-embedded-resource": true}))
});

/// A replica set's spec, outside its template.
static REPLICA_SET: LazyLock<Schema> = LazyLock::new(|| {
    let mut spec = spec_of(fleet::crd::replica_set());
    spec["properties"]["manifestWorkTemplate"] =
        json!({"x-kubernetes-preserve-unknown-fields": true});
    read(&spec)
});

static PLACEMENT: LazyLock<Schema> = LazyLock::new(|| read(&spec_of(fleet::crd::placement())));

fn spec_of(mut crd: Value) -> Value {
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].take()
}

fn read(schema: &Value) -> Schema {
    serde::Deserialize::deserialize(schema).unwrap_or_default()
}

/// Adds the CRD's defaults to a spec.
pub(super) fn default_spec(spec: &mut Value) {
    visit_maps(spec, &SPEC, &mut |map, schema| {
        for (key, field) in &schema.properties {
            if let Some(default) = &field.default
                && map.get(&**key).is_none_or(Value::is_null)
            {
                map.insert(key.to_string(), Value::clone(default));
            }
        }
    });
}

/// Removes the null fields of a spec, outside its manifests.
pub(super) fn prune_nulls(spec: &mut Value) {
    visit_maps(spec, &SPEC, &mut |map, schema| {
        map.retain(|key, value| !value.is_null() || schema.field(key).is_none());
    });
}

fn visit_maps(
    value: &mut Value,
    schema: &Schema,
    visit: &mut impl FnMut(&mut Map<String, Value>, &Schema),
) {
    match (value, &schema.items) {
        (Value::Object(map), _) => {
            visit(map, schema);
            for (key, value) in map {
                if let Some(field) = schema.field(key) {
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

/// Checks what surrounds the spec.
pub(super) fn check_envelope(document: &Value, api_version: &str, findings: &mut Vec<Finding>) {
    let root = Path::default();
    check(document, &ENVELOPE, &root, findings);
    if document["apiVersion"] != api_version {
        let message = format!("the apiVersion must be {}", quote(api_version));
        findings.push(Finding::new(Code::SchemaInvalidValue, root.key("apiVersion"), message));
    }
    let (metadata, at) = (&document["metadata"], Path::of(&["metadata", "name"]));
    match &metadata["name"] {
        Value::Null if !metadata["generateName"].is_string() => {
            findings.push(Finding::new(
                Code::SchemaMissingField,
                at,
                "the field `name` is required",
            ));
        }
        Value::String(name) if !is_dns_subdomain(name) => {
            let message = "a name is a string of lower-case letters and digits, joined by - or .";
            findings.push(Finding::new(Code::SchemaInvalidValue, at, message));
        }
        _ => {}
    }
}

pub(super) fn check_spec(spec: &Value, at: &Path, findings: &mut Vec<Finding>) {
    check(spec, &SPEC, at, findings);
}

pub(super) fn check_replica_set(spec: &Value, findings: &mut Vec<Finding>) {
    check_completed(spec, &REPLICA_SET, findings);
}

pub(super) fn check_placement(spec: &Value, findings: &mut Vec<Finding>) {
    check_completed(spec, &PLACEMENT, findings);
}

fn check_completed(spec: &Value, schema: &Schema, findings: &mut Vec<Finding>) {
    let mut spec = if spec.is_null() { json!({}) } else { spec.clone() };
    schema.complete(&mut spec);
    check(&spec, schema, &Path::of(&["spec"]), findings);
}

fn check(value: &Value, schema: &Schema, at: &Path, findings: &mut Vec<Finding>) {
    let faults = Faults::new(value);
    Walk { decoder: Decoder::Custom, budget: &mut Budget::default() }.value(
        faults.root(),
        schema,
        None,
    );
    for Violation { rule, path, message, fix, .. } in faults.into_violations() {
        let in_manifest =
            path.segments().starts_with(Path::of(&["workload", "manifests"]).segments());
        let is_identity = path.segments().len() == 5
            && ["name", "namespace"].iter().any(|key| path.pointer().ends_with(key));
        let code = match rule {
            // Other rules say these more exactly, and know what an update has introduced.
            Rule::CrdRuleFailed => continue,
            Rule::FieldInvalid | Rule::FieldConflict if in_manifest => continue,
            Rule::FieldType if in_manifest && is_identity => continue,
            Rule::FieldUnknown => Code::SchemaUnknownField,
            Rule::FieldMissing => Code::SchemaMissingField,
            Rule::FieldDuplicate => Code::SchemaDuplicateKey,
            _ => Code::SchemaInvalidValue,
        };
        findings.push(Finding::new(code, at.then(path.segments().to_vec()), message).with_fix(fix));
    }
}
