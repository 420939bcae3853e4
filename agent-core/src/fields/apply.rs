//! The ServerSideApply strategy: what to send, and whether it would change anything.

use kubework_api::names::{FIELD_MANAGER, SPEC_HASH_ANNOTATION};
use serde_json::Value;

use super::Revision;
use super::ignore::Ignored;
use super::overlay::overlay;
use super::ownership::Owners;
use super::strip::Strip;
use super::trail::Trail;
use super::update::remove_keys;
use crate::object::{Object, items};
use crate::statement::Statement;

/// A server-side apply to an existing object.
pub struct ServerSide {
    pub revision: Revision,
    /// The same change as a plain update, for an agent that may not patch.
    pub as_update: Value,
    /// The object without the keys that the manifest removes, if it has any: an apply cannot
    /// remove what another manager owns.
    pub without_removed_keys: Option<Value>,
}

/// The body that creates the object.
pub fn server_side_creation(statement: &Statement, ignored: Option<&Ignored>) -> Value {
    let mut body = statement.body.clone();
    if let Some(ignored) = ignored {
        body["metadata"]["annotations"][SPEC_HASH_ANNOTATION] = ignored.hash.as_str().into();
    }
    body
}

/// The apply that brings `live` in line with `statement`. What `others` state under the same
/// manager is sent along with its live value, since the server would remove it otherwise.
pub fn server_side(
    statement: &Statement,
    others: &[&Value],
    live: &Object,
    manager: &str,
    ignored: Option<&Ignored>,
    restated: bool,
) -> Result<ServerSide, String> {
    let owners = Owners::of(live);
    let mut body = statement.body.clone();
    if let Some(ignored) = ignored {
        // A manifest that is known to be the same has not changed, whoever computed the hash.
        let live_hash = live["metadata"]["annotations"][SPEC_HASH_ANNOTATION].as_str();
        let hash = live_hash.filter(|_| !restated).unwrap_or(&ignored.hash);
        ignored.keep_live_values(&mut body, live, manager, restated && live_hash != Some(hash))?;
        body["metadata"]["annotations"][SPEC_HASH_ANNOTATION] = hash.into();
    }
    for other in others {
        let mut union = live_values(other, live, &owners).unwrap_or_default();
        overlay(&mut union, &body, &owners, &mut Trail::default());
        body = union;
    }

    let (mut as_update, mut trail) = (live.draft(), Trail::default());
    remove_keys(statement, &mut as_update, &owners, &mut trail);
    let without_removed_keys = (!trail.differences.is_empty()).then(|| as_update.clone());
    overlay(&mut as_update, &body, &owners, &mut trail);
    let dropped = Strip { manager: Some(manager), by_hand: false };
    dropped.object(&mut as_update, &[&body], &owners, &mut Trail::default());

    live.owners().iter().for_each(|owner| owner.set_on(&mut body, true));
    body["metadata"]["resourceVersion"] = live.resource_version().into();
    Ok(ServerSide {
        revision: Revision { body, differences: trail.differences },
        as_update,
        without_removed_keys,
    })
}

/// The fields of `shape` that `live` has, with their live values.
fn live_values(shape: &Value, live: &Value, owners: &Owners<'_>) -> Option<Value> {
    Some(match (shape, live) {
        (_, Value::Null) => return None,
        (Value::Object(fields), Value::Object(_)) => fields
            .iter()
            .filter_map(|(key, shape)| {
                Some((key.clone(), live_values(shape, &live[key], &owners.field(key))?))
            })
            .collect(),
        (Value::Array(shapes), Value::Array(items)) if let Some(list) = owners.merged_list() => {
            let pairs = shapes.iter().zip(list.pair(shapes, items));
            pairs
                .filter_map(|(shape, place)| {
                    let item = &items[place?];
                    live_values(shape, item, &list.owners_of(item))
                })
                .collect()
        }
        _ => live.clone(),
    })
}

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
    let holds_content = |entry: &Value| {
        let keys =
            |value: &Value| value.as_object().map(|map| map.keys().cloned().collect::<Vec<_>>());
        let fields = &entry["fieldsV1"];
        keys(fields).is_some_and(|top| top != ["f:metadata"])
            || keys(&fields["f:metadata"]).is_some_and(|inner| inner != ["f:ownerReferences"])
    };
    let (own, mut others): (Vec<Value>, Vec<Value>) = entries
        .iter()
        .cloned()
        .partition(|entry| is(entry, FIELD_MANAGER, "Update") || is(entry, manager, "Apply"));
    // The other agent applies `stringData`, and so never owns the keys that they become.
    let has_string_data =
        |entry: &Value| live["kind"] == "Secret" && entry["fieldsV1"]["f:stringData"].is_object();
    let is_stray = |entry: &&Value| {
        (is(entry, FIELD_MANAGER, "Update") && holds_content(entry)) || has_string_data(entry)
    };
    let mut merged = own.iter().find(is_stray)?.clone();
    let add = |merged: &mut Value, fields: &Value| {
        overlay(&mut merged["fieldsV1"], fields, &Owners::default(), &mut Trail::default());
    };
    own.iter().for_each(|entry| add(&mut merged, &entry["fieldsV1"]));
    if has_string_data(&merged) {
        let keys =
            merged["fieldsV1"].as_object_mut().and_then(|fields| fields.remove("f:stringData"));
        add(&mut merged, &serde_json::json!({"f:data": keys}));
    }
    merged["manager"] = manager.into();
    merged["operation"] = "Apply".into();
    others.push(merged);
    let mut body = live.draft();
    body["metadata"]["managedFields"] = others.into();
    Some(body)
}
