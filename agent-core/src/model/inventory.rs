//! What a record says about its work's objects.
//!
//! `status.appliedResources` lists the objects that exist, as every agent reads it. An annotation
//! adds the agent's own notes, and names objects before they are created, so that a crash in
//! between leaks nothing. Unlike status, it can be written together with the record itself.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kubework_api::{AppliedManifestWork, AppliedResource, ResourceIdentifier};
use kubework_rules::retention::holds;
use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::object::Object;
use super::shape::Shape;
use super::words::clipped;

/// The record's annotation that holds the notes.
pub const NOTES_ANNOTATION: &str = "kubework.dev/inventory";
const FORMAT: u32 = 1;
/// An object's annotations hold 256 KiB, and this much of that may go to `fields` and `warnings`.
/// What is left holds the rest of the notes on some 1,500 objects.
const ROOM_FOR_DETAIL: usize = 96 * 1024;
const SHORTEST_WARNING: usize = 40;

/// What the agent must remember of an object across restarts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    /// Of the statement that was last written, or that the object is about to be created from.
    #[serde(skip_serializing_if = "is_default")]
    pub stated: Option<Digest>,
    /// Of the field manager and the other works' manifests that the write took into account.
    #[serde(skip_serializing_if = "is_default")]
    pub setting: Option<Digest>,
    /// The fields of that statement. `None` on a record of the first release, or one that is full.
    #[serde(skip_serializing_if = "is_default")]
    pub fields: Option<Shape>,
    /// Differences that were still there in the answer to that write, such as an unknown field
    /// that the server dropped or an image that a webhook rewrote. Writing again would not help, until
    /// the kind's schema or the cluster's admission changes.
    #[serde(skip_serializing_if = "is_default")]
    pub tolerated: Vec<Digest>,
    /// The version of its CRD under which those were tolerated.
    #[serde(skip_serializing_if = "is_default")]
    pub schema: Option<Digest>,
    /// What the server warned of in that answer.
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    /// The places where a controller put its addition back after a repair.
    #[serde(rename = "putBack", skip_serializing_if = "is_default")]
    pub put_back: Vec<Digest>,
    /// Of an adopted object: which of its former owners' fields are more than defaults.
    #[serde(skip_serializing_if = "is_default")]
    pub probed: Option<Probed>,
    /// Its manifest leaves its replicas to an autoscaler.
    #[serde(skip_serializing_if = "is_default")]
    pub autoscaled: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub phase: i32,
    /// The object was there before the work.
    #[serde(skip_serializing_if = "is_default")]
    pub found: bool,
    /// No write is noted yet, but one is under way, or another work may hand it over at any time.
    #[serde(skip_serializing_if = "is_default")]
    pub claimed: bool,
    /// Its Complete rule held when it was last seen.
    #[serde(skip_serializing_if = "is_default")]
    pub complete: bool,
    /// The run of a Job that `complete` speaks of.
    #[serde(skip_serializing_if = "is_default")]
    pub run: Option<Digest>,
    /// It is a Job that failed.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: bool,
}

/// What a dry run without others' additions showed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probed {
    /// Of the statement and the additions that were asked about.
    pub of: Digest,
    /// The places of those that did not come back as defaults.
    pub real: Vec<Digest>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What is due for an object, where the spec alone no longer tells.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Due {
    /// A spec has kept it, and the agent has yet to let go of it.
    Release,
    /// An edit has dropped it.
    Prune,
    /// It left the spec when the generation went back, and has the grace period of an eviction.
    Evict,
    /// It is another work's Namespace or CRD, with this UID, to be deleted once no work uses it.
    Deferred(String),
}

/// One object of a work.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    pub version: String,
    /// `None` until the object has been seen to exist.
    pub uid: Option<String>,
    /// `None` for an object that only Open Cluster Management's agent has recorded.
    pub note: Option<Note>,
    pub due: Option<Due>,
}

impl Entry {
    /// Whether this is the very object that was recorded, and not a later one with its name.
    pub fn is_of(&self, live: &Object) -> bool {
        self.uid.as_deref() == Some(live.uid())
    }

    /// Whether the work has written or claimed the object, and not only read it or been refused.
    pub fn was_written(&self) -> bool {
        self.note.as_ref().is_none_or(|note| note.stated.is_some() || note.claimed)
    }

    /// Whether the object has been seen to exist, by this work or by one that passed it on.
    pub fn is_known(&self) -> bool {
        self.uid.is_some() || self.due.is_some()
    }

    pub fn is_deferred(&self) -> bool {
        matches!(self.due, Some(Due::Deferred(_)))
    }
}

/// The last phase that a roll-out has got to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reached {
    /// Of the work's UID and generation.
    pub rollout: Digest,
    pub phase: i32,
}

/// When the work's generation was seen to have gone back, and to which.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rewind {
    pub generation: i64,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inventory {
    pub entries: BTreeMap<ResourceIdentifier, Entry>,
    pub reached: Option<Reached>,
    /// Of the work's labels when they were last copied to the record.
    pub labels: Option<Digest>,
    /// A generation that listed every entry with nothing due. `None` for the first.
    pub generation: Option<i64>,
    pub rewind: Option<Rewind>,
    /// Of the name of the cluster whose work has that generation.
    pub cluster: Option<Digest>,
}

/// By `group/version/resource/namespace`, then by name.
type ByObject<T> = BTreeMap<String, BTreeMap<String, T>>;

#[derive(Default, Serialize, Deserialize)]
struct Notes {
    format: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reached: Option<Reached>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    labels: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    generation: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rewind: Option<Rewind>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cluster: Option<Digest>,
    objects: ByObject<Note>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    due: ByObject<Due>,
}

/// Each object's identifier, version and value.
fn flattened<T>(nested: ByObject<T>) -> impl Iterator<Item = (ResourceIdentifier, String, T)> {
    nested.into_iter().flat_map(|(collection, objects)| {
        objects.into_iter().filter_map(move |(name, value)| {
            let [group, version, resource, namespace] = Vec::from_iter(collection.split('/'))[..]
            else {
                return None;
            };
            let id = ResourceIdentifier::new(group, resource, namespace, &name);
            Some((id, version.to_owned(), value))
        })
    })
}

impl Inventory {
    /// Reads a record. Notes that cannot be read are passed over; status is enough to go on from.
    pub fn of(record: &AppliedManifestWork) -> Self {
        let notes: Notes = notes_of(record)
            .and_then(|json| serde_json::from_str(json).ok())
            .filter(|notes: &Notes| notes.format == FORMAT)
            .unwrap_or_default();
        let mut entries = BTreeMap::<_, Entry>::new();
        for (id, version, note) in flattened(notes.objects) {
            entries.insert(id, Entry { version, note: Some(note), ..Entry::default() });
        }
        for (id, version, due) in flattened(notes.due) {
            entries.entry(id).or_insert(Entry { version, ..Entry::default() }).due = Some(due);
        }
        for applied in resources_of(record) {
            let entry = entries.entry(applied.identifier()).or_default();
            entry.version.clone_from(&applied.version);
            entry.uid = Some(applied.uid.clone()).filter(|uid| !uid.is_empty());
        }
        let Notes { reached, labels, generation, rewind, cluster, .. } = notes;
        Self { entries, reached, labels, generation, rewind, cluster }
    }

    /// Whether the work has written, or is about to, an object in this Namespace or CRD.
    pub fn has_written_in(&self, holder: &ResourceIdentifier) -> bool {
        self.entries.iter().any(|(id, entry)| holds(holder, id) && entry.was_written())
    }

    /// The value of `status.appliedResources`.
    pub fn resources(&self) -> Vec<AppliedResource> {
        let existing = self.entries.iter().filter_map(|(id, entry)| {
            Some(AppliedResource {
                uid: entry.uid.clone()?,
                group: id.group.clone(),
                version: entry.version.clone(),
                resource: id.resource.clone(),
                namespace: id.namespace.clone(),
                name: id.name.clone(),
            })
        });
        let mut resources: Vec<_> = existing.collect();
        resources.sort();
        resources
    }

    /// Makes room, first by cutting warnings short and then by doing without the largest `fields`.
    pub fn fit(&mut self) {
        let size = |note: &Note| {
            note.fields.as_ref().map_or(0, Shape::size)
                + note.warnings.iter().map(String::len).sum::<usize>()
        };
        let mut notes =
            Vec::from_iter(self.entries.values_mut().filter_map(|entry| entry.note.as_mut()));
        if notes.iter().map(|note| size(note)).sum::<usize>() <= ROOM_FOR_DETAIL {
            return;
        }
        for note in &mut notes {
            note.warnings =
                note.warnings.drain(..).take(1).map(|it| clipped(it, SHORTEST_WARNING)).collect();
        }
        notes.sort_by_key(|note| size(note));
        let mut used = 0;
        for note in notes {
            used += size(note);
            note.fields.take_if(|_| used > ROOM_FOR_DETAIL);
        }
    }

    /// The value of the annotation.
    pub fn notes(&self) -> String {
        let mut notes = Notes {
            format: FORMAT,
            reached: self.reached.clone(),
            labels: self.labels,
            generation: self.generation,
            rewind: self.rewind,
            cluster: self.cluster,
            ..Notes::default()
        };
        for (id, entry) in &self.entries {
            let collection = || {
                [&id.group, &entry.version, &id.resource, &id.namespace].map(|it| &**it).join("/")
            };
            if let Some(note) = &entry.note {
                notes
                    .objects
                    .entry(collection())
                    .or_default()
                    .insert(id.name.clone(), note.clone());
            }
            if let Some(due) = &entry.due {
                notes.due.entry(collection()).or_default().insert(id.name.clone(), due.clone());
            }
        }
        serde_json::to_string(&notes).unwrap_or_default()
    }
}

pub fn notes_of(record: &AppliedManifestWork) -> Option<&str> {
    record.metadata.annotations.as_ref()?.get(NOTES_ANNOTATION).map(String::as_str)
}

pub fn resources_of(record: &AppliedManifestWork) -> &[AppliedResource] {
    record.status.as_ref().map_or(&[], |status| &status.applied_resources)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Every later release must read this.
    const FORMAT_1: &str = r#"{"format":1,"reached":{"rollout":7,"phase":2},"labels":8,"objects":{"/v1/namespaces/":{"shop":{"stated":1,"found":true}},"batch/v1/jobs/shop":{"migrate":{"stated":2,"setting":3,"tolerated":[4],"phase":-1,"complete":true,"failed":true}}}}"#;

    fn record(notes: &str) -> AppliedManifestWork {
        serde_json::from_value(json!({
            "metadata": {"annotations": {NOTES_ANNOTATION: notes}},
            "spec": {"hubHash": "h", "manifestWorkName": "w"},
            "status": {"appliedResources": [
                {"version": "v1", "resource": "namespaces", "name": "shop", "uid": "u1"},
                {"group": "apps", "version": "v1", "resource": "deployments", "namespace": "shop", "name": "web", "uid": "u2"},
            ]},
        }))
        .unwrap()
    }

    #[test]
    fn format_1_opens_whole() {
        let record = record(FORMAT_1);
        let inventory = Inventory::of(&record);
        let job = &inventory.entries[&ResourceIdentifier::new("batch", "jobs", "shop", "migrate")];
        assert_eq!((job.uid.as_ref(), job.note.as_ref().unwrap().phase), (None, -1));
        assert_eq!(inventory.notes(), FORMAT_1);
        assert_eq!(inventory.resources(), resources_of(&record));
    }

    #[test]
    fn the_optional_keys_open_whole() {
        let notes = r#"{"format":1,"generation":3,"rewind":{"generation":3,"at":"2026-01-01T00:00:00Z"},"objects":{},"due":{"/v1/namespaces/":{"a":{"deferred":"u"},"b":"evict","c":"prune","shop":"release"}}}"#;
        let inventory = Inventory::of(&record(notes));
        assert!(
            inventory.entries[&ResourceIdentifier::new("", "namespaces", "", "a")].is_deferred()
        );
        assert_eq!(inventory.notes(), notes);
    }

    #[test]
    fn a_full_record_does_without_its_largest_details() {
        let mut inventory = Inventory::default();
        for number in 0..1500 {
            let data = Value::from_iter((0..number / 10).map(|key| (key.to_string(), "")));
            let (fields, warnings) =
                (Some(Shape::of(&json!({"data": data}))), vec!["w".repeat(250); 3]);
            let note =
                Note { stated: Some(Digest::of(&number)), fields, warnings, ..Note::default() };
            let id =
                ResourceIdentifier::new("", "configmaps", "shop", &format!("settings-{number:04}"));
            inventory.entries.insert(id, Entry { note: Some(note), ..Entry::default() });
        }
        inventory.fit();
        let notes = Vec::from_iter(inventory.entries.values().flat_map(|entry| &entry.note));
        assert!(
            notes[0].fields.is_some()
                && notes[1499].fields.is_none()
                && !notes[1499].warnings.is_empty()
        );
        assert!(inventory.notes().len() < 256 * 1024, "{}", inventory.notes().len());
    }

    #[test]
    fn damaged_notes_lose_no_listed_object() {
        let record = record("{not json");
        assert_eq!(Inventory::of(&record).resources(), resources_of(&record));
    }
}
