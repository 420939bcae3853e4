//! `kubectl work suspend`.

use anyhow::Result;
use kubework_api::options::SUSPEND;
use serde_json::json;

use super::Globals;
use crate::hub::{self, Hub, Work, WorkId, names};
use crate::render::terminal;

/// Stop the agent's writes to a work's objects; status and deletion go on
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl work suspend shop --cluster edge-1")]
pub struct Args {
    /// The works' names
    #[arg(value_name = "WORK", required = true, value_parser = names::work)]
    names: Vec<String>,
}

impl Args {
    pub(super) async fn run(self, globals: &Globals) -> Result<()> {
        let hub = globals.connection.connect().await?;
        set_suspended(&hub, &globals.targets.works(&hub, &self.names).await?, true).await;
        Ok(())
    }
}

/// Sets or removes the annotation, and gives the works where that succeeded.
pub(super) async fn set_suspended(hub: &Hub, works: &[WorkId], suspended: bool) -> Vec<Work> {
    let patch = json!({"metadata": {"annotations": {SUSPEND: suspended.then_some("true")}}});
    let changed =
        hub::for_each(works, async |id| hub.patch_whole(&hub.get(id).await?, &patch).await).await;
    let word = if suspended { "suspended" } else { "resumed" };
    changed.iter().for_each(|work| terminal::println(&format!("{work} {word}")));
    changed
}
