//! What is kept of the sets' works. It is the same few hundred bytes, whatever their manifests.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use kube::api::ObjectMeta;
use kubework_api::ManifestWork;
use kubework_api::fleet::names::{
    COPIED_LABELS, DECISION_GROUP, REVISION_LABEL, SECRETS_PENDING, SPEC_DIGEST, UPDATED_AT,
};
use kubework_api::names::REPLICA_SET_LABEL;
use kubework_api::parts::Part;
use kubework_api::secrets::BY_REFERENCE_ANNOTATION;
use kubework_manager::controller::{Change, Index, Origin, Priority, Queue};
use kubework_rules::template::{self, Digest};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::super::requests::path;
use super::Key;
use super::judge::{self, Judgement};
use super::revision::options_digest;

#[derive(Debug)]
pub(super) struct Work {
    pub cluster: Box<str>,
    pub name: Box<str>,
    pub uid: Box<str>,
    pub resource_version: Box<str>,
    pub generation: i64,
    pub is_deleting: bool,
    /// As in a selector. A map would take more than all the rest.
    labels: Box<str>,
    pub has_annotations: bool,
    pub copied_labels: Box<str>,
    pub group: Box<str>,
    pub part: Option<Box<Part>>,
    /// Which of the template's parts it is.
    pub number: usize,
    pub created: Timestamp,
    pub spec: Digest,
    pub options: Digest,
    pub has_secrets: bool,
    pub awaits_secrets: bool,
    pub written: Timestamp,
    pub judgement: Judgement,
}

impl Work {
    pub fn read(json: &[u8]) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Outline<'a> {
            metadata: ObjectMeta,
            #[serde(borrow)]
            spec: Option<&'a RawValue>,
            #[serde(borrow)]
            status: Option<&'a RawValue>,
        }
        let Outline { metadata, spec, status } = serde_json::from_slice(json)?;
        let [spec, status] = [spec, status].map(|raw| raw.map_or("{}", RawValue::get));
        let annotation = |key| {
            metadata.annotations.as_ref().and_then(|all| all.get(key)).map_or("", String::as_str)
        };
        let generation = metadata.generation.unwrap_or_default();
        // The annotation spares parsing the spec, and covers what another webhook has added to it.
        let stated =
            annotation(SPEC_DIGEST).split_once('@').filter(|(_, of)| of.parse() == Ok(generation));
        let digest = match stated.and_then(|(digest, _)| Digest::parse(digest)) {
            Some(digest) => digest,
            None => Digest::of_spec(&serde_json::from_str(spec)?),
        };
        let created = metadata.creation_timestamp.as_ref().map(|it| it.0);
        let written = annotation(UPDATED_AT).parse().ok().or(created).unwrap_or_default();
        let labels = metadata.labels.iter().flatten().map(|(key, value)| format!("{key}={value}"));
        let text = |field: &Option<String>| field.as_deref().unwrap_or_default().into();
        Ok(Self {
            cluster: text(&metadata.namespace),
            name: text(&metadata.name),
            uid: text(&metadata.uid),
            resource_version: text(&metadata.resource_version),
            generation,
            is_deleting: metadata.deletion_timestamp.is_some(),
            labels: Vec::from_iter(labels).join(",").into(),
            has_annotations: metadata.annotations.is_some(),
            copied_labels: annotation(COPIED_LABELS).into(),
            group: annotation(DECISION_GROUP).into(),
            part: Part::of(&metadata).map(Box::new),
            number: template::part_number(&metadata),
            created: created.unwrap_or_default(),
            spec: digest,
            options: options_digest(metadata.annotations.iter().flatten()),
            has_secrets: annotation(BY_REFERENCE_ANNOTATION) == "true",
            awaits_secrets: !annotation(SECRETS_PENDING).is_empty(),
            written,
            judgement: judge::judge(&metadata, spec, status, written),
        })
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.split(',').find_map(|label| label.strip_prefix(key)?.strip_prefix('='))
    }

    pub fn revision(&self) -> Option<&str> {
        self.label(REVISION_LABEL)
    }

    pub fn set(&self) -> Option<Key> {
        self.label(REPLICA_SET_LABEL)?
            .split_once('.')
            .map(|(namespace, name)| Key::new(namespace, name))
    }

    /// The name of the whole work, if this is a part.
    pub fn whole(&self) -> &str {
        self.part.as_ref().map_or(&self.name, |part| &part.whole)
    }

    /// The number in its name.
    pub fn stored_number(&self) -> usize {
        self.part.as_ref().map_or(0, |part| part.number)
    }

    pub fn path(&self) -> String {
        path::<ManifestWork>(&self.cluster, &self.name)
    }
}

/// Each set's works, by cluster and name.
pub(super) struct Works {
    by_set: Mutex<HashMap<Key, ByKey>>,
    queue: Arc<Queue<Key>>,
}

type ByKey = BTreeMap<Arc<str>, Arc<Work>>;

impl Works {
    pub fn new(queue: Arc<Queue<Key>>) -> Self {
        Self { by_set: Mutex::default(), queue }
    }

    pub fn of_set(&self, set: &Key) -> Vec<Arc<Work>> {
        self.by_set.lock().get(set).into_iter().flat_map(BTreeMap::values).cloned().collect()
    }

    pub fn enqueue_sets_on(&self, cluster: &str) {
        let prefix = Arc::<str>::from(format!("{cluster}/"));
        for (set, works) in self.by_set.lock().iter() {
            if works
                .range(Arc::clone(&prefix)..)
                .next()
                .is_some_and(|(key, _)| key.starts_with(&*prefix))
            {
                self.queue.add(set.clone(), Priority::Urgent);
            }
        }
    }
}

impl Index for Works {
    type Item = Work;

    fn read(json: &[u8]) -> serde_json::Result<Work> {
        Work::read(json)
    }

    fn changed(&self, changes: Vec<Change<Work>>) {
        let mut by_set = self.by_set.lock();
        for Change { key, old, new, origin, .. } in changes {
            let [left, joined] = [&old, &new].map(|work| work.as_deref().and_then(Work::set));
            if let Some(set) = left.as_ref().filter(|_| left != joined)
                && by_set
                    .get_mut(set)
                    .is_some_and(|works| works.remove(&key).is_some() && works.is_empty())
            {
                by_set.remove(set);
            }
            if let Some((set, work)) = joined.clone().zip(new) {
                by_set.entry(set).or_default().insert(key, work);
            }
            if origin != Origin::Own {
                left.into_iter()
                    .chain(joined)
                    .for_each(|set| self.queue.add(set, Priority::Urgent));
            }
        }
    }
}
