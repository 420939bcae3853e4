//! The plugin, where a controller of Open Cluster Management does the part of one of ours.

use anyhow::Result;
use kubework_api::fleet::names::{MISCONFIGURED, SCHEDULING_DISABLED};
use kubework_tests::{ControlPlane, Options, fleet};
use serde_json::{Value, json};

use crate::scene::{Scene, settings};

/// As Open Cluster Management writes them, with no generation.
fn status(type_: &str, status: &str) -> Value {
    json!({"conditions": [{"type": type_, "status": status, "reason": "Test", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}]})
}

fn placement(scene: &Scene) -> Value {
    fleet::placement(&scene.namespace, "shop", json!({}))
}

/// Version 1 on two clusters, by a scheduler that names no generation and now lags.
async fn lagging(flags: &str) -> Result<Scene> {
    let scene = Scene::new("ab").await?;
    scene.apply(1, &format!("FLEET {flags}")).await?;
    scene.succeed("ab", 1).await?;
    disable_scheduling(&scene, Some("true")).await?;
    scene.hub.patch_status(&placement(&scene), status(MISCONFIGURED, "False")).await?;
    Ok(scene)
}

async fn disable_scheduling(scene: &Scene, value: Option<&str>) -> Result<Value> {
    let annotations = json!({SCHEDULING_DISABLED: value});
    scene.hub.patch(&placement(scene), json!({"metadata": {"annotations": annotations}})).await
}

#[tokio::test]
async fn a_new_version_waits_for_a_scheduler_that_names_no_generation() -> Result<()> {
    for (old, new, first, versions) in [
        ("--canary ring=0", "--canary ring=1", 'b', "12"),
        ("--group-size 2", "--group-size 1", 'a', "21"),
    ] {
        let scene = lagging(old).await?;
        let scheduler = async {
            let is_edited = |it: &Value| it["metadata"]["generation"] == 2;
            scene.hub.wait_for(&placement(&scene), "its edit", is_edited).await?;
            // The decisions will not be those that the command foresaw at its start.
            scene.register('c').await?;
            scene.stays("11").await?;
            disable_scheduling(&scene, None).await
        };
        tokio::try_join!(scene.apply(2, new), scheduler)?;
        scene.gets(first, 2).await?;
        scene.stays(versions).await?;
    }
    Ok(())
}

#[tokio::test]
async fn whoever_cannot_foresee_that_schedulers_decisions_must_pause_first() -> Result<()> {
    let scene = lagging("--canary ring=0").await?;
    let groups = ["work.open-cluster-management.io", "cluster.open-cluster-management.io"];
    let rule = |group| json!([{"apiGroups": [group], "resources": ["*"], "verbs": ["*"]}]);
    for group in groups {
        scene.hub.grant("team", &scene.namespace, rule(group)).await?;
    }
    let apply = || {
        let command = scene.rollout("apply -f - --canary ring=1 --prune --as=team");
        command.stdin(settings(2).to_string())
    };
    let refusal = apply().fails().await?;
    assert!(refusal.contains("rollout pause"), "{refusal}");
    assert_eq!(scene.hub.get(&placement(&scene)).await?["metadata"]["generation"], 1);

    scene.rollout("pause").succeeds().await?;
    apply().succeeds().await?;
    scene.stays("11").await
}

#[tokio::test]
async fn a_set_of_another_controller_gets_nothing_that_it_would_ignore() -> Result<()> {
    let plane = ControlPlane::start(Options::default()).await?;
    let hub = &plane.hub;
    hub.install_fleet_crds().await?;
    let apply = |manifest: Value, flags: &str| {
        hub.kubectl(["work", "rollout", "apply", "default/shop", "-f", "-"])
            .args(flags.split_whitespace())
            .stdin(manifest.to_string())
    };
    apply(settings(1), "--cluster-selector env=prod").succeeds().await?;
    let set = fleet::replica_set("default", "shop", [], json!({}));
    let stored = hub.patch_status(&set, status("PlacementVerified", "True")).await?;

    let mut varying = settings(2);
    varying["metadata"]["annotations"] =
        json!({"kubework.dev/set": "/data/name: managedCluster.metadata.name"});
    for (manifest, flags, ignored) in [
        (settings(2), "--approve-before rest", "kubework.dev/approve-before"),
        (settings(2), "--adopt never", "kubework.dev/adopt"),
        (varying, "", "kubework.dev/set"),
    ] {
        let refusal = apply(manifest, flags).fails().await?;
        assert!(refusal.contains(&format!("would ignore {ignored}")), "{refusal}");
    }
    assert_eq!(hub.get(&set).await?, stored);
    assert!(apply(settings(2), "").succeeds().await?.contains("configured"));
    Ok(())
}
