//! What has lately happened to an object, as far as it bears on the next write.

use jiff::Timestamp;

use super::backoff::{self, later};
use super::digest::Digest;
use super::inventory::Note;
use super::object::Object;
use super::shape::Shape;

/// This many repairs in quick succession are still taken for separate accidents.
const FREE_REPAIRS: u32 = 5;
/// A fight is over when the object was left alone for this long after the agent could have acted.
const TRUCE_SECONDS: i64 = 20;

/// The recent past of one object.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub receipt: Option<Receipt>,
    pub failure: Option<Failure>,
    /// Apart, since a Namespace or CRD can be due a mark and another write at once.
    pub mark_failure: Option<Failure>,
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
    pub fn forget_failures(&mut self) {
        (self.failure, self.mark_failure) = (None, None);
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

/// What a write was made from: see [`Note`](crate::model::inventory::Note).
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Stamp {
    pub stated: Digest,
    pub setting: Option<Digest>,
}

/// A write that failed.
#[derive(Clone, Debug)]
pub struct Failure {
    /// Of what was tried. Trying something else need not wait.
    pub attempt: Digest,
    pub message: String,
    /// Others kept writing the object first, which is no fault.
    pub is_conflict: bool,
    pub may_pass: bool,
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
