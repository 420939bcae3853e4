//! The ServerSideApply strategy and its `ignoreFields`.

use anyhow::Result;
use kubework_tests::unique;
use serde_json::{Value, json};

use crate::scene::*;

const APP: &str = "/spec/template/spec/containers/0";

fn with_app(deployment: &Value, fields: Value) -> Value {
    let app = with(deployment.pointer(APP).unwrap(), fields);
    with(deployment, json!({"spec": {"template": {"spec": {"containers": [app]}}}}))
}

#[tokio::test]
async fn a_conflict_is_reported_once_and_force_wins_it() -> Result<()> {
    let scene = Scene::start().await?;
    let settings = scene.config_map("settings", json!({"a": "ours"}));
    let bare = scene.work(&[&settings]);
    let work = applied_with(&bare, &settings, json!({"fieldManager": "work-agent-shop"}));
    scene.deliver(&work).await?;
    let entry = scene.field(&settings, "/metadata/managedFields/0").await?;
    assert_eq!([&entry["manager"], &entry["operation"]], ["work-agent-shop", "Apply"]);

    scene.spoke.apply_as("other", &scene.config_map("settings", json!({"a": "theirs"}))).await?;
    scene.wait_saying(&work, "Applied", &["Failed", "conflict with \"other\"", ".data.a"]).await?;
    scene
        .patch_in_sight(&settings, json!({"metadata": {"labels": {"unrelated": "change"}}}))
        .await?;
    assert_eq!(
        scene
            .requests()?
            .iter()
            .filter(|r| r.verb == "patch" && r.resource == "configmaps" && r.code == 409)
            .count(),
        1
    );

    scene
        .deliver(&applied_with(
            &bare,
            &settings,
            json!({"fieldManager": "work-agent-shop", "force": true}),
        ))
        .await?;
    assert_eq!(scene.field(&settings, "/data/a").await?, "ours");
    Ok(())
}

#[tokio::test]
async fn a_switch_of_strategy_keeps_the_fields_under_control() -> Result<()> {
    let scene = Scene::start().await?;
    let version = |data| scene.config_map("settings", data);
    let work = scene.work(&[&version(json!({"a": "1", "b": "1"}))]);
    scene.deliver(&work).await?;

    let second = version(json!({"a": "2", "c": "2"}));
    scene.deliver(&applied_with(&with_manifests(&work, &[&second]), &second, json!({}))).await?;
    assert_eq!(scene.field(&second, "/data").await?, second["data"]);
    scene.deliver(&with_manifests(&work, &[&version(json!({"a": "3"}))])).await?;
    assert_eq!(scene.field(&second, "/data").await?, json!({"a": "3"}));
    Ok(())
}

#[tokio::test]
async fn the_owner_reference_goes_and_comes_back_with_the_orphan_option() -> Result<()> {
    let scene = Scene::start().await?;
    let settings = scene.config_map("settings", json!({}));
    let work = applied_with(&scene.work(&[&settings]), &settings, json!({}));
    scene.deliver(&work).await?;

    scene.deliver(&orphaning_all(&work)).await?;
    scene.assert_released(&settings).await?;
    scene.deliver(&work).await?;
    scene.wait_owners(&settings, &[&work]).await?;
    Ok(())
}

#[tokio::test]
async fn on_spoke_present_fields_are_set_once_in_every_notation() -> Result<()> {
    let scene = Scene::start().await?;
    let env = |opts: &str| json!([{"name": "OPTS", "value": opts}, {"name": "LAST", "value": "x"}]);
    let stated = |number: i64| {
        let web = with(
            &scene.deployment("web"),
            json!({"spec": {"replicas": number, "minReadySeconds": number}}),
        );
        with_app(&web, json!({"image": format!("app:{number}"), "env": env(&number.to_string())}))
    };
    let web = stated(2);
    let ignore = json!({
        "condition": "OnSpokePresent", "jsonPaths": [".spec.replicas"], "jsonPointers": ["/spec/minReadySeconds"],
        "jqPathExpressions": [".spec.template.spec.containers[].env[]? | select(.name == \"OPTS\")"],
    });
    let work =
        applied_with(&scene.work(&[&web]), &web, json!({"force": true, "ignoreFields": [ignore]}));
    scene.deliver(&work).await?;
    let hash = "/metadata/annotations/open-cluster-management.io~1config-spec-hash";
    let first_hash = scene.field(&web, hash).await?;
    scene.spoke.patch_as("autoscaler", &web, json!({"spec": {"replicas": 7}})).await?;

    // The agent alone owns the other two, so leaving them out of the apply would remove them.
    scene.deliver(&with_manifests(&work, &[&stated(3)])).await?;
    let live = scene.spoke.get(&web).await?;
    assert_eq!([&live["spec"]["replicas"], &live["spec"]["minReadySeconds"]], [7, 2]);
    let app = live.pointer(APP).unwrap();
    assert_eq!((&app["image"], &app["env"]), (&json!("app:3"), &env("2")));
    assert!(first_hash.is_string() && live.pointer(hash) != Some(&first_hash));

    scene.deliver(&with_manifests(&work, &[&scene.deployment("web")])).await?;
    assert_eq!(scene.field(&web, "/spec/minReadySeconds").await?, 2);
    Ok(())
}

#[tokio::test]
async fn on_spoke_change_fields_are_left_until_the_manifest_changes_and_other_drift_is_repaired()
-> Result<()> {
    let scene = Scene::start().await?;
    let web = with(&scene.deployment("web"), json!({"spec": {"minReadySeconds": 4}}));
    let ignore = json!({"condition": "OnSpokeChange", "jsonPaths": [".spec.replicas", ".spec.minReadySeconds"]});
    let work =
        applied_with(&scene.work(&[&web]), &web, json!({"force": true, "ignoreFields": [ignore]}));
    scene.deliver(&work).await?;
    let image = format!("{APP}/image");
    scene.spoke.patch_as("other", &web, json!([
        {"op": "replace", "path": "/spec/replicas", "value": 5}, {"op": "replace", "path": image, "value": "odd"},
    ])).await?;
    let live = scene.wait_field(&web, &image, json!("app:1")).await?;
    assert_eq!([&live["spec"]["replicas"], &live["spec"]["minReadySeconds"]], [5, 4]);

    scene.deliver(&with_manifests(&work, &[&with_app(&web, json!({"image": "app:2"}))])).await?;
    assert_eq!(scene.field(&web, "/spec/replicas").await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_bad_ignore_rule_fails_its_manifest_with_its_own_reason() -> Result<()> {
    let scene = Scene::start().await?;
    let objects = ["syntax", "identity", "good"].map(|name| scene.config_map(name, json!({})));
    let ignoring = |work: &Value, object, expression| {
        applied_with(
            work,
            object,
            json!({"ignoreFields": [{"condition": "OnSpokePresent", "jqPathExpressions": [expression]}]}),
        )
    };
    let work = ignoring(&scene.work(&objects.each_ref()), &objects[0], ".data | not jq");
    let live = scene.deliver_failing(&ignoring(&work, &objects[1], ".metadata.name")).await?;
    let verdicts = [0, 1, 2].map(|ordinal| verdict(manifest_status(&live, ordinal), "Applied"));
    let bad = "False AppliedManifestSSAIgnoreFieldError";
    assert_eq!(verdicts, [bad, bad, "True AppliedManifestComplete"]);
    Ok(())
}

#[tokio::test]
async fn an_agent_that_may_neither_patch_nor_watch_updates_and_polls() -> Result<()> {
    let scene = Scene::without_agent().await?;
    let user = unique("limited");
    let records = json!({"apiGroups": ["work.open-cluster-management.io"], "resources": ["*"], "verbs": ["*"]});
    let maps = json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "create", "update", "delete"]});
    scene.spoke.grant(&user, "", json!([records, maps])).await?;
    let kubeconfig = scene.spoke.user_kubeconfig(&user, &[])?;
    let scene = scene
        .with_agent(|agent| {
            agent.spoke_kubeconfig(kubeconfig).args(["--status-sync-interval=300ms"])
        })
        .await?;

    let version = |name, data| scene.config_map(name, data);
    let applied = version("applied", json!({"a": "1", "b": "1"}));
    let work = applied_with(
        &scene.work(&[&applied, &version("updated", json!({"a": "1", "b": "1"}))]),
        &applied,
        json!({}),
    );
    scene.deliver(&work).await?;
    let second = ["applied", "updated"].map(|name| version(name, json!({"a": "2"})));
    scene.deliver(&with_manifests(&work, &second.each_ref())).await?;
    for object in &second {
        assert_eq!(scene.field(object, "/data").await?, json!({"a": "2"}));
        scene.spoke.patch(object, json!({"data": {"a": "edited"}})).await?;
        scene.wait_field(object, "/data/a", json!("2")).await?;
    }

    let secret = scene.object("v1", "Secret", "s", json!({}));
    let live = scene.deliver_failing(&with_manifests(&work, &[&secret])).await?;
    assert_eq!(verdict(manifest_status(&live, 0), "Available"), "Unknown FetchingResourceFailed");
    assert!(message(&live, "Applied").contains("is forbidden"), "{live}");
    Ok(())
}
