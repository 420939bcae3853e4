//! `kubectl work rollout apply`.

use anyhow::{Context, Result, ensure};
use kube::ResourceExt;
use kubework_api::conditions::OPTIONS_OBSERVED;
use kubework_api::fleet::options::PAUSED;
use serde_json::json;

use super::proposal::{Proposal, ProposalArgs};
use super::{WaitArgs, take_over};
use crate::fleet::{Preview, Set, await_options, revision_of};
use crate::hub::{Hub, TargetArgs};
use crate::render::data::Format;
use crate::render::terminal;
use crate::state::{changes, objects};

/// Create or update a set, its Placement and their binding, and keep what the command does not mention
#[derive(clap::Args)]
#[command(after_help = "\
It takes the input and the options of `apply`. Clusters that get the labels later join by themselves.

Examples:
  kubectl work rollout apply shop -f manifests/ --cluster-selector env=prod --canary ring=0 --max-concurrent 10% --soak 5m
  kubectl work rollout apply shop -f manifests/ --wait
  kubectl work rollout apply shop --cluster-selector env=prod --take-over")]
pub struct Args {
    /// Have the hub check it all, and write nothing
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true, default_missing_value = "server", value_parser = ["server"])]
    dry_run: Option<String>,
    /// Let the command drop clusters that have the set's works, which then lose them
    #[arg(long)]
    prune: bool,
    /// Print the set and its Placement instead of a line
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    wait: WaitArgs,
    #[command(flatten)]
    proposal: ProposalArgs,
}

impl Args {
    pub(super) async fn run(self, hub: &Hub, clusters: &TargetArgs) -> Result<()> {
        let proposal = self.proposal.work_out(hub, clusters).await?;
        let Proposal { handle, old, placement, composed, taken, dropped, .. } = &proposal;
        if proposal.changes_clusters() && !self.prune {
            refuse_to_drop_clusters(&proposal).await?;
        }
        refuse_to_outrun_the_scheduler(&proposal)?;
        let mut set = proposal.store_set(true, old.as_ref()).await?;
        placement.store(handle, true).await?;
        if self.dry_run.is_none() {
            set = store(&proposal).await?;
        }
        let verb = match old {
            None => "created",
            Some(old)
                if stated(old) == stated(&set)
                    && !placement.changes_something()
                    && taken.is_empty() =>
            {
                "unchanged"
            }
            Some(_) => "configured",
        };
        let revision = revision_of(&set);
        match self.output {
            None => terminal::println(&format!(
                "{handle} {verb} (revision {revision}{})",
                if self.dry_run.is_some() { ", server dry run" } else { "" }
            )),
            Some(format) => {
                set.metadata.managed_fields = None;
                let others = placement
                    .binding
                    .iter()
                    .map(|it| json!(it))
                    .chain(placement.own.iter().map(|(_, it)| json!(it)));
                terminal::print(&format.many(others.chain([json!(set)]).collect())?);
            }
        }
        if !taken.is_empty() {
            terminal::note(&format!("{handle}: takes over {}", objects::list(taken)));
        }
        let removals = Vec::from_iter(
            composed
                .before
                .iter()
                .flat_map(|old| changes::removals(old, &composed.after, &Default::default())),
        );
        super::tell_of_removals(handle, removals.iter().map(|(_, it)| it).chain(dropped));
        let tell = if self.output.is_some() { terminal::note } else { terminal::println };
        if self.dry_run.is_none() { self.wait.run(handle, &set, tell).await } else { Ok(()) }
    }
}

/// `apply -n` tries a change on one cluster, and the same habit here would take the application from all others.
async fn refuse_to_drop_clusters(
    Proposal { handle, old, preview, .. }: &Proposal<'_>,
) -> Result<()> {
    let Some(preview) = preview else {
        ensure!(old.is_none(), "clusters may lose their works by this; --prune goes ahead");
        return Ok(());
    };
    let works = handle.whole_works(true).await?;
    let leaving = Vec::from_iter(
        works.iter().map(|it| &it.cluster).filter(|it| !preview.selected.contains_key(*it)),
    );
    ensure!(
        leaving.is_empty(),
        "{} would no longer be selected, and lose the application; --prune goes ahead",
        objects::list(leaving)
    );
    Ok(())
}

/// With no preview, nothing tells when Open Cluster Management's scheduler has seen an edit.
fn refuse_to_outrun_the_scheduler(
    Proposal { old, new, placement, preview, .. }: &Proposal<'_>,
) -> Result<()> {
    let would_roll_out = |old: &Set| {
        old.condition(OPTIONS_OBSERVED).is_some()
            && stated(old) != stated(new)
            && !new.annotations().contains_key(PAUSED)
    };
    ensure!(
        preview.is_some()
            || !(placement.lacks_observed_generation()
                && placement.changes_something()
                && old.as_ref().is_some_and(would_roll_out)),
        "the new revision might go out by the Placement's old decisions; run `kubectl work rollout pause` first, and resume once they have changed"
    );
    Ok(())
}

/// Stores it all in an order in which any request may be the last.
async fn store(proposal: &Proposal<'_>) -> Result<Set> {
    let Proposal { handle, placement, composed, taken, new, preview, .. } = proposal;
    let mut old = proposal.old.clone();
    handle.store_secrets(old.as_ref(), &composed.content.secrets).await?;
    // A paused set may be one that an earlier run has left waiting for this.
    let awaits_decisions = placement.lacks_observed_generation()
        && (placement.changes_something() || new.annotations().contains_key(PAUSED));
    // In between, the old revision would go to the new canaries, and a second work to a cluster whose first has no label yet.
    let is_in_two_steps = |it: &&mut Set| {
        (awaits_decisions
            || !taken.is_empty()
            || (placement.changes_something() && stated(it) != stated(new)))
            && it.condition(OPTIONS_OBSERVED).is_some()
    };
    let mut outcome = "the set is not stored";
    if let Some(set) = old.as_mut().filter(is_in_two_steps) {
        outcome =
            "the set is left paused; run the command again, and then `kubectl work rollout resume`";
        let paused = await_options(handle, &handle.annotate(set, PAUSED, Some("true")).await?)
            .await
            .context(outcome)?;
        ensure!(
            paused.metadata.generation == set.metadata.generation,
            "someone has changed the set meanwhile, so {outcome}"
        );
        *set = paused;
    }
    let stored = async {
        placement.store(handle, false).await?;
        if awaits_decisions && preview.is_some() {
            Preview::await_decisions(handle, placement).await?;
        }
        if !taken.is_empty() {
            take_over::label(handle, new, taken).await?;
        }
        proposal.store_set(false, old.as_ref()).await
    };
    let set = stored.await.context(outcome)?;
    // A new set has had no UID to own them. And the controller may just have pruned one with an old revision.
    handle.store_secrets(Some(&set), &composed.content.secrets).await?;
    placement.tie_to(handle, &set).await?;
    Ok(set)
}

fn stated(set: &Set) -> impl PartialEq + use<> {
    (json!(set.spec), set.labels().clone(), set.annotations().clone())
}
