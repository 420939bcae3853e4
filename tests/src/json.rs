//! Building and reading objects as JSON.

use std::iter::repeat_with;

use serde_json::{Value, json};

/// `prefix` and a random suffix: a name that no other test uses.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{}", repeat_with(fastrand::lowercase).take(7).collect::<String>())
}

/// An object with nothing but its identity. `namespace` is empty for a cluster-scoped one.
pub fn object(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    if !namespace.is_empty() {
        object["metadata"]["namespace"] = namespace.into();
    }
    object
}

/// A ManifestWork for `cluster`.
pub fn work(cluster: &str, name: &str, manifests: impl IntoIterator<Item = Value>) -> Value {
    let mut work = object("work.open-cluster-management.io/v1", "ManifestWork", cluster, name);
    work["spec"] = json!({"workload": {"manifests": Vec::from_iter(manifests)}});
    work
}

/// The condition of a type in `status.conditions`, or in `conditions` (as in a manifest's status).
/// Null if there is none.
pub fn condition<'a>(holder: &'a Value, condition_type: &str) -> &'a Value {
    let conditions = holder.get("conditions").unwrap_or(&holder["status"]["conditions"]);
    let mut conditions = conditions.as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == condition_type).unwrap_or(&Value::Null)
}
