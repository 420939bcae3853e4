//! The revisions of TemplatedAddOns: the present ones, and the AddOnRevisions that keep the earlier.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use kube::api::{ListParams, Patch, PatchParams, PostParams};
use kube::{Api, Resource, ResourceExt};
use kubework_api::addon::{AddOnRevision, TemplatedAddOn, names};
use parking_lot::Mutex;
use serde_json::json;

use super::hub::{Hub, is_owned_by};
use super::write;
use crate::config;
use crate::template::Revision;

/// Besides those that a cluster still has.
const KEPT: usize = 10;

/// The UID, generation and resource version that a revision was taken from. A generation alone can come
/// twice, when the hub is restored from a backup.
type Source = (Option<String>, Option<i64>, Option<String>);

/// By add-on. A definition can be large, and is hashed or fetched once for all its clusters.
#[derive(Default)]
pub(super) struct Revisions {
    present: Mutex<HashMap<String, (Source, Arc<Revision>)>>,
    earlier: Mutex<HashMap<String, Vec<Arc<Revision>>>>,
}

impl Revisions {
    pub(super) fn present(&self, template: &TemplatedAddOn) -> Arc<Revision> {
        let source = (template.uid(), template.metadata.generation, template.resource_version());
        let (name, mut present) = (template.name_any(), self.present.lock());
        if present.get(&name).is_none_or(|(taken_from, _)| *taken_from != source) {
            let revision = Arc::new(Revision::of(template));
            let old = present.insert(name.clone(), (source, Arc::clone(&revision)));
            if old.is_none_or(|(_, old)| old.hash() != revision.hash()) {
                self.earlier.lock().remove(&name);
            }
        }
        Arc::clone(&present[&name].1)
    }

    pub(super) fn forget(&self, name: &str) {
        self.present.lock().remove(name);
        self.earlier.lock().remove(name);
    }
}

fn object_name(template: &TemplatedAddOn, hash: &str) -> String {
    format!("{}-{}", template.name_any(), Revision::name_of(hash))
}

/// A hub need not have the CRD, nor a program that serves templates the rights. Without them, a cluster
/// that waits keeps its works, and they cannot be rendered again.
fn unless_unavailable<T>(answer: kube::Result<T>) -> kube::Result<Option<T>> {
    match answer {
        Err(kube::Error::Api(status)) if [403, 404].contains(&status.code) => Ok(None),
        answer => answer.map(Some),
    }
}

/// The revision with this hash, if it is still known.
pub(super) async fn find(
    hub: &Hub,
    template: &TemplatedAddOn,
    hash: &str,
) -> Result<Option<Arc<Revision>>> {
    let name = template.name_any();
    let present = hub.revisions.present(template);
    let earlier = hub.revisions.earlier.lock().get(&name).cloned().unwrap_or_default();
    let known = [present].into_iter().chain(earlier).find(|it| it.hash() == hash);
    if known.is_some() || hash.is_empty() {
        return Ok(known);
    }
    let api = Api::<AddOnRevision>::all(hub.client.clone());
    let stored = unless_unavailable(api.get(&object_name(template, hash)).await)?;
    let revision =
        stored.map(|it| Arc::new(Revision::stored(it.spec))).filter(|it| it.hash() == hash);
    hub.revisions.earlier.lock().entry(name).or_default().extend(revision.clone());
    Ok(revision)
}

/// Makes the present revision the newest in the history, before any cluster has it, and drops the oldest.
pub(super) async fn record(
    hub: &Hub,
    template: &TemplatedAddOn,
    revision: &Revision,
) -> Result<()> {
    let (api, addon) = (Api::<AddOnRevision>::all(hub.client.clone()), template.name_any());
    let own = ListParams::default().labels(&format!("{}={addon}", names::NAME_LABEL));
    let Some(mut all) = unless_unavailable(api.list(&own).await)?.map(|it| it.items) else {
        tracing::warn!(addon, "AddOnRevisions cannot be listed, so no history is kept");
        return Ok(());
    };
    all.sort_by_key(|it| Reverse(it.spec.number));
    let name = object_name(template, revision.hash());
    if all.first().is_some_and(|it| it.name_any() == name && is_owned_by(it, template)) {
        return Ok(());
    }
    let mut entry = AddOnRevision::new(&name, revision.spec.clone());
    entry.spec.number = all.first().map_or(1, |it| it.spec.number + 1);
    entry.labels_mut().insert(names::NAME_LABEL.into(), addon.clone());
    entry.owner_references_mut().extend(template.controller_owner_ref(&()));
    let stored = match all.extract_if(.., |it| it.name_any() == name).next() {
        Some(_) => {
            let patch = json!({"metadata": {"ownerReferences": entry.owner_references()}, "spec": {"number": entry.spec.number}});
            api.patch(&name, &PatchParams::default(), &Patch::Merge(patch)).await
        }
        None => api.create(&PostParams::default(), &entry).await,
    };
    stored.context("cannot record the revision")?;

    let installations = hub.addons.by_index(&addon);
    let references = installations.iter().flat_map(|it| config::desired(config::references_of(it)));
    let in_use = HashSet::<_>::from_iter(references.map(|(_, hash)| object_name(template, hash)));
    for old in all.iter().skip(KEPT - 1).filter(|it| !in_use.contains(&it.name_any())) {
        write::delete(&api, old).await?;
    }
    Ok(())
}
