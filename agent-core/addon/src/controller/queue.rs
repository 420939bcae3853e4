//! A work queue: each key waits once, and is in one worker's hands at a time.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::pin::pin;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

pub(super) struct Queue<K> {
    state: Mutex<State<K>>,
    changed: Notify,
}

struct State<K> {
    due: HashMap<K, Instant>,
    order: BTreeSet<(Instant, K)>,
    /// The keys that workers hold, and when each is due again.
    taken: HashMap<K, Option<Instant>>,
}

impl<K: Clone + Hash + Ord> Queue<K> {
    pub(super) fn new() -> Self {
        let state = State { due: HashMap::new(), order: BTreeSet::new(), taken: HashMap::new() };
        Self { state: Mutex::new(state), changed: Notify::new() }
    }

    pub(super) fn add(&self, key: K) {
        self.add_after(key, Duration::ZERO);
    }

    /// Makes `key` due after `delay`, unless it is due sooner.
    pub(super) fn add_after(&self, key: K, delay: Duration) {
        self.state.lock().schedule(key, Instant::now() + delay);
        self.changed.notify_waiters();
    }

    /// Waits for a key that is due. Hand it back with [`Self::done`].
    pub(super) async fn take(&self) -> K {
        loop {
            let mut changed = pin!(self.changed.notified());
            changed.as_mut().enable();
            let next = self.state.lock().take_due();
            match next {
                Ok(key) => return key,
                Err(Some(due)) => drop(timeout_at(due, changed).await),
                Err(None) => changed.await,
            }
        }
    }

    /// How many keys are due, and in no worker's hands.
    pub(super) fn depth(&self) -> usize {
        let now = Instant::now();
        self.state.lock().order.iter().take_while(|(due, _)| *due <= now).count()
    }

    pub(super) fn done(&self, key: K) {
        let mut state = self.state.lock();
        if let Some(due) = state.taken.remove(&key).flatten() {
            state.schedule(key, due);
            self.changed.notify_waiters();
        }
    }
}

impl<K: Clone + Hash + Ord> State<K> {
    fn schedule(&mut self, key: K, at: Instant) {
        if let Some(again) = self.taken.get_mut(&key) {
            *again = Some(again.map_or(at, |due| due.min(at)));
        } else if self.due.get(&key).is_none_or(|&due| at < due) {
            if let Some(later) = self.due.insert(key.clone(), at) {
                self.order.remove(&(later, key.clone()));
            }
            self.order.insert((at, key));
        }
    }

    /// The first key if it is due, or else when it will be.
    fn take_due(&mut self) -> Result<K, Option<Instant>> {
        let &(due, _) = self.order.first().ok_or(None)?;
        if due > Instant::now() {
            return Err(Some(due));
        }
        let (_, key) = self.order.pop_first().ok_or(None)?;
        self.due.remove(&key);
        self.taken.insert(key.clone(), None);
        Ok(key)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_key_waits_once_and_returns_only_after_its_worker_is_done() {
        let queue = Queue::new();
        queue.add_after("a", Duration::from_secs(3600));
        assert_eq!((queue.depth(), queue.take().now_or_never()), (0, None));
        queue.add("a");
        queue.add("a");
        assert_eq!(queue.depth(), 1);
        assert_eq!(queue.take().now_or_never(), Some("a"));
        queue.add("a");
        assert_eq!(queue.take().now_or_never(), None);
        queue.done("a");
        assert_eq!(queue.take().now_or_never(), Some("a"));
        queue.done("a");
        assert!(queue.state.lock().order.is_empty());
    }
}
