//! Random edits and random faults, in rounds. After each round the clusters must match the model,
//! and the plugin's preview of one more command must come true.
//!
//! `KUBEWORK_FAULT_SEED` picks the edits and faults, `KUBEWORK_FAULTS` says how many faults there are,
//! and `KUBEWORK_FAULTS_PER_ROUND` how many come between two checks. The seed does not fix where in
//! the agent's work each one lands.

mod fault;
mod model;
mod oracle;
mod preview;
mod replicas;
mod snapshot;
mod spec;
mod universe;
mod users;
mod verify;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use kubework_tests::broker::Broker;
use kubework_tests::{ControlPlane, DEADLINE, Options, api_status, condition, eventually};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use self::fault::Fault;
use self::model::{Model, Write};
use self::preview::Preview;
use self::replicas::{HubLink, Replicas};
use self::snapshot::Snapshot;
use self::spec::DEPLOYER;
use self::universe::{FOREIGN, VERSION};
use self::users::{Features, Users};
use crate::proxy::Proxy;

/// The user of the spoke's controllers.
const CONTROLLERS: &str = "controllers";

fn setting(name: &str, default: u64) -> Result<u64> {
    std::env::var(name).map_or(Ok(default), |text| text.parse().context(name.to_owned()))
}

#[tokio::test]
async fn the_spoke_matches_the_model_after_random_faults() -> Result<()> {
    run(Driver::Kube).await
}

/// The broker delays, repeats and reorders events throughout.
#[tokio::test]
async fn the_spoke_matches_the_model_over_a_broker() -> Result<()> {
    run(Driver::Grpc).await
}

enum Driver {
    Kube,
    Grpc,
}

async fn run(driver: Driver) -> Result<()> {
    let (seed, faults) = (setting("KUBEWORK_FAULT_SEED", 1)?, setting("KUBEWORK_FAULTS", 48)?);
    let per_round = setting("KUBEWORK_FAULTS_PER_ROUND", 16)?;
    // A control plane of its own, since it restarts the API servers.
    let plane = ControlPlane::start(Options::default()).await?;
    let mut run = Run::start(&plane, driver, seed).await?;
    let rounds = faults.div_ceil(per_round);
    for number in 1..=rounds {
        let place = format!("seed {seed}, round {number} of {rounds}");
        let outcome = run.round(per_round).await;
        let [stayed, went] =
            outcome.with_context(|| format!("{place}:\n{}", run.model.story.join("\n")))?;
        eprintln!("{place}: as modelled; as previewed, {stayed} stayed and {went} went");
    }
    let outcome = run.delete_all().await;
    outcome.with_context(|| format!("seed {seed}, at the end:\n{}", run.model.story.join("\n")))
}

struct Run<'a> {
    plane: &'a ControlPlane,
    agents: Replicas,
    model: Model,
    /// The last quiet moment.
    quiet: Snapshot,
    audit_mark: u64,
    rng: Rng,
}

impl<'a> Run<'a> {
    async fn start(plane: &'a ControlPlane, driver: Driver, seed: u64) -> Result<Self> {
        plane.spoke.start_collectors(CONTROLLERS).await?;
        let anything = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]);
        let deployer = format!("system:serviceaccount:default:{DEPLOYER}");
        plane.spoke.grant(&deployer, "", anything).await?;
        for foreign in FOREIGN {
            plane.spoke.create(&foreign.bare()).await?;
        }
        let mut model = Model::new(&plane.hub.namespace("cluster").await?);
        let to_hub = match driver {
            Driver::Kube => HubLink::Api(Proxy::start(&plane.hub, plane.hub.kubeconfig()).await?),
            Driver::Grpc => HubLink::Broker(Broker::start(plane, &model.cluster).await?.into()),
        };
        let agents = Replicas::start(plane, &model.cluster, to_hub).await?;
        agents.heal();
        let quiet = Snapshot::take(plane).await?;
        model.settle(&quiet);
        Ok(Self { plane, agents, model, quiet, audit_mark: 0, rng: Rng::with_seed(seed) })
    }

    /// Gives how many objects stayed as previewed, and how many went.
    async fn round(&mut self, faults: u64) -> Result<[usize; 2]> {
        // Repairs depend on timing, and must not change what later rounds draw.
        let mut rng = self.rng.fork();
        let features = Features::random(&mut rng);
        self.model.story.push(format!("{features:?}"));
        Users::new(&mut self.model, &mut rng, &features).tidy(&self.quiet);
        for _ in 0..faults {
            Users::new(&mut self.model, &mut rng, &features).edit();
            self.send().await?;
            // Short pauses land an edit or a fault in the middle of a plan, and long ones after it.
            sleep(Duration::from_millis(1 << rng.u8(..11))).await;
            if rng.bool() {
                self.agents.heal();
            }
            let fault = Fault::random(&mut rng);
            self.model.story.push(format!("  {:.3} {fault:?}", jiff::Timestamp::now()));
            self.agents.revive()?;
            fault.strike(self.plane, &mut self.agents).await?;
        }
        self.agents.heal();
        self.settle().await?;

        Users::new(&mut self.model, &mut rng, &features).command();
        let writes = self.model.take_writes();
        if writes.is_empty() {
            return Ok([0, 0]);
        }
        let preview = Preview::ask_and_run(&self.plane.hub, &self.model.cluster, &writes).await?;
        let after = self.converge().await?;
        let counts = preview.check(&self.quiet, &after)?;
        self.start_from(after);
        Ok(counts)
    }

    async fn delete_all(&mut self) -> Result<()> {
        self.model.works.clone().keys().for_each(|name| self.model.delete(name));
        self.send().await?;
        self.settle().await
    }

    async fn settle(&mut self) -> Result<()> {
        let quiet = self.converge().await?;
        self.start_from(quiet);
        Ok(())
    }

    fn start_from(&mut self, quiet: Snapshot) {
        self.model.settle(&quiet);
        self.quiet = quiet;
    }

    /// Repairs the works until the clusters match the model twice in a row: a snapshot is not atomic.
    async fn converge(&mut self) -> Result<Snapshot> {
        let (deadline, mut has_matched) = (Instant::now() + DEADLINE, false);
        loop {
            self.agents.revive()?;
            let now = eventually("a snapshot", || Snapshot::take(self.plane)).await?;
            verify::nothing_is_lost(&self.model, &now)?;
            users::repair(&mut self.model, &now);
            let was_repaired = self.send().await?;
            match verify::converged(&self.model, &now) {
                Ok(()) if has_matched && !was_repaired => {
                    return self.check_collector().map(|()| now);
                }
                Err(error) if Instant::now() > deadline => return Err(error),
                outcome => has_matched = outcome.is_ok() && !was_repaired,
            }
            sleep(Duration::from_millis(300)).await;
        }
    }

    /// The garbage collector would hide what the agent forgets to delete.
    fn check_collector(&mut self) -> Result<()> {
        let mark = std::mem::replace(&mut self.audit_mark, self.plane.spoke.audit_mark()?);
        let mut requests = self.plane.spoke.requests_since(CONTROLLERS, mark)?;
        requests.retain(|it| {
            it.user_agent.contains("garbage-collector") && it.verb == "delete" && it.code < 300
        });
        ensure!(requests.is_empty(), "the garbage collector found something: {requests:?}");
        Ok(())
    }

    /// A broker sends no spec with a deletion, so an edit that the agent has yet to hear of would be lost.
    async fn let_last_edit_arrive(&mut self, work: &Value) -> Result<()> {
        let deadline = Instant::now() + DEADLINE;
        while matches!(self.agents.to_hub, HubLink::Broker(_))
            && let Some(live) = self.plane.hub.find(work).await?
            && live["metadata"]["deletionTimestamp"].is_null()
            && condition(&live, "Ready")["observedGeneration"] != live["metadata"]["generation"]
        {
            ensure!(Instant::now() < deadline, "no status came for {live}");
            self.agents.heal();
            self.agents.revive()?;
            sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    /// Carries out the model's edits, and tells whether there were any.
    async fn send(&mut self) -> Result<bool> {
        let (ControlPlane { hub, spoke, .. }, writes) = (self.plane, self.model.take_writes());
        for write in &writes {
            match write {
                Write::PutWork(work) => drop(hub.apply(work).await?),
                Write::DeleteWork(work) => {
                    self.let_last_edit_arrive(work).await?;
                    hub.delete(work).await?;
                }
                Write::CreateByHand(object) => if_possible(spoke.create(object).await)?,
                Write::DeleteByHand(object) => if_possible(spoke.delete(object).await)?,
                Write::EditByHand(object) => {
                    let edit = json!({"metadata": {"labels": {VERSION: "edited"}}});
                    if_possible(spoke.patch_as("kubectl-edit", object, edit).await)?;
                }
            }
        }
        Ok(!writes.is_empty())
    }
}

/// The object may exist or not, and its Namespace or CRD may be missing or going.
fn if_possible<T>(outcome: Result<T>) -> Result<()> {
    match outcome {
        Err(error) if api_status(&error).is_some_and(|it| matches!(it.code, 403..=409)) => Ok(()),
        outcome => outcome.map(drop),
    }
}
