//! Rewriting `managedFields`, so that the server does what is meant with a write.

use kubework_api::names::FIELD_MANAGER;
use kubework_rules::kinds::built_in;
use serde_json::{Value, json};

use super::overlay::overlay;
use super::ownership::Owners;
use super::trail::{Place, Trail};
use crate::model::object::{Object, items, text};

/// The object with the fields that the agent wrote under another strategy handed to `manager`, if
/// there are any. Without that, the agent's applies would conflict with its own earlier updates,
/// and could not drop their fields.
pub fn handover(live: &Object, manager: &str) -> Option<Value> {
    let entries = items(&live["metadata"]["managedFields"]);
    let is = |entry: &Value, name: &str, operation: &str| {
        entry["manager"] == name
            && entry["operation"] == operation
            && entry["subresource"].is_null()
    };
    let is_update =
        |entry: &Value| is(entry, FIELD_MANAGER, "Update") || is(entry, manager, "Update");
    let holds_content = |entry: &Value| {
        let keys =
            |value: &Value| value.as_object().map(|map| map.keys().cloned().collect::<Vec<_>>());
        let fields = &entry["fieldsV1"];
        keys(fields).is_some_and(|top| top != ["f:metadata"])
            || keys(&fields["f:metadata"]).is_some_and(|inner| inner != ["f:ownerReferences"])
    };
    let (own, mut others): (Vec<Value>, Vec<Value>) =
        entries.iter().cloned().partition(|entry| is_update(entry) || is(entry, manager, "Apply"));
    // The other agent applies `stringData`, and so never owns the keys that they become.
    let has_string_data =
        |entry: &Value| live["kind"] == "Secret" && entry["fieldsV1"]["f:stringData"].is_object();
    let is_stray =
        |entry: &&Value| (is_update(entry) && holds_content(entry)) || has_string_data(entry);
    let mut merged = own.iter().find(is_stray)?.clone();
    let add = |merged: &mut Value, fields: &Value| {
        overlay(&mut merged["fieldsV1"], fields, &Owners::default(), &mut Trail::default());
    };
    own.iter().for_each(|entry| add(&mut merged, &entry["fieldsV1"]));
    if has_string_data(&merged) {
        let keys =
            merged["fieldsV1"].as_object_mut().and_then(|fields| fields.remove("f:stringData"));
        add(&mut merged, &json!({"f:data": keys}));
    }
    merged["manager"] = manager.into();
    merged["operation"] = "Apply".into();
    others.push(merged);
    Some(with_entries(live, others))
}

/// The object with `manager` as the only owner of these places, unless it is that already. An apply
/// that leaves them out then removes them.
pub fn takeover(live: &Object, manager: &str, places: &[&Place]) -> Option<Value> {
    let old = items(&live["metadata"]["managedFields"]);
    let is_own = |entry: &Value| entry["manager"] == manager && entry["operation"] == "Apply";
    let (mut own, mut entries): (Vec<_>, Vec<_>) = old.iter().cloned().partition(is_own);
    let mut own = own.pop().unwrap_or_else(|| new_entry(live, manager, "Apply"));
    let mut has_changed = false;
    for steps in places.iter().map(|place| Vec::from_iter(place.steps())) {
        let theirs = entries.iter_mut().map(|entry| remove(&mut entry["fieldsV1"], &steps));
        if theirs.filter(|was_theirs| *was_theirs).count() > 0 || !has(&own["fieldsV1"], &steps) {
            let place = steps.iter().fold(&mut own["fieldsV1"], |node, step| {
                let key = key_for(node, step).unwrap_or_else(|| (*step).to_owned());
                &mut node[key]
            });
            (*place, has_changed) = (json!({}), true);
        }
    }
    entries.retain(|entry| entry["fieldsV1"] != json!({}));
    entries.push(own);
    has_changed.then(|| with_entries(live, entries))
}

/// The server may spell an item's key with other escapes.
fn key_for(fields: &Value, step: &str) -> Option<String> {
    let item = |key: &str| {
        serde_json::from_str::<Value>(key.strip_prefix("k:").or(key.strip_prefix("v:"))?).ok()
    };
    let wanted = item(step);
    fields
        .as_object()?
        .keys()
        .find(|key| *key == step || (wanted.is_some() && item(key) == wanted))
        .cloned()
}

/// Whether a set of fields has the place, or a value around it that is owned whole.
fn has(fields: &Value, steps: &[&str]) -> bool {
    let Some((step, rest)) = steps.split_first() else { return true };
    key_for(fields, step).is_some_and(|key| fields[&key] == json!({}) || has(&fields[&key], rest))
}

fn remove(fields: &mut Value, steps: &[&str]) -> bool {
    let Some((step, rest)) = steps.split_first() else { return false };
    let Some(key) = key_for(fields, step) else { return false };
    let is_removed = rest.is_empty() || remove(&mut fields[&key], rest);
    if rest.is_empty() || (is_removed && fields[&key] == json!({})) {
        fields.as_object_mut().map(|fields| fields.remove(&key));
    }
    is_removed
}

/// The object with every manager's fields said to be of its own version, unless they are. The server
/// converts an apply to each manager's version, which fails if that one lacks a field.
pub fn migration(live: &Object) -> Option<Value> {
    migrated(live).map(|entries| with_entries(live, entries))
}

/// The `managedFields` that an update has to bring along for the server to go on keeping them. It
/// drops them all, without a word, when a move to another version fails that conversion, and never
/// starts again by itself.
pub fn for_update(live: &Object) -> Option<Vec<Value>> {
    let (old, version) = (items(&live["metadata"]["managedFields"]), &live["apiVersion"]);
    if old.is_empty() {
        return Some(vec![new_entry(live, FIELD_MANAGER, "Update")]);
    }
    let group = text(version).split_once('/').map_or("", |(group, _)| group);
    let is_settled =
        |entry: &Value| entry["manager"] == FIELD_MANAGER && entry["apiVersion"] == *version;
    let is_move = built_in(group, text(&live["kind"])).is_none() && !old.iter().any(is_settled);
    is_move.then(|| migrated(live))?
}

fn migrated(live: &Object) -> Option<Vec<Value>> {
    let (old, version) = (items(&live["metadata"]["managedFields"]), &live["apiVersion"]);
    let mut entries = Vec::<Value>::new();
    for entry in old {
        let is_same = |other: &&mut Value| {
            ["manager", "operation", "subresource"].iter().all(|key| other[key] == entry[key])
        };
        match entries.iter_mut().find(is_same) {
            Some(same) => overlay(
                &mut same["fieldsV1"],
                &entry["fieldsV1"],
                &Owners::default(),
                &mut Trail::default(),
            ),
            None => entries.push_mut(entry.clone())["apiVersion"] = version.clone(),
        }
    }
    (entries != old).then_some(entries)
}

fn new_entry(live: &Object, manager: &str, operation: &str) -> Value {
    json!({
        "manager": manager, "operation": operation, "apiVersion": live["apiVersion"],
        "fieldsType": "FieldsV1", "fieldsV1": {},
    })
}

fn with_entries(live: &Object, entries: Vec<Value>) -> Value {
    let mut body = live.draft();
    body["metadata"]["managedFields"] = entries.into();
    body
}
