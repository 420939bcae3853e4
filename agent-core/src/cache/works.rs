//! The hub's works for this cluster, indexed by the objects that they list.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kubework_api::conditions::{APPLIED, READY, Stage};
use kubework_api::options::WorkOptions;
use kubework_api::{Condition, ManifestWork};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Edits;
use super::mirror::{Index, Source};
use crate::digest::Digest;
use crate::observation::{Work, is_held, spec_digest};
use crate::queue::{Key, Priority, Queue};

/// An object as a manifest names it, before discovery has turned its kind into a resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectName {
    pub group: Box<str>,
    pub kind: Box<str>,
    pub name: Box<str>,
    /// Last, so that a range finds a cluster-scoped object whatever namespace its manifest has.
    pub namespace: Box<str>,
}

impl ObjectName {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            group: group.into(),
            kind: kind.into(),
            name: name.into(),
            namespace: namespace.into(),
        }
    }
}

/// One manifest of one work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    pub work: Arc<str>,
    pub ordinal: usize,
    pub digest: Digest,
}

/// A work, with its spec and status kept as the text that they came as.
pub struct StoredWork {
    pub name: Arc<str>,
    /// Of its Ready condition, unless that is stale.
    pub stage: Option<Stage>,
    pub depends_on: Vec<String>,
    pub is_deleting: bool,
    /// Whether it has the agent's finalizer.
    pub is_held: bool,
    /// See [`spec_digest`].
    pub spec_digest: Digest,
    /// Whether status speaks of the current generation.
    is_reported: bool,
    metadata: Box<[u8]>,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
    /// Each manifest's object and digest, in the spec's order.
    objects: Vec<(Arc<ObjectName>, Digest)>,
}

impl StoredWork {
    pub fn is_ready(&self) -> bool {
        self.stage == Some(Stage::Succeeded)
    }

    /// The work, with an empty spec and the cause if its spec cannot be decoded.
    pub fn decode(&self) -> Work {
        let mut work = ManifestWork {
            metadata: serde_json::from_slice(&self.metadata).unwrap_or_default(),
            // Status is the agent's own to rebuild.
            status: self.status.as_ref().and_then(|raw| serde_json::from_str(raw.get()).ok()),
            ..ManifestWork::default()
        };
        let spec = self.spec.as_ref().map_or("{}", |raw| raw.get());
        let error = serde_json::from_str(spec).map(|spec| work.spec = spec).err();
        Work::new(work, error.map(|error| format!("the spec cannot be decoded: {error}")))
    }
}

#[derive(Deserialize)]
struct Wire {
    metadata: ObjectMeta,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

/// The parts of a spec, of a manifest and of a status that the index needs. They decode whatever
/// the rest holds, so that even an undecodable work protects the objects that it lists.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline<'a> {
    #[serde(borrow)]
    workload: Manifests<'a>,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifests<'a> {
    #[serde(borrow)]
    manifests: Vec<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    api_version: String,
    kind: String,
    metadata: Names,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Names {
    name: String,
    namespace: String,
}

fn outline(part: Option<&RawValue>) -> Outline<'_> {
    part.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

fn listed_object(manifest: &RawValue) -> (Arc<ObjectName>, Digest) {
    let Identity { api_version, kind, metadata } =
        serde_json::from_str(manifest.get()).unwrap_or_default();
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    let name = ObjectName::new(group, &kind, &metadata.namespace, &metadata.name);
    (Arc::new(name), Digest::of_bytes(manifest.get().as_bytes()))
}

/// Who lists what and who waits for whom. It wakes the works that a change concerns.
pub struct Works {
    listings: BTreeMap<Arc<ObjectName>, Vec<Listing>>,
    by_namespace: HashMap<Box<str>, BTreeSet<Arc<ObjectName>>>,
    dependents: HashMap<Box<str>, BTreeSet<Arc<str>>>,
    pub edits: Edits,
    /// When the agent last heard that a work was deleted.
    pub last_deletion: Timestamp,
    queue: Arc<Queue>,
}

impl Works {
    pub fn new(queue: Arc<Queue>) -> Self {
        Self {
            listings: BTreeMap::new(),
            by_namespace: HashMap::new(),
            dependents: HashMap::new(),
            edits: Edits::default(),
            last_deletion: Timestamp::default(),
            queue,
        }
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

    pub fn dependents_of(&self, work: &str) -> impl Iterator<Item = &Arc<str>> {
        self.dependents.get(work).into_iter().flatten()
    }

    /// Other works' manifests that name one of this work's objects and are not identical.
    pub fn rivals_of<'a>(&'a self, work: &'a StoredWork) -> impl Iterator<Item = &'a Listing> {
        work.objects.iter().flat_map(move |(object, digest)| {
            self.listings_of(object)
                .filter(move |other| other.digest != *digest && other.work != work.name)
        })
    }

    fn wake(&self, work: &Arc<str>) {
        self.queue.add(Key::Work(Arc::clone(work)), Priority::Urgent);
    }

    /// A work that states something else for a shared object cares about any change of this one,
    /// since who prevails depends on both specs and both statuses.
    fn wake_rivals_of(&self, work: &StoredWork) {
        self.rivals_of(work).for_each(|other| self.wake(&other.work));
    }

    /// Wakes those that depend on `work`, directly or not: a change may make or break a cycle.
    fn wake_dependents_of(&self, work: &Arc<str>) {
        let (mut seen, mut next) = (BTreeSet::new(), vec![work]);
        while let Some(work) = next.pop() {
            let dependents = self.dependents_of(work);
            next.extend(dependents.filter(|dependent| seen.insert(*dependent)));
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
    }

    fn list(&mut self, work: &StoredWork) {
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

impl Index for Works {
    type Item = StoredWork;

    fn read(json: &[u8]) -> serde_json::Result<StoredWork> {
        let Wire { mut metadata, spec, status } = serde_json::from_slice(json)?;
        metadata.managed_fields = None;
        // Others can be as large as the work: kubectl keeps a whole copy in one.
        if let Some(annotations) = &mut metadata.annotations {
            annotations.retain(|key, _| key.starts_with(kubework_api::options::PREFIX));
        }
        let mut work = ManifestWork { metadata, ..ManifestWork::default() };
        work.status.get_or_insert_default().conditions = outline(status.as_deref()).conditions;
        let manifests = outline(spec.as_deref()).workload.manifests;
        Ok(StoredWork {
            name: work.metadata.name.as_deref().unwrap_or_default().into(),
            stage: work.current_condition(READY).and_then(Stage::of),
            depends_on: WorkOptions::parse(work.annotation_pairs()).unwrap_or_default().depends_on,
            is_deleting: work.metadata.deletion_timestamp.is_some(),
            is_held: is_held(&work),
            spec_digest: spec_digest(&work),
            is_reported: work.current_condition(APPLIED).is_some(),
            metadata: serde_json::to_vec(&work.metadata)?.into(),
            objects: manifests.into_iter().map(listed_object).collect(),
            spec,
            status,
        })
    }

    fn changed(&mut self, old: Option<&StoredWork>, new: Option<&StoredWork>, source: Source) {
        let Some(work) = new.or(old) else { return };
        old.inspect(|old| self.unlist(old));
        new.inspect(|new| self.list(new));
        old.into_iter().chain(new).for_each(|version| self.wake_rivals_of(version));
        if old.map(|w| (w.is_ready(), &w.depends_on)) != new.map(|w| (w.is_ready(), &w.depends_on))
        {
            self.wake_dependents_of(&work.name);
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
            old.depends_on.iter().for_each(|name| self.wake(&name.as_str().into()));
        }
        // After a restart, what has changed meanwhile goes before what only needs checking.
        let priority = match source {
            Source::Own => return,
            Source::List if work.is_reported => Priority::Backlog,
            Source::List | Source::Watch => Priority::Urgent,
        };
        self.queue.add(Key::Work(Arc::clone(&work.name)), priority);
    }
}
