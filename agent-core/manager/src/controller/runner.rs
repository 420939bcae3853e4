//! Handing a queue's keys to a reconciler.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::metrics::Counts;
use super::{Backoff, Key, Queue};
use crate::Metrics;

/// The most that a key which keeps failing waits although something has changed. An error whose text
/// differs each time changes a status, and that would set off the next attempt at once.
const LONGEST_COOL_DOWN: Duration = Duration::from_secs(2);

/// Makes the world as it should be, for one key at a time.
pub trait Reconciler: Send + Sync + 'static {
    /// What is reconciled.
    type Key: Key;
    /// What is kept of a key from one reconcile to the next. It starts afresh after
    /// [`Action::await_change`] and after a panic.
    type State: Default + Send + 'static;

    /// Reconciles `key`. After an error or a panic it is called again, with a back-off.
    fn reconcile(
        &self,
        key: &Self::Key,
        state: &mut Self::State,
    ) -> impl Future<Output = anyhow::Result<Action>> + Send;

    /// The names of what a reconcile of `key` must have to itself. It waits for those that share
    /// one, without taking up a worker.
    fn locks(&self, _key: &Self::Key) -> Vec<String> {
        Vec::new()
    }

    /// Tells people of a failure; by default, in the log. A panic comes as [`Panicked`]. A first
    /// [conflict](is_conflict) is left out, since it only means that a cache is behind.
    fn failed(
        &self,
        key: &Self::Key,
        _state: &mut Self::State,
        error: &anyhow::Error,
    ) -> impl Future<Output = ()> + Send {
        tracing::warn!(?key, error = format!("{error:#}"), "cannot reconcile; trying again");
        std::future::ready(())
    }
}

/// What follows a reconcile that went well.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Action {
    again: Option<Duration>,
    rest: Duration,
}

impl Action {
    /// Nothing, until the key is added to the queue again.
    pub fn await_change() -> Self {
        Self { again: None, rest: Duration::ZERO }
    }

    /// Another reconcile, after `delay` at the latest.
    pub fn requeue(delay: Duration) -> Self {
        Self { again: Some(delay), rest: Duration::ZERO }
    }

    /// With a [requeue](Self::requeue): whatever happens, the next reconcile waits this long, and so
    /// takes a burst of changes together.
    pub fn after_rest(self, rest: Duration) -> Self {
        Self { rest, ..self }
    }
}

/// The error of a reconcile that panicked. The panic's own words may quote a Secret, so they are
/// only in the process's output.
#[derive(Debug, thiserror::Error)]
#[error("the reconcile panicked; its controller's log says where")]
#[non_exhaustive]
pub struct Panicked;

/// Whether an error comes from an API server's 409.
pub fn is_conflict(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 409)
}

/// Runs a [`Reconciler`] on the keys of a [`Queue`].
#[must_use]
pub struct Controller<K> {
    queue: Arc<Queue<K>>,
    workers: usize,
    backoff: Backoff,
    counts: Counts,
}

/// What is kept of a key that is to be reconciled again.
#[derive(Default)]
struct Kept<S> {
    state: S,
    failures: u32,
    not_before: Option<Instant>,
}

impl<K: Key> Controller<K> {
    /// A controller with one worker and [`Backoff::TRANSIENT`].
    ///
    /// It publishes `reconciles`, `reconcile_duration_seconds`, `reconcile_failures`,
    /// `reconcile_panics`, `queue_depth` and `reconciles_running`, each after `prefix`.
    pub fn new(queue: Arc<Queue<K>>, metrics: &Metrics, prefix: &str) -> Self {
        let counts = Counts::new(Arc::downgrade(&queue), metrics, prefix);
        Self { queue, workers: 1, backoff: Backoff::TRANSIENT, counts }
    }

    /// Reconciles this many keys at once, and at least one.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: workers.max(1), ..self }
    }

    /// Spaces out the attempts at a key that keeps failing.
    pub fn backoff(self, backoff: Backoff) -> Self {
        Self { backoff, ..self }
    }

    /// Reconciles until `stop` is cancelled, and then lets those under way finish. Dropping the
    /// future aborts them.
    pub async fn run<R: Reconciler<Key = K>>(self, reconciler: Arc<R>, stop: CancellationToken) {
        let this = Arc::new(self);
        let mut kept = HashMap::<K, Box<Kept<R::State>>>::new();
        let mut running = JoinSet::new();
        this.queue.workers.reset(this.workers);
        let next = || async {
            // Not held while there is no key, since a reconcile may be coming back for it.
            this.queue.workers.wait_until_one_is_free().await;
            this.queue.next().await
        };
        while !(stop.is_cancelled() && running.is_empty()) {
            tokio::select! {
                () = stop.cancelled(), if !stop.is_cancelled() => {}
                // An attempt catches its own panics, so only the runtime's end can fail one.
                Some(Ok((key, keep))) = running.join_next() => {
                    kept.extend(Option::map(keep, |it| (K::clone(&key), it)));
                    this.queue.finish(key);
                    this.queue.workers.give_back();
                }
                key = next(), if !stop.is_cancelled() => {
                    let not_before = kept.get(&key).and_then(|it| it.not_before);
                    if this.may_start(&*reconciler, &key, not_before) {
                        let (this, reconciler) = (Arc::clone(&this), Arc::clone(&reconciler));
                        let mut it = kept.remove(&key).unwrap_or_default();
                        let has_worker = this.queue.workers.try_take();
                        running.spawn(async move {
                            if !has_worker {
                                this.queue.workers.take().await;
                            }
                            let again = this.attempt(&*reconciler, &key, &mut it).await;
                            again.inspect(|delay| this.queue.add_after(key.clone(), *delay));
                            (key, again.map(|_| it))
                        });
                    }
                }
                else => {}
            }
        }
    }

    /// If not, the key is back in the queue.
    fn may_start(
        &self,
        reconciler: &impl Reconciler<Key = K>,
        key: &K,
        not_before: Option<Instant>,
    ) -> bool {
        let now = Instant::now();
        let wait = match not_before.filter(|at| now < *at) {
            Some(at) => at - now,
            None => match catch_unwind(AssertUnwindSafe(|| reconciler.locks(key))) {
                Ok(locks) => return self.queue.acquire(key, locks),
                Err(_) => {
                    self.counts.panics.inc();
                    self.backoff.after(u32::MAX)
                }
            },
        };
        self.queue.add_after(key.clone(), wait);
        self.queue.finish(key.clone());
        false
    }

    /// Reconciles, and says when to do so again.
    async fn attempt<R: Reconciler<Key = K>>(
        &self,
        reconciler: &R,
        key: &K,
        kept: &mut Kept<R::State>,
    ) -> Option<Duration> {
        let started = Instant::now();
        let outcome = caught(async { reconciler.reconcile(key, &mut kept.state).await }).await;
        self.counts.seconds.observe(started.elapsed().as_secs_f64());
        self.counts.reconciles.inc();
        let error = match outcome {
            Ok(Ok(Action { again, rest })) => {
                (kept.failures, kept.not_before) = (0, Instant::now().checked_add(rest));
                return again;
            }
            Ok(Err(error)) => error,
            Err(panicked) => {
                self.counts.panics.inc();
                kept.state = R::State::default();
                panicked.into()
            }
        };
        let (is_first, delay) = (kept.failures == 0, self.backoff.after(kept.failures));
        if !(is_first && is_conflict(&error)) {
            self.counts.failures.inc();
            if caught(async { reconciler.failed(key, &mut kept.state, &error).await })
                .await
                .is_err()
            {
                kept.state = R::State::default();
            }
        }
        kept.failures = kept.failures.saturating_add(1);
        kept.not_before = (!is_first).then(|| Instant::now() + delay.min(LONGEST_COOL_DOWN));
        Some(delay)
    }
}

async fn caught<T>(future: impl Future<Output = T>) -> Result<T, Panicked> {
    AssertUnwindSafe(future).catch_unwind().await.map_err(|_| Panicked)
}

#[cfg(test)]
mod tests;
