//! The UIDs that were deleted.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

/// An event for an older one is checked with the source, like any for an old work that is not known.
const KEPT: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tombstone {
    Deleted,
    /// And nothing of it is left on the cluster.
    Released,
}

#[derive(Default)]
pub struct Tombstones {
    by_uid: HashMap<Arc<str>, Tombstone>,
    oldest_first: VecDeque<Arc<str>>,
}

impl Tombstones {
    pub fn get(&self, uid: &str) -> Option<Tombstone> {
        self.by_uid.get(uid).copied()
    }

    pub fn add(&mut self, uid: &Arc<str>, tombstone: Tombstone) {
        if let Some(known) = self.by_uid.get_mut(uid) {
            return *known = tombstone.max(*known);
        }
        if self.oldest_first.len() == KEPT {
            self.oldest_first.pop_front().map(|oldest| self.by_uid.remove(&oldest));
        }
        self.by_uid.insert(Arc::clone(uid), tombstone);
        self.oldest_first.push_back(Arc::clone(uid));
    }
}
