//! The Secrets on the hub that a work names.

use std::collections::BTreeMap;

use kubework_api::secrets::{KEY, Reference};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Path, Work};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline<'a> {
    #[serde(borrow)]
    workload: Workload<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Workload<'a> {
    #[serde(borrow)]
    manifests: Vec<&'a RawValue>,
}

/// The names of the Secrets that a work's agent would read for it, each with a manifest that names it. The
/// spec must be as an API server writes it, with no needless escapes.
pub fn references(work: &Work<'_>) -> BTreeMap<String, Path> {
    let mut all = BTreeMap::new();
    let outline =
        work.spec.contains(KEY).then(|| serde_json::from_str::<Outline<'_>>(work.spec).ok());
    let manifests = outline.flatten().unwrap_or_default().workload.manifests;
    for (index, json) in manifests.iter().enumerate().filter(|(_, json)| json.get().contains(KEY)) {
        let path = || work.carrier.spec_path().key("workload").key("manifests").index(index);
        let manifest = serde_json::from_str(json.get()).unwrap_or_default();
        all.extend(Reference::all_in(&manifest).map(|it| (it.name, path())));
    }
    all
}
