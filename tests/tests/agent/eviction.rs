//! Records whose work has vanished, or is on another hub.

use anyhow::Result;
use kubework_tests::object;
use serde_json::{Value, json};

use crate::scene::*;

const STARTED: &str = "/status/evictionStartTime";

fn grace(period: &str) -> [String; 1] {
    [format!("--appliedmanifestwork-eviction-grace-period={period}")]
}

async fn wait_evicting(scene: &Scene, record: &Value) -> Result<Value> {
    scene.spoke.wait_for(record, "an eviction", |live| live.pointer(STARTED).is_some()).await
}

#[tokio::test]
async fn a_vanished_work_is_evicted_but_for_what_is_orphaned_or_listed() -> Result<()> {
    let scene = Scene::start().await?;
    let objects =
        ["evicted", "orphan", "read", "suspended"].map(|name| scene.config_map(name, json!({})));
    let [evicted, orphan, read, suspended] = &objects;
    let work = orphaning(&scene.work(&objects.each_ref()), &[orphan]);
    scene.deliver(&work).await?;
    let current = with_option(
        &with_strategy(&scene.work(&[read, suspended]), read, "ReadOnly"),
        "suspend",
        "true",
    );
    scene.put(&current).await?;
    scene.vanish(&work).await?;

    let scene = scene.with_agent(|agent| agent.args(grace("1s"))).await?;
    scene.spoke.wait_gone(&scene.record_of(&work)).await?;
    assert!(!scene.spoke.exists(evicted).await?);
    scene.assert_released(orphan).await?;
    scene.assert_released(read).await?;
    scene.wait_owners(suspended, &[&current]).await?;
    scene.wait_event("EvictionStarted", name(&work)).await
}

#[tokio::test]
async fn the_works_return_or_an_endless_grace_period_cancels_an_eviction() -> Result<()> {
    let scene = Scene::start().await?;
    let settings = scene.config_map("settings", json!({}));
    let work = scene.work(&[&settings]);
    let record = scene.record_of(&work);
    scene.deliver(&work).await?;
    let uid = scene.uid(&settings).await?;
    scene.vanish(&work).await?;
    scene.agent().restart().await?;
    wait_evicting(&scene, &record).await?;
    scene.deliver(&work).await?;
    assert_eq!(
        (scene.field(&record, STARTED).await?, scene.uid(&settings).await?),
        (Value::Null, uid)
    );

    scene.vanish(&work).await?;
    scene.agent().restart().await?;
    wait_evicting(&scene, &record).await?;
    let scene = scene.with_agent(|agent| agent.args(grace("876000h"))).await?;
    scene.wait_field(&record, STARTED, Value::Null).await.map(drop)
}

#[tokio::test]
async fn another_agents_record_is_never_evicted_but_a_live_works_is_restamped() -> Result<()> {
    let scene = Scene::start().await?;
    let [live, vanished] =
        ["live", "vanished"].map(|name| scene.work(&[&scene.config_map(name, json!({}))]));
    scene.deliver(&live).await?;
    scene.deliver(&vanished).await?;
    scene.vanish(&vanished).await?;
    let theirs = scene.spoke.get(&scene.record_of(&vanished)).await?;

    let id = format!("{}-successor", scene.cluster);
    let scene = scene.with_agent(|agent| agent.id(&id).args(grace("0s"))).await?;
    scene.wait_field(&scene.record_of(&live), "/spec/agentID", json!(id)).await?;
    scene.stays_as(&theirs).await
}

#[tokio::test]
async fn a_move_to_another_hub_keeps_what_its_works_list() -> Result<()> {
    let scene = Scene::start().await?;
    let [kept, dropped] = ["kept", "dropped"].map(|name| scene.config_map(name, json!({})));
    let work = scene.work(&[&kept, &dropped]);
    scene.deliver(&work).await?;
    let uid = scene.uid(&kept).await?;

    // The same server under another spelling is another hub, as far as records can tell.
    let mut config: Value = serde_json::from_slice(&std::fs::read(scene.hub.kubeconfig())?)?;
    let url = format!("{}/", scene.hub.url());
    config["clusters"][0]["cluster"]["server"] = url.as_str().into();
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, config.to_string())?;
    scene.agent().kill()?;
    scene.put(&with_manifests(&work, &[&kept])).await?;
    let scene =
        scene.with_agent(|agent| agent.hub_kubeconfig(file.path()).args(grace("1s"))).await?;

    scene.spoke.wait_gone(&scene.record_of(&work)).await?;
    let new_name = kubework_api::record_name(&kubework_api::hub_hash(&url), name(&work));
    let new = scene
        .spoke
        .get(&object("work.open-cluster-management.io/v1", "AppliedManifestWork", "", &new_name))
        .await?;
    let live = scene.spoke.get(&kept).await?;
    let owners: Vec<_> =
        items(&live["metadata"]["ownerReferences"]).iter().map(|owner| &owner["uid"]).collect();
    assert_eq!((owners, &live["metadata"]["uid"]), (vec![&new["metadata"]["uid"]], &uid));
    assert!(!scene.spoke.exists(&dropped).await?);
    Ok(())
}

#[tokio::test]
async fn an_eviction_spares_what_a_later_work_has_orphaned() -> Result<()> {
    let scene = Scene::start().await?;
    let settings = scene.config_map("settings", json!({}));
    let (old, new) = (scene.work(&[&settings]), scene.work(&[&settings]));
    scene.deliver(&old).await?;
    scene.vanish(&old).await?;
    scene.agent().restart().await?;
    scene.deliver(&orphaning_all(&new)).await?;
    scene.remove(&new).await?;

    let scene = scene.with_agent(|agent| agent.args(grace("1s"))).await?;
    scene.spoke.wait_gone(&scene.record_of(&old)).await?;
    scene.assert_released(&settings).await
}
