//! What is known of one managed object.

use std::sync::Arc;

use kubework_manager::controller::{Priority, RawObject};
use parking_lot::Mutex;

use super::objects::Watch;
use crate::client::{ApiError, Client};
use crate::model::address::Address;
use crate::model::key::Key;
use crate::model::live::Live;
use crate::model::object::Object;

/// How much of each object a watch carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Metadata,
    Whole,
}

/// What a watch says has happened to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Written,
    Deleted,
}

/// Objects are held as text, which takes a fraction of the memory of their decoded form.
#[derive(Default)]
enum Known {
    #[default]
    Nothing,
    Present(Box<[u8]>),
    Absent(Option<Box<[u8]>>),
}

#[derive(Default)]
pub struct State {
    known: Known,
    /// The highest revision that a watch or an answer has shown.
    revision: Option<u64>,
    /// Counts events and answers, to tell whether one came while a request was under way.
    epoch: Epoch,
    subscribers: Vec<Key>,
}

/// A moment in a slot's history, taken before a request and handed back with its answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Epoch(u32);

impl State {
    /// Takes in an event, and tells whether it was news.
    fn notice(&mut self, change: Change, object: &RawObject<'_>, detail: Detail) -> bool {
        let revision = object.revision;
        let is_echo = match change {
            Change::Written => revision <= self.revision,
            Change::Deleted => revision < self.revision,
        };
        if is_echo && revision.is_some() {
            return false;
        }
        let was_absent = matches!(self.known, Known::Absent(_));
        let whole = (detail == Detail::Whole).then(|| object.json.into());
        let known = match change {
            Change::Written => whole.map_or(Known::Nothing, Known::Present),
            Change::Deleted => Known::Absent(whole),
        };
        self.reset(known, revision);
        !(was_absent && change == Change::Deleted)
    }

    fn reset(&mut self, known: Known, revision: Option<u64>) {
        self.known = known;
        self.revision = revision;
        self.epoch.0 = self.epoch.0.wrapping_add(1);
    }

    /// Takes in an answer, unless something that may be newer overtook it, and tells whether it
    /// was news.
    fn learn(&mut self, asked: Epoch, json: Option<&[u8]>) -> bool {
        let revision = json.and_then(|json| RawObject::of(json).ok()?.revision);
        // An event of the same revision may be the deletion that this answer is the last sight of.
        let is_newest = match self.known {
            Known::Absent(_) => revision > self.revision,
            Known::Nothing | Known::Present(_) => revision >= self.revision,
        };
        if asked != self.epoch && !(self.revision.is_some() && is_newest) {
            // Another work's answer that the object is absent has no revision, so either may be the later.
            if self.revision.is_none() && json.is_some() {
                self.known = Known::Nothing;
            }
            return false;
        }
        let was_absent = matches!(self.known, Known::Absent(_));
        let is_news = revision > self.revision || was_absent != json.is_none();
        let known = json.map_or(Known::Absent(None), |json| Known::Present(json.into()));
        self.reset(known, self.revision.max(revision));
        is_news
    }
}

/// One object's place in the cache, shared by the works that list it.
pub struct Slot {
    pub(super) address: Arc<Address>,
    pub(super) watch: Arc<Watch>,
    pub(super) state: Mutex<State>,
}

impl Slot {
    pub(super) fn notice(&self, change: Change, object: &RawObject<'_>, detail: Detail) {
        let mut state = self.state.lock();
        if state.notice(change, object, detail) {
            self.wake(state.subscribers.iter(), Priority::Urgent);
        }
    }

    /// Says that events may have been missed.
    pub(super) fn doubt(&self) {
        let mut state = self.state.lock();
        state.reset(Known::Nothing, None);
        self.wake(state.subscribers.iter(), Priority::Backlog);
    }

    fn wake<'a>(&self, keys: impl Iterator<Item = &'a Key>, priority: Priority) {
        keys.for_each(|key| self.watch.queue.add(key.clone(), priority));
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.watch.release(&self.address);
    }
}

/// A work's interest in an object. While it is held, changes to the object wake the work.
pub struct Subscription {
    slot: Arc<Slot>,
    key: Key,
}

impl Subscription {
    pub(super) fn new(slot: Arc<Slot>, key: Key) -> Self {
        let mut state = slot.state.lock();
        state.subscribers.reserve_exact(1);
        state.subscribers.push(key.clone());
        drop(state);
        Self { slot, key }
    }

    pub fn address(&self) -> &Arc<Address> {
        &self.slot.address
    }

    pub fn is_known(&self) -> bool {
        !matches!(self.slot.state.lock().known, Known::Nothing)
    }

    /// What the cache knows, if anything.
    pub fn cached(&self) -> Option<Live> {
        match &self.slot.state.lock().known {
            Known::Nothing => None,
            Known::Present(json) => decode(json).ok().map(Live::Present),
            Known::Absent(last) => {
                Some(Live::Absent(last.as_ref().and_then(|json| decode(json).ok())))
            }
        }
    }

    /// Asks the server.
    pub async fn fetch(&self, client: &Client) -> Result<Live, ApiError> {
        let asked = self.epoch();
        let json = client.find(self.address().path()).await?;
        self.learn(asked, json.as_deref());
        json.map_or(Ok(Live::Absent(None)), |json| decode(&json).map(Live::Present))
    }

    pub fn epoch(&self) -> Epoch {
        self.slot.state.lock().epoch
    }

    /// Takes in the answer to a request that was sent at `asked`; `None` if the object is gone.
    pub fn learn(&self, asked: Epoch, json: Option<&[u8]>) {
        let mut state = self.slot.state.lock();
        // Its event will pass for an echo, so the other works hear of it now or never.
        if state.learn(asked, json) {
            let others = state.subscribers.iter().filter(|key| **key != self.key);
            self.slot.wake(others, Priority::Urgent);
        }
    }

    /// Makes the next reader ask the server.
    pub fn forget(&self) {
        self.slot.state.lock().reset(Known::Nothing, None);
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let subscribers = &mut self.slot.state.lock().subscribers;
        if let Some(position) = subscribers.iter().position(|key| *key == self.key) {
            subscribers.swap_remove(position);
        }
    }
}

fn decode(json: &[u8]) -> Result<Object, ApiError> {
    let fields: serde_json::Map<_, _> =
        serde_json::from_slice(json).map_err(ApiError::unanswered)?;
    Ok(serde_json::Value::Object(fields).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(revision: u64) -> Vec<u8> {
        format!(r#"{{"metadata":{{"resourceVersion":"{revision}"}}}}"#).into_bytes()
    }

    fn notice(state: &mut State, change: Change, revision: u64) -> bool {
        let json = at(revision);
        state.notice(change, &RawObject::of(&json).unwrap(), Detail::Metadata)
    }

    #[test]
    fn the_echo_of_a_write_costs_no_request_in_either_order() {
        let mut state = State::default();
        state.learn(state.epoch, Some(&at(5)));
        assert!(!notice(&mut state, Change::Written, 5));
        assert!(matches!(state.known, Known::Present(_)));

        let asked = state.epoch;
        notice(&mut state, Change::Written, 6);
        state.learn(asked, Some(&at(6)));
        assert!(matches!(state.known, Known::Present(_)));
    }

    #[test]
    fn a_change_is_news_once_whether_its_answer_or_its_event_comes_first() {
        for (change, answer) in [(Change::Written, Some(at(6))), (Change::Deleted, None)] {
            for answer_is_first in [true, false] {
                let mut state = State::default();
                state.learn(state.epoch, Some(&at(5)));
                let asked = state.epoch;
                let news = if answer_is_first {
                    [state.learn(asked, answer.as_deref()), notice(&mut state, change, 6)]
                } else {
                    [notice(&mut state, change, 6), state.learn(asked, answer.as_deref())]
                };
                assert_eq!(news, [true, false], "{change:?}, answer first: {answer_is_first}");
            }
        }
    }

    #[test]
    fn of_two_works_answers_that_cross_the_older_is_never_kept() {
        let after = |first: Option<Vec<u8>>, second: Option<Vec<u8>>| {
            let mut state = State::default();
            let asked = state.epoch;
            state.learn(asked, first.as_deref());
            state.learn(asked, second.as_deref());
            state.known
        };
        let is_at =
            |known, revision| matches!(known, Known::Present(json) if *json == *at(revision));
        assert!(is_at(after(Some(at(5)), Some(at(6))), 6));
        assert!(is_at(after(Some(at(6)), Some(at(5))), 6));
        // If the object did go after that, the watch is yet to say so.
        assert!(is_at(after(Some(at(6)), None), 6));
        assert!(matches!(after(None, Some(at(6))), Known::Nothing));
    }

    #[test]
    fn an_answer_that_an_event_overtook_is_dropped() {
        for answer in [Some(at(5)), None] {
            let mut state = State::default();
            let asked = state.epoch;
            assert!(notice(&mut state, Change::Written, 6));
            state.learn(asked, answer.as_deref());
            assert!(matches!(state.known, Known::Nothing));
        }
    }

    #[test]
    fn the_answer_to_a_deletion_does_not_bring_the_object_back() {
        let mut state = State::default();
        let asked = state.epoch;
        notice(&mut state, Change::Deleted, 6);
        state.learn(asked, Some(&at(6)));
        assert!(matches!(state.known, Known::Absent(_)));
    }

    #[test]
    fn an_answer_from_before_a_gap_in_the_watch_is_dropped() {
        let mut state = State::default();
        let asked = state.epoch;
        state.reset(Known::Nothing, None);
        state.learn(asked, Some(&at(5)));
        assert!(matches!(state.known, Known::Nothing));
    }
}
