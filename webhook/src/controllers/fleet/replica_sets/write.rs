//! Taking a plan's steps, in an order in which any request may be the last.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use kubework_api::fleet::names::{SECRETS_PENDING, SPEC_DIGEST, UPDATED_AT};
use kubework_api::fleet::options::COPIED_KEYS;
use kubework_api::options::ADOPT;
use kubework_api::{ManifestWork, parts};
use kubework_rules::split;
use kubework_rules::template::Digest;
use serde_json::{Value, json};

use super::super::requests::{Answer, object, path};
use super::labels::Edits;
use super::plan::{Act, Step, Target};
use super::revision::Revision;
use super::secrets::Data;
use super::works::Work;
use super::{Key, ReplicaSets, Set};

/// One cluster's work cannot be written until someone acts.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Refused(pub String);

pub(super) struct Writer<'a> {
    pub sets: &'a ReplicaSets,
    pub set: &'a Set,
    pub revision: &'a Revision,
    /// That of the Secrets which the template names.
    pub data: Vec<Data>,
}

impl Writer<'_> {
    pub async fn take(&self, Step { cluster, act }: &Step) -> Result<()> {
        match act {
            Act::Write(target) => self.write(cluster, target).await,
            Act::Relabel { work, marks, is_as_stated } => {
                let [labels, annotations] =
                    marks.edits(Some(work), is_as_stated.then_some(&self.revision.name));
                let metadata = json!({"resourceVersion": work.resource_version, "labels": labels, "annotations": annotations});
                self.sets.patch(work, &json!({"metadata": metadata})).await.map(drop)
            }
            Act::Delete(work) => self.sets.delete(work).await,
        }
    }

    async fn write(&self, cluster: &str, target: &Target) -> Result<()> {
        let specs = self.revision.template.render(target.record.as_deref()).map_err(Refused)?;
        let standing = BTreeMap::from_iter(
            target.existing.iter().filter(|it| !it.is_deleting).map(|it| (it.number, it)),
        );
        let has_parts = specs.len() > 1 || target.existing.iter().any(|it| it.number > 0);
        if has_parts && standing.values().any(|it| it.judgement.is_of_other_agent) {
            self.refuse_moves(&standing, &specs).await?;
        }
        // New data goes first, so that no pod starts with the old. The mark has it seen to if the rest does not follow.
        let first = standing.get(&0);
        let has_secrets =
            !self.data.is_empty() || first.is_some_and(|it| it.has_secrets || it.awaits_secrets);
        if let Some(first) = first.filter(|_| has_secrets) {
            self.sets.annotate(first, SECRETS_PENDING, Some("true")).await?;
            self.copy_secrets(first).await?;
        }
        // A new part comes before the old ones lose its objects. The agent waits while their annotations differ.
        let mut order = Vec::from_iter(&specs);
        order.sort_by_key(|(number, _)| standing.contains_key(number));
        for (number, spec) in order {
            let mut edits = self.edits(target, standing.get(number).map(|it| &***it), has_parts);
            edits[1].insert(
                SECRETS_PENDING.to_owned(),
                (has_secrets && *number == 0).then(|| "true".to_owned()),
            );
            self.write_part(cluster, target, *number, spec, edits).await?;
        }
        for surplus in
            standing.iter().filter(|(number, _)| !specs.contains_key(number)).map(|(_, it)| it)
        {
            self.retire(surplus, &specs[&0]).await?;
        }
        if has_secrets {
            let written = self.sets.cached(cluster, &target.name).context("the work has gone")?;
            if first.is_none() {
                self.copy_secrets(&written).await?;
            }
            self.prune_secrets(&written).await?;
            self.sets.annotate(&written, SECRETS_PENDING, None).await?;
        }
        let (set, revision) = (Key::of(self.set), &self.revision.name);
        tracing::debug!(%set, cluster, revision, "wrote a work");
        Ok(())
    }

    fn edits(&self, target: &Target, old: Option<&Work>, has_parts: bool) -> [Edits; 2] {
        let [mut labels, mut annotations] = target.marks.edits(old, Some(&self.revision.name));
        annotations.extend(
            COPIED_KEYS
                .iter()
                .map(|key| ((*key).to_owned(), self.revision.options.get(*key).cloned())),
        );
        labels.extend(
            has_parts.then(|| (parts::LABEL.to_owned(), Some(parts::label_value(&target.name)))),
        );
        let sent_with = || {
            let numbers = BTreeSet::from_iter(target.stored.values().copied());
            parts::annotation(
                &Digest::of(&json!([target.digest.to_string(), numbers])).to_string(),
                numbers,
            )
        };
        annotations.insert(parts::ANNOTATION.to_owned(), has_parts.then(sent_with));
        // A taint's time has whole seconds, and a cluster that was offline already must not seem to have gone because of this.
        let offline = target
            .record
            .as_ref()
            .and_then(|it| it.offline_since())
            .map(|it| it + Duration::from_secs(1));
        annotations.insert(
            UPDATED_AT.to_owned(),
            Some(format!("{:.3}", Timestamp::now().max(offline.unwrap_or_default()))),
        );
        [labels, annotations]
    }

    async fn write_part(
        &self,
        cluster: &str,
        target: &Target,
        number: usize,
        spec: &Value,
        [labels, mut annotations]: [Edits; 2],
    ) -> Result<()> {
        let (name, digest) =
            (parts::name(&target.name, target.stored[&number]), target.wanted[&number]);
        let planned = target.existing.iter().find(|it| *it.name == name);
        let latest = |planned: &Arc<Work>| {
            self.sets.cached(cluster, &name).filter(|it| it.uid == planned.uid && !it.is_deleting)
        };
        let old =
            planned.map(|it| latest(it).context("the work was deleted meanwhile")).transpose()?;
        let generation = old.as_ref().map_or(1, |it| it.generation + i64::from(it.spec != digest));
        annotations.insert(SPEC_DIGEST.to_owned(), Some(format!("{digest}@{generation}")));

        let Some(old) = old else {
            let mut work = object::<ManifestWork>(cluster, &name);
            for (field, edits) in [("labels", labels), ("annotations", annotations)] {
                work["metadata"][field] =
                    edits.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
            }
            work["spec"] = spec.clone();
            return self
                .sets
                .through_cache(cluster, &name, self.sets.shared.hub.create(&work))
                .await
                .map(drop);
        };
        let mut patch = vec![
            add("/metadata/resourceVersion", json!(old.resource_version)),
            add("/spec", spec.clone()),
        ];
        patch.extend((!old.has_annotations).then(|| add("/metadata/annotations", json!({}))));
        patch.extend(operations("labels", labels).chain(operations("annotations", annotations)));
        match self.sets.patch(&old, &patch.into()).await? {
            Some(stored) if stored != generation => {
                self.sets.annotate(&old, SPEC_DIGEST, Some(&format!("{digest}@{stored}"))).await
            }
            _ => Ok(()),
        }
    }

    /// What becomes of the objects of a part that goes is for the new revision to say.
    async fn retire(&self, part: &Work, spec: &Value) -> Result<()> {
        let mut patch = vec![
            add("/metadata/uid", json!(part.uid)),
            add("/spec/deleteOption", spec["deleteOption"].clone()),
        ];
        patch.extend(operations(
            "annotations",
            [(ADOPT.to_owned(), self.revision.options.get(ADOPT).cloned())].into(),
        ));
        self.sets.patch(part, &patch.into()).await?;
        self.sets.delete(part).await
    }

    /// Open Cluster Management's agent knows nothing of parts, and deletes an object that leaves one.
    async fn refuse_moves(
        &self,
        standing: &BTreeMap<usize, &Arc<Work>>,
        specs: &BTreeMap<usize, Value>,
    ) -> Result<()> {
        let keys = |spec: &Value| {
            BTreeSet::from_iter(
                spec["workload"]["manifests"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(split::Key::of_json),
            )
        };
        for (number, part) in standing {
            let Some(json) = self.sets.shared.hub.get(part.path()).await? else { continue };
            let old = serde_json::from_slice::<Value>(&json)?["spec"].take();
            let has_moves = specs
                .iter()
                .any(|(other, spec)| other != number && !keys(spec).is_disjoint(&keys(&old)));
            if has_moves
                || (!specs.contains_key(number) && old["deleteOption"] != specs[&0]["deleteOption"])
            {
                let why = format!(
                    "objects would leave {} that must stay, and Open Cluster Management's agent would delete them",
                    part.name
                );
                return Err(Refused(why).into());
            }
        }
        Ok(())
    }
}

fn add(path: &str, value: Value) -> Value {
    json!({"op": "add", "path": path, "value": value})
}

/// A JSON patch cannot remove what is not there, so that is added first.
fn operations(field: &str, edits: Edits) -> impl Iterator<Item = Value> {
    edits.into_iter().flat_map(move |(key, value)| {
        let path = format!("/metadata/{field}/{}", key.replace('~', "~0").replace('/', "~1"));
        let removal = value.is_none().then(|| json!({"op": "remove", "path": path}));
        [add(&path, value.unwrap_or_default().into())].into_iter().chain(removal)
    })
}

impl ReplicaSets {
    fn cached(&self, cluster: &str, name: &str) -> Option<Arc<Work>> {
        self.works.get(&self.works.key(cluster, name))
    }

    /// Gives the generation in the answer.
    async fn through_cache(
        &self,
        cluster: &str,
        name: &str,
        request: impl Future<Output = Answer>,
    ) -> Result<Option<i64>> {
        #[derive(serde::Deserialize)]
        struct Head {
            metadata: Metadata,
        }
        #[derive(serde::Deserialize)]
        struct Metadata {
            generation: Option<i64>,
        }
        let mut generation = None;
        let noted = async {
            let answer = request.await?;
            generation = answer
                .as_deref()
                .map(serde_json::from_slice::<Head>)
                .transpose()?
                .and_then(|it| it.metadata.generation);
            anyhow::Ok(answer)
        };
        self.works.request(&self.works.key(cluster, name), noted).await?;
        Ok(generation)
    }

    async fn patch(&self, work: &Work, patch: &Value) -> Result<Option<i64>> {
        self.through_cache(&work.cluster, &work.name, self.shared.hub.patch(work.path(), patch))
            .await
    }

    async fn annotate(&self, work: &Work, key: &str, value: Option<&str>) -> Result<()> {
        self.patch(work, &json!({"metadata": {"uid": work.uid, "annotations": {key: value}}}))
            .await
            .map(drop)
    }

    /// Deletes a work as it was seen, so not one that has since been taken out of the set.
    pub(super) async fn delete(&self, work: &Work) -> Result<()> {
        let version = self
            .cached(&work.cluster, &work.name)
            .filter(|it| it.set() == work.set())
            .map(|it| it.resource_version.clone());
        let seen = json!({"uid": work.uid, "resourceVersion": version.as_ref().unwrap_or(&work.resource_version)});
        self.through_cache(&work.cluster, &work.name, self.shared.hub.delete(work.path(), seen))
            .await
            .map(drop)
    }

    /// A write that failed may have arrived all the same, and then its cluster holds a slot.
    pub(super) async fn read_unsure(
        &self,
        set: &Set,
        unsure: &mut BTreeSet<(String, String)>,
    ) -> Result<()> {
        while let Some((cluster, name)) = unsure.first() {
            let read = async {
                let json = self.shared.hub.get(path::<ManifestWork>(cluster, name)).await?;
                let owner = json.as_deref().map(Work::read).transpose()?.and_then(|it| it.set());
                anyhow::Ok(json.filter(|_| owner.is_some()))
            };
            self.through_cache(cluster, name, read)
                .await
                .with_context(|| format!("cannot read a work of {}", Key::of(set)))?;
            unsure.pop_first();
        }
        Ok(())
    }
}
