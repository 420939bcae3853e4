//! `recreate` answers the API server's own immutability, and nothing else.

use kubework_tests::eventually;

use super::*;

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

fn claim_spec(storage: &str) -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": storage}}})
}

/// Has a policy refuse every edit of a claim's labels in the scene's namespace, with a 422.
async fn forbid_relabelling(scene: &Scene, message: &str, claim: &Value) -> Result<()> {
    let rule = json!({
        "apiGroups": [""], "apiVersions": ["v1"], "resources": ["persistentvolumeclaims"],
        "operations": ["UPDATE"],
    });
    let expression = "object.metadata.labels == oldObject.metadata.labels";
    let mut policy = object(ADMISSION, "ValidatingAdmissionPolicy", "", &scene.namespace);
    policy["spec"] = json!({
        "matchConstraints": {
            "resourceRules": [rule],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": scene.namespace}},
        },
        "validations": [{"expression": expression, "message": message, "reason": "Invalid"}],
    });
    let mut binding = object(ADMISSION, "ValidatingAdmissionPolicyBinding", "", &scene.namespace);
    binding["spec"] = json!({"policyName": scene.namespace, "validationActions": ["Deny"]});
    scene.spoke.create(&policy).await?;
    scene.spoke.create(&binding).await?;
    let path = format!("{}?dryRun=All", scene.spoke.path_of(claim).await?);
    let edit = json!({"metadata": {"labels": {"probe": "yes"}}});
    eventually("the policy to take effect", || async {
        let answer = scene.spoke.request(http::Method::PATCH, &path, &edit).await;
        ensure!(answer.is_err_and(|error| format!("{error:#}").contains(message)));
        Ok(())
    })
    .await
}

async fn a_denied_edit_leaves_the_claim(message: &str) -> Result<()> {
    let scene = start().await?;
    let claim = |tier: &str| {
        let fields = json!({"metadata": {"labels": {"tier": tier}}, "spec": claim_spec("1Gi")});
        with_option(
            &scene.object("v1", "PersistentVolumeClaim", "data", fields),
            "recreate",
            "true",
        )
    };
    let work = scene.work(&[&claim("gold")]);
    scene.deliver(&work).await?;
    let first = scene.spoke.get(&claim("gold")).await?;
    forbid_relabelling(&scene, message, &first).await?;

    scene.show(&with_manifests(&work, &[&claim("silver")])).await?;
    scene.assert_intact(&first).await?;
    scene.wait_saying(&work, "Applied", &[message]).await?;
    scene.assert_intact(&first).await
}

#[tokio::test]
async fn a_denial_by_admission_deletes_nothing() -> Result<()> {
    a_denied_edit_leaves_the_claim("ask the storage team").await
}

#[tokio::test]
async fn a_denial_in_the_api_servers_own_words_deletes_nothing() -> Result<()> {
    a_denied_edit_leaves_the_claim("metadata.labels: field is immutable").await
}

/// Delivers the object, and then with another value at the pointer, which must take a new object.
async fn is_replaced(scene: &Scene, object: Value, pointer: &str, value: Value) -> Result<()> {
    let before = with_option(&object, "recreate", "true");
    let mut after = before.clone();
    *after.pointer_mut(pointer).unwrap() = value.clone();
    let work = scene.work(&[&before]);
    scene.deliver(&work).await?;
    let uid = scene.uid(&object).await?;
    scene.deliver(&with_manifests(&work, &[&after])).await?;
    assert_eq!(scene.field(&object, pointer).await?, value);
    assert_ne!(scene.uid(&object).await?, uid);
    Ok(())
}

#[tokio::test]
async fn a_job_is_replaced_for_its_template() -> Result<()> {
    let scene = start().await?;
    let image = "/spec/template/spec/containers/0/image";
    is_replaced(&scene, scene.job("task"), image, json!("run:2")).await
}

#[tokio::test]
async fn a_binding_is_replaced_for_its_role() -> Result<()> {
    let scene = start().await?;
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "old"});
    let binding =
        scene.object("rbac.authorization.k8s.io/v1", "RoleBinding", "b", json!({"roleRef": role}));
    is_replaced(&scene, binding, "/roleRef/name", json!("new")).await
}

#[tokio::test]
async fn a_stateful_set_is_replaced_for_its_claim_templates() -> Result<()> {
    let scene = start().await?;
    let templates = json!([{"metadata": {"name": "data"}, "spec": claim_spec("1Gi")}]);
    let fields = json!({"kind": "StatefulSet", "spec": {"volumeClaimTemplates": templates}});
    let storage = "/spec/volumeClaimTemplates/0/spec/resources/requests/storage";
    is_replaced(&scene, with(&scene.deployment("db"), fields), storage, json!("2Gi")).await
}

#[tokio::test]
async fn a_service_is_replaced_for_its_address() -> Result<()> {
    let scene = start().await?;
    // The API server keeps the start of the range for addresses that are asked for.
    let spec = json!({"clusterIP": "10.0.0.41", "ports": [{"port": 80}]});
    let service = scene.object("v1", "Service", "web", json!({"spec": spec}));
    is_replaced(&scene, service, "/spec/clusterIP", json!("10.0.0.42")).await
}

#[tokio::test]
async fn a_custom_resource_is_replaced_for_a_rule_of_its_crd() -> Result<()> {
    let scene = start().await?;
    let (mut crd, group) = widget_crd(&["v1"]);
    let rule = json!({"rule": "self == oldSelf", "message": "pick a size and stick to it"});
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] =
        json!({"size": {"type": "integer", "x-kubernetes-validations": [rule]}});
    scene.spoke.install_crd(&crd).await?;
    let widget = scene.object(&format!("{group}/v1"), "Widget", "w", json!({"size": 1}));
    is_replaced(&scene, widget, "/size", json!(2)).await
}

#[tokio::test]
async fn nothing_is_replaced_for_a_spec_from_a_backup() -> Result<()> {
    let scene = start().await?;
    let frozen = |value: &str| {
        let settings = scene.config_map("settings", json!({"key": value}));
        with_option(&with(&settings, json!({"immutable": true})), "recreate", "true")
    };
    let backup = scene.work(&[&frozen("old")]);
    scene.deliver(&backup).await?;
    scene.deliver(&with_manifests(&backup, &[&frozen("new")])).await?;
    let newest = scene.spoke.get(&frozen("new")).await?;

    scene.vanish(&backup).await?;
    scene.put(&backup).await?;
    scene.agent().restart().await?;
    scene.wait_saying(&backup, "Ready", &[]).await?;
    scene.settle(1).await?;
    scene.assert_intact(&newest).await?;

    // An edit is a decision again.
    scene.deliver(&with_manifests(&backup, &[&frozen("next")])).await?;
    assert_eq!(scene.field(&newest, "/data/key").await?, "next");
    Ok(())
}
