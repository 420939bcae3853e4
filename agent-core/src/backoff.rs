//! How long to wait before trying again.

use std::time::Duration;

use jiff::Timestamp;

/// A delay that doubles with each failure in a row, up to a limit.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    first: Duration,
    limit: Duration,
}

impl Backoff {
    /// For faults that pass by themselves, or that someone is about to fix on the cluster.
    pub const TRANSIENT: Self = Self::new(Duration::from_millis(100), Duration::from_secs(10));
    /// For a body that the server finds invalid. A corrected spec does not wait for it.
    pub const INVALID: Self = Self::new(Duration::from_secs(5), Duration::from_secs(300));
    /// For a server-side apply conflict. A change to the contested field does not wait for it.
    pub const CONFLICT: Self = Self::new(Duration::from_secs(300), Duration::from_secs(3600));
    /// For an object that something else keeps changing back.
    pub const FIGHT: Self = Self::new(Duration::from_secs(2), Duration::from_secs(300));

    const fn new(first: Duration, limit: Duration) -> Self {
        Self { first, limit }
    }

    /// The wait after a failure that `earlier` others preceded.
    pub fn after(self, earlier: u32) -> Duration {
        self.first.saturating_mul(2_u32.saturating_pow(earlier)).min(self.limit)
    }

    /// When that wait ends, if it starts at `start`.
    pub fn from(self, start: Timestamp, earlier: u32) -> Timestamp {
        later(start, self.after(earlier))
    }
}

/// A time that is `wait` after `start`, or the end of time.
pub fn later(start: Timestamp, wait: Duration) -> Timestamp {
    start.checked_add(wait).unwrap_or(Timestamp::MAX)
}

/// A duration between half and one and a half times `mean`, so that timers do not line up.
pub fn jittered(mean: Duration) -> Duration {
    mean.mul_f64(0.5 + fastrand::f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_limit() {
        let delays = [0, 1, 2, 7, u32::MAX].map(|n| Backoff::TRANSIENT.after(n).as_millis());
        assert_eq!(delays, [100, 200, 400, 10_000, 10_000]);
    }
}
