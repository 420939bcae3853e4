//! Objects that must go, and deletions that must end.

use anyhow::Context;
use futures::future::try_join_all;
use kubework_tests::{api_status, condition, eventually};

use super::*;

const DEFERRED: &str = "/metadata/annotations/kubework.dev~1deletion-deferred";

#[tokio::test]
async fn what_the_cluster_made_keeps_no_namespace() -> Result<()> {
    let scene = start().await?;
    let namespaces = [(); 2].map(|()| new_namespace());
    let [found, read] =
        namespaces.each_ref().map(|it| object("v1", "ServiceAccount", name(it), "default"));
    let work = with_option(&scene.work(&namespaces.each_ref()), "adopt", "keep");
    scene.deliver(&work).await?;
    scene.spoke.wait_exists(&found).await?;
    let manifests = [&namespaces[0], &namespaces[1], &with_option(&found, "phase", "1"), &read];
    scene.deliver(&with_strategy(&with_manifests(&work, &manifests), &read, "ReadOnly")).await?;

    let preview = scene.dry_run(&[&work]).await?;
    scene.remove(&work).await?;
    for namespace in &namespaces {
        assert!(!scene.spoke.exists(namespace).await?);
        assert!(preview.contains(&format!("namespace/{} would be deleted", name(namespace))));
    }
    Ok(())
}

#[tokio::test]
async fn a_read_only_object_keeps_its_own_works_namespace_and_both_preview_and_status_say_so()
-> Result<()> {
    let scene = start().await?;
    let namespace = new_namespace();
    let read = config_map_in(&namespace, "read");
    // The finalizer keeps the work's last status in sight.
    let work = with_finalizer(&scene.work(&[&namespace]));
    scene.deliver(&work).await?;
    let first = scene.spoke.create(&read).await?;
    let reading = with_strategy(&with_manifests(&work, &[&namespace, &read]), &read, "ReadOnly");
    scene.deliver(&reading).await?;

    let preview = scene.dry_run(&[&work]).await?;
    scene.hub.delete(&work).await?;
    scene.assert_released(&namespace).await?;
    scene.assert_intact(&first).await?;
    assert_says(&preview, &namespace, "kept (it holds the read-only")?;
    scene.wait_saying(&work, "Retained", &[name(&namespace), "read-only", "/read"]).await.map(drop)
}

#[tokio::test]
async fn status_says_what_kept_a_namespace_from_being_pruned() -> Result<()> {
    let scene = start().await?;
    let (namespace, rest) = (new_namespace(), scene.config_map("rest", json!({})));
    let orphan = config_map_in(&namespace, "orphan");
    let work = orphaning(&scene.work(&[&namespace, &orphan, &rest]), &[&orphan]);
    scene.deliver(&work).await?;
    scene.deliver(&with_manifests(&work, &[&rest])).await?;
    scene.assert_released(&namespace).await?;
    scene.wait_saying(&work, "Retained", &[name(&namespace), "orphaned", "/orphan"]).await.map(drop)
}

/// As an add-on's health work does when the add-on moves to another namespace.
#[tokio::test]
async fn dropping_a_read_only_manifest_leaves_no_mark_on_another_works_namespace() -> Result<()> {
    let scene = start().await?;
    let (namespace, rest) = (new_namespace(), scene.config_map("rest", json!({})));
    let lease = object("coordination.k8s.io/v1", "Lease", name(&namespace), "health");
    let (owner, reader) = (scene.work(&[&namespace]), scene.work(&[&lease, &rest]));
    scene.deliver(&owner).await?;
    scene.spoke.create(&lease).await?;
    scene.deliver(&with_strategy(&reader, &lease, "ReadOnly")).await?;

    scene.deliver(&with_manifests(&reader, &[&rest])).await?;
    scene.wait_recorded(&reader, &["rest"]).await?;
    assert_eq!(scene.field(&namespace, "/metadata/annotations").await?, Value::Null);
    scene.remove(&owner).await?;
    assert!(!scene.spoke.exists(&namespace).await?);
    Ok(())
}

#[tokio::test]
async fn a_namespace_goes_with_the_last_work_that_uses_it_however_much_later() -> Result<()> {
    let scene = start().await?;
    let namespace = new_namespace();
    let owner = scene.work(&[&namespace]);
    let tenants = ["a", "b"].map(|id| scene.work(&[&config_map_in(&namespace, id)]));
    for work in [&owner].into_iter().chain(&tenants) {
        scene.deliver(work).await?;
    }
    let preview = scene.dry_run(&[&owner]).await?;
    scene.remove(&owner).await?;
    assert_eq!(scene.field(&namespace, DEFERRED).await?, name(&owner));
    assert_says(&preview, &namespace, "is deleted once no work uses it")?;

    // The one that has the deletion goes first, and so has to pass it on.
    let next = eventually("a work to say that it has the deletion", || async {
        let works = try_join_all(tenants.iter().map(|work| scene.hub.get(work))).await?;
        let says_so = |work| message(work, "DeletionDeferred").contains(name(&namespace));
        works.iter().position(says_so).context("none does")
    })
    .await?;
    let (first, last) = (&tenants[next], &tenants[1 - next]);
    scene.remove(first).await?;
    scene.wait_saying(last, "DeletionDeferred", &[name(&namespace)]).await?;
    scene.assert_released(&namespace).await?;

    scene.agent().restart().await?;
    let outcome = scene.plugin(&["delete", name(last)]).run().await?;
    assert!(outcome.code == 0 && outcome.stderr.contains("outlived its own work"), "{outcome}");
    assert!(!scene.spoke.exists(&namespace).await?);
    Ok(())
}

#[tokio::test]
async fn a_namespace_goes_with_many_works_that_one_command_deletes() -> Result<()> {
    let scene = start().await?;
    let namespace = new_namespace();
    let labelled = |work| with(&work, json!({"metadata": {"labels": {"team": "web"}}}));
    // Its name sorts first, so that it is the first to be deleted.
    let owner = with(&scene.work(&[&namespace]), json!({"metadata": {"name": unique("base")}}));
    scene.deliver(&labelled(owner)).await?;
    for at in 0..size(20, 200) {
        let tenant = scene.work(&[&config_map_in(&namespace, &format!("c{at}"))]);
        scene.deliver(&labelled(tenant)).await?;
    }
    scene.plugin(&["delete", "-l", "team=web"]).succeeds().await?;
    assert!(!scene.spoke.exists(&namespace).await?);
    Ok(())
}

/// Does an operator's part, which it can only while it and its account exist.
async fn finalize(scene: &Scene, resource: &Value, needs: &[Value]) -> Result<()> {
    let is_going = |live: &Value| live["metadata"]["deletionTimestamp"].is_string();
    scene.spoke.wait_for(resource, "be deleted", is_going).await?;
    scene.settle(1).await?;
    for needed in needs {
        scene.assert_intact(needed).await.context("the operator went first")?;
    }
    scene.spoke.patch(resource, json!({"metadata": {"finalizers": null}})).await.map(drop)
}

#[tokio::test]
async fn a_custom_resource_is_gone_before_its_operator_goes() -> Result<()> {
    let scene = start().await?;
    let ((crd, group), operator) = (widget_crd(&["v1"]), scene.deployment("operator"));
    let account = scene.object("v1", "ServiceAccount", "operator", json!({}));
    let widget = with_finalizer(&scene.object(&format!("{group}/v1"), "Widget", "w", json!({})));
    let work = scene.work(&[&widget, &crd, &account, &operator]);
    scene.deliver(&work).await?;
    let needs = try_join_all([&crd, &account, &operator].map(|it| scene.spoke.get(it))).await?;

    scene.hub.delete(&work).await?;
    finalize(&scene, &widget, &needs).await?;
    scene.hub.wait_gone(&work).await?;
    for object in &needs {
        assert!(!scene.spoke.exists(object).await?, "{} is left", name(object));
    }
    Ok(())
}

#[tokio::test]
async fn works_that_are_deleted_together_go_against_their_dependencies() -> Result<()> {
    let scene = start().await?;
    let operator = scene.config_map("operator", json!({}));
    let resource = with_finalizer(&scene.config_map("resource", json!({})));
    let base = scene.work(&[&operator]);
    let app = with_option(&scene.work(&[&resource]), "depends-on", name(&base));
    scene.deliver(&base).await?;
    scene.deliver(&app).await?;
    let needs = [scene.spoke.get(&operator).await?];

    scene.plugin(&["delete", "--wait=false", name(&base), name(&app)]).succeeds().await?;
    finalize(&scene, &resource, &needs).await?;
    scene.hub.wait_gone(&base).await?;
    assert!(!scene.spoke.exists(&operator).await?);
    Ok(())
}

#[tokio::test]
async fn what_the_api_server_refuses_to_delete_is_released() -> Result<()> {
    let scene = start().await?;
    let [default, system, public] =
        ["default", "kube-system", "kube-public"].map(|name| object("v1", "Namespace", "", name));
    let class = object("scheduling.k8s.io/v1", "PriorityClass", "", "system-node-critical");
    let class = with(&class, json!({"value": 2_000_001_000}));
    let label = json!({"metadata": {"labels": {&scene.cluster: "yes"}}});
    let objects = [default, system, public, class].map(|it| with(&it, label.clone()));
    for object in &objects {
        let refusal = scene.spoke.delete(object).await.expect_err("it is protected");
        assert_eq!(api_status(&refusal).map(|status| status.code), Some(403), "{refusal:#}");
    }

    let work = scene.work(&objects.each_ref());
    scene.deliver(&work).await?;
    let [pruned, rest @ ..] = objects.each_ref();
    let without = with_manifests(&work, &rest);
    assert_says(&scene.diff(&without).await?, pruned, "release")?;
    scene.put(&without).await?;
    scene.hub.wait_condition(&work, "Ready", "True").await?;
    let preview = scene.dry_run(&[&work]).await?;
    scene.remove(&work).await?;
    for object in &objects {
        scene.assert_released(object).await?;
    }
    rest.iter().try_for_each(|it| assert_says(&preview, it, "kept (it is part of the cluster)"))
}

#[tokio::test]
async fn works_that_race_for_one_namespace_never_report_an_error() -> Result<()> {
    let scene = start().await?;
    let namespace = new_namespace();
    let works = Vec::from_iter((0..size(30, 80)).map(|_| scene.work(&[&namespace])));
    let stored = try_join_all(works.iter().map(|work| scene.put(work))).await?;
    for work in &works {
        scene.hub.wait_condition(work, "Ready", "True").await?;
    }
    scene.wait_owners(&namespace, &Vec::from_iter(&works)).await?;

    // A watch from the first work's creation replays every status since.
    let versions = stored.iter().map(|work| text(&work["metadata"]["resourceVersion"]).parse());
    let since = versions.collect::<Result<Vec<u64>, _>>()?.into_iter().min().unwrap_or_default();
    let path = format!(
        "/apis/work.open-cluster-management.io/v1/namespaces/{}/manifestworks",
        scene.cluster
    );
    let query = format!("watch=true&resourceVersion={since}&timeoutSeconds=2");
    let history = scene.hub.get_text(&format!("{path}?{query}")).await?;
    let events = history.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    assert!(events.len() >= works.len(), "{history}");
    let ready = events.iter().map(|event| condition(&event["object"], "Ready"));
    assert_eq!(Vec::from_iter(ready.filter(|it| it["reason"] == "Error")), [&Value::Null; 0]);
    Ok(())
}
