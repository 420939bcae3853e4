//! Sends a draft's works to the hub, or only shows them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{Draft, IfExists, Target, moves};
use crate::follow::WaitArgs;
use crate::hub::{self, ConnectionArgs, Hub, HubError, TargetArgs, Work};
use crate::render::data::{self, Format};
use crate::render::terminal;
use crate::state::changes;
use crate::state::order::Rounds;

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
            let works = targets
                .iter()
                .map(|target| draft.compose(target, None))
                .collect::<Result<Vec<_>>>()?;
            targets.iter().for_each(|target| self.report(target, "created"));
            return self.print(works.iter().map(|work| work.json().clone()).collect());
        }
        let hub = connection.connect().await?;
        let targets = draft.targets(clusters, Some(&hub)).await?;
        // A cluster's own trouble fails that cluster alone; a fault in the work stops all.
        let olds = hub::for_each(&targets, async |target| {
            let old = draft.existing(&hub, target).await?;
            match draft.build(target, old.as_ref()) {
                // The options may not fit what this cluster has stored, and fit the others'.
                Err(error) if old.is_some() => Err(error),
                built => Ok((target, old, built)),
            }
        })
        .await;
        let plans = olds
            .into_iter()
            .map(|(target, old, built)| {
                Ok(Plan { work: draft.check(target, built?, old.as_ref())?, target, old })
            })
            .collect::<Result<Vec<_>>>()?;
        let mut stored = Vec::new();
        // In the targets' order, whichever answered first.
        for (at, (work, verb)) in self.send_all(&hub, draft, &targets, &plans).await {
            self.report(&plans[at], verb);
            stored.push(work);
        }
        self.print(stored.iter().map(data::without_managed_fields).collect())?;
        if self.dry_run == DryRun::None {
            let tell = if self.output.is_some() { terminal::note } else { terminal::println };
            self.wait.run(&hub, &stored, tell).await;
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
    ) -> BTreeMap<usize, (Work, &'static str)> {
        let needs =
            moves::needs(&Vec::from_iter(plans.iter().map(|it| (it.old.as_ref(), &it.work))));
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
                if let Some(other) = missing.or(unknown.filter(|_| plan.loses_objects())) {
                    bail!(
                        "it was not sent, since it would drop objects that {other} may have been meant to take over"
                    );
                }
                Ok((*at, self.send(hub, draft, plan).await?))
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
    ) -> Result<(Work, &'static str)> {
        let dry_run = self.dry_run == DryRun::Server;
        let (old, stored) = match hub.store(&plan.work, dry_run).await {
            Err(HubError::Conflict(_)) => draft.store_afresh(hub, plan.target, dry_run).await?,
            stored => (plan.old.clone(), stored?),
        };
        let content =
            |work: &Work| (changes::settings(work), work.json()["spec"]["workload"].clone());
        let verb = match old {
            None => "created",
            Some(old) if content(&old) == content(&stored) => "unchanged",
            Some(_) => "configured",
        };
        Ok((stored, verb))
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

struct Plan<'a> {
    target: &'a Target<'a>,
    old: Option<Work>,
    work: Work,
}

impl Plan<'_> {
    fn loses_objects(&self) -> bool {
        self.old.as_ref().is_some_and(|old| !moves::losses(old, &self.work).is_empty())
    }
}

/// A plan and its position.
struct Numbered<'a>(usize, &'a Plan<'a>);

impl std::fmt::Display for Numbered<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.1.fmt(f)
    }
}

impl std::fmt::Display for Plan<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.target.fmt(f)
    }
}

impl Draft {
    /// The work that this one would update.
    async fn existing(&self, hub: &Hub, target: &Target<'_>) -> Result<Option<Work>> {
        if self.if_exists == IfExists::Fail {
            return Ok(None);
        }
        let old = hub.find(&target.id).await?;
        match &old {
            Some(old) if old.is_deleting() => {
                bail!("the work is being deleted; see `kubectl work describe`")
            }
            None if !target.blueprint.has_manifests() => {
                bail!("there is no such work to change; give its manifests with -f")
            }
            _ => Ok(old),
        }
    }

    /// Stores the work with all that it is to gain, and still with what it is to lose.
    async fn store_gains(&self, hub: &Hub, target: &Target<'_>, dry_run: bool) -> Result<()> {
        let store = async || {
            let old = self.existing(hub, target).await?;
            let new = self.build(target, old.as_ref())?;
            let both = old.map(|old| moves::with_gains_only(&old, &new)).unwrap_or(new);
            Ok(hub.store(&both, dry_run).await.map(drop)?)
        };
        let what =
            "cannot store the work with both the objects that it gains and those that it loses";
        hub::retry_on_conflict(store).await.context(what)
    }

    /// Reads the hub's work, lays the draft over it and stores the result, until nobody else has
    /// written in between. Gives the work before and after.
    pub async fn store_afresh(
        &self,
        hub: &Hub,
        target: &Target<'_>,
        dry_run: bool,
    ) -> Result<(Option<Work>, Work)> {
        if self.if_exists == IfExists::Fail {
            bail!("the work already exists; `kubectl work apply` updates it");
        }
        hub::retry_on_conflict(async || {
            let old = self.existing(hub, target).await?;
            let stored = hub.store(&self.compose(target, old.as_ref())?, dry_run).await?;
            Ok((old, stored))
        })
        .await
    }
}
