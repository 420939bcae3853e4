//! Making every stated field hold, and leaving all others alone.

use serde_json::Value;

use super::mismatch::{self, Stored, holds};
use super::ownership::{Manager, MergedList, Owners};
use super::trail::Trail;

/// Sets in `live` whatever `stated` says.
pub fn overlay(live: &mut Value, stated: &Value, owners: &Owners<'_>, trail: &mut Trail) {
    match (&mut *live, stated) {
        (_, Value::Null) => {}
        (Value::Object(fields), Value::Object(stated)) => {
            for (key, stated) in stated.iter().filter(|(_, stated)| !stated.is_null()) {
                trail.in_field(key, |trail| match fields.get_mut(key) {
                    Some(live) => overlay(live, stated, &owners.field(key), trail),
                    None => {
                        note(&Value::Null, stated, &Owners::default(), trail);
                        fields.insert(key.clone(), stated.clone());
                    }
                });
            }
        }
        (Value::Array(items), Value::Array(stated)) if let Some(list) = owners.merged_list() => {
            overlay_items(items, stated, &list, trail);
        }
        _ => {
            if !holds(live, stated) && !is_left_to_the_cluster(stated, trail.field()) {
                note(live, stated, owners, trail);
                *live = stated.clone();
            }
        }
    }
}

fn note(live: &Value, stated: &Value, owners: &Owners<'_>, trail: &mut Trail) {
    let difference = trail.note(live, owners);
    difference.mismatches = mismatch::all(live, stated, &difference.field);
    difference.is_addition = owners.managers().any(Manager::is_other)
        && !owners.managers().any(Manager::is_hand)
        && mismatch::extra_items(live, stated).is_some();
}

/// Puts the stated items in the stated order, and keeps the others where they are.
fn overlay_items(items: &mut Vec<Value>, stated: &[Value], list: &MergedList, trail: &mut Trail) {
    let places = list.pair(stated, items);
    if !places.iter().flatten().is_sorted() {
        trail.note(&places.clone().into(), &Owners::default());
    }
    let mut old: Vec<Option<Value>> = items.drain(..).map(Some).collect();
    let mut merged = Vec::with_capacity(stated.len());
    for (index, (stated, place)) in stated.iter().zip(&places).enumerate() {
        merged.push(match place.and_then(|place| Some((place, old[place].take()?))) {
            Some((place, mut item)) => {
                let (owners, selector) = (list.owners_of(&item), list.selector(&item));
                trail.in_item(place, &selector, |trail| overlay(&mut item, stated, &owners, trail));
                (item, true)
            }
            None => {
                let missing =
                    |trail: &mut Trail| note(&Value::Null, stated, &Owners::default(), trail);
                trail.in_item(index, &list.selector(stated), missing);
                (stated.clone(), false)
            }
        });
    }
    let mut merged = merged.into_iter();
    for unstated in old {
        if let Some(item) = unstated {
            items.push(item);
            continue;
        }
        // A place that a stated item had goes to the next of them, after any new ones before it.
        for (item, had_a_place) in merged.by_ref() {
            items.push(item);
            if had_a_place {
                break;
            }
        }
    }
    items.extend(merged.map(|(item, _)| item));
}

/// Generated manifests spell "you choose" as a zero value, such as `clusterIP: ""`.
fn is_left_to_the_cluster(stated: &Value, field: &str) -> bool {
    let is_allocated = [".clusterIP", ".nodePort", ".targetPort", ".volumeName"];
    (stated == "" || stated == 0)
        && field.starts_with(".spec.")
        && is_allocated.iter().any(|end| field.ends_with(end))
}

/// A field to which two statements give different values. The live object says which lists merge.
pub fn disagreement(one: &Value, other: &Value, live: Option<&Value>) -> Option<String> {
    let mut trail = Trail::default();
    overlay(&mut one.clone(), other, &live.map(Owners::of).unwrap_or_default(), &mut trail);
    let mut differences = trail.differences.into_iter();
    let is_real = |found: &super::Difference| {
        let is_spelling =
            |it: &super::Mismatch| matches!(it.stored, Stored::SameQuantity | Stored::NoEmpty);
        let is_text = [".data.", ".metadata."].iter().any(|parent| found.field.starts_with(parent));
        is_text || found.mismatches.is_empty() || !found.mismatches.iter().all(is_spelling)
    };
    differences.find(|it| it.is_set && it.field != ".apiVersion" && is_real(it)).map(|it| it.field)
}
