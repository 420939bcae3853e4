//! How soon to try again what has failed.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::hub::Key;

pub(super) const FIRST: Duration = Duration::from_millis(250);
const LONGEST: Duration = Duration::from_secs(120);
const LONGEST_REST: Duration = Duration::from_secs(2);

/// For each key that is failing: its present delay, and when it last failed.
#[derive(Default)]
pub(super) struct Retries(Mutex<HashMap<Key, (Duration, Instant)>>);

impl Retries {
    /// Notes a failure, and gives the delay until the next attempt.
    pub(super) fn failed(&self, key: &Key, now: Instant) -> Duration {
        let mut failing = self.0.lock();
        let delay = failing.get(key).map_or(FIRST, |(delay, _)| LONGEST.min(*delay * 2));
        failing.insert(key.clone(), (delay, now));
        delay
    }

    pub(super) fn succeeded(&self, key: &Key) {
        self.0.lock().remove(key);
    }

    /// How much longer a failing key must wait even though something changed. An error whose text
    /// differs each time changes the status, and that would set off the next attempt at once.
    pub(super) fn rest(&self, key: &Key, now: Instant) -> Option<Duration> {
        let (delay, failed) = *self.0.lock().get(key).filter(|(delay, _)| *delay > FIRST)?;
        (failed + delay.min(LONGEST_REST))
            .checked_duration_since(now)
            .filter(|rest| !rest.is_zero())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_and_a_change_shortens_them_but_never_to_nothing() {
        let (retries, key, now) = (Retries::default(), Key::installation("a", "b"), Instant::now());
        assert_eq!((retries.failed(&key, now), retries.rest(&key, now)), (FIRST, None));
        assert_eq!(retries.failed(&key, now), FIRST * 2);
        assert_eq!((0..20).map(|_| retries.failed(&key, now)).max(), Some(LONGEST));
        assert_eq!(retries.rest(&key, now), Some(LONGEST_REST));
        assert_eq!(retries.rest(&key, now + LONGEST_REST), None);
        retries.succeeded(&key);
        assert_eq!(retries.failed(&key, now), FIRST);
    }
}
