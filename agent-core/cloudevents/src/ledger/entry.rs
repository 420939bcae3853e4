//! What is known of one work: enough to judge its next event, and not its spec.

use std::cmp::Ordering;

use tokio::time::Instant;

use crate::event::WorkEvent;
use crate::{Update, WorkRef};

/// What the present resync has heard of a work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Heard {
    Nothing,
    /// It has changed meanwhile, so it is there.
    Change,
    Listed,
}

pub struct Entry {
    /// As of the newest event, whether or not that has been handed on.
    pub work: WorkRef,
    pub is_deleting: bool,
    /// The version of the newest spec. A deletion has a later one.
    pub spec_version: i32,
    resource_version: Option<u64>,
    digest: u64,
    /// The digest and resource version of the last event that could not be ordered.
    doubted: Option<(u64, u64)>,
    objects: Box<[u64]>,
    pub heard: Heard,
    /// What is handed on when the present resync is over.
    pub confirming: Option<Box<Update>>,
    /// What waits for the next one.
    pub staged: Option<Box<Update>>,
    /// Since when lists have had an earlier version.
    pub behind_since: Option<Instant>,
    /// Until when its deletion waits for an edit that it has overtaken.
    pub awaits_edit_until: Option<Instant>,
}

impl Entry {
    pub fn new(work: &WorkRef) -> Self {
        Self {
            work: work.clone(),
            is_deleting: false,
            spec_version: 0,
            resource_version: None,
            digest: 0,
            doubted: None,
            objects: Box::default(),
            heard: Heard::Nothing,
            confirming: None,
            staged: None,
            behind_since: None,
            awaits_edit_until: None,
        }
    }

    /// Whether the event is older or newer than the newest so far. `None` if only the source can tell.
    pub fn compare(&self, event: &WorkEvent) -> Option<Ordering> {
        let (theirs, ours) = (event.update.work.version, self.work.version);
        if theirs != ours && theirs != 0 && ours != 0 {
            return Some(theirs.cmp(&ours));
        }
        if (theirs, event.digest) == (ours, self.digest) {
            return Some(Ordering::Equal);
        }
        Some(event.resource_version?.cmp(&self.resource_version?)).filter(|it| it.is_ne())
    }

    /// A label may have been changed and changed back, so a repeat can still be the later one.
    pub fn take_repeat(&mut self, event: &WorkEvent) {
        self.resource_version = self.resource_version.max(event.resource_version);
    }

    /// If the source confirms the event, later ones can be ordered by its resource version.
    pub fn doubt(&mut self, event: &WorkEvent) {
        self.doubted = event.resource_version.map(|it| (event.digest, it));
    }

    /// Whether the event's spec lacks an object that the last one had.
    pub fn is_shrunk_by(&self, event: &WorkEvent) -> bool {
        matches!(event.update.spec, Some(Ok(_)))
            && self.objects.iter().any(|it| event.objects.binary_search(it).is_err())
    }

    /// Makes the event the newest, and gives what there is to hand on.
    pub fn take(&mut self, event: WorkEvent) -> Box<Update> {
        let WorkEvent { mut update, resource_version, digest, objects, .. } = event;
        update.work.name = self.work.name.clone();
        let confirmed = self.doubted.take().filter(|it| it.0 == digest).map(|it| it.1);
        (self.resource_version, self.digest) = (resource_version.or(confirmed), digest);
        (self.work, self.behind_since) = (update.work.clone(), None);
        self.is_deleting |= update.deleted_at.is_some();
        if let Some(spec) = &update.spec {
            self.spec_version = update.work.version;
            if spec.is_ok() {
                self.objects = objects;
            }
        }
        update
    }

    /// Has what is staged handed on with the present resync.
    pub fn promote(&mut self) {
        if let Some(staged) = self.staged.take() {
            self.confirming = Some(staged.after(self.confirming.take()));
        }
    }

    pub fn is_pending(&self) -> bool {
        self.confirming.is_some() || self.staged.is_some()
    }
}
