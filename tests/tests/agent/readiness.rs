//! The Ready condition, phases and dependencies.

use anyhow::Result;
use kubework_tests::{object, unique};
use serde_json::{Value, json};

use crate::scene::*;

#[tokio::test]
async fn ready_follows_health_through_an_error_and_a_new_generation() -> Result<()> {
    let scene = Scene::start().await?;
    let web = scene.deployment("web");
    let work = scene.work(&[&web, &scene.config_map("settings", json!({}))]);
    scene.deliver(&work).await?;
    let live = scene
        .wait_saying(
            &work,
            "Ready",
            &["Progressing", "50% done; waiting for deployments.apps", "/web ("],
        )
        .await?;
    assert_eq!(items(&manifest_status(&live, 0)["conditions"]).len(), 3);

    let stalled =
        json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
    scene
        .spoke
        .patch_status(&web, json!({"observedGeneration": 1, "conditions": [stalled]}))
        .await?;
    scene.wait_saying(&work, "Ready", &["Error", "/web: "]).await?;
    scene.agent().restart().await?;
    scene.roll_out(&web, 1).await?;
    assert_eq!(
        verdict(&scene.hub.wait_condition(&work, "Ready", "True").await?, "Ready"),
        "True Succeeded"
    );

    // The old status still counts one ready pod of one.
    let live = scene
        .deliver(&with_manifests(&work, &[&with(&web, json!({"spec": {"minReadySeconds": 1}}))]))
        .await?;
    assert_eq!(verdict(&live, "Ready"), "False Progressing");
    Ok(())
}

#[tokio::test]
async fn a_users_rule_replaces_the_built_in_one_and_a_late_binding_claim_blocks_nothing()
-> Result<()> {
    let scene = Scene::start().await?;
    let class = with(
        &object("storage.k8s.io/v1", "StorageClass", "", &unique("late")),
        json!({"provisioner": "example.com/disk", "volumeBindingMode": "WaitForFirstConsumer"}),
    );
    let spec = json!({"storageClassName": name(&class), "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let (claim, web) = (
        scene.object("v1", "PersistentVolumeClaim", "data", json!({"spec": spec})),
        scene.deployment("web"),
    );
    let own = json!({"type": "CEL", "condition": "Ready", "celExpressions": ["has(object.metadata.labels.approved)"]});
    let work = with_config(&scene.work(&[&claim, &web]), &web, json!({"conditionRules": [own]}));
    let work = with_config(
        &work,
        &claim,
        json!({"conditionRules": [{"type": "WellKnownConditions", "condition": "Ready"}]}),
    );
    scene.put(&work).await?;
    scene.wait_saying(&work, "Ready", &["Progressing", "0% done"]).await?;
    scene.spoke.create(&class).await?;
    scene.spoke.patch(&web, json!({"metadata": {"labels": {"approved": "yes"}}})).await?;
    let live = scene.hub.wait_condition(&work, "Ready", "True").await?;
    assert_eq!(
        [0, 1].map(|n| verdict(manifest_status(&live, n), "Ready")),
        ["True ConditionRuleEvaluated"; 2]
    );
    Ok(())
}

#[tokio::test]
async fn phases_wait_for_each_other_across_restarts_and_a_dip_stops_no_repair() -> Result<()> {
    let scene = Scene::start().await?;
    let (migration, web) =
        (scene.job("migrate"), with_option(&scene.deployment("web"), "phase", "1"));
    let route = with_option(&scene.config_map("route", json!({"to": "web"})), "phase", "5");
    let completes =
        json!({"conditionRules": [{"type": "WellKnownConditions", "condition": "Complete"}]});
    let work = with_config(&scene.work(&[&route, &web, &migration]), &migration, completes);
    scene.put(&work).await?;
    let live =
        scene.wait_saying(&work, "Ready", &["0% done, in phase 0 (1 of 3)", "/migrate"]).await?;
    assert_eq!(verdict(&live, "Applied"), "False AppliedManifestWorkPending");
    assert_eq!(verdict(manifest_status(&live, 0), "Applied"), "False AppliedManifestPending");
    scene.stays_absent(&web).await?;

    scene.agent().kill()?;
    scene.finish(&migration, true).await?;
    scene.agent().restart().await?;
    let live = scene.wait_saying(&work, "Ready", &["33% done, in phase 1 (2 of 3)"]).await?;
    assert_eq!(verdict(&live, "Complete"), "False ConditionRulesAggregated");
    assert!(!scene.spoke.exists(&route).await?);
    scene.put(&with(&work, json!({"spec": {"manifestConfigs": null}}))).await?;
    scene.roll_out(&web, 1).await?;
    scene.hub.wait_condition(&work, "Ready", "True").await?;

    scene.roll_out(&web, 0).await?;
    scene.hub.wait_condition(&work, "Ready", "False").await?;
    scene.agent().restart().await?;
    scene.spoke.delete(&route).await?;
    scene.spoke.wait_exists(&route).await.map(drop)
}

#[tokio::test]
async fn an_error_stops_later_phases_and_pruning_follows_the_last() -> Result<()> {
    let scene = Scene::start().await?;
    let old = scene.config_map("old", json!({}));
    let work = scene.work(&[&old]);
    scene.deliver(&work).await?;
    let (failing, web) =
        (scene.job("first-try"), with_option(&scene.deployment("web"), "phase", "1"));
    scene.put(&with_manifests(&work, &[&failing, &web])).await?;
    scene.finish(&failing, false).await?;
    scene.wait_saying(&work, "Ready", &["Error", "/first-try"]).await?;
    assert!(!scene.spoke.exists(&web).await?);

    let retry = scene.job("second-try");
    scene.put(&with_manifests(&work, &[&retry, &web])).await?;
    scene.finish(&retry, true).await?;
    scene.wait_saying(&work, "Ready", &["in phase 1"]).await?;
    assert!(scene.spoke.exists(&old).await?);
    scene.roll_out(&web, 1).await?;
    scene.spoke.wait_gone(&old).await?;
    scene.spoke.wait_gone(&failing).await
}

#[tokio::test]
async fn deletion_runs_the_phases_in_reverse() -> Result<()> {
    let scene = Scene::start().await?;
    let operator = scene.config_map("operator", json!({}));
    let held = with(
        &scene.config_map("resource", json!({})),
        json!({"metadata": {"finalizers": ["example.com/operator"]}}),
    );
    let work = scene.work(&[&operator, &with_option(&held, "phase", "1")]);
    scene.deliver(&work).await?;
    scene.hub.delete(&work).await?;
    scene
        .wait_saying(
            &work,
            "Deleting",
            &["/resource (finalizers: example.com/operator)", "/operator (waiting for its turn)"],
        )
        .await?;
    scene.agent().restart().await?;
    scene.settle(1).await?;
    assert_eq!(scene.field(&operator, "/metadata/deletionTimestamp").await?, Value::Null);
    scene.spoke.patch(&held, json!({"metadata": {"finalizers": null}})).await?;
    scene.hub.wait_gone(&work).await?;
    assert!(!scene.spoke.exists(&operator).await?);
    Ok(())
}

#[tokio::test]
async fn a_work_waits_for_its_dependencies_and_names_a_missing_one_or_a_cycle() -> Result<()> {
    let scene = Scene::start().await?;
    let (database, settings) =
        (scene.deployment("database"), scene.config_map("settings", json!({})));
    let base = scene.work(&[&database]);
    let app = with_option(&scene.work(&[&settings]), "depends-on", name(&base));
    scene.put(&app).await?;
    scene.wait_saying(&app, "Ready", &["Pending", name(&base), "does not exist"]).await?;
    scene.put(&with_option(&base, "depends-on", name(&app))).await?;
    let cycle = format!("cycle: {0} -> {1} -> {0}", name(&app), name(&base));
    scene.wait_saying(&app, "Ready", &["Error", &cycle]).await?;

    scene.deliver(&base).await?;
    scene.wait_saying(&app, "Ready", &["Pending", "not ready"]).await?;
    scene.agent().restart().await?;
    scene.stays_absent(&settings).await?;
    scene.roll_out(&database, 1).await?;
    scene.hub.wait_condition(&app, "Ready", "True").await?;

    scene.roll_out(&database, 0).await?;
    scene.hub.wait_condition(&base, "Ready", "False").await?;
    scene.spoke.delete(&settings).await?;
    scene.spoke.wait_exists(&settings).await.map(drop)
}
