//! Single events, good and bad.

use anyhow::Result;
use kubework_tests::broker::{CloudEvent, Mood};
use serde_json::{Value, json};

use super::Brokered;
use crate::scene::*;

#[tokio::test]
async fn phases_dependencies_drift_and_pruning_work_as_under_the_kube_driver() -> Result<()> {
    let scene = Brokered::start(&[]).await?;
    let (web, [late, other]) = (
        scene.deployment("web"),
        ["late", "other"].map(|it| scene.config_map(it, json!({"a": "1"}))),
    );
    let first = scene.work(&[&web, &with_option(&late, "phase", "1")]);
    let second = with_option(&scene.work(&[&other]), "depends-on", name(&first));
    scene.put(&first).await?;
    scene.put(&second).await?;
    scene.wait_saying(&second, "Ready", &["which is not ready"]).await?;
    scene.stays_absent(&late).await?;
    scene.roll_out(&web, 1).await?;
    scene.hub.wait_condition(&second, "Ready", "True").await?;

    scene.spoke.patch(&late, json!({"data": {"a": "edited"}})).await?;
    scene.wait_field(&late, "/data/a", json!("1")).await?;
    // An annotation makes no new version.
    scene.put(&with_option(&second, "suspend", "true")).await?;
    scene.wait_saying(&second, "Ready", &["suspended"]).await?;
    scene.put(&with_manifests(&first, &[&web])).await?;
    scene.spoke.wait_gone(&late).await?;
    scene.remove(&second).await?;
    assert!(
        !scene.spoke.exists(&other).await? && !scene.spoke.exists(&scene.record(&second)).await?
    );
    Ok(())
}

#[tokio::test]
async fn a_malformed_or_oversized_event_fails_its_own_work_and_keeps_its_objects() -> Result<()> {
    let scene = Brokered::without_agent().await?;
    let settings = scene.config_map("settings", json!({}));
    let work = scene.work(&[&settings]);
    // An empty first list would be asked for again, and that answer would bring the edits below as they are.
    scene.event_of(&scene.put(&work).await?).await?;
    let scene = scene.over_grpc(&["--appliedmanifestwork-eviction-grace-period=0s"]).await?;
    scene.deliver(&work).await?;
    let stored = scene.spoke.get(&settings).await?;
    scene.broker.set(Mood::Mute);
    let large =
        |bytes| json!({"manifests": [scene.config_map("b", json!({"a": "x".repeat(bytes)}))]});
    for (number, (data, words)) in [
        ("{\"manifests\": [".to_owned(), "not valid JSON"),
        (large(5 << 20).to_string(), "over the limit of 4194304"),
        (large(600_000).to_string(), "over the limit of 512,000"),
        (json!({"manifests": []}).to_string(), "no manifests"),
        (
            json!({"manifests": [settings], "deleteOption": {"propagationPolicy": "Never"}})
                .to_string(),
            "Never",
        ),
    ]
    .into_iter()
    .enumerate()
    {
        let edited = with(&settings, json!({"data": {"a": number.to_string()}}));
        let mut event =
            scene.event_of(&scene.put(&with_manifests(&work, &[&edited])).await?).await?;
        event.data = data.into();
        scene.send(&event);
        let live = scene.wait_saying(&work, "Applied", &["Failed", words]).await?;
        assert_eq!(verdict(&live, "Ready"), "False Error");
    }
    scene.broker.set(Mood::Orderly);
    scene.stays_as(&stored).await?;
    scene.broker.send(b"\xff\xff no protobuf");
    scene.drain().await?;
    scene.remove(&work).await?;
    assert!(!scene.spoke.exists(&settings).await?);
    Ok(())
}

#[tokio::test]
async fn a_source_gets_the_statuses_whose_hashes_it_lacks() -> Result<()> {
    let scene = Brokered::start(&[]).await?;
    let mut uids = Vec::new();
    for name in ["a", "b"] {
        let live = scene.deliver(&scene.work(&[&scene.config_map(name, json!({}))])).await?;
        uids.push(live["metadata"]["uid"].clone());
    }
    scene.settle(2).await?;
    let published = scene.broker.published();
    let last_of =
        |uid: &Value| published.iter().rfind(|it| it.text("ce-resourceid") == uid).unwrap();
    let hashes = json!([
        {"resourceID": uids[0], "statusHash": last_of(&uids[0]).text("ce-statushash")},
        {"resourceID": uids[1], "statusHash": "another"},
    ]);
    scene.send(&CloudEvent::status_resync(&json!({"statusHashes": hashes})));
    scene.drain().await?;
    let mut answers = scene.broker.published();
    answers.retain(|it| it.event_type.ends_with(".status.resync_response"));
    assert_eq!(Vec::from_iter(answers.iter().map(|it| it.text("ce-resourceid"))), [&uids[1]]);
    assert_eq!(
        [&*answers[0].source, answers[0].text("ce-originalsource")],
        [&format!("{}-work-agent", scene.cluster), "kube"]
    );

    scene.send(&CloudEvent::status_resync(&json!({})));
    scene.wait_published(".status.resync_response", 3).await
}

#[tokio::test]
async fn a_source_that_keeps_no_versions_has_its_edits_pruned_at_once() -> Result<()> {
    let scene = Brokered::start(&[]).await?;
    scene.broker.set(Mood::Unversioned);
    let [a, b, c] = ["a", "b", "c"].map(|name| scene.config_map(name, json!({})));
    let work = scene.work(&[&a, &b, &c]);
    scene.put(&work).await?;
    scene.spoke.wait_exists(&c).await?;
    scene.put(&with_manifests(&work, &[&a, &b])).await?;
    scene.spoke.wait_gone(&c).await?;
    scene.agent().kill()?;
    scene.put(&with_manifests(&work, &[&a])).await?;
    scene.agent().restart().await?;
    scene.spoke.wait_gone(&b).await?;
    scene.remove(&work).await?;
    assert!(!scene.spoke.exists(&a).await?);
    Ok(())
}
