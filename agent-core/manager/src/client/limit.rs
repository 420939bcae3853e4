//! A token bucket.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// A steady rate, with room for a burst.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RateLimit {
    interval: Duration,
    burst: u32,
}

impl RateLimit {
    /// The limit that a pair of `--*-qps` and `--*-burst` flags asks for: none without a positive
    /// rate. The burst defaults to two seconds' worth.
    pub fn from_flags(qps: Option<f64>, burst: Option<u32>) -> Option<Self> {
        const SLOWEST: f64 = 0.001;
        let qps = qps.filter(|qps| *qps > 0.0)?.max(SLOWEST);
        let burst = burst.filter(|burst| *burst > 0).unwrap_or((2.0 * qps).ceil() as u32);
        Some(Self { interval: Duration::from_secs_f64(qps.recip()), burst })
    }
}

pub(super) struct Limiter {
    limit: RateLimit,
    /// When the bucket will be full again.
    full_at: Mutex<Instant>,
}

impl Limiter {
    pub(super) fn new(limit: RateLimit) -> Self {
        Self { limit, full_at: Mutex::new(Instant::now()) }
    }

    /// Takes a token, and says how long to wait for it. Callers are served in order.
    pub(super) fn reserve(&self, now: Instant) -> Duration {
        let mut full_at = self.full_at.lock();
        *full_at = now.max(*full_at) + self.limit.interval;
        (*full_at - now).saturating_sub(self.limit.interval.saturating_mul(self.limit.burst))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_passes_and_the_rest_are_spaced_out() {
        let limiter = Limiter::new(RateLimit::from_flags(Some(10.0), Some(2)).unwrap());
        let start = Instant::now();
        for now in [start, start + Duration::from_secs(60)] {
            assert_eq!([(); 4].map(|()| limiter.reserve(now).as_millis()), [0, 0, 100, 200]);
        }
    }

    #[test]
    fn there_is_no_limit_without_a_positive_rate() {
        for qps in [None, Some(0.0), Some(-1.0), Some(f64::NAN)] {
            assert_eq!(RateLimit::from_flags(qps, Some(5)), None);
        }
    }
}
