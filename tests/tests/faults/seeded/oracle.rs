//! What may have become of each object, told from the works' specs and not by the product's rules.
//!
//! An agent under faults can miss any state of the hub between two quiet moments. So the oracle is
//! shown each of them, and demands only what holds whichever the agent saw.

use std::collections::{BTreeMap, BTreeSet};

use super::snapshot::{Live, Snapshot};
use super::spec::{Adopt, Executor, Spec};
use super::universe::{self, DEFAULT_ACCOUNT, Id, PROTECTED};

pub type Works = BTreeMap<String, Spec>;

/// One object, since the last quiet moment.
#[derive(Clone, Debug, Default)]
struct Object {
    /// Its UID then, if it existed.
    uid: Option<String>,
    /// It had no owner then, or a work has had a reason to leave it since.
    may_stay: bool,
    /// A work has let go of it with no such reason.
    was_dropped: bool,
    /// Someone deleted it or its holder by hand, or it was dropped and then wanted by no work.
    may_go: bool,
    /// It has had no owner at some time, so a work may have found it there.
    may_be_found: bool,
    origin: Origin,
    /// Of a holder: what works may have left in it, and what they surely have.
    may_shelter: BTreeSet<Id>,
    shelters: BTreeSet<Id>,
}

#[derive(Clone, Debug, Default, PartialEq)]
enum Origin {
    #[default]
    Unknown,
    /// Made by hand, and listed by no work yet.
    Handmade,
    /// Made by hand, and listed by this work alone.
    FoundBy(String),
}

/// What the agent may have on record for one work.
#[derive(Default)]
struct Record {
    last: Spec,
    /// Since the last quiet moment.
    listed: BTreeSet<Id>,
    may_own: BTreeSet<Id>,
    /// At any time.
    may_have_written: BTreeSet<Id>,
}

impl Record {
    /// If so, the holder's deletion may have passed to this work.
    fn has_used(&self, holder: Id) -> bool {
        self.listed.iter().any(|id| holder.holds(*id))
    }
}

pub struct Oracle {
    objects: BTreeMap<Id, Object>,
    records: BTreeMap<String, Record>,
}

impl Oracle {
    pub fn new() -> Self {
        let objects = universe::all().map(|id| (id, Object::default())).collect();
        Self { objects, records: BTreeMap::new() }
    }

    /// The UID that the object must still have.
    pub fn kept_uid(&self, id: Id) -> Option<&str> {
        let object = &self.objects[&id];
        object.uid.as_deref().filter(|_| !object.may_go)
    }

    /// Whether the object is no leak, if it exists and no work lists it.
    pub fn may_stay(&self, id: Id) -> bool {
        let object = &self.objects[&id];
        let is_the_clusters = [PROTECTED, DEFAULT_ACCOUNT].contains(&id);
        is_the_clusters || object.may_stay || object.may_shelter.iter().any(|it| self.may_stay(*it))
    }

    pub fn may_be_found(&self, id: Id) -> bool {
        let object = &self.objects[&id];
        // A holder whose deletion is deferred has no owner either.
        object.may_be_found || self.may_stay(id) || (id.is_holder() && object.was_dropped)
    }

    pub fn was_found_by(&self, id: Id, work: &str) -> bool {
        matches!(&self.objects[&id].origin, Origin::FoundBy(finder) if finder == work)
            && self.kept_uid(id).is_some()
    }

    /// Whether a work may have the object, or something in it, on record.
    pub fn is_in_play(&self, id: Id) -> bool {
        self.records.values().any(|record| record.listed.contains(&id) || record.has_used(id))
    }

    pub fn note_made_by_hand(&mut self, id: Id) {
        let is_new = self.objects[&id].uid.is_none() && !self.is_in_play(id);
        let object = self.object(id);
        object.may_stay = true;
        if is_new {
            object.origin = Origin::Handmade;
        }
    }

    pub fn note_may_go(&mut self, id: Id) {
        for (_, object) in self.objects.iter_mut().filter(|(it, _)| **it == id || id.holds(**it)) {
            (object.may_go, object.origin) = (true, Origin::Unknown);
        }
    }

    /// To be called with each state of the hub, and after each change by hand.
    pub fn note(&mut self, works: &Works) {
        for (name, spec) in works.iter().filter(|(_, it)| it.executor != Executor::Powerless) {
            self.note_listing(name, spec);
        }
        let records = std::mem::take(&mut self.records);
        for (name, record) in &records {
            self.note_keeps(record, works.contains_key(name));
            self.note_drops(name, record, works.contains_key(name));
        }
        self.records = records;
        // Contents first, since an orphan that may go shelters nothing.
        for id in universe::LISTABLE.into_iter().rev() {
            let object = &self.objects[&id];
            let is_wanted = works.values().any(|work| work.writes(id) || work.uses(id));
            let has_orphan = object.shelters.iter().any(|it| self.kept_uid(*it).is_some());
            if object.was_dropped && !is_wanted && !has_orphan && id != PROTECTED {
                self.note_may_go(id);
            }
        }
    }

    fn note_listing(&mut self, name: &str, spec: &Spec) {
        let record = self.records.entry(name.to_owned()).or_default();
        let would_own = |spec: &Spec, id| spec.writes(id) && !spec.orphans(id);
        for &id in &spec.objects {
            let object = self.objects.get_mut(&id).unwrap();
            object.origin = match std::mem::take(&mut object.origin) {
                Origin::Handmade if object.uid.is_some() => Origin::FoundBy(name.to_owned()),
                Origin::FoundBy(finder) if finder == name => Origin::FoundBy(finder),
                _ => Origin::Unknown,
            };
            record.listed.insert(id);
            record.may_have_written.extend(spec.writes(id).then_some(id));
            if !would_own(spec, id) {
                continue;
            }
            if spec.adopt == Adopt::Always || !matches!(object.origin, Origin::FoundBy(_)) {
                record.may_own.insert(id);
            }
            // A holder that had no owner for a while is not told what is left in it meanwhile.
            if !would_own(&record.last, id) || record.last.adopt != spec.adopt {
                object.shelters.clear();
            }
            for holder in id.holders() {
                self.objects.get_mut(&holder).unwrap().shelters.remove(&id);
            }
        }
        record.last = spec.clone();
    }

    fn note_keeps(&mut self, record: &Record, is_live: bool) {
        let spec = &record.last;
        for &id in &record.listed {
            let has_written = record.may_have_written.contains(&id);
            let is_kept = spec.orphans(id)
                || (spec.read_only.contains(&id) && has_written)
                || (spec.adopt != Adopt::Always && self.may_be_found(id));
            let is_needed = spec.orphans.iter().any(|rule| id.holds(*rule))
                || (is_live && !spec.lists(id) && spec.uses(id));
            self.object(id).may_stay |= is_kept || is_needed;
            if self.may_stay(id) && (id != DEFAULT_ACCOUNT || spec.orphans(id)) {
                for holder in id.holders().filter(|it| has_written || record.listed.contains(it)) {
                    self.object(holder).may_shelter.insert(id);
                }
            }
        }
    }

    fn note_drops(&mut self, name: &str, record: &Record, is_live: bool) {
        let spec = &record.last;
        for &id in &record.may_own {
            let is_held = is_live && (spec.lists(id) || spec.is_suspended || spec.uses(id));
            let is_kept = spec.orphans(id)
                || spec.read_only.contains(&id)
                || (spec.adopt != Adopt::Always && self.was_found_by(id, name));
            self.object(id).was_dropped |= !is_held && !is_kept;
        }
    }

    /// Starts afresh from what the spoke holds at a quiet moment.
    pub fn settle(&mut self, works: &Works, quiet: &Snapshot) {
        self.objects =
            universe::all().map(|id| (id, self.carried_over(id, works, quiet))).collect();
        self.settle_shelters(works, quiet);
        self.records.retain(|name, _| works.contains_key(name));
        for (name, record) in &mut self.records {
            record.listed = record.last.objects.iter().copied().collect();
            record.may_have_written.retain(|id| record.listed.contains(id));
            record.may_own.retain(|id| quiet.owners_of(*id).contains(name.as_str()));
        }
        self.note(works);
    }

    fn carried_over(&self, id: Id, works: &Works, quiet: &Snapshot) -> Object {
        let (Some(live), old) = (quiet.objects.get(&id), &self.objects[&id]) else {
            return Object::default();
        };
        let origin = match &old.origin {
            Origin::FoundBy(work) if !works.get(work).is_some_and(|it| it.lists(id)) => {
                Origin::Unknown
            }
            origin => origin.clone(),
        };
        Object {
            uid: Some(live.uid().to_owned()),
            may_stay: !live.awaits_a_work(),
            was_dropped: live.is_deferred(),
            may_go: false,
            may_be_found: self.may_be_found(id),
            origin,
            may_shelter: old.may_shelter.clone(),
            shelters: old
                .shelters
                .iter()
                .copied()
                .filter(|it| self.kept_uid(*it).is_some())
                .collect(),
        }
    }

    /// An orphan keeps a holder that could be deleted, for as long as nobody takes the orphan on.
    fn settle_shelters(&mut self, works: &Works, quiet: &Snapshot) {
        for id in universe::LISTABLE.into_iter().filter(|id| *id != DEFAULT_ACCOUNT) {
            let is_unowned = quiet.objects.get(&id).is_some_and(|live| !live.awaits_a_work());
            let is_orphaned = works.values().any(|work| work.writes(id) && work.orphans(id));
            for holder in id.holders() {
                let could_go = quiet.objects.get(&holder).is_some_and(Live::awaits_a_work);
                let shelters = &mut self.object(holder).shelters;
                if !is_unowned || !could_go {
                    shelters.remove(&id);
                } else if is_orphaned {
                    shelters.insert(id);
                }
            }
        }
    }

    fn object(&mut self, id: Id) -> &mut Object {
        self.objects.get_mut(&id).unwrap()
    }
}
