//! How long the agent waits before it tries a write again.

use std::time::Duration;

use jiff::Timestamp;
pub use kubework_manager::controller::Backoff;

/// For a body that the server finds invalid. A corrected spec does not wait for it.
pub const INVALID: Backoff = Backoff::new(Duration::from_secs(5), Duration::from_secs(300));
/// For a server-side apply conflict. A change to the contested field does not wait for it.
pub const CONFLICT: Backoff = Backoff::new(Duration::from_secs(300), Duration::from_secs(3600));
/// For an object that something else keeps changing back.
pub const FIGHT: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(300));

/// A time that is `wait` after `start`, or the end of time.
pub fn later(start: Timestamp, wait: Duration) -> Timestamp {
    start.checked_add(wait).unwrap_or(Timestamp::MAX)
}
