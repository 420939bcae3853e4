//! What an update of a work would do, object by object.

use kubework_api::UpdateStrategyType;
use kubework_api::options::PREFIX;
use serde_json::{Value, json};

use super::fate::{self, Fate, Neighbours};
use super::objects::{self, Object};
use crate::hub::Work;

const MASK: &str = "***";

/// One object, or the work's own settings, before and after. Secret values are masked.
#[derive(Debug)]
pub struct Change {
    /// What happens to what, such as `create shop/configmap/a`.
    pub title: String,
    /// Null if it is new.
    pub before: Value,
    /// Null if it is removed.
    pub after: Value,
}

/// The differences between the hub's work, if there is one, and its next form.
pub fn between(old: Option<&Work>, new: &Work, neighbours: &Neighbours) -> Vec<Change> {
    let (before, after) = (old.map_or(Value::Null, settings), settings(new));
    let mut changes = Vec::new();
    if before != after {
        let verb = if old.is_some() { "change" } else { "create" };
        changes.push(Change { title: format!("{verb} the work's settings"), before, after });
    }
    let old_objects = old.map(|old| objects::of(old)).unwrap_or_default();
    let new_objects = objects::of(new);
    for object in &new_objects {
        match old_objects.iter().find(|old| old.id == object.id) {
            None => changes.push(change(format!("create {object}"), None, Some(object))),
            Some(old) if old.manifest == object.manifest => {}
            Some(old) => changes.push(change(format!("change {object}"), Some(old), Some(object))),
        }
    }
    let removed = old_objects.iter().filter(|old| new_objects.iter().all(|new| new.id != old.id));
    let siblings = [old_objects.as_slice(), &new_objects].concat();
    for object in removed {
        let title = match fate::of(object, &siblings, new, neighbours) {
            Fate::Kept(why) => format!("release {object} ({why})"),
            _ if old
                .is_some_and(|old| object.strategy(&old.spec) == UpdateStrategyType::ReadOnly) =>
            {
                format!("release {object} (read-only)")
            }
            Fate::Deleted => format!("delete {object}"),
            Fate::DeletedUnlessAdopted => {
                format!("delete {object} (unless it was there before the work)")
            }
        };
        changes.push(change(title, Some(object), None));
    }
    changes
}

/// What authors decide about a work, its manifests aside.
pub fn settings(work: &Work) -> Value {
    let mut spec = work.json()["spec"].as_object().cloned().unwrap_or_default();
    spec.remove("workload");
    // This copy of the whole work holds its Secrets too.
    let mut annotations = work.metadata.annotations.clone().unwrap_or_default();
    annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    let labels = work.metadata.labels.clone().unwrap_or_default();
    let mut settings = json!({"annotations": annotations, "labels": labels, "spec": spec});
    if let Some(parts) = settings.as_object_mut() {
        parts.retain(|_, part| *part != json!({}));
    }
    settings
}

fn change(title: String, old: Option<&Object<'_>>, new: Option<&Object<'_>>) -> Change {
    let [mut before, mut after] =
        [old, new].map(|side| side.map_or(Value::Null, |object| object.manifest.0.clone()));
    if old.or(new).is_some_and(|object| object.manifest.kind().eq_ignore_ascii_case("Secret")) {
        for field in ["/data", "/stringData", "/metadata/annotations"] {
            mask(before.pointer_mut(field), after.pointer_mut(field));
        }
    }
    Change { title, before, after }
}

/// Hides values, but not which of them changed.
fn mask(before: Option<&mut Value>, after: Option<&mut Value>) {
    let originals = [&before, &after].map(|side| side.as_deref().cloned().unwrap_or_default());
    for (side, other, label) in [(before, &originals[1], "before"), (after, &originals[0], "after")]
    {
        let hide = |value: &mut Value, other: &Value| {
            *value = if other.is_null() || other == value {
                MASK.into()
            } else {
                format!("{MASK} ({label})").into()
            };
        };
        match side {
            Some(Value::Object(fields)) => {
                let secret = fields.iter_mut().filter(|(key, _)| !key.starts_with(PREFIX));
                secret.for_each(|(key, value)| hide(value, &other[key]));
            }
            Some(value) => hide(value, other),
            None => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::work;

    #[test]
    fn a_secret_shows_which_keys_changed_and_no_value() {
        let [old, new] = [("hunter1", "hunter2"), ("hunter1", "hunter3")].map(|(same, other)| {
            work(&format!(
                "spec: {{workload: {{manifests: [{{apiVersion: v1, kind: Secret, stringData: {{a: {same}, b: {other}}},
                   data: {other}, metadata: {{name: s, annotations: {{copy: {other}}}}}}}]}}}}"
            ))
        });
        let changes = between(Some(&old), &new, &Neighbours::default());
        assert_eq!(changes[0].after["stringData"], json!({"a": "***", "b": "*** (after)"}));
        let created = between(None, &new, &Neighbours::default());
        assert!(!format!("{changes:?}{created:?}").contains("hunter"));
    }

    #[test]
    fn another_api_version_is_the_same_object() {
        let [old, new] = ["v1", "v2"].map(|version| {
            work(&format!(
                "spec: {{workload: {{manifests: [{{apiVersion: autoscaling/{version}, kind: HorizontalPodAutoscaler, metadata: {{name: h}}}}]}}}}"
            ))
        });
        let changes = between(Some(&old), &new, &Neighbours::default());
        assert!(matches!(&changes[..], [only] if only.title.starts_with("change ")));
    }
}
