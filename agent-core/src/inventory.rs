//! What a record says about its work's objects.
//!
//! `status.appliedResources` lists the objects that exist, as every agent reads it. An annotation
//! adds the agent's own notes, and names objects before they are created, so that a crash in
//! between leaks nothing. Unlike status, it can be written together with the record itself.

use std::collections::BTreeMap;

use kubework_api::{AppliedManifestWork, AppliedResource, ResourceIdentifier};
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::object::Object;

/// The record's annotation that holds the notes.
pub const NOTES_ANNOTATION: &str = "kubework.dev/inventory";
const FORMAT: u32 = 1;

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
    /// Differences that were still there in the answer to that write, such as an unknown field
    /// that the server dropped or an image that a webhook rewrote. Writing again would not help.
    #[serde(skip_serializing_if = "is_default")]
    pub tolerated: Vec<Digest>,
    #[serde(skip_serializing_if = "is_default")]
    pub phase: i32,
    /// The object was there before the work.
    #[serde(skip_serializing_if = "is_default")]
    pub found: bool,
    /// Its Complete rule held when it was last seen.
    #[serde(skip_serializing_if = "is_default")]
    pub complete: bool,
    /// It is a Job that failed.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// One object of a work.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    pub version: String,
    /// `None` until the object has been seen to exist.
    pub uid: Option<String>,
    /// `None` for an object that only Open Cluster Management's agent has recorded.
    pub note: Option<Note>,
}

impl Entry {
    /// Whether this is the very object that was recorded, and not a later one with its name.
    pub fn is_of(&self, live: &Object) -> bool {
        self.uid.as_deref() == Some(live.uid())
    }

    /// Whether the work has written the object, and not only read it or been refused.
    pub fn was_written(&self) -> bool {
        self.note.as_ref().is_none_or(|note| note.stated.is_some())
    }
}

/// The last phase that a roll-out has got to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reached {
    /// Of the work's UID and generation.
    pub rollout: Digest,
    pub phase: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inventory {
    pub entries: BTreeMap<ResourceIdentifier, Entry>,
    pub reached: Option<Reached>,
    /// Of the work's labels when they were last copied to the record.
    pub labels: Option<Digest>,
}

#[derive(Default, Serialize, Deserialize)]
struct Notes {
    format: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reached: Option<Reached>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    labels: Option<Digest>,
    /// By `group/version/resource/namespace`, then by name.
    objects: BTreeMap<String, BTreeMap<String, Note>>,
}

impl Inventory {
    /// Reads a record. Notes that cannot be read are passed over; status is enough to go on from.
    pub fn of(record: &AppliedManifestWork) -> Self {
        let notes: Notes = notes_of(record)
            .and_then(|json| serde_json::from_str(json).ok())
            .filter(|notes: &Notes| notes.format == FORMAT)
            .unwrap_or_default();
        let mut entries = BTreeMap::<_, Entry>::new();
        for (collection, objects) in notes.objects {
            let parts: Vec<&str> = collection.split('/').collect();
            let [group, version, resource, namespace] = parts[..] else { continue };
            for (name, note) in objects {
                let entry = Entry { version: version.to_owned(), uid: None, note: Some(note) };
                entries.insert(ResourceIdentifier::new(group, resource, namespace, &name), entry);
            }
        }
        for applied in resources_of(record) {
            let entry = entries.entry(applied.identifier()).or_default();
            entry.version.clone_from(&applied.version);
            entry.uid = Some(applied.uid.clone()).filter(|uid| !uid.is_empty());
        }
        Self { entries, reached: notes.reached, labels: notes.labels }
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

    /// The value of the annotation.
    pub fn notes(&self) -> String {
        let mut notes = Notes {
            format: FORMAT,
            reached: self.reached.clone(),
            labels: self.labels,
            ..Notes::default()
        };
        for (id, entry) in &self.entries {
            let Some(note) = &entry.note else { continue };
            let collection = [&id.group, &entry.version, &id.resource, &id.namespace];
            let objects = notes.objects.entry(collection.map(String::as_str).join("/"));
            objects.or_default().insert(id.name.clone(), note.clone());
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
    use serde_json::json;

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
    fn damaged_notes_lose_no_listed_object() {
        let record = record("{not json");
        assert_eq!(Inventory::of(&record).resources(), resources_of(&record));
    }
}
