//! A hub's controllers for fleets: making every set's works, a staged roll-out, idling and a restart.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt};
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use kubework_api::ManifestWork;
use kubework_tests::{Cluster, ControlPlane, Options, Port, Process, fleet, object};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::program::Program;
use crate::table::Column;
use crate::table::Measurement::{self, Bytes, Count, Time};
use crate::{Settings, usage, workload};

const USER: &str = "measured-controllers";
const NAMESPACE: &str = "default";
const ALL_MADE: &str = "All works made";
const ONE_ROLLOUT: &str = "One set's staged roll-out";
const ALL_ROLLOUTS: &str = "Every set's staged roll-out";

fn cluster(number: usize) -> String {
    format!("cluster-{number:04}")
}

fn manifests(settings: &Settings, set: usize, version: u32) -> [Value; 3] {
    let [_, account, deployment] = workload::manifests("bench", &workload::name(set));
    let mut config_map = workload::config_map("bench", &workload::name(set), settings.set_bytes);
    config_map["data"]["version"] = version.to_string().into();
    [config_map, account, deployment]
}

/// A hub with the clusters, in slices for one set. The first of each slice is its canary.
async fn hub(settings: &Settings) -> Result<ControlPlane> {
    let api_server_args = vec!["--audit-log-maxsize=1000000".to_owned()];
    let plane = ControlPlane::start(Options { api_server_args, ..Options::default() }).await?;
    plane.hub.install_fleet_crds().await?;
    let labels = |number: usize| json!({"slice": (number / settings.clusters_per_set).to_string(), "ring": (number % settings.clusters_per_set).min(1).to_string()});
    workload::for_each(settings.clusters, async |number| {
        plane.hub.register(&cluster(number), labels(number)).await
    })
    .await?;
    let mut all =
        object("cluster.open-cluster-management.io/v1beta2", "ManagedClusterSet", "", "all");
    all["spec"] =
        json!({"clusterSelector": {"selectorType": "LabelSelector", "labelSelector": {}}});
    plane.hub.create(&all).await?;
    plane.hub.create(&fleet::binding(NAMESPACE, "all")).await?;
    Ok(plane)
}

/// The API server's own share: a bare client makes the works and changes them, with no stages to wait for.
pub async fn floor(settings: &Settings, sets: usize) -> Result<Column> {
    let (plane, per_set) = (hub(settings).await?, settings.clusters_per_set);
    let ((counted, counts), (answering, answers)) =
        (watch::channel(Counts::default()), watch::channel(false));
    let work = |number: usize, version| {
        let (set, member) = (number / per_set, number % per_set);
        let cluster = cluster(set % (settings.clusters / per_set) * per_set + member);
        kubework_tests::work(&cluster, &workload::name(set), manifests(settings, set, version))
    };
    let all_answered = async |sets, version| {
        workload::for_each(sets, async |set| wait_answered(&counts, set, version, settings).await)
            .await
    };
    let change = async |sets: usize, version| {
        let start = Instant::now();
        workload::for_each(sets * per_set, async |number| {
            let work = work(number, version);
            plane
                .hub
                .patch(&work, json!([{"op": "add", "path": "/spec", "value": work["spec"]}]))
                .await
        })
        .await?;
        all_answered(sets, version).await.map(|()| Time(start.elapsed()))
    };
    let figures = async {
        let (start, mut column, total) = (Instant::now(), Column::default(), sets * per_set);
        workload::for_each(total, async |number| plane.hub.create(&work(number, 1)).await).await?;
        column.add(ALL_MADE, time_until(&counts, start, settings, 1, total).await);
        answering.send_replace(true);
        all_answered(sets, 1).await?;
        column.add(ONE_ROLLOUT, change(1, 2).await?);
        column.add(ALL_ROLLOUTS, change(sets, 3).await?);
        Ok(column)
    };
    tokio::select! {
        ended = stand_in(&plane.hub, counted, answers) => ended.map(|()| Column::default()),
        column = figures => column,
    }
}

/// The programs together run replica sets and Placements.
pub async fn measure(controllers: &[Program], sets: usize, settings: &Settings) -> Result<Column> {
    let plane = hub(settings).await?;
    let ((counted, counts), (answering, answers)) =
        (watch::channel(Counts::default()), watch::channel(false));
    let mut ports = Vec::new();
    let start = |program: &Program| {
        let mut command = program.command(&plane.sandbox)?;
        command.arg("--kubeconfig").arg(plane.hub.audited_kubeconfig(USER)?).args([
            "--disable-leader-election",
            "--namespace",
            NAMESPACE,
        ]);
        let port = Port::reserve()?;
        command.args(match program.is_ours() {
            true => vec!["--health-probe-port=0".to_owned(), "--metrics-port=0".to_owned()],
            false => vec![format!("--listen={}", port.address())],
        });
        ports.push(port);
        Process::spawn(&plane.sandbox, &program.label, command)
    };
    let processes = controllers.iter().map(start).collect::<Result<Vec<_>>>()?;
    tokio::select! {
        ended = stand_in(&plane.hub, counted, answers) => ended.map(|()| Column::default()),
        column = figures(&plane.hub, &processes, &counts, &answering, sets, settings) => column,
    }
}

async fn figures(
    hub: &Cluster,
    processes: &[Process],
    counts: &watch::Receiver<Counts>,
    answering: &watch::Sender<bool>,
    sets: usize,
    settings: &Settings,
) -> Result<Column> {
    let (mut column, total, slices) = (
        Column::default(),
        sets * settings.clusters_per_set,
        settings.clusters / settings.clusters_per_set,
    );
    let placement = |set: usize| {
        fleet::placement(
            NAMESPACE,
            &workload::name(set),
            json!({"slice": (set % slices).to_string()}),
        )
    };
    let apply = async |set: usize, version, strategy: &Value| {
        hub.apply(&fleet::replica_set(
            NAMESPACE,
            &workload::name(set),
            manifests(settings, set, version),
            strategy.clone(),
        ))
        .await
    };
    let cpu = || processes.iter().map(|it| usage::cpu_time(it.id())).sum::<Result<Duration>>();
    let all_complete = async |version| {
        workload::for_each(sets, async |set| {
            wait_complete(hub, counts, set, version, settings).await
        })
        .await
    };

    workload::for_each(sets, async |set| hub.create(&placement(set)).await).await?;
    workload::for_each(sets, async |set| {
        hub.wait_for(&placement(set), "its clusters", |it| {
            it["status"]["numberOfSelectedClusters"] == settings.clusters_per_set
        })
        .await
    })
    .await?;
    let (start, at_once) = (Instant::now(), json!({"type": "All"}));
    workload::for_each(sets, async |set| apply(set, 1, &at_once).await).await?;
    column.add(ALL_MADE, time_until(counts, start, settings, 1, total).await);
    answering.send_replace(true);
    all_complete(1).await?;

    let staged = json!({"type": "Progressive", "progressive": {"mandatoryDecisionGroups": [{"groupName": "canary"}], "maxConcurrency": "10%"}});
    let start = Instant::now();
    apply(0, 2, &staged).await?;
    wait_complete(hub, counts, 0, 2, settings).await?;
    column.add(ONE_ROLLOUT, Time(start.elapsed()));
    let (start, mark) = (Instant::now(), hub.audit_mark()?);
    workload::for_each(sets, async |set| apply(set, 3, &staged).await).await?;
    all_complete(3).await?;
    column.add(ALL_ROLLOUTS, Time(start.elapsed()));
    let requests = |mark| {
        anyhow::Ok(
            hub.requests_since(USER, mark)?
                .into_iter()
                .filter(|it| it.resource != "events" && it.verb != "watch"),
        )
    };
    column.add("Requests a work in that", Count(requests(mark)?.count() as f64 / total as f64));
    column.add("CPU until then", Time(cpu()?));
    column.add(
        "Peak memory",
        Bytes(processes.iter().map(|it| usage::peak_memory(it.id())).sum::<Result<_>>()?),
    );

    tokio::time::sleep(Duration::from_secs(5)).await;
    let mark = hub.audit_mark()?;
    tokio::time::sleep(settings.idle_window).await;
    column.add(
        "Idle requests a minute",
        Count(requests(mark)?.count() as f64 * 60.0 / settings.idle_window.as_secs_f64()),
    );
    let mark = hub.audit_mark()?;
    processes.iter().try_for_each(Process::respawn)?;
    tokio::time::sleep(settings.restart_window).await;
    column.add(
        "Writes after a restart",
        Count(requests(mark)?.filter(|it| it.is_write()).count() as f64),
    );
    Ok(column)
}

/// Until every work of the set is answered for at this version.
async fn wait_answered(
    counts: &watch::Receiver<Counts>,
    set: usize,
    version: u32,
    settings: &Settings,
) -> Result<()> {
    let (mut counts, key) = (counts.clone(), (workload::name(set), version));
    let answered = counts.wait_for(|it| it.answered.get(&key) == Some(&settings.clusters_per_set));
    tokio::time::timeout(settings.patience, answered).await??;
    Ok(())
}

/// The same, and then until the set says that all have succeeded.
async fn wait_complete(
    hub: &Cluster,
    counts: &watch::Receiver<Counts>,
    set: usize,
    version: u32,
    settings: &Settings,
) -> Result<()> {
    wait_answered(counts, set, version, settings).await?;
    let is_complete = |set: &Value| {
        kubework_tests::condition(set, "PlacementRolledOut")["status"] == "True"
            && set["status"]["summary"]["available"] == settings.clusters_per_set
    };
    hub.wait_for(
        &fleet::replica_set(NAMESPACE, &workload::name(set), [], json!({})),
        "its end",
        is_complete,
    )
    .await
    .map(drop)
}

#[derive(Default)]
struct Counts {
    /// How many works have been seen with each version.
    written: HashMap<u32, usize>,
    /// How many have been reported on, by set and version.
    answered: HashMap<(String, u32), usize>,
}

async fn time_until(
    counts: &watch::Receiver<Counts>,
    start: Instant,
    settings: &Settings,
    version: u32,
    total: usize,
) -> Measurement {
    let mut counts = counts.clone();
    let all = counts.wait_for(|it| it.written.get(&version) == Some(&total));
    tokio::time::timeout(settings.patience, all)
        .await
        .map_or(Measurement::Over(settings.patience), |_| Time(start.elapsed()))
}

/// Every cluster's agent. Once it is told to answer, it reports at once that a work has succeeded, in the way that
/// Open Cluster Management's controller needs.
async fn stand_in(
    hub: &Cluster,
    counts: watch::Sender<Counts>,
    mut answers: watch::Receiver<bool>,
) -> Result<()> {
    let api =
        Api::<DynamicObject>::all_with(hub.client()?, &ApiResource::erase::<ManifestWork>(&()));
    let (news, due) = futures::channel::mpsc::unbounded();
    let mut seen = HashMap::new();
    let watching = watcher(api, watcher::Config::default())
        .default_backoff()
        .applied_objects()
        .filter_map(async |it| it.ok())
        .for_each(|work| {
            let (cluster, name) = (work.namespace().unwrap_or_default(), work.name_any());
            let version = work.data["spec"]["workload"]["manifests"][0]["data"]["version"]
                .as_str()
                .and_then(|it| it.parse().ok())
                .unwrap_or(0);
            let mut id = object(fleet::WORKS, "ManifestWork", &cluster, &name);
            id["metadata"]["generation"] = work.metadata.generation.into();
            let before = seen.insert((cluster, name), (version, work.metadata.generation));
            if before.map(|it| it.0) != Some(version) {
                counts.send_modify(|it| *it.written.entry(version).or_default() += 1);
            }
            if before.map(|it| it.1) != Some(work.metadata.generation) {
                let set = work.data["spec"]["workload"]["manifests"][0]["metadata"]["name"]
                    .as_str()
                    .unwrap_or_default();
                news.unbounded_send((id, (set.to_owned(), version))).ok();
            }
            std::future::ready(())
        });
    let answering = async {
        if answers.wait_for(|it| *it).await.is_err() {
            std::future::pending::<()>().await;
        }
        let done = [
            ("Applied", "True", "Done"),
            ("Available", "True", "Done"),
            ("Progressing", "False", "Done"),
        ];
        due.map(Ok)
            .try_for_each_concurrent(8, async |(work, key)| {
                hub.report_conditions(&work, &done).await?;
                counts.send_modify(|it| *it.answered.entry(key).or_default() += 1);
                Ok(())
            })
            .await
    };
    tokio::select! {
        () = watching => Ok(()),
        ended = answering => ended,
    }
}
