//! Asking a cluster's agent for a dry run.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::{Stream, StreamExt};
use kube::runtime::watcher;
use kubework_api::dry_run::{Report, Request};

use super::{Change, Hub, HubError, Work};

impl Hub {
    /// What the work would do to its cluster.
    pub(crate) async fn dry_run(&self, work: &Work, patience: Duration) -> Result<Report> {
        let name = format!("dry-run-{}", String::from_iter((0..12).map(|_| fastrand::lowercase())));
        let cluster = work.id().cluster;
        // The work may come and go within moments, so the watch starts first.
        let mut changes = self.watch(
            Some(&cluster),
            watcher::Config::default().fields(&format!("metadata.name={name}")),
        );
        changes.next().await.transpose()?;
        let carrier = Work::from(Request::carrier(work, &name));
        let carrier = self
            .store(&carrier, false)
            .await
            .context("cannot create the work that asks for the dry run")?;
        let answer = async {
            self.delete(&carrier)
                .await
                .context("cannot delete the work that asks for the dry run")?;
            tokio::time::timeout(patience, report(changes)).await.ok().with_context(|| {
                format!("the agent did not answer within {patience:?}; see whether it runs, or raise --timeout")
            })?
        };
        let answer = answer.await;
        if answer.is_err() {
            // The first error is the one to tell.
            let _ = self.force_delete(&carrier).await;
        }
        answer
    }
}

async fn report(
    mut changes: impl Stream<Item = Result<Change, HubError>> + Unpin,
) -> Result<Report> {
    while let Some(change) = changes.next().await {
        let (carrier, is_gone) = match change? {
            Change::Updated(carrier) => (*carrier, false),
            Change::Deleted(carrier) => (*carrier, true),
            Change::Listed(mut all) => (
                all.pop().context("the watch was interrupted, and missed the answer; try again")?,
                false,
            ),
        };
        match Report::of(&carrier).transpose().context("the agent's answer cannot be read")? {
            Some(Report { error: Some(cause), .. }) => bail!("the agent cannot tell: {cause}"),
            Some(report) => return Ok(report),
            None if is_gone => break,
            None => {}
        }
    }
    bail!(
        "the cluster's agent makes no dry runs: it is Open Cluster Management's, or an older kubework's; leave out --live"
    )
}
