//! `kubectl work wait`.

use anyhow::{Result, ensure};
use serde_json::json;

use super::Globals;
use crate::follow::{Awaited, TimeoutArgs, follow_each};
use crate::hub::{self, WorkId, names};
use crate::render::data::Format;
use crate::render::terminal;
use crate::state::goal::Goal;

/// Wait until works are ready, have a condition or a feedback value, or are gone
#[derive(clap::Args)]
#[command(after_help = "\
Only status of the current generation counts. --for=ready fails at an error that cannot pass by itself.

Examples:
  kubectl work wait shop --cluster edge-1 --for=ready
  kubectl work wait migrate --cluster edge-1 --for=condition=Complete --timeout 1h
  kubectl work wait shop --cluster-selector env=prod --for=feedback=deploy/web:ReadyReplicas=3")]
pub struct Args {
    /// The works' names
    #[arg(value_name = "WORK", required_unless_present = "selector", value_parser = names::work)]
    names: Vec<String>,
    /// The works that have these labels now
    #[arg(short = 'l', long, conflicts_with = "names")]
    selector: Option<String>,
    /// A list of how it ended for each work, for programs
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// available, ready, delete, condition=TYPE[=STATUS] or feedback=[OBJECT:]NAME=VALUE
    #[arg(long = "for", value_name = "GOAL", default_value = "available")]
    goal: Goal,
    #[command(flatten)]
    timeout: TimeoutArgs,
}

impl Args {
    pub(super) async fn run(self, globals: &Globals) -> Result<()> {
        let hub = globals.connection.connect().await?;
        let clusters = globals.targets.resolve(&hub).await?;
        let mut works =
            Vec::from_iter(WorkId::each(&clusters, &self.names).into_iter().map(Awaited::from));
        if let Some(selector) = &self.selector {
            let select = async |cluster: &String| {
                let found = Vec::from_iter(
                    hub.list_works(cluster, Some(selector)).await?.iter().map(Awaited::from),
                );
                ensure!(
                    !found.is_empty() || self.goal == Goal::Deleted,
                    "no work has the labels {selector}"
                );
                Ok(found)
            };
            works.extend(hub::for_each(&clusters, select).await.into_iter().flatten());
        }
        let tell = if self.output.is_some() { terminal::note } else { terminal::println };
        let mut outcomes = follow_each(&hub, works, &self.goal, self.timeout, tell).await;
        if let Some(format) = self.output {
            outcomes.sort_by(|one, other| one.0.cmp(&other.0));
            let row = |(id, outcome): (WorkId, Result<()>)| json!({"cluster": id.cluster, "name": id.name, "met": outcome.is_ok(), "message": outcome.err().map(|it| format!("{it:#}"))});
            terminal::print(&format.one(&outcomes.into_iter().map(row).collect())?);
        }
        Ok(())
    }
}
