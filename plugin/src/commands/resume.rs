//! `kubectl work resume`.

use anyhow::Result;

use super::Globals;
use super::suspend::set_suspended;
use crate::follow::WaitArgs;
use crate::hub::names;
use crate::render::terminal;

/// Let a suspended work go on
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl work resume shop --cluster edge-1 --wait=ready")]
pub struct Args {
    /// The works' names
    #[arg(value_name = "WORK", required = true, value_parser = names::work)]
    names: Vec<String>,
    #[command(flatten)]
    wait: WaitArgs,
}

impl Args {
    pub(super) async fn run(self, globals: &Globals) -> Result<()> {
        let hub = globals.connection.connect().await?;
        let works = globals.targets.works(&hub, &self.names).await?;
        self.wait.run(&hub, &set_suspended(&hub, &works, false).await, terminal::println).await;
        Ok(())
    }
}
