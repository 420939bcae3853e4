//! Large works take turns. Decoded, a spec takes some fifty times its size, and a large application has a
//! dozen parts.

use std::time::Duration;

use kubework_manager::controller::Queue;
use tokio::sync::Semaphore;

use crate::model::key::Key;

/// A smaller spec never waits.
const LARGE_BYTES: u32 = 128 * 1024;
/// How much of the larger ones is reconciled at once.
const ROOM_BYTES: u32 = 512 * 1024;
/// After this long the next one starts anyway, so that a webhook which hangs holds up only its own work.
const LONGEST_TURN: Duration = Duration::from_secs(3);

pub struct LargeWorks(Semaphore);

impl Default for LargeWorks {
    fn default() -> Self {
        Self(Semaphore::new(ROOM_BYTES as usize))
    }
}

impl LargeWorks {
    pub async fn in_turn<T>(
        &self,
        queue: &Queue<Key>,
        spec_bytes: usize,
        reconcile: impl Future<Output = T>,
    ) -> T {
        let bytes = u32::try_from(spec_bytes).unwrap_or(u32::MAX).min(ROOM_BYTES);
        let mut reconcile = std::pin::pin!(reconcile);
        if bytes >= LARGE_BYTES {
            let _turn = queue.without_worker(self.0.acquire_many(bytes)).await;
            if let Ok(value) = tokio::time::timeout(LONGEST_TURN, &mut reconcile).await {
                return value;
            }
        }
        reconcile.await
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn large_works_take_turns_but_wait_for_none_that_hangs() {
        let (works, queue, began) = (LargeWorks::default(), Queue::default(), Instant::now());
        let start_of = |(kib, seconds): (usize, u64)| {
            works.in_turn(&queue, kib * 1024, async move {
                let start = began.elapsed().as_secs();
                sleep(Duration::from_secs(seconds)).await;
                start
            })
        };
        let starts =
            futures::future::join_all([(400, 1), (900, 60), (400, 1), (100, 1)].map(start_of))
                .await;
        assert_eq!(starts, [0, 1, 4, 0]);
    }
}
