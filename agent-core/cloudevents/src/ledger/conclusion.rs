//! What follows from a resync's whole answer.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::resyncs::Resync;
use super::{Entry, Heard, Ledger, List, SECOND_OPINION, Scope};
use crate::Change;

/// A broker that has just started answers before it has read any work.
const WARM_UP: Duration = Duration::from_secs(5);

impl Ledger {
    pub(super) fn conclude(&mut self, resync: &Resync, answered: Timestamp, now: Instant) {
        let is_list = resync.scope == Scope::List;
        if resync.found_missing {
            self.list_again(now);
            if !is_list {
                return;
            }
        }
        let warm_at = self.resyncs.subscribed_at + WARM_UP;
        let is_cold =
            is_list && now < warm_at && self.entries.values().all(|it| it.heard != Heard::Listed);
        if is_cold || resync.is_partial {
            self.resyncs.want(Scope::List, if is_cold { warm_at } else { now + SECOND_OPINION });
        }
        let is_trusted = !is_cold && !resync.is_partial;
        // Every answer has the works that are being deleted.
        let is_absent = |it: &Entry| it.heard == Heard::Nothing && (is_list || it.is_deleting);
        if is_trusted {
            for uid in self.uids(is_absent) {
                let name = self.forget(&uid, now);
                self.changes.extend(name.map(Change::Vanished));
            }
        }
        if is_list && !is_cold && self.list.as_ref().is_none_or(|it| it.is_cold) {
            self.changes.push(Change::Reconnected);
        }
        let mut confirmed = self.uids(|it| it.confirming.is_some() && !is_absent(it));
        confirmed.sort_by_cached_key(|uid| (self.entries.get(uid).map(seniority), Arc::clone(uid)));
        for uid in confirmed {
            self.hand_on(&uid, resync.scope, is_trusted, now);
        }
        if is_list {
            self.list =
                Some(List { whole_since: is_trusted.then_some(resync.started), answered, is_cold });
        }
    }

    fn uids(&self, wanted: impl Fn(&Entry) -> bool) -> Vec<Arc<str>> {
        self.entries.values().filter(|it| wanted(it)).map(|it| Arc::clone(&it.work.uid)).collect()
    }

    fn hand_on(&mut self, uid: &Arc<str>, scope: Scope, is_trusted: bool, now: Instant) {
        let Some(entry) = self.entries.get_mut(uid) else { return };
        let work = entry.work.clone();
        if self.by_name.entry(Arc::clone(&work.name)).or_insert_with(|| Arc::clone(uid)) == uid {
            self.nameless.remove(uid);
            return self.changes.extend(entry.confirming.take().map(Change::Updated));
        }
        match scope {
            // The name's holder may have gone.
            Scope::CatchUp => self.list_again(now),
            Scope::List if !is_trusted => {}
            Scope::List if entry.is_deleting => self.dismiss(&work, now),
            Scope::List => {
                self.forget(uid, now);
                self.refuse_namesake(&work);
            }
        }
    }
}

/// Of two works with one name, the older is the one that may have objects on the cluster.
fn seniority(entry: &Entry) -> (Option<Timestamp>, bool) {
    let metadata = entry.confirming.as_ref().and_then(|it| it.metadata.as_ref());
    (metadata.and_then(|it| Some(it.creation_timestamp.as_ref()?.0)), !entry.is_deleting)
}
