//! Sends a draft's works to the hub, or only shows them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use kubework_rules::split::Key;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::plan::{Plan, Stored, is_unchanged};
use super::{Draft, Target, moves, secrets};
use crate::follow::{Awaited, WaitArgs};
use crate::hub::{self, ConnectionArgs, Hub, HubError, TargetArgs, Work};
use crate::render::data::{self, Format};
use crate::render::terminal;
use crate::state::changes;
use crate::state::order::Rounds;

/// The most removals that are named for one work.
const MOST_NAMED: usize = 30;
/// Past this much input for all clusters together, a command keeps no plans, and serves only a few clusters at a time.
const MOST_KEPT_BYTES: usize = 4 << 20;
const LARGE_AT_A_TIME: usize = 3;

/// The flags that say how to send.
#[derive(clap::Args, Debug)]
pub struct SubmitArgs {
    /// Write nothing: `client` needs no hub, and `server` has the hub check the work
    #[arg(long, value_name = "WHERE", default_value = "none", hide_default_value = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    dry_run: DryRun,
    /// Print the works instead of a line for each
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    wait: WaitArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum DryRun {
    None,
    Client,
    Server,
}

impl SubmitArgs {
    /// Checks the work for every cluster, and only then sends any.
    pub async fn run(
        &self,
        draft: &Draft,
        clusters: &TargetArgs,
        connection: &ConnectionArgs,
    ) -> Result<()> {
        if self.dry_run == DryRun::Client {
            let hub = if clusters.needs_hub() { Some(connection.connect().await?) } else { None };
            let targets = draft.targets(clusters, hub.as_ref()).await?;
            let mut works = Vec::new();
            for target in &targets {
                let work = draft.compose(target, None)?;
                if secrets::are_moved(&work) && self.output.is_some() {
                    terminal::warn(
                        "the Secrets that the work names on the hub are not printed; only a real apply makes them",
                    );
                }
                let parts = draft.plan(target, Stored::default(), &work)?.layout.parts;
                works.extend(
                    parts.iter().filter(|_| self.output.is_some()).map(|it| it.json().clone()),
                );
            }
            targets.iter().for_each(|target| self.report(target, "created"));
            return self.print(works);
        }
        let hub = connection.connect().await?;
        let targets = draft.targets(clusters, Some(&hub)).await?;
        let known = tokio::sync::OnceCell::new();
        // A cluster's own trouble fails that cluster alone; a fault in the work stops all.
        let is_large = matches!(&draft.blueprints[..], [only] if only.bytes() * targets.len() > MOST_KEPT_BYTES);
        let turns = Semaphore::new(if is_large { LARGE_AT_A_TIME } else { Semaphore::MAX_PERMITS });
        let plans = hub::for_each(&targets, async |target| {
            let _turn = turns.acquire().await?;
            let stored = draft.existing(&hub, target).await?;
            if stored.work.is_none() && draft.args.validate {
                hub.check_cluster(&target.id.cluster, &known).await?;
            }
            let (old, new) = match draft.build_on(target, &stored) {
                // The options may not fit what this cluster has stored, and fit the others'.
                Err(error) if stored.work.is_some() => return Err(error),
                Err(error) => return Ok(Err(error)),
                Ok(built) => built,
            };
            let checked = draft.check(target, &new, old.as_ref());
            drop(old);
            let plan = checked.and_then(|()| draft.plan(target, stored, &new));
            Ok(plan.map(|plan| if is_large { Plan::deferred(target) } else { plan }))
        });
        let plans = plans.await.into_iter().collect::<Result<Vec<_>>>()?;
        let (mut awaited, mut works) = (Vec::new(), Vec::new());
        // In the targets' order, whichever answered first.
        for (at, sent) in self.send_all(&hub, draft, &targets, &plans, &turns).await {
            self.report(plans[at].target, sent.verb);
            sent.removals
                .iter()
                .for_each(|removal| terminal::note(&format!("{}: {removal}", plans[at].target)));
            awaited.push(sent.awaited);
            works.extend(sent.work.as_ref().map(data::without_managed_fields));
        }
        drop(plans);
        self.print(works)?;
        if self.dry_run == DryRun::None {
            let tell = if self.output.is_some() { terminal::note } else { terminal::println };
            self.wait.follow(&hub, awaited, tell).await;
        }
        Ok(())
    }

    /// Sends a cluster's gains before its losses, and no loss whose gain has not arrived.
    async fn send_all(
        &self,
        hub: &Hub,
        draft: &Draft,
        targets: &[Target<'_>],
        plans: &[Plan<'_>],
        turns: &Semaphore,
    ) -> BTreeMap<usize, Sent> {
        let needs = needs(plans);
        let Rounds { ordered, tangled } = Rounds::of(&needs);
        let planned = BTreeSet::from_iter(plans.iter().map(|plan| &plan.target.id));
        let refused = Vec::from_iter(targets.iter().filter(|target| !planned.contains(&target.id)));
        let (mut stored, mut gained) = (BTreeMap::new(), BTreeSet::new());
        let numbered =
            |round: &[usize]| Vec::from_iter(round.iter().map(|at| Numbered(*at, &plans[*at])));
        for (round, is_swap) in ordered.iter().map(|round| (round, false)).chain([(&tangled, true)])
        {
            if is_swap {
                let gain = async |Numbered(at, plan): &Numbered<'_>| {
                    draft
                        .store_gains(hub, plan.target, self.dry_run == DryRun::Server)
                        .await
                        .map(|()| *at)
                };
                gained.extend(hub::for_each(&numbered(round), gain).await);
            }
            let mut round = numbered(round);
            round.retain(|Numbered(at, _)| !is_swap || gained.contains(at));
            let send = async |Numbered(at, plan): &Numbered<'_>| {
                let missing =
                    needs[*at].difference(&gained).next().map(|other| plans[*other].target);
                // There is no telling what a work that could not be read or built would have gained.
                let unknown = refused
                    .iter()
                    .copied()
                    .find(|other| other.id.cluster == plan.target.id.cluster);
                if let Some(other) = missing.or(unknown.filter(|_| {
                    plan.old().is_some_and(|old| !moves::losses(&old, &plan.work()).is_empty())
                })) {
                    bail!(
                        "it was not sent, since it would drop objects that {other} may have been meant to take over"
                    );
                }
                let _turn = turns.acquire().await?;
                let afresh = if plan.is_deferred() {
                    Some(draft.plan_afresh(hub, plan.target).await?)
                } else {
                    None
                };
                Ok((*at, self.send(hub, draft, afresh.as_ref().unwrap_or(plan), plans).await?))
            };
            stored.extend(hub::for_each(&round, send).await);
            gained.extend(stored.keys());
        }
        stored
    }

    async fn send(
        &self,
        hub: &Hub,
        draft: &Draft,
        plan: &Plan<'_>,
        all: &[Plan<'_>],
    ) -> Result<Sent> {
        let dry_run = self.dry_run == DryRun::Server;
        let removals = removals(hub, plan, all).await?;
        let (old, stored) = match plan.store(hub, dry_run).await {
            Err(error) if matches!(error.downcast_ref(), Some(HubError::Conflict(_))) => {
                draft.store_afresh(hub, plan.target, dry_run).await?
            }
            stored => (plan.old(), stored?),
        };
        let verb = match old {
            None => "created",
            Some(old) if is_unchanged(&old, &stored) => "unchanged",
            Some(_) => "configured",
        };
        Ok(Sent {
            verb,
            removals,
            awaited: (&stored).into(),
            work: self.output.map(|_| stored.packed()),
        })
    }

    fn report(&self, target: &impl std::fmt::Display, verb: &str) {
        let remark = match self.dry_run {
            DryRun::None => "",
            DryRun::Client => " (dry run)",
            DryRun::Server => " (server dry run)",
        };
        if self.output.is_none() {
            terminal::println(&format!("{target} {verb}{remark}"));
        }
    }

    fn print(&self, works: Vec<Value>) -> Result<()> {
        if let Some(format) = self.output.filter(|_| !works.is_empty()) {
            terminal::print(&format.many(works)?);
        }
        Ok(())
    }
}

/// What is left to say of a plan that was stored.
struct Sent {
    verb: &'static str,
    removals: Vec<String>,
    awaited: Awaited,
    /// If it is to be printed.
    work: Option<Work>,
}

/// For each plan, those that must be on the hub first.
fn needs(plans: &[Plan<'_>]) -> Vec<BTreeSet<usize>> {
    let mut by_cluster = BTreeMap::<_, Vec<_>>::new();
    plans
        .iter()
        .enumerate()
        .for_each(|(at, plan)| by_cluster.entry(&plan.target.id.cluster).or_default().push(at));
    let mut all = vec![BTreeSet::new(); plans.len()];
    for places in by_cluster.values().filter(|places| places.len() > 1) {
        let forms = Vec::from_iter(places.iter().map(|at| (plans[*at].old(), plans[*at].work())));
        let needs =
            moves::needs(&Vec::from_iter(forms.iter().map(|(old, new)| (old.as_ref(), new))));
        for (at, needed) in places.iter().zip(needs) {
            all[*at] = needed.into_iter().map(|other| places[other]).collect();
        }
    }
    all
}

/// What the agent will do with each object that leaves the work.
async fn removals(hub: &Hub, plan: &Plan<'_>, all: &[Plan<'_>]) -> Result<Vec<String>> {
    let keys = |work: Work| BTreeSet::from_iter(work.manifests().iter().map(Key::of_json));
    if plan.old().is_none_or(|old| keys(old).is_subset(&keys(plan.work()))) {
        return Ok(Vec::new());
    }
    let id = &plan.target.id;
    let mut neighbours = hub.neighbours(&id.cluster, std::slice::from_ref(id)).await?;
    let others =
        all.iter().filter(|other| other.target.id.cluster == id.cluster && other.target.id != *id);
    others.for_each(|other| neighbours.expect(&other.work()));
    let removals = plan
        .old()
        .map(|old| changes::removals(&old, &plan.work(), &neighbours))
        .unwrap_or_default();
    let mut lines = Vec::from_iter(
        removals
            .iter()
            .take(MOST_NAMED)
            .map(|(_, change)| format!("the agent will {}", change.title)),
    );
    lines.extend(
        removals.len().checked_sub(MOST_NAMED + 1).map(|more| format!("and {} more", more + 1)),
    );
    Ok(lines)
}

/// A plan and its position.
struct Numbered<'a>(usize, &'a Plan<'a>);

impl std::fmt::Display for Numbered<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.1.target.fmt(f)
    }
}
