//! What differs between two forms of an object.

use std::collections::BTreeSet;

use kubework_api::names::SERVER_METADATA;
use kubework_rules::masking::mask_secrets;
use serde_json::{Map, Value, json};

use crate::model::object::{Owner, items};

/// Both forms, with Secrets masked, and cut down to the fields that differ.
pub fn changed(before: &Value, after: &Value) -> (Value, Value) {
    let (plain_before, plain_after) = (content(before), content(after));
    let (mut before, mut after) = (plain_before.clone(), plain_after.clone());
    mask_secrets(&mut before, &plain_after, "before");
    mask_secrets(&mut after, &plain_before, "after");
    if before == after {
        return (Value::Null, Value::Null);
    }
    drop_shared(&mut before, &mut after);
    [before, after].map(|side| if side == json!({}) { Value::Null } else { side }).into()
}

/// Without what the server and the agent keep for themselves.
fn content(object: &Value) -> Value {
    let mut object = object.as_object().cloned().unwrap_or_default();
    object.remove("status");
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|key, _| !SERVER_METADATA.contains(&key.as_str()));
        let owners = metadata.remove("ownerReferences").unwrap_or_default();
        let others = Vec::from_iter(items(&owners).iter().filter(|it| !Owner::is_one(it)).cloned());
        metadata
            .extend((!others.is_empty()).then(|| ("ownerReferences".to_owned(), others.into())));
    }
    object.into()
}

/// Every entry of a list keeps its name. A list without names, or whose order changes, stays whole.
fn drop_shared(before: &mut Value, after: &mut Value) {
    match (before, after) {
        (Value::Object(before), Value::Object(after)) => drop_shared_fields(before, after, None),
        (Value::Array(before), Value::Array(after)) => {
            let Some((old, new)) = names(before).zip(names(after)) else { return };
            let places = old
                .iter()
                .enumerate()
                .filter_map(|(at, name)| Some((at, new.iter().position(|it| it == name)?)));
            let places = Vec::from_iter(places);
            for (one, other) in places.iter().filter(|_| places.is_sorted_by_key(|(_, at)| at)) {
                if let (Value::Object(old), Value::Object(new)) =
                    (&mut before[*one], &mut after[*other])
                {
                    drop_shared_fields(old, new, Some("name"));
                }
            }
        }
        _ => {}
    }
}

/// A map that only seems empty then goes too.
fn drop_shared_fields(
    before: &mut Map<String, Value>,
    after: &mut Map<String, Value>,
    kept: Option<&str>,
) {
    let is_bare = |value: &Value| value.as_object().is_some_and(Map::is_empty);
    before.retain(|key, old| match after.get_mut(key) {
        Some(new) if new != old => {
            drop_shared(old, new);
            if is_bare(new) {
                after.remove(key);
            }
            !is_bare(old)
        }
        Some(_) if kept != Some(key) => after.remove(key).is_none(),
        _ => true,
    });
}

/// The names of a list's entries, if each has one of its own.
fn names(list: &[Value]) -> Option<Vec<String>> {
    let names =
        list.iter().map(|it| it["name"].as_str().map(str::to_owned)).collect::<Option<Vec<_>>>()?;
    (BTreeSet::from_iter(&names).len() == names.len()).then_some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_differs_is_left() {
        let pod = |version, containers| json!({"metadata": {"name": "a", "resourceVersion": version}, "spec": {"containers": containers}});
        let (web, proxy) =
            (json!({"name": "web", "image": "1", "args": ["a", "b"]}), json!({"name": "proxy"}));
        let before = pod("1", json!([web, proxy]));
        assert_eq!(changed(&before, &pod("2", json!([web, proxy]))), (Value::Null, Value::Null));

        let edited = json!([{"name": "new"}, {"name": "web", "image": "1", "args": ["a"]}, proxy]);
        let (old, new) = changed(&before, &pod("1", edited));
        assert_eq!(
            old,
            json!({"spec": {"containers": [{"name": "web", "args": ["a", "b"]}, proxy]}})
        );
        assert_eq!(
            new,
            json!({"spec": {"containers": [{"name": "new"}, {"name": "web", "args": ["a"]}, proxy]}})
        );
        assert_eq!(
            changed(&before, &pod("1", json!([proxy, web]))).1["spec"]["containers"],
            json!([proxy, web])
        );
    }

    #[test]
    fn a_secret_shows_only_which_keys_change() {
        let secret = |data| json!({"kind": "Secret", "data": data});
        let (old, new) = changed(
            &secret(json!({"a": "x", "b": "y", "c": "z"})),
            &secret(json!({"a": "x", "b": "z"})),
        );
        assert_eq!(old, json!({"data": {"b": "*** (before)", "c": "***"}}));
        assert_eq!(new, json!({"data": {"b": "*** (after)"}}));
        let (old, new) = changed(&secret(json!({"a": "x"})), &secret(json!({"a": "x", "b": "y"})));
        assert_eq!((old, new), (Value::Null, json!({"data": {"b": "***"}})));
    }
}
