//! Waiting for a set: until its controller has seen it, or until its roll-out ends.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::StreamExt;
use kube::ResourceExt;
use kubework_api::conditions::{self, READY, STALLED};
use kubework_api::fleet::Placement;
use kubework_api::fleet::report::Report;
use tokio::time::{Instant, timeout_at};

use super::{Set, SetHandle, ensure_ours, revision_of};
use crate::hub::{Optional, names};
use crate::render::rollout;
use crate::render::terminal::{self, Progress};

const UNSEEN: &str = "its controller has yet to report on it; the hub needs --replica-sets";
/// A controller that runs answers within moments.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);
/// So its silence is worth no line before this.
const QUIET_PERIOD: Duration = Duration::from_secs(2);

#[derive(clap::Args, Clone, Copy, Debug)]
pub struct FollowArgs {
    /// How long to follow the roll-out; 0 looks once
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = names::duration)]
    pub timeout: Duration,
}

impl FollowArgs {
    /// Follows the set until it is Ready or stalled, or no longer has the `revision`. `show` gets it as it last was.
    pub async fn follow(
        self,
        handle: &SetHandle<'_>,
        set: &Set,
        revision: Option<&str>,
        show: impl FnOnce(&Set) -> Result<()>,
    ) -> Result<()> {
        let (mut changes, progress) =
            (handle.hub.watch_one(handle.api::<Set>(), &handle.name), Progress::block());
        let (started, mut told) = (Instant::now(), String::new());
        let mut now = next(changes.next().await, set)?;
        let outcome = loop {
            ensure_ours(&now)?;
            if let Some(wanted) = revision.filter(|wanted| *wanted != revision_of(&now)) {
                break Err(anyhow!("the revision {wanted} was replaced before it had rolled out"));
            }
            let ready = now.current_condition(READY);
            let has_ended =
                ready.is_some_and(|it| it.is_true()) || now.current_condition(STALLED).is_some();
            let why = match ready {
                Some(_) if has_ended && !has_seen_placements(handle, &now).await? => {
                    "its Placement has changed, and is not scheduled yet"
                }
                Some(ready) if ready.is_true() => break Ok(ready.message.clone()),
                Some(ready) if has_ended => break Err(anyhow!("{}", ready.message)),
                Some(ready) => &ready.message,
                None => UNSEEN,
            };
            progress.show_block(
                ready.and_then(conditions::percent_done).unwrap_or(0).into(),
                why,
                &rollout::of(&now),
            );
            let is_early = ready.is_none() && started.elapsed() < QUIET_PERIOD;
            let deadline =
                started + if is_early { QUIET_PERIOD.min(self.timeout) } else { self.timeout };
            if !(progress.is_visible() || is_early || told == why || self.timeout.is_zero()) {
                terminal::note(&format!("{handle}: {why}"));
                told = why.to_owned();
            }
            match timeout_at(deadline, changes.next()).await {
                Ok(change) => now = next(change, set)?,
                Err(_) if started.elapsed() < self.timeout => {}
                Err(_) => break Err(anyhow!("not ready in time: {why}")),
            }
        };
        drop(progress);
        show(&now)?;
        outcome
            .map(|message| terminal::note(&format!("{handle}: {message}")))
            .with_context(|| handle.to_string())
    }
}

/// Waits until the controller has seen the set's options, and has ended any writes that it began before them.
pub async fn await_options(handle: &SetHandle<'_>, set: &Set) -> Result<Set> {
    let (mut changes, deadline) =
        (handle.hub.watch_one(handle.api::<Set>(), &handle.name), Instant::now() + PATIENCE);
    loop {
        let change = timeout_at(deadline, changes.next())
            .await
            .map_err(|_| anyhow!("the set is changed, but {UNSEEN}"))?;
        let now = next(change, set)?;
        ensure_ours(&now)?;
        if now.current_condition(READY).is_some() {
            return Ok(now);
        }
    }
}

fn next(change: Option<Result<Option<Set>, crate::hub::HubError>>, same_as: &Set) -> Result<Set> {
    let Some(set) = change.context("the watch ended")??.filter(|it| it.uid() == same_as.uid())
    else {
        bail!("the set has gone")
    };
    ensure!(set.metadata.deletion_timestamp.is_none(), "the set is being deleted");
    Ok(set)
}

/// An edit of a Placement leaves the set's generation, and so its conditions, as they were.
async fn has_seen_placements(handle: &SetHandle<'_>, set: &Set) -> Result<bool> {
    for (name, seen) in Report::of(set).unwrap_or_default().placements {
        let placement =
            handle.hub.call(handle.api::<Placement>().get_metadata(&name)).await.optional()?;
        if placement.and_then(|it| it.metadata.generation) != Some(seen) {
            return Ok(false);
        }
    }
    Ok(true)
}
