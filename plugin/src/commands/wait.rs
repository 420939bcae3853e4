//! `kubectl work wait`.

use anyhow::Result;

use super::Globals;
use crate::follow::{TimeoutArgs, follow};
use crate::hub::names;
use crate::render::terminal;
use crate::state::goal::Goal;

/// Wait until works are ready, have a condition or a feedback value, or are gone
#[derive(clap::Args)]
#[command(after_help = "\
Only status of the current generation counts. --for=ready fails as soon as the agent reports an error.

Examples:
  kubectl work wait shop --cluster edge-1 --for=ready
  kubectl work wait migrate --cluster edge-1 --for=condition=Complete --timeout 1h
  kubectl work wait shop --cluster-selector env=prod --for=feedback=deploy/web:ReadyReplicas=3")]
pub struct Args {
    /// The works' names
    #[arg(value_name = "WORK", required = true, value_parser = names::work)]
    names: Vec<String>,
    /// available, ready, delete, condition=TYPE[=STATUS] or feedback=[OBJECT:]NAME=VALUE
    #[arg(long = "for", value_name = "GOAL", default_value = "available")]
    goal: Goal,
    #[command(flatten)]
    timeout: TimeoutArgs,
}

impl Args {
    pub(super) async fn run(self, globals: &Globals) -> Result<()> {
        let hub = globals.connection.connect().await?;
        let works = globals.targets.works(&hub, &self.names).await?;
        follow(&hub, works, &self.goal, self.timeout, terminal::println).await;
        Ok(())
    }
}
