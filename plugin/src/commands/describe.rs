//! `kubectl work describe`.

use anyhow::Result;
use jiff::Timestamp;

use super::Globals;
use crate::hub::{self, names};
use crate::render::{description, terminal};

/// Show a work's objects, what deleting it would do, and what stands in its way
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl work describe shop --cluster edge-1")]
pub struct Args {
    /// The works' names
    #[arg(value_name = "WORK", required = true, value_parser = names::work)]
    names: Vec<String>,
}

impl Args {
    pub(super) async fn run(self, globals: &Globals) -> Result<()> {
        let hub = globals.connection.connect().await?;
        let ids = globals.targets.works(&hub, &self.names).await?;
        let descriptions = hub::for_each(&ids, async |id| {
            let work = hub.get(id).await?;
            let neighbours = hub.neighbours(&id.cluster, &[work.id()]).await?;
            Ok(description::describe(&work, &neighbours, Timestamp::now()))
        });
        terminal::print(&descriptions.await.join("\n\n"));
        Ok(())
    }
}
