//! Events that say a work is being deleted.
//!
//! A broker says the same when a work has merely vanished, as after a restore from a backup. So a
//! deletion counts only once a resync shows that the source still has the work, and waits for it.

use std::cmp::Ordering;
use std::sync::Arc;
use std::time::Duration;

use kubework_api::names::{WORK_FINALIZER, is_dns_subdomain};
use tokio::time::Instant;

use super::{Entry, Heard, Ledger, Scope, Tombstone};
use crate::event::WorkEvent;
use crate::{Change, Update};

/// How long a deletion waits for an edit that came before it. That may have orphaned the objects.
const LATE_EDIT: Duration = Duration::from_secs(5);

impl Ledger {
    pub(super) fn take_deletion(&mut self, event: WorkEvent, now: Instant) {
        let work = event.update.work.clone();
        let is_confirmed = event.update.is_listed && self.resyncs.current.is_some();
        if !self.entries.contains_key(&work.uid) {
            if self.tombstones.get(&work.uid) == Some(Tombstone::Released)
                || event.nameless.is_some()
                || !is_dns_subdomain(&work.name)
            {
                return self.dismiss(&work, now);
            }
            self.tombstones.add(&work.uid, Tombstone::Deleted);
            if !is_confirmed {
                return self.resyncs.want(Scope::CatchUp, now);
            }
        }
        let entry = self.entries.entry(Arc::clone(&work.uid)).or_insert_with(|| Entry::new(&work));
        if is_confirmed {
            entry.heard = Heard::Listed;
        }
        if entry.is_deleting {
            return match (entry.compare(&event), is_confirmed) {
                (Some(Ordering::Greater), _) | (None, true) => {
                    let update = entry.take(event);
                    self.amend_deletion(update);
                }
                (None, false) => self.resyncs.want(Scope::CatchUp, now),
                (Some(_), _) => {}
            };
        }
        if !is_confirmed {
            if entry.awaits_edit_until.is_none_or(|until| until <= now) {
                self.resyncs.want(Scope::CatchUp, now);
            }
            return;
        }
        if skips_an_edit(entry, &event.update) {
            let until = *entry.awaits_edit_until.get_or_insert(now + LATE_EDIT);
            if now < until {
                return self.resyncs.want(Scope::CatchUp, until);
            }
            tracing::warn!(
                work = %entry.work.name,
                "an edit that came with the deletion never arrived; the delete option before it holds"
            );
        }
        self.tombstones.add(&work.uid, Tombstone::Deleted);
        entry.staged = Some(entry.take(event).after(entry.staged.take()));
        entry.promote();
    }

    /// Hands on more about a work whose deletion has been confirmed.
    pub(super) fn amend_deletion(&mut self, update: Box<Update>) {
        match self.entries.get_mut(&update.work.uid).filter(|entry| entry.is_pending()) {
            Some(entry) => entry.confirming = Some(update.after(entry.confirming.take())),
            None => self.changes.push(Change::Updated(update)),
        }
    }
}

/// An API server counts a deletion that finalizers hold up as a generation. Other sources do not.
fn skips_an_edit(entry: &Entry, deletion: &Update) -> bool {
    let mut finalizers = deletion.metadata.iter().flat_map(|it| it.finalizers.iter().flatten());
    let is_counted = finalizers.any(|name| name == WORK_FINALIZER);
    entry.spec_version != 0 && deletion.work.version - i32::from(is_counted) > entry.spec_version
}
