//! Works that act as a service account on the spoke.

use anyhow::Result;
use serde_json::{Value, json};

use crate::scene::*;

const WRITE: [&str; 4] = ["get", "create", "update", "patch"];
const RBAC: &str = "rbac.authorization.k8s.io";

fn executed(scene: &Scene, work: &Value) -> Value {
    let account = json!({"namespace": scene.namespace, "name": "runner"});
    with(
        work,
        json!({"spec": {"executor": {"subject": {"type": "ServiceAccount", "serviceAccount": account}}}}),
    )
}

async fn grant(scene: &Scene, rule: Value) -> Result<Value> {
    let user = format!("system:serviceaccount:{}:runner", scene.namespace);
    scene.spoke.grant(&user, &scene.namespace, json!([rule])).await
}

#[tokio::test]
async fn grants_and_revocations_are_noticed_and_clean_up_is_never_refused() -> Result<()> {
    let scene = Scene::with_args(&["--status-sync-interval=24h"]).await?;
    let [owned, orphan] = ["owned", "orphan"].map(|name| scene.config_map(name, json!({})));
    let work = executed(&scene, &orphaning(&scene.work(&[&owned, &orphan]), &[&orphan]));
    scene.put(&work).await?;
    scene
        .wait_saying(
            &work,
            "Applied",
            &["2 of 2", ":runner is not allowed to get, create, update, patch, delete it"],
        )
        .await?;

    grant(&scene, json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": WRITE})).await?;
    scene.wait_saying(&work, "Applied", &["1 of 2", "not allowed to delete it"]).await?;
    assert!(scene.spoke.exists(&orphan).await? && !scene.spoke.exists(&owned).await?);
    let by_name = json!({"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["owned"], "verbs": ["delete"]});
    let binding = grant(&scene, by_name).await?;
    scene.hub.wait_condition(&work, "Applied", "True").await?;

    scene.spoke.delete(&binding).await?;
    scene.hub.wait_condition(&work, "Applied", "False").await?;
    scene.remove(&work).await?;
    assert!(!scene.spoke.exists(&owned).await?);
    Ok(())
}

#[tokio::test]
async fn a_role_cannot_grant_more_than_the_executor_has() -> Result<()> {
    let scene = Scene::start().await?;
    grant(&scene, json!({"apiGroups": [RBAC], "resources": ["roles"], "verbs": ["get", "create", "update", "patch", "delete"]})).await?;
    let reading = json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]});
    let role = |name| {
        scene.object("rbac.authorization.k8s.io/v1", "Role", name, json!({"rules": [reading]}))
    };
    let existing = scene.spoke.create(&with(&role("existing"), json!({"rules": null}))).await?;
    let work = executed(&scene, &scene.work(&[&role("new"), &role("existing")]));
    scene.put(&work).await?;
    scene
        .wait_saying(
            &work,
            "Applied",
            &["2 of 2", "attempting to grant RBAC permissions not currently held"],
        )
        .await?;
    assert!(!scene.spoke.exists(&role("new")).await?);
    assert_eq!(scene.spoke.get(&existing).await?, existing);

    grant(&scene, reading.clone()).await?;
    scene.hub.wait_condition(&work, "Applied", "True").await.map(drop)
}

#[tokio::test]
async fn status_tells_only_that_an_unreadable_object_exists() -> Result<()> {
    let scene = Scene::start().await?;
    let secret = scene.object("v1", "Secret", "theirs", json!({}));
    let before = scene.spoke.create(&with(&secret, json!({"data": {"pin": "MTIzNA=="}}))).await?;
    let config = json!({
        "updateStrategy": {"type": "ReadOnly"},
        "feedbackRules": [{"type": "JSONPaths", "jsonPaths": [{"name": "pin", "path": ".data.pin"}]}],
        "conditionRules": [{"type": "CEL", "condition": "Guess", "celExpressions": ["object.data.pin == 'MTIzNA=='"]}],
    });
    let work = executed(&scene, &with_config(&scene.work(&[&secret]), &secret, config));
    let live = scene.deliver_failing(&work).await?;
    assert_eq!(verdict(&live, "Available"), "True ResourcesAvailable");
    assert!(values(&live, 0).is_empty());
    assert_eq!(
        [verdict(manifest_status(&live, 0), "Guess"), verdict(&live, "Guess")],
        [" ", "Unknown ConditionRulesAggregated"]
    );

    grant(&scene, json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]})).await?;
    assert_eq!(
        values(&scene.hub.wait_condition(&work, "Guess", "True").await?, 0),
        ["pin=MTIzNA=="]
    );
    assert_eq!(scene.spoke.get(&secret).await?, before);
    Ok(())
}

#[tokio::test]
async fn what_a_manifest_leaves_open_of_a_role_counts_too() -> Result<()> {
    for strategy in ["Update", "ServerSideApply"] {
        let scene = Scene::start().await?;
        grant(&scene, json!({"apiGroups": [RBAC], "resources": ["roles"], "verbs": WRITE})).await?;
        let role = scene.object("rbac.authorization.k8s.io/v1", "Role", "mighty", json!({}));
        let rules =
            json!({"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["*"]}]});
        let before = scene.spoke.create(&with(&role, rules)).await?;
        let labelled = with(&role, json!({"metadata": {"labels": {"aggregate": "me"}}}));
        let work = orphaning_all(&with_strategy(&scene.work(&[&labelled]), &role, strategy));
        scene.put(&executed(&scene, &work)).await?;
        scene.wait_saying(&work, "Applied", &["permissions not currently held"]).await?;
        assert_eq!(scene.spoke.get(&role).await?, before);
    }
    Ok(())
}

#[tokio::test]
async fn replacing_an_orphan_takes_the_right_to_delete_it() -> Result<()> {
    let scene = Scene::start().await?;
    grant(&scene, json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": WRITE})).await?;
    let fixed =
        |value| with(&scene.config_map("fixed", json!({"a": value})), json!({"immutable": true}));
    let before = scene.spoke.create(&fixed("theirs")).await?;
    let work = orphaning_all(&scene.work(&[&with_option(&fixed("ours"), "recreate", "true")]));
    scene.deliver_failing(&executed(&scene, &work)).await?;
    assert_eq!(scene.spoke.get(&before).await?, before);
    Ok(())
}

#[tokio::test]
async fn a_powerless_work_keeps_neither_a_field_nor_an_object_from_going() -> Result<()> {
    let scene = Scene::start().await?;
    let granted = scene.config_map("access", json!({"alice": "yes", "bob": "yes"}));
    let work = scene.work(&[&granted]);
    scene.deliver(&work).await?;
    scene.deliver_failing(&executed(&scene, &orphaning_all(&scene.work(&[&granted])))).await?;
    scene
        .deliver(&with_manifests(&work, &[&scene.config_map("access", json!({"alice": "yes"}))]))
        .await?;
    assert_eq!(scene.field(&granted, "/data").await?, json!({"alice": "yes"}));
    scene.remove(&work).await?;
    assert!(!scene.spoke.exists(&granted).await?);
    Ok(())
}
