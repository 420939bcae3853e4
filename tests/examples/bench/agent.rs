//! An agent's figures, taken one after another on one fleet.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use kubework_tests::Process;
use serde_json::json;
use tokio::time::sleep;

use crate::fleet::Fleet;
use crate::program::Program;
use crate::table::Measurement::{self, Bytes, Count, Over, Time};
use crate::table::{Column, median};
use crate::workload::{self, NAMESPACE};
use crate::{Figure, Settings, usage};

/// The figures that [`measure`] takes.
pub const FIGURES: [Figure; 8] = [
    Figure::Converge,
    Figure::Idle,
    Figure::NewWork,
    Figure::Feedback,
    Figure::Repair,
    Figure::Restart,
    Figure::Backlog,
    Figure::Delete,
];
const SAMPLES: usize = 5;
/// The last writes of converging are not counted as idle.
pub const SETTLING: Duration = Duration::from_secs(2);

pub async fn measure(program: &Program, works: usize, settings: &Settings) -> Result<Column> {
    let fleet = &Fleet::start(works, settings).await?;
    let mut column = Column::default();
    let Some(agent) = &converge(fleet, program, &mut column).await? else { return Ok(column) };
    sleep(SETTLING).await;
    if settings.wants(Figure::Idle) {
        let marks = fleet.marks()?;
        sleep(settings.idle_window).await;
        let minutes = settings.idle_window.as_secs_f64() / 60.0;
        column.add(
            "Idle requests a minute",
            Count(fleet.requests_since(marks)?.len() as f64 / minutes),
        );
    }
    if settings.wants(Figure::NewWork) {
        let time = sample(async |number| new_work(fleet, &format!("new-{number}")).await).await?;
        column.add("A new work, to Available (median of 5)", time);
    }
    if settings.wants(Figure::Feedback) {
        let time = sample(async |number| feedback(fleet, &workload::name(number)).await).await?;
        column.add("A status change, to feedback on the hub (median of 5)", time);
    }
    if settings.wants(Figure::Repair) {
        column.add("A hand edit, to repaired", repair(fleet).await?);
    }
    ensure!(agent.exit_status()?.is_none(), "{} ended:\n{}", program.label, agent.log());
    column.add("Peak memory", Bytes(usage::peak_memory(agent.id())?));
    if settings.wants(Figure::Restart) {
        agent.kill()?;
        let marks = fleet.marks()?;
        agent.respawn()?;
        sleep(settings.restart_window).await;
        let writes =
            fleet.requests_since(marks)?.iter().filter(|request| request.is_write()).count();
        let name = format!("Writes in the {} s after a restart", settings.restart_window.as_secs());
        column.add(&name, Count(writes as f64));
    }
    if settings.wants(Figure::Backlog) {
        column.add("A new work just after a restart, to Available", backlog(fleet, agent).await?);
    }
    if settings.wants(Figure::Delete) {
        column.add("Delete all", delete_all(fleet).await?);
    }
    Ok(column)
}

/// Converges in a namespace that holds many ConfigMaps of no work.
pub async fn measure_among_others(
    program: &Program,
    works: usize,
    settings: &Settings,
) -> Result<Column> {
    let fleet = Fleet::start(works, settings).await?;
    let other = |number| workload::config_map(NAMESPACE, &format!("other-{number}"), 1024);
    workload::for_each(settings.unmanaged, async |number| {
        fleet.plane.spoke.create(&other(number)).await
    })
    .await?;
    let mut column = Column::default();
    if let Some(agent) = converge(&fleet, program, &mut column).await? {
        column.add("A hand edit, to repaired", repair(&fleet).await?);
        column.add("Peak memory", Bytes(usage::peak_memory(agent.id())?));
    }
    Ok(column)
}

/// Starts the agent, and gives it back if all works converge.
pub async fn converge(
    fleet: &Fleet,
    program: &Program,
    column: &mut Column,
) -> Result<Option<Process>> {
    let marks = fleet.marks()?;
    let agent = fleet.start_agent(program)?;
    let converged = fleet.time_until(Instant::now(), |view| view.converged == fleet.size);
    let time = tokio::select! {
        time = converged => time,
        error = end_of(&agent) => return Err(error),
    };
    column.add("Converge", time);
    if matches!(time, Over(_)) {
        return Ok(None);
    }
    let cpu_time = usage::cpu_time(agent.id())?;
    let requests = fleet.requests_since(marks)?.len();
    column.add("Requests a work, to converge", Count(requests as f64 / fleet.size as f64));
    column.add("Agent CPU, to converge", Time(cpu_time));
    Ok(Some(agent))
}

async fn end_of(agent: &Process) -> anyhow::Error {
    while let Ok(None) = agent.exit_status() {
        sleep(Duration::from_secs(1)).await;
    }
    anyhow::anyhow!("the agent ended:\n{}", agent.log())
}

async fn sample(
    measure: impl AsyncFn(usize) -> Result<Measurement>,
) -> Result<Option<Measurement>> {
    let mut samples = Vec::new();
    for number in 0..SAMPLES {
        samples.push(measure(number).await?);
    }
    Ok(median(samples))
}

async fn new_work(fleet: &Fleet, name: &str) -> Result<Measurement> {
    let start = Instant::now();
    fleet.plane.hub.create(&workload::work(NAMESPACE, name)).await?;
    Ok(fleet.time_until(start, |view| view.state(name).is_converged).await)
}

async fn feedback(fleet: &Fleet, name: &str) -> Result<Measurement> {
    let start = Instant::now();
    let status = json!({"replicas": 1, "readyReplicas": 1});
    fleet.plane.spoke.patch_status(&workload::deployment(NAMESPACE, name), status).await?;
    Ok(fleet.time_until(start, |view| view.state(name).has_ready_replicas).await)
}

async fn repair(fleet: &Fleet) -> Result<Measurement> {
    let spoke = &fleet.plane.spoke;
    let [stated, ..] = workload::manifests(NAMESPACE, &workload::name(fleet.size - 1));
    let start = Instant::now();
    spoke.patch_as("kubectl-edit", &stated, json!({"data": {"settings": "edited"}})).await?;
    let repaired = async {
        while !spoke.get(&stated).await.is_ok_and(|live| live["data"] == stated["data"]) {
            sleep(start.elapsed() / 20).await;
        }
    };
    Ok(fleet.time(start, repaired).await)
}

/// The new work comes once the agent has listed the old ones, so it meets their whole backlog.
async fn backlog(fleet: &Fleet, agent: &Process) -> Result<Measurement> {
    agent.kill()?;
    let marks = fleet.marks()?;
    agent.respawn()?;
    fleet.wait_watching(agent, marks).await?;
    new_work(fleet, "after-restart").await
}

async fn delete_all(fleet: &Fleet) -> Result<Measurement> {
    let hub = &fleet.plane.hub;
    let works =
        hub.list("work.open-cluster-management.io/v1", "ManifestWork", workload::CLUSTER).await?;
    let start = Instant::now();
    workload::for_each(works.len(), async |index| hub.delete(&works[index]).await).await?;
    let time = fleet.time_until(start, |view| view.works.is_empty()).await;
    let left = fleet.plane.spoke.list("apps/v1", "Deployment", NAMESPACE).await?.len();
    ensure!(left == 0 || matches!(time, Over(_)), "{left} Deployments outlived their works");
    Ok(time)
}
