//! A broker that is silent, empty or out of order costs no object.

use anyhow::Result;
use kubework_tests::broker::Mood;
use serde_json::{Value, json};

use super::Brokered;
use crate::scene::*;

const STARTED: &str = "/status/evictionStartTime";

#[tokio::test]
async fn silence_starts_no_eviction() -> Result<()> {
    let scene = Brokered::start(&["--appliedmanifestwork-eviction-grace-period=0s"]).await?;
    let settings = scene.config_map("settings", json!({}));
    let work = scene.work(&[&settings]);
    scene.deliver(&work).await?;
    let stored = scene.spoke.get(&settings).await?;
    scene.agent().kill()?;
    scene.broker.set(Mood::Silent);
    let asked = scene.count(".spec.resync_request");
    scene.agent().respawn()?;
    scene.wait_published(".spec.resync_request", asked + 4).await?;
    assert_eq!(scene.field(&scene.record(&work), STARTED).await?, Value::Null);
    assert_eq!(scene.metric("hub_connected").await?, 0);
    scene.broker.set(Mood::Orderly);
    scene.drain().await?;
    scene.stays_as(&stored).await
}

#[tokio::test]
async fn an_empty_answer_only_starts_an_eviction_which_the_works_return_ends() -> Result<()> {
    let scene = Brokered::start(&[]).await?;
    let settings = scene.config_map("settings", json!({}));
    let work = scene.work(&[&settings]);
    scene.deliver(&work).await?;
    let (stored, record) = (scene.spoke.get(&settings).await?, scene.record(&work));
    scene.broker.set(Mood::Empty);
    scene.spoke.wait_for(&record, "an eviction", |live| live.pointer(STARTED).is_some()).await?;
    scene.broker.set(Mood::Orderly);
    scene.wait_field(&record, STARTED, Value::Null).await?;
    scene.stays_as(&stored).await
}

#[tokio::test]
async fn a_work_that_vanishes_is_evicted_after_the_grace_period() -> Result<()> {
    let scene = Brokered::start(&["--appliedmanifestwork-eviction-grace-period=1s"]).await?;
    let [evicted, orphan] = ["evicted", "orphan"].map(|name| scene.config_map(name, json!({})));
    let work = orphaning(&scene.work(&[&evicted, &orphan]), &[&orphan]);
    scene.deliver(&work).await?;
    scene.settle(1).await?;
    scene.hub.patch(&work, json!({"metadata": {"finalizers": null}})).await?;
    scene.remove(&work).await?;
    scene.spoke.wait_gone(&scene.record(&work)).await?;
    scene.wait_event("EvictionStarted", name(&work)).await?;
    assert!(!scene.spoke.exists(&evicted).await?);
    scene.assert_released(&orphan).await
}

#[tokio::test]
async fn a_move_whose_second_half_comes_first_keeps_its_object() -> Result<()> {
    let scene = Brokered::start(&[]).await?;
    let [moved, other] = ["moved", "other"].map(|name| scene.config_map(name, json!({})));
    let (old, new) = (scene.work(&[&moved, &other]), scene.work(&[&moved]));
    scene.deliver(&old).await?;
    let uid = scene.uid(&moved).await?;
    scene.broker.set(Mood::Mute);
    scene.put(&new).await?;
    scene.send(&scene.event_of(&scene.put(&with_manifests(&old, &[&other])).await?).await?);
    let owner = scene.record(&new);
    let has_moved = |live: &Value| {
        items(&live["metadata"]["ownerReferences"]).iter().map(|it| &it["name"]).eq([name(&owner)])
    };
    assert_eq!(
        scene.spoke.wait_for(&moved, "its new owner", has_moved).await?["metadata"]["uid"],
        uid
    );
    Ok(())
}

#[tokio::test]
async fn every_event_sent_again_backwards_changes_nothing() -> Result<()> {
    let scene = Brokered::start(&[]).await?;
    let (job, settings) = (scene.job("once"), scene.config_map("settings", json!({"a": "1"})));
    let work = scene.work(&[&job, &settings]);
    scene.deliver(&work).await?;
    scene.remove(&work).await?;
    scene.deliver(&with_manifests(&work, &[&settings])).await?;
    scene.deliver(&with_manifests(&work, &[&with(&settings, json!({"data": {"a": "2"}}))])).await?;
    let stored = scene.spoke.get(&settings).await?;
    for has_forgotten in [false, true] {
        if has_forgotten {
            scene.agent().restart().await?;
        }
        scene.broker.changes().iter().rev().for_each(|event| scene.send(event));
        scene.drain().await?;
        scene.stays_as(&stored).await?;
    }
    let writes = scene.writes()?;
    assert_eq!(
        writes.iter().filter(|it| it.starts_with("create") && it.contains("/jobs")).count(),
        1
    );
    Ok(())
}

#[tokio::test]
async fn nothing_is_deleted_before_one_whole_list() -> Result<()> {
    let scene = Brokered::start(&[]).await?;
    let settings = scene.config_map("settings", json!({}));
    let work = scene.work(&[&settings]);
    scene.deliver(&work).await?;
    scene.agent().kill()?;
    scene.delete(&work).await?;
    scene.broker.set(Mood::Garbling);
    scene.agent().restart().await?;
    scene.wait_saying(&work, "Deleting", &["a whole list"]).await?;
    assert!(scene.spoke.exists(&settings).await?);
    scene.broker.set(Mood::Orderly);
    scene.broker.cut();
    scene.spoke.wait_gone(&settings).await
}
