//! Edits, outages, page churn, controller kills and a hub restore, in an order that `KUBEWORK_FAULT_SEED` picks.
//!
//! The test is every cluster's agent, and checks all works before it reports on any. So whatever the controller
//! starts too early is still in flight at the next check, however the two are timed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use kubework_api::fleet::ManifestWorkReplicaSet;
use kubework_api::fleet::report::Report;
use kubework_tests::fleet::{self, CLUSTERS, WORKS};
use kubework_tests::{Cluster, ControlPlane, Options, Webhook, condition, eventually, object};
use serde_json::{Value, json};

use crate::scene::{settings, version_of};

const CANARIES: usize = 2;
const SIZE: usize = 10;
const IN_FLIGHT: usize = 2;
const CONTROLLER: &str = "controller";

struct Run<'a> {
    hub: &'a Cluster,
    rng: Rng,
    newest: u32,
    bad: BTreeSet<u32>,
    /// The versions that a canary has ever succeeded with, and those that were ever approved.
    passed: BTreeSet<u32>,
    approved: BTreeSet<u32>,
    /// The first UID of each cluster's work. No cluster is ever meant to lose it.
    works: BTreeMap<String, Value>,
    story: Vec<String>,
}

fn name(number: usize) -> String {
    format!("c{number}")
}

fn is_canary(work: &Value) -> bool {
    (0..CANARIES).any(|it| work["metadata"]["namespace"] == name(it))
}

fn is_reported(work: &Value) -> bool {
    condition(work, "Ready")["observedGeneration"] == work["metadata"]["generation"]
}

fn set(version: u32) -> Value {
    let settings_ =
        json!({"mandatoryDecisionGroups": [{"groupName": "canary"}], "maxConcurrency": IN_FLIGHT});
    let mut set = fleet::replica_set(
        "default",
        "shop",
        [settings(version)],
        json!({"type": "Progressive", "progressive": settings_}),
    );
    set["metadata"]["annotations"] = json!({"kubework.dev/approve-before": "rest"});
    set
}

fn placement(env: &str) -> Value {
    fleet::placement("default", "shop", json!({"env": env}))
}

impl Run<'_> {
    /// Gives the works.
    async fn check(&mut self) -> Result<Vec<Value>> {
        let works = self.hub.list(WORKS, "ManifestWork", "").await?;
        let mut in_flight = BTreeMap::<_, usize>::new();
        for work in &works {
            let (cluster, version) = (
                work["metadata"]["namespace"].to_string(),
                version_of(work).context("no version")?,
            );
            let uid = self
                .works
                .entry(cluster.clone())
                .or_insert_with(|| work["metadata"]["uid"].clone());
            ensure!(*uid == work["metadata"]["uid"], "the work of {cluster} was made again");
            if !is_canary(work) {
                ensure!(
                    self.passed.contains(&version),
                    "{cluster} has {version}, which no canary has passed"
                );
                ensure!(
                    self.approved.contains(&version),
                    "{cluster} has {version}, which is not approved"
                );
                *in_flight.entry(version).or_default() += usize::from(!is_reported(work));
            }
        }
        ensure!(works.len() == self.works.len(), "a work was deleted");
        ensure!(
            in_flight.values().all(|it| *it <= IN_FLIGHT),
            "too many are in flight: {in_flight:?}"
        );
        Ok(works)
    }

    /// Has each agent report, with this chance.
    async fn report(&mut self, works: &[Value], chance: f64) -> Result<()> {
        for work in works.iter().filter(|it| !is_reported(it)) {
            let version = version_of(work).context("no version")?;
            if self.rng.f64() < chance {
                self.passed
                    .extend((is_canary(work) && !self.bad.contains(&version)).then_some(version));
                self.hub.report(work, !self.bad.contains(&version)).await?;
            }
        }
        Ok(())
    }

    async fn edit(&mut self, is_bad: bool) -> Result<()> {
        self.newest += 1;
        self.bad.extend(is_bad.then_some(self.newest));
        self.hub.apply(&set(self.newest)).await.map(drop)
    }

    /// The set's version, after a restore too.
    async fn present(&self) -> Result<(u32, ManifestWorkReplicaSet)> {
        let set = self.hub.get(&set(0)).await?;
        Ok((
            version_of(&json!({"spec": set["spec"]["manifestWorkTemplate"]}))
                .context("no version")?,
            serde_json::from_value(set)?,
        ))
    }

    async fn approve(&mut self) -> Result<()> {
        let (version, stored) = self.present().await?;
        if let Some(report) =
            Report::of(&stored).filter(|_| stored.current_condition("Ready").is_some())
        {
            self.approved.insert(version);
            self.hub.patch(&set(0), json!({"metadata": {"annotations": {"kubework.dev/approved": format!("rest@{}", report.revision)}}})).await?;
        }
        Ok(())
    }

    async fn set_online(&self, number: usize, is_online: bool) -> Result<()> {
        let taint = json!({"key": kubework_api::cluster::UNREACHABLE, "effect": "NoSelect", "timeAdded": jiff::Timestamp::now().strftime("%FT%TZ").to_string()});
        let taints = Vec::from_iter((!is_online).then_some(taint));
        self.hub
            .patch(
                &object(CLUSTERS, "ManagedCluster", "", &name(number)),
                json!({"spec": {"taints": taints}}),
            )
            .await
            .map(drop)
    }

    async fn step(&mut self, controller: &Webhook) -> Result<()> {
        let works = self.check().await?;
        self.report(&works, 0.6).await?;
        let (number, choice) = (self.rng.usize(..SIZE), self.rng.u32(..24));
        let told = match choice {
            0 | 1 => self.edit(choice == 1).await.map(|()| "an edit")?,
            2..=5 => self.approve().await.map(|()| "an approval")?,
            6 | 7 => {
                // One that is written just as it goes offline holds no slot, and rightly so.
                let (version, work) = (
                    self.present().await?.0,
                    works.iter().find(|it| it["metadata"]["namespace"] == name(number)),
                );
                if work.is_some_and(|it| {
                    is_reported(it)
                        && (version_of(it) == Some(version) || !self.approved.contains(&version))
                }) {
                    self.set_online(number, false).await?;
                }
                "a cluster may go offline"
            }
            8 | 9 => self.set_online(number, true).await.map(|()| "a cluster returns")?,
            10 | 11 => {
                let size =
                    json!({"groupStrategy": {"clustersPerDecisionGroup": self.rng.usize(1..SIZE)}});
                self.hub
                    .patch(&placement(""), json!({"spec": {"decisionStrategy": size}}))
                    .await
                    .map(|_| "clusters move between pages")?
            }
            12 => {
                let page = format!("shop-decision-{}", number % 3 + 1);
                self.hub
                    .delete(&object(
                        "cluster.open-cluster-management.io/v1beta1",
                        "PlacementDecision",
                        "default",
                        &page,
                    ))
                    .await
                    .map(|()| "a page is deleted")?
            }
            13 => {
                self.hub.apply(&placement("misspelt")).await.map(|_| "the selector is misspelt")?
            }
            14..=17 => self.hub.apply(&placement("prod")).await.map(|_| "the selector is right")?,
            18 => controller.respawn().map(|()| "the controller is killed")?,
            _ => "nothing",
        };
        self.story.push(format!("{told} ({number}); newest {}", self.newest));
        tokio::time::sleep(Duration::from_millis(self.rng.u64(..300))).await;
        Ok(())
    }

    /// With all well, a good version reaches every cluster.
    async fn finish(&mut self) -> Result<()> {
        self.hub.apply(&placement("prod")).await?;
        for number in 0..SIZE {
            self.set_online(number, true).await?;
        }
        self.edit(false).await?;
        let deadline = tokio::time::Instant::now() + kubework_tests::DEADLINE;
        loop {
            let works = self.check().await?;
            self.report(&works, 1.0).await?;
            self.approve().await?;
            let (_, set) = self.present().await?;
            if works.iter().filter(|it| version_of(it) == Some(self.newest)).count() == SIZE
                && set.current_condition("Ready").is_some_and(|it| it.is_true())
            {
                return Ok(());
            }
            ensure!(tokio::time::Instant::now() < deadline, "the roll-out hangs: {:?}", set.status);
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

#[tokio::test]
async fn no_order_of_events_breaks_a_limit_or_loses_a_work() -> Result<()> {
    let seed = std::env::var("KUBEWORK_FAULT_SEED").map_or(Ok(1), |it| it.parse())?;
    let plane = ControlPlane::start(Options::default()).await?;
    let hub = &plane.hub;
    hub.install_fleet_crds().await?;
    for number in 0..SIZE {
        hub.register(
            &name(number),
            json!({"env": "prod", "ring": if number < CANARIES { "0" } else { "1" }}),
        )
        .await?;
    }
    hub.create(&fleet::binding("default", "global")).await?;
    let controller = plane
        .webhook()
        .kubeconfig(hub.audited_kubeconfig(CONTROLLER)?)
        .args(fleet::FLAGS)
        .args(["--disable-leader-election"])
        .spawn()?;
    let (bad, passed, approved, works, story) = Default::default();
    let mut run =
        Run { hub, rng: Rng::with_seed(seed), newest: 0, bad, passed, approved, works, story };
    let all = async {
        run.finish().await?;
        let mut backup = None;
        for step in 0..160 {
            run.step(&controller).await?;
            match step {
                40 => backup = Some(plane.back_up()?),
                80 => plane.restore(backup.as_ref().context("no backup")?).await?,
                _ => {}
            }
        }
        run.finish().await
    };
    let outcome = all.await;
    outcome.with_context(|| format!("seed {seed}:\n{}", run.story.join("\n")))?;

    // At rest, a restart writes nothing, and then there is no request at all.
    controller.kill()?;
    let mark = hub.audit_mark()?;
    controller.restart().await?;
    eventually("its watches", async || {
        ensure!(
            hub.requests_since(CONTROLLER, mark)?.iter().filter(|it| it.verb == "watch").count()
                >= 10
        );
        Ok(())
    })
    .await?;
    kubework_tests::consistently(crate::scene::A_WHILE, "only lists and watches", async || {
        let others = Vec::from_iter(
            hub.requests_since(CONTROLLER, mark)?
                .into_iter()
                .filter(|it| !["list", "watch"].contains(&&*it.verb)),
        );
        ensure!(others.is_empty(), "{others:?}");
        Ok(())
    })
    .await
}
