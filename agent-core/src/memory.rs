//! What the agent keeps in mind about a work between reconciles. Losing it costs a few requests.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use kubework_api::ResourceIdentifier;

use crate::address::Address;
use crate::backoff::Backoff;
use crate::cache::Subscription;
use crate::digest::Digest;
use crate::object::Object;
use crate::plan::Action;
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
                history.fight = None;
            }
        }
        if std::mem::replace(&mut self.permissions, permissions) != permissions {
            self.objects.values_mut().for_each(History::forget_setbacks);
        }
    }

    /// Drops what no longer matters, once the record holds all that the receipts told.
    pub fn settle(&mut self, is_current: impl Fn(&ResourceIdentifier) -> bool) {
        self.objects.retain(|id, history| {
            history.receipt = None;
            history.outdated = 0;
            let has_setback = history.setback.is_some() || history.mark_setback.is_some();
            (has_setback || history.fight.is_some()) && is_current(id)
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
    /// Writes in this reconcile that were refused because the object had changed.
    pub outdated: u32,
}

impl History {
    fn forget_setbacks(&mut self) {
        (self.setback, self.mark_setback) = (None, None);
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
    pub object: Object,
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
        Self { repairs, rest_until: rests.map_or(now, |earlier| Backoff::FIGHT.from(now, earlier)) }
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
