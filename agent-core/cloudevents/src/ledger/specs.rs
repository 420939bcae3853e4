//! Events that bring a spec.

use std::cmp::Ordering;
use std::sync::Arc;

use kubework_api::names::is_dns_subdomain;
use tokio::time::Instant;

use super::{Entry, Heard, Ledger, SECOND_OPINION, Scope};
use crate::event::WorkEvent;
use crate::{Change, Update, WorkRef};

impl Ledger {
    pub(super) fn take_spec(&mut self, mut event: WorkEvent, now: Instant) {
        let scope = self.resyncs.scope().filter(|_| event.update.is_listed);
        let uid = Arc::clone(&event.update.work.uid);
        if self.entries.get(&uid).is_some_and(|entry| entry.is_deleting) {
            return self.take_late_edit(event);
        }
        // It is still handed on if the source has it, or a record of it would be evicted.
        if self.tombstones.get(&uid).is_some() {
            event.update.spec =
                Some(Err("a work with this UID was deleted; create it anew".into()));
        }
        let Some(entry) = self.entries.get_mut(&uid) else { return self.take_new(event, now) };
        let is_news = match entry.compare(&event) {
            Some(Ordering::Greater) => true,
            Some(Ordering::Equal) => {
                entry.take_repeat(&event);
                entry.behind_since.take_if(|_| scope.is_some());
                false
            }
            // Either the broker lags, or the hub was restored from a backup. Only the second lasts.
            Some(Ordering::Less) if scope == Some(Scope::List) && entry.heard == Heard::Nothing => {
                let certain = *entry.behind_since.get_or_insert(now) + SECOND_OPINION;
                if now < certain {
                    self.resyncs.want(Scope::List, certain);
                }
                certain <= now
            }
            Some(Ordering::Less) if event.update.is_listed => false,
            None if scope.is_some() => true,
            Some(Ordering::Less) => return self.list_again(now),
            None => {
                entry.doubt(&event);
                return self.list_again(now);
            }
        };
        if is_news {
            let is_harmless = !entry.is_pending() && !entry.is_shrunk_by(&event);
            let update = entry.take(event);
            self.stage(update, is_harmless, now);
        } else if scope.is_some() {
            entry.heard = Heard::Listed;
            entry.promote();
        }
    }

    fn take_new(&mut self, event: WorkEvent, now: Instant) {
        let Update { work, metadata, .. } = &*event.update;
        if let Some(cause) = &event.nameless {
            self.nameless.insert(Arc::clone(&work.uid));
            return self.refuse(work, cause);
        }
        if !is_dns_subdomain(&work.name) {
            return self.refuse(work, "its name is not one that Kubernetes takes");
        }
        let is_free = !self.by_name.contains_key(&work.name);
        if !is_free && self.namesakes.contains(&work.uid) {
            return self.refuse_namesake(work);
        }
        // An older one may have been deleted long ago, or have changed while nobody listened.
        let created = metadata.as_ref().and_then(|it| it.creation_timestamp.as_ref());
        let is_recent =
            created.zip(self.list.as_ref()).is_some_and(|(it, list)| it.0 > list.answered);
        let is_harmless = is_free && is_recent && self.tombstones.get(&work.uid).is_none();
        let entry = self.entries.entry(Arc::clone(&work.uid)).or_insert(Entry::new(work));
        let update = entry.take(event);
        self.stage(update, is_harmless, now);
    }

    pub(super) fn refuse_namesake(&mut self, work: &WorkRef) {
        self.namesakes.insert(Arc::clone(&work.uid));
        self.refuse(work, "another work of this cluster has the same name");
    }

    /// A deleted work stays deleted, but an edit that its deletion overtook may keep objects.
    fn take_late_edit(&mut self, WorkEvent { mut update, .. }: WorkEvent) {
        let Some(entry) = self.entries.get_mut(&update.work.uid) else { return };
        let version = update.work.version;
        if entry.spec_version < version && version <= entry.work.version {
            (entry.spec_version, update.work, update.metadata) =
                (version, entry.work.clone(), None);
            self.amend_deletion(update);
        }
    }

    fn stage(&mut self, update: Box<Update>, is_harmless: bool, now: Instant) {
        let Some(entry) = self.entries.get_mut(&update.work.uid) else { return };
        if update.is_listed && self.resyncs.current.is_some() {
            entry.heard = Heard::Listed;
            entry.staged = Some(update.after(entry.staged.take()));
            return entry.promote();
        }
        entry.heard = entry.heard.max(Heard::Change);
        if is_harmless && self.list.is_some() {
            self.nameless.remove(&update.work.uid);
            self.by_name.insert(Arc::clone(&update.work.name), Arc::clone(&update.work.uid));
            self.changes.push(Change::Updated(update));
        } else {
            entry.staged = Some(update.after(entry.staged.take()));
            self.resyncs.want(Scope::CatchUp, now);
        }
    }
}
