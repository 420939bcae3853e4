//! What users do: random edits, and the repairs that let every work become ready.

use std::collections::BTreeSet;

use fastrand::Rng;
use kubework_tests::condition;

use super::model::Model;
use super::snapshot::Snapshot;
use super::spec::{Adopt, Executor, Spec};
use super::universe::{DEFAULT_ACCOUNT, Id, LISTABLE, PROTECTED};

const MAX_WORKS: usize = 5;

/// Each round has a random choice of these, since every reason to stay could excuse a leak.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Feature {
    Orphans,
    ReadOnly,
    Adopt,
    Phases,
    Suspension,
    Executors,
    HandEdits,
}

pub struct Users<'a> {
    model: &'a mut Model,
    rng: &'a mut Rng,
    features: &'a Features,
}

#[derive(Debug)]
pub struct Features(Vec<Feature>);

impl Features {
    pub fn random(rng: &mut Rng) -> Self {
        use Feature::*;
        let all = [Orphans, ReadOnly, Adopt, Phases, Suspension, Executors, HandEdits];
        Self(all.into_iter().filter(|_| rng.bool()).collect())
    }
}

impl<'a> Users<'a> {
    pub fn new(model: &'a mut Model, rng: &'a mut Rng, features: &'a Features) -> Self {
        Self { model, rng, features }
    }

    /// Makes one random edit.
    pub fn edit(&mut self) {
        let has_room = self.model.works.len() < MAX_WORKS;
        let Some(name) = self.any_work().filter(|_| !has_room || self.rng.u8(..5) > 0) else {
            return self.create();
        };
        let (other, any) = (self.any_work().unwrap(), self.pick(&LISTABLE));
        let mut spec = self.model.works[&name].clone();
        let listed = self.pick(&spec.objects);
        match self.rng.u8(..24) {
            0..2 => self.add(&mut spec, any),
            2 => return self.share(&other, listed),
            3 | 4 if other != name => {
                self.share(&other, listed);
                self.remove(&mut spec, listed);
            }
            5 | 6 => {
                // No object waits for a phase that comes after its own.
                let phase = if listed.is_holder() { -1 } else { 1 };
                let phase = if self.has(Feature::Phases) && self.rng.bool() { phase } else { 0 };
                return self.model.change(listed, phase);
            }
            7..10 => self.remove(&mut spec, listed),
            10..13 => return self.delete(&name),
            13..20 => self.change_options(&mut spec, listed),
            20 if self.has(Feature::HandEdits) => return self.model.edit_by_hand(listed),
            21 if self.has(Feature::HandEdits) && !listed.is_holder() => {
                return self.model.delete_by_hand(listed);
            }
            22 if self.has(Feature::HandEdits) => return self.model.create_by_hand(any),
            _ => return self.edit(),
        }
        self.model.put(&name, spec);
    }

    /// Makes the edits of one command that has a preview: it deletes works, or drops manifests.
    pub fn command(&mut self) {
        let mut names = Vec::from_iter(self.model.works.keys().cloned());
        self.rng.shuffle(&mut names);
        names.truncate(self.pick(&[1, 1, 2, MAX_WORKS]));
        let mut specs = names.iter().map(|name| (name, self.model.works[name].clone()));
        let editable = specs.find(|(_, spec)| spec.objects.len() > 1).filter(|_| self.rng.bool());
        let Some((name, mut spec)) = editable else {
            return names.iter().for_each(|name| self.model.delete(name));
        };
        for _ in 0..self.rng.usize(1..spec.objects.len()) {
            let listed = self.pick(&spec.objects);
            if self.rng.u8(..3) == 0 {
                self.change_options(&mut spec, listed);
            }
            self.remove(&mut spec, listed);
        }
        self.model.put(name, Spec { is_suspended: false, ..spec });
    }

    /// Deletes most of what works have left, or soon nothing could leak any more. Makes a little for
    /// works to find.
    pub fn tidy(&mut self, quiet: &Snapshot) {
        for id in LISTABLE.into_iter().filter(|id| ![PROTECTED, DEFAULT_ACCOUNT].contains(id)) {
            match (self.model.oracle.is_in_play(id), quiet.uid(id), self.rng.u8(..8)) {
                (false, Some(_), 0..5) => self.model.delete_by_hand(id),
                (false, None, 0) => self.model.create_by_hand(id),
                _ => {}
            }
        }
    }

    fn create(&mut self) {
        let mut spec = Spec::default();
        if self.has(Feature::Executors) {
            spec.executor = self.pick(&[Executor::Agent, Executor::Deployer, Executor::Powerless]);
        }
        if self.has(Feature::Adopt) {
            spec.adopt = self.pick(&[Adopt::Always, Adopt::Keep, Adopt::Never]);
        }
        for _ in 0..self.rng.usize(1..4) {
            let any = self.pick(&LISTABLE);
            self.add(&mut spec, any);
        }
        let name = self.model.new_name();
        self.model.put(&name, spec);
    }

    fn add(&mut self, spec: &mut Spec, id: Id) {
        let missing = id.holders().filter(|holder| !self.model.is_written(*holder));
        for id in Vec::from_iter(missing.filter(|_| self.rng.u8(..4) > 0).chain([id])) {
            if !spec.objects.contains(&id) {
                spec.objects.push(id);
                spec.orphans.remove(&id);
                let only_reads = self.has(Feature::ReadOnly) && self.rng.u8(..5) == 0;
                set(&mut spec.read_only, id, only_reads);
            }
        }
    }

    fn share(&mut self, name: &str, id: Id) {
        let mut spec = self.model.works[name].clone();
        self.add(&mut spec, id);
        self.model.put(name, spec);
    }

    fn remove(&mut self, spec: &mut Spec, id: Id) {
        spec.objects.retain(|listed| *listed != id);
        if self.rng.bool() {
            spec.orphans.remove(&id);
            spec.read_only.remove(&id);
        }
    }

    fn delete(&mut self, name: &str) {
        if self.has(Feature::Orphans) && self.rng.u8(..4) == 0 {
            self.model.update(name, |spec| spec.orphans_all = true);
        }
        self.model.delete(name);
    }

    fn change_options(&mut self, spec: &mut Spec, id: Id) {
        let is_on = self.rng.u8(..3) > 0;
        match self.rng.choice(&self.features.0) {
            Some(Feature::Orphans) => set(&mut spec.orphans, id, is_on),
            Some(Feature::ReadOnly) => set(&mut spec.read_only, id, is_on),
            Some(Feature::Suspension) => spec.is_suspended ^= true,
            Some(Feature::Adopt) => {
                spec.adopt = self.pick(&[Adopt::Always, Adopt::Keep, Adopt::Never]);
            }
            _ => {}
        }
    }

    fn has(&self, feature: Feature) -> bool {
        self.features.0.contains(&feature)
    }

    fn any_work(&mut self) -> Option<String> {
        self.rng.choice(self.model.works.keys()).cloned()
    }

    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.rng.usize(..from.len())]
    }
}

fn set(ids: &mut BTreeSet<Id>, id: Id, is_member: bool) {
    if is_member {
        ids.insert(id);
    } else {
        ids.remove(&id);
    }
}

/// Removes what keeps a work from becoming ready through its author's own fault. Nothing here deletes.
pub fn repair(model: &mut Model, now: &Snapshot) {
    for (name, old) in model.works.clone() {
        let mut spec = Spec { is_suspended: false, ..old.clone() };
        let is_lacking = |id: &Id| now.uid(*id).is_none() && !model.is_written(*id);
        let listed = || old.objects.iter().copied().filter(|id| old.lists(*id));
        for id in listed().flat_map(|id| id.holders().chain([id])).filter(is_lacking) {
            spec.read_only.remove(&id);
            if !spec.objects.contains(&id) {
                spec.objects.push(id);
            }
        }
        let has_refused = now.works.get(&name).is_some_and(|work| {
            condition(work, "Applied")["message"].to_string().contains("adopt")
        });
        if spec.adopt == Adopt::Never && has_refused {
            spec.adopt = Adopt::Keep;
        }
        if spec != old {
            model.story.push("to repair it:".to_owned());
            model.put(&name, spec);
        }
    }
}
