//! Converting add-ons between `v1alpha1` and `v1beta1` without loss.
//!
//! The versions differ in a few groups of fields, here called parts. Where a part cannot be said in
//! the other version, its original goes along in an annotation. It is put back on the return trip,
//! unless the part was edited meanwhile: then the edit wins.

mod parts;

use serde_json::{Map, Value};

use self::parts::{Fields, Part};

/// The older version, in which Open Cluster Management stores them.
pub const V1ALPHA1: &str = "addon.open-cluster-management.io/v1alpha1";
/// The version that programs use.
pub const V1BETA1: &str = "addon.open-cluster-management.io/v1beta1";

/// Holds, as JSON, the parts that the object's present version cannot say.
const ORIGINALS: &[&str] = &["metadata", "annotations", "kubework.dev/unconverted"];

/// A conversion that this module does not know.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot convert a {kind:?} from {from:?} to {to:?}")]
pub struct Unconvertible {
    kind: String,
    from: String,
    to: String,
}

/// Converts a ManagedClusterAddOn or a ClusterManagementAddOn to the apiVersion `to`.
pub fn convert(mut object: Value, to: &str) -> Result<Value, Unconvertible> {
    let [kind, from] = ["kind", "apiVersion"].map(|key| object[key].as_str().unwrap_or_default());
    let (parts, upwards) = match (parts::of(kind), from, to) {
        (Some(_), V1ALPHA1, V1ALPHA1) | (Some(_), V1BETA1, V1BETA1) => return Ok(object),
        (Some(parts), V1ALPHA1, V1BETA1) => (parts, true),
        (Some(parts), V1BETA1, V1ALPHA1) => (parts, false),
        _ => return Err(Unconvertible { kind: kind.into(), from: from.into(), to: to.into() }),
    };
    let carried = take(&mut object, ORIGINALS);
    let carried: Value = carried.as_str().and_then(|text| text.parse().ok()).unwrap_or_default();
    let mut originals = Map::new();
    for Part { name, paths, up, down } in parts {
        let (there, back) = if upwards { (up, down) } else { (down, up) };
        let fields: Fields = paths.map(|path| take(&mut object, path));
        let unedited =
            serde_json::from_value(carried[name].clone()).ok().filter(|old| back(old) == fields);
        let converted = unedited.unwrap_or_else(|| there(&fields));
        if back(&converted) != fields {
            originals.insert((*name).to_owned(), fields.to_vec().into());
        }
        for (path, value) in paths.iter().zip(converted) {
            put(&mut object, path, value);
        }
    }
    if !originals.is_empty() {
        put(&mut object, ORIGINALS, Value::from(originals).to_string().into());
    }
    if object["metadata"]["annotations"].as_object().is_some_and(Map::is_empty) {
        take(&mut object, &["metadata", "annotations"]);
    }
    object["apiVersion"] = to.into();
    Ok(object)
}

/// Removes a field; null stands for an absent one, here and in [`put`].
fn take(object: &mut Value, path: &[&str]) -> Value {
    let Some((key, parents)) = path.split_last() else { return Value::Null };
    let parent = parents.iter().try_fold(object, |object, key| object.get_mut(key));
    parent.and_then(|parent| parent.as_object_mut()?.remove(*key)).unwrap_or_default()
}

fn put(object: &mut Value, path: &[&str], value: Value) {
    match path.split_first() {
        _ if value.is_null() => {}
        None => *object = value,
        Some((key, rest)) if object.is_object() || object.is_null() => {
            put(&mut object[key], rest, value)
        }
        Some(_) => {}
    }
}
