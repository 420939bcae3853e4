//! The mark on a Namespace or CRD whose deletion waits until no work uses it.
//!
//! Such a holder has no owner, so that no other agent and no garbage collector takes it early. It is
//! deleted only by the work that the mark names or one that it was passed on to, and only while it
//! carries the mark.

use kubework_api::names::DELETION_DEFERRED_ANNOTATION;
use serde_json::Value;

/// The work that put the mark there.
pub fn marker(holder: &Value) -> Option<&str> {
    holder["metadata"]["annotations"][DELETION_DEFERRED_ANNOTATION].as_str()
}

pub fn is_marked(holder: &Value) -> bool {
    marker(holder).is_some()
}

pub fn mark(holder: &mut Value, work: &str) {
    holder["metadata"]["annotations"][DELETION_DEFERRED_ANNOTATION] = work.into();
}

pub fn unmark(holder: &mut Value) {
    if let Some(Value::Object(annotations)) = holder.pointer_mut("/metadata/annotations") {
        annotations.remove(DELETION_DEFERRED_ANNOTATION);
    }
}
