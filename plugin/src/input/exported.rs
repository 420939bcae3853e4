//! Makes an object that was exported from one cluster fit for another.

use kubework_api::names::{LEFT_BEHIND_ANNOTATION, SERVER_METADATA};
use serde_json::Value;

const BOOKKEEPING_ANNOTATIONS: [&str; 3] = [
    LEFT_BEHIND_ANNOTATION,
    "deployment.kubernetes.io/revision",
    "kubectl.kubernetes.io/last-applied-configuration",
];

/// Removes the status, and the metadata that only meant something where the object came from.
pub fn strip_server_fields(object: &mut Value) {
    let Some(object) = object.as_object_mut() else { return };
    object.remove("status");
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    // Its owners are not on the new cluster, whose garbage collector would delete it for that.
    if metadata.contains_key("uid") {
        metadata.remove("ownerReferences");
    }
    metadata.retain(|key, _| !SERVER_METADATA.contains(&key.as_str()));
    if let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut) {
        annotations.retain(|key, _| !BOOKKEEPING_ANNOTATIONS.contains(&key.as_str()));
        if annotations.is_empty() {
            metadata.remove("annotations");
        }
    }
}
