//! What the record remembers, across restarts and from one driver to the other.

use anyhow::Result;
use kubework_tests::condition;
use serde_json::{Value, json};

use super::Brokered;
use crate::scene::*;

const BRIEF_GRACE: &str = "--appliedmanifestwork-eviction-grace-period=1s";

/// Kubernetes' times have whole seconds.
async fn wait_past(time: jiff::Timestamp) -> Result<()> {
    kubework_tests::eventually("a later second", || async {
        anyhow::ensure!(jiff::Timestamp::now().as_second() > time.as_second());
        Ok(())
    })
    .await
}

/// Finishes a Job, and deletes it as its TTL would.
async fn run_and_clean_up(scene: &Scene, work: &Value, job: &Value) -> Result<()> {
    scene.finish(job, true).await?;
    scene.hub.wait_condition(work, "Ready", "True").await?;
    let path = format!("{}?propagationPolicy=Background", scene.spoke.path_of(job).await?);
    scene
        .spoke
        .request(http::Method::DELETE, &path, &json!({"propagationPolicy": "Background"}))
        .await?;
    let is_gone =
        |live: &Value| verdict(manifest_status(live, 0), "Available").starts_with("False");
    scene.hub.wait_for(work, "the Job to have gone", is_gone).await.map(drop)
}

#[tokio::test]
async fn a_work_that_was_deleted_meanwhile_goes_as_its_spec_said() -> Result<()> {
    let scene = Brokered::start(&[]).await?;
    let objects =
        ["deleted", "orphan", "read", "found"].map(|name| scene.config_map(name, json!({})));
    let [deleted, orphan, read, found] = &objects;
    scene.spoke.create(read).await?;
    scene.spoke.create(found).await?;
    let work = scene.work(&[deleted, orphan, read, &with_option(found, "adopt", "keep")]);
    scene.deliver(&work).await?;
    // Suspended, it cannot release anything: only the record can tell what stays.
    let work = with_option(
        &orphaning(&with_strategy(&work, read, "ReadOnly"), &[orphan]),
        "suspend",
        "true",
    );
    scene.put(&work).await?;
    scene.wait_saying(&work, "Ready", &["suspended"]).await?;
    scene.agent().kill()?;
    scene.delete(&work).await?;
    scene.agent().restart().await?;
    scene.hub.wait_gone(&work).await?;
    assert!(
        !scene.spoke.exists(deleted).await? && !scene.spoke.exists(&scene.record(&work)).await?
    );
    for kept in [orphan, read, found] {
        scene.assert_released(kept).await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_deletion_of_a_namesake_leaves_the_record_to_eviction() -> Result<()> {
    let scene = Brokered::start(&[]).await?;
    let settings = scene.config_map("settings", json!({}));
    let work = scene.work(&[&settings]);
    scene.deliver(&work).await?;
    let stored = scene.spoke.get(&settings).await?;
    scene.vanish(&work).await?;
    let finalizers = json!([kubework_api::names::WORK_FINALIZER]);
    scene.put(&with(&work, json!({"metadata": {"finalizers": finalizers}}))).await?;
    scene.delete(&work).await?;
    scene.agent().restart().await?;
    scene.hub.wait_gone(&work).await?;
    scene.stays_as(&stored).await
}

#[tokio::test]
async fn a_restart_keeps_complete_with_its_time_and_runs_no_job_again() -> Result<()> {
    let scene = Brokered::start(&[]).await?;
    let job = scene.job("once");
    let rules =
        json!({"conditionRules": [{"type": "WellKnownConditions", "condition": "Complete"}]});
    let work = with_config(&scene.work(&[&job]), &job, rules);
    scene.deliver(&work).await?;
    run_and_clean_up(&scene, &work, &job).await?;
    let is_noted = |live: &Value| {
        text(&live["metadata"]["annotations"]["kubework.dev/work"]).contains("completed")
    };
    scene.spoke.wait_for(&scene.record(&work), "to note it", is_noted).await?;
    let complete = condition(&scene.hub.get(&work).await?, "Complete").clone();
    wait_past(text(&complete["lastTransitionTime"]).parse()?).await?;

    scene.agent().kill()?;
    scene.hub.patch_status(&work, json!({"conditions": null})).await?;
    scene.agent().restart().await?;
    let live = scene.hub.wait_condition(&work, "Complete", "True").await?;
    assert_eq!(condition(&live, "Complete")["lastTransitionTime"], complete["lastTransitionTime"]);
    scene.stays_absent(&job).await
}

#[tokio::test]
async fn a_move_to_the_other_driver_and_back_recreates_nothing() -> Result<()> {
    // With a long grace period the way back finds its old record, and with a brief one it makes a new.
    for args in [&[][..], &[BRIEF_GRACE]] {
        let scene = Brokered::without_agent().await?.over_kube(args).await?;
        let job = |name| with(&scene.job(name), json!({"spec": {"ttlSecondsAfterFinished": 0}}));
        let (first, second, settings) =
            (job("first"), job("second"), scene.config_map("a", json!({})));
        let work = scene.work(&[&first, &settings]);
        scene.deliver(&work).await?;
        run_and_clean_up(&scene, &work, &first).await?;
        let uid = scene.uid(&settings).await?;

        let scene = scene.over_grpc(args).await?;
        let work = with_manifests(&work, &[&second, &first, &settings]);
        scene.deliver(&work).await?;
        run_and_clean_up(&scene, &work, &second).await?;
        if !args.is_empty() {
            scene.spoke.wait_gone(&scene.record_of(&work)).await?;
        }

        let scene = scene.over_kube(args).await?;
        scene.put(&with_manifests(&work, &[&first, &second, &settings])).await?;
        scene.hub.wait_condition(&work, "Ready", "True").await?;
        if !args.is_empty() {
            scene.spoke.wait_gone(&scene.record(&work)).await?;
        }
        scene.settle(1).await?;
        assert_eq!(scene.uid(&settings).await?, uid);
        let writes = scene.writes()?;
        let runs = writes.iter().filter(|it| it.starts_with("create") && it.contains("/jobs"));
        assert_eq!(runs.count(), 2, "{writes:#?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_work_that_is_made_anew_after_a_move_runs_its_job_anew() -> Result<()> {
    let never = ["--appliedmanifestwork-eviction-grace-period=876000h"];
    let scene = Brokered::without_agent().await?.over_kube(&never).await?;
    let job = with(&scene.job("again"), json!({"spec": {"ttlSecondsAfterFinished": 0}}));
    let work = scene.work(&[&job]);
    scene.deliver(&work).await?;
    run_and_clean_up(&scene, &work, &job).await?;
    let scene = scene.over_grpc(&never).await?;
    scene.spoke.wait_exists(&scene.record(&work)).await?;
    scene.remove(&work).await?;
    wait_past(jiff::Timestamp::now()).await?;
    scene.put(&work).await?;
    scene.spoke.wait_exists(&job).await.map(drop)
}

#[tokio::test]
async fn a_refused_edit_neither_drops_an_orphan_nor_fails_to_make_one() -> Result<()> {
    for restarts in [false, true] {
        let scene = Brokered::start(&[]).await?;
        let [before, after, neither] =
            ["before", "after", "neither"].map(|it| scene.config_map(it, json!({})));
        let work = scene.work(&[&before, &after, &neither]);
        scene.deliver(&work).await?;
        // Suspended, it cannot release anything.
        let work = with_option(&work, "suspend", "true");
        scene.put(&orphaning(&work, &[&before])).await?;
        scene.wait_saying(&work, "Ready", &["suspended"]).await?;
        scene.put(&orphaning(&with_manifests(&work, &[&after, &after]), &[&after])).await?;
        scene.wait_saying(&work, "Ready", &["already in the work"]).await?;
        if restarts {
            scene.agent().kill()?;
        }
        scene.delete(&work).await?;
        if restarts {
            scene.agent().restart().await?;
        }
        scene.hub.wait_gone(&work).await?;
        scene.assert_released(&before).await?;
        scene.assert_released(&after).await?;
        assert!(!scene.spoke.exists(&neither).await?);
    }
    Ok(())
}
