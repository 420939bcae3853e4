//! What the agent reconciles.

use std::fmt;
use std::sync::Arc;

/// The subject of a reconcile.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    /// A work of this hub and its record, by the work's name. Either may be missing.
    Work(Arc<str>),
    /// A record that another hub left, by its own name.
    Foreign(Arc<str>),
}

impl Key {
    pub fn of_record(hub_hash: &str, name: &str) -> Self {
        let work = kubework_api::work_name(hub_hash, name);
        work.map_or_else(|| Self::Foreign(name.into()), |work| Self::Work(work.into()))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Work(name) | Self::Foreign(name)) = self;
        f.write_str(name)
    }
}
