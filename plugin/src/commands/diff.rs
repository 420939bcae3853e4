//! `kubectl work diff`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use kubework_api::dry_run::Effect;
use serde_json::json;

use super::Globals;
use crate::author::{AuthorArgs, Draft, IfExists, Plan, Target};
use crate::hub::{self, Hub, HubError, Work, WorkId, names};
use crate::render::data::Format;
use crate::render::{diff, terminal};
use crate::state::changes::{self, Change};
use crate::state::{live, objects, revision};

/// Show what `apply` would create, change, delete or release
#[derive(clap::Args)]
#[command(after_help = "\
It exits with 0 if nothing would change, 1 if something would, and 2 on an error.
With --live, an object that the cluster would refuse is an error. The values of Secrets are masked.

Examples:
  kubectl work diff shop -f manifests/ --cluster edge-1
  kubectl work diff shop -f manifests/ --cluster edge-1 --live")]
pub struct Args {
    /// Compare with the cluster itself, in a dry run through its agent
    #[arg(long)]
    live: bool,
    /// How long to wait for each agent
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = names::duration, requires = "live")]
    timeout: Duration,
    /// One line for each change, with the number of its clusters
    #[arg(long, conflicts_with = "output")]
    summary: bool,
    /// A list of the changes, for programs
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    author: AuthorArgs,
}

/// One change, and the clusters that would all have it.
struct Shared {
    work: String,
    change: Change,
    /// With its place among the targets, and among that one's changes.
    clusters: BTreeMap<(usize, usize), String>,
}

impl Args {
    pub(super) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let draft = self.author.read(IfExists::Update)?;
        let hub = globals.connection.connect().await?;
        let targets = draft.targets(&globals.targets, Some(&hub)).await?;
        let previews = hub::for_each(&targets, async |target| {
            Ok((&target.id, preview(&hub, &draft, target).await?))
        });
        let previews = BTreeMap::from_iter(previews.await);
        let ids =
            Vec::from_iter(targets.iter().map(|it| &it.id).filter(|id| previews.contains_key(id)));
        let shared = RefCell::new(BTreeMap::new());
        hub::for_each(&ids, async |id| {
            let others =
                previews.iter().filter(|(other, _)| other.cluster == id.cluster && *other != id);
            let (others, (plan, new)) =
                (Vec::from_iter(others.map(|(_, (_, new))| new.clone())), &previews[id]);
            let changes = match self.live {
                true => on_the_cluster(&hub, plan, &others, self.timeout).await?,
                false => {
                    let neighbours = neighbours(&hub, id, &others).await?;
                    let (old, new) = plan.with_data(&new.clone());
                    let gap = old.as_ref().and_then(Work::gap).map(|gap| Change {
                        title: format!("finish storing the work ({gap})"),
                        before: json!(null),
                        after: json!(null),
                    });
                    gap.into_iter()
                        .chain(changes::between(old.as_ref(), &new, &neighbours))
                        .collect()
                }
            };
            let place = ids.iter().position(|other| other == id).unwrap_or_default();
            for (at, change) in changes.into_iter().enumerate() {
                let key =
                    revision::digest(&json!([id.name, change.title, change.before, change.after]));
                let fresh = Shared { work: id.name.clone(), change, clusters: BTreeMap::new() };
                shared
                    .borrow_mut()
                    .entry(key)
                    .or_insert(fresh)
                    .clusters
                    .insert((place, at), id.cluster.clone());
            }
            Ok(())
        })
        .await;
        let mut shared = Vec::from_iter(shared.into_inner().into_values());
        shared.sort_by_key(|it| it.clusters.keys().next().copied());
        match self.output {
            Some(format) => {
                terminal::print(&format.one(&shared.iter().map(Shared::json).collect())?)
            }
            None if self.summary => summarize(&shared, &ids),
            None => shared.iter().try_for_each(Shared::print)?,
        }
        Ok(ExitCode::from(u8::from(!shared.is_empty())))
    }
}

impl Shared {
    fn json(&self) -> serde_json::Value {
        let Change { title, before, after } = &self.change;
        json!({"name": self.work, "clusters": Vec::from_iter(self.clusters.values()), "change": title, "before": before, "after": after})
    }

    fn print(&self) -> Result<()> {
        let works = format!(
            "{}/{}",
            Vec::from_iter(self.clusters.values().map(String::as_str)).join(","),
            self.work
        );
        terminal::print_styled(&diff::render_for(
            &works,
            &self.change,
            terminal::has_colour(&io::stdout()),
        )?);
        Ok(())
    }
}

fn summarize(shared: &[Shared], all: &[&WorkId]) {
    let count = |clusters: Vec<&String>| std::collections::BTreeSet::from_iter(clusters).len();
    for Shared { work, change, clusters } in shared {
        let place = match clusters.len() {
            ..=3 => objects::list(clusters.values()),
            many => format!("{many} clusters"),
        };
        terminal::println(&format!("{work}: {} on {place}", change.title));
    }
    let changed = count(shared.iter().flat_map(|it| it.clusters.values()).collect());
    terminal::println(&format!(
        "{changed} of {} clusters would change",
        count(all.iter().map(|id| &id.cluster).collect())
    ));
}

async fn neighbours(
    hub: &Hub,
    id: &WorkId,
    others: &[Work],
) -> Result<crate::state::fate::Neighbours> {
    let mut neighbours = hub.neighbours(&id.cluster, std::slice::from_ref(id)).await?;
    others.iter().for_each(|other| neighbours.expect(other));
    Ok(neighbours)
}

async fn on_the_cluster(
    hub: &Hub,
    plan: &Plan<'_>,
    others: &[Work],
    timeout: Duration,
) -> Result<Vec<Change>> {
    let (id, mut entries) = (&plan.target.id, Vec::new());
    for part in plan.trials() {
        let report = hub.dry_run(&part, timeout).await?;
        if let Some(why) = report.delay.as_ref().filter(|_| !report.entries.is_empty()) {
            terminal::warn(&format!("{id}: these changes would wait, since {why}"));
        }
        entries.extend(report.entries);
    }
    let (old, new) = (plan.old(), plan.work());
    if plan.layout.parts.len() > 1 || !plan.layout.surplus.is_empty() {
        live::reconcile_parts(&mut entries, old.as_ref(), &new);
    }
    live::excuse_secrets(&mut entries, &new, |name| plan.writes_secret(name));
    for (effect, what) in
        [(Effect::Refuse, "would be refused"), (Effect::Unknown, "cannot be judged")]
    {
        let count = entries.iter().filter(|entry| entry.effect == effect).count();
        if count > 0 {
            terminal::fail(&format!("{id}: {count} of its objects {what}"));
        }
    }
    let mut changes = live::changes(&new, &entries, &Vec::from_iter(others));
    if let Some(old) = old.filter(|_| !plan.layout.surplus.is_empty()) {
        // No dry run asks about a part that goes.
        let removals =
            changes::removals(&old, &new, &neighbours(hub, id, others).await?).into_iter();
        changes.extend(
            removals
                .filter(|(id, _)| entries.iter().all(|it| it.object.identifier() != *id))
                .map(|(_, change)| change),
        );
    }
    Ok(changes)
}

/// The plan, and the work after a dry run, so that the hub's defaults are no difference. Someone who may
/// only read gets the defaults that are known here.
async fn preview<'a>(hub: &Hub, draft: &Draft, target: &'a Target<'a>) -> Result<(Plan<'a>, Work)> {
    let (plan, new) = hub::retry_on_conflict(async || {
        let plan = draft.plan_afresh(hub, target).await?;
        let new = match plan.store(hub, true).await {
            Err(error) if matches!(error.downcast_ref(), Some(HubError::Forbidden(_))) => {
                plan.work().edited(kubework_rules::admission::default)
            }
            stored => stored?,
        };
        Ok((plan, new))
    })
    .await?;
    if let Some(fault) = plan.old().iter().chain([&new]).find_map(Work::fault) {
        bail!("the work cannot be decoded, so there is no telling what would change: {fault}");
    }
    Ok((plan, new.packed()))
}
