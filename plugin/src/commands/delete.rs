//! `kubectl work delete`.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use kubework_api::PropagationPolicy;
use kubework_rules::retention::Reason;
use kubework_rules::retention::preview::Edit;
use serde_json::{Value, json};

use super::Globals;
use crate::follow::{TimeoutArgs, follow};
use crate::hub::{self, Hub, Work, WorkId, names};
use crate::render::data::Format;
use crate::render::terminal;
use crate::state::fate::Neighbours;
use crate::state::goal::Goal;
use crate::state::order::{self, Rounds};
use crate::state::outlook::Outlook;
use crate::state::{diagnosis, objects};

/// Delete works and their objects, and wait until they are gone
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl work delete shop --cluster edge-1
  kubectl work delete shop --cluster edge-1 --orphan
  kubectl work delete --all --cluster lost-1 --force")]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub struct Args {
    /// The works' names
    #[arg(value_name = "WORK", group = "which", value_parser = names::work)]
    names: Vec<String>,
    /// The works with these labels
    #[arg(short = 'l', long, group = "which", value_parser = selector)]
    selector: Option<String>,
    /// Every work of the chosen clusters
    #[arg(long, group = "which")]
    all: bool,
    /// Leave the objects on the cluster
    #[arg(long)]
    orphan: bool,
    /// Do without the agent's clean-up, for a cluster that is gone
    #[arg(long, conflicts_with = "orphan")]
    force: bool,
    /// Take a missing work as deleted
    #[arg(long)]
    ignore_not_found: bool,
    /// Only say what would become of each object
    #[arg(long, conflicts_with_all = ["orphan", "force"])]
    dry_run: bool,
    /// With --dry-run, a list for programs
    #[arg(short, long, value_name = "FORMAT", requires = "dry_run")]
    output: Option<Format>,
    /// Whether to wait until the works are gone
    #[arg(long, value_name = "BOOL", default_value_t = true, action = clap::ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    wait: bool,
    #[command(flatten)]
    timeout: TimeoutArgs,
}

/// An unset shell variable must not select everything.
fn selector(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() {
        Err("it is empty; --all deletes every work")
    } else {
        Ok(text.to_owned())
    }
}

impl Args {
    pub(super) async fn run(self, globals: &Globals) -> Result<()> {
        let hub = globals.connection.connect().await?;
        let mut works = self.find(&hub, &globals.targets.resolve(&hub).await?).await;
        for work in &works {
            ensure!(
                work.whole() == work.id(),
                "{work} is a part of the work {}, and goes only with it",
                work.whole().name
            );
        }
        works.iter().for_each(diagnosis::warn_if_of_a_set);
        if self.orphan {
            works = self.orphan(&hub, works).await;
        }
        if !self.orphan && !self.force {
            let fates = self.foretell(&hub, &works).await;
            if let Some(format) = self.output {
                terminal::print(&format.one(&fates.into())?);
            }
        }
        if self.dry_run {
            return Ok(());
        }
        let Rounds { ordered, tangled } = Rounds::of(&order::deletion_needs(&works));
        let mut deleted = Vec::new();
        for round in ordered.iter().chain([&tangled]) {
            let round = Vec::from_iter(round.iter().map(|at| &works[*at]));
            deleted.extend(hub::for_each(&round, async |work| self.delete(&hub, work).await).await);
        }
        if self.wait {
            follow(&hub, deleted, &Goal::Deleted, self.timeout, terminal::println).await;
        } else {
            deleted.iter().for_each(|work| terminal::println(&format!("{work} deleting")));
        }
        Ok(())
    }

    async fn delete<'w>(&self, hub: &Hub, work: &'w Work) -> Result<&'w Work> {
        if self.force {
            hub.force_delete(work).await?;
            tell_what_is_left(work);
        } else if self.orphan {
            hub.delete_orphaning(work).await?;
        } else {
            hub.delete(work).await?;
        }
        Ok(work)
    }

    async fn find(&self, hub: &Hub, clusters: &[String]) -> Vec<Work> {
        if self.names.is_empty() {
            let list = async |cluster: &String| {
                Ok(hub.list_works(cluster, self.selector.as_deref()).await?)
            };
            let works = hub::for_each(clusters, list).await.concat();
            if works.is_empty() && !terminal::has_failed() {
                terminal::note("No works found.");
            }
            return works;
        }
        let find = async |id: &WorkId| {
            Ok(if self.ignore_not_found { hub.find(id).await? } else { Some(hub.get(id).await?) })
        };
        hub::for_each(&WorkId::each(clusters, &self.names), find)
            .await
            .into_iter()
            .flatten()
            .collect()
    }

    /// Names the objects that will stay or, in a dry run, the fate of each.
    async fn foretell(&self, hub: &Hub, works: &[Work]) -> Vec<Value> {
        let mut fates = Vec::new();
        let leaving: Vec<WorkId> = works.iter().map(Work::id).collect();
        let clusters =
            Vec::from_iter(leaving.iter().map(|id| &id.cluster).collect::<BTreeSet<_>>());
        let looked_up = hub::for_each(&clusters, async |cluster| {
            Ok((*cluster, hub.neighbours(cluster, &leaving).await?))
        });
        for (cluster, neighbours) in looked_up.await {
            let works = Vec::from_iter(works.iter().filter(|work| work.id().cluster == *cluster));
            let edits = Vec::from_iter(works.iter().map(|work| Edit::Delete(work)));
            for (work, outlooks) in works.iter().zip(Outlook::of(&edits, &neighbours)) {
                warn_if_undecodable(work);
                for outlook in outlooks {
                    self.tell(work, &outlook);
                    let mut fate = outlook.json();
                    (fate["cluster"], fate["name"], fate["object"]) =
                        (json!(cluster), work.id().name.into(), outlook.name().into());
                    fates.extend(self.output.map(|_| fate));
                }
            }
        }
        fates
    }

    fn tell(&self, work: &Work, outlook: &Outlook) {
        let object = outlook.name();
        if self.output.is_some() {
            return;
        } else if self.dry_run {
            terminal::println(&format!("{work}: {object} would be {outlook}"));
        } else if let Some(why) = outlook.remark().filter(|_| outlook.stays()) {
            terminal::note(&format!("{work}: {object} stays ({why})"));
        }
        if let Some(warning) = outlook.warning() {
            terminal::warn(&format!("{work}: {warning}"));
        }
    }

    /// Sets the option, and gives the works whose agent is sure to honour it.
    async fn orphan(&self, hub: &Hub, works: Vec<Work>) -> Vec<Work> {
        let option =
            json!({"propagationPolicy": PropagationPolicy::Orphan, "selectivelyOrphans": null});
        let mut works = hub::for_each(&works, async |work| {
            if work.is_deleting() {
                terminal::warn(&format!(
                    "{work} was already being deleted, so some of its objects may not be kept"
                ));
            }
            hub.patch_whole(work, &json!({"spec": {"deleteOption": option}})).await
        })
        .await;
        let needs_agent = |work: &Work| diagnosis::is_claimed(work) && !work.is_deleting();
        let pending = works.iter().filter(|work| needs_agent(work));
        let seen =
            follow(hub, pending.clone(), &Goal::Orphaned, self.timeout, terminal::println).await;
        if seen.len() < pending.count() {
            terminal::note(
                "A work whose agent has not confirmed the option is not deleted, for its objects could go with it.",
            );
        }
        works.retain(|work| !needs_agent(work) || seen.contains(&work.id()));
        works
    }
}

fn warn_if_undecodable(work: &Work) {
    if let Some(fault) = work.fault() {
        terminal::warn(&format!("{work} cannot be decoded, so its objects are not named: {fault}"));
    }
}

/// Says what a work that was deleted by force leaves on its cluster.
pub(super) fn tell_what_is_left(work: &Work) {
    if !diagnosis::is_claimed(work) {
        return;
    }
    warn_if_undecodable(work);
    let objects = objects::of(work);
    if !objects.is_empty() {
        terminal::note(&format!(
            "{work} may have left on its cluster: {}",
            objects::list(&objects)
        ));
    }
    terminal::warn(
        "an agent that reaches the hub again will evict the work after its grace period (an hour by default), \
         and delete the objects that were not orphaned",
    );
    // An eviction has no spec to go by, only the owners that the agent last set.
    let outlooks = Outlook::of(&[Edit::Delete(work)], &Neighbours::default()).into_iter().flatten();
    let is_meant_to_stay = |outlook: &Outlook| {
        outlook.stays()
            || outlook.prediction.taken_by.is_some()
            || outlook.prediction.verdict.reasons().contains(&Reason::FoundFirst)
    };
    let at_risk = Vec::from_iter(outlooks.filter(is_meant_to_stay).map(|outlook| outlook.name()));
    if !at_risk.is_empty() && !diagnosis::is_in_effect(work) {
        terminal::warn(&format!(
            "the agent has not confirmed the work as it now is, so it may delete these too: {}. To keep them, \
             remove their AppliedManifestWork owner references on the cluster before it does",
            objects::list(at_risk)
        ));
    }
}
