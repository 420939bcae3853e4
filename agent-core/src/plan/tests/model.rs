//! Random edits to several works, landing between any two of the agent's writes.
//!
//! `KUBEWORK_MODEL_STEPS` says how many plans and writes to run, and `KUBEWORK_MODEL_SEED` where
//! to start.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use fastrand::Rng;
use kubework_api::options::PREFIX;
use kubework_api::{
    DeleteOption, Manifest, ManifestConfig, ManifestWork, PropagationPolicy, ResourceIdentifier,
    SelectivelyOrphans, ServiceAccountRef, UpdateStrategyType,
};
use kubework_rules::retention::preview::{Edit, predict};
use kubework_rules::retention::{Verdict, holders_of};
use serde_json::json;

use super::oracle::{Oracle, manifest_of};
use super::spoke::id_of;
use super::*;
use crate::model::inventory::Inventory;
use crate::plan::{Next, RecordStep, RecordVerb};

const WORKS: [&str; 3] = ["p", "q", "r"];

fn universe() -> Vec<Manifest> {
    let mut held = manifest("example.com/v1", "Widget", "b", "w");
    held.0["metadata"]["finalizers"] = ["example.com/hold"].as_slice().into();
    let maps = [("a", "x"), ("a", "y"), ("b", "x"), ("kube-system", "x")];
    let maps = maps.map(|(namespace, name)| manifest("v1", "ConfigMap", namespace, name));
    let holders = [namespace("a"), namespace("b"), namespace("kube-system"), widget_crd()];
    holders
        .into_iter()
        .chain(maps)
        .chain([held, manifest("v1", "ServiceAccount", "a", "default")])
        .collect()
}

/// Each run has a random choice of these, since most of them hide what the others would show.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Feature {
    Orphans,
    ReadOnly,
    Adopt,
    Phases,
    Suspension,
    Dependencies,
    Executors,
    HandEdits,
    Outages,
}

/// What one command does to the hub: each work's next form, or `None` to delete it.
type Command = Vec<(&'static str, Option<ManifestWork>)>;

#[derive(Clone)]
struct Run {
    rng: Rng,
    world: World,
    oracle: Oracle,
    features: Vec<Feature>,
    backup: BTreeMap<String, ManifestWork>,
    /// The spoke has changed in a way that status may not show yet.
    is_disturbed: bool,
    story: Vec<String>,
}

#[derive(Debug, Default)]
struct Tally {
    steps: u64,
    /// Predictions that were checked: to stay, to go, and on a condition.
    predictions: [u64; 3],
}

impl Run {
    fn new(seed: u64) -> Self {
        use Feature::*;
        let (mut rng, mut world) = (Rng::with_seed(seed), World::new());
        let all = [
            Orphans,
            ReadOnly,
            Adopt,
            Phases,
            Suspension,
            Dependencies,
            Executors,
            HandEdits,
            Outages,
        ];
        let features = Vec::from_iter(all.into_iter().filter(|_| rng.u8(..5) < 2));
        world.create_by_hand(namespace("kube-system"));
        let story = vec![format!("seed {seed}: {features:?}")];
        Self {
            rng,
            world,
            oracle: Oracle::default(),
            features,
            backup: BTreeMap::new(),
            is_disturbed: false,
            story,
        }
    }

    fn has(&mut self, feature: Feature) -> bool {
        self.features.contains(&feature) && self.rng.bool()
    }

    fn pick<T: Clone>(&mut self, from: &[T]) -> T {
        from[self.rng.usize(..from.len())].clone()
    }

    /// A few changes to one work.
    fn edit(&mut self, name: &'static str) -> ManifestWork {
        let world = self.world.clone();
        world.edited(name, |work| (0..self.rng.usize(1..4)).for_each(|_| self.change(work)))
    }

    fn change(&mut self, work: &mut ManifestWork) {
        let any = self.pick(&universe());
        let listed = self.rng.choice(&work.spec.workload.manifests).unwrap_or(&any).clone();
        let (id, spec) = (id_of(&listed.0), &mut work.spec);
        let mut annotate = |option: &str, value: &str| {
            let annotations = work.metadata.annotations.get_or_insert_default();
            annotations.insert(format!("kubework.dev/{option}"), value.into());
        };
        match self.rng.u8(..14) {
            0 | 1 if self.has(Feature::Orphans) => {
                use PropagationPolicy::*;
                let propagation_policy =
                    self.pick(&[Foreground, Orphan, SelectivelyOrphan, SelectivelyOrphan]);
                let selectively_orphans = Some(SelectivelyOrphans { orphaning_rules: vec![id] });
                spec.delete_option = Some(DeleteOption {
                    propagation_policy,
                    selectively_orphans,
                    ..Default::default()
                });
            }
            2 | 3 if self.has(Feature::ReadOnly) => {
                let update_strategy = Some(
                    self.pick(&[
                        UpdateStrategyType::ReadOnly,
                        UpdateStrategyType::ReadOnly,
                        UpdateStrategyType::CreateOnly,
                    ])
                    .into(),
                );
                spec.manifest_configs = vec![ManifestConfig {
                    resource_identifier: id,
                    update_strategy,
                    ..Default::default()
                }];
            }
            4 if self.has(Feature::Adopt) => {
                annotate("adopt", self.pick(&["always", "keep", "never", "Keep"]))
            }
            5 | 6 if self.has(Feature::Suspension) => {
                annotate("suspend", self.pick(&["true", "false"]))
            }
            7 if self.has(Feature::Dependencies) => {
                annotate("depends-on", self.pick(&["p", "q", "r", ""]))
            }
            8 if self.has(Feature::Executors) => {
                let account = ServiceAccountRef { namespace: "a".into(), name: "a".into() };
                spec.executor = spec.executor.is_none().then(|| account.into());
            }
            9..12 => {
                spec.workload.manifests.retain(|it| id_of(&it.0) != id);
                if self.rng.bool() {
                    (spec.delete_option, spec.manifest_configs) = (None, Vec::new());
                }
            }
            _ => {
                let mut options = Vec::new();
                options
                    .extend(self.has(Feature::Phases).then(|| ("phase", self.pick(&["-1", "1"]))));
                options.extend(
                    self.has(Feature::Adopt)
                        .then(|| ("adopt", self.pick(&["always", "keep", "never"]))),
                );
                spec.workload.manifests.retain(|it| id_of(&it.0) != id_of(&any.0));
                spec.workload.manifests.push(with_options(any, &options));
            }
        }
    }

    fn command(&mut self) -> Command {
        let (deletes, mut names) = (self.rng.u8(..6) == 0, WORKS);
        self.rng.shuffle(&mut names);
        let count = self.pick(&[1, 1, 2, 3]);
        let is_open = |name: &&str| match self.world.works.get(*name) {
            Some(work) => work.metadata.deletion_timestamp.is_none(),
            None => !deletes,
        };
        let names = Vec::from_iter(names.into_iter().filter(is_open).take(count));
        names.into_iter().map(|name| (name, (!deletes).then(|| self.edit(name)))).collect()
    }

    fn carry_out(&mut self, command: &Command) {
        for (name, next) in command {
            self.story
                .push(format!("{name}: {}", next.as_ref().map_or("delete".to_owned(), brief)));
            match next {
                Some(work) => self.world.put(name, Some(work.clone())),
                None => self.world.delete(name),
            }
        }
        self.note_specs();
    }

    fn note_specs(&mut self) {
        self.oracle
            .note_specs(&self.world, &Vec::from_iter(universe().iter().map(|it| id_of(&it.0))));
        self.oracle.check(&mut self.world);
    }

    /// Lets the works and the controllers take turns at random.
    fn shuffle(&mut self, turns: usize) {
        for _ in 0..turns {
            let has_acted =
                match self.rng.choice(self.world.keys()).filter(|_| self.rng.u8(..8) > 0) {
                    Some(work) => self.world.advance(&work),
                    None => self.world.run_controllers(),
                };
            if has_acted {
                self.oracle.check(&mut self.world);
            }
        }
    }

    fn settle(&mut self) {
        self.shuffle(20);
        self.world.settle();
        self.oracle.check(&mut self.world);
        self.is_disturbed = false;
    }

    fn resume_and_settle(&mut self) {
        self.settle();
        let is_suspended = |it: &ManifestWork| {
            it.annotation_pairs().any(|it| it == ("kubework.dev/suspend", "true"))
        };
        let suspended = Vec::from_iter(
            self.world
                .works
                .iter()
                .filter(|(_, it)| is_suspended(it))
                .map(|(name, _)| name.clone()),
        );
        if !suspended.is_empty() {
            suspended.iter().for_each(|name| self.world.annotate(name, "suspend", "false"));
            self.settle();
        }
    }

    /// Whether a status claims to be current, although the spoke has moved on.
    fn is_status_behind(&self) -> bool {
        let is_behind = |name: &str| self.world.clone().advance(name);
        self.world
            .works
            .iter()
            .any(|(name, it)| it.current_condition("Ready").is_some() && is_behind(name))
    }

    /// Whether a record has an object that its work does not list.
    fn is_leaving(&self, id: &ResourceIdentifier) -> bool {
        self.world.keys().iter().any(|name| {
            let has_it = |it| Inventory::of(it).entries.contains_key(id);
            let work =
                self.world.works.get(name).filter(|it| it.metadata.deletion_timestamp.is_none());
            self.world.record(name).is_some_and(has_it)
                && work.is_none_or(|it| manifest_of(it, id).is_none())
        })
    }

    /// Compares a command's preview with what then happens, in copies of the world.
    fn check_preview(&mut self, command: &Command, tally: &mut Tally) {
        let works = &self.world.works;
        let mut edits =
            Vec::from_iter(command.iter().map(|(name, next)| match (works.get(*name), next) {
                (Some(old), Some(new)) => Edit::Update { old, new },
                (None, Some(new)) => Edit::None(new),
                (_, None) => Edit::Delete(&works[*name]),
            }));
        let others = works.iter().filter(|(name, _)| command.iter().all(|(it, _)| it != name));
        edits.extend(others.map(|(_, work)| Edit::None(work)));
        let predictions = predict(&edits).into_iter().zip(command);
        let predictions = Vec::from_iter(
            predictions.flat_map(|(all, (name, _))| all.into_iter().map(move |it| (name, it))),
        );
        if predictions.is_empty() || self.is_disturbed || self.is_status_behind() {
            return;
        }
        let (mut without, mut with) = (self.clone(), self.clone());
        with.carry_out(command);
        [&mut without, &mut with].into_iter().for_each(|run| run.resume_and_settle());
        tally.steps += without.world.steps + with.world.steps - 2 * self.world.steps;
        for (work, prediction) in predictions {
            let id = &prediction.object;
            let uid = |run: &Self| run.world.spoke.lasting(id).map(|live| live.uid().to_owned());
            // Earlier commands may have doomed it.
            if uid(self).is_none() || uid(&without) != uid(self) {
                continue;
            }
            let is_doomed = || holders_of(id).chain([id.clone()]).any(|it| self.is_leaving(&it));
            let (kind, is_true) = match prediction.verdict {
                Verdict::Keep(_) => (0, uid(&with) == uid(self) || is_doomed()),
                Verdict::Delete => (1, uid(&with) != uid(self) || with.is_leaving(id)),
                _ => (2, true),
            };
            tally.predictions[kind] += 1;
            if !is_true {
                self.story = with.story;
                panic!("{work} was told {prediction:?}");
            }
        }
    }

    fn disturb(&mut self) {
        let (any, work) = (self.pick(&universe()), self.pick(&WORKS));
        let id = id_of(&any.0);
        let what = match self.rng.u8(..9) {
            0 | 1 if self.features.contains(&Feature::HandEdits) => {
                self.oracle.may_be_refused(&id);
                self.world.create_by_hand(any);
                format!("someone creates {id}")
            }
            2 if self.has(Feature::HandEdits) && id.name != "kube-system" => {
                self.world.spoke.remove(&id);
                format!("someone deletes {id}")
            }
            3 if self.features.contains(&Feature::Executors) => {
                self.world.executors_are_allowed ^= true;
                format!("executors are allowed: {}", self.world.executors_are_allowed)
            }
            4 if self.has(Feature::Outages) => {
                self.world.put(work, None);
                self.oracle.forget_orphans();
                format!("{work} vanishes")
            }
            5 if self.has(Feature::Outages)
                && self.world.record(work).is_some()
                && self.rng.bool() =>
            {
                let record = Box::new(self.world.record(work).unwrap().clone());
                self.world
                    .spoke
                    .write_record(RecordStep { verb: RecordVerb::Delete, record }, self.world.now);
                self.world.restart();
                self.oracle.has_lost_notes = true;
                format!("someone deletes the record of {work}")
            }
            6 => {
                self.backup = self.world.works.clone();
                self.backup.retain(|_, work| work.metadata.deletion_timestamp.is_none());
                return;
            }
            7 if self.has(Feature::Outages) => return self.restore(),
            _ => {
                self.world.fail_over();
                self.oracle.check(&mut self.world);
                return self.story.push("the standby takes over".to_owned());
            }
        };
        self.story.push(what);
        self.is_disturbed = true;
    }

    /// A hub that goes back to its backup costs nothing that its works had, for the grace period.
    fn restore(&mut self) {
        self.resume_and_settle();
        self.story.push(format!("restore {:?}", Vec::from_iter(self.backup.values().map(brief))));
        let is_behind = |(name, old): (&String, &ManifestWork)| {
            self.world.works.get(name).is_some_and(|it| it.metadata.uid == old.metadata.uid)
        };
        if !self.backup.iter().all(is_behind) {
            return;
        }
        let is_listed = |id: &ResourceIdentifier| {
            self.world.works.values().any(|it| manifest_of(it, id).is_some())
        };
        let before = Vec::from_iter(
            self.world
                .spoke
                .objects
                .clone()
                .into_iter()
                .filter(|(id, it)| is_listed(id) && !it.owners().is_empty()),
        );
        WORKS.iter().for_each(|name| self.world.put(name, self.backup.get(*name).cloned()));
        self.oracle.forget_orphans();
        self.note_specs();
        self.settle();
        for (id, live) in before {
            assert_eq!(
                self.world.spoke.lasting(&id).map(|it| it.uid()),
                Some(live.uid()),
                "the restore cost {id}"
            );
        }
    }

    /// At rest, a restart changes nothing, and a plain work is as it says.
    fn check_rest(&mut self) {
        let mut restarted = self.world.clone();
        restarted.restart();
        restarted.settle();
        assert!(restarted.spoke.objects == self.world.spoke.objects, "a restart writes");
        for (name, work) in &self.world.works {
            assert!(matches!(self.world.plan(name).next, Next::Rest | Next::Objects(_)));
            let is_applied = work.current_condition("Ready").is_some_and(|it| it.is_true());
            for manifest in work.spec.workload.manifests.iter().filter(|_| is_applied) {
                assert!(
                    self.world.spoke.lasting(&id_of(&manifest.0)).is_some(),
                    "{name} is not ready"
                );
            }
        }
    }

    fn play(&mut self, tally: &mut Tally) {
        for _ in 0..self.rng.usize(4..30) {
            let command = self.command();
            self.check_preview(&command, tally);
            self.carry_out(&command);
            self.world.wait(Duration::from_secs(1));
            match self.rng.u8(..8) {
                0..3 => {
                    self.story.push("all settles".to_owned());
                    self.settle();
                }
                3 | 4 => self.disturb(),
                _ => {}
            }
            let turns = self.rng.usize(..25);
            self.story.push(format!("{turns} turns"));
            self.shuffle(turns);
        }
        self.settle();
        self.check_rest();
        let mut names = WORKS;
        self.rng.shuffle(&mut names);
        for name in names {
            self.carry_out(&vec![(name, None)]);
            if self.rng.bool() { self.settle() } else { self.shuffle(10) }
        }
        // An eviction starts when the agent first misses the work.
        for _ in 0..2 {
            self.settle();
            self.world.wait(GRACE);
        }
        self.settle();
        self.oracle.check_nothing_is_left(&self.world);
        tally.steps += self.world.steps;
    }
}

fn brief(work: &ManifestWork) -> String {
    let options = |pairs: &mut dyn Iterator<Item = (&str, &str)>| -> String {
        pairs.map(|(key, value)| format!(" {}={value}", key.trim_start_matches(PREFIX))).collect()
    };
    let object = |it: &Manifest| format!("{}{}", id_of(&it.0), options(&mut it.annotations()));
    let mut parts = Vec::from_iter(work.spec.workload.manifests.iter().map(object));
    let configs = work.spec.manifest_configs.iter();
    parts
        .extend(configs.map(|it| {
            format!("{}: {}", json!(it.update_strategy)["type"], it.resource_identifier)
        }));
    let option = work.spec.delete_option.iter();
    parts.extend(
        option.map(|it| format!("{:?}: {}", it.propagation_policy, it.orphaning_rules()[0])),
    );
    parts.extend(work.spec.executor.iter().map(|_| "executor".to_owned()));
    let generation = work.metadata.generation.unwrap_or_default();
    format!("#{generation}{}: {}", options(&mut work.annotation_pairs()), parts.join(", "))
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

#[test]
fn nothing_is_lost_leaked_or_mispredicted() {
    let (mut tally, steps) = (Tally::default(), setting("KUBEWORK_MODEL_STEPS", 40_000));
    for seed in setting("KUBEWORK_MODEL_SEED", 1).. {
        let mut run = Run::new(seed);
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| run.play(&mut tally))) {
            eprintln!("{}", run.story.join("\n"));
            resume_unwind(panic);
        }
        if tally.steps >= steps {
            break;
        }
    }
    eprintln!("{tally:?}");
    assert!(tally.predictions.iter().all(|count| *count > 0), "{tally:?}");
}
