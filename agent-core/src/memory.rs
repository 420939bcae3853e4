//! What the agent keeps in mind about a work between reconciles. Losing it costs a few requests.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use kubework_api::ResourceIdentifier;

use crate::address::Address;
use crate::backoff::{self, later};
use crate::cache::Subscription;
use crate::digest::Digest;
use crate::fields::Shape;
use crate::inventory::Note;
use crate::object::Object;
use crate::plan::{Action, Application, Plan};
use crate::report::Throttle;

/// This many repairs in quick succession are still taken for separate accidents.
const FREE_REPAIRS: u32 = 5;
/// A fight is over when the object was left alone for this long after the agent could have acted.
const TRUCE_SECONDS: i64 = 20;

#[derive(Default)]
pub struct Memory {
    /// Of the generation and options that `objects` speaks of.
    pub spec: Option<Digest>,
    /// When that was first seen.
    pub spec_since: Timestamp,
    /// The round of permission changes that `objects` speaks of.
    pub permissions: u64,
    pub objects: HashMap<ResourceIdentifier, History>,
    /// See [`Observation::retained`](crate::observation::Observation::retained).
    pub retained: Vec<String>,
    pub subscriptions: HashMap<Arc<Address>, Arc<Subscription>>,
    /// Reconciles in a row that left something to try again.
    pub retries: u32,
    pub throttle: Throttle,
    pub resync_at: Option<Timestamp>,
}

impl Memory {
    /// A corrected spec or a new permission is acted on at once, whatever the back-off.
    pub fn start_afresh_unless(&mut self, spec: Digest, permissions: u64, now: Timestamp) {
        if self.spec.replace(spec) != Some(spec) {
            (self.retries, self.spec_since) = (0, now);
            self.retained.clear();
            for history in self.objects.values_mut() {
                history.forget_setbacks();
                (history.fight, history.ahead_of_schema) = (None, 0);
            }
        }
        if std::mem::replace(&mut self.permissions, permissions) != permissions {
            self.objects.values_mut().for_each(History::forget_setbacks);
        }
    }

    /// Takes in what a plan that found no more to do wants kept in mind.
    pub fn keep(&mut self, plan: &mut Plan) {
        for (id, history) in &mut self.objects {
            history.is_to_be_asked = false;
            // An edit that has to wait its turn still needs the last manifest's fields.
            history.unsaved.take_if(|_| history.receipt.is_some());
            history.ahead_of_schema += u32::from(plan.ahead_of_schema.contains(id));
        }
        for (id, note) in plan.unsaved.drain(..) {
            self.objects.entry(id).or_default().unsaved = Some(note.into());
        }
    }

    /// Forgets what the watches have said, and has the server asked again about what it did not store.
    pub fn resync(&mut self) {
        for (address, subscription) in &self.subscriptions {
            subscription.forget();
            self.objects.entry(address.id.clone()).or_default().is_to_be_asked = true;
        }
    }

    /// Drops what no longer matters, once the record holds all that the receipts told.
    pub fn settle(&mut self, is_current: impl Fn(&ResourceIdentifier) -> bool) {
        self.objects.retain(|id, history| {
            history.receipt = None;
            (history.outdated, history.probe) = (0, None);
            let has_setback = history.setback.is_some() || history.mark_setback.is_some();
            let has_more =
                history.fight.is_some() || history.unsaved.is_some() || history.ahead_of_schema > 0;
            (has_setback || has_more) && is_current(id)
        });
        self.objects.shrink_to_fit();
    }
}

/// The recent past of one object.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub receipt: Option<Receipt>,
    pub setback: Option<Setback>,
    /// Apart, since a Namespace or CRD can be due a mark and another write at once.
    pub mark_setback: Option<Setback>,
    pub fight: Option<Fight>,
    /// The places of the additions that the last repair removed, and when that was.
    pub undone: Option<(Vec<Digest>, Timestamp)>,
    /// The answer to a dry run without others' additions, and what that asked; `None` for a refusal.
    pub probe: Option<(Digest, Option<Object>)>,
    /// A note from before `fields` existed, completed. It is not worth a write of its own.
    pub unsaved: Option<Box<Note>>,
    /// Writes under this spec whose answer lacked a field that the object's CRD has.
    pub ahead_of_schema: u32,
    /// What the server did not store is due to be offered again.
    pub is_to_be_asked: bool,
    /// Writes in this reconcile that were refused because the object had changed.
    pub outdated: u32,
}

impl History {
    fn forget_setbacks(&mut self) {
        (self.setback, self.mark_setback) = (None, None);
    }

    pub fn take_receipt(
        &mut self,
        application: &Application,
        object: Object,
        warnings: Vec<String>,
        now: Timestamp,
    ) {
        let Application { stamp, fields, schema, undoes, existing, .. } = application;
        let is_own = |earlier: &Receipt| earlier.created && earlier.object.uid() == object.uid();
        let created = existing.is_none() || self.receipt.as_ref().is_some_and(is_own);
        self.receipt = Some(Receipt {
            stamp: *stamp,
            fields: fields.clone(),
            schema: *schema,
            object,
            warnings,
            created,
        });
        if !undoes.is_empty() {
            self.undone = Some((undoes.clone(), now));
        }
    }

    pub fn setback_of(&self, action: &Action) -> Option<&Setback> {
        if matches!(action, Action::Mark(_)) { &self.mark_setback } else { &self.setback }.as_ref()
    }

    pub fn set_setback(&mut self, action: &Action, setback: Option<Setback>) {
        match action {
            Action::Mark(_) => self.mark_setback = setback,
            _ => self.setback = setback,
        }
    }
}

/// The answer to a write whose outcome the record may not hold yet.
#[derive(Clone, Debug)]
pub struct Receipt {
    pub stamp: Stamp,
    pub fields: Shape,
    pub schema: Option<Digest>,
    pub object: Object,
    pub warnings: Vec<String>,
    pub created: bool,
}

/// What a write was made from: see [`Note`](crate::inventory::Note).
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Stamp {
    pub stated: Digest,
    pub setting: Option<Digest>,
}

/// A write that failed.
#[derive(Clone, Debug)]
pub struct Setback {
    /// Of what was tried. Trying something else need not wait.
    pub attempt: Digest,
    pub message: String,
    /// Others kept writing the object first, which is no fault.
    pub is_conflict: bool,
    pub failures: u32,
    pub retry_at: Timestamp,
}

/// A run of repairs to one object.
#[derive(Clone, Copy, Debug)]
pub struct Fight {
    repairs: u32,
    /// No further repair is made before this.
    pub rest_until: Timestamp,
}

impl Fight {
    /// The state after one more repair.
    pub fn after_repair(earlier: Option<Self>, now: Timestamp) -> Self {
        let ongoing =
            earlier.filter(|fight| now.duration_since(fight.rest_until).as_secs() < TRUCE_SECONDS);
        let repairs = ongoing.map_or(1, |fight| fight.repairs.saturating_add(1));
        let rests = repairs.checked_sub(FREE_REPAIRS + 1);
        Self {
            repairs,
            rest_until: rests.map_or(now, |earlier| later(now, backoff::FIGHT.after(earlier))),
        }
    }

    /// Whether the agent has begun to back off.
    pub fn is_open(self) -> bool {
        self.repairs > FREE_REPAIRS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_spec_or_permission_ends_every_back_off() {
        let (spec, now) = (Digest::of(&1), Timestamp::UNIX_EPOCH);
        for (next_spec, permissions, ends) in
            [(spec, 0, false), (spec, 1, true), (Digest::of(&2), 0, true)]
        {
            let setback = Some(Setback {
                attempt: spec,
                message: String::new(),
                is_conflict: false,
                failures: 1,
                retry_at: now,
            });
            let history = History { mark_setback: setback.clone(), setback, ..History::default() };
            let objects = [(ResourceIdentifier::new("", "namespaces", "", "a"), history)].into();
            let mut memory = Memory { spec: Some(spec), objects, ..Memory::default() };
            memory.start_afresh_unless(next_spec, permissions, now);
            let history = memory.objects.values().next().unwrap();
            assert_eq!([history.setback.is_none(), history.mark_setback.is_none()], [ends; 2]);
        }
    }

    #[test]
    fn repairs_slow_down_in_a_fight_and_are_prompt_again_after_a_truce() {
        let mut now = Timestamp::UNIX_EPOCH;
        let mut fight = None;
        let rests: Vec<i64> = (0..9)
            .map(|_| {
                let next = *fight.insert(Fight::after_repair(fight, now));
                let rest = next.rest_until.duration_since(now).as_secs();
                now = next.rest_until;
                rest
            })
            .collect();
        assert_eq!(rests, [0, 0, 0, 0, 0, 2, 4, 8, 16]);
        assert!(!Fight::after_repair(fight, now + jiff::SignedDuration::from_secs(60)).is_open());
    }
}
