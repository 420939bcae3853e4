//! Deciding what to do: a pure function of an [`Observation`].
//!
//! A plan asks for one thing at a time, in an order that survives a crash at any point: the work's
//! finalizer before the record, the record's note of an object before the object, and on the way
//! out the objects before the record, the record before the finalizer.

mod content;
mod edits;
mod eviction;
mod forecast;
mod history;
mod manifest;
mod order;
mod readiness;
mod record;
mod removal;
mod rewind;
mod rollout;
mod step;

#[cfg(test)]
pub(crate) mod tests;

use jiff::Timestamp;
use kubework_api::ResourceIdentifier;
use kubework_api::names::RECORD_FINALIZER;
use kubework_rules::health::Health;
use kubework_rules::retention::status::Remarks;

pub use edits::Edits;
pub use forecast::{Forecast, forecast};
pub use order::Rank;
pub use readiness::conditions_apply;
pub use step::*;

use crate::Settings;
use crate::model::fault::Fault;
use crate::model::inventory::Note;
use crate::model::observation::Observation;
use crate::model::progress::Progress;
use crate::model::work::Work;

/// What the observed state calls for as a whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Nothing: there is no work, and no record of this agent's.
    Ignore,
    /// Keep the work's objects as its spec says.
    Maintain,
    /// Leave everything as it is, because the spec cannot be decoded or is refused.
    Refuse,
    /// Count down the grace period of a record that has no work.
    AwaitEviction,
    /// Delete or release every object, and then the record.
    TakeDown,
}

impl Purpose {
    /// Needs only the work and the record, so that the observer can ask before it looks further.
    pub fn of(settings: &Settings, seen: &Observation) -> Self {
        let record = seen.record.as_ref();
        let record_is_deleting = record.is_some_and(|r| r.metadata.deletion_timestamp.is_some());
        match &seen.work {
            Some(work)
                if work.undecodable.is_some() && (record.is_some() || !work.is_deleting()) =>
            {
                Self::Refuse
            }
            Some(work) if work.is_deleting() || record_is_deleting => Self::TakeDown,
            Some(_) => Self::Maintain,
            None if record.is_none_or(|record| record.spec.agent_id != settings.agent_id) => {
                Self::Ignore
            }
            None if eviction::is_due(settings, seen) => Self::TakeDown,
            None => Self::AwaitEviction,
        }
    }
}

/// What to do next, and how things stand if that is nothing.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub next: Next,
    /// One for each listed manifest.
    pub outcomes: Vec<Outcome>,
    /// Objects that should have left and have not.
    pub remaining: Vec<Remainder>,
    /// The Namespaces and CRDs that are to be deleted once this work, and every other, has left them.
    pub deferred: Vec<ResourceIdentifier>,
    /// Notes that are to be kept in mind until the record is next written.
    pub unsaved: Vec<(ResourceIdentifier, Note)>,
    /// The objects that wait for the server to take up a change to their CRD.
    pub ahead_of_schema: Vec<ResourceIdentifier>,
    /// Why the work as a whole is not being applied.
    pub pause: Option<Pause>,
    pub phase: Option<Phase>,
    /// `None` if there is no telling.
    pub progress: Option<Progress>,
    pub again: Again,
}

impl From<Next> for Plan {
    fn from(next: Next) -> Self {
        Self { next, ..Self::default() }
    }
}

/// How one manifest stands.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub verdict: Verdict,
    pub health: Health,
    /// Its Complete rule holds, or did when the object was last seen.
    pub complete: bool,
    /// A hand edit that was left in place.
    pub drift: Option<String>,
    pub remarks: Remarks,
    /// What the server warned of, or did not store as stated.
    pub warnings: Vec<String>,
    /// The fields that others have added or control, and whose they are.
    pub unstated: Vec<String>,
    /// It is a Job that has finished, and that the cluster has deleted as its manifest asks.
    pub is_cleaned_up: bool,
}

impl Outcome {
    pub fn is_ready(&self) -> bool {
        self.verdict == Verdict::Applied && self.health == Health::Ready
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Applied,
    /// Not applied yet, for a reason that is no fault.
    Pending(String),
    /// Not applied, and never will be: the work is complete.
    Finished,
    Failed(Fault),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remainder {
    /// Such as `configmaps shop/web (finalizers: example.com/hold)`.
    pub description: String,
    pub is_error: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pause {
    /// It passes when something else happens.
    Waiting(String),
    /// Someone has to fix it.
    Stuck(String),
}

/// The phase that a roll-out of several is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Phase {
    pub number: i32,
    /// Counted from 1.
    pub position: usize,
    pub count: usize,
}

/// When to look again even if no watch says so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Again {
    /// After the work's own back-off, for something that nothing watches.
    pub soon: bool,
    pub at: Option<Timestamp>,
}

impl Again {
    pub const SOON: Self = Self { soon: true, at: None };

    pub fn at(time: Timestamp) -> Self {
        Self { soon: false, at: Some(time) }
    }

    pub fn include(&mut self, other: Self) {
        self.soon |= other.soon;
        self.at = self.at.into_iter().chain(other.at).min();
    }
}

pub fn plan(settings: &Settings, seen: &Observation) -> Plan {
    match (Purpose::of(settings, seen), &seen.work) {
        (Purpose::Maintain, Some(work)) if !work.is_held() => Next::HoldWork(true).into(),
        (Purpose::Maintain, Some(work)) => rollout::maintain(settings, seen, work),
        (Purpose::Refuse, Some(work)) => Plan {
            // The work is there, so a count-down that began while it was missing must end.
            next: (seen.record.as_ref().and_then(|it| record::note_refused_edit(work, it)))
                .unwrap_or_else(|| eviction::cancel(seen)),
            pause: work.undecodable.clone().map(Pause::Stuck),
            ..Plan::default()
        },
        (Purpose::AwaitEviction, _) => eviction::count_down(settings, seen),
        (Purpose::TakeDown, _) => take_down(seen),
        _ => Plan::default(),
    }
}

fn take_down(seen: &Observation) -> Plan {
    let Some(record) = &seen.record else {
        let held = seen.work.as_ref().is_some_and(Work::is_held);
        return if held { Next::HoldWork(false).into() } else { Plan::default() };
    };
    if let Some(next) = seen.work.as_ref().and_then(|work| record::note_last_edit(work, record)) {
        return next.into();
    }
    let mut inventory = seen.inventory.clone();
    let removal = removal::plan(seen, removal::Licence::Delete, None, &mut inventory);
    let mut record = record.clone();
    let next = if !removal.waves.is_empty() {
        Next::Objects(removal.waves)
    } else if !removal.remaining.is_empty() {
        match (record::shrink(&record, &inventory), removal.handover) {
            (Next::Rest, Some(step)) => Next::OtherRecord(step),
            (next, _) => next,
        }
    } else if let Some(finalizers) = &mut record.metadata.finalizers
        && let Some(position) = finalizers.iter().position(|name| name == RECORD_FINALIZER)
    {
        finalizers.remove(position);
        Next::record(RecordVerb::Update, record)
    } else if record.metadata.deletion_timestamp.is_none() {
        Next::record(RecordVerb::Delete, record)
    } else {
        let finalizers = record.metadata.finalizers.unwrap_or_default().join(", ");
        let name = record.metadata.name.unwrap_or_default();
        let description = format!("appliedmanifestworks {name} (finalizers: {finalizers})");
        return Plan {
            remaining: vec![Remainder { description, is_error: false }],
            progress: Some(Progress::default()),
            ..Plan::default()
        };
    };
    let progress = Some(Progress { apply: None, remove: removal.turn });
    Plan { next, progress, remaining: removal.remaining, again: removal.again, ..Plan::default() }
}
