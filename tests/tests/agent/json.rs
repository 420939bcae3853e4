//! Building works and reading their status.

use kubework_tests::{condition, object, unique};
use serde_json::{Value, json};

/// A copy with a JSON merge patch applied.
pub fn with(object: &Value, patch: Value) -> Value {
    let mut object = object.clone();
    json_patch::merge(&mut object, &patch);
    object
}

pub fn with_manifests(work: &Value, manifests: &[&Value]) -> Value {
    with(work, json!({"spec": {"workload": {"manifests": manifests}}}))
}

/// A copy of a work or a manifest with a `kubework.dev/` annotation.
pub fn with_option(object: &Value, option: &str, value: &str) -> Value {
    with(object, json!({"metadata": {"annotations": {format!("kubework.dev/{option}"): value}}}))
}

/// A copy of the work with one more config, for this object.
pub fn with_config(work: &Value, object: &Value, config: Value) -> Value {
    let mut configs = items(&work["spec"]["manifestConfigs"]).to_vec();
    configs.push(with(&config, json!({"resourceIdentifier": identifier(object)})));
    with(work, json!({"spec": {"manifestConfigs": configs}}))
}

pub fn with_strategy(work: &Value, object: &Value, strategy: &str) -> Value {
    with_config(work, object, json!({"updateStrategy": {"type": strategy}}))
}

/// A copy of the work that applies this object server-side.
pub fn applied_with(work: &Value, object: &Value, options: Value) -> Value {
    with_config(
        work,
        object,
        json!({"updateStrategy": {"type": "ServerSideApply", "serverSideApply": options}}),
    )
}

pub fn orphaning_all(work: &Value) -> Value {
    with(work, json!({"spec": {"deleteOption": {"propagationPolicy": "Orphan"}}}))
}

pub fn orphaning(work: &Value, objects: &[&Value]) -> Value {
    let rules: Vec<_> = objects.iter().copied().map(identifier).collect();
    let option = json!({"propagationPolicy": "SelectivelyOrphan", "selectivelyOrphans": {"orphaningRules": rules}});
    with(work, json!({"spec": {"deleteOption": option}}))
}

pub fn identifier(object: &Value) -> Value {
    json!({
        "group": text(&object["apiVersion"]).split_once('/').map_or("", |(group, _)| group),
        "resource": format!("{}s", text(&object["kind"]).to_lowercase()),
        "namespace": text(&object["metadata"]["namespace"]),
        "name": name(object),
    })
}

/// The CRD of a namespaced kind Widget in a group of its own, and that group.
pub fn widget_crd(versions: &[&str]) -> (Value, String) {
    let group = format!("{}.example.com", unique("test"));
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let versions: Vec<_> = (versions.iter().enumerate())
        .map(|(index, name)| json!({"name": name, "served": true, "storage": index == 0, "schema": schema, "subresources": {"status": {}}}))
        .collect();
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}, "versions": versions});
    let crd = object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "",
        &format!("widgets.{group}"),
    );
    (with(&crd, json!({"spec": spec})), group)
}

pub fn manifest_status(work: &Value, ordinal: usize) -> &Value {
    &work["status"]["resourceStatus"]["manifests"][ordinal]
}

/// A condition as `Status Reason`.
pub fn verdict(holder: &Value, type_: &str) -> String {
    let found = condition(holder, type_);
    format!("{} {}", text(&found["status"]), text(&found["reason"]))
}

pub fn message<'a>(holder: &'a Value, type_: &str) -> &'a str {
    text(&condition(holder, type_)["message"])
}

/// A manifest's feedback as `name=value`.
pub fn values(work: &Value, ordinal: usize) -> Vec<String> {
    let show = |value: &Value| {
        let value: kubework_api::FeedbackValue = serde_json::from_value(value.clone()).unwrap();
        format!("{}={}", value.name, value.field_value)
    };
    items(&manifest_status(work, ordinal)["statusFeedback"]["values"]).iter().map(show).collect()
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
