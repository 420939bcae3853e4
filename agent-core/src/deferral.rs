//! The mark on a Namespace or CRD whose deletion waits until no work uses it.
//!
//! Such a holder has no owner, so that no other agent and no garbage collector takes it early. It is
//! deleted only by a work whose record has it on its books, and only while it carries the mark.

use kubework_api::names::DELETION_DEFERRED_ANNOTATION;
use serde_json::Value;

pub fn is_marked(holder: &Value) -> bool {
    holder["metadata"]["annotations"][DELETION_DEFERRED_ANNOTATION].is_string()
}

pub fn mark(holder: &mut Value, work: &str) {
    holder["metadata"]["annotations"][DELETION_DEFERRED_ANNOTATION] = work.into();
}

pub fn unmark(holder: &mut Value) {
    if let Some(Value::Object(annotations)) = holder.pointer_mut("/metadata/annotations") {
        annotations.remove(DELETION_DEFERRED_ANNOTATION);
    }
}
