//! Reading what an add-on rendered.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use kube::api::ObjectMeta;
use kubework_api::Manifest;
use kubework_api::addon::names;

use kubework_rules::split::Key;
use serde_json::Value;

use super::Place;

/// In seconds.
const SHORTEST_HOOK_TTL: u64 = 600;

/// The manifests for one cluster.
#[derive(Default)]
pub(super) struct Share {
    pub(super) deploy: Vec<Manifest>,
    pub(super) hooks: Vec<Manifest>,
}

/// An annotation, or the label of that key, which older add-ons use instead.
pub(crate) fn marker<'a>(manifest: &'a Value, key: &str) -> Option<&'a str> {
    let metadata = &manifest["metadata"];
    metadata["annotations"][key].as_str().or(metadata["labels"][key].as_str())
}

/// The shares of the managed and of the hosting cluster.
pub(super) fn sort(rendered: Vec<Value>, is_hosted: bool) -> Result<[Share; 2]> {
    let mut shares = <[Share; 2]>::default();
    let mut seen = HashSet::new();
    for (index, object) in rendered.into_iter().enumerate() {
        let mut manifest = as_stored(object).with_context(|| format!("manifests[{index}]"))?;
        let what = format!("manifests[{index}] ({} {})", manifest.kind(), manifest.name());
        let place = match marker(&manifest.0, names::HOSTED_LOCATION).filter(|_| is_hosted) {
            None | Some("" | "managed") => Place::Managed,
            Some("hosting") => Place::Hosting,
            Some("none") => continue,
            Some(other) => bail!("{what} has the location {other:?}, not managed, hosting or none"),
        } as usize;
        ensure!(seen.insert((place, Key::of(&manifest))), "{what} is rendered twice");
        // Only Jobs and Pods have an end to wait for; on other kinds the annotation means nothing.
        let can_end = matches!((manifest.group(), manifest.kind()), ("batch", "Job") | ("", "Pod"));
        if can_end && marker(&manifest.0, names::PRE_DELETE).is_some() {
            put_off_clean_up(&mut manifest);
            shares[place].hooks.push(manifest);
        } else {
            shares[place].deploy.push(manifest);
        }
    }
    Ok(shares)
}

/// A hook's status is the only proof of its success, and must last until the hub has read it. It goes
/// with its work anyway, unless it is an orphan.
fn put_off_clean_up(hook: &mut Manifest) {
    const TTL: &str = "ttlSecondsAfterFinished";
    let is_orphan = marker(&hook.0, names::ORPHAN).is_some();
    if let Some(spec) = hook.0.get_mut("spec").and_then(Value::as_object_mut)
        && let Some(seconds) = spec.remove(TTL).as_ref().and_then(Value::as_u64)
        && is_orphan
    {
        spec.insert(TTL.to_owned(), seconds.max(SHORTEST_HOOK_TTL).into());
    }
}

/// The manifest as the API server will store it, so that an unchanged one compares equal.
fn as_stored(mut object: Value) -> Result<Manifest> {
    ensure!(object.is_object(), "this is no Kubernetes object");
    let metadata: ObjectMeta =
        serde_path_to_error::deserialize(&object["metadata"]).context("its metadata is invalid")?;
    let mut metadata = serde_json::to_value(metadata)?;
    if let Some(fields) = metadata.as_object_mut() {
        fields.retain(|_, value| !matches!(value.to_string().as_str(), "{}" | "[]" | "\"\""));
    }
    object["metadata"] = metadata;
    drop_fractions_of_zero(&mut object);
    Ok(Manifest(object))
}

fn drop_fractions_of_zero(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_fractions_of_zero),
        Value::Object(fields) => fields.values_mut().for_each(drop_fractions_of_zero),
        Value::Number(number) => {
            if let Some(Ok(whole)) = number.to_string().strip_suffix(".0").map(str::parse::<i64>) {
                *value = whole.into();
            }
        }
        _ => {}
    }
}
