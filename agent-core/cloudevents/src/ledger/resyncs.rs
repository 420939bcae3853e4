//! When to ask for a resync, and when its answer is over.
//!
//! Nothing marks the end of an answer. So each request ends with a made-up UID, whose bare deletion is the
//! last thing that the broker sends.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kubework_manager::controller::Backoff;
use tokio::time::Instant;

const UNANSWERED: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
/// Then the requests may be going to another broker than the one that holds the subscription.
const MOST_TRIES: u32 = 5;
const BETWEEN_LISTS: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
#[error("it does not answer resyncs")]
pub struct Unanswered;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Every work. Only this can show that a work has gone.
    List,
    /// The works that are newer than the known ones, or being deleted.
    CatchUp,
}

/// One request, and its repeats.
pub struct Resync {
    pub scope: Scope,
    pub started: Timestamp,
    pub marker: Arc<str>,
    /// An event came meanwhile that could not be read.
    pub is_partial: bool,
    /// The source lacks a known work.
    pub found_missing: bool,
    tries: u32,
    retry_at: Instant,
}

pub struct Resyncs {
    pub current: Option<Resync>,
    pub subscribed_at: Instant,
    list_at: Option<Instant>,
    catch_up_at: Option<Instant>,
    next_list: Instant,
    /// An answer has come, so the broker has registered this subscription.
    is_registered: bool,
}

impl Resyncs {
    /// For a new subscription, which starts with a list.
    pub fn new(now: Instant) -> Self {
        Self {
            current: None,
            subscribed_at: now,
            list_at: Some(now),
            catch_up_at: None,
            next_list: now,
            is_registered: false,
        }
    }

    pub fn want(&mut self, scope: Scope, at: Instant) {
        let (timer, at) = match scope {
            Scope::List => (&mut self.list_at, at.max(self.next_list)),
            Scope::CatchUp => (&mut self.catch_up_at, at),
        };
        *timer = Some(timer.map_or(at, |set| set.min(at)));
    }

    pub fn next(&self) -> Option<Instant> {
        let wanted = self.list_at.into_iter().chain(self.catch_up_at).min();
        self.current.as_ref().map(|it| it.retry_at).or(wanted)
    }

    pub fn scope(&self) -> Option<Scope> {
        self.current.as_ref().map(|it| it.scope)
    }

    /// Starts the next resync, if one is due and none is under way.
    pub fn start(&mut self, now: Instant, started: Timestamp) -> Option<Scope> {
        if self.current.is_some() {
            return None;
        }
        let is_list = self.list_at.take_if(|at| *at <= now).is_some();
        let is_catch_up = self.catch_up_at.take_if(|at| *at <= now).is_some();
        let scope = is_list.then_some(Scope::List).or(is_catch_up.then_some(Scope::CatchUp))?;
        if is_list {
            self.next_list = now + BETWEEN_LISTS;
        }
        self.current = Some(Resync {
            scope,
            started,
            marker: marker(),
            is_partial: false,
            found_missing: false,
            tries: 0,
            retry_at: now,
        });
        Some(scope)
    }

    /// The resync whose request is to be sent now.
    pub fn due(&mut self, now: Instant) -> Result<Option<&Resync>, Unanswered> {
        let Some(resync) = self.current.as_mut().filter(|it| it.retry_at <= now) else {
            return Ok(None);
        };
        if resync.tries == MOST_TRIES {
            return Err(Unanswered);
        }
        resync.retry_at = now + UNANSWERED.after(resync.tries);
        resync.tries += 1;
        Ok(Some(resync))
    }

    /// An answer that is still coming in is not asked for again.
    pub fn hear_answer(&mut self, now: Instant) {
        if let Some(resync) = self.current.as_mut().filter(|it| it.tries > 0) {
            resync.retry_at = resync.retry_at.max(now + UNANSWERED.after(resync.tries));
        }
    }

    /// Takes in the marker, and gives the resync if that is over.
    ///
    /// A broker may register a subscription halfway through its first answer. So that answer is followed
    /// by a request for whatever it left out.
    pub fn finish(&mut self, now: Instant) -> Option<Resync> {
        if std::mem::replace(&mut self.is_registered, true) {
            return self.current.take();
        }
        let resync = self.current.as_mut()?;
        (resync.marker, resync.tries, resync.retry_at) = (marker(), 0, now);
        None
    }
}

/// In the form of a UUID, since a source may look it up as one.
fn marker() -> Arc<str> {
    let (head, tail) = (fastrand::u32(..), fastrand::u64(..1 << 48));
    format!("{head:08x}-0000-4000-8000-{tail:012x}").into()
}
