//! What to reconcile next.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::fmt::Debug;
use std::hash::Hash;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::workers::Workers;

/// One pick in this many goes to the backlog, so that a busy cluster cannot starve it.
const BACKLOG_TURN: u32 = 8;

/// The subject of a reconcile. It need not name an object that exists.
pub trait Key: Clone + Debug + Hash + Ord + Send + Sync + 'static {}

impl<K: Clone + Debug + Hash + Ord + Send + Sync + 'static> Key for K {}

/// How soon a key is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Priority {
    /// Probably nothing has changed: a restart, or a watch that lost its place.
    Backlog,
    /// Something has changed.
    Urgent,
}

/// The keys of one [`Controller`](super::Controller). It holds each once, and never hands out one
/// that is being reconciled.
pub struct Queue<K> {
    state: Mutex<State<K>>,
    changed: Notify,
    pub(super) workers: Workers,
}

struct State<K> {
    /// The lanes may hold leftovers of keys that were promoted; `waiting` is the truth.
    urgent: VecDeque<K>,
    backlog: VecDeque<K>,
    waiting: HashMap<K, Priority>,
    running: HashMap<K, Run>,
    /// The locks of all running keys.
    held: HashSet<String>,
    /// The keys that wait for a lock, with all that they need, and the order that they came in.
    blocked: HashMap<K, Vec<String>>,
    line: Vec<K>,
    timers: BTreeSet<(Instant, K)>,
    timer_of: HashMap<K, Instant>,
    picks: u32,
}

#[derive(Default)]
struct Run {
    /// The priority at which the key was asked for again meanwhile.
    again: Option<Priority>,
    locks: Vec<String>,
}

impl<K> Default for Queue<K> {
    fn default() -> Self {
        Self { state: Mutex::default(), changed: Notify::new(), workers: Workers::default() }
    }
}

impl<K> Default for State<K> {
    fn default() -> Self {
        Self {
            urgent: VecDeque::new(),
            backlog: VecDeque::new(),
            waiting: HashMap::new(),
            running: HashMap::new(),
            held: HashSet::new(),
            blocked: HashMap::new(),
            line: Vec::new(),
            timers: BTreeSet::new(),
            timer_of: HashMap::new(),
            picks: 0,
        }
    }
}

impl<K: Key> Queue<K> {
    /// Asks for a reconcile that starts after this call.
    pub fn add(&self, key: K, priority: Priority) {
        self.state.lock().add(key, priority);
        self.changed.notify_one();
    }

    /// Asks for a reconcile after `delay` at the latest. Any that starts before then answers this.
    pub fn add_after(&self, key: K, delay: Duration) {
        if let Some(at) = Instant::now().checked_add(delay) {
            self.state.lock().add_at(key, at);
            self.changed.notify_one();
        }
    }

    /// Says that a running key is about to be observed afresh, which answers every call for it so far.
    pub fn acknowledge(&self, key: &K) {
        if let Some(run) = self.state.lock().running.get_mut(key) {
            run.again = None;
        }
    }

    /// Lets another key have a running reconcile's worker while that waits for something of its own, one
    /// thing at a time. The reconcile then goes on before any key that has yet to start.
    pub async fn without_worker<T>(&self, wait: impl Future<Output = T>) -> T {
        self.workers.lend_during(wait).await
    }

    /// Waits for a key, which is the caller's until it calls [`finish`](Self::finish).
    /// There is one caller at a time.
    pub(super) async fn next(&self) -> K {
        loop {
            let next_timer = {
                let mut state = self.state.lock();
                if let Some(key) = state.take(Instant::now()) {
                    return key;
                }
                state.timers.first().map(|(at, _)| *at)
            };
            match next_timer {
                Some(at) => drop(timeout_at(at, self.changed.notified()).await),
                None => self.changed.notified().await,
            }
        }
    }

    /// Gives a running key all these locks. Failing that it takes the key back, until they are free.
    pub(super) fn acquire(&self, key: &K, locks: Vec<String>) -> bool {
        locks.is_empty() || self.state.lock().acquire(key, locks)
    }

    pub(super) fn finish(&self, key: K) {
        self.state.lock().finish(key);
        self.changed.notify_one();
    }

    /// How many keys are due and wait, and how many run, at one moment.
    pub(super) fn lengths(&self) -> (usize, usize) {
        let mut state = self.state.lock();
        state.fire_timers(Instant::now());
        (state.waiting.len() + state.blocked.len(), state.running.len())
    }
}

impl<K: Key> State<K> {
    fn add(&mut self, key: K, priority: Priority) {
        if let Some(run) = self.running.get_mut(&key) {
            run.again = run.again.max(Some(priority));
        } else if self.waiting.get(&key).copied() < Some(priority)
            && !self.blocked.contains_key(&key)
        {
            self.waiting.insert(key.clone(), priority);
            self.lane(priority).push_back(key);
        }
    }

    fn add_at(&mut self, key: K, at: Instant) {
        if self.timer_of.get(&key).is_none_or(|due| at < *due) {
            self.clear_timer(&key);
            self.timers.insert((at, key.clone()));
            self.timer_of.insert(key, at);
        }
    }

    fn fire_timers(&mut self, now: Instant) {
        while let Some((_, key)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            self.clear_timer(&key);
            self.add(key, Priority::Urgent);
        }
    }

    fn take(&mut self, now: Instant) -> Option<K> {
        self.fire_timers(now);
        let mut order = [Priority::Urgent, Priority::Backlog];
        if self.picks % BACKLOG_TURN == BACKLOG_TURN - 1 {
            order.reverse();
        }
        let key = order.into_iter().find_map(|priority| self.pop(priority))?;
        self.picks = self.picks.wrapping_add(1);
        self.clear_timer(&key);
        self.running.insert(key.clone(), Run::default());
        Some(key)
    }

    fn pop(&mut self, priority: Priority) -> Option<K> {
        while let Some(key) = self.lane(priority).pop_front() {
            if self.waiting.get(&key) == Some(&priority) {
                self.waiting.remove(&key);
                return Some(key);
            }
        }
        None
    }

    fn acquire(&mut self, key: &K, locks: Vec<String>) -> bool {
        let are_free = locks.iter().all(|lock| !self.held.contains(lock));
        if are_free {
            self.held.extend(locks.iter().cloned());
            self.running.entry(key.clone()).or_default().locks = locks;
        } else {
            self.running.remove(key);
            self.blocked.insert(key.clone(), locks);
            self.line.push(key.clone());
        }
        are_free
    }

    fn finish(&mut self, key: K) {
        let Some(Run { again, locks }) = self.running.remove(&key) else { return };
        locks.iter().for_each(|lock| _ = self.held.remove(lock));
        // After any run, since a key that was let go may no longer have wanted its lock.
        self.unblock();
        if let Some(priority) = again {
            self.add(key, priority);
        }
    }

    /// Lets the first key in line for each free lock go.
    fn unblock(&mut self) {
        let mut promised = HashSet::new();
        let is_next = |key: &mut K| {
            let locks = self.blocked.get(key).into_iter().flatten();
            let is_taken = |lock| self.held.contains(lock) || promised.contains(lock);
            let is_next = !locks.clone().any(is_taken);
            promised.extend(locks.filter(|_| is_next));
            is_next
        };
        for key in Vec::from_iter(self.line.extract_if(.., is_next)) {
            self.blocked.remove(&key);
            self.add(key, Priority::Urgent);
        }
    }

    fn clear_timer(&mut self, key: &K) {
        if let Some(at) = self.timer_of.remove(key) {
            self.timers.remove(&(at, key.clone()));
        }
    }

    fn lane(&mut self, priority: Priority) -> &mut VecDeque<K> {
        match priority {
            Priority::Urgent => &mut self.urgent,
            Priority::Backlog => &mut self.backlog,
        }
    }
}

#[cfg(test)]
mod tests;
