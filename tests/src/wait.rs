//! Waiting on conditions.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use tokio::time::{Instant, sleep, timeout_at};

/// How long [`eventually`] waits: long, since only a failing test pays for it.
pub const DEADLINE: Duration = Duration::from_secs(120);

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Repeats `check` until it succeeds. Past [`DEADLINE`], fails with `what` and the last error, so
/// write checks with `ensure!(.., "what was seen")`.
pub async fn eventually<T, F>(what: &str, check: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    eventually_within(DEADLINE, what, check).await
}

/// [`eventually`], with another deadline.
pub async fn eventually_within<T, F>(
    limit: Duration,
    what: &str,
    mut check: impl FnMut() -> F,
) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let deadline = Instant::now() + limit;
    let mut pause = FIRST_PAUSE;
    let mut last_seen = anyhow!("no answer");
    while Instant::now() < deadline {
        match timeout_at(deadline, check()).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => last_seen = error,
            Err(_) => break,
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 3 / 2);
    }
    bail!("waited {limit:?} for {what}; last seen: {last_seen:#}")
}

/// Checks that something stays true for a while: the way to show that nothing happens.
pub async fn consistently<F>(
    period: Duration,
    what: &str,
    mut check: impl FnMut() -> F,
) -> Result<()>
where
    F: Future<Output = Result<()>>,
{
    let end = Instant::now() + period;
    loop {
        let is_last = Instant::now() >= end;
        check().await.with_context(|| format!("expected for {period:?}: {what}"))?;
        if is_last {
            return Ok(());
        }
        sleep(LONGEST_PAUSE).await;
    }
}
