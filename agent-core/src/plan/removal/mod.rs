//! What becomes of the objects that a work no longer wants. Nothing else in a plan deletes.

mod fate;
mod holders;
mod together;
mod turns;

use std::cmp::Reverse;
use std::collections::HashMap;

use kubework_api::ResourceIdentifier;
use kubework_rules::retention::{Reason, Verdict, holds, is_holder};

use self::fate::{Case, Fate, Judge};
use super::manifest::restraint;
use super::order::{Rank, waves};
use super::rewind::Grace;
use super::{Action, Again, Departure, ObjectStep, OwnerChange, RecordStep, Remainder, Version};
use crate::model::address::Address;
use crate::model::deferral;
use crate::model::digest::Digest;
use crate::model::history::History;
use crate::model::inventory::{Due, Inventory};
use crate::model::neighbours::Presence;
use crate::model::object::{Object, Owner};
use crate::model::observation::{Leaving, Observation};
use crate::model::progress::{Turn, earlier};

/// How far removal may go now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Licence {
    Nothing,
    Release,
    Delete,
}

#[derive(Default)]
pub struct Removal {
    pub waves: Vec<Vec<ObjectStep>>,
    /// A write to another work's record, for when there is none to make to this one's.
    pub handover: Option<RecordStep>,
    pub remaining: Vec<Remainder>,
    /// The earliest of the work's own turns that is not over.
    pub turn: Option<Turn>,
    /// A grace period has run out, and the hub has not been listed since.
    pub needs_fresh_list: bool,
    pub again: Again,
}

/// Plans the leaving objects' way out, and drops from `inventory` those that are out.
pub fn plan(
    seen: &Observation,
    licence: Licence,
    grace: Option<Grace>,
    inventory: &mut Inventory,
) -> Removal {
    let owner = seen.owner().unwrap_or_default();
    let judge = Judge { seen, owner: &owner };
    let grace = grace.filter(|grace| !grace.is_over);
    let cases = cases(&judge, |id| {
        grace.is_some() && inventory.entries.get(id).is_some_and(|it| it.due == Some(Due::Evict))
    });
    let turn = turns::first(&cases, seen.siblings.is_some());
    let mut planner = Planner {
        judge: &judge,
        cases: &cases,
        licence,
        grace,
        turn: earlier(turn, seen.siblings.as_ref().and_then(|it| it.turn)),
        steps: Vec::new(),
        removal: Removal::default(),
    };
    planner.wait_for_dependents();
    if seen.hub_is_partial && !cases.is_empty() {
        planner.licence = planner.licence.min(Licence::Release);
        let description = "a whole list of the cluster's works".to_owned();
        planner.removal.remaining.push(Remainder { description, is_error: false });
        planner.removal.again.soon = true;
    }

    // Until a holder has been told or released, the record is the only evidence of what stays in it.
    let mut untold = planner.mark_holders();
    let releases =
        cases.iter().filter(|case| is_holder(case.id()) && case.verdict != Verdict::Delete);
    let releases =
        releases.filter(|case| matches!(case.fate, Fate::Release { .. } | Fate::Open { .. }));
    untold.extend(releases.map(Case::id));
    untold.extend(
        cases.iter().filter(|it| is_holder(it.id()) && it.leaving.live.is_err()).map(Case::id),
    );
    for case in &cases {
        let is_evidence = untold.iter().any(|holder| holds(holder, case.id()))
            && judge.content(case, true).is_some();
        if planner.see_to(case, is_evidence) {
            inventory.entries.remove(case.id());
        } else if licence == Licence::Nothing && is_kept_by_spec(case) {
            // The spec may say otherwise again by the time that the work is resumed.
            inventory.entries.entry(case.id().clone()).and_modify(|it| it.due = Some(Due::Release));
        }
    }
    Removal { waves: waves(planner.steps), turn, ..planner.removal }
}

/// For each leaving object, whether it goes in the end, and the step that deletes it then.
pub fn verdicts(seen: &Observation) -> Vec<Option<(Verdict, Option<ObjectStep>)>> {
    let owner = seen.owner().unwrap_or_default();
    let cases = cases(&Judge { seen, owner: &owner }, |_| false);
    let by_id = HashMap::<_, _>::from_iter(cases.iter().map(|case| (case.id(), case)));
    let verdict = |leaving: &Leaving| {
        let (case, live) =
            (by_id.get(&leaving.address.id)?, leaving.present().filter(|it| !it.is_terminating())?);
        let deletion =
            || step(&leaving.address, Action::Delete(Version::of(live)), Departure::Deleted);
        // Another work's holder that this one still uses is no news.
        (!matches!(case.fate, Fate::InUse))
            .then(|| (case.verdict.clone(), (case.verdict == Verdict::Delete).then(deletion)))
    };
    seen.leaving.iter().map(verdict).collect()
}

fn is_kept_by_spec(case: &Case<'_>) -> bool {
    matches!(case.fate, Fate::Release { .. })
        && matches!(
            case.verdict,
            Verdict::Keep(Reason::Orphaned | Reason::ReadOnly | Reason::FoundFirst)
        )
}

/// Namespaces and CRDs come last, since their fate depends on the others'.
fn cases<'a>(judge: &Judge<'a>, is_spared: impl Fn(&ResourceIdentifier) -> bool) -> Vec<Case<'a>> {
    let spare = |mut case: Case<'a>| {
        if matches!(case.fate, Fate::Delete | Fate::Defer(_)) && is_spared(case.id()) {
            case.fate = Fate::Spared;
        }
        case
    };
    let (holders, others): (Vec<_>, Vec<_>) =
        judge.seen.leaving.iter().partition(|leaving| is_holder(&leaving.address.id));
    let mut cases = Vec::from_iter(others.into_iter().map(|it| spare(judge.case(it, |_| {}))));
    let holders =
        Vec::from_iter(holders.into_iter().map(|it| spare(holders::case(judge, it, &cases))));
    cases.extend(holders);
    cases
}

struct Planner<'a> {
    judge: &'a Judge<'a>,
    cases: &'a [Case<'a>],
    licence: Licence,
    grace: Option<Grace>,
    turn: Option<Turn>,
    /// Releases come first, and then deletions in the reverse order of their kinds.
    steps: Vec<(Option<Reverse<Rank>>, ObjectStep)>,
    removal: Removal,
}

impl<'a> Planner<'a> {
    /// Works that are deleted together go against the order of `depends-on`, and no part goes alone.
    fn wait_for_dependents(&mut self) {
        let dependents = &self.judge.seen.dependents;
        let is_deleting = self.judge.seen.work.as_ref().is_some_and(|work| work.is_deleting());
        let staying = self
            .judge
            .seen
            .siblings
            .as_ref()
            .and_then(|it| it.staying.as_ref())
            .filter(|_| is_deleting);
        let description = match (dependents.deleting.first(), together::may_follow(self.judge.seen))
        {
            _ if let Some(part) = staying => format!(
                "{part}, which is a part of the same work, to be deleted too or to roll out without this one"
            ),
            (Some(work), _) => format!("the work {work}, which depends on this one"),
            (None, Some(until)) if dependents.any_live => {
                self.removal.again.include(Again::at(until));
                "the works that depend on this one, in case they are deleted too".to_owned()
            }
            _ => return,
        };
        self.licence = self.licence.min(Licence::Release);
        self.removal.remaining.push(Remainder { description, is_error: false });
    }

    /// Has other works' holders told what stays in them, and gives those that do not know yet.
    fn mark_holders(&mut self) -> Vec<&'a ResourceIdentifier> {
        let marks = holders::marks(self.judge, self.cases);
        let may_write = self.licence >= Licence::Release;
        for (holder, body) in marks.iter().filter(|_| may_write) {
            let step = step(&holder.address, Action::Mark(body.clone()), Departure::Noted);
            self.attempt(None, step, &holder.history, "being told what stays in it");
        }
        marks.into_iter().map(|(holder, _)| &holder.address.id).collect()
    }

    /// Plans the next step for one object, and tells whether the record can forget it.
    fn see_to(&mut self, case: &Case<'a>, is_evidence: bool) -> bool {
        let (id, leaving) = (case.id(), case.leaving);
        let live = match (&case.fate, leaving.present()) {
            (Fate::Open { why, is_error }, _) => {
                self.removal
                    .remaining
                    .insert(0, Remainder { is_error: *is_error, ..waiting(id, why) });
                self.removal.again.soon = true;
                return false;
            }
            (_, Some(live)) => live,
            (_, None) => return true,
        };
        let may_release = self.licence >= Licence::Release;
        match &case.fate {
            Fate::Out => return !is_evidence && !self.waits_for_owners(case),
            Fate::InUse => {}
            // Once it is released, nothing would tell it from a stranger: its holder goes first.
            Fate::Release { owners, next_owner }
                if may_release && !(is_evidence && case.is_copy(live)) =>
            {
                self.release(case, self.disowning(case, live, owners, *next_owner));
            }
            Fate::Defer(_) if may_release && live.is_owned_by(self.judge.owner) => {
                let mut body = live.draft();
                self.judge.owner.set_on(&mut body, false);
                let record = self.judge.seen.record.iter();
                record.for_each(|it| deferral::mark(&mut body, &it.spec.manifest_work_name));
                self.release(case, Action::Mark(body));
            }
            Fate::Defer(tenant) if holders::has_deferred(tenant, leaving) => return true,
            Fate::Defer(tenant) if may_release => {
                self.removal.handover = holders::handover(tenant, leaving);
                self.removal
                    .remaining
                    .push(waiting(id, &format!("passing to the work {}", tenant.work)));
            }
            Fate::Delete
                if self.licence == Licence::Delete && Some(Turn::of(case)) <= self.turn =>
            {
                let step =
                    step(&leaving.address, Action::Delete(Version::of(live)), Departure::Deleted);
                self.attempt(
                    Some(Reverse(turns::rank(case))),
                    step,
                    &leaving.history,
                    "being removed",
                );
            }
            Fate::Going => self.removal.remaining.insert(0, waiting(id, &live.why_still_there())),
            Fate::Spared => self.spare(id),
            _ => self.removal.remaining.push(waiting(id, "waiting for its turn")),
        }
        false
    }

    /// A work that insists on an object takes it from the owners that are deleted with it, and so
    /// gives those a moment to follow.
    fn waits_for_owners(&mut self, case: &Case<'_>) -> bool {
        let insists = matches!(case.verdict, Verdict::Keep(Reason::Orphaned | Reason::FoundFirst));
        let mut owners = case.leaving.neighbours.co_owners.iter();
        let is_deleting = self.judge.seen.work.as_ref().is_some_and(|work| work.is_deleting());
        let until = together::may_follow(self.judge.seen)
            .filter(|_| insists && is_deleting && owners.any(|it| it.presence == Presence::Live));
        let Some(until) = until else { return false };
        self.removal.remaining.push(waiting(case.id(), "its other works may be deleted too"));
        self.removal.again.include(Again::at(until));
        true
    }

    fn spare(&mut self, id: &ResourceIdentifier) {
        let Some(Grace { until, .. }) = self.grace else { return };
        let why = "the work's generation went back, so it has the grace period of an eviction";
        self.removal.remaining.insert(0, waiting(id, why));
        let is_due = until <= self.judge.seen.now;
        self.removal.needs_fresh_list |= is_due && self.judge.seen.hub_current_since.is_some();
        self.removal.again.include(if is_due { Again::SOON } else { Again::at(until) });
    }

    /// The write that takes these owners from an object, and any deferred deletion.
    fn disowning(
        &self,
        case: &Case<'a>,
        live: &Object,
        owners: &[&Owner],
        next_owner: Option<&Owner>,
    ) -> Action {
        let marked =
            is_holder(case.id()).then(|| holders::marked(self.judge, case, self.cases)).flatten();
        let only_leaves_it_to_others = matches!(case.verdict, Verdict::Keep(Reason::Shared(_)))
            && owners == [self.judge.owner]
            && !case.leaving.neighbours.co_owners.is_empty()
            && marked.is_none()
            && !deferral::is_marked(live);
        if only_leaves_it_to_others && live.is_crowded() {
            let (live, owner) = (live.clone(), self.judge.owner.clone());
            return Action::Share(OwnerChange { live, owner, joining: None }.into());
        }
        let action = if marked.is_some() { Action::Mark } else { Action::Adjust };
        let mut body = marked.unwrap_or_else(|| live.draft());
        owners.iter().for_each(|owner| owner.set_on(&mut body, false));
        next_owner.inspect(|next_owner| next_owner.set_on(&mut body, true));
        deferral::unmark(&mut body);
        action(body)
    }

    fn release(&mut self, case: &Case<'_>, action: Action) {
        let departure = match &case.verdict {
            Verdict::Keep(Reason::InUse(work)) if !matches!(case.fate, Fate::Defer(_)) => {
                Departure::Retained(format!("it holds an object of the work {work}"))
            }
            Verdict::Keep(why @ (Reason::Holds { .. } | Reason::LeftBehind | Reason::InUse(_))) => {
                Departure::Retained(why.to_string())
            }
            _ => Departure::Released,
        };
        let step = step(&case.leaving.address, action, departure);
        self.attempt(None, step, &case.leaving.history, "being removed");
    }

    /// Takes the step unless it is restrained, and notes that its object remains either way.
    fn attempt(
        &mut self,
        order: Option<Reverse<Rank>>,
        step: ObjectStep,
        history: &History,
        doing: &str,
    ) {
        let id = &step.address.id;
        match restraint(history, &step, self.judge.seen.now) {
            Some(held) => {
                let remainder = Remainder { is_error: held.is_error, ..waiting(id, &held.message) };
                self.removal.remaining.insert(0, remainder);
                self.removal.again.include(held.again);
            }
            None => {
                self.removal.remaining.push(waiting(id, doing));
                self.steps.push((order, step));
            }
        }
    }
}

/// Steps of one kind for one object share a back-off.
fn step(address: &Address, action: Action, departure: Departure) -> ObjectStep {
    let attempt = Digest::of(&("leave", matches!(action, Action::Delete(_))));
    ObjectStep {
        address: address.clone(),
        action,
        attempt,
        repair: None,
        departure: Some(departure),
    }
}

fn waiting(id: &ResourceIdentifier, why: &str) -> Remainder {
    Remainder { description: format!("{id} ({why})"), is_error: false }
}
