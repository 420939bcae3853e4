//! `kubectl work rerun`.

use anyhow::{Result, ensure};
use kubework_api::conditions::{READY, Stage};

use super::Globals;
use crate::author::{AuthorArgs, IfExists, SubmitArgs};
use crate::hub::names;
use crate::state::selector::Selector;

/// Run a work's finished Jobs again
#[derive(clap::Args)]
#[command(after_help = "\
Each Job is deleted and created again, and keeps the option kubework.dev/recreate.

Examples:
  kubectl work rerun shop job/migrate --cluster edge-1 --wait=ready")]
pub struct Args {
    /// The work's name
    #[arg(value_name = "WORK", value_parser = names::work)]
    name: String,
    /// Its Jobs
    #[arg(value_name = "JOB", default_value = "job/*")]
    jobs: Vec<Selector>,
    /// Do so even if a Job may still be running
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    submit: SubmitArgs,
}

impl Args {
    pub(super) async fn run(self, globals: &Globals) -> Result<()> {
        let hub = globals.connection.connect().await?;
        for id in globals.targets.works(&hub, std::slice::from_ref(&self.name)).await? {
            let Some(work) = hub.find(&id).await? else { continue };
            let stage = work.current_condition(READY).and_then(Stage::of);
            let has_ended = stage == Some(Stage::Succeeded)
                || work.current_condition(kubework_api::conditions::STALLED).is_some();
            ensure!(
                has_ended || self.force,
                "{id} is neither ready nor stalled, so a Job may still be running; --force replaces it all the same"
            );
        }
        let draft = AuthorArgs::rerun(self.name, self.jobs).read(IfExists::Update)?;
        self.submit.run(&draft, &globals.targets, &globals.connection).await
    }
}
