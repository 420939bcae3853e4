//! Writes to the hub that a stale cache cannot make harmful.
//!
//! Each names the version of the object that it changes. That does not cover a creation, or a write
//! that was decided on another object, since caches do not keep pace with each other: the caller
//! first asks the API server about that other object.

use std::fmt::Debug;

use anyhow::{Context, Result};
use kube::api::{DeleteParams, ObjectMeta, Patch, PatchParams, Preconditions};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(super) trait Object:
    Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned
{
}

impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned> Object for K {}

fn describe<K: Object>(object: &K) -> String {
    format!("the {} {}", K::kind(&()), object.name_any())
}

/// Merges `fields` into an object's metadata.
pub(super) async fn patch_metadata<K: Object>(
    api: &Api<K>,
    object: &K,
    mut fields: Value,
) -> Result<K> {
    fields["resourceVersion"] = json!(object.meta().resource_version);
    let patch = Patch::Merge(json!({"metadata": fields}));
    let patched = api.patch(&object.name_any(), &PatchParams::default(), &patch).await;
    patched.with_context(|| format!("cannot update {}", describe(object)))
}

/// Replaces those top-level fields of an object's status in which `new` differs from `old`.
pub(super) async fn patch_status<K: Object>(
    api: &Api<K>,
    object: &K,
    old: Value,
    new: Value,
) -> Result<K> {
    let changes = difference(&old, new);
    if changes == json!({}) {
        return Ok(object.clone());
    }
    let patch = Patch::Merge(
        json!({"metadata": {"resourceVersion": object.meta().resource_version}, "status": changes}),
    );
    let patched = api.patch_status(&object.name_any(), &PatchParams::default(), &patch).await;
    patched.with_context(|| format!("cannot update the status of {}", describe(object)))
}

/// The merge patch from `old` to `new`.
pub(super) fn difference(old: &Value, new: Value) -> Value {
    let Value::Object(mut changes) = new else { return new };
    for (key, before) in old.as_object().into_iter().flatten() {
        match changes.remove(key) {
            Some(after) if after == *before => None,
            after => changes.insert(key.clone(), difference(before, after.unwrap_or_default())),
        };
    }
    changes.into()
}

/// Deletes an object unless it has changed or gone.
pub(super) async fn delete<K: Object>(api: &Api<K>, object: &K) -> Result<()> {
    let preconditions =
        Preconditions { uid: object.uid(), resource_version: object.resource_version() };
    match api
        .delete(&object.name_any(), &DeleteParams::background().preconditions(preconditions))
        .await
    {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        deleted => deleted.map(drop).with_context(|| format!("cannot delete {}", describe(object))),
    }
}

/// An object's metadata as the API server itself has it.
pub(super) async fn current_metadata<K: Object>(
    api: &Api<K>,
    name: &str,
) -> Result<Option<ObjectMeta>> {
    let found = api.get_metadata_opt(name).await;
    let found = found.with_context(|| format!("cannot look for the {} {name}", K::kind(&())))?;
    Ok(found.map(|object| object.metadata))
}

pub(super) async fn is_absent<K: Object>(api: &Api<K>, name: &str) -> Result<bool> {
    Ok(current_metadata(api, name).await?.is_none())
}

/// Whether `object` is the newest version. If not, its watch has more to tell.
pub(super) async fn is_current<K: Object>(api: &Api<K>, object: &K) -> Result<bool> {
    let current = current_metadata(api, &object.name_any()).await?;
    Ok(current.is_some_and(|current| current.resource_version == object.meta().resource_version))
}

/// Whether a write was refused for naming an older version of its object.
pub(super) fn is_outdated(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.reason == "Conflict")
}
