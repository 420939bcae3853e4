//! Writes to the hub. Each names the version that it was decided on, so a stale cache does no harm.

use std::fmt::Debug;

use anyhow::{Context, Result};
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(super) trait Object:
    Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned
{
}

impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned> Object for K {}

pub(super) fn is_conflict(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 409)
}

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
fn difference(old: &Value, new: Value) -> Value {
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

/// Whether the API server itself lacks an object. Asked before anything is deleted because a cache
/// lacks it, since caches do not keep pace with each other.
pub(super) async fn is_absent<K: Object>(api: &Api<K>, name: &str) -> Result<bool> {
    let found = api.get_metadata_opt(name).await;
    Ok(found.with_context(|| format!("cannot look for the {} {name}", K::kind(&())))?.is_none())
}
