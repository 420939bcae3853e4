//! Waits for works to reach a goal, with a live bar on a terminal and plain lines elsewhere.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::StreamExt;
use kube::runtime::watcher;
use kubework_api::conditions::RETAINED;
use tokio::time::{Instant, timeout_at};

use crate::hub::{Change, Hub, Work, WorkId};
use crate::render::terminal::{self, Progress};
use crate::state::diagnosis;
use crate::state::goal::{Goal, Verdict};

/// Each watch is a connection. A work whose turn comes late is still judged once.
const MAX_WATCHES: usize = 64;
/// An agent that is there answers within moments, which is not worth a line about its absence.
const QUIET_PERIOD: Duration = Duration::from_secs(1);

/// A work to wait for. One that is made again under the same name is another work.
pub struct Awaited {
    id: WorkId,
    /// `None` for whichever is found first.
    uid: Option<String>,
}

impl From<WorkId> for Awaited {
    fn from(id: WorkId) -> Self {
        Self { id, uid: None }
    }
}

impl From<&Work> for Awaited {
    fn from(work: &Work) -> Self {
        Self { id: work.id(), uid: work.metadata.uid.clone() }
    }
}

/// The flag that bounds a wait.
#[derive(clap::Args, Clone, Copy, Debug)]
pub struct TimeoutArgs {
    /// How long to wait; 0 looks once
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = crate::hub::names::duration)]
    timeout: Duration,
}

/// The flags of a command that may wait for what it has started.
#[derive(clap::Args, Debug)]
pub struct WaitArgs {
    /// Wait for Applied and Available, or with =ready for healthy objects
    #[arg(long, value_name = "GOAL", num_args = 0..=1, require_equals = true, default_missing_value = "available")]
    wait: Option<Until>,
    #[command(flatten)]
    timeout: TimeoutArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Until {
    #[value(alias = "true")]
    Available,
    Ready,
    #[value(hide = true)]
    False,
}

impl WaitArgs {
    /// Follows the works, if the flags ask for that.
    pub async fn run(&self, hub: &Hub, works: &[Work], tell: fn(&str)) {
        let goal = match self.wait {
            None | Some(Until::False) => return,
            Some(Until::Available) => Goal::Available,
            Some(Until::Ready) => Goal::Ready,
        };
        follow(hub, works, &goal, self.timeout, tell).await;
    }
}

/// Follows each work to the goal, announces its arrival through `tell`, and gives those that got there. The others
/// are reported as errors.
pub async fn follow(
    hub: &Hub,
    works: impl IntoIterator<Item = impl Into<Awaited>>,
    goal: &Goal,
    limit: TimeoutArgs,
    tell: fn(&str),
) -> Vec<WorkId> {
    let works: Vec<Awaited> = works.into_iter().map(Into::into).collect();
    let waiter = Waiter {
        hub,
        goal,
        timeout: limit.timeout,
        started: Instant::now(),
        progress: Progress::percent(),
        percents: RefCell::new(works.iter().map(|work| (&work.id, 0)).collect()),
    };
    let waiter = &waiter;
    let mut outcomes = futures::stream::iter(&works)
        .map(|work| async move { (&work.id, waiter.wait(work).await) })
        .buffer_unordered(MAX_WATCHES);
    let mut arrived = Vec::new();
    while let Some((id, outcome)) = outcomes.next().await {
        match outcome {
            Ok(()) => {
                waiter.show(id, 100, "");
                tell(&format!("{id} {goal}"));
                arrived.push(id.clone());
            }
            Err(error) => terminal::fail(&format!("{id}: {error:#}")),
        }
    }
    arrived
}

/// The agent's last word on a Namespace or CRD that it did not delete.
fn tell_what_stayed(work: &Work) {
    if let Some(retained) = work.current_condition(RETAINED) {
        terminal::note_once(terminal::one_line(&format!("{work}: {}", retained.message)));
    }
}

struct Waiter<'a> {
    hub: &'a Hub,
    goal: &'a Goal,
    timeout: Duration,
    started: Instant,
    progress: Progress,
    percents: RefCell<BTreeMap<&'a WorkId, u8>>,
}

impl<'a> Waiter<'a> {
    async fn wait(&self, Awaited { id, uid }: &'a Awaited) -> Result<()> {
        let config = watcher::Config::default().fields(&format!("metadata.name={}", id.name));
        let mut changes = self.hub.watch(Some(&id.cluster), config);
        let (deadline, quiet_until) = (self.started + self.timeout, self.started + QUIET_PERIOD);
        let (mut uid, mut told) = (uid.clone(), String::new());
        let mut change = changes.next().await;
        loop {
            let work = match change.context("the watch ended")?? {
                Change::Listed(mut works) => works.pop(),
                Change::Updated(work) => Some(*work),
                Change::Deleted(last) => {
                    tell_what_stayed(&last);
                    None
                }
            };
            uid = uid.or_else(|| work.as_ref()?.metadata.uid.clone());
            let work = work.filter(|work| work.metadata.uid == uid);
            work.iter().filter(|work| work.is_deleting()).for_each(tell_what_stayed);
            let (percent, why) = match self.goal.judge(work.as_ref()) {
                Verdict::Met => {
                    let warned = work.as_ref().and_then(diagnosis::warnings);
                    warned.inspect(|warned| terminal::warn(&format!("{id}: {warned}")));
                    return Ok(());
                }
                Verdict::Failed(why) => bail!("{why}"),
                Verdict::Waiting { percent, why } => (percent, why),
            };
            if let Ok(next) = timeout_at(quiet_until.min(deadline), changes.next()).await {
                change = next;
                continue;
            }
            self.show(id, percent, &why);
            if !self.progress.is_visible() && told != why && Instant::now() < deadline {
                terminal::note(&format!("{id}: {why}"));
                told.clone_from(&why);
            }
            match timeout_at(deadline, changes.next()).await {
                Ok(next) => change = next,
                Err(_) => bail!("not {} in time: {why}", self.goal),
            }
        }
    }

    fn show(&self, id: &'a WorkId, percent: u8, why: &str) {
        let mut percents = self.percents.borrow_mut();
        percents.insert(id, percent);
        let total: usize = percents.values().copied().map(usize::from).sum();
        let message = if why.is_empty() { String::new() } else { format!("{id}: {why}") };
        self.progress.show(total / percents.len(), &message);
    }
}
