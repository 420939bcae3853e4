//! Works go only when that is meant.

use std::time::Duration;

use anyhow::{Result, ensure};
use kubework_api::fleet::names::WORK_PLACEMENT_LABEL;
use kubework_tests::{condition, consistently, fleet};
use serde_json::{Value, json};

use crate::scene::{Scene, settings};

/// Longer than a cluster must be unselected for its work to go.
const PAST_THE_DELAY: Duration = Duration::from_secs(12);

/// A set as it is written for Open Cluster Management, whose Placement tolerates nothing.
async fn written_by_hand(clusters: &str) -> Result<(Scene, Vec<Value>)> {
    let scene = Scene::new(clusters).await?;
    scene.hub.create(&fleet::binding(&scene.namespace, "global")).await?;
    scene
        .hub
        .create(&fleet::placement(&scene.namespace, "shop", json!({"fleet": scene.namespace})))
        .await?;
    scene
        .hub
        .create(&fleet::replica_set(
            &scene.namespace,
            "shop",
            [settings(1)],
            json!({"type": "All"}),
        ))
        .await?;
    let mut works = Vec::new();
    for letter in clusters.chars() {
        works.push(scene.hub.report(&scene.gets(letter, 1).await?, true).await?);
    }
    scene.stage("Succeeded").await?;
    Ok((scene, works))
}

async fn all_stay(scene: &Scene, works: &[Value], period: Duration) -> Result<()> {
    consistently(period, "the works to stay", async || {
        for work in works {
            ensure!(scene.hub.get(work).await?["metadata"]["uid"] == work["metadata"]["uid"]);
        }
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_misspelt_placement_deletes_nothing() -> Result<()> {
    let (scene, works) = written_by_hand("ab").await?;
    scene.hub.patch(&scene.set(), json!({"spec": {"placementRefs": [{"name": "shpo"}]}})).await?;
    assert!(scene.stage("Pending").await?.contains("there is no Placement \"shpo\""));
    assert_eq!(
        condition(&scene.hub.get(&scene.set()).await?, "PlacementVerified")["reason"],
        "PlacementDecisionNotFound"
    );
    all_stay(&scene, &works, PAST_THE_DELAY).await
}

#[tokio::test]
async fn a_misspelt_selector_is_held_until_it_is_approved() -> Result<()> {
    let (scene, works) = written_by_hand("abc").await?;
    scene
        .hub
        .apply(&fleet::placement(&scene.namespace, "shop", json!({"fleet": "nowhere"})))
        .await?;
    scene.hub.wait_condition(&scene.set(), "RemovalHeld", "True").await?;
    all_stay(&scene, &works, crate::scene::A_WHILE).await?;
    let told = scene.rollout("approve --removal").succeeds().await?;
    assert_eq!(
        scene.plain(&told),
        "apps/shop: approved the removal of its works from apps-a, apps-b, apps-c\n"
    );
    for work in &works {
        scene.hub.wait_gone(work).await?;
    }
    Ok(())
}

#[tokio::test]
async fn an_offline_cluster_keeps_its_work_and_an_unselected_one_loses_it() -> Result<()> {
    let (scene, works) = written_by_hand("abc").await?;
    scene.set_available('b', "Unknown").await?;
    scene.label('c', json!({"fleet": null})).await?;
    scene.hub.wait_gone(&works[2]).await?;
    all_stay(&scene, &works[..2], crate::scene::A_WHILE).await?;
    scene.set_available('b', "True").await?;
    scene
        .hub
        .wait_for(&scene.set(), "its return", |it| it["status"]["summary"]["total"] == 2)
        .await?;
    all_stay(&scene, &works[..2], Duration::ZERO).await
}

#[tokio::test]
async fn under_another_placement_shared_clusters_keep_their_work() -> Result<()> {
    let (scene, works) = written_by_hand("ab").await?;
    scene
        .hub
        .create(&fleet::placement(
            &scene.namespace,
            "first",
            json!({"fleet": scene.namespace, "ring": "0"}),
        ))
        .await?;
    let template = json!({"workload": {"manifests": [settings(2)]}});
    scene.hub.patch(&scene.set(), json!({"spec": {"placementRefs": [{"name": "first"}], "manifestWorkTemplate": template}})).await?;
    scene.hub.wait_gone(&works[1]).await?;
    assert_eq!(scene.gets('a', 2).await?["metadata"]["labels"][WORK_PLACEMENT_LABEL], "first");
    all_stay(&scene, &works[..1], Duration::ZERO).await
}

#[tokio::test]
async fn a_deleted_set_waits_in_the_foreground_and_spares_its_namesake() -> Result<()> {
    let ((scene, works), (other, others)) =
        tokio::try_join!(written_by_hand("a"), written_by_hand("a"))?;
    scene.hub.patch(&works[0], json!({"metadata": {"finalizers": ["example.com/agent"]}})).await?;
    scene.hub.patch(&scene.set(), json!({"spec": {"cascadeDeletionPolicy": "Foreground"}})).await?;
    scene.hub.delete(&scene.set()).await?;
    scene
        .hub
        .wait_for(&works[0], "its deletion", |it| it["metadata"]["deletionTimestamp"].is_string())
        .await?;
    all_stay(&other, &others, crate::scene::A_WHILE).await?;
    assert!(scene.hub.exists(&scene.set()).await?);
    scene.hub.patch(&works[0], json!({"metadata": {"finalizers": []}})).await?;
    scene.hub.wait_gone(&scene.set()).await?;

    other.rollout("delete --keep-works").succeeds().await?;
    other.hub.wait_gone(&other.set()).await?;
    other.hub.delete(&fleet::placement(&other.namespace, "shop", json!({}))).await?;
    other.rollout("apply FLEET --take-over --wait").succeeds().await?;
    all_stay(&other, &others, Duration::ZERO).await
}

#[tokio::test]
async fn an_idle_set_regains_a_lost_finalizer() -> Result<()> {
    let (scene, works) = written_by_hand("a").await?;
    scene.hub.patch(&scene.set(), json!({"metadata": {"finalizers": null}})).await?;
    scene
        .hub
        .wait_for(&scene.set(), "its finalizer", |it| it["metadata"]["finalizers"].is_array())
        .await?;
    scene.hub.delete(&scene.set()).await?;
    scene.hub.wait_gone(&works[0]).await
}
