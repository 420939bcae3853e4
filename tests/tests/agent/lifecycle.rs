//! A work from its creation to its deletion: identity, status, order and bad input.

use anyhow::Result;
use kubework_tests::{condition, object, unique};
use serde_json::{Value, json};

use crate::scene::*;

#[tokio::test]
async fn a_work_is_applied_recorded_pruned_and_deleted() -> Result<()> {
    let scene = Scene::start().await?;
    let (web, settings) =
        (scene.deployment("web"), scene.config_map("settings", json!({"a": "1"})));
    let work =
        with(&scene.work(&[&web, &settings]), json!({"metadata": {"labels": {"team": "shop"}}}));
    let live = scene.deliver(&work).await?;

    assert_eq!(
        live["metadata"]["finalizers"],
        json!(["cluster.open-cluster-management.io/manifest-work-cleanup"])
    );
    // Whoever applies the work must still own its fields once status has been written.
    assert!(live["metadata"]["managedFields"].to_string().contains(r#""f:team""#));
    assert_eq!(verdict(&live, "Applied"), "True AppliedManifestWorkComplete");
    assert_eq!(verdict(&live, "Available"), "True ResourcesAvailable");
    let meta = json!({"ordinal": 0, "group": "apps", "version": "v1", "kind": "Deployment",
                      "resource": "deployments", "namespace": scene.namespace, "name": "web"});
    assert_eq!(manifest_status(&live, 0)["resourceMeta"], meta);
    let conditions = items(&manifest_status(&live, 1)["conditions"]);
    let verdicts: Vec<_> = conditions
        .iter()
        .map(|c| [&c["type"], &c["status"], &c["reason"]].map(text).join(" "))
        .collect();
    let expected = [
        "Applied True AppliedManifestComplete",
        "Available True ResourceAvailable",
        "StatusFeedbackSynced True NoStatusFeedbackSynced",
    ];
    assert_eq!(verdicts, expected);

    let record = scene.wait_recorded(&work, &["settings", "web"]).await?;
    let spec = json!({"hubHash": kubework_api::hub_hash(&scene.hub.url()), "agentID": scene.cluster, "manifestWorkName": name(&work)});
    assert_eq!(record["spec"], spec);
    assert_eq!(record["metadata"]["labels"], json!({"team": "shop"}));
    assert_eq!(
        record["metadata"]["finalizers"],
        json!(["cluster.open-cluster-management.io/applied-manifest-work-cleanup"])
    );
    let applied = scene.spoke.get(&settings).await?;
    assert_eq!(record["status"]["appliedResources"][0]["uid"], applied["metadata"]["uid"]);
    let owner = json!({"apiVersion": "work.open-cluster-management.io/v1", "kind": "AppliedManifestWork",
                       "name": name(&record), "uid": record["metadata"]["uid"]});
    assert_eq!(applied["metadata"]["ownerReferences"], json!([owner]));
    assert_eq!(applied["metadata"]["managedFields"][0]["manager"], "work-agent");
    assert_eq!(
        [&applied["metadata"]["labels"], &applied["metadata"]["annotations"]],
        [&Value::Null; 2]
    );

    let edited = with(&settings, json!({"data": {"a": "2"}}));
    let live = scene
        .deliver(&with(
            &with_manifests(&work, &[&edited]),
            json!({"metadata": {"labels": {"team": "cart"}}}),
        ))
        .await?;
    assert_eq!(scene.field(&settings, "/data/a").await?, "2");
    assert!(!scene.spoke.exists(&web).await?);
    assert_eq!(
        scene.wait_recorded(&work, &["settings"]).await?["metadata"]["labels"]["team"],
        "cart"
    );
    let moved = &manifest_status(&live, 0)["conditions"][2];
    assert_eq!((text(&moved["type"]), &moved["observedGeneration"]), ("Applied", &json!(2)));

    scene.remove(&work).await?;
    assert!(!scene.spoke.exists(&settings).await? && !scene.spoke.exists(&record).await?);
    Ok(())
}

#[tokio::test]
async fn writes_follow_the_order_of_kinds_after_the_finalizer_and_the_record() -> Result<()> {
    let scene = Scene::start().await?;
    let namespace = unique("new");
    let inside = |manifest: Value| with(&manifest, json!({"metadata": {"namespace": namespace}}));
    let manifests = [
        inside(scene.object("coordination.k8s.io/v1", "Lease", "a", json!({}))),
        inside(scene.deployment("a")),
        inside(scene.object("v1", "Service", "a", json!({"spec": {"ports": [{"port": 80}]}}))),
        inside(scene.config_map("a", json!({"a": "1"}))),
        inside(scene.object("v1", "ServiceAccount", "a", json!({}))),
        inside(scene.object("rbac.authorization.k8s.io/v1", "Role", "a", json!({}))),
        object("v1", "Namespace", "stray", &namespace),
    ];
    let live = scene.deliver(&scene.work(&manifests.each_ref())).await?;
    assert_eq!(manifest_status(&live, 6)["resourceMeta"]["namespace"], "");

    scene.settle(1).await?;
    let written: Vec<_> =
        scene.requests()?.into_iter().filter(|r| r.is_write()).map(|r| r.resource).collect();
    let on_hub = ["manifestworks", "manifestworks/status"];
    let on_spoke = [
        "appliedmanifestworks",
        "namespaces",
        "roles",
        "serviceaccounts",
        "configmaps",
        "services",
        "deployments",
        "leases",
        "appliedmanifestworks/status",
    ];
    assert_eq!(written, [&on_hub[..], &on_spoke[..]].concat());
    Ok(())
}

#[tokio::test]
async fn a_crd_and_its_resource_converge_in_one_go() -> Result<()> {
    let scene = Scene::start().await?;
    let (crd, group) = widget_crd(&["v1"]);
    let big = 9_007_199_254_740_993_i64;
    let widget = scene.object(
        &format!("{group}/v1"),
        "Widget",
        "w",
        json!({"spec": {"id": big, "min": i64::MIN + 1}}),
    );
    let work = scene.work(&[&widget, &crd]);
    scene.deliver(&work).await?;
    assert_eq!(scene.field(&widget, "/spec").await?, json!({"id": big, "min": i64::MIN + 1}));
    scene.remove(&work).await?;
    assert!(!scene.spoke.exists(&crd).await?);
    Ok(())
}

#[tokio::test]
async fn an_unknown_kind_fails_alone_and_is_picked_up_when_it_appears() -> Result<()> {
    let scene = Scene::start().await?;
    let (crd, group) = widget_crd(&["v1"]);
    let widget = scene.object(&format!("{group}/v1"), "Widget", "app", json!({}));
    let (old, new) = (scene.config_map("app", json!({})), scene.config_map("new", json!({})));
    let work = scene.work(&[&widget, &old]);
    let live = scene.deliver_failing(&work).await?;
    assert_eq!(verdict(&live, "Available"), "Unknown ResourcesStatusUnknown");
    assert_eq!(verdict(manifest_status(&live, 0), "Available"), "Unknown IncompleteResourceMeta");
    assert!(
        message(manifest_status(&live, 0), "Applied").contains("does not serve the kind Widget")
    );

    scene.put(&with_manifests(&work, &[&widget, &new])).await?;
    scene.wait_recorded(&work, &["new"]).await?;
    assert!(!scene.spoke.exists(&old).await?);

    scene.spoke.install_crd(&crd).await?;
    scene.hub.wait_condition(&work, "Applied", "True").await?;
    scene.remove(&work).await?;
    assert!(!scene.spoke.exists(&widget).await? && !scene.spoke.exists(&new).await?);
    Ok(())
}

#[tokio::test]
async fn each_bad_manifest_fails_alone_with_its_cause() -> Result<()> {
    let scene = Scene::start().await?;
    let good = scene.config_map("good", json!({"a": "last"}));
    let cases = [
        (object("v1", "ConfigMap", "", "homeless"), "needs a metadata.namespace"),
        (
            with(&good, json!({"metadata": {"name": null}})),
            "needs an apiVersion, a kind and a metadata.name",
        ),
        (scene.config_map("numeric", json!({"a": 1})), "cannot unmarshal number"),
        (object("v1", "ConfigMap", "no-such-namespace", "a"), "\"no-such-namespace\" not found"),
        (
            with_option(&scene.config_map("phased", json!({})), "phase", "x"),
            "must be a whole number",
        ),
        (scene.config_map("good", json!({"a": "first"})), "manifest 6 names the same object"),
    ];
    let manifests: Vec<&Value> =
        cases.iter().map(|(manifest, _)| manifest).chain([&good]).collect();
    let live = scene.deliver_failing(&scene.work(&manifests)).await?;
    assert_eq!(verdict(&live, "Applied"), "False AppliedManifestWorkFailed");
    for (ordinal, (_, cause)) in cases.iter().enumerate() {
        let status = manifest_status(&live, ordinal);
        assert_eq!(verdict(status, "Applied"), "False AppliedManifestFailed");
        assert!(message(status, "Applied").contains(cause), "{status}");
    }
    assert_eq!(verdict(manifest_status(&live, 2), "Available"), "False ResourceNotAvailable");
    assert_eq!(scene.field(&good, "/data/a").await?, "last");
    Ok(())
}

#[tokio::test]
async fn a_corrected_spec_does_not_wait_for_the_back_off() -> Result<()> {
    let scene = Scene::start().await?;
    let web = scene.deployment("web");
    let work = scene.work(&[&with(&web, json!({"spec": {"replicas": -1}}))]);
    scene.deliver_failing(&work).await?;
    scene.wait_event("WriteFailed", "spec.replicas").await?;
    scene.put(&with_manifests(&work, &[&web])).await?;
    let is_second = |live: &Value| condition(live, "Applied")["observedGeneration"] == 2;
    let first_word = scene.hub.wait_for(&work, "a status for the correction", is_second).await?;
    assert_eq!(condition(&first_word, "Applied")["status"], "True");
    Ok(())
}

#[tokio::test]
async fn secret_values_reach_no_status_event_or_log() -> Result<()> {
    let scene = Scene::with_args(&["--log-level=debug"]).await?;
    let secret = |name, fields| scene.object("v1", "Secret", name, fields);
    let good = secret("good", json!({"stringData": {"password": "hunter2"}}));
    let bad = [
        secret("numeric", json!({"data": {"pin": 86_753_091}})),
        secret(
            "docker",
            json!({"type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": "hunter2"}}),
        ),
        secret("plain", json!({"data": {"password": "hunter2!"}})),
    ];
    let rule = json!({"type": "CEL", "condition": "Odd", "celExpressions": ["object.data.password + 1 > 0"]});
    let work = with_config(
        &scene.work(&[&good, &bad[0], &bad[1], &bad[2]]),
        &good,
        json!({"conditionRules": [rule]}),
    );
    scene.deliver_failing(&work).await?;
    scene
        .spoke
        .patch_as("kubectl-edit", &good, json!({"stringData": {"password": "swordfish"}}))
        .await?;
    scene.wait_event("DriftRepaired", ".data.password changed by kubectl-edit").await?;

    let status = &scene.hub.get(&work).await?["status"];
    let record = scene.spoke.get(&scene.record_of(&work)).await?;
    let said = format!("{status} {record} {:?} {}", scene.events().await?, scene.agent().log());
    for value in ["hunter2", "aHVudGVyMg", "swordfish", "c3dvcmRmaXNo", "86753091"] {
        assert!(!said.contains(value), "{value} is in {said}");
    }
    Ok(())
}

#[tokio::test]
async fn names_with_url_characters_stay_names() -> Result<()> {
    let scene = Scene::start().await?;
    let role = scene.object("rbac.authorization.k8s.io/v1", "Role", "a b:c?d=#e", json!({}));
    let work = scene.work(&[&role]);
    scene.deliver(&work).await?;
    scene
        .deliver(&with_manifests(
            &work,
            &[&with(&role, json!({"metadata": {"labels": {"v": "2"}}}))],
        ))
        .await?;
    let roles = || scene.spoke.list("rbac.authorization.k8s.io/v1", "Role", &scene.namespace);
    assert_eq!(roles().await?[0]["metadata"]["labels"]["v"], "2");
    scene.remove(&work).await?;
    assert!(roles().await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn an_undecodable_work_loses_nothing_and_stops_no_other() -> Result<()> {
    // A hub whose CRD is newer than the agent, and knows another strategy.
    let scene = Scene::without_agent().await?;
    let hub = scene.plane.another_cluster().await?;
    let crd = serde_json::to_string(&kubework_api::crd::manifest_work())?;
    hub.install_crd(&serde_json::from_str(
        &crd.replace(r#""CreateOnly","#, r#""CreateOnly","Future","#),
    )?)
    .await?;
    hub.create(&object("v1", "Namespace", "", &scene.cluster)).await?;
    let scene = scene.with_agent(|agent| agent.hub_kubeconfig(hub.kubeconfig())).await?;
    let (first, second) =
        (scene.config_map("first", json!({})), scene.config_map("second", json!({})));
    let work = scene.work(&[&first]);
    hub.apply(&work).await?;
    hub.wait_condition(&work, "Applied", "True").await?;

    hub.apply(&with_strategy(&work, &first, "Future")).await?;
    let live = hub.wait_condition(&work, "Applied", "False").await?;
    assert!(message(&live, "Applied").contains("unknown variant `Future`"), "{live}");
    let empty = hub.create(&with(&scene.work(&[]), json!({"spec": null}))).await?;
    let other = hub.apply(&scene.work(&[&second])).await?;
    scene.agent().restart().await?;
    hub.wait_condition(&other, "Applied", "True").await?;
    hub.wait_condition(&empty, "Applied", "True").await?;

    hub.delete(&work).await?;
    let live = hub.wait_condition(&work, "Deleting", "True").await?;
    assert!(message(&live, "Deleting").contains("cannot be decoded"), "{live}");
    assert!(scene.spoke.exists(&first).await?);
    hub.apply(&work).await?;
    hub.wait_gone(&work).await?;
    assert!(!scene.spoke.exists(&first).await?);
    Ok(())
}

#[tokio::test]
async fn a_label_that_the_spoke_puts_on_a_record_is_left_alone() -> Result<()> {
    let scene = Scene::start().await?;
    let work = scene.work(&[&scene.config_map("settings", json!({}))]);
    scene.deliver(&work).await?;
    let labelled = scene
        .patch_in_sight(&scene.record_of(&work), json!({"metadata": {"labels": {"injected": "x"}}}))
        .await?;
    scene.stays_as(&labelled).await
}

#[tokio::test]
async fn a_work_that_is_made_again_at_once_is_applied_again() -> Result<()> {
    let scene = Scene::start().await?;
    let work = scene.work(&[&scene.config_map("settings", json!({}))]);
    for _ in 0..5 {
        scene.deliver(&work).await?;
        scene.remove(&work).await?;
    }
    assert!(scene.spoke.list("v1", "ConfigMap", &scene.namespace).await?.is_empty());
    Ok(())
}
