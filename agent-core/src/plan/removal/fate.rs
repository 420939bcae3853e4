//! From what was observed of a leaving object to [`retention`]'s facts, and from its verdict to what
//! has to be done.

use kubework_api::ResourceIdentifier;
use kubework_rules::retention::{self, Content, Facts, Reason, Truth, Verdict};

use crate::model::deferral;
use crate::model::inventory::{Due, Entry};
use crate::model::live::Live;
use crate::model::neighbours::{CoOwner, Lister, Presence, Tenant};
use crate::model::object::{Object, Owner};
use crate::model::observation::{Leaving, Observation};
use crate::plan::manifest::came_first;

#[derive(Clone, Debug)]
pub enum Fate<'a> {
    /// It has gone, or is none of this work's business any more.
    Out,
    /// It loses these owners and any deferred deletion, and gains the next owner.
    Release {
        owners: Vec<&'a Owner>,
        next_owner: Option<&'a Owner>,
    },
    /// It is a Namespace or CRD whose deletion passes to this work.
    Defer(&'a Tenant),
    /// It is a Namespace or CRD whose deletion waits for this very work to leave it.
    InUse,
    /// It is a Namespace or CRD to be deferred, once the work's own objects have left it.
    Later,
    Delete,
    /// It has been deleted, and finalizers hold it.
    Going,
    /// It would be deleted, if the spec had not gone back.
    Spared,
    /// There is no telling yet.
    Open {
        why: String,
        is_error: bool,
    },
}

impl Fate<'_> {
    pub fn waiting(why: String) -> Self {
        Self::Open { why, is_error: false }
    }
}

/// One leaving object, and what becomes of it.
pub struct Case<'a> {
    pub leaving: &'a Leaving,
    pub entry: Option<&'a Entry>,
    pub verdict: Verdict,
    pub fate: Fate<'a>,
}

/// The work whose objects are leaving.
pub struct Judge<'a> {
    pub seen: &'a Observation,
    pub owner: &'a Owner,
}

impl<'a> Judge<'a> {
    /// `look_inside` adds the facts of a Namespace or CRD.
    pub fn case(&self, leaving: &'a Leaving, look_inside: impl FnOnce(&mut Facts)) -> Case<'a> {
        let entry = self.seen.inventory.entries.get(&leaving.address.id);
        let mut case = Case { leaving, entry, verdict: Verdict::Delete, fate: Fate::Out };
        match &leaving.live {
            Ok(Live::Absent(_)) => {}
            Err(cause) => case.fate = Fate::Open { why: cause.clone(), is_error: true },
            Ok(Live::Present(live)) => {
                let mut facts = self.facts(&case, live);
                look_inside(&mut facts);
                case.verdict = retention::verdict(&facts);
                case.fate = self.fate(&case, live, &facts);
            }
        }
        case
    }

    fn facts(&self, case: &Case<'a>, live: &Object) -> Facts {
        let (id, neighbours) = (case.id(), &case.leaving.neighbours);
        let policy = self.seen.policy(id, case.leaving.options);
        let mut facts = Facts::new(id, policy);
        if case.entry.is_some_and(Entry::is_deferred) {
            facts.policy = policy.for_deferred();
        }
        let is_on_record = case.entry.is_some_and(|entry| !entry.is_deferred());
        facts.found = (is_on_record && came_first(self.seen, case.entry, live)).into();
        let is_released = case.entry.is_some_and(|entry| entry.due == Some(Due::Release));
        let is_given_up = is_released || case.is_copy(live) || self.still_wants(case.leaving);
        facts.owned = (self.has(case, live) && !is_given_up).into();
        let is_eviction = self.seen.work.is_none();
        let listers = neighbours.listers.iter().map(|lister| {
            let wants_it = lister.interest.keeps(is_eviction) | lister.interest.takes_over();
            (Some(lister.work.clone()), wants_it)
        });
        facts.claims = listers.chain([(None, (!neighbours.co_owners.is_empty()).into())]).collect();
        facts.left_behind = Truth::No;
        facts
    }

    /// Whether the object says that it is this work's to delete.
    fn has(&self, case: &Case<'_>, live: &Object) -> bool {
        let was_passed_on = |entry: &Entry| match &entry.due {
            Some(Due::Deferred(uid)) => uid == live.uid(),
            due => *due == Some(Due::Release),
        };
        let name = self.seen.record.as_ref().map(|record| record.spec.manifest_work_name.as_str());
        let marker = deferral::marker(live).filter(|_| retention::is_holder(case.id()));
        live.is_owned_by(self.owner)
            || (marker.is_some() && (marker == name || case.entry.is_some_and(was_passed_on)))
    }

    /// Whether only the record is going, deleted by hand. The next one takes the object over.
    fn still_wants(&self, leaving: &Leaving) -> bool {
        leaving.options.is_some() && self.seen.work.as_ref().is_some_and(|work| !work.is_deleting())
    }

    fn fate(&self, case: &Case<'a>, live: &Object, facts: &Facts) -> Fate<'a> {
        let neighbours = &case.leaving.neighbours;
        let mut owners = Vec::from_iter(self.has(case, live).then_some(self.owner));
        match &case.verdict {
            Verdict::Delete if live.is_terminating() => return Fate::Going,
            Verdict::Delete => return Fate::Delete,
            Verdict::Keep(Reason::Shared(_)) => {
                let is_taker =
                    |it: &&Lister| (it.interest.takes_over() & !it.interest.keeps(false)).is_yes();
                let takers = || neighbours.listers.iter().filter(is_taker);
                if let Some(next_owner) = takers().find_map(|taker| taker.record.as_ref()) {
                    return Fate::Release { owners, next_owner: Some(next_owner) };
                }
                if let Some(Lister { work, .. }) = takers().next() {
                    return Fate::waiting(format!("waiting for the work {work} to take it over"));
                }
            }
            // Or an owner that is on its way out would delete it after all.
            _ if self.parts_with(case) && facts.policy.keeps(facts.found).is_yes() => {
                let has_a_say = facts.policy.insists(facts.found).is_yes() || !owners.is_empty();
                let is_leaving = |other: &&CoOwner| match other.presence {
                    Presence::Missing => true,
                    Presence::Deleting => has_a_say,
                    Presence::Live => has_a_say && !other.lists_it,
                    Presence::Foreign => false,
                };
                owners.extend(neighbours.co_owners.iter().filter(is_leaving).map(|it| &it.owner));
            }
            _ => {}
        }
        if owners.is_empty() { Fate::Out } else { Fate::Release { owners, next_owner: None } }
    }

    /// Whether the work parts with an object that it wrote. One that it has only read or was refused,
    /// or that a controller made anew, gives it no say over other works' objects.
    pub fn parts_with(&self, case: &Case<'_>) -> bool {
        let (Some(live), Some(entry)) = (case.leaving.present(), case.entry) else { return false };
        let is_orphan = self.seen.work.iter().any(|work| work.resource.spec.orphans(case.id()));
        entry.was_written() && (is_orphan || entry.is_of(live)) && !self.still_wants(case.leaving)
    }

    /// The object as a reason for its Namespace or CRD to stay, be that the work's own or another's.
    pub fn content(&self, case: &Case<'_>, in_own_holder: bool) -> Option<Content> {
        let live = case.leaving.present().filter(|live| !live.is_terminating())?;
        let is_known = match case.verdict {
            // What a controller has put in the place of a deleted object is a stranger.
            Verdict::Keep(Reason::NotOwned | Reason::FoundFirst) => {
                let was_found = |entry: &Entry| entry.note.as_ref().is_some_and(|note| note.found);
                live.is_owned_by(self.owner)
                    || self.still_wants(case.leaving)
                    || case.entry.is_some_and(|entry| entry.is_of(live) || was_found(entry))
            }
            _ => true,
        };
        // Its other owner sees to it, and is a tenant meanwhile.
        let is_another_works = match &case.fate {
            Fate::Release { owners, .. } => {
                case.leaving.neighbours.co_owners.iter().any(|it| !owners.contains(&&it.owner))
            }
            _ => !case.leaving.neighbours.co_owners.is_empty(),
        };
        let answers_for =
            !is_another_works && if in_own_holder { is_known } else { self.parts_with(case) };
        Content::leaving(case.id(), &case.verdict, answers_for.into(), live.has_controller().into())
    }
}

impl<'a> Case<'a> {
    pub fn id(&self) -> &'a ResourceIdentifier {
        &self.leaving.address.id
    }

    /// Another object than the recorded one, with its owner reference: restored from a backup, perhaps.
    pub fn is_copy(&self, live: &Object) -> bool {
        self.entry.and_then(|entry| entry.uid.as_deref()).is_some_and(|uid| uid != live.uid())
    }

    pub fn phase(&self) -> i32 {
        let noted = || Some(self.entry?.note.as_ref()?.phase);
        // The holder of all that the work has, so it goes last.
        let deferred = || self.entry?.is_deferred().then_some(i32::MIN);
        deferred().or(self.leaving.options.map(|it| it.phase)).or_else(noted).unwrap_or_default()
    }
}
