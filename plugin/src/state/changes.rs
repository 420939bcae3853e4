//! What an update of a work would do, object by object.

use kubework_rules::masking::mask_secrets;
use kubework_rules::retention::is_holder;
use kubework_rules::retention::preview::{Edit, Prediction};
use serde_json::{Value, json};

use super::fate::Neighbours;
use super::objects::{self, Object};
use super::outlook::Outlook;
use crate::hub::Work;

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
    changes.extend(
        old.into_iter().flat_map(|old| removals(old, new, neighbours)).map(|(_, change)| change),
    );
    changes
}

/// What becomes of each object that leaves the work.
pub(crate) fn removals(
    old: &Work,
    new: &Work,
    neighbours: &Neighbours,
) -> Vec<(kubework_api::ResourceIdentifier, Change)> {
    let (objects, outlooks) =
        (objects::of(old), Outlook::of(&[Edit::Update { old, new }], neighbours));
    let one = |outlook: Outlook| {
        let object = objects.iter().find(|old| old.id == outlook.prediction.object);
        (outlook.prediction.object.clone(), change(title_of_removal(&outlook), object, None))
    };
    outlooks.into_iter().flatten().map(one).collect()
}

fn title_of_removal(outlook: &Outlook) -> String {
    if let (Some(why), Some(taker)) = (outlook.likely_stays(), outlook.taker()) {
        return format!("release {} ({why}; it may go {taker})", outlook.name());
    }
    let verb = if outlook.stays() { "release" } else { "delete" };
    let along = |inner| format!("Open Cluster Management's agent takes {inner} along");
    let Prediction { object, was_found, .. } = &outlook.prediction;
    let found = (*was_found && is_holder(object) && !outlook.stays())
        .then(|| "it was there before the work, and goes with all that is in it".to_owned());
    let remarks = [outlook.taker(), found, outlook.remark(), outlook.overlooked().map(along)];
    match Vec::from_iter(remarks.into_iter().flatten()).join("; ") {
        remarks if remarks.is_empty() => format!("{verb} {}", outlook.name()),
        remarks => format!("{verb} {} ({remarks})", outlook.name()),
    }
}

/// What authors decide about a work, its manifests aside.
pub fn settings(work: &Work) -> Value {
    let mut spec = work.json()["spec"].as_object().cloned().unwrap_or_default();
    spec.remove("workload");
    // This copy of the whole work holds its Secrets too.
    let mut annotations = work.metadata.annotations.clone().unwrap_or_default();
    annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    let mut labels = work.metadata.labels.clone().unwrap_or_default();
    labels.remove(kubework_api::parts::LABEL);
    let mut settings = json!({"annotations": annotations, "labels": labels, "spec": spec});
    if let Some(parts) = settings.as_object_mut() {
        parts.retain(|_, part| *part != json!({}));
    }
    settings
}

pub(super) fn change(title: String, old: Option<&Object<'_>>, new: Option<&Object<'_>>) -> Change {
    let [old, new] = [old, new].map(|side| side.map_or(&Value::Null, |object| &object.manifest.0));
    let (mut before, mut after) = (old.clone(), new.clone());
    mask_secrets(&mut before, new, "before");
    mask_secrets(&mut after, old, "after");
    Change { title, before, after }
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

    #[test]
    fn a_nested_secret_is_masked() {
        let new = work(
            "spec: {workload: {manifests: [{apiVersion: a.example/v1, kind: Policy, metadata: {name: p},
               objects: [{kind: Secret, data: {a: hunter}}]}]}}",
        );
        let changes = between(None, &new, &Neighbours::default());
        assert_eq!(changes.last().unwrap().after["objects"][0]["data"], json!({"a": "***"}));
    }

    #[test]
    fn only_our_agent_keeps_a_removed_namespace_that_is_in_use() {
        let inner =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "a", "name": "p"}});
        let outer = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}});
        let title = |condition: &str| {
            let conditions = ["Applied", condition]
                .map(|name| kubework_api::Condition::new(name, true, "Succeeded", ""));
            let [old, new] = [json!([outer, inner]), json!([inner])].map(|manifests| {
                let spec = json!({"workload": {"manifests": manifests}});
                Work::from(
                    json!({"metadata": {}, "spec": spec, "status": {"conditions": conditions}}),
                )
            });
            between(Some(&old), &new, &Neighbours::default()).remove(0).title
        };
        assert_eq!(title("Ready"), "release namespace/a (it holds a/pod/p)");
        assert!(title("Available").ends_with("agent takes a/pod/p along)"));
    }
}
