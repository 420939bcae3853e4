//! The ServerSideApply strategy: what to send, and whether it would change anything.

use kubework_api::names::SPEC_HASH_ANNOTATION;
use kubework_rules::kinds::built_in;
use serde_json::{Value, json};

use super::Revision;
use super::managers::takeover;
use super::mismatch::{self, Stored};
use super::overlay::overlay;
use super::ownership::Owners;
use super::strip::{Strip, Whose};
use super::trail::{Place, Trail};
use super::update::{Merge, remove_keys};
use crate::model::ignored::Ignored;
use crate::model::object::text;
use crate::model::statement::Statement;

/// A server-side apply to an existing object.
pub struct ServerSide {
    pub revision: Revision,
    /// The same change as a plain update, for an agent that may not patch.
    pub as_update: Value,
    /// The object without the keys that the manifest removes, if it has any: an apply cannot
    /// remove what another manager owns.
    pub without_removed_keys: Option<Value>,
    /// For the same reason, the object with the fields that are to go made the manager's own.
    pub takeover: Option<Value>,
    /// The places of the ignored fields.
    pub ignored: Vec<Place>,
}

/// The body that creates the object.
pub fn server_side_creation(statement: &Statement, ignored: Option<&Ignored>) -> Value {
    let mut body = statement.body.clone();
    if let Some(ignored) = ignored {
        body["metadata"]["annotations"][SPEC_HASH_ANNOTATION] = ignored.hash.as_str().into();
    }
    body
}

/// An apply that states nothing, for an object whose `managedFields` have been stripped. It has the
/// server work them out again, which the removal of a dropped field rests on.
pub fn empty_apply(live: &Value) -> Option<Value> {
    let metadata = &live["metadata"];
    let identity = ["name", "namespace", "resourceVersion"]
        .into_iter()
        .filter(|key| metadata[key].is_string());
    let identity = Value::from_iter(identity.map(|key| (key, metadata[key].clone())));
    let body =
        json!({"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": identity});
    metadata["managedFields"].is_null().then_some(body)
}

/// The apply that brings the object in line. What other works state under the same manager is sent
/// along with its live value, since the server would remove it otherwise.
pub fn server_side(
    merge: &Merge<'_>,
    manager: &str,
    ignored: Option<&Ignored>,
) -> Result<ServerSide, String> {
    let Merge { statement, live, is_restated, .. } = *merge;
    let owners = Owners::of(live);
    let mut body = statement.body.clone();
    if let Some(ignored) = ignored {
        // A manifest that is known to be the same has not changed, whoever computed the hash.
        let live_hash = live["metadata"]["annotations"][SPEC_HASH_ANNOTATION].as_str();
        let hash = live_hash.filter(|_| !is_restated).unwrap_or(&ignored.hash);
        ignored.keep_live_values(
            &mut body,
            live,
            manager,
            is_restated && live_hash != Some(hash),
        )?;
        body["metadata"]["annotations"][SPEC_HASH_ANNOTATION] = hash.into();
    }
    for other in merge.others {
        let mut union = live_values(other, live, &owners).unwrap_or_default();
        overlay(&mut union, &body, &owners, &mut Trail::default());
        body = union;
    }
    let ignored = ignored.map(|ignored| ignored.places_in(live)).unwrap_or_default();
    let spares = |place: &Place| merge.spares(place) || ignored.iter().any(|it| it.contains(place));

    let (mut without_keys, mut trail) = (live.draft(), Trail::default());
    remove_keys(statement, &mut without_keys, &owners, &mut trail);
    let has_keys = !trail.differences.is_empty();
    let mut as_update = without_keys.clone();
    let mut unwanted = Trail::default();
    merge.strip_dropped(&mut as_update, &[&body], Some(manager), &spares, &mut unwanted);
    let dropped = unwanted.differences.len();
    // Sharing an object with kubectl is what this strategy is for.
    let additions =
        if merge.additions == Whose::Anybodys { Whose::Anybodys } else { Whose::Nobodys };
    Strip { manager: None, additions, spares: Some(&spares) }.object(
        &mut as_update,
        &[&body],
        &owners,
        &mut unwanted,
    );
    let places = Vec::from_iter(unwanted.differences.iter().map(|found| &found.place));
    let without_removed_keys = has_keys.then_some(without_keys);
    let mut takeover = takeover(live, manager, &places);
    if !places.is_empty() {
        let mut body = takeover.clone().unwrap_or_else(|| live.draft());
        if remove_empty_lists(&mut body, &as_update, &owners) {
            takeover = Some(body);
        }
    }
    trail.differences.extend(unwanted.differences.drain(dropped..));
    overlay(&mut as_update, &body, &owners, &mut trail);
    let own = Strip { manager: Some(manager), ..Strip::default() };
    own.object(&mut as_update, &[&body], &owners, &mut Trail::default());

    omit_nulls(&mut body, live, &owners);
    live.owners().iter().for_each(|owner| owner.set_on(&mut body, true));
    body["metadata"]["resourceVersion"] = live.resource_version().into();
    Ok(ServerSide {
        revision: Revision { body, differences: trail.differences },
        as_update,
        without_removed_keys,
        takeover,
        ignored,
    })
}

/// Whether the answer to an apply lacks an empty list or map that it stated. The server removes one
/// along with its last entry, but stores it when it is applied again. Built-in kinds never do.
pub fn has_lost_empties(answer: &Value, body: &Value) -> bool {
    let group = text(&body["apiVersion"]).split_once('/').map_or("", |(group, _)| group);
    built_in(group, text(&body["kind"])).is_none()
        && mismatch::all(answer, body, "").iter().any(|it| it.stored == Stored::NoEmpty)
}

/// Removes the empty lists that `wanted` lacks, and tells whether there were any. An apply cannot,
/// since one that merges by key has no field to own.
fn remove_empty_lists(live: &mut Value, wanted: &Value, owners: &Owners<'_>) -> bool {
    let mut has_changed = false;
    match (live, wanted) {
        (Value::Object(fields), _) => fields.retain(|key, value| {
            let goes = wanted[key].is_null() && value.as_array().is_some_and(Vec::is_empty);
            has_changed |= goes || remove_empty_lists(value, &wanted[key], &owners.field(key));
            !goes
        }),
        (Value::Array(items), Value::Array(wanted)) if let Some(list) = owners.merged_list() => {
            for (wanted, place) in wanted.iter().zip(list.pair(wanted, items)) {
                let Some(item) = place.map(|at| &mut items[at]) else { continue };
                let owners = list.owners_of(item);
                has_changed |= remove_empty_lists(item, wanted, &owners);
            }
        }
        _ => {}
    }
    has_changed
}

/// Leaves out each null where the object has a value. A null states nothing, but the server would take
/// it for a claim on that value, and keep what should go.
fn omit_nulls(body: &mut Value, live: &Value, owners: &Owners<'_>) {
    match (body, live) {
        (Value::Object(fields), Value::Object(_)) => fields.retain(|key, value| {
            omit_nulls(value, &live[key], &owners.field(key));
            !value.is_null() || live[key].is_null()
        }),
        (Value::Array(stated), Value::Array(items)) if let Some(list) = owners.merged_list() => {
            let places = list.pair(stated, items);
            for (stated, item) in
                stated.iter_mut().zip(places).filter_map(|(it, at)| Some((it, &items[at?])))
            {
                omit_nulls(stated, item, &list.owners_of(item));
            }
        }
        _ => {}
    }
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
