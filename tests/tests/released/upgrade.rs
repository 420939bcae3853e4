//! Today's agent takes over from the released one.

use std::{env, fs};

use anyhow::{Context, Result, ensure};
use kubework_api::names::LEFT_BEHIND_ANNOTATION;
use kubework_tests::{Agent, ControlPlane, Options, eventually, object, work};
use serde_json::{Value, json};

const CLUSTER: &str = "edge";
const SUCCESSOR: &str = "successor";
const WORK_API: &str = "work.open-cluster-management.io/v1";

#[tokio::test]
#[ignore = "needs the released agent, which .ci/released provides"]
async fn an_upgrade_writes_nothing_and_forgets_nothing() -> Result<()> {
    let program = env::var_os("KUBEWORK_RELEASED_AGENT").context("set KUBEWORK_RELEASED_AGENT")?;
    let plane = ControlPlane::start(Options::default()).await?;
    let ControlPlane { hub, spoke, .. } = &plane;
    hub.create(&object("v1", "Namespace", "", CLUSTER)).await?;
    let works = works()?;

    let released = plane.agent(CLUSTER).program(program).start().await?;
    deliver(&plane, &works).await?;
    make_history(&plane).await?;
    wait_idle(&released, works.len()).await?;
    released.stop().await?;
    let objects = live_objects(&plane, &works).await?;
    if let Some(path) = env::var_os("KUBEWORK_RELEASED_DUMP") {
        fs::write(path, serde_json::to_string_pretty(&stored(&plane, &objects).await?)?)?;
    }

    let kubeconfig = spoke.audited_kubeconfig(SUCCESSOR)?;
    let successor = plane.agent(CLUSTER).spoke_kubeconfig(kubeconfig).start().await?;
    wait_idle(&successor, works.len()).await?;
    // A round trip shows that its watches have begun, and that it reports.
    for (ready_replicas, is_ready) in [(0, "False"), (1, "True")] {
        roll_out(&plane, ready_replicas).await?;
        hub.wait_condition(&work_named("web"), "Ready", is_ready).await?;
    }
    wait_idle(&successor, works.len()).await?;
    successor.stop().await?;
    let requests = spoke.requests_of(SUCCESSOR)?;
    assert!(requests.iter().any(|request| request.resource == "appliedmanifestworks"));
    let writes =
        requests.iter().filter(|request| request.is_write() && request.resource != "events");
    let writes = Vec::from_iter(writes);
    assert!(writes.is_empty(), "{writes:#?}");
    for work in &works {
        hub.wait_condition(work, "Ready", "True").await?;
    }

    // Only now, since it would overwrite the status that this test gives to workloads.
    spoke.start_controller_manager().await?;
    successor.restart().await?;
    for work in &works {
        hub.delete(work).await?;
        hub.wait_gone(work).await?;
        if name(work) == "sharer-a" {
            assert!(spoke.exists(&config_map("shared")).await?);
        }
    }
    let mut kept = Vec::new();
    for object in &objects {
        let Some(live) = spoke.find(object).await? else { continue };
        let metadata = &live["metadata"];
        assert_eq!(metadata["uid"], object["metadata"]["uid"]);
        assert!(metadata["deletionTimestamp"].is_null(), "{live}");
        assert!(metadata["ownerReferences"].is_null(), "{live}");
        kept.push(name(object));
    }
    assert_eq!(kept, ["read-only", "orphan", "there-first", "depot", "left-behind"]);
    assert!(spoke.list(WORK_API, "AppliedManifestWork", "").await?.is_empty());
    let creations = spoke.requests_of(SUCCESSOR)?.into_iter().filter(|sent| sent.verb == "create");
    assert_eq!(creations.filter(|sent| sent.resource == "jobs").count(), 0);
    Ok(())
}

fn works() -> Result<Vec<Value>> {
    let stated: Vec<Value> = serde_saphyr::from_multiple(include_str!("data/works.yaml"))?;
    let complete = |stated: &Value| {
        let mut work = work_named(name(stated));
        json_patch::merge(&mut work, stated);
        work
    };
    Ok(stated.iter().map(complete).collect())
}

/// Creates the works, and plays the spoke's controllers until all are ready.
async fn deliver(plane: &ControlPlane, works: &[Value]) -> Result<()> {
    let ControlPlane { hub, spoke, .. } = plane;
    for name in ["read-only", "there-first"] {
        spoke.create(&filled(config_map(name))).await?;
    }
    for work in works {
        hub.create(work).await?;
    }
    roll_out(plane, 1).await?;
    spoke.wait_exists(&job()).await?;
    let time = "2026-01-01T00:00:00Z";
    let ended = ["SuccessCriteriaMet", "Complete"].map(|is| json!({"type": is, "status": "True"}));
    let status =
        json!({"succeeded": 1, "startTime": time, "completionTime": time, "conditions": ended});
    spoke.patch_status(&job(), status).await?;
    for work in works {
        hub.wait_condition(work, "Ready", "True").await?;
    }
    Ok(())
}

/// Does what only the agent's notes and marks will tell of afterwards.
async fn make_history(plane: &ControlPlane) -> Result<()> {
    let ControlPlane { hub, spoke, .. } = plane;
    for name in ["create-only", "on-present", "on-change"] {
        spoke.patch(&config_map(name), json!({"data": {"a": "by hand"}})).await?;
    }

    spoke.delete(&job()).await?;
    hub.wait_condition(&work_named("once"), "Available", "False").await?;

    let mut edited = config_map("edited");
    edited["data"] = json!({"a": "2"});
    hub.patch(&work_named("edited"), json!({"spec": {"workload": {"manifests": [edited]}}}))
        .await?;
    hub.wait_condition(&work_named("edited"), "Ready", "True").await?;
    spoke.wait_gone(&config_map("dropped")).await?;

    let mut tenant = work(CLUSTER, "tenant", [left_behind()]);
    tenant["spec"]["deleteOption"] = json!({"propagationPolicy": "Orphan"});
    hub.create(&tenant).await?;
    hub.wait_condition(&tenant, "Ready", "True").await?;
    hub.delete(&tenant).await?;
    hub.wait_gone(&tenant).await?;
    let is_marked =
        |live: &Value| live["metadata"]["annotations"][LEFT_BEHIND_ANNOTATION].is_string();
    spoke.wait_for(&object("v1", "Namespace", "", "depot"), "a mark", is_marked).await.map(drop)
}

async fn roll_out(plane: &ControlPlane, ready: u32) -> Result<()> {
    let web = plane.spoke.wait_exists(&object("apps/v1", "Deployment", "shop", "web")).await?;
    let status = json!({
        "observedGeneration": web["metadata"]["generation"], "replicas": 1, "updatedReplicas": 1,
        "readyReplicas": ready, "availableReplicas": ready,
    });
    plane.spoke.patch_status(&web, status).await.map(drop)
}

/// Waits until the agent has reconciled so often, and has nothing left to do.
async fn wait_idle(agent: &Agent, reconciles: usize) -> Result<()> {
    eventually("the agent is idle", || async {
        let metrics = agent.metrics().await?;
        let value = |name: &str| -> Result<usize> {
            let start = format!("kubework_{name} ");
            let value = metrics.lines().find_map(|line| line.strip_prefix(&start));
            Ok(value.with_context(|| format!("there is no metric {name}"))?.parse()?)
        };
        let busy = value("queue_depth")? + value("reconciles_running")?;
        ensure!(value("reconciles_total")? >= reconciles && busy == 0, "{metrics}");
        Ok(())
    })
    .await
}

/// Each object that the works have put or found on the spoke, as it is now.
async fn live_objects(plane: &ControlPlane, works: &[Value]) -> Result<Vec<Value>> {
    let listed = works.iter().flat_map(|work| work["spec"]["workload"]["manifests"].as_array());
    let mut objects = Vec::new();
    for manifest in listed.flatten().chain([&left_behind()]) {
        let live = plane.spoke.find(manifest).await?;
        objects.extend(live.filter(|live| !objects.contains(live)));
    }
    Ok(objects)
}

/// All that the released agent has stored, as material for tests that need no cluster.
async fn stored(plane: &ControlPlane, objects: &[Value]) -> Result<Value> {
    Ok(json!({
        "hubHash": kubework_api::hub_hash(&plane.hub.url()),
        "agentID": CLUSTER,
        "works": plane.hub.list(WORK_API, "ManifestWork", CLUSTER).await?,
        "records": plane.spoke.list(WORK_API, "AppliedManifestWork", "").await?,
        "objects": objects,
    }))
}

fn work_named(name: &str) -> Value {
    object(WORK_API, "ManifestWork", CLUSTER, name)
}

fn config_map(name: &str) -> Value {
    object("v1", "ConfigMap", "default", name)
}

fn job() -> Value {
    object("batch/v1", "Job", "default", "once")
}

fn left_behind() -> Value {
    filled(object("v1", "ConfigMap", "depot", "left-behind"))
}

/// The server tracks no field managers for an object that began with no fields.
fn filled(mut config_map: Value) -> Value {
    config_map["data"] = json!({"own": "1"});
    config_map
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}
