//! A spoke with as much of Kubernetes as retention rests on: preconditions, finalizers, the
//! deletion of Namespaces and CRDs, default accounts and a garbage collector.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kubework_api::{AppliedManifestWork, Manifest, ResourceIdentifier};
use kubework_rules::kinds::{Catalog, built_in};
use kubework_rules::retention::{holders_of, holds, is_holder};
use serde_json::{Value, json};

use crate::model::object::{Object, items};
use crate::plan::{RecordStep, RecordVerb, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Conflict,
    NoHolder,
}

#[derive(Clone, Default)]
pub struct Spoke {
    pub objects: BTreeMap<ResourceIdentifier, Object>,
    pub records: BTreeMap<String, AppliedManifestWork>,
    /// Given to new objects.
    pub first_status: Value,
    /// What the garbage collector has deleted.
    pub collected: Vec<ResourceIdentifier>,
    revision: u64,
}

pub fn id_of(manifest: &Value) -> ResourceIdentifier {
    Catalog::default().identify(&Manifest(manifest.clone())).identifier
}

impl Spoke {
    fn next_revision(&mut self) -> String {
        self.revision += 1;
        self.revision.to_string()
    }

    pub fn lasting(&self, id: &ResourceIdentifier) -> Option<&Object> {
        self.objects.get(id).filter(|live| !live.is_terminating())
    }

    pub fn serves(&self, manifest: &Manifest) -> bool {
        let defines = |crd: &Object| crd.defines(manifest.group(), manifest.kind());
        built_in(manifest.group(), manifest.kind()).is_some() || self.objects.values().any(defines)
    }

    pub fn create(
        &mut self,
        mut body: Value,
        manager: &str,
        now: Timestamp,
    ) -> Result<Object, Refusal> {
        let id = id_of(&body);
        let is_custom = built_in(&id.group, body["kind"].as_str().unwrap()).is_none();
        let mut needed = holders_of(&id).filter(|holder| is_custom || holder.group.is_empty());
        if needed.any(|holder| self.lasting(&holder).is_none()) {
            return Err(Refusal::NoHolder);
        }
        if self.objects.contains_key(&id) {
            return Err(Refusal::Conflict);
        }
        body["metadata"]["uid"] = format!("uid-{}", self.revision).into();
        body["metadata"]["creationTimestamp"] = now.to_string().into();
        body["metadata"]["managedFields"] = json!([{"manager": manager}]);
        body["status"] = match is_holder(&id) {
            true => {
                json!({"phase": "Active", "conditions": [{"type": "Established", "status": "True"}]})
            }
            false => self.first_status.clone(),
        };
        Ok(self.store(id, body))
    }

    pub fn update(&mut self, id: &ResourceIdentifier, mut body: Value) -> Result<Object, Refusal> {
        let is_current =
            |live: &&Object| body["metadata"]["resourceVersion"] == live.resource_version();
        let live = self.objects.get(id).filter(is_current).ok_or(Refusal::Conflict)?;
        body["metadata"]["managedFields"] = live["metadata"]["managedFields"].clone();
        Ok(self.store(id.clone(), body))
    }

    /// Changes an object, if it is there, as someone other than the agent.
    pub fn change(&mut self, id: &ResourceIdentifier, change: impl FnOnce(&mut Value)) {
        if let Some(mut body) = self.objects.get(id).map(|live| (**live).clone()) {
            change(&mut body);
            self.store(id.clone(), body);
        }
    }

    fn store(&mut self, id: ResourceIdentifier, mut body: Value) -> Object {
        body["metadata"]["resourceVersion"] = self.next_revision().into();
        self.objects.entry(id).insert_entry(body.into()).get().clone()
    }

    pub fn delete(&mut self, id: &ResourceIdentifier, version: &Version) -> Result<(), Refusal> {
        self.objects
            .get(id)
            .filter(|live| Version::of(live) == *version)
            .ok_or(Refusal::Conflict)?;
        self.remove(id);
        Ok(())
    }

    pub fn remove(&mut self, id: &ResourceIdentifier) {
        let Some(live) = self.lasting(id) else { return };
        if is_holder(id) || !items(&live["metadata"]["finalizers"]).is_empty() {
            self.change(id, |live| {
                live["metadata"]["deletionTimestamp"] = "1970-01-01T00:00:00Z".into()
            });
        } else {
            self.objects.remove(id);
        }
    }

    pub fn write_record(&mut self, RecordStep { verb, record }: RecordStep, now: Timestamp) {
        let (mut new, name) = (*record.clone(), record.metadata.name.unwrap());
        let old = self.records.get(&name).cloned();
        assert_eq!(
            old.as_ref().and_then(|it| it.metadata.resource_version.clone()),
            new.metadata.resource_version
        );
        match (verb, old) {
            (RecordVerb::Update, Some(old)) => new.status = old.status,
            (RecordVerb::UpdateStatus, Some(old)) => new.metadata = old.metadata,
            (RecordVerb::Delete, _) => new.metadata.deletion_timestamp = Some(now.into()),
            _ => {
                new.metadata.uid = Some(format!("record-{}", self.revision));
                new.metadata.creation_timestamp = Some(now.into());
            }
        }
        new.metadata.resource_version = Some(self.next_revision());
        let is_free = new.metadata.finalizers.as_ref().is_none_or(Vec::is_empty);
        match is_free && new.metadata.deletion_timestamp.is_some() {
            true => self.records.remove(&name),
            false => self.records.insert(name, new),
        };
    }

    /// Lets the cluster's own controllers do one round, and tells whether they did anything.
    /// `finalizes` says whose finalizers are seen to.
    pub fn run_controllers(
        &mut self,
        now: Timestamp,
        finalizes: impl Fn(&Self, &Object) -> bool,
    ) -> bool {
        let before = (self.revision, self.objects.len());
        for (id, live) in self.objects.clone() {
            let owners = live.owners();
            let exists = |uid: &String| {
                self.records.values().any(|it| it.metadata.uid.as_ref() == Some(uid))
            };
            if live.is_terminating() {
                let inside =
                    Vec::from_iter(self.objects.keys().filter(|it| holds(&id, it)).cloned());
                inside.iter().for_each(|object| self.remove(object));
                if inside.is_empty() && (is_holder(&id) || finalizes(self, &live)) {
                    self.objects.remove(&id);
                }
            } else if !owners.is_empty() && !owners.iter().any(|owner| exists(&owner.uid)) {
                self.remove(&id);
                self.collected.push(id);
            } else if id.resource == "namespaces" {
                let metadata = json!({"namespace": id.name, "name": "default"});
                let account =
                    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata});
                let _ = self.create(account, "kube-controller-manager", now);
            }
        }
        before != (self.revision, self.objects.len())
    }
}
