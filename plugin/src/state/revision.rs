//! A short name for what a work says, which is the same on every cluster that has been sent the same.

use kubework_api::secrets;
use kubework_rules::split::Key;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::hub::Work;

const SHOWN: usize = 7;

pub fn digest(value: &Value) -> String {
    hex::encode(&Sha256::digest(value.to_string())[..8])
}

/// The same in any order, and whatever revision of a Secret they name.
pub fn of_manifests(manifests: &[Value]) -> String {
    let one = |manifest: &Value| match secrets::Reference::of(manifest) {
        Some(reference) => digest(&json!([manifest["metadata"], manifest["type"], reference.name])),
        None => digest(manifest),
    };
    let mut all = Vec::from_iter(manifests.iter().map(|it| (Key::of_json(it), one(it))));
    all.sort();
    digest(&all.into_iter().map(|(_, digest)| digest).collect())
}

/// Of the spec.
pub fn of(work: &Work) -> String {
    let settings =
        work.json()["spec"].as_object().into_iter().flatten().filter(|(key, _)| *key != "workload");
    digest(&json!([Vec::from_iter(settings), of_manifests(work.manifests())]))[..SHOWN].to_owned()
}
