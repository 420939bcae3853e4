//! Asking why pods fail: when it is done, and with whose rights.

use anyhow::Result;
use serde_json::json;

use crate::scene::*;

#[tokio::test]
async fn pods_are_asked_about_only_while_some_are_not_ready() -> Result<()> {
    let scene = Scene::start().await?;
    let web = scene.deployment("web");
    let work = scene.work(&[&web]);
    scene.deliver(&work).await?;
    scene.roll_out(&web, 1).await?;
    scene.wait_saying(&work, "Ready", &["Succeeded"]).await?;
    assert!(scene.requests()?.iter().all(|it| it.resource != "pods"));

    let mut pod =
        scene.object("v1", "Pod", "web-1", json!({"spec": web["spec"]["template"]["spec"]}));
    pod["metadata"]["labels"] = web["spec"]["selector"]["matchLabels"].clone();
    scene.spoke.create(&pod).await?;
    scene.spoke.patch_status(&web, json!({"readyReplicas": 0, "availableReplicas": 0})).await?;
    for why in ["no room", "a taint"] {
        scene.spoke.patch_status(&pod, json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": why}]})).await?;
        scene
            .wait_saying(&work, "Ready", &[&format!("pod web-1: it is unschedulable: {why}")])
            .await?;
    }

    let namespace = web["metadata"]["namespace"].as_str().unwrap();
    let rules = json!([{"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["*"]}]);
    scene
        .spoke
        .grant(&format!("system:serviceaccount:{namespace}:deployer"), namespace, rules)
        .await?;
    let executor = json!({"subject": {"type": "ServiceAccount", "serviceAccount": {"namespace": namespace, "name": "deployer"}}});
    scene.deliver(&with(&work, json!({"spec": {"executor": executor}}))).await?;
    scene.wait_saying(&work, "Ready", &["the executor may not list its pods"]).await.map(drop)
}
