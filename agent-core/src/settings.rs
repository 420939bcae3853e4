//! What an agent is told at start.

use std::time::Duration;

use kubework_rules::feedback;

/// A grace period this long or longer turns eviction off.
const NEVER: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// How an [`Agent`](crate::Agent) behaves.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The cluster's name, which is its namespace on the hub.
    pub cluster: String,
    /// See [`kubework_api::hub_hash`].
    pub hub_hash: String,
    /// Marks the records that this agent may evict.
    pub agent_id: String,
    /// How often objects are polled where they cannot be watched, and how often feedback that
    /// keeps changing is reported.
    pub status_sync_interval: Duration,
    /// How long a record outlives its work.
    pub eviction_grace_period: Duration,
    /// Whether and how maps, lists and floats are reported as feedback.
    pub feedback: feedback::Limits,
    /// How many works are reconciled at once.
    pub workers: usize,
}

impl Settings {
    pub(crate) fn evicts(&self) -> bool {
        self.eviction_grace_period < NEVER
    }
}
