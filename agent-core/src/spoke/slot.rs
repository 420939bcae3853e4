//! What is known of one managed object.

use std::sync::Arc;

use bytes::Bytes;
use kubework_manager::controller::{Priority, RawObject};
use parking_lot::Mutex;
use serde_json::Value;

use super::objects::Watch;
use crate::client::{Answer, ApiError, Client};
use crate::model::address::Address;
use crate::model::key::Key;
use crate::model::live::Live;
use crate::model::object::{Object, WeakObject};
use crate::model::packed::Packed;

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

#[derive(Default)]
enum Known {
    #[default]
    Nothing,
    /// With its decoded form, while any reconcile holds that.
    Present(Packed, WeakObject),
    Absent(Option<Packed>),
}

impl Known {
    fn present(json: Packed) -> Self {
        Self::Present(json, WeakObject::default())
    }
}

#[derive(Default)]
pub struct State {
    known: Known,
    /// The highest revision that a watch or an answer has shown.
    revision: Option<u64>,
    /// Counts events and answers, to tell whether one came while a request was under way.
    epoch: Epoch,
    subscribers: Vec<Key>,
    /// Writes under way whose own events are to wake nobody.
    quiet_writes: u16,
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
        let whole = (detail == Detail::Whole).then(|| Packed::new(object.json));
        let known = match change {
            Change::Written => whole.map_or(Known::Nothing, Known::present),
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
            Known::Nothing | Known::Present(..) => revision >= self.revision,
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
        let known = json.map(Packed::new).map_or(Known::Absent(None), Known::present);
        self.reset(known, self.revision.max(revision));
        is_news
    }

    /// Takes in the answer, if one came, and tells whether anything else happened meanwhile.
    fn end_quiet_write(&mut self, asked: Epoch, json: Option<&[u8]>) -> bool {
        self.quiet_writes -= 1;
        let has_heard = asked != self.epoch;
        let Some(json) = json else { return has_heard };
        self.learn(asked, Some(json));
        let revision = RawObject::of(json).ok().and_then(|it| it.revision);
        !(matches!(self.known, Known::Present(..)) && revision == self.revision)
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
        if state.notice(change, object, detail) && state.quiet_writes == 0 {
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
        let decode = |json: &Packed| json.decode().ok().map(|it| Object::from(Value::Object(it)));
        match &mut self.slot.state.lock().known {
            Known::Nothing => None,
            Known::Present(json, held) => {
                let object = held.upgrade().or_else(|| decode(json))?;
                *held = object.downgrade();
                Some(Live::Present(object))
            }
            Known::Absent(last) => Some(Live::Absent(last.as_ref().and_then(decode))),
        }
    }

    /// Asks the server.
    pub async fn fetch(&self, client: &Client) -> Result<Live, ApiError> {
        let asked = self.epoch();
        let json = client.find(self.address().path()).await?;
        self.learn(asked, json.as_deref());
        json.map_or(Ok(Live::Absent(None)), |json| self.decode(&json).map(Live::Present))
    }

    /// Decodes an answer. If that is what the cache holds, its readers share the result.
    pub fn decode(&self, json: &[u8]) -> Result<Object, ApiError> {
        let fields = serde_json::from_slice(json).map_err(ApiError::unanswered)?;
        let object = Object::from(Value::Object(fields));
        let state = &mut *self.slot.state.lock();
        if let Known::Present(_, held) = &mut state.known
            && state.revision.is_some_and(|it| object.resource_version().parse() == Ok(it))
        {
            *held = object.downgrade();
        }
        Ok(object)
    }

    /// Awaits an update that concerns no other work, and takes in its answer. It has to name the
    /// version that it was made from, so that it hides no other change.
    pub async fn write_quietly(
        &self,
        write: impl Future<Output = Result<Answer, ApiError>>,
    ) -> Result<Answer, ApiError> {
        let asked = self.epoch();
        self.slot.state.lock().quiet_writes += 1;
        let mut quiet = QuietWrite { slot: &self.slot, asked, answer: None };
        let answer = write.await?;
        quiet.answer = Some(answer.body.clone());
        Ok(answer)
    }

    /// Whether the cache has heard of a later version than this.
    pub fn is_past(&self, object: &Object) -> bool {
        let revision = object.resource_version().parse().ok();
        revision.is_some() && self.slot.state.lock().revision > revision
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

/// It ends when it is dropped, so also if it fails or is given up.
struct QuietWrite<'a> {
    slot: &'a Slot,
    asked: Epoch,
    answer: Option<Bytes>,
}

impl Drop for QuietWrite<'_> {
    fn drop(&mut self) {
        let mut state = self.slot.state.lock();
        if state.end_quiet_write(self.asked, self.answer.as_deref()) {
            self.slot.wake(state.subscribers.iter(), Priority::Urgent);
        }
    }
}

#[cfg(test)]
mod tests;
