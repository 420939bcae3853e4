//! Suspending, reporting drift, adopting, running once and recreating.

use anyhow::Result;
use http::Method;
use kubework_api::ManifestWork;
use kubework_tests::condition;
use serde_json::{Value, json};

use crate::scene::*;

/// Deletes a Job as its TTL controller would, but without waiting for a garbage collector.
async fn clean_up(scene: &Scene, job: &Value) -> Result<()> {
    let path = scene.spoke.path_of(job).await?;
    scene
        .spoke
        .request(Method::DELETE, &path, &json!({"propagationPolicy": "Background"}))
        .await
        .map(drop)
}

#[tokio::test]
async fn a_suspended_work_writes_nothing_but_reports_and_can_be_deleted() -> Result<()> {
    let scene = Scene::start().await?;
    let [edited, dropped, deleted] =
        ["edited", "dropped", "deleted"].map(|name| scene.config_map(name, json!({"a": "1"})));
    let work = scene.work(&[&edited, &dropped, &deleted]);
    scene.deliver(&work).await?;
    let smaller = with_manifests(&work, &[&edited, &deleted]);
    scene.put(&with_option(&smaller, "suspend", "true")).await?;
    scene.wait_saying(&work, "Ready", &["Pending", "suspended"]).await?;
    let live = scene.spoke.patch(&edited, json!({"data": {"a": "2"}})).await?;
    scene.spoke.delete(&deleted).await?;
    scene.hub.wait_condition(&work, "Available", "False").await?;
    scene.agent().restart().await?;
    scene.settle(1).await?;
    scene.stays_as(&live).await?;
    assert!(scene.spoke.exists(&dropped).await?);

    // The verdict from before a resume is stale, although the generation is the same.
    let resumed: ManifestWork = serde_json::from_value(scene.put(&smaller).await?)?;
    assert!(resumed.current_condition("Ready").is_none());
    let live = scene.hub.wait_condition(&work, "Ready", "True").await?;
    assert!(serde_json::from_value::<ManifestWork>(live)?.current_condition("Ready").is_some());
    assert_eq!(scene.field(&edited, "/data/a").await?, "1");
    assert!(!scene.spoke.exists(&dropped).await?);

    scene.put(&with_option(&smaller, "suspend", "true")).await?;
    scene.remove(&work).await?;
    assert!(!scene.spoke.exists(&edited).await?);
    Ok(())
}

#[tokio::test]
async fn a_bad_option_stops_the_work_and_says_why() -> Result<()> {
    let scene = Scene::start().await?;
    let settings = scene.config_map("settings", json!({}));
    let work = with_option(&scene.work(&[&settings]), "adopt", "Keep");
    scene.put(&work).await?;
    scene
        .wait_saying(&work, "Ready", &["Error", "kubework.dev/adopt must be always, keep or never"])
        .await?;
    assert!(!scene.spoke.exists(&settings).await?);
    Ok(())
}

#[tokio::test]
async fn reported_drift_is_left_and_named_without_values() -> Result<()> {
    let scene = Scene::start().await?;
    let [edited, deleted] =
        ["edited", "deleted"].map(|name| scene.config_map(name, json!({"a": "stated"})));
    let bare = scene.work(&[&edited, &deleted]);
    let work = with_option(&bare, "drift", "report");
    assert_eq!(verdict(&scene.deliver(&work).await?, "Drifted"), "False NoDrift");

    let live = scene
        .spoke
        .patch_as("kubectl-edit", &edited, json!({"data": {"a": "private", "b": "private"}}))
        .await?;
    scene.spoke.delete(&deleted).await?;
    scene.agent().restart().await?;
    let words = [
        "DriftDetected",
        "/edited had .data.b, .data.a changed by kubectl-edit",
        "/deleted was deleted",
    ];
    assert!(
        !scene.wait_saying(&work, "Drifted", &words).await?["status"]
            .to_string()
            .contains("private")
    );
    scene.stays_as(&live).await?;

    // A changed manifest is still delivered.
    let changed = scene.config_map("edited", json!({"a": "restated"}));
    scene.put(&with_manifests(&work, &[&changed, &deleted])).await?;
    scene.wait_field(&edited, "/data", json!({"a": "restated"})).await?;
    assert!(!scene.spoke.exists(&deleted).await?);
    assert!(condition(&scene.deliver(&bare).await?, "Drifted").is_null());
    Ok(())
}

#[tokio::test]
async fn what_was_there_first_is_adopted_kept_or_refused() -> Result<()> {
    let scene = Scene::start().await?;
    let objects = ["always", "keep", "never", "own", "own-never"]
        .map(|name| scene.config_map(name, json!({"a": "stated"})));
    let [always, keep, never, own, own_never] = &objects;
    for object in [always, keep, never] {
        scene.spoke.create(&with(object, json!({"data": {"a": "first"}}))).await?;
    }
    let untouched = scene.spoke.get(never).await?;
    let [always_said, never_said, own_never_said] =
        [(always, "always"), (never, "never"), (own_never, "never")]
            .map(|(o, adopt)| with_option(o, "adopt", adopt));
    let work = with_option(
        &scene.work(&[&always_said, keep, &never_said, own, &own_never_said]),
        "adopt",
        "keep",
    );
    scene.put(&work).await?;
    scene
        .wait_saying(&work, "Applied", &["1 of 5", "/never: the object was there before the work"])
        .await?;
    scene.agent().restart().await?;
    scene.spoke.patch(keep, json!({"data": {"a": "edited"}})).await?;
    scene.wait_field(keep, "/data/a", json!("stated")).await?;

    scene.remove(&work).await?;
    let left = scene.spoke.list("v1", "ConfigMap", &scene.namespace).await?;
    assert_eq!(left.iter().map(name).collect::<Vec<_>>(), ["keep", "never"]);
    assert_eq!(scene.spoke.get(never).await?, untouched);
    Ok(())
}

#[tokio::test]
async fn keep_can_be_set_after_the_adoption_and_while_the_agent_is_down() -> Result<()> {
    let scene = Scene::start().await?;
    let [found, own] = ["found", "own"].map(|name| scene.config_map(name, json!({})));
    scene.spoke.create(&found).await?;
    let work = scene.work(&[&found, &own]);
    scene.deliver(&work).await?;
    scene.wait_owners(&found, &[&work]).await?;
    scene.agent().kill()?;
    scene.put(&with_option(&work, "adopt", "keep")).await?;
    scene.hub.delete(&work).await?;
    scene.agent().restart().await?;
    scene.hub.wait_gone(&work).await?;
    assert!(!scene.spoke.exists(&own).await?);
    scene.assert_released(&found).await
}

#[tokio::test]
async fn keep_holds_for_what_another_work_found_or_left_behind() -> Result<()> {
    let scene = Scene::start().await?;
    let [found, left, made, own] =
        ["found", "left", "made", "own"].map(|name| scene.config_map(name, json!({})));
    // It comes first, so that no object is older than its record.
    let keeper = with_option(&scene.work(&[&own]), "adopt", "keep");
    scene.deliver(&keeper).await?;
    scene.spoke.create(&found).await?;
    let first = orphaning(&scene.work(&[&found, &left, &made]), &[&left]);
    scene.deliver(&first).await?;
    scene.deliver(&with_manifests(&first, &[&found, &made])).await?;
    scene.wait_recorded(&first, &["found", "made"]).await?;

    scene.deliver(&with_manifests(&keeper, &[&own, &found, &left, &made])).await?;
    scene.remove(&first).await?;
    scene.remove(&keeper).await?;
    let kept = scene.spoke.list("v1", "ConfigMap", &scene.namespace).await?;
    assert_eq!(kept.iter().map(name).collect::<Vec<_>>(), ["found", "left"]);
    Ok(())
}

#[tokio::test]
async fn a_job_that_was_cleaned_up_runs_again_only_when_its_manifest_changes() -> Result<()> {
    let scene = Scene::start().await?;
    let job = with(&scene.job("once"), json!({"spec": {"ttlSecondsAfterFinished": 0}}));
    let work = scene.work(&[&job]);
    scene.deliver(&work).await?;

    // Deleted before its end, it has not run.
    clean_up(&scene, &job).await?;
    scene.finish(&job, true).await?;
    clean_up(&scene, &job).await?;
    scene
        .hub
        .wait_for(&work, "the Job's absence", |it| {
            it["status"]["resourceStatus"].to_string().contains("ResourceNotAvailable")
        })
        .await?;
    scene.agent().restart().await?;
    scene.settle(1).await?;
    assert!(!scene.spoke.exists(&job).await?);
    let live = scene.hub.get(&work).await?;
    assert_eq!(
        ["Ready", "Applied", "Available"].map(|it| verdict(&live, it)),
        ["True Succeeded", "True AppliedManifestWorkComplete", "True ResourcesAvailable"]
    );

    scene
        .deliver(&with_manifests(
            &work,
            &[&with(&job, json!({"metadata": {"labels": {"run": "2"}}}))],
        ))
        .await?;
    scene.finish(&job, false).await?;
    clean_up(&scene, &job).await?;
    scene.wait_saying(&work, "Ready", &["Error", "failed, and has been cleaned up"]).await?;
    scene.agent().restart().await?;
    scene.settle(1).await?;
    assert_eq!(verdict(&scene.hub.get(&work).await?, "Ready"), "False Error");
    scene.stays_absent(&job).await
}

#[tokio::test]
async fn recreate_replaces_an_object_for_an_immutable_change_but_not_for_an_invalid_one()
-> Result<()> {
    let scene = Scene::start().await?;
    let running = |image: &str| {
        let containers = json!([{"name": "run", "image": image}]);
        with(
            &with_option(&scene.job("task"), "recreate", "true"),
            json!({"spec": {"template": {"spec": {"containers": containers}}}}),
        )
    };
    let job = running("run:1");
    let work = scene.work(&[&job]);
    scene.deliver(&work).await?;
    let uid = scene.uid(&job).await?;

    scene.deliver_failing(&with_manifests(&work, &[&running("")])).await?;
    assert_eq!(scene.uid(&job).await?, uid);
    scene.deliver(&with_manifests(&work, &[&running("run:2")])).await?;
    assert_eq!(scene.field(&job, "/spec/template/spec/containers/0/image").await?, "run:2");
    assert_ne!(scene.uid(&job).await?, uid);
    Ok(())
}
