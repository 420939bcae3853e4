//! What each event means, as a pure function of the events before it and the time.
//!
//! An event that can cost nothing is handed on at once. Any other waits for a resync, and is then handed
//! on together with all that the resync brought: an object that moves between two works must never
//! seem to be listed by neither.

mod conclusion;
mod deletions;
mod entry;
mod resyncs;
mod specs;
#[cfg(test)]
mod tests;
mod tombstones;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use self::entry::{Entry, Heard};
use self::resyncs::{Resyncs, Scope, Unanswered};
use self::tombstones::{Tombstone, Tombstones};
use crate::event::Kind;
use crate::{Change, Event, Report, WorkRef};

/// How long to wait before asking again about what an answer left in doubt.
const SECOND_OPINION: Duration = Duration::from_secs(30);

type Uid = Arc<str>;

pub struct Ledger {
    entries: HashMap<Uid, Entry>,
    /// The works that have been handed on.
    by_name: HashMap<Arc<str>, Uid>,
    tombstones: Tombstones,
    /// Works whose metadata cannot be read. Any record on the cluster may be theirs.
    nameless: HashSet<Uid>,
    /// Works that were refused because another has their name.
    namesakes: HashSet<Uid>,
    resyncs: Resyncs,
    /// The last list of this subscription.
    list: Option<List>,
    changes: Vec<Change>,
    answers: BTreeMap<Uid, Report>,
}

struct List {
    /// When it was asked for, if it proves that there were no other works.
    whole_since: Option<Timestamp>,
    /// When it was answered, by the source's clock.
    answered: Timestamp,
    /// The broker may have had no works yet, and so have dropped every status.
    is_cold: bool,
}

impl Ledger {
    pub fn new(now: Instant) -> Self {
        Self {
            entries: HashMap::new(),
            by_name: HashMap::new(),
            tombstones: Tombstones::default(),
            nameless: HashSet::new(),
            namesakes: HashSet::new(),
            resyncs: Resyncs::new(now),
            list: None,
            changes: Vec::new(),
            answers: BTreeMap::new(),
        }
    }

    /// Starts over with a new subscription, before which any event may have been missed.
    pub fn subscribed(&mut self, now: Instant) {
        (self.resyncs, self.list) = (Resyncs::new(now), None);
    }

    pub fn is_listed(&self) -> bool {
        self.list.is_some()
    }

    pub fn current_since(&self) -> Option<Timestamp> {
        self.list.as_ref()?.whole_since.filter(|_| self.nameless.is_empty())
    }

    pub fn list_again(&mut self, now: Instant) {
        self.resyncs.want(Scope::List, now);
    }

    pub fn next_resync(&self) -> Option<Instant> {
        self.resyncs.next()
    }

    /// The UIDs and versions to send in a resync request, if one is due.
    pub fn resync(
        &mut self,
        now: Instant,
        clock: Timestamp,
    ) -> Result<Option<Vec<(Uid, i32)>>, Unanswered> {
        if let Some(scope) = self.resyncs.start(now, clock) {
            for entry in self.entries.values_mut() {
                entry.heard = Heard::Nothing;
                entry.promote();
            }
            if scope == Scope::List {
                // The list brings these again. Until it has, it proves nothing about them.
                if let Some(list) = self.list.as_mut().filter(|_| !self.nameless.is_empty()) {
                    list.whole_since = None;
                }
                self.nameless.clear();
                self.namesakes.clear();
                self.answers.clear();
            }
        }
        let Some(resync) = self.resyncs.due(now)? else { return Ok(None) };
        let is_known = |it: &&Entry| resync.scope == Scope::CatchUp || it.heard == Heard::Listed;
        let known = self.entries.values().filter(is_known);
        let versions = known.map(|it| (Arc::clone(&it.work.uid), it.work.version));
        Ok(Some(versions.chain([(Arc::clone(&resync.marker), 0)]).collect()))
    }

    pub fn receive(&mut self, Event(event): Event, now: Instant) {
        match event {
            Kind::Work(event) => {
                if event.update.is_listed {
                    self.resyncs.hear_answer(now);
                }
                match event.update.deleted_at {
                    Some(_) => self.take_deletion(event, now),
                    None => self.take_spec(event, now),
                }
            }
            Kind::Missing(uid, at) => self.take_missing(&uid, at, now),
            Kind::StatusResync(source, hashes) => {
                self.changes.push(Change::StatusResync { source, hashes });
            }
            Kind::Unreadable(cause) => {
                tracing::warn!(cause, "an event cannot be read; no work is evicted meanwhile");
                self.resyncs.current.iter_mut().for_each(|it| it.is_partial = true);
                let was_whole = self.list.as_mut().and_then(|it| it.whole_since.take()).is_some();
                self.resyncs.want(Scope::List, if was_whole { now } else { now + SECOND_OPINION });
            }
            Kind::Heartbeat | Kind::Other => {}
        }
    }

    fn take_missing(&mut self, uid: &str, at: Timestamp, now: Instant) {
        let live = self.entries.get_mut(uid).filter(|entry| !entry.is_deleting);
        let is_live = live.map(|entry| entry.heard = Heard::Nothing).is_some();
        match &mut self.resyncs.current {
            Some(resync) if *resync.marker == *uid => {
                if let Some(resync) = self.resyncs.finish(now) {
                    self.conclude(&resync, at, now);
                }
            }
            Some(resync) => resync.found_missing |= is_live,
            None if is_live => self.list_again(now),
            None => {}
        }
    }

    pub fn take_changes(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.changes)
    }

    pub fn has_answers(&self) -> bool {
        !self.answers.is_empty()
    }

    pub fn take_answer(&mut self) -> Option<Report> {
        self.answers.pop_first().map(|(_, report)| report)
    }

    /// A resync brings the work again.
    pub fn answer_failed(&mut self, now: Instant) {
        self.resyncs.want(Scope::CatchUp, now + SECOND_OPINION);
    }

    pub fn release(&mut self, work: &WorkRef, now: Instant) {
        self.tombstones.add(&work.uid, Tombstone::Released);
        self.forget(&work.uid, now);
    }

    pub fn dismiss(&mut self, work: &WorkRef, now: Instant) {
        self.release(work, now);
        let report = Report::new(work.clone(), Default::default()).deleted();
        self.answers.insert(Arc::clone(&work.uid), report);
    }

    fn refuse(&mut self, work: &WorkRef, cause: &str) {
        self.answers.insert(Arc::clone(&work.uid), Report::refusal(work.clone(), cause));
    }

    /// Gives the work's name, if it had been handed on under that.
    fn forget(&mut self, uid: &str, now: Instant) -> Option<Arc<str>> {
        self.nameless.remove(uid);
        self.namesakes.remove(uid);
        let name = self.entries.remove(uid)?.work.name;
        self.by_name.get(&name).filter(|holder| ***holder == *uid)?;
        self.by_name.remove(&name);
        if !self.namesakes.is_empty() {
            self.resyncs.want(Scope::CatchUp, now);
        }
        Some(name)
    }
}
