//! What is deleted, what is released, and what is left alone.

use anyhow::Result;
use kubework_tests::unique;
use serde_json::{Value, json};

use crate::scene::*;

#[tokio::test]
async fn an_orphan_has_no_owner_from_the_start_and_gets_one_when_the_option_goes() -> Result<()> {
    let scene = Scene::start().await?;
    let [kept, other] = ["kept", "other"].map(|name| scene.config_map(name, json!({})));
    let work = scene.work(&[&kept, &other]);
    // Rules know no wildcards.
    scene.deliver(&orphaning(&work, &[&kept, &scene.config_map("*", json!({}))])).await?;
    assert_eq!(scene.field(&kept, "/metadata/ownerReferences").await?, Value::Null);
    scene.wait_owners(&other, &[&work]).await?;

    scene.deliver(&work).await?;
    scene.wait_owners(&kept, &[&work]).await?;
    scene.remove(&work).await?;
    assert!(!scene.spoke.exists(&kept).await?);
    Ok(())
}

#[tokio::test]
async fn one_edit_can_remove_a_manifest_and_keep_its_object() -> Result<()> {
    let scene = Scene::start().await?;
    let [orphan, read, pruned, rest] =
        ["orphan", "read", "pruned", "rest"].map(|name| scene.config_map(name, json!({})));
    let work = scene.work(&[&orphan, &read, &pruned, &rest]);
    scene.deliver(&work).await?;
    let edit =
        with_strategy(&orphaning(&with_manifests(&work, &[&rest]), &[&orphan]), &read, "ReadOnly");
    scene.deliver(&edit).await?;
    scene.wait_recorded(&work, &["rest"]).await?;
    scene.assert_released(&orphan).await?;
    scene.assert_released(&read).await?;
    assert!(!scene.spoke.exists(&pruned).await?);
    Ok(())
}

#[tokio::test]
async fn the_newest_spec_decides_after_the_agent_was_down() -> Result<()> {
    let scene = Scene::start().await?;
    let objects =
        ["orphan", "read", "dropped", "deleted"].map(|name| scene.config_map(name, json!({})));
    let [orphan, read, dropped, deleted] = &objects;
    let (first, second) = (scene.work(&[orphan, dropped]), scene.work(&[read, deleted]));
    scene.deliver(&first).await?;
    scene.deliver(&second).await?;

    scene.agent().kill()?;
    for edit in [
        orphaning_all(&with_manifests(&first, &[orphan])),
        with_strategy(&second, read, "ReadOnly"),
    ] {
        scene.put(&edit).await?;
        scene.hub.delete(&edit).await?;
    }
    scene.agent().restart().await?;
    scene.hub.wait_gone(&first).await?;
    scene.hub.wait_gone(&second).await?;
    for object in [orphan, read, dropped] {
        scene.assert_released(object).await?;
    }
    assert!(!scene.spoke.exists(deleted).await?);
    Ok(())
}

#[tokio::test]
async fn a_held_up_deletion_names_what_is_left() -> Result<()> {
    let scene = Scene::start().await?;
    let held = |name| {
        with(
            &scene.config_map(name, json!({})),
            json!({"metadata": {"finalizers": ["example.com/hold"]}}),
        )
    };
    let (pruned, last, free) = (held("pruned"), held("last"), scene.config_map("free", json!({})));
    let work = scene.work(&[&pruned, &last, &free]);
    scene.deliver(&work).await?;
    scene.deliver(&with_manifests(&work, &[&last, &free])).await?;
    assert!(scene.field(&pruned, "/metadata/deletionTimestamp").await?.is_string());
    scene.wait_recorded(&work, &["free", "last", "pruned"]).await?;

    scene.hub.delete(&work).await?;
    let left = format!("configmaps {}/last (finalizers: example.com/hold)", scene.namespace);
    scene.wait_saying(&work, "Deleting", &["WorkDeleting", "waiting for 2 objects", &left]).await?;
    scene.wait_recorded(&work, &["last", "pruned"]).await?;
    for object in [&pruned, &last] {
        assert!(scene.hub.exists(&work).await?);
        scene.spoke.patch(object, json!({"metadata": {"finalizers": null}})).await?;
    }
    scene.hub.wait_gone(&work).await?;
    assert!(!scene.spoke.exists(&scene.record_of(&work)).await?);
    Ok(())
}

#[tokio::test]
async fn pods_that_go_at_once_hold_nothing_up() -> Result<()> {
    let scene = Scene::start().await?;
    // With no node, the answer to a deletion shows a terminating Pod that has already gone.
    let spec = json!({"spec": {"containers": [{"name": "app", "image": "app:1"}]}});
    let pods: Vec<_> =
        (0..20).map(|n| scene.object("v1", "Pod", &format!("pod-{n}"), spec.clone())).collect();
    let work = scene.work(&pods.iter().collect::<Vec<_>>());
    scene.deliver(&work).await?;
    scene.remove(&work).await?;
    assert!(scene.spoke.list("v1", "Pod", &scene.namespace).await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_refused_deletion_is_named_and_goes_on_when_allowed() -> Result<()> {
    let scene = Scene::without_agent().await?;
    let user = unique("limited");
    let rule = |group, resource, verbs: &[&str]| json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
    let rules = [
        rule("work.open-cluster-management.io", "*", &["*"]),
        rule("", "configmaps", &["get", "list", "watch", "create"]),
    ];
    scene.spoke.grant(&user, "", json!(rules)).await?;
    let kubeconfig = scene.spoke.user_kubeconfig(&user, &[])?;
    let scene = scene.with_agent(|agent| agent.spoke_kubeconfig(kubeconfig)).await?;
    let work = scene.work(&[&scene.config_map("a", json!({}))]);
    scene.deliver(&work).await?;
    scene.hub.delete(&work).await?;
    scene
        .wait_saying(&work, "Deleting", &["/a (", "cannot delete resource \"configmaps\""])
        .await?;
    scene.spoke.grant(&user, "", json!([rule("", "configmaps", &["delete"])])).await?;
    scene.hub.wait_gone(&work).await
}

#[tokio::test]
async fn only_an_object_that_the_work_can_show_it_owns_is_deleted() -> Result<()> {
    let scene = Scene::start().await?;
    let objects = ["replaced", "restored", "disowned", "adopted"]
        .map(|name| scene.config_map(name, json!({})));
    let [replaced, restored, disowned, adopted] = &objects;
    let work = scene.work(&objects.each_ref());
    scene.deliver(&work).await?;
    scene.agent().kill()?;

    let owners = scene.field(restored, "/metadata/ownerReferences").await?;
    for (object, owners) in [(replaced, &Value::Null), (restored, &owners)] {
        scene.spoke.delete(object).await?;
        scene.spoke.create(&with(object, json!({"metadata": {"ownerReferences": owners}}))).await?;
    }
    scene.spoke.patch(disowned, json!({"metadata": {"ownerReferences": null}})).await?;
    let gone_record = with(&owners[0], json!({"name": "gone", "uid": "1"}));
    let other_kind = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "x", "uid": "0"});
    scene
        .spoke
        .patch(
            adopted,
            json!({"metadata": {"ownerReferences": [owners[0], gone_record, other_kind]}}),
        )
        .await?;
    scene.hub.delete(&work).await?;
    scene.agent().restart().await?;
    scene.hub.wait_gone(&work).await?;
    for object in [replaced, restored, disowned] {
        scene.assert_released(object).await?;
    }
    assert!(!scene.spoke.exists(adopted).await?);
    Ok(())
}

#[tokio::test]
async fn identity_ignores_the_api_version_and_a_typo_prunes_nothing() -> Result<()> {
    let scene = Scene::start().await?;
    let (mut crd, group) = widget_crd(&["v2", "v1"]);
    scene.spoke.install_crd(&crd).await?;
    let widget =
        |name, version, kind| scene.object(&format!("{group}/{version}"), kind, name, json!({}));
    let (moved, stale) = (widget("moved", "v2", "Widget"), widget("stale", "v2", "Widget"));
    let work = scene.work(&[&widget("moved", "v1", "Widget"), &widget("stale", "v1", "Widget")]);
    scene.deliver(&work).await?;
    let uids = (scene.uid(&moved).await?, scene.uid(&stale).await?);

    scene
        .deliver_failing(&with_manifests(&work, &[&moved, &widget("stale", "v9", "Widget")]))
        .await?;
    scene
        .deliver_failing(&with_manifests(&work, &[&moved, &widget("stale", "v1", "Wigdet")]))
        .await?;
    assert_eq!((scene.uid(&moved).await?, scene.uid(&stale).await?), uids);

    // It is on record in a version that is no longer served, and still has to go.
    crd["spec"]["versions"][1]["served"] = false.into();
    scene.spoke.install_crd(&crd).await?;
    scene.remove(&work).await?;
    assert!(!scene.spoke.exists(&stale).await? && !scene.spoke.exists(&moved).await?);
    Ok(())
}

#[tokio::test]
async fn a_work_whose_crd_was_removed_can_still_be_deleted() -> Result<()> {
    let scene = Scene::start().await?;
    let (crd, group) = widget_crd(&["v1"]);
    scene.spoke.install_crd(&crd).await?;
    let work = scene.work(&[&scene.object(&format!("{group}/v1"), "Widget", "w", json!({}))]);
    scene.deliver(&work).await?;
    scene.spoke.delete(&crd).await?;
    scene.wait_saying(&work, "Applied", &["does not serve the kind Widget"]).await?;
    scene.remove(&work).await
}

#[tokio::test]
async fn an_object_whose_crd_serves_no_version_is_not_taken_for_gone() -> Result<()> {
    let scene = Scene::start().await?;
    let (crd, group) = widget_crd(&["v1"]);
    scene.spoke.install_crd(&crd).await?;
    let widget = scene.object(&format!("{group}/v1"), "Widget", "w", json!({}));
    let work = scene.work(&[&widget]);
    scene.deliver(&work).await?;
    let mut unserved = crd.clone();
    unserved["spec"]["versions"][0]["served"] = false.into();
    scene.spoke.apply(&unserved).await?;
    scene.wait_saying(&work, "Applied", &["does not serve the kind Widget"]).await?;

    scene.hub.delete(&work).await?;
    scene.wait_saying(&work, "Deleting", &["serves no version"]).await?;
    scene.spoke.install_crd(&crd).await?;
    scene.hub.wait_gone(&work).await?;
    assert!(!scene.spoke.exists(&widget).await?);
    Ok(())
}

#[tokio::test]
async fn a_kill_in_mid_apply_leaks_nothing() -> Result<()> {
    let scene = Scene::with_args(&["--kube-api-qps=10", "--kube-api-burst=1"]).await?;
    let objects: Vec<_> =
        (0..100).map(|number| scene.config_map(&format!("map-{number}"), json!({}))).collect();
    let work = scene.work(&objects.iter().collect::<Vec<_>>());
    scene.put(&work).await?;
    scene.spoke.wait_exists(&objects[2]).await?;
    scene.agent().kill()?;
    assert_eq!(scene.field(&scene.record_of(&work), "/status").await?, Value::Null);

    // The spec no longer tells of them either.
    scene.put(&with_manifests(&work, &[&scene.config_map("other", json!({}))])).await?;
    let scene = scene.with_agent(|agent| agent).await?;
    scene.hub.wait_condition(&work, "Applied", "True").await?;
    let left = scene.spoke.list("v1", "ConfigMap", &scene.namespace).await?;
    assert_eq!(left.iter().map(name).collect::<Vec<_>>(), ["other"]);
    Ok(())
}

#[tokio::test]
async fn a_record_deleted_by_hand_is_made_again_and_its_objects_stay() -> Result<()> {
    let scene = Scene::start().await?;
    let settings = scene.config_map("settings", json!({}));
    let work = scene.work(&[&settings]);
    scene.deliver(&work).await?;
    let (uid, record) = (scene.uid(&settings).await?, scene.record_of(&work));
    let old = scene.uid(&record).await?;
    scene.spoke.delete(&record).await?;
    let new = scene
        .spoke
        .wait_for(&record, "a new record", |live| live["metadata"]["uid"] != old)
        .await?;
    let live = scene
        .wait_field(&settings, "/metadata/ownerReferences/0/uid", new["metadata"]["uid"].clone())
        .await?;
    assert_eq!(live["metadata"]["uid"], uid);
    Ok(())
}
