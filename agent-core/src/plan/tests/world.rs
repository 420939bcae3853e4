//! A stand-in for observing and executing, with none of an API server's own behaviour.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use kubework_api::options::ManifestOptions;
use kubework_api::{AppliedManifestWork, Manifest, ManifestWork, ResourceIdentifier, ResourceMeta};
use serde_json::{Value, json};

use crate::address::Address;
use crate::cache::Sighting;
use crate::inventory::Inventory;
use crate::memory::{History, Receipt};
use crate::object::Object;
use crate::observation::{Access, Blocker, Leaving, Listed, Observation, Target, Wish, Work};
use crate::plan::{Action, Next, ObjectStep, Plan, Purpose, RecordStep, RecordVerb, plan};
use crate::{Settings, report};

pub fn settings() -> Settings {
    Settings {
        cluster: "cluster".into(),
        hub_hash: "hub".into(),
        agent_id: "agent".into(),
        status_sync_interval: Duration::from_secs(10),
        eviction_grace_period: Duration::from_secs(60),
        feedback: Default::default(),
        workers: 1,
    }
}

pub fn id(name: &str) -> ResourceIdentifier {
    ResourceIdentifier::new("example.com", "widgets", "app", name)
}

/// A manifest of a kind whose health is that of its Ready and Stalled conditions.
pub fn widget(name: &str, value: u8, options: &[(&str, &str)]) -> Manifest {
    let annotations: Value =
        options.iter().map(|(key, value)| (format!("kubework.dev/{key}"), *value)).collect();
    let metadata = json!({"name": name, "namespace": "app", "annotations": annotations});
    Manifest(
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": {"value": value}}),
    )
}

#[derive(Default)]
pub struct World {
    pub now: Timestamp,
    pub work: Option<ManifestWork>,
    pub record: Option<AppliedManifestWork>,
    pub objects: BTreeMap<String, Value>,
    pub blocker: Option<Blocker>,
    pub hub_current_since: Option<Timestamp>,
    /// Given to new objects.
    pub first_status: Value,
    histories: BTreeMap<String, History>,
    uids: u32,
}

impl World {
    pub fn with(manifests: Vec<Manifest>) -> Self {
        let mut world =
            Self { work: Some(ManifestWork::new("work", Default::default())), ..Self::default() };
        world.edit(|work| work.spec.workload.manifests = manifests);
        world
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut ManifestWork)) {
        let work = self.work.as_mut().unwrap();
        change(work);
        *work.metadata.generation.get_or_insert(0) += 1;
    }

    pub fn annotate(&mut self, option: &str, value: &str) {
        let annotations = self.work.as_mut().unwrap().metadata.annotations.get_or_insert_default();
        annotations.insert(format!("kubework.dev/{option}"), value.into());
    }

    pub fn delete_work(&mut self) {
        self.edit(|work| work.metadata.deletion_timestamp = Some(Timestamp::UNIX_EPOCH.into()));
    }

    pub fn create(&mut self, mut object: Value) {
        self.uids += 1;
        object["metadata"]["uid"] = format!("uid-{}", self.uids).into();
        object["metadata"]["creationTimestamp"] = self.now.to_string().into();
        object["status"] = self.first_status.clone();
        self.objects.insert(object["metadata"]["name"].as_str().unwrap().to_owned(), object);
    }

    pub fn restart(&mut self) {
        self.histories.clear();
    }

    pub fn names(&self) -> Vec<&str> {
        self.objects.keys().map(String::as_str).collect()
    }

    /// Executes and reports, and gives the plan that found nothing more to do.
    pub fn settle(&mut self) -> Plan {
        let plan = (0..50)
            .map(|_| self.step())
            .find(|plan| matches!(plan.next, Next::Rest | Next::ListHub));
        let (plan, seen) = (plan.expect("the plan never comes to rest"), self.observe());
        self.histories.clear();
        if let (Some(stored), Some(work)) = (&mut self.work, &seen.work) {
            stored.status = Some(report::status(&settings(), &seen, work, &plan));
        }
        plan
    }

    pub fn step(&mut self) -> Plan {
        let plan = plan(&settings(), &self.observe());
        match plan.next.clone() {
            Next::Rest | Next::ListHub => {}
            Next::HoldWork(false) => self.work = None,
            Next::HoldWork(true) => {
                self.work.as_mut().unwrap().metadata.finalizers =
                    Some(vec![kubework_api::names::WORK_FINALIZER.into()]);
            }
            Next::Record(RecordStep { verb: RecordVerb::Delete, .. }) => self.record = None,
            Next::Record(RecordStep { mut record, .. }) => {
                record.metadata.uid = Some("record".into());
                record.metadata.creation_timestamp.get_or_insert(self.now.into());
                self.record = Some(*record);
            }
            Next::Objects(waves) => waves.into_iter().flatten().for_each(|step| self.write(step)),
        }
        plan
    }

    fn write(&mut self, step: ObjectStep) {
        let name = step.address.id.name;
        match step.action {
            Action::Delete(_) => drop(self.objects.remove(&name)),
            Action::Adjust(body) | Action::Mark(body) => drop(self.objects.insert(name, body)),
            Action::Apply(application) => {
                let created = application.existing.is_none();
                match created {
                    true => self.create(application.request.body),
                    false => drop(self.objects.insert(name.clone(), application.request.body)),
                }
                let receipt = Receipt {
                    stamp: application.stamp,
                    object: self.objects[&name].clone().into(),
                    created,
                };
                self.histories.entry(name).or_default().receipt = Some(receipt);
            }
        }
    }

    pub fn observe(&self) -> Observation {
        let mut seen = Observation {
            now: self.now,
            work: self.work.clone().map(|work| Work::new(work, None)),
            record: self.record.clone(),
            inventory: self.record.as_ref().map(Inventory::of).unwrap_or_default(),
            blocker: self.blocker.clone(),
            hub_current_since: self.hub_current_since,
            ..Observation::default()
        };
        let manifests = self.work.iter().flat_map(|work| &work.spec.workload.manifests);
        let options = |manifest: &Manifest| ManifestOptions::parse(manifest.annotations()).unwrap();
        let address = |name: &str| Address { id: id(name), version: "v1".into() };
        let live = |name: &str| {
            Ok(self.objects.get(name).map_or(Sighting::Absent(None), |live| {
                Sighting::Present(Object::from(live.clone()))
            }))
        };
        if let (Purpose::Maintain, Some(work)) = (Purpose::of(&settings(), &seen), &seen.work) {
            let listed = manifests.clone().enumerate().map(|(ordinal, manifest)| {
                let name = manifest.name();
                let target = Target {
                    address: address(name),
                    live: live(name),
                    wish: Wish::of(work, manifest, &id(name)),
                    access: Access::Granted,
                    rivals: Vec::new(),
                    history: self.histories.get(name).cloned().unwrap_or_default(),
                    was_found: false,
                    binds_late: false,
                };
                let meta = ResourceMeta {
                    resource: "widgets".into(),
                    ..Listed::meta_of(manifest, ordinal)
                };
                Listed { meta, options: options(manifest), target: Ok(target) }
            });
            seen.listed = listed.collect();
        }
        let recorded = seen.inventory.entries.keys().map(|id| id.name.as_str());
        let leaving = recorded
            .filter(|name| seen.listed.iter().all(|listed| listed.meta.name != *name))
            .map(|name| Leaving {
                address: address(name),
                live: live(name),
                options: manifests.clone().find(|manifest| manifest.name() == name).map(options),
                claim: None,
                shelters: false,
                bygone_owners: Vec::new(),
                containers: Vec::new(),
                history: History::default(),
            });
        seen.leaving = leaving.collect();
        seen
    }

    /// The work's condition as `Status Reason: message`.
    pub fn says(&self, type_: &str) -> String {
        let condition = self.work.as_ref().unwrap().current_condition(type_).unwrap();
        format!("{} {}: {}", condition.status, condition.reason, condition.message)
    }
}
