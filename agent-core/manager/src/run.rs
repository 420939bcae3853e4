//! Starting a process's parts in order, and stopping them in reverse.

use std::future::pending;
use std::time::Duration;

use anyhow::{Context, anyhow};
use futures::FutureExt;
use futures::future::join_all;
use prometheus_client::metrics::gauge::Gauge;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::Manager;
use crate::cache::Cache;
use crate::election::{Elector, Term};
use crate::files::Snapshot;
use crate::manager::Job;
use crate::serve::Server;

impl Manager {
    /// Runs until SIGTERM, SIGINT or a failure, and then drains. A second signal ends it at once.
    pub async fn run(self) -> anyhow::Result<()> {
        let stop = self.shutdown_token();
        let interrupted = signals(stop.clone(), self.fatal_files.clone())?;
        tokio::select! {
            outcome = self.run_parts(&stop) => outcome,
            () = interrupted => Err(anyhow!("stopped by a second signal before draining had ended")),
        }
    }

    async fn run_parts(self, stop: &CancellationToken) -> anyhow::Result<()> {
        let program = &self.surroundings.program;
        tracing::info!(program, version = env!("CARGO_PKG_VERSION"), "starting");
        let running = self.readiness_check("running");
        let help = "Whether this replica runs the controllers";
        let leading = self.metrics.register("leader", help, Gauge::default());
        let patience = self.process.shutdown_timeout;

        let _diagnostics = Group::serving(self.diagnostics, stop).await?;
        let webhooks = Group::serving(self.webhooks, stop).await?;
        let tasks = Group::running(self.tasks, stop);
        running.pass();

        let control = async {
            let (elector, caches) = (self.elector, &self.caches);
            let leader = Leader { elector, caches, leading, stop, patience };
            let outcome = leader.run(self.controllers).await;
            stop.cancel();
            outcome
        };
        let serve = async {
            stop.cancelled().await;
            running.fail("shutting down");
            sleep(self.process.shutdown_delay).await;
            webhooks.drain(patience).await
        };
        let (controlled, served) = tokio::join!(control, serve);
        let finished = tasks.drain(patience).await;
        tracing::info!("stopped");
        controlled.and(served).and(finished)
    }
}

/// Cancels `stop` on a signal or a change to `files`, and resolves on a signal after that.
fn signals(
    stop: CancellationToken,
    mut files: Snapshot,
) -> anyhow::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate()).context("cannot listen for SIGTERM")?;
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot listen for SIGINT")?;
    Ok(async move {
        let mut signalled = false;
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
                file = files.changed(), if !stop.is_cancelled() => {
                    tracing::info!(file = %file.display(), "stopping because a file changed");
                    stop.cancel();
                    continue;
                }
            }
            if std::mem::replace(&mut signalled, true) {
                return;
            }
            tracing::info!("stopping on a signal");
            stop.cancel();
        }
    })
}

struct Leader<'a> {
    elector: Option<Elector>,
    caches: &'a [Cache],
    leading: Gauge,
    stop: &'a CancellationToken,
    patience: Duration,
}

impl Leader<'_> {
    async fn run(self, controllers: Vec<Job>) -> anyhow::Result<()> {
        let elected = async {
            self.listed().await;
            match &self.elector {
                Some(elector) => Some((elector, elector.acquire().await)),
                None => None,
            }
        };
        let outcome = match self.stop.run_until_cancelled(elected).await {
            Some(term) => self.lead(term, controllers).await?,
            None => Ok(()),
        };
        // Even if we never led: a bid that was under way may have won.
        if let Some(elector) = &self.elector {
            elector.release().await;
        }
        outcome
    }

    async fn listed(&self) {
        join_all(self.caches.iter().map(Cache::listed)).await;
    }

    /// Fails if the Lease is lost, and otherwise gives the controllers' own outcome.
    async fn lead(
        &self,
        mut term: Option<(&Elector, Term)>,
        controllers: Vec<Job>,
    ) -> anyhow::Result<anyhow::Result<()>> {
        if let Some((elector, _)) = &term {
            tracing::info!(lease = elector.name, identity = elector.identity, "leading");
            self.caches.iter().for_each(Cache::start_over);
        }
        self.leading.set(1);
        // The Lease is renewed while the controllers drain, since they are still writing.
        let lost = async {
            match &mut term {
                Some((elector, term)) => elector.hold(term).await,
                None => pending().await,
            }
        };
        let drained = async {
            if self.stop.run_until_cancelled(self.listed()).await.is_none() {
                return Ok(());
            }
            let controllers = Group::running(controllers, self.stop);
            self.stop.cancelled().await;
            controllers.drain(self.patience).await
        };
        let ended = tokio::select! { error = lost => Err(error), outcome = drained => Ok(outcome) };
        self.leading.set(0);
        ended
    }
}

/// Futures that are stopped together. Dropping the group aborts them.
struct Group {
    members: JoinSet<anyhow::Result<()>>,
    finish: CancellationToken,
}

impl Group {
    /// Starts the jobs. One that fails or panics cancels `stop`.
    fn running(jobs: Vec<Job>, stop: &CancellationToken) -> Self {
        let mut group = Self { members: JoinSet::new(), finish: CancellationToken::new() };
        for Job { name, start } in jobs {
            let (finish, failed) = (group.finish.clone(), stop.clone().drop_guard());
            group.members.spawn(async move {
                start(finish).await.with_context(|| format!("{name} failed"))?;
                failed.disarm();
                Ok(())
            });
        }
        group
    }

    async fn serving(servers: Vec<Server>, stop: &CancellationToken) -> anyhow::Result<Self> {
        let mut jobs = Vec::new();
        for server in servers {
            let listener = server.bind().await?;
            jobs.push(Job {
                name: server.name.to_owned(),
                start: Box::new(|finish| server.serve(listener, finish).map(Ok).boxed()),
            });
        }
        Ok(Self::running(jobs, stop))
    }

    /// Asks the members to finish, aborts those that take too long, and gives the first failure.
    async fn drain(mut self, patience: Duration) -> anyhow::Result<()> {
        self.finish.cancel();
        let mut outcome = Ok(());
        let all_ended = async {
            while let Some(ended) = self.members.join_next().await {
                if outcome.is_ok() {
                    outcome = ended.unwrap_or_else(|panic| Err(panic.into()));
                }
            }
        };
        if timeout(patience, all_ended).await.is_err() {
            tracing::warn!(?patience, "abandoning work that did not finish in time");
            self.members.shutdown().await;
        }
        outcome
    }
}

impl Drop for Group {
    /// Reaches what the members have spawned, which aborting them does not.
    fn drop(&mut self) {
        self.finish.cancel();
    }
}
