//! A hub, a spoke and an agent between them that can be stopped after any write.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kubework_api::names::{FIELD_MANAGER, WORK_FINALIZER};
use kubework_api::{AppliedManifestWork, Manifest, ManifestWork, ResourceIdentifier, record_name};
use kubework_rules::retention::holds;
use serde_json::{Value, json};

use super::spoke::{Refusal, Spoke};
use crate::model::backoff::later;
use crate::model::history::{Failure, History};
use crate::model::listing::ObjectName;
use crate::model::object::Object;
use crate::model::observation::Observation;
use crate::model::work::spec_digest;
use crate::plan::Edits;
use crate::plan::{Action, Departure, Next, ObjectStep, OwnerChange, Plan, plan};
use crate::{Settings, report};

/// The work of tests that have only one.
pub const WORK: &str = "work";
pub const GRACE: Duration = Duration::from_secs(100_000);

pub fn id(name: &str) -> ResourceIdentifier {
    ResourceIdentifier::new("example.com", "widgets", "app", name)
}

pub fn manifest(api_version: &str, kind: &str, namespace: &str, name: &str) -> Manifest {
    let metadata = json!({"namespace": namespace, "name": name});
    Manifest(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}))
}

pub fn namespace(name: &str) -> Manifest {
    manifest("v1", "Namespace", "", name)
}

pub fn widget_crd() -> Manifest {
    let mut crd =
        manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "widgets.example.com");
    let names = json!({"kind": "Widget", "plural": "widgets"});
    crd.0["spec"] = json!({"group": "example.com", "scope": "Namespaced", "names": names});
    crd
}

pub fn with_options(mut manifest: Manifest, options: &[(&str, &str)]) -> Manifest {
    for (key, value) in options {
        manifest.0["metadata"]["annotations"][format!("kubework.dev/{key}")] = (*value).into();
    }
    manifest
}

/// A manifest of a kind whose health is that of its Ready and Stalled conditions.
pub fn widget(name: &str, value: u8, options: &[(&str, &str)]) -> Manifest {
    let mut widget = with_options(manifest("example.com/v1", "Widget", "app", name), options);
    widget.0["spec"] = json!({"value": value});
    widget
}

/// What the agent has in mind about one work.
#[derive(Clone, Default)]
pub struct Mind {
    pub histories: HashMap<ResourceIdentifier, History>,
    pub retained: Vec<String>,
    pub spec_since: Timestamp,
    /// It has read or written objects, and so guesses no more.
    pub has_looked: bool,
    /// The rest of a plan, and what that was made from.
    under_way: Option<(Arc<Observation>, VecDeque<ObjectStep>)>,
}

/// An object that the agent has deleted.
#[derive(Clone, Debug)]
pub struct Deletion {
    pub work: String,
    pub id: ResourceIdentifier,
    pub live: Object,
    /// What it held at that moment.
    pub contents: Vec<(ResourceIdentifier, Object)>,
    /// The hub at that moment.
    pub works: BTreeMap<String, ManifestWork>,
}

#[derive(Clone)]
pub struct World {
    pub settings: Settings,
    pub now: Timestamp,
    pub works: BTreeMap<String, ManifestWork>,
    pub spoke: Spoke,
    pub hub_current_since: Option<Timestamp>,
    pub executors_are_allowed: bool,
    /// A finalizer is seen to only while an object of this kind lasts, if one is named.
    pub operator: Option<&'static str>,
    pub deletions: Vec<Deletion>,
    /// How many plans the agent has made and steps it has taken.
    pub steps: u64,
    pub(super) minds: BTreeMap<String, Mind>,
    pub(super) edits: Edits,
    pub(super) last_deletion: Timestamp,
}

impl World {
    pub fn new() -> Self {
        let settings = Settings {
            cluster: "cluster".into(),
            hub_hash: "hub".into(),
            agent_id: "agent".into(),
            status_sync_interval: Duration::from_secs(10),
            eviction_grace_period: GRACE,
            feedback: Default::default(),
            workers: 1,
        };
        let now = Timestamp::UNIX_EPOCH;
        Self {
            settings,
            now,
            works: BTreeMap::new(),
            spoke: Spoke::default(),
            hub_current_since: Some(now),
            executors_are_allowed: true,
            operator: None,
            deletions: Vec::new(),
            steps: 0,
            minds: BTreeMap::new(),
            edits: Edits::default(),
            last_deletion: now,
        }
    }

    /// One work, on a spoke that is ready for widgets.
    pub fn with(manifests: Vec<Manifest>) -> Self {
        let mut world = Self::new();
        [namespace("app"), widget_crd()].into_iter().for_each(|it| world.create_by_hand(it));
        world.edit(WORK, |work| work.spec.workload.manifests = manifests);
        world
    }

    pub fn create_by_hand(&mut self, manifest: Manifest) {
        let _ = self.spoke.create(manifest.0, "kubectl", self.now);
    }

    /// Puts a work on the hub as it is, or takes one off.
    pub fn put(&mut self, name: &str, new: Option<ManifestWork>) {
        let old = self.works.remove(name);
        if old.as_ref().map(spec_digest) != new.as_ref().map(spec_digest) {
            let manifests = old.iter().chain(&new).flat_map(|work| &work.spec.workload.manifests);
            let named =
                |it: &Manifest| ObjectName::new(it.group(), it.kind(), it.namespace(), it.name());
            self.edits.add(manifests.map(named).map(Arc::new).collect());
            let mind = self.minds.entry(name.to_owned()).or_default();
            (mind.spec_since, mind.retained) = (self.now, Vec::new());
        }
        self.works.extend(new.map(|new| (name.to_owned(), new)));
    }

    /// The work as an edit would leave it.
    pub fn edited(&self, name: &str, change: impl FnOnce(&mut ManifestWork)) -> ManifestWork {
        let old = self.works.get(name);
        let mut work = old.cloned().unwrap_or_else(|| ManifestWork::new(name, Default::default()));
        work.metadata.uid.get_or_insert(format!("work-{}", self.edits.count()));
        change(&mut work);
        let is_new_spec = old.is_none_or(|old| old.spec != work.spec);
        *work.metadata.generation.get_or_insert(0) += i64::from(is_new_spec);
        work
    }

    pub fn edit(&mut self, name: &str, change: impl FnOnce(&mut ManifestWork)) {
        self.put(name, Some(self.edited(name, change)));
    }

    pub fn annotate(&mut self, name: &str, option: &str, value: &str) {
        self.edit(name, |work| {
            let annotations = work.metadata.annotations.get_or_insert_default();
            annotations.insert(format!("kubework.dev/{option}"), value.into());
        });
    }

    pub fn delete(&mut self, name: &str) {
        let mut work = self.works.get(name).filter(|it| it.metadata.finalizers.is_some()).cloned();
        if let Some(metadata) = work.as_mut().map(|work| &mut work.metadata)
            && metadata.deletion_timestamp.is_none()
        {
            metadata.deletion_timestamp = Some(self.now.into());
            *metadata.generation.get_or_insert(0) += 1;
            self.last_deletion = self.now;
        }
        self.put(name, work);
    }

    /// Ends the agent. A write that it had sent still lands, and then its standby takes over.
    pub fn fail_over(&mut self) {
        let busy = self.minds.iter().filter(|(_, mind)| mind.under_way.is_some());
        Vec::from_iter(busy.map(|(name, _)| name.clone()))
            .iter()
            .for_each(|it| _ = self.advance(it));
        self.restart();
    }

    pub fn restart(&mut self) {
        let blank = Mind { spec_since: self.now, ..Mind::default() };
        self.minds.values_mut().for_each(|mind| *mind = blank.clone());
    }

    pub fn wait(&mut self, time: Duration) {
        self.now = later(self.now, time);
    }

    pub fn record(&self, work: &str) -> Option<&AppliedManifestWork> {
        self.spoke.records.get(&record_name(&self.settings.hub_hash, work))
    }

    /// The names of the works and of the records' works.
    pub fn keys(&self) -> Vec<String> {
        let recorded = self.spoke.records.values().map(|record| &record.spec.manifest_work_name);
        Vec::from_iter(BTreeSet::from_iter(self.works.keys().chain(recorded).cloned()))
    }

    /// The names of the widgets.
    pub fn names(&self) -> Vec<&str> {
        self.spoke
            .objects
            .keys()
            .filter(|it| it.resource == "widgets")
            .map(|it| &*it.name)
            .collect()
    }

    pub fn plan(&self, work: &str) -> Plan {
        plan(&self.settings, &self.observe(work))
    }

    /// Makes one plan or one write for a work. At rest, it reports and gives `false`.
    pub fn advance(&mut self, name: &str) -> bool {
        self.steps += 1;
        let mind = self.minds.entry(name.to_owned()).or_default();
        if let Some((seen, mut steps)) = mind.under_way.take()
            && let Some(step) = steps.pop_front()
        {
            if !self.edits.outdate(&step, &seen, self.works.get(name).map(spec_digest)) {
                (mind.under_way, mind.has_looked) = (Some((seen, steps)), true);
                self.write(name, step);
            }
            return true;
        }
        let seen = self.observe(name);
        let mut plan = plan(&self.settings, &seen);
        let mind = self.minds.entry(name.to_owned()).or_default();
        match std::mem::take(&mut plan.next) {
            Next::HoldWork(false) => self.put(name, None),
            Next::HoldWork(true) => {
                self.works.get_mut(name).unwrap().metadata.finalizers =
                    Some(vec![WORK_FINALIZER.into()]);
            }
            Next::Record(step) | Next::OtherRecord(step) => self.spoke.write_record(step, self.now),
            Next::Objects(waves) => mind.under_way = Some((seen.into(), waves.concat().into())),
            Next::ListHub => self.hub_current_since = Some(self.now),
            Next::Rest if seen.has_guesses => mind.has_looked = true,
            Next::Rest => {
                mind.histories.values_mut().for_each(|history| history.receipt = None);
                if let (Some(stored), Some(work)) = (self.works.get_mut(name), &seen.work) {
                    let status = Some(report::status(&self.settings, &seen, work, &plan));
                    return std::mem::replace(&mut stored.status, status) != stored.status;
                }
                return false;
            }
        }
        true
    }

    fn write(&mut self, work: &str, step: ObjectStep) {
        let (id, mind) = (step.address.id, self.minds.get_mut(work).unwrap());
        let history = mind.histories.entry(id.clone()).or_default();
        let result = match step.action.clone() {
            Action::Delete(version) => {
                let objects = self.spoke.objects.clone();
                self.spoke.delete(&id, &version).map(|()| {
                    let (live, work) = (objects[&id].clone(), work.to_owned());
                    let contents = objects.into_iter().filter(|(it, _)| holds(&id, it)).collect();
                    let works = self.works.clone();
                    self.deletions.push(Deletion { work, id: id.clone(), live, contents, works });
                })
            }
            Action::Adjust(body) | Action::Mark(body) => self.spoke.update(&id, body).map(drop),
            Action::Share(change) => {
                let written = self.spoke.update(&id, OwnerChange::body(&change.live, [&*change]));
                written.map(|it| history.take_receipt(&step.action, it, Vec::new(), self.now))
            }
            Action::Prepare(request) => self.spoke.update(&id, request.body).map(drop),
            Action::Probe(_) => {
                history.probe = Some((step.attempt, None));
                Ok(())
            }
            Action::Apply(application) => {
                let body = application.request.body.clone();
                let written = match application.existing {
                    None => self.spoke.create(body, FIELD_MANAGER, self.now),
                    Some(_) => self.spoke.update(&id, body),
                };
                written
                    .map(|object| history.take_receipt(&step.action, object, Vec::new(), self.now))
            }
        };
        let failure = (result == Err(Refusal::NoHolder)).then(|| Failure {
            attempt: step.attempt,
            message: "it has no namespace".to_owned(),
            is_conflict: false,
            may_pass: false,
            failures: 1,
            retry_at: later(self.now, Duration::from_secs(1)),
        });
        history.set_failure(&step.action, failure);
        if let (Some(Departure::Retained(why)), Ok(())) = (step.departure, result) {
            mind.retained.push(format!("{id} stays: {why}"));
        }
    }

    pub fn run_controllers(&mut self) -> bool {
        let runs = |spoke: &Spoke, _: &Object| {
            self.operator.is_none_or(|kind| spoke.objects.values().any(|it| it["kind"] == kind))
        };
        self.spoke.run_controllers(self.now, runs)
    }

    /// Runs the agent and the cluster's controllers for as long as they have anything to do now.
    pub fn run(&mut self) -> bool {
        let mut round = || {
            let busy = self
                .keys()
                .iter()
                .map(|key| (0..100).take_while(|_| self.advance(key)).count())
                .max();
            self.run_controllers() | (busy > Some(0))
        };
        let rounds = (0..100).take_while(|_| round()).count();
        assert!(rounds < 100, "the world never comes to rest");
        rounds > 0
    }

    /// Runs them through every short wait too.
    pub fn settle(&mut self) {
        self.run();
        for _ in 0..20 {
            let before = self.spoke.objects.clone();
            self.wait(Duration::from_secs(4));
            self.run();
            if before == self.spoke.objects {
                return;
            }
        }
        panic!("the spoke never stops changing");
    }

    /// A work's condition as `Status Reason: message`, if it has that.
    pub fn says(&self, work: &str, type_: &str) -> String {
        let condition = self.works[work].current_condition(type_);
        condition
            .map(|it| format!("{} {}: {}", it.status, it.reason, it.message))
            .unwrap_or_default()
    }

    pub fn set_status(&mut self, widget: &str, status: Value) {
        self.spoke.change(&id(widget), |live| live["status"] = status);
        self.run();
    }
}
