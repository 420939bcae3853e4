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

#[tokio::test]
async fn a_new_version_waits_for_a_scheduler_that_names_no_generation() -> Result<()> {
    let scene = Scene::new("ab").await?;
    scene.apply(1, "FLEET --canary ring=0").await?;
    scene.succeed("ab", 1).await?;
    let placement = fleet::placement(&scene.namespace, "shop", json!({}));
    let lag = async |lags: Option<&str>| {
        let annotations = json!({SCHEDULING_DISABLED: lags});
        scene.hub.patch(&placement, json!({"metadata": {"annotations": annotations}})).await
    };
    lag(Some("true")).await?;
    scene.hub.patch_status(&placement, status(MISCONFIGURED, "False")).await?;

    let scheduler = async {
        scene.hub.wait_for(&placement, "its edit", |it| it["metadata"]["generation"] == 2).await?;
        scene.stays("11").await?;
        lag(None).await
    };
    tokio::try_join!(scene.apply(2, "--canary ring=1"), scheduler)?;
    scene.gets('b', 2).await?;
    scene.stays("12").await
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
