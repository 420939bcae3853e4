//! The cluster's works, indexed by the objects that they list.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use kubework_manager::controller::{Origin, Priority, Queue};

use super::stored::StoredWork;
use crate::model::digest::Digest;
use crate::model::key::Key;
use crate::model::listing::{Listing, ObjectName};
use crate::plan::Edits;

/// Who lists what and who waits for whom. It wakes the works that a change concerns.
pub struct Works {
    by_name: HashMap<Arc<str>, Arc<StoredWork>>,
    listings: BTreeMap<Arc<ObjectName>, Vec<Listing>>,
    by_namespace: HashMap<Box<str>, BTreeSet<Arc<ObjectName>>>,
    dependents: HashMap<Box<str>, BTreeSet<Arc<str>>>,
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
            listings: BTreeMap::new(),
            by_namespace: HashMap::new(),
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

    /// The manifests that name `object`. With an empty namespace, theirs does not matter.
    pub fn listings_of<'a>(&'a self, object: &'a ObjectName) -> impl Iterator<Item = &'a Listing> {
        self.listings
            .range::<ObjectName, _>(object..)
            .take_while(|(other, _)| {
                (&other.group, &other.kind, &other.name)
                    == (&object.group, &object.kind, &object.name)
                    && (object.namespace.is_empty() || other.namespace == object.namespace)
            })
            .flat_map(|(_, listings)| listings)
    }

    pub fn listings_in(&self, namespace: &str) -> Vec<Listing> {
        let objects = self.by_namespace.get(namespace).into_iter().flatten();
        objects.filter_map(|object| self.listings.get(object)).flatten().cloned().collect()
    }

    pub fn listings_of_kind(&self, group: &str, kind: &str) -> Vec<Listing> {
        let from = self.listings.range::<ObjectName, _>(&ObjectName::new(group, kind, "", "")..);
        let of_kind =
            from.take_while(|(object, _)| (&*object.group, &*object.kind) == (group, kind));
        of_kind.flat_map(|(_, listings)| listings).cloned().collect()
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
        let contested = work
            .objects
            .iter()
            .filter(|(object, digest)| self.rivals(work, object, *digest).next().is_some());
        contested.map(|(object, _)| &**object)
    }

    fn rivals<'a>(
        &'a self,
        work: &'a StoredWork,
        object: &'a ObjectName,
        digest: Digest,
    ) -> impl Iterator<Item = &'a Listing> {
        self.listings_of(object)
            .filter(move |other| other.digest != digest && other.work != work.name)
    }

    fn changed(&mut self, old: Option<&StoredWork>, new: Option<&StoredWork>, origin: Origin) {
        let Some(work) = new.or(old) else { return };
        old.inspect(|old| self.unlist(old));
        new.inspect(|new| self.list(new));
        old.into_iter().chain(new).for_each(|version| self.wake_rivals_of(version));
        let versions = || old.into_iter().chain(new);
        let wholes = BTreeSet::from_iter(versions().map(StoredWork::whole));
        if old.map(|w| (w.whole(), &w.depends_on)) != new.map(|w| (w.whole(), &w.depends_on)) {
            wholes.into_iter().for_each(|whole| self.wake_dependents_of(whole));
        } else if old.map(|w| (w.is_ready(), &w.part)) != new.map(|w| (w.is_ready(), &w.part)) {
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
        let rivals =
            work.objects.iter().flat_map(|(object, digest)| self.rivals(work, object, *digest));
        rivals.for_each(|other| self.wake(&other.work));
    }

    /// Wakes those that depend on `work`, directly or not: a change may make or break a cycle.
    fn wake_dependents_of(&self, work: &str) {
        let (mut seen, mut next) = (BTreeSet::new(), vec![work]);
        while let Some(work) = next.pop() {
            let dependents = self.dependents_of(work);
            next.extend(dependents.filter(|dependent| seen.insert(*dependent)).map(|it| &**it));
        }
        seen.into_iter().for_each(|dependent| self.wake(dependent));
    }

    fn unlist(&mut self, work: &StoredWork) {
        for (object, _) in &work.objects {
            let Some(listings) = self.listings.get_mut(object) else { continue };
            listings.retain(|listing| listing.work != work.name);
            if listings.is_empty() {
                self.listings.remove(object);
                remove_from(&mut self.by_namespace, &object.namespace, object);
            }
        }
        for dependency in &work.depends_on {
            remove_from(&mut self.dependents, dependency, &work.name);
        }
        remove_from(&mut self.parts, work.whole(), &work.name);
    }

    fn list(&mut self, work: &StoredWork) {
        if work.part.is_some() {
            self.parts.entry(work.whole().into()).or_default().insert(Arc::clone(&work.name));
        }
        for (ordinal, (object, digest)) in work.objects.iter().enumerate() {
            let listings = self.listings.entry(Arc::clone(object)).or_default();
            self.by_namespace
                .entry(object.namespace.clone())
                .or_default()
                .insert(Arc::clone(object));
            listings.reserve_exact(1);
            listings.push(Listing { work: Arc::clone(&work.name), ordinal, digest: *digest });
        }
        for dependency in &work.depends_on {
            self.dependents
                .entry(dependency.as_str().into())
                .or_default()
                .insert(Arc::clone(&work.name));
        }
    }
}

fn remove_from<T: Ord>(sets: &mut HashMap<Box<str>, BTreeSet<T>>, key: &str, member: &T) {
    if sets.get_mut(key).is_some_and(|set| set.remove(member) && set.is_empty()) {
        sets.remove(key);
    }
}
