//! Heartbeats, from a real agent.

use anyhow::Result;
use kubework_api::cluster::{CLUSTER_AVAILABLE, LEASE, UNAVAILABLE, UNREACHABLE};
use kubework_tests::{condition, consistently, object};
use serde_json::{Value, json};

use crate::scene::{Scene, settings};

#[tokio::test]
async fn a_silent_cluster_is_tainted_and_its_works_are_not_taken_at_their_word() -> Result<()> {
    let scene = Scene::new("a").await?;
    let (hub, record, spoke) = (scene.hub, scene.record('a'), scene.another_spoke().await?);
    let mut node = object("v1", "Node", "", "node");
    node["status"] = json!({"capacity": {"cpu": "4"}, "allocatable": {"cpu": "3500m"}});
    spoke.create(&node).await?;
    let mut claims = object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "",
        "clusterclaims.cluster.open-cluster-management.io",
    );
    let version = json!({"name": "v1alpha1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}});
    claims["spec"] = json!({"group": "cluster.open-cluster-management.io", "scope": "Cluster", "names": {"kind": "ClusterClaim", "plural": "clusterclaims"}, "versions": [version]});
    spoke.install_crd(&claims).await?;
    let mut claim =
        object("cluster.open-cluster-management.io/v1alpha1", "ClusterClaim", "", "zone");
    claim["spec"] = json!({"value": "north"});
    spoke.create(&claim).await?;
    hub.patch(&record, json!({"spec": {"leaseDurationSeconds": 2}})).await?;

    let agent = scene.agent('a', &spoke).await?;
    let status = hub
        .wait_for(&record, "its facts", |it| it["status"]["allocatable"]["cpu"] == "3500m")
        .await?["status"]
        .take();
    assert_eq!(status["clusterClaims"], json!([{"name": "zone", "value": "north"}]));
    assert!(status["version"]["kubernetes"].as_str().unwrap().starts_with("v1."));
    let plugin = |line: &str| {
        hub.kubectl(["work"]).args(line.split(' ')).args(["--cluster", &scene.cluster('a')])
    };
    plugin("apply w -f - --wait=ready").stdin(settings(1).to_string()).succeeds().await?;

    agent.signal("STOP")?;
    let taint = |key: &'static str| move |it: &Value| it["spec"]["taints"][0]["key"] == key;
    let silent = hub.wait_for(&record, "a taint", taint(UNREACHABLE)).await?;
    assert_eq!(condition(&silent, CLUSTER_AVAILABLE)["reason"], "ManagedClusterLeaseUpdateStopped");
    assert!(plugin("get").succeeds().await?.contains("Unreachable"));
    let described = plugin("describe w").succeeds().await?;
    assert!(
        described.contains("has been unreachable since") && !described.contains("All is well"),
        "{described}"
    );
    assert!(plugin("wait w --for=ready --timeout=0").fails().await?.contains("may be out of date"));
    let listed = hub
        .kubectl([
            "work",
            "cluster",
            "list",
            "-o",
            "json",
            "-l",
            &format!("fleet={}", scene.namespace),
        ])
        .succeeds()
        .await?;
    let listed: Value = serde_json::from_str(&listed)?;
    assert!(listed[0]["status"] == "Unreachable" && listed[0]["lastSeen"].is_string(), "{listed}");

    let waiting = plugin("wait w --for=ready").spawn()?;
    waiting.wait_for_log("may be out of date").await?;
    agent.signal("CONT")?;
    assert!(waiting.wait().await?.success());
    hub.wait_for(&record, "no taint", |it| it["spec"]["taints"][0].is_null()).await?;

    spoke.stop()?;
    hub.wait_for(&record, "the other taint", taint(UNAVAILABLE)).await?;
    scene.assert_nothing_forbidden();
    Ok(())
}

#[tokio::test]
async fn a_wrong_clock_or_an_older_agent_taints_nothing() -> Result<()> {
    let scene = Scene::new("ab").await?;
    let lease = object("coordination.k8s.io/v1", "Lease", &scene.cluster('a'), LEASE);
    scene.hub.wait_exists(&lease).await?;
    scene.hub.patch(&scene.record('b'), json!({"spec": {"leaseDurationSeconds": 1}})).await?;
    scene.hub.patch(&scene.record('a'), json!({"spec": {"leaseDurationSeconds": 2}})).await?;
    let renew = async || {
        let an_hour_ago = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(1);
        scene.hub.patch(&lease, json!({"spec": {"renewTime": format!("{an_hour_ago:.6}")}})).await
    };
    renew().await?;
    scene.set_available('a', "True").await?;
    consistently(std::time::Duration::from_secs(12), "no taint", async || {
        renew().await?;
        for letter in "ab".chars() {
            anyhow::ensure!(
                scene.hub.get(&scene.record(letter)).await?["spec"]["taints"].is_null(),
                "{letter}"
            );
        }
        Ok(())
    })
    .await
}
