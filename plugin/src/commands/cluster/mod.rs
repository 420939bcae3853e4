//! `kubectl work cluster`.

mod add;
mod identity;
mod install;
mod kubeconfig;
mod list;
mod remove;

use anyhow::Result;

use super::Globals;

/// Register managed clusters with the hub
#[derive(clap::Subcommand)]
pub enum Command {
    Add(add::Args),
    List(list::Args),
    Remove(remove::Args),
}

impl Command {
    pub(super) async fn run(self, globals: &Globals) -> Result<()> {
        let hub = globals.connection.connect().await?;
        match self {
            Self::Add(args) => args.run(&hub).await,
            Self::List(args) => args.run(&hub).await,
            Self::Remove(args) => args.run(&hub).await,
        }
    }
}
