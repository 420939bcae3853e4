//! Edits of a work's JSON. Works are edited as JSON so that fields unknown here survive.

use serde_json::{Map, Value};

/// The value at `path`. What is missing on the way, or is no map, becomes a map.
pub fn at<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(value, |value, key| {
        if !value.is_object() {
            *value = Map::new().into();
        }
        &mut value[*key]
    })
}

/// The first item of `list` that `is_it` accepts, which is added as `new` if there is none.
pub fn item(list: &mut Value, is_it: impl Fn(&Value) -> bool, new: Value) -> &mut Value {
    let mut items = take_items(list);
    let index = items.iter().position(is_it).unwrap_or(items.len());
    if index == items.len() {
        items.push(new);
    }
    *list = items.into();
    &mut list[index]
}

/// Adds `new` to `list`, unless it is there.
pub fn add(list: &mut Value, new: Value) {
    item(list, |item| *item == new, new.clone());
}

/// Empties a list. Anything else has no items.
pub fn take_items(list: &mut Value) -> Vec<Value> {
    list.as_array_mut().map(std::mem::take).unwrap_or_default()
}

/// Removes the field at `path`, and the maps that this leaves empty.
pub fn remove(value: &mut Value, path: &[&str]) {
    let (Some((key, rest)), Some(fields)) = (path.split_first(), value.as_object_mut()) else {
        return;
    };
    let Some(inner) = fields.get_mut(*key) else { return };
    remove(inner, rest);
    if rest.is_empty() || inner.as_object().is_some_and(Map::is_empty) {
        fields.remove(*key);
    }
}

/// Removes null fields as the API server does, which is everywhere but inside manifests.
pub fn prune_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(prune_nulls),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields
                .iter_mut()
                .filter(|(key, _)| *key != "manifests")
                .for_each(|(_, field)| prune_nulls(field));
        }
        _ => {}
    }
}
