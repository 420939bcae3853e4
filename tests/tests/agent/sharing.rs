//! Objects that several works list.

use anyhow::Result;
use serde_json::{Value, json};

use crate::scene::*;

/// Two works of which the second counts as newer, even if both are created within one second.
fn older_and_newer(scene: &Scene, first: &Value, second: &Value) -> (Value, Value) {
    let older = scene.work(&[first]);
    let newer = with(
        &with_manifests(&older, &[second]),
        json!({"metadata": {"name": format!("{}-2", name(&older))}}),
    );
    (older, newer)
}

#[tokio::test]
async fn works_that_agree_share_the_union_and_the_last_one_deletes() -> Result<()> {
    for strategy in ["Update", "ServerSideApply"] {
        let scene = Scene::start().await?;
        let shared = scene.config_map("shared", json!({"both": "x", "a": "1"}));
        let (a, b) = older_and_newer(
            &scene,
            &shared,
            &scene.config_map("shared", json!({"both": "x", "b": "2"})),
        );
        let [a, b] = [a, b].map(|work| with_strategy(&work, &shared, strategy));
        scene.deliver(&a).await?;
        scene.deliver(&b).await?;
        scene.settle(2).await?;
        let live = scene.wait_owners(&shared, &[&a, &b]).await?;
        assert_eq!(live["data"], json!({"both": "x", "a": "1", "b": "2"}), "{strategy}");
        scene.stays_as(&live).await?;

        scene.remove(&a).await?;
        scene.wait_field(&shared, "/data", json!({"both": "x", "b": "2"})).await?;
        assert_eq!(
            scene.wait_owners(&shared, &[&b]).await?["metadata"]["uid"],
            live["metadata"]["uid"]
        );
        scene.remove(&b).await?;
        assert!(!scene.spoke.exists(&shared).await?);
    }
    Ok(())
}

#[tokio::test]
async fn works_that_arrive_together_all_own_an_object_and_see_each_others_writes() -> Result<()> {
    let scene = Scene::start().await?;
    let version = json!({"name": "version", "path": ".metadata.resourceVersion"});
    let feedback = json!({"feedbackRules": [{"type": "JSONPaths", "jsonPaths": [version]}], "feedbackScrapeType": "Watch"});
    for (object, strategy) in [("updated", "Update"), ("applied", "ServerSideApply")] {
        let shared = scene.config_map(object, json!({"a": "1"}));
        let mut config = feedback.clone();
        config["updateStrategy"] = json!({"type": strategy});
        let works = [(); 4].map(|()| with_config(&scene.work(&[&shared]), &shared, config.clone()));
        futures::future::try_join_all(works.iter().map(|work| scene.hub.apply(work))).await?;
        scene.wait_owners(&shared, &works.each_ref()).await?;
        kubework_tests::eventually("all works to report the latest write", || async {
            let live = scene.spoke.get(&shared).await?;
            for work in &works {
                let manifest =
                    &scene.hub.get(work).await?["status"]["resourceStatus"]["manifests"][0];
                let reported = &manifest["statusFeedback"]["values"][0]["fieldValue"]["string"];
                anyhow::ensure!(*reported == live["metadata"]["resourceVersion"], "{manifest}");
            }
            Ok(())
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_newer_work_prevails_and_the_older_says_so() -> Result<()> {
    let scene = Scene::start().await?;
    let shared = scene.config_map("shared", json!({"a": "old"}));
    let (older, newer) =
        older_and_newer(&scene, &shared, &scene.config_map("shared", json!({"a": "new"})));
    scene.deliver(&older).await?;
    scene.deliver(&newer).await?;
    scene.wait_saying(&older, "Applied", &["Failed", name(&newer), ".data.a"]).await?;
    let live = scene.wait_field(&shared, "/data/a", json!("new")).await?;
    scene.agent().restart().await?;
    scene.settle(2).await?;
    scene.stays_as(&live).await?;

    scene.remove(&newer).await?;
    scene.hub.wait_condition(&older, "Applied", "True").await?;
    assert_eq!(scene.field(&shared, "/data/a").await?, "old");
    Ok(())
}

#[tokio::test]
async fn a_newer_work_that_is_not_applied_overrules_nothing() -> Result<()> {
    let scene = Scene::start().await?;
    let shared = scene.config_map("shared", json!({"a": "old"}));
    let (older, newer) = older_and_newer(
        &scene,
        &shared,
        &scene.config_map("shared", json!({"a": "new", "b": "new"})),
    );
    scene.deliver(&older).await?;
    let nobody = json!({"subject": {"type": "ServiceAccount", "serviceAccount": {"namespace": "x", "name": "nobody"}}});
    scene.deliver_failing(&with(&newer, json!({"spec": {"executor": nobody}}))).await?;
    scene.spoke.delete(&shared).await?;
    scene.wait_field(&shared, "/data", json!({"a": "old"})).await?;
    scene.hub.wait_condition(&older, "Applied", "True").await.map(drop)
}

#[tokio::test]
async fn an_object_that_moves_between_works_keeps_its_uid() -> Result<()> {
    let scene = Scene::start().await?;
    let (moving, filler) =
        (scene.config_map("moving", json!({})), scene.config_map("filler", json!({})));
    let mut holder = scene.work(&[&moving]);
    scene.deliver(&holder).await?;
    let uid = scene.uid(&moving).await?;
    for round in 0..6 {
        let next = scene.work(&[&moving]);
        if round >= 4 {
            scene.agent().kill()?;
        }
        scene.put(&next).await?;
        match round % 2 {
            0 => scene.hub.delete(&holder).await?,
            _ => drop(scene.put(&with_manifests(&holder, &[&filler])).await?),
        }
        if round >= 4 {
            scene.agent().restart().await?;
        }
        assert_eq!(
            scene.wait_owners(&moving, &[&next]).await?["metadata"]["uid"],
            uid,
            "round {round}"
        );
        holder = next;
    }
    Ok(())
}

#[tokio::test]
async fn an_object_handed_to_a_waiting_work_is_neither_lost_nor_leaked() -> Result<()> {
    let scene = Scene::start().await?;
    let moving = scene.config_map("moving", json!({}));
    let (giver, waiting) =
        (scene.work(&[&moving]), with_option(&scene.work(&[&moving]), "depends-on", "never"));
    scene.deliver(&giver).await?;
    scene.put(&waiting).await?;
    scene.remove(&giver).await?;
    scene.wait_owners(&moving, &[&waiting]).await?;
    scene.remove(&waiting).await?;
    assert!(!scene.spoke.exists(&moving).await?);
    Ok(())
}

#[tokio::test]
async fn owners_deleted_at_once_leave_nothing_and_a_reader_keeps_nothing() -> Result<()> {
    let scene = Scene::start().await?;
    let shared = scene.config_map("shared", json!({}));
    let owners = [(); 4].map(|()| scene.work(&[&shared]));
    for work in owners.iter().chain([&with_strategy(&scene.work(&[&shared]), &shared, "ReadOnly")])
    {
        scene.deliver(work).await?;
    }
    futures::future::try_join_all(owners.iter().map(|work| scene.remove(work))).await?;
    assert!(!scene.spoke.exists(&shared).await?);
    Ok(())
}
