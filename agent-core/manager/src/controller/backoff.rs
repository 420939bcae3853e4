//! How long to wait before trying again.

use std::time::Duration;

/// A delay that doubles with each failure in a row, up to a limit.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    first: Duration,
    limit: Duration,
}

impl Backoff {
    /// For faults that pass by themselves, or that someone is about to fix: 100 ms to 10 s.
    pub const TRANSIENT: Self = Self::new(Duration::from_millis(100), Duration::from_secs(10));

    /// Delays from `first` up to `limit`.
    pub const fn new(first: Duration, limit: Duration) -> Self {
        Self { first, limit }
    }

    /// The wait after a failure that `earlier` others preceded.
    pub fn after(self, earlier: u32) -> Duration {
        self.first.saturating_mul(2_u32.saturating_pow(earlier)).min(self.limit)
    }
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
