//! Waiting for an add-on. Its state is spread over several types, so it is read again, not watched.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use kube::ResourceExt;
use kubework_api::addon::ManagedClusterAddOn;
use kubework_api::addon::names::CONFIGURED;
use kubework_api::conditions::{self, READY};
use tokio::time::{Instant, sleep_until};

use super::{AddOnHandle, Survey, Verdict, trouble};
use crate::hub::HubError;
use crate::render::terminal;

/// A controller that runs answers within moments.
const PATIENCE: Duration = Duration::from_secs(30);
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);

/// Paces readings so that they take a fifth of the time at most.
struct Pace {
    deadline: Instant,
    reading_since: Instant,
}

impl Pace {
    fn new(timeout: Duration) -> Self {
        Self { deadline: Instant::now() + timeout, reading_since: Instant::now() }
    }

    /// Whether to read again after this error: a hub that restarts must not end a long wait.
    async fn outlasts(&mut self, error: &anyhow::Error) -> bool {
        let may_pass = matches!(
            error.downcast_ref(),
            Some(HubError::Unreachable { .. } | HubError::TimedOut { .. } | HubError::Other(_))
        );
        if may_pass {
            terminal::note_once(format!("Still trying: {error}"));
        }
        may_pass && self.again().await
    }

    /// Whether there is time for another reading.
    async fn again(&mut self) -> bool {
        let now = Instant::now();
        sleep_until(self.deadline.min(now + SHORTEST_PAUSE.max(4 * self.reading_since.elapsed())))
            .await;
        self.reading_since = Instant::now();
        now < self.deadline
    }
}

/// Follows an add-on, on some clusters or on all, until it is ready or has failed. `show` gets it as it last was.
pub async fn follow(
    handle: AddOnHandle<'_>,
    clusters: Option<&[String]>,
    timeout: Duration,
    show: impl FnOnce(&Survey) -> Result<()>,
) -> Result<()> {
    let (mut pace, mut last) = (Pace::new(timeout), None);
    let (survey, outcome) = loop {
        let survey = match handle.survey(clusters).await {
            Err(error) if last.is_some() && pace.outlasts(&error).await => continue,
            read => read?,
        };
        let verdict = survey.verdict();
        let is_repeated = last.replace(verdict.clone()).as_ref() == Some(&verdict);
        match &verdict {
            Verdict::Done(message) => break (survey, Ok(message.clone())),
            // The objects are read one after another, so a failure that has just passed can still show once.
            Verdict::Failed(why) if is_repeated => break (survey, Err(anyhow!("{why}"))),
            Verdict::Pending(why) if !(is_repeated || timeout.is_zero()) => {
                terminal::note(&format!("{}: {why}", handle.name))
            }
            _ => {}
        }
        match verdict {
            _ if pace.again().await => {}
            Verdict::Pending(why) => break (survey, Err(anyhow!("not ready in time: {why}"))),
            Verdict::Failed(why) | Verdict::Done(why) => break (survey, Err(anyhow!("{why}"))),
        }
    };
    show(&survey)?;
    outcome
        .map(|message| terminal::note(&format!("{}: {message}", handle.name)))
        .context(handle.name.to_owned())
}

/// Waits until the manager has seen the add-on's present definition and options, so that no status that is
/// read afterwards speaks of the earlier ones as if they were these.
pub async fn await_notice(handle: AddOnHandle<'_>) -> Result<Survey> {
    let mut pace = Pace::new(PATIENCE);
    loop {
        let survey = handle.survey(None).await?;
        if has_noticed(&survey) {
            return Ok(survey);
        } else if !pace.again().await {
            bail!("{} is changed, but its manager has yet to see that", handle.name);
        }
    }
}

fn has_noticed(survey: &Survey) -> bool {
    let Some(hub_wide) = &survey.hub_wide else { return false };
    let is_reported = match &survey.template {
        _ if hub_wide.has_placements() => survey.steering().is_some(),
        Some(template) => {
            let ready =
                template.status.as_ref().and_then(|it| conditions::find(&it.conditions, READY));
            ready.is_some_and(|it| it.observed_generation == template.metadata.generation)
        }
        None => true,
    };
    let is_stale = |it: &ManagedClusterAddOn| {
        it.metadata.deletion_timestamp.is_none()
            && it.condition(CONFIGURED).is_some_and(|it| it.is_true())
            && !survey.has_had_turn(hub_wide, it)
    };
    !survey.is_ours() || (is_reported && !survey.addons.iter().any(is_stale))
}

/// Waits until a cluster has lost the add-on, and its agent has removed the works.
pub async fn await_removal(
    handle: AddOnHandle<'_>,
    cluster: &str,
    host: Option<&String>,
    timeout: Duration,
) -> Result<()> {
    let what_is_left = async || {
        if let Some(addon) = handle.on(cluster).await? {
            return Ok(Some(
                trouble(&addon)
                    .map_or("its manager has yet to let it go".to_owned(), |it| it.message.clone()),
            ));
        }
        let mut names = handle.works(cluster, host).await?.into_iter().map(|it| it.name_any());
        anyhow::Ok(
            names
                .find(|it| it.starts_with("addon-"))
                .map(|it| format!("the work {it} is still there")),
        )
    };
    let mut pace = Pace::new(timeout);
    loop {
        let why = match what_is_left().await {
            Ok(Some(why)) => why,
            Err(error) if pace.outlasts(&error).await => continue,
            ended => return ended.map(drop),
        };
        if !pace.again().await {
            bail!("{} is not removed in time: {why}", handle.name);
        }
    }
}
