//! Waits for works to reach a goal, with a live bar on a terminal and plain lines elsewhere.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::StreamExt;
use kube::ResourceExt;
use kubework_api::conditions::RETAINED;
use tokio::time::{Instant, timeout_at};

use crate::hub::{Hub, Silence, Work, WorkId};
use crate::render::terminal::{self, Progress};
use crate::state::diagnosis;
use crate::state::goal::{Goal, Verdict};

/// Each watch is a connection. A work whose turn comes late is still judged once.
const MAX_WATCHES: usize = 64;
/// An agent that is there answers within moments, which is not worth a line about its absence.
const QUIET_PERIOD: Duration = Duration::from_secs(1);
const SILENCE_POLL: Duration = Duration::from_secs(2);

/// With so many works, the lines for each are too many to count at a glance.
const COUNTED_FROM: usize = 4;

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
        Self { id: work.id(), uid: work.uid() }
    }
}

/// The flag that bounds a wait.
#[derive(clap::Args, Clone, Copy, Debug)]
pub struct TimeoutArgs {
    /// How long to wait; 0 looks once
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = crate::hub::names::duration)]
    timeout: Duration,
}

impl TimeoutArgs {
    pub(crate) fn limit(self) -> Duration {
        self.timeout
    }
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
        self.follow(hub, works.iter().map(Awaited::from).collect(), tell).await;
    }

    pub(crate) async fn follow(&self, hub: &Hub, works: Vec<Awaited>, tell: fn(&str)) {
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
    let outcomes =
        follow_each(hub, works.into_iter().map(Into::into).collect(), goal, limit, tell).await;
    outcomes.into_iter().filter(|(_, outcome)| outcome.is_ok()).map(|(id, _)| id).collect()
}

/// The same, with how it ended for each.
pub(crate) async fn follow_each(
    hub: &Hub,
    works: Vec<Awaited>,
    goal: &Goal,
    limit: TimeoutArgs,
    tell: fn(&str),
) -> Vec<(WorkId, Result<()>)> {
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
    let mut ended = Vec::new();
    while let Some((id, outcome)) = outcomes.next().await {
        match &outcome {
            Ok(()) => {
                waiter.show(id, 100, "");
                tell(&format!("{id} {goal}"));
            }
            Err(error) => terminal::fail(&format!("{id}: {error:#}")),
        }
        ended.push((id.clone(), outcome));
    }
    if works.len() >= COUNTED_FROM {
        let arrived = ended.iter().filter(|(_, outcome)| outcome.is_ok()).count();
        terminal::note(&format!("{arrived} of {} works: {goal}", works.len()));
    }
    ended
}

/// The agent's last word on a Namespace or CRD that it did not delete.
fn tell_what_stayed(work: &Work) {
    if let Some(retained) = work.current_condition(RETAINED) {
        terminal::note_once(terminal::one_line(&format!("{}: {}", work.whole(), retained.message)));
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
        let mut changes = self.hub.watch_whole(id);
        let (deadline, quiet_until) = (self.started + self.timeout, self.started + QUIET_PERIOD);
        let (mut uid, mut told) = (uid.clone(), String::new());
        let mut change = changes.next().await;
        'judging: loop {
            let (work, gone) = change.context("the watch ended")??;
            gone.into_iter().for_each(|last| tell_what_stayed(&last));
            uid = uid.or_else(|| work.as_ref()?.uid());
            // The last parts of a work that is going have no UID of the whole.
            let work = work.filter(|work| work.uid().is_none() || work.uid() == uid);
            work.iter().filter(|work| work.is_deleting()).for_each(tell_what_stayed);
            let mut verdict = self.goal.judge(work.as_ref());
            while verdict == Verdict::Met
                && let Some(silence) = self.silence(id).await?
            {
                if !matches!(self.goal, Goal::Ready | Goal::Available) {
                    terminal::warn(&silence.remark);
                    break;
                }
                self.tell(id, 0, &silence.remark, &mut told, deadline);
                // Its return need not change the work.
                match timeout_at(deadline.min(Instant::now() + SILENCE_POLL), changes.next()).await
                {
                    Ok(next) => {
                        change = next;
                        continue 'judging;
                    }
                    Err(_) if Instant::now() < deadline => {}
                    Err(_) => {
                        verdict = Verdict::Failed(format!(
                            "not {} in time: {}",
                            self.goal, silence.remark
                        ))
                    }
                }
            }
            let (percent, why) = match verdict {
                Verdict::Met => {
                    let warned = work.as_ref().and_then(diagnosis::warnings);
                    warned.inspect(|warned| terminal::warn(&format!("{id}: {warned}")));
                    return Ok(());
                }
                Verdict::Failed(why) => bail!("{why}"),
                Verdict::Waiting { percent, why } => (percent, why),
            };
            drop(work);
            if let Ok(next) = timeout_at(quiet_until.min(deadline), changes.next()).await {
                change = next;
                continue;
            }
            self.tell(id, percent, &why, &mut told, deadline);
            match timeout_at(deadline, changes.next()).await {
                Ok(next) => change = next,
                Err(_) => {
                    let silence = self
                        .hub
                        .silences(std::slice::from_ref(&id.cluster))
                        .await
                        .unwrap_or_default();
                    bail!(
                        "not {} in time: {}{why}",
                        self.goal,
                        String::from_iter(silence.values().map(|it| format!("{} ", it.remark)))
                    )
                }
            }
        }
    }

    /// It does not matter to a goal that rests on no report of the cluster's state.
    async fn silence(&self, id: &WorkId) -> Result<Option<Silence>> {
        if matches!(self.goal, Goal::Deleted | Goal::Orphaned) {
            return Ok(None);
        }
        Ok(self.hub.silences(std::slice::from_ref(&id.cluster)).await?.into_values().next())
    }

    fn tell(&self, id: &'a WorkId, percent: u8, why: &str, told: &mut String, deadline: Instant) {
        self.show(id, percent, why);
        if !self.progress.is_visible() && told != why && Instant::now() < deadline {
            terminal::note(&format!("{id}: {why}"));
            why.clone_into(told);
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
