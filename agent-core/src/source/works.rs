//! The cluster's works, indexed by the objects that they list.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use kubework_manager::controller::{Origin, Priority, Queue};

use super::listings::Listings;
use super::stored::StoredWork;
use crate::model::digest::Digest;
use crate::model::key::Key;
use crate::model::listing::{Listing, ObjectName};
use crate::plan::Edits;

/// Who lists what and who waits for whom. It wakes the works that a change concerns.
pub struct Works {
    by_name: HashMap<Arc<str>, Arc<StoredWork>>,
    pub listings: Listings,
    dependents: HashMap<Box<str>, BTreeSet<Arc<str>>>,
    /// Of each cycle of dependencies, the work that closed it. With none, no reconcile looks for one.
    cycle_closers: BTreeSet<Box<str>>,
    /// By the whole work's name.
    parts: HashMap<Box<str>, BTreeSet<Arc<str>>>,
    pub edits: Edits,
    /// When the agent last heard that a work was deleted.
    pub last_deletion: Timestamp,
    queue: Arc<Queue<Key>>,
}

impl Works {
    pub fn new(queue: Arc<Queue<Key>>) -> Self {
        Self {
            by_name: HashMap::new(),
            listings: Listings::default(),
            cycle_closers: BTreeSet::new(),
            dependents: HashMap::new(),
            parts: HashMap::new(),
            edits: Edits::default(),
            last_deletion: Timestamp::default(),
            queue,
        }
    }

    pub fn get(&self, name: &str) -> Option<Arc<StoredWork>> {
        self.by_name.get(name).cloned()
    }

    pub fn all(&self) -> impl Iterator<Item = &StoredWork> {
        self.by_name.values().map(|work| &**work)
    }

    /// Takes in each work's new form, or that it has gone.
    pub fn apply(
        &mut self,
        changes: impl Iterator<Item = (Arc<str>, Option<Arc<StoredWork>>, Origin)>,
    ) {
        for (name, new, origin) in changes {
            let old = match &new {
                Some(new) => self.by_name.insert(name, Arc::clone(new)),
                None => self.by_name.remove(&name),
            };
            self.changed(old.as_deref(), new.as_deref(), origin);
        }
    }

    pub fn put(&mut self, work: StoredWork, origin: Origin) {
        self.apply(std::iter::once((Arc::clone(&work.name), Some(Arc::new(work)), origin)));
    }

    pub fn remove(&mut self, name: Arc<str>, origin: Origin) {
        self.apply(std::iter::once((name, None, origin)));
    }

    pub fn parts_of(&self, whole: &str) -> impl Iterator<Item = &StoredWork> {
        self.parts
            .get(whole)
            .into_iter()
            .flatten()
            .filter_map(|name| self.by_name.get(name))
            .map(|it| &**it)
    }

    pub fn dependents_of(&self, work: &str) -> impl Iterator<Item = &Arc<str>> {
        self.dependents.get(work).into_iter().flatten()
    }

    /// The objects for which another work's manifest is not identical to this one's.
    pub fn contested_by<'a>(
        &'a self,
        work: &'a StoredWork,
    ) -> impl Iterator<Item = &'a ObjectName> {
        let contested =
            work.objects.iter().filter(|listed| self.rivals(work, listed).next().is_some());
        contested.map(|(object, _)| &**object)
    }

    fn rivals<'a>(
        &'a self,
        work: &'a StoredWork,
        (object, digest): &'a (Arc<ObjectName>, Digest),
    ) -> impl Iterator<Item = &'a Listing> {
        let unlike = self.listings.unlike(object, std::slice::from_ref(digest));
        unlike.filter(|other| other.work != work.name)
    }

    /// Those of these works that exist, and all that they depend on, directly or not.
    pub fn with_dependencies(&self, works: &[String]) -> HashSet<String> {
        fn names(all: &[String]) -> Vec<&str> {
            all.iter().map(String::as_str).collect()
        }
        let step = |name| self.by_name.get(name).map_or_else(Vec::new, |it| names(&it.depends_on));
        let all = walk(names(works), step).filter(|name| self.by_name.contains_key(*name));
        all.map(str::to_owned).collect()
    }

    pub fn has_cycle(&self) -> bool {
        !self.cycle_closers.is_empty()
    }

    /// It searches both ways in step, so it costs only as much as the shorter side of a chain.
    fn is_on_cycle(&self, whole: &str) -> bool {
        let dependencies = reachable(whole, |name| {
            let all = self.by_name.get(name).map(|it| &**it).into_iter().chain(self.parts_of(name));
            all.flat_map(|work| &work.depends_on).map(String::as_str).collect()
        });
        let dependents = reachable(whole, |name| {
            let all = self.dependents_of(name).filter_map(|it| self.by_name.get(it));
            all.flat_map(|work| [&*work.name, work.whole()]).collect()
        });
        dependencies.zip(dependents).any(|(down, up)| down == whole || up == whole)
    }

    /// Takes in that a work's dependencies have changed, and tells whether there was or is any cycle.
    fn look_for_cycles<'a>(&mut self, changed: impl Iterator<Item = &'a str>) -> bool {
        let (had_one, mut suspects) = (self.has_cycle(), std::mem::take(&mut self.cycle_closers));
        suspects.extend(changed.map(Box::from));
        suspects.retain(|name| self.is_on_cycle(name));
        self.cycle_closers = suspects;
        had_one || self.has_cycle()
    }

    fn changed(&mut self, old: Option<&StoredWork>, new: Option<&StoredWork>, origin: Origin) {
        let Some(work) = new.or(old) else { return };
        if old.map(|w| &w.objects) != new.map(|w| &w.objects) {
            old.inspect(|old| self.listings.remove(old));
            new.inspect(|new| self.listings.add(new));
        }
        old.inspect(|old| self.unlink(old));
        new.inspect(|new| self.link(new));
        let versions = || old.into_iter().chain(new);
        versions().for_each(|version| self.wake_rivals_of(version));
        let wholes = BTreeSet::from_iter(versions().map(StoredWork::whole));
        let is_relinked =
            old.map(|w| (w.whole(), &w.depends_on)) != new.map(|w| (w.whole(), &w.depends_on));
        if is_relinked && self.look_for_cycles(versions().flat_map(|it| [&*it.name, it.whole()])) {
            wholes.into_iter().for_each(|whole| self.wake_dependents_of(whole));
        } else if is_relinked
            || old.map(|w| (w.is_ready(), &w.part)) != new.map(|w| (w.is_ready(), &w.part))
        {
            // A work waits only for those that it names.
            wholes.into_iter().flat_map(|it| self.dependents_of(it)).for_each(|it| self.wake(it));
        }
        if old.map(|w| (&w.part, w.is_deleting, w.is_held))
            != new.map(|w| (&w.part, w.is_deleting, w.is_held))
        {
            self.parts_of(work.whole())
                .filter(|other| other.name != work.name)
                .for_each(|other| self.wake(&other.name));
        }
        if old.map(|w| (w.spec_digest, &w.objects)) != new.map(|w| (w.spec_digest, &w.objects)) {
            let objects = old.into_iter().chain(new).flat_map(|version| &version.objects);
            self.edits.add(objects.map(|(object, _)| Arc::clone(object)).collect());
        }
        if new.is_some_and(|new| new.is_deleting) && old.is_none_or(|old| !old.is_deleting) {
            self.last_deletion = Timestamp::now();
        }
        // The works that it depends on may be waiting for its clean-up.
        if let Some(old) = old.filter(|old| old.is_deleting && new.is_none_or(|new| !new.is_held)) {
            for name in &old.depends_on {
                self.wake(&name.as_str().into());
                self.parts_of(name).for_each(|part| self.wake(&part.name));
            }
        }
        // After a restart, what has changed meanwhile goes before what only needs checking.
        let priority = match origin {
            Origin::Own => return,
            Origin::List if work.is_reported => Priority::Backlog,
            _ => Priority::Urgent,
        };
        self.queue.add(Key::Work(Arc::clone(&work.name)), priority);
    }

    fn wake(&self, work: &Arc<str>) {
        self.queue.add(Key::Work(Arc::clone(work)), Priority::Urgent);
    }

    /// A work that states something else for a shared object cares about any change of this one,
    /// since who prevails depends on both specs and both statuses.
    fn wake_rivals_of(&self, work: &StoredWork) {
        let rivals = work.objects.iter().flat_map(|listed| self.rivals(work, listed));
        rivals.for_each(|other| self.wake(&other.work));
    }

    /// Wakes those that depend on `work`, directly or not: a change may make or break a cycle.
    fn wake_dependents_of(&self, work: &str) {
        let dependents = reachable(work, |name| self.dependents_of(name).map(|it| &**it).collect());
        dependents.for_each(|dependent| self.wake(&dependent.into()));
    }

    fn unlink(&mut self, work: &StoredWork) {
        for dependency in &work.depends_on {
            remove_from(&mut self.dependents, dependency, &work.name);
        }
        remove_from(&mut self.parts, work.whole(), &work.name);
    }

    fn link(&mut self, work: &StoredWork) {
        if work.part.is_some() {
            self.parts.entry(work.whole().into()).or_default().insert(Arc::clone(&work.name));
        }
        for dependency in &work.depends_on {
            self.dependents
                .entry(dependency.as_str().into())
                .or_default()
                .insert(Arc::clone(&work.name));
        }
    }
}

/// Each name that one or more steps lead to from `start`, once.
fn reachable<'a>(
    start: &'a str,
    step: impl Fn(&'a str) -> Vec<&'a str>,
) -> impl Iterator<Item = &'a str> {
    walk(step(start), step)
}

/// These names, and each that steps lead to from them, once.
fn walk<'a>(
    mut next: Vec<&'a str>,
    step: impl Fn(&'a str) -> Vec<&'a str>,
) -> impl Iterator<Item = &'a str> {
    let mut seen = HashSet::new();
    std::iter::from_fn(move || {
        let name = std::iter::from_fn(|| next.pop()).find(|name| seen.insert(*name))?;
        next.extend(step(name));
        Some(name)
    })
}

pub(super) fn remove_from<T: Ord>(
    sets: &mut HashMap<Box<str>, BTreeSet<T>>,
    key: &str,
    member: &T,
) {
    if sets.get_mut(key).is_some_and(|set| set.remove(member) && set.is_empty()) {
        sets.remove(key);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #[test]
        fn the_index_knows_whether_there_is_a_cycle(edits in prop::collection::vec(("[a-e]", prop::option::of("[a-e](,[a-e])?")), 0..30)) {
            let mut works = Works::new(Arc::default());
            for (name, depends_on) in edits {
                let work = json!({"metadata": {"name": name, "annotations": {"kubework.dev/depends-on": depends_on}}});
                match depends_on {
                    Some(_) => works.put(StoredWork::read(work.to_string().as_bytes()).unwrap(), Origin::Watch),
                    None => works.remove(name.into(), Origin::Watch),
                }
                // A walk that outlasts the works goes round.
                let mut front = Vec::from_iter(works.all().map(|it| it.name.to_string()));
                for _ in 0..6 {
                    front = front.iter().filter_map(|it| works.get(it)).flat_map(|it| it.depends_on.clone()).collect();
                }
                prop_assert_eq!(works.has_cycle(), !front.is_empty());
            }
        }
    }
}
