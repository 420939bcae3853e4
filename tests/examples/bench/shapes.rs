//! Jobs of other shapes than many small works. Each is measured at two sizes, to show how its cost grows.

use std::time::Instant;

use anyhow::{Result, ensure};
use kubework_tests::{Process, object};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::agent::SETTLING;
use crate::fleet::{Fleet, View};
use crate::program::Program;
use crate::table::Column;
use crate::table::Measurement::{Bytes, Count, Over, Time};
use crate::workload::{self, CLUSTER, NAMESPACE};
use crate::{Settings, usage};

/// The sizes at scale 1.
const MANIFESTS: usize = 150;
const LINKS: usize = 30;
const COSTLY_OBJECTS: usize = 30;
const SHARERS: usize = 200;

fn namespace(name: &str) -> Value {
    object("v1", "Namespace", "", name)
}

fn config_maps(namespace: &str, prefix: &str, count: usize) -> Vec<Value> {
    (0..count)
        .map(|number| workload::config_map(namespace, &format!("{prefix}-{number}"), 100))
        .collect()
}

fn work(name: &str, manifests: impl IntoIterator<Item = Value>) -> Value {
    kubework_tests::work(CLUSTER, name, manifests)
}

pub async fn measure(program: &Program, scale: usize, settings: &Settings) -> Result<Column> {
    let (fleet, mut column) = (&Fleet::with_controllers(settings).await?, Column::default());
    let mut shapes = vec![Shape::Large, Shape::Sharers];
    if program.is_ours() {
        shapes.splice(1..1, [Shape::Chain, Shape::Costly]);
    }
    for shape in shapes {
        // A process for each, so that the peak is its own.
        let agent = fleet.running_agent(program).await?;
        let mut run = Run { fleet, agent: &agent, column: &mut column };
        let (name, outcome) = match shape {
            Shape::Large => ("One large work", run.large(MANIFESTS * scale).await),
            Shape::Chain => ("A chain", run.chain(LINKS * scale).await),
            Shape::Costly => ("Costly rules", run.costly(COSTLY_OBJECTS * scale).await),
            Shape::Sharers => ("Works that share a Namespace", run.sharers(SHARERS * scale).await),
        };
        column.add(&format!("{name}: peak memory"), Bytes(usage::peak_memory(agent.id())?));
        match outcome {
            Err(error) if error.is::<GivenUp>() => break,
            outcome => outcome?,
        }
    }
    Ok(column)
}

/// The API server's own share of creating the large work's objects.
pub async fn floor(scale: usize, settings: &Settings) -> Result<Column> {
    let (fleet, mut column) = (Fleet::with_controllers(settings).await?, Column::default());
    let (objects, start) = (config_maps(NAMESPACE, "settings", MANIFESTS * scale), Instant::now());
    workload::for_each(objects.len(), async |at| fleet.plane.spoke.create(&objects[at]).await)
        .await?;
    column.add("Create one large work", Time(start.elapsed()));
    Ok(column)
}

enum Shape {
    Large,
    Chain,
    Costly,
    Sharers,
}

/// What is left of a job that took too long would spoil the next.
#[derive(Debug)]
struct GivenUp;

impl std::fmt::Display for GivenUp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the benchmark's patience has run out")
    }
}

struct Run<'a> {
    fleet: &'a Fleet,
    agent: &'a Process,
    column: &'a mut Column,
}

impl Run<'_> {
    async fn large(&mut self, manifests: usize) -> Result<()> {
        let fleet = self.fleet;
        let objects = config_maps("large", "settings", manifests);
        let [old, new] = ["old", "new"].map(|name| work(name, objects.clone()));
        let holder = work("holder", [namespace("large")]);
        create(fleet, std::slice::from_ref(&holder), 1).await?;
        self.step("Create one large work", create(fleet, std::slice::from_ref(&old), 2)).await?;
        self.column
            .add("Create one large work: peak memory", Bytes(usage::peak_memory(self.agent.id())?));
        let rename = async {
            create(fleet, std::slice::from_ref(&new), 3).await?;
            delete(fleet, &[old], 2).await
        };
        self.step("Rename it", rename).await?;
        let left = fleet.plane.spoke.list("v1", "ConfigMap", "large").await?.len();
        ensure!(left > manifests, "the rename left {left} ConfigMaps");
        self.step("Delete it with its Namespace's work", delete(fleet, &[holder, new], 0)).await
    }

    async fn chain(&mut self, links: usize) -> Result<()> {
        let link = |(number, object): (usize, Value)| {
            let mut link = work(&format!("link-{number}"), [object]);
            let before =
                number.checked_sub(1).map(|it| ("kubework.dev/depends-on", format!("link-{it}")));
            link["metadata"]["annotations"] = before.into_iter().collect();
            link
        };
        let works = Vec::from_iter(
            config_maps(NAMESPACE, "link", links).into_iter().enumerate().map(link).rev(),
        );
        self.step("Roll out a chain, last link first", create(self.fleet, &works, links)).await?;
        self.step("Delete the chain", delete(self.fleet, &works, 0)).await
    }

    async fn costly(&mut self, objects: usize) -> Result<()> {
        let ruled = |name: &str, objects, expression: &str| {
            let mut work = work(name, config_maps(NAMESPACE, name, objects));
            work["spec"]["manifestConfigs"] = json!([{
                "resourceIdentifier": {"resource": "configmaps", "namespace": NAMESPACE, "name": "*"},
                "conditionRules": [{"type": "CEL", "condition": "Fine", "celExpressions": [expression]}],
            }]);
            work
        };
        let letters = "object.data.settings.split('')";
        let cubic = format!("{letters}.all(a, {letters}.all(b, {letters}.all(c, a + b != c)))");
        let works = [
            ruled("one", objects, &cubic),
            ruled("two", objects, &cubic),
            ruled("cheap", 1, "true"),
        ];
        self.step("Create two works with a costly rule", create(self.fleet, &works[..2], 2))
            .await?;
        for name in ["one-0", "two-0"] {
            let label = json!({"metadata": {"labels": {"touched": "true"}}});
            self.fleet
                .plane
                .spoke
                .patch(&object("v1", "ConfigMap", NAMESPACE, name), label)
                .await?;
        }
        let start = Instant::now();
        create(self.fleet, &works[2..], 3).await?;
        self.column.add("A third work, while their rules run", Time(start.elapsed()));
        delete(self.fleet, &works, 0).await
    }

    async fn sharers(&mut self, count: usize) -> Result<()> {
        let sharer =
            |(number, object)| work(&workload::name(number), [namespace("shared"), object]);
        let works = Vec::from_iter(
            config_maps("shared", "settings", count).into_iter().enumerate().map(sharer),
        );
        self.step("Create works that share a Namespace", create(self.fleet, &works, count)).await?;
        self.step("Delete them", delete(self.fleet, &works, 0)).await?;
        let is_left = self.fleet.plane.spoke.exists(&namespace("shared")).await?;
        self.column.add("Namespaces left 2 s later", Count(f64::from(u8::from(is_left))));
        Ok(())
    }

    /// Its CPU and requests include those of coming to rest.
    async fn step(&mut self, name: &str, job: impl Future<Output = Result<()>>) -> Result<()> {
        let (marks, before, start) =
            (self.fleet.marks()?, usage::cpu_time(self.agent.id())?, Instant::now());
        let mut outcome = Ok(());
        let time = self.fleet.time(start, async { outcome = job.await }).await;
        outcome?;
        self.column.add(name, time);
        sleep(SETTLING).await;
        self.column.add(
            &format!("{name}: CPU"),
            Time(usage::cpu_time(self.agent.id())?.saturating_sub(before)),
        );
        self.column.add(
            &format!("{name}: requests"),
            Count(self.fleet.requests_since(marks)?.len() as f64),
        );
        ensure!(!matches!(time, Over(_)), GivenUp);
        Ok(())
    }
}

/// Waits until so many works in all have converged.
async fn create(fleet: &Fleet, works: &[Value], converged: usize) -> Result<()> {
    workload::for_each(works.len(), async |at| fleet.plane.hub.create(&works[at]).await).await?;
    until(fleet, |view| view.converged == converged).await
}

/// Waits until so many works in all are left.
async fn delete(fleet: &Fleet, works: &[Value], left: usize) -> Result<()> {
    workload::for_each(works.len(), async |at| fleet.plane.hub.delete(&works[at]).await).await?;
    until(fleet, |view| view.works.len() == left).await
}

async fn until(fleet: &Fleet, holds: impl FnMut(&View) -> bool) -> Result<()> {
    ensure!(!matches!(fleet.time_until(Instant::now(), holds).await, Over(_)), GivenUp);
    Ok(())
}
