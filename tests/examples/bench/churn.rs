//! An agent's memory while works come, change and go. Every round has new names and a new
//! namespace, so whatever the agent keeps for either shows as growth.

use std::time::Instant;

use anyhow::{Result, ensure};
use kubework_tests::object;
use serde_json::json;

use crate::fleet::{Fleet, View};
use crate::program::Program;
use crate::table::Measurement::{Bytes, Count, Time};
use crate::table::{Column, median};
use crate::{Settings, agent, usage, workload};

const WORKS_PER_ROUND: usize = 50;
const PARTS: u32 = 10;

pub async fn measure(program: &Program, works: usize, settings: &Settings) -> Result<Column> {
    let fleet = Fleet::start(works, settings).await?;
    let mut column = Column::default();
    let Some(agent) = agent::converge(&fleet, program, &mut column).await? else {
        return Ok(column);
    };
    let start = Instant::now();
    let mut rounds = 0;
    for part in 1..=PARTS {
        let mut samples = Vec::new();
        while start.elapsed() < settings.churn_window * part / PARTS {
            round(&fleet, &format!("churn-{rounds}")).await?;
            rounds += 1;
            samples.push(Bytes(usage::memory(agent.id())?));
        }
        column.add(&format!("Memory, tenth {part} (median)"), median(samples));
    }
    column.add("Works created, changed and deleted", Count((rounds * WORKS_PER_ROUND) as f64));
    column.add("Peak memory", Bytes(usage::peak_memory(agent.id())?));
    Ok(column)
}

async fn round(fleet: &Fleet, namespace: &str) -> Result<()> {
    let (hub, spoke) = (&fleet.plane.hub, &fleet.plane.spoke);
    let name = |number| format!("{namespace}-{number}");
    let work = |number| workload::work(namespace, &name(number));
    let wait = async |holds: &dyn Fn(&View) -> bool| {
        let time = fleet.time_until(Instant::now(), holds).await;
        ensure!(matches!(time, Time(_)), "a round of churn took {time}");
        Ok(())
    };
    spoke.create(&object("v1", "Namespace", "", namespace)).await?;
    workload::for_each(WORKS_PER_ROUND, async |number| hub.create(&work(number)).await).await?;
    wait(&|view| view.converged == fleet.size + WORKS_PER_ROUND).await?;

    let change = async |number| {
        let edit = json!([{"op": "remove", "path": "/spec/workload/manifests/1"}]);
        hub.patch(&work(number), edit).await?;
        let status = json!({"replicas": 1, "readyReplicas": 1});
        spoke.patch_status(&workload::deployment(namespace, &name(number)), status).await
    };
    workload::for_each(WORKS_PER_ROUND, change).await?;
    let is_reported = |view: &View, number| view.state(&name(number)).has_ready_replicas;
    wait(&|view| (0..WORKS_PER_ROUND).all(|number| is_reported(view, number))).await?;

    workload::for_each(WORKS_PER_ROUND, async |number| hub.delete(&work(number)).await).await?;
    wait(&|view| view.works.len() == fleet.size).await
}
