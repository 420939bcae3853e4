//! Making every stated field hold, and leaving all others alone.

use kubework_rules::quantity;
use serde_json::Value;

use super::ownership::{MergedList, Owners};
use super::trail::Trail;

/// Fields that hold quantities, which the server rewrites: `0.5` comes back as `"500m"`.
const QUANTITY_FIELDS: [&str; 6] =
    [".limits", ".requests", ".hard", ".capacity", ".overhead", ".sizeLimit"];

/// Sets in `live` whatever `stated` says.
pub fn overlay(live: &mut Value, stated: &Value, owners: &Owners<'_>, trail: &mut Trail) {
    match (&mut *live, stated) {
        (_, Value::Null) => {}
        (Value::Object(fields), Value::Object(stated)) => {
            for (key, stated) in stated.iter().filter(|(_, stated)| !stated.is_null()) {
                trail.in_field(key, |trail| match fields.get_mut(key) {
                    Some(live) => overlay(live, stated, &owners.field(key), trail),
                    None if is_never_stored(trail.field(), stated) => {}
                    None => {
                        trail.note(&Value::Null, &Owners::default());
                        fields.insert(key.clone(), stated.clone());
                    }
                });
            }
        }
        (Value::Array(items), Value::Array(stated)) if let Some(list) = owners.merged_list() => {
            overlay_items(items, stated, &list, trail);
        }
        _ => {
            if !holds(live, stated, trail) && !is_left_to_the_cluster(stated, trail.field()) {
                trail.note(live, owners);
                *live = stated.clone();
            }
        }
    }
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
                let owners = list.owners_of(&item);
                trail.in_item(place, |trail| overlay(&mut item, stated, &owners, trail));
                (item, true)
            }
            None => {
                trail.in_item(index, |trail| trail.note(&Value::Null, &Owners::default()));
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

/// Whether a value that is replaced as a whole is as stated, but for what the server defaulted.
pub fn holds(live: &Value, stated: &Value, trail: &mut Trail) -> bool {
    match (live, stated) {
        (_, Value::Null) => true,
        (Value::Null, _) => is_never_stored(trail.field(), stated),
        (Value::Object(_), Value::Object(fields)) => fields
            .iter()
            .all(|(key, stated)| trail.in_field(key, |trail| holds(&live[key], stated, trail))),
        (Value::Array(items), Value::Array(stated)) => {
            items.len() == stated.len()
                && items.iter().zip(stated).all(|(live, stated)| holds(live, stated, trail))
        }
        (Value::Number(live), Value::Number(stated)) if live.is_f64() || stated.is_f64() => {
            live.as_f64() == stated.as_f64()
        }
        _ => live == stated || is_same_quantity(live, stated, trail.field()),
    }
}

fn is_same_quantity(live: &Value, stated: &Value, field: &str) -> bool {
    let quantity = |value: &Value| match value {
        Value::String(text) => quantity::parse(text),
        _ => quantity::parse(&value.to_string()),
    };
    !is_free_text(field)
        && QUANTITY_FIELDS.iter().any(|name| field.contains(name))
        && quantity(live).is_some_and(|live| Some(live) == quantity(stated))
}

/// Whether the field is a key of the user's choosing, whose value the server leaves as it is.
fn is_free_text(field: &str) -> bool {
    [".data.", ".binaryData.", ".metadata."].iter().any(|parent| field.starts_with(parent))
}

/// The server stores no empty list, and no empty map of labels, annotations or data.
fn is_never_stored(field: &str, stated: &Value) -> bool {
    let string_maps = [".labels", ".annotations", ".data", ".binaryData", ".nodeSelector"];
    match stated {
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty() && string_maps.iter().any(|end| field.ends_with(end)),
        _ => false,
    }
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
    differences.find(|found| found.is_set && found.field != ".apiVersion").map(|found| found.field)
}
