//! `kubectl work rollout`.

mod addon;
mod apply;
mod delete;
mod diff;
mod history;
mod proposal;
mod steer;
mod take_over;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use kubework_api::conditions::READY;
use kubework_api::fleet::report::Report;
use serde_json::json;

use super::Globals;
use crate::addons::AddOnHandle;
use crate::fleet::{FollowArgs, SET, Set, SetHandle, revision_of, set_argument};
use crate::render::data::Format;
use crate::render::{rollout, terminal};
use crate::state::changes::Change;
use crate::state::objects;

/// Roll an application out to a fleet in stages, as a ManifestWorkReplicaSet, and steer add-ons
#[derive(clap::Subcommand)]
pub enum Command {
    Apply(apply::Args),
    Diff(diff::Args),
    /// Follow a roll-out by group and revision, until it has succeeded or is stopped
    #[command(after_help = "\
It exits with 0 only if the roll-out has succeeded on every online cluster.

Examples:
  kubectl work rollout status shop
  kubectl work rollout status --addon greeter
  kubectl work rollout status apps/shop --timeout 0 -o json")]
    Status {
        #[command(flatten)]
        set: SetArg,
        /// The same facts, for programs
        #[arg(short, long, value_name = "FORMAT")]
        output: Option<Format>,
        #[command(flatten)]
        follow: FollowArgs,
    },
    /// Have a set make, change and remove no work
    #[command(after_help = "Examples:\n  kubectl work rollout pause shop")]
    Pause(SetArg),
    /// Let a paused set go on
    #[command(after_help = "Examples:\n  kubectl work rollout resume shop")]
    Resume(SetArg),
    Approve(steer::ApproveArgs),
    History(history::HistoryArgs),
    Undo(history::UndoArgs),
    Delete(delete::Args),
}

#[derive(clap::Args)]
pub struct SetArg {
    /// The set; its namespace is the context's by default
    #[arg(value_name = SET, value_parser = set_argument)]
    set: String,
    /// The name is that of an add-on, not of a set
    #[arg(long)]
    addon: bool,
}

/// The flags of a command that starts a roll-out.
#[derive(clap::Args)]
struct WaitArgs {
    /// Follow the roll-out, as `rollout status` does
    #[arg(long, value_name = "GOAL", num_args = 0..=1, require_equals = true, default_missing_value = "ready")]
    #[arg(value_parser = ["ready", "true", "false"], hide_possible_values = true)]
    wait: Option<String>,
    #[command(flatten)]
    follow: FollowArgs,
}

impl WaitArgs {
    fn is_asked(&self) -> bool {
        self.wait.as_ref().is_some_and(|it| it != "false")
    }

    /// `tell` gets the table at the end.
    async fn run(&self, handle: &SetHandle<'_>, set: &Set, tell: fn(&str)) -> Result<()> {
        if !self.is_asked() {
            return Ok(());
        }
        let show = |set: &Set| {
            rollout::of(set).lines().for_each(tell);
            Ok(())
        };
        self.follow.follow(handle, set, Some(&revision_of(set)), show).await
    }
}

impl Command {
    fn addon(&self) -> Result<Option<&str>> {
        let named = match self {
            Self::Status { set, .. } | Self::Pause(set) | Self::Resume(set) => set,
            Self::Approve(args) => &args.set,
            Self::History(args) => &args.set,
            Self::Undo(args) => &args.set,
            Self::Delete(args) => &args.set,
            Self::Apply(_) | Self::Diff(_) => return Ok(None),
        };
        ensure!(!(named.addon && named.set.contains('/')), "an add-on has no namespace");
        Ok(named.addon.then_some(&named.set))
    }

    pub(super) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let chooses = matches!(self, Self::Apply(_) | Self::Diff(_));
        ensure!(
            chooses || globals.targets.is_empty(),
            "-n and its like choose clusters, which this command does not; name the set as NAMESPACE/SET"
        );
        let hub = &globals.connection.connect().await?;
        if let Some(name) = self.addon()? {
            let outcome = addon::run(&self, AddOnHandle { hub, name }).await;
            return outcome.map(|()| ExitCode::SUCCESS).map_err(super::addon::explain);
        }
        let handle = |it: &SetArg| SetHandle::new(hub, &it.set);
        match self {
            Self::Apply(args) => args.run(hub, &globals.targets).await?,
            Self::Diff(args) => return args.run(hub, &globals.targets).await,
            Self::Status { set, output, follow } => {
                let handle = handle(&set);
                follow
                    .follow(&handle, &handle.get().await?, None, |set| print_status(set, output))
                    .await?
            }
            Self::Pause(set) => steer::pause(&handle(&set), true).await?,
            Self::Resume(set) => steer::pause(&handle(&set), false).await?,
            Self::Approve(args) => args.run(&handle(&args.set)).await?,
            Self::History(args) => args.run(&handle(&args.set)).await?,
            Self::Undo(args) => args.run(&handle(&args.set)).await?,
            Self::Delete(args) => args.run(&handle(&args.set)).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn print_status(set: &Set, format: Option<Format>) -> Result<()> {
    let ready = set.current_condition(READY);
    let facts = || json!({"stage": ready.map(|it| &it.reason), "message": ready.map(|it| &it.message), "report": ready.and(Report::of(set))});
    terminal::print(&format.map_or_else(|| Ok(rollout::of(set)), |it| it.one(&facts()))?);
    Ok(())
}

/// Names what becomes of the objects that a change drops.
fn tell_of_removals<'a>(handle: &SetHandle<'_>, removals: impl IntoIterator<Item = &'a Change>) {
    let titles = std::collections::BTreeSet::from_iter(removals.into_iter().map(|it| &it.title));
    if !titles.is_empty() {
        terminal::note(&format!("{handle}: agents will {}", objects::list(titles)));
    }
}
