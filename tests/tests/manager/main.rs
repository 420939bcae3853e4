//! The manager, run in this process against a real API server, and against scripted ones where a
//! real one cannot be made to misbehave.
#![cfg(test)]

mod clients;
mod election;
mod events;
mod relay;
mod serving;

use anyhow::Result;
use clap::{Args, FromArgMatches};
use kubework_manager::{CancellationToken, Manager};
use kubework_tests::{ControlPlane, DEADLINE, InUse, Options, Shared};
use tokio::task::JoinHandle;

static PLANE: Shared<ControlPlane> = Shared::new();

async fn plane() -> Result<InUse<'static, ControlPlane>> {
    PLANE.get(ControlPlane::start(Options { without_crds: true, ..Options::default() })).await
}

fn flags<T: Args + FromArgMatches>(line: &str) -> T {
    let command = T::augment_args(clap::Command::new("test").no_binary_name(true));
    T::from_arg_matches(&command.try_get_matches_from(line.split_whitespace()).unwrap()).unwrap()
}

fn manager() -> Manager {
    Manager::new("test", &flags("--shutdown-timeout=120s"))
}

/// A manager that runs in the background.
struct Running {
    stop: CancellationToken,
    task: JoinHandle<Result<()>>,
}

impl Running {
    fn start(manager: Manager) -> Self {
        Self { stop: manager.shutdown_token(), task: tokio::spawn(manager.run()) }
    }

    async fn ended(self) -> Result<()> {
        soon(self.task).await?
    }
}

async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(DEADLINE, future).await.expect("it did not happen in time")
}
