//! An object against a dry run that creates its manifest anew.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use kubework_tests::{ControlPlane, condition};
use serde_json::{Value, json};

use crate::history::History;

/// Defaults that depend on other fields. Those that another tool's create has made its own stay,
/// and status must say so. Those that an apply leaves to nobody stay as the server's.
const DEPENDENT_DEFAULTS: [&str; 4] =
    [".imagePullPolicy", ".targetPort", ".policyTypes", ".sessionAffinityConfig"];

pub async fn with_fresh_create(
    plane: &ControlPlane,
    work: &Value,
    history: &History,
) -> Result<()> {
    let mut manifest = history.in_newest_version(history.manifest.clone());
    let live = plane.spoke.get(&manifest).await?;
    let managers = live["metadata"]["managedFields"].clone();
    manifest["metadata"]["name"] = "fresh".into();
    if history.has_addition {
        history.add_the_controllers(&mut manifest);
    }
    let fresh = plane.spoke.dry_run(&manifest).await?;
    let mut found = differences(&content(live), &content(fresh), String::new());
    if !found.is_empty() {
        let work = plane.hub.get(work).await?;
        let said = condition(&work, "UnstatedFields")["message"].as_str().unwrap_or_default();
        let said = said.split("; ").find(|part| part.contains(&format!("/{}: ", history.name())));
        found.retain(|(field, _)| {
            let is_default = DEPENDENT_DEFAULTS.iter().any(|it| field.ends_with(it));
            let is_said = said.is_some_and(|said| said.contains(field.rsplit('.').next().unwrap()));
            !(is_default && (is_said || history.was_applied))
        });
    }
    ensure!(found.is_empty(), "{found:?}, with {managers}");
    Ok(())
}

/// The object without what is particular to one incarnation.
fn content(mut object: Value) -> Value {
    let metadata = object["metadata"].take();
    object["metadata"] =
        json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
    for pointer in ["/status", "/spec/clusterIP", "/spec/clusterIPs"] {
        object.pointer_mut(pointer).map(Value::take);
    }
    // Where the controller's container stands among the stated ones is up to neither.
    if let Some(Value::Array(containers)) = object.pointer_mut("/spec/template/spec/containers") {
        containers.sort_by_key(|container| container["name"] == "injected");
    }
    object
}

/// Each field that differs, and how.
fn differences(live: &Value, fresh: &Value, field: String) -> Vec<(String, String)> {
    match (live, fresh) {
        _ if live == fresh => Vec::new(),
        (Value::Object(one), Value::Object(other)) => {
            let keys = BTreeSet::from_iter(one.keys().chain(other.keys())).into_iter();
            keys.flat_map(|key| differences(&live[key], &fresh[key], format!("{field}.{key}")))
                .collect()
        }
        (Value::Array(one), Value::Array(other)) if one.len() == other.len() => (0..one.len())
            .flat_map(|at| differences(&one[at], &other[at], format!("{field}[{at}]")))
            .collect(),
        _ => vec![(field, format!("{live} and not {fresh}"))],
    }
}
