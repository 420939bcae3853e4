//! `kubectl work rollout pause`, `resume` and `approve`.

use anyhow::{Context, Result, ensure};
use kube::ResourceExt;
use kubework_api::fleet::options::{APPROVED, PAUSED, SetOptions, approval};
use kubework_api::fleet::report::{Phase, Report};

use super::SetArg;
use crate::fleet::{SetHandle, await_options};
use crate::render::{rollout, terminal};
use crate::state::objects;

pub async fn pause(handle: &SetHandle<'_>, is_paused: bool) -> Result<()> {
    let set =
        handle.annotate(&handle.get_ours().await?, PAUSED, is_paused.then_some("true")).await?;
    await_options(handle, &set).await?;
    terminal::println(&format!("{handle} {}", if is_paused { "paused" } else { "resumed" }));
    Ok(())
}

/// Let a group start on the present revision, or a held removal go ahead
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl work rollout approve shop rest
  kubectl work rollout approve shop --removal")]
pub struct ApproveArgs {
    #[command(flatten)]
    pub set: SetArg,
    /// One of the groups of --approve-before
    #[arg(required_unless_present = "removal")]
    group: Option<String>,
    /// The removal that is held
    #[arg(long, conflicts_with = "group")]
    removal: bool,
}

impl ApproveArgs {
    pub async fn run(&self, handle: &SetHandle<'_>) -> Result<()> {
        let set = await_options(handle, &handle.get_ours().await?).await?;
        let (options, report) =
            (SetOptions::parse(set.annotations())?, Report::of(&set).unwrap_or_default());
        let (approved, what) = self.approve(&options, &report)?;
        let set = handle.annotate(&set, APPROVED, Some(&approved)).await?;
        await_options(handle, &set).await?;
        terminal::println(&format!("{handle}: approved {what}"));
        Ok(())
    }

    /// The new value of [`APPROVED`], and what it approves in words.
    pub fn approve(&self, options: &SetOptions, report: &Report) -> Result<(String, String)> {
        let (entry, what) = match &self.group {
            Some(name) => {
                ensure!(
                    options.approve_before.contains(name),
                    "{name:?} needs no approval; the roll-out asks for that of {}",
                    objects::list(&options.approve_before)
                );
                let waiting: usize = report
                    .groups
                    .iter()
                    .filter(|it| it.name == *name)
                    .map(|it| it.count(Phase::Waiting) + it.count(Phase::Offline))
                    .sum();
                (
                    approval(name, &report.revision),
                    format!(
                        "the revision {} for the group {name}; clusters that wait for it: {waiting}",
                        report.revision
                    ),
                )
            }
            None => {
                let held = report.held.as_ref().context("no removal is held")?;
                (
                    held.approval.clone(),
                    format!(
                        "the removal of its works from {}",
                        rollout::some_of(&held.clusters, held.count)
                    ),
                )
            }
        };
        // The others are spent.
        let mut entries = options.approved.clone();
        entries.retain(|it| {
            options.approve_before.iter().any(|group| *it == approval(group, &report.revision))
        });
        entries.insert(entry);
        Ok((Vec::from_iter(entries).join(","), what))
    }
}
