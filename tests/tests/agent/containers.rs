//! Namespaces and CRDs, whose deletion would take other objects along.

use anyhow::Result;
use kubework_tests::{object, unique};
use serde_json::{Value, json};

use crate::scene::*;

const LEFT_BEHIND: &str = "/metadata/annotations/kubework.dev~1left-behind";

/// A Namespace, and a ConfigMap in it.
fn namespace_with_tenant() -> (Value, Value) {
    let namespace = object("v1", "Namespace", "", &unique("shared"));
    let tenant = object("v1", "ConfigMap", name(&namespace), "a");
    (namespace, tenant)
}

/// Without a namespace controller, a Namespace that is deleted never finishes.
async fn wait_terminating(scene: &Scene, namespace: &Value) -> Result<()> {
    scene.wait_field(namespace, "/status/phase", json!("Terminating")).await.map(drop)
}

#[tokio::test]
async fn a_namespace_or_crd_stays_while_it_holds_something_that_must() -> Result<()> {
    let scene = Scene::start().await?;
    let namespaces =
        ["orphan", "tenant", "empty"].map(|name| object("v1", "Namespace", "", &unique(name)));
    let inside = |namespace: &Value| object("v1", "ConfigMap", name(namespace), "a");
    let (crd, group) = widget_crd(&["v1"]);
    let widget = scene.object(&format!("{group}/v1"), "Widget", "w", json!({}));
    let [for_orphan, for_tenant, empty] = &namespaces;
    let orphan = inside(for_orphan);
    let work = orphaning(
        &scene.work(&[for_orphan, for_tenant, empty, &crd, &orphan, &inside(empty)]),
        &[&orphan],
    );
    scene.deliver(&work).await?;
    scene.deliver(&scene.work(&[&inside(for_tenant), &widget])).await?;

    scene.hub.delete(&work).await?;
    // Without a namespace controller, the one that is deleted never finishes.
    scene
        .wait_saying(
            &work,
            "Deleting",
            &["waiting for 1 object", name(empty), "finalizers: kubernetes"],
        )
        .await?;
    for container in [for_orphan, for_tenant, &crd] {
        scene.assert_released(container).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_namespace_is_not_pruned_from_under_the_works_own_objects() -> Result<()> {
    let scene = Scene::start().await?;
    let namespace = object("v1", "Namespace", "", &unique("own"));
    let inside = object("v1", "ConfigMap", name(&namespace), "a");
    let work = scene.work(&[&namespace, &inside]);
    scene.deliver(&work).await?;
    scene.deliver(&with_manifests(&work, &[&inside])).await?;
    scene.assert_released(&namespace).await
}

#[tokio::test]
async fn an_orphan_keeps_its_namespace_and_crd_after_its_work_has_gone() -> Result<()> {
    let scene = Scene::start().await?;
    let ((namespace, _), (crd, group)) = (namespace_with_tenant(), widget_crd(&["v1"]));
    let widget = object(&format!("{group}/v1"), "Widget", name(&namespace), "w");
    let (platform, app) = (scene.work(&[&namespace, &crd]), orphaning_all(&scene.work(&[&widget])));
    scene.deliver(&platform).await?;
    scene.deliver(&app).await?;
    scene.remove(&app).await?;

    // The containers' own work leaves the list alone, and so does the work that they move to.
    let labelled = with(&namespace, json!({"metadata": {"labels": {"edited": "yes"}}}));
    scene.deliver(&with_manifests(&platform, &[&labelled, &crd])).await?;
    let successor = scene.work(&[&labelled, &crd]);
    scene.deliver(&successor).await?;
    scene.remove(&platform).await?;
    scene.remove(&successor).await?;
    for kept in [&namespace, &crd, &widget] {
        scene.assert_released(kept).await?;
    }
    Ok(())
}

#[tokio::test]
async fn an_orphan_keeps_its_own_works_namespace_after_its_rule_has_gone() -> Result<()> {
    let scene = Scene::start().await?;
    let (namespace, orphan) = namespace_with_tenant();
    let work = scene.work(&[&namespace, &orphan]);
    scene.deliver(&work).await?;
    let without = with_manifests(&work, &[&namespace]);
    scene.deliver(&orphaning(&without, &[&orphan])).await?;
    scene.wait_recorded(&work, &[name(&namespace)]).await?;
    scene.deliver(&without).await?;
    scene.remove(&work).await?;
    scene.assert_released(&namespace).await
}

#[tokio::test]
async fn a_namespace_that_was_kept_for_an_orphan_outlasts_a_work_that_adopts_it() -> Result<()> {
    let scene = Scene::start().await?;
    let (namespace, orphan) = namespace_with_tenant();
    let labelled = with(&namespace, json!({"metadata": {"labels": {"edited": "yes"}}}));
    for work in
        [orphaning(&scene.work(&[&namespace, &orphan]), &[&orphan]), scene.work(&[&labelled])]
    {
        scene.deliver(&work).await?;
        scene.remove(&work).await?;
    }
    scene.assert_released(&namespace).await
}

#[tokio::test]
async fn a_reader_that_is_being_deleted_keeps_no_namespace() -> Result<()> {
    let scene = Scene::start().await?;
    let (namespace, read) = namespace_with_tenant();
    let platform = scene.work(&[&namespace]);
    scene.deliver(&platform).await?;
    scene.spoke.create(&read).await?;
    let held = json!({"metadata": {"finalizers": ["example.com/hold"]}});
    let reader = with(&with_strategy(&scene.work(&[&read]), &read, "ReadOnly"), held);
    scene.deliver(&reader).await?;
    scene.hub.delete(&reader).await?;
    scene.hub.delete(&platform).await?;
    wait_terminating(&scene, &namespace).await
}

#[tokio::test]
async fn an_object_that_someone_makes_anew_keeps_no_namespace() -> Result<()> {
    let scene = Scene::start().await?;
    let (namespace, remade) = namespace_with_tenant();
    let hold = json!({"metadata": {"finalizers": ["example.com/hold"]}});
    let slow = with(&scene.config_map("slow", json!({})), hold);
    let (platform, app) = (scene.work(&[&namespace]), scene.work(&[&remade, &slow]));
    scene.deliver(&platform).await?;
    scene.deliver(&app).await?;
    scene.hub.delete(&app).await?;
    scene.spoke.wait_gone(&remade).await?;
    scene.spoke.create(&remade).await?;
    scene.spoke.patch(&slow, json!({"metadata": {"finalizers": null}})).await?;
    scene.hub.wait_gone(&app).await?;
    scene.hub.delete(&platform).await?;
    wait_terminating(&scene, &namespace).await
}

#[tokio::test]
async fn an_orphan_that_can_no_longer_be_read_keeps_its_crd_and_holds_nothing_up() -> Result<()> {
    let scene = Scene::start().await?;
    let (mut crd, group) = widget_crd(&["v1"]);
    let widget = scene.object(&format!("{group}/v1"), "Widget", "w", json!({}));
    let (platform, app) = (scene.work(&[&crd]), orphaning_all(&scene.work(&[&widget])));
    scene.deliver(&platform).await?;
    scene.deliver(&app).await?;
    scene.remove(&app).await?;
    crd["spec"]["versions"][0]["served"] = false.into();
    scene.deliver(&with_manifests(&platform, &[&crd])).await?;
    scene.remove(&platform).await?;
    scene.assert_released(&crd).await
}

#[tokio::test]
async fn a_works_own_crd_goes_even_if_it_serves_no_version() -> Result<()> {
    let scene = Scene::start().await?;
    let (mut crd, group) = widget_crd(&["v1"]);
    let widget = scene.object(&format!("{group}/v1"), "Widget", "w", json!({}));
    let work = scene.work(&[&crd, &widget]);
    scene.deliver(&work).await?;
    crd["spec"]["versions"][0]["served"] = false.into();
    scene.put(&with_manifests(&work, &[&crd, &widget])).await?;
    scene.wait_saying(&work, "Applied", &["does not serve the kind Widget"]).await?;
    scene.remove(&work).await?;
    assert!(!scene.spoke.exists(&crd).await?);
    Ok(())
}

#[tokio::test]
async fn a_manifest_that_is_dropped_and_orphaned_keeps_a_namespace_that_goes_with_that()
-> Result<()> {
    let scene = Scene::start().await?;
    let (namespace, orphan) = namespace_with_tenant();
    let (platform, app) = (scene.work(&[&namespace]), scene.work(&[&orphan]));
    scene.deliver(&platform).await?;
    scene.deliver(&app).await?;
    // Suspended, the app stays where it is between its edit and its reconcile.
    let edit = orphaning(&with_manifests(&app, &[&scene.config_map("b", json!({}))]), &[&orphan]);
    scene.put(&with_option(&edit, "suspend", "true")).await?;
    scene.remove(&platform).await?;
    scene.assert_released(&namespace).await
}

#[tokio::test]
async fn an_eviction_takes_no_namespace_from_under_another_works_orphan() -> Result<()> {
    let scene = Scene::start().await?;
    let [(kept, orphan), (evicted, owned)] = [(); 2].map(|()| namespace_with_tenant());
    let works =
        [scene.work(&[&kept, &evicted]), orphaning(&scene.work(&[&orphan, &owned]), &[&orphan])];
    for work in &works {
        scene.deliver(work).await?;
    }
    for work in &works {
        scene.vanish(work).await?;
    }
    let grace = "--appliedmanifestwork-eviction-grace-period=1s";
    let scene = scene.with_agent(|agent| agent.args([grace])).await?;
    wait_terminating(&scene, &evicted).await?;
    scene.assert_released(&kept).await
}

#[tokio::test]
async fn what_has_gone_was_taken_on_was_only_read_or_lies_elsewhere_keeps_no_namespace()
-> Result<()> {
    let scene = Scene::start().await?;
    let (namespace, gone) = namespace_with_tenant();
    let [taken_on, read] =
        ["taken-on", "read"].map(|id| object("v1", "ConfigMap", name(&namespace), id));
    let platform = scene.work(&[&namespace]);
    scene.deliver(&platform).await?;
    scene.spoke.create(&read).await?;
    let app = orphaning_all(&scene.work(&[&gone, &taken_on, &read]));
    scene.deliver(&with_strategy(&app, &read, "ReadOnly")).await?;
    scene.remove(&app).await?;
    let left = ["a", "taken-on"].map(|id| format!("/v1/configmaps/{}/{id}", name(&namespace)));
    assert_eq!(scene.field(&namespace, LEFT_BEHIND).await?, json!(left).to_string());

    scene.spoke.delete(&gone).await?;
    scene.deliver(&with_manifests(&platform, &[&namespace, &taken_on])).await?;
    let role =
        object("rbac.authorization.k8s.io/v1", "ClusterRole", name(&namespace), &unique("r"));
    scene.deliver(&scene.work(&[&role])).await?;
    scene.hub.delete(&platform).await?;
    wait_terminating(&scene, &namespace).await
}
