//! A set's WorkRevisions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use kubework_api::fleet::WorkRevision;
use kubework_api::fleet::names::{OWNER_SET_LABEL, REVISION_LABEL};
use kubework_api::fleet::options::SetOptions;
use serde::Deserialize;
use serde_json::json;

use super::super::requests::{object, owners, path_of};
use super::revision::Revision;
use super::works::Work;
use super::{Key, ReplicaSets, Set};

/// Besides those that a work still has.
const KEPT: usize = 10;

/// A WorkRevision without its template.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = WorkRevision)]
pub(super) struct Entry {
    metadata: ObjectMeta,
    spec: Spec,
}

#[derive(Clone, Debug, Deserialize)]
struct Spec {
    number: i64,
    #[serde(default)]
    options: BTreeMap<String, String>,
}

impl Entry {
    pub fn set(&self) -> Option<Key> {
        Some(Key::new(self.metadata.namespace.as_ref()?, self.labels().get(OWNER_SET_LABEL)?))
    }

    fn revision(&self) -> Option<&str> {
        self.labels().get(REVISION_LABEL).map(String::as_str)
    }

    fn secrets(&self) -> Vec<String> {
        SetOptions::parse(&self.spec.options).unwrap_or_default().secrets().cloned().collect()
    }
}

impl ReplicaSets {
    /// Makes the revision the newest in the set's history, before any work has it, and drops the oldest.
    pub(super) async fn record(
        &self,
        set: &Set,
        revision: &Revision,
        works: &[Arc<Work>],
    ) -> Result<()> {
        if self.revisions.is_absent() {
            return Ok(());
        }
        let (hub, key) = (&self.shared.hub, Key::of(set));
        let mut all = self.revisions.by_index(&key.to_string());
        all.sort_by_key(|it| Reverse(it.spec.number));
        // That of an earlier set of this name is about to be collected.
        let is_present = |it: &Entry| {
            it.revision() == Some(&revision.name)
                && it.owner_references().iter().any(|it| Some(&it.uid) == set.metadata.uid.as_ref())
        };
        if !all.first().is_some_and(|it| is_present(it)) {
            let name = format!("{}-{}", key.name, revision.name);
            let mut entry = object::<WorkRevision>(&key.namespace, &name);
            entry["metadata"]["labels"] =
                json!({OWNER_SET_LABEL: key.name, REVISION_LABEL: revision.name});
            entry["metadata"]["ownerReferences"] = owners(set);
            entry["spec"] = json!({"number": all.first().map_or(1, |it| it.spec.number + 1)});
            let request = async {
                if self.revisions.get(&key.namespace, &name).is_some() {
                    return hub
                        .patch(
                            super::super::requests::path::<WorkRevision>(&key.namespace, &name),
                            &entry,
                        )
                        .await;
                }
                (entry["spec"]["template"], entry["spec"]["options"]) =
                    (set.spec.manifest_work_template.to_json(), json!(revision.options));
                hub.create(&entry).await
            };
            self.queue.add(key.clone(), kubework_manager::controller::Priority::Urgent);
            return self
                .revisions
                .request(&key.namespace, &name, request)
                .await
                .context("cannot record the revision");
        }
        let is_unused = |it: &Arc<Entry>| works.iter().all(|work| work.revision() != it.revision());
        let old = Vec::from_iter(all.extract_if(KEPT.min(all.len()).., |it| is_unused(it)));
        let needed =
            BTreeSet::from_iter(all.iter().filter(|_| !old.is_empty()).flat_map(|it| it.secrets()));
        for entry in old {
            for name in entry.secrets().iter().filter(|it| !needed.contains(*it)) {
                if let Some(secret) = self.secret_of(set, name).await? {
                    hub.delete(path_of(&secret), json!({"uid": secret.uid()})).await?;
                }
            }
            self.revisions
                .request(
                    &key.namespace,
                    &entry.name_any(),
                    hub.delete(path_of(&*entry), json!({"uid": entry.uid()})),
                )
                .await?;
        }
        Ok(())
    }
}
