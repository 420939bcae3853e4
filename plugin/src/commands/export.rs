//! `kubectl work export`.

use anyhow::{Result, bail};

use super::Globals;
use crate::hub::names;
use crate::render::data::Format;
use crate::render::terminal;

/// Print a work's manifests as plain objects
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl work export shop --cluster edge-1 > shop.yaml")]
pub struct Args {
    /// The work's name
    #[arg(value_name = "WORK", value_parser = names::work)]
    name: String,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

impl Args {
    pub(super) async fn run(self, globals: &Globals) -> Result<()> {
        let hub = globals.connection.connect().await?;
        let [id] = &globals.targets.works(&hub, &[self.name]).await?[..] else {
            bail!("export takes one cluster; name it with --cluster");
        };
        let work = hub.get(id).await?;
        if let Some(gap) = work.gap() {
            bail!("the work is not stored whole: {gap}");
        }
        terminal::print(&self.output.many(work.manifests().to_vec())?);
        Ok(())
    }
}
