//! What must hold of a [`World`], told from the specs and the spoke alone and not by `retention`.

use std::collections::{BTreeMap, BTreeSet};

use kubework_api::names::FIELD_MANAGER;
use kubework_api::{Manifest, ManifestWork, ResourceIdentifier, UpdateStrategyType};
use kubework_rules::configs;
use kubework_rules::retention::{holders_of, holds};

use super::spoke::id_of;
use super::{Deletion, World};
use crate::fields::is_written_by;
use crate::model::deferral;
use crate::model::inventory::Inventory;
use crate::model::object::Object;

pub fn manifest_of<'a>(work: &'a ManifestWork, id: &ResourceIdentifier) -> Option<&'a Manifest> {
    work.spec.workload.manifests.iter().find(|it| it.name() == id.name && id_of(&it.0) == *id)
}

fn only_reads(work: &ManifestWork, id: &ResourceIdentifier) -> bool {
    configs::effective(&work.spec.manifest_configs, id).strategy_type()
        == UpdateStrategyType::ReadOnly
}

/// Whether an option says, or may have been meant to say, that what was there first stays.
fn keeps_found(work: &ManifestWork, id: &ResourceIdentifier) -> bool {
    let own = manifest_of(work, id).into_iter().flat_map(Manifest::annotations);
    let mut options = own.chain(work.annotation_pairs());
    options.find(|(key, _)| key.ends_with("/adopt")).is_some_and(|(_, value)| value != "always")
}

#[derive(Clone, Default)]
pub struct Oracle {
    /// The objects that someone has had a reason to leave on the cluster, at any time.
    may_stay: BTreeSet<ResourceIdentifier>,
    /// For each Namespace and CRD, the UIDs of what works have orphaned in it while it could be deleted.
    orphans: BTreeMap<ResourceIdentifier, BTreeSet<String>>,
    /// A record that is deleted by hand loses its notes.
    pub has_lost_notes: bool,
}

impl Oracle {
    /// To be called after everything that happens.
    pub fn check(&mut self, world: &mut World) {
        for deletion in std::mem::take(&mut world.deletions) {
            self.check_deletion(&deletion);
        }
        assert_eq!(world.spoke.collected, [], "the garbage collector found something");
        for record in world.spoke.records.values() {
            let inventory = Inventory::of(record);
            let is_owned = |live: &Object| {
                live.owners().iter().any(|it| Some(&it.uid) == record.metadata.uid.as_ref())
            };
            for (id, _) in world.spoke.objects.iter().filter(|(_, live)| is_owned(live)) {
                assert!(inventory.entries.contains_key(id), "{id} is owned, and on no record");
            }
        }
        self.note_orphans(world);
    }

    fn check_deletion(&self, Deletion { work, id, live, contents, works }: &Deletion) {
        assert_ne!(id.name, "kube-system");
        if let Some(own) = works.get(work) {
            assert!(
                !own.spec.orphans(id) && (!only_reads(own, id) || deferral::is_marked(live)),
                "{work} is to keep {id}"
            );
            let was_there = !is_written_by(live, FIELD_MANAGER) && !deferral::is_marked(live);
            assert!(!(was_there && keeps_found(own, id)), "{id} was there before {work}");
            let is_suspended =
                own.annotation_pairs().any(|it| it == ("kubework.dev/suspend", "true"));
            assert!(
                own.metadata.deletion_timestamp.is_some() || !is_suspended,
                "{work} is suspended"
            );
        }
        let is_live = |it: &&ManifestWork| {
            it.metadata.deletion_timestamp.is_none() && it.spec.executor.is_none()
        };
        for other in works.values().filter(is_live) {
            let name = other.metadata.name.as_ref().unwrap();
            assert!(manifest_of(other, id).is_none() || only_reads(other, id), "{name} lists {id}");
            let mut listed = other.spec.workload.manifests.iter().map(|it| id_of(&it.0));
            assert_eq!(listed.find(|it| holds(id, it)), None, "{id} holds an object of {name}");
        }
        for (inner, live) in contents.iter().filter(|(_, live)| !live.is_terminating()) {
            let is_orphan = self.orphans.get(id).is_some_and(|uids| uids.contains(live.uid()));
            assert!(!is_orphan || self.has_lost_notes, "{id} holds the orphan {inner}");
            let is_own = live.owners().iter().all(|it| it.name.ends_with(&format!("-{work}")));
            assert!(is_own, "{id} holds {inner}, which is another work's");
        }
    }

    fn note_orphans(&mut self, world: &World) {
        let spoke = &world.spoke;
        let may_go = |holder: &ResourceIdentifier| {
            spoke
                .lasting(holder)
                .is_some_and(|it| !it.owners().is_empty() || deferral::is_marked(it))
        };
        self.orphans.retain(|holder, _| may_go(holder));
        for (id, live) in &spoke.objects {
            let listers = || world.works.iter().filter(|(_, work)| manifest_of(work, id).is_some());
            let has_orphaned = |(name, work): (&String, &ManifestWork)| {
                let entry = world.record(name).and_then(|it| Inventory::of(it).entries.remove(id));
                work.spec.orphans(id)
                    && !only_reads(work, id)
                    && entry.is_some_and(|it| it.is_of(live) && it.was_written())
            };
            let is_taken_on =
                !live.owners().is_empty() || listers().any(|(_, work)| !work.spec.orphans(id));
            for holder in holders_of(id).filter(may_go) {
                let orphans = self.orphans.entry(holder).or_default();
                if is_taken_on {
                    orphans.remove(live.uid());
                } else if id.name != "default" && listers().any(has_orphaned) {
                    orphans.insert(live.uid().to_owned());
                }
            }
        }
    }

    /// Notes what the works as they are now give a reason to stay.
    pub fn note_specs(&mut self, world: &World, objects: &[ResourceIdentifier]) {
        for (work, id) in
            world.works.values().flat_map(|work| objects.iter().map(move |id| (work, id)))
        {
            let is_listed = manifest_of(work, id).is_some();
            let is_left_alone = only_reads(work, id) || keeps_found(work, id);
            if work.spec.orphans(id) || (is_left_alone && id.name != "default") {
                self.excuse(id);
            } else if is_left_alone {
                self.may_stay.insert(id.clone());
            }
            // A Namespace or CRD that is dropped from under its work's own objects is released for good.
            let had = |holder: &ResourceIdentifier| {
                let record = world.record(work.metadata.name.as_ref().unwrap());
                let entry = record.and_then(|it| Inventory::of(it).entries.remove(holder));
                entry.is_some_and(|entry| !entry.is_deferred())
                    && manifest_of(work, holder).is_none()
            };
            self.may_stay.extend(holders_of(id).filter(|holder| is_listed && had(holder)));
        }
    }

    /// Someone else's object may never become a work's, and then keeps that work's Namespace.
    pub fn may_be_refused(&mut self, id: &ResourceIdentifier) {
        self.may_stay.extend(holders_of(id));
    }

    /// The agent cannot honour an orphaning rule that vanishes before it has seen it.
    pub fn forget_orphans(&mut self) {
        self.orphans.clear();
    }

    fn excuse(&mut self, id: &ResourceIdentifier) {
        self.may_stay.extend(holders_of(id).chain([id.clone()]));
    }

    /// Once every work has gone.
    pub fn check_nothing_is_left(&self, world: &World) {
        assert_eq!(world.keys(), [""; 0], "a deletion hangs");
        for (id, live) in &world.spoke.objects {
            assert!(live.owners().is_empty() && !deferral::is_marked(live), "{id} awaits a work");
            let is_excused = self.may_stay.contains(id) || self.has_lost_notes;
            assert!(is_excused || !is_written_by(live, FIELD_MANAGER), "{id} has leaked");
        }
    }
}
