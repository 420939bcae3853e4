//! The Update, CreateOnly and ReadOnly strategies, and the repair of drift.

use anyhow::{Result, ensure};
use kubework_tests::{condition, eventually, object, unique};
use serde_json::{Value, json};

use crate::scene::*;

const POD: &str = "/spec/template/spec";

#[tokio::test]
async fn an_edit_or_deletion_on_the_spoke_is_undone_without_a_poll() -> Result<()> {
    let scene = Scene::with_args(&["--status-sync-interval=24h"]).await?;
    let (settings, web) =
        (scene.config_map("settings", json!({"a": "1"})), scene.deployment("web"));
    let work = scene.work(&[&settings, &web]);
    scene.deliver(&work).await?;

    scene.spoke.patch_as("operator", &settings, json!({"data": {"a": "2"}})).await?;
    scene.wait_field(&settings, "/data/a", json!("1")).await?;
    scene.wait_event("DriftRepaired", "had .data.a changed by operator").await?;
    scene.spoke.patch(&web, json!({"metadata": {"ownerReferences": null}})).await?;
    scene.wait_owners(&web, &[&work]).await?;
    scene.spoke.delete(&web).await?;
    let again = scene.spoke.wait_exists(&web).await?;
    let has_new_uid =
        |record: &Value| record["status"]["appliedResources"][1]["uid"] == again["metadata"]["uid"];
    scene.spoke.wait_for(&scene.record_of(&work), "the new UID", has_new_uid).await?;
    assert_eq!(scene.metric("drift_repairs_total").await?, 2);
    Ok(())
}

#[tokio::test]
async fn dropped_fields_go_and_what_others_added_stays() -> Result<()> {
    let scene = Scene::start().await?;
    let containers = |list: Value| json!({"spec": {"template": {"spec": {"containers": list}}}});
    let app = json!({"name": "app", "image": "app:1"});
    let rich = with(
        &app,
        json!({"env": [{"name": "A", "value": "1"}], "livenessProbe": {"tcpSocket": {"port": 80}}}),
    );
    let plain =
        with(&scene.deployment("web"), json!({"metadata": {"finalizers": ["example.com/stated"]}}));
    let web = with(
        &with(&plain, containers(json!([rich, {"name": "old", "image": "old:1"}]))),
        json!({"metadata": {"labels": {"dropped": "x"}}, "spec": {"minReadySeconds": 5}}),
    );
    let work = scene.work(&[&web]);
    scene.deliver(&work).await?;
    assert_eq!(scene.field(&web, "/metadata/finalizers").await?, json!(["example.com/stated"]));

    let foreign_owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "x", "uid": "0"});
    scene.spoke.patch_as("injector", &web, json!([
        {"op": "add", "path": format!("{POD}/containers/0"), "value": {"name": "proxy", "image": "proxy:1"}},
        {"op": "add", "path": "/metadata/ownerReferences/-", "value": foreign_owner},
    ])).await?;
    let marks = json!({"labels": {"theirs": "y"}, "annotations": {"note": "n"}, "finalizers": ["example.com/theirs"]});
    scene.spoke.patch_as("kubectl-label", &web, json!({"metadata": marks})).await?;

    scene.deliver(&with_manifests(&work, &[&plain])).await?;
    let live = scene.spoke.get(&web).await?;
    assert_eq!(live["metadata"]["labels"], json!({"theirs": "y"}));
    assert_eq!(live["metadata"]["annotations"], json!({"note": "n"}));
    assert_eq!(live["metadata"]["finalizers"], json!(["example.com/theirs"]));
    assert_eq!(live["metadata"]["ownerReferences"][1], foreign_owner);
    let containers = items(&live["spec"]["template"]["spec"]["containers"]);
    assert_eq!(containers.iter().map(|c| text(&c["name"])).collect::<Vec<_>>(), ["proxy", "app"]);
    assert_eq!(
        [&live["spec"]["minReadySeconds"], &containers[1]["env"], &containers[1]["livenessProbe"]],
        [&Value::Null; 3]
    );
    Ok(())
}

#[tokio::test]
async fn additions_with_kubectl_are_undone_but_a_rollout_restart_is_not() -> Result<()> {
    let scene = Scene::start().await?;
    let web = scene.deployment("web");
    scene.deliver(&scene.work(&[&web])).await?;
    let kubectl = |args: &[&str]| scene.spoke.kubectl([&["-n", &scene.namespace], args].concat());
    kubectl(&["rollout", "restart", "deploy/web"]).succeeds().await?;
    kubectl(&["set", "env", "deploy/web", "DEBUG=1"]).succeeds().await?;
    kubectl(&["set", "resources", "deploy/web", "--limits=cpu=1"]).succeeds().await?;
    kubectl(&["scale", "deploy/web", "--replicas=9"]).succeeds().await?;

    scene.wait_field(&web, "/spec/replicas", json!(1)).await?;
    let template = &scene.spoke.get(&web).await?["spec"]["template"];
    let app = &template["spec"]["containers"][0];
    assert_eq!((&app["env"], &app["resources"]), (&Value::Null, &json!({})));
    assert!(template["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"].is_string());
    Ok(())
}

#[tokio::test]
async fn every_stated_field_arrives_whatever_the_kind() -> Result<()> {
    let scene = Scene::start().await?;
    let account = scene.object("v1", "ServiceAccount", "runner", json!({}));
    let service = scene.object(
        "v1",
        "Service",
        "dns",
        json!({"spec": {"type": "NodePort", "ports": [{"name": "tcp", "port": 53}]}}),
    );
    let work = scene.work(&[&account, &service]);
    scene.deliver(&work).await?;
    let before = scene.field(&service, "/spec").await?;

    let pulls =
        json!({"imagePullSecrets": [{"name": "registry"}], "automountServiceAccountToken": false});
    let ports =
        json!([{"name": "udp", "port": 53, "protocol": "UDP"}, {"name": "tcp", "port": 53}]);
    let changed =
        [with(&account, pulls.clone()), with(&service, json!({"spec": {"ports": ports}}))];
    scene.deliver(&with_manifests(&work, &changed.each_ref())).await?;
    let live = scene.spoke.get(&account).await?;
    assert_eq!(with(&live, pulls), live);
    let after = scene.field(&service, "/spec").await?;
    assert_eq!(
        (&after["ports"][0]["protocol"], &after["ports"][1]),
        (&json!("UDP"), &before["ports"][0])
    );
    assert_eq!(after["clusterIP"], before["clusterIP"]);
    Ok(())
}

#[tokio::test]
async fn what_the_cluster_filled_in_survives_a_change_of_the_manifest() -> Result<()> {
    let scene = Scene::start().await?;
    let claim = |name| {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        scene.object("v1", "PersistentVolumeClaim", name, json!({"spec": spec}))
    };
    let hook = json!({"name": "a.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
                      "clientConfig": {"url": "https://127.0.0.1:1", "caBundle": "Cg=="}});
    let hooks = with(
        &object(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            "",
            &unique("hooks"),
        ),
        json!({"webhooks": [hook]}),
    );
    let manifests = [scene.job("once"), claim("bound"), claim("by-hand"), hooks];
    let work = scene.work(&manifests.each_ref());
    scene.deliver(&work).await?;
    let selector = scene.field(&manifests[0], "/spec/selector").await?;
    let bind = json!({"spec": {"volumeName": "disk"}});
    scene.spoke.patch_as("kube-controller-manager", &manifests[1], bind.clone()).await?;
    scene.spoke.patch_as("kubectl-patch", &manifests[2], bind).await?;
    let bundle = "/webhooks/0/clientConfig/caBundle";
    scene
        .spoke
        .patch_as(
            "cainjector",
            &manifests[3],
            json!([{"op": "add", "path": bundle, "value": "Y2E="}]),
        )
        .await?;

    let labelled = manifests
        .each_ref()
        .map(|manifest| with(manifest, json!({"metadata": {"labels": {"v": "2"}}})));
    scene.deliver(&with_manifests(&work, &labelled.each_ref())).await?;
    assert_eq!(scene.field(&manifests[0], "/spec/selector").await?, selector);
    assert_eq!(scene.field(&manifests[1], "/spec/volumeName").await?, "disk");
    assert_eq!(scene.field(&manifests[2], "/spec/volumeName").await?, "disk");
    assert_eq!(scene.field(&manifests[3], bundle).await?, "Y2E=");
    for manifest in &manifests {
        assert_eq!(scene.field(manifest, "/metadata/labels/v").await?, "2");
    }
    Ok(())
}

#[tokio::test]
async fn a_retyped_secret_is_replaced_and_another_immutable_change_fails() -> Result<()> {
    let scene = Scene::start().await?;
    let secret = scene.object("v1", "Secret", "login", json!({"stringData": {"username": "u"}}));
    let role_ref = |name| json!({"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name}});
    let binding = scene.object("rbac.authorization.k8s.io/v1", "RoleBinding", "b", role_ref("one"));
    let work = scene.work(&[&secret, &binding]);
    scene.deliver(&work).await?;
    let (secret_uid, binding_before) =
        (scene.uid(&secret).await?, scene.spoke.get(&binding).await?);

    // A type whose required keys are missing could not be created, so the old Secret must stay.
    scene
        .deliver_failing(&with_manifests(
            &work,
            &[&with(&secret, json!({"type": "kubernetes.io/tls"})), &binding],
        ))
        .await?;
    assert_eq!(scene.uid(&secret).await?, secret_uid);

    let retyped = with(&secret, json!({"type": "kubernetes.io/basic-auth"}));
    let live = scene
        .deliver_failing(&with_manifests(&work, &[&retyped, &with(&binding, role_ref("two"))]))
        .await?;
    assert_eq!(scene.field(&secret, "/type").await?, "kubernetes.io/basic-auth");
    assert!(message(manifest_status(&live, 1), "Applied").contains("cannot change roleRef"));
    assert_eq!(scene.spoke.get(&binding).await?, binding_before);
    Ok(())
}

#[tokio::test]
async fn a_fight_is_slowed_down_and_names_the_other_manager() -> Result<()> {
    let scene = Scene::start().await?;
    let settings = scene.config_map("settings", json!({"a": "ours"}));
    let work = scene.work(&[&settings]);
    scene.deliver(&work).await?;
    // Status tells of it only during a rest, so the fight goes on until one is long enough.
    eventually("the hub to hear of the fight", || async {
        let theirs = json!({"data": {"a": "theirs"}});
        scene.spoke.patch_as("stubborn-operator", &settings, theirs).await?;
        let applied = condition(&scene.hub.get(&work).await?, "Applied").to_string();
        let parts = ["Failed", ".data.a changed by stubborn-operator again and again"];
        ensure!(parts.iter().all(|part| applied.contains(part)), "{applied}");
        Ok(())
    })
    .await?;
    scene.wait_event("FieldContested", "stubborn-operator").await?;

    scene
        .deliver(&with_manifests(&work, &[&scene.config_map("settings", json!({"a": "new"}))]))
        .await?;
    assert_eq!(scene.field(&settings, "/data/a").await?, "new");
    Ok(())
}

#[tokio::test]
async fn create_only_keeps_up_existence_and_ownership_and_nothing_else() -> Result<()> {
    let scene = Scene::start().await?;
    let seed = scene.config_map("seed", json!({"a": "1"}));
    let work = with_strategy(&scene.work(&[&seed]), &seed, "CreateOnly");
    scene.deliver(&work).await?;
    scene
        .spoke
        .patch(&seed, json!({"data": {"a": "live"}, "metadata": {"ownerReferences": null}}))
        .await?;
    scene.deliver(&with_manifests(&work, &[&scene.config_map("seed", json!({"a": "2"}))])).await?;
    assert_eq!(scene.wait_owners(&seed, &[&work]).await?["data"]["a"], "live");
    scene.spoke.delete(&seed).await?;
    scene.wait_field(&seed, "/data/a", json!("2")).await?;
    Ok(())
}

#[tokio::test]
async fn read_only_reports_and_never_writes() -> Result<()> {
    let scene = Scene::start().await?;
    let identity = scene.object("v1", "ConfigMap", "theirs", json!({}));
    let config = json!({"updateStrategy": {"type": "ReadOnly"},
                        "feedbackRules": [{"type": "JSONPaths", "jsonPaths": [{"name": "a", "path": ".data.a"}]}]});
    let work = with_config(&scene.work(&[&identity]), &identity, config);
    scene.put(&work).await?;
    let live = scene.hub.wait_condition(&work, "Available", "False").await?;
    assert_eq!(verdict(&live, "Applied"), "True AppliedManifestWorkComplete");

    let theirs = scene.spoke.create(&scene.config_map("theirs", json!({"a": "1"}))).await?;
    scene.hub.wait_for(&work, "the value", |live| values(live, 0) == ["a=1"]).await?;
    scene.remove(&work).await?;
    assert_eq!(scene.spoke.get(&identity).await?, theirs);
    Ok(())
}
