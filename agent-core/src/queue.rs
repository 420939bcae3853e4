//! What to reconcile next.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

/// One pick in this many goes to the backlog, so that a busy cluster cannot starve it.
const BACKLOG_TURN: u32 = 8;

/// The subject of a reconcile.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    /// A work of this hub and its record, by the work's name. Either may be missing.
    Work(Arc<str>),
    /// A record that another hub left, by its own name.
    Foreign(Arc<str>),
}

impl Key {
    pub fn of_record(hub_hash: &str, name: &str) -> Self {
        let work = kubework_api::work_name(hub_hash, name);
        work.map_or_else(|| Self::Foreign(name.into()), |work| Self::Work(work.into()))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Work(name) | Self::Foreign(name)) = self;
        f.write_str(name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Probably nothing has changed: a restart, or a watch that lost its place.
    Backlog,
    /// Something has changed.
    Urgent,
}

/// A queue that holds each key once, and never hands out one that is being reconciled.
#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// The lanes may hold leftovers of keys that were promoted; `waiting` is the truth.
    urgent: VecDeque<Key>,
    backlog: VecDeque<Key>,
    waiting: HashMap<Key, Priority>,
    /// With the priority at which the key was asked for again meanwhile.
    running: HashMap<Key, Option<Priority>>,
    timers: BTreeSet<(Instant, Key)>,
    timer_of: HashMap<Key, Instant>,
    picks: u32,
}

impl Queue {
    pub fn add(&self, key: Key, priority: Priority) {
        self.state.lock().add(key, priority);
        self.changed.notify_one();
    }

    /// Waits for a key, which is the caller's until it calls [`finish`](Self::finish).
    /// There is one caller at a time.
    pub async fn next(&self) -> Key {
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

    /// Says that a running key is about to be observed afresh, which answers every call for it so far.
    pub fn acknowledge(&self, key: &Key) {
        if let Some(again) = self.state.lock().running.get_mut(key) {
            *again = None;
        }
    }

    /// Ends a key's reconcile, and replaces its timer.
    pub fn finish(&self, key: Key, again_at: Option<Instant>) {
        self.state.lock().finish(key, again_at);
        self.changed.notify_one();
    }

    pub fn depth(&self) -> usize {
        self.state.lock().waiting.len()
    }

    pub fn running(&self) -> usize {
        self.state.lock().running.len()
    }
}

impl State {
    fn add(&mut self, key: Key, priority: Priority) {
        if let Some(again) = self.running.get_mut(&key) {
            *again = (*again).max(Some(priority));
        } else if self.waiting.get(&key).copied() < Some(priority) {
            self.waiting.insert(key.clone(), priority);
            self.lane(priority).push_back(key);
        }
    }

    fn take(&mut self, now: Instant) -> Option<Key> {
        while let Some((_, key)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            self.clear_timer(&key);
            self.add(key, Priority::Urgent);
        }
        let mut order = [Priority::Urgent, Priority::Backlog];
        if self.picks % BACKLOG_TURN == BACKLOG_TURN - 1 {
            order.reverse();
        }
        let key = order.into_iter().find_map(|priority| self.pop(priority))?;
        self.picks = self.picks.wrapping_add(1);
        self.running.insert(key.clone(), None);
        Some(key)
    }

    fn pop(&mut self, priority: Priority) -> Option<Key> {
        while let Some(key) = self.lane(priority).pop_front() {
            if self.waiting.get(&key) == Some(&priority) {
                self.waiting.remove(&key);
                return Some(key);
            }
        }
        None
    }

    fn finish(&mut self, key: Key, again_at: Option<Instant>) {
        self.clear_timer(&key);
        if let Some(at) = again_at {
            self.timers.insert((at, key.clone()));
            self.timer_of.insert(key.clone(), at);
        }
        if let Some(Some(priority)) = self.running.remove(&key) {
            self.add(key, priority);
        }
    }

    fn clear_timer(&mut self, key: &Key) {
        if let Some(at) = self.timer_of.remove(key) {
            self.timers.remove(&(at, key.clone()));
        }
    }

    fn lane(&mut self, priority: Priority) -> &mut VecDeque<Key> {
        match priority {
            Priority::Urgent => &mut self.urgent,
            Priority::Backlog => &mut self.backlog,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::Priority::{Backlog, Urgent};
    use super::*;

    fn key(name: &str) -> Key {
        Key::Work(name.into())
    }

    fn drain(state: &mut State, now: Instant) -> Vec<String> {
        std::iter::from_fn(|| state.take(now)).map(|key| key.to_string()).collect()
    }

    #[test]
    fn a_change_overtakes_the_backlog_and_runs_once() {
        let mut state = State::default();
        for (name, priority) in [("a", Backlog), ("b", Backlog), ("new", Urgent), ("b", Urgent)] {
            state.add(key(name), priority);
        }
        assert_eq!(drain(&mut state, Instant::now()), ["new", "b", "a"]);
    }

    #[test]
    fn the_backlog_is_not_starved() {
        let mut state = State::default();
        state.add(key("old"), Backlog);
        (0..20).for_each(|n| state.add(key(&n.to_string()), Urgent));
        assert_eq!(drain(&mut state, Instant::now())[7], "old");
    }

    #[test]
    fn a_running_key_comes_back_only_when_it_finishes() {
        let (mut state, now) = (State::default(), Instant::now());
        state.add(key("a"), Urgent);
        assert_eq!(drain(&mut state, now), ["a"]);
        state.add(key("a"), Urgent);
        assert!(drain(&mut state, now).is_empty());
        state.finish(key("a"), None);
        assert_eq!(drain(&mut state, now), ["a"]);
    }

    #[test]
    fn a_new_timer_replaces_the_old() {
        let (mut state, now) = (State::default(), Instant::now());
        let after = |seconds| now + Duration::from_secs(seconds);
        state.finish(key("a"), Some(after(1)));
        state.finish(key("a"), Some(after(5)));
        assert!(drain(&mut state, after(4)).is_empty());
        assert_eq!(drain(&mut state, after(5)), ["a"]);
    }
}
