//! What the hub refuses of fleets.

use anyhow::Result;
use kubework_api::fleet::names::CLUSTER_SET_LABEL;
use kubework_tests::fleet;
use serde_json::{Value, json};

use crate::scene::{Scene, settings};

#[tokio::test]
async fn the_hub_and_lint_refuse_the_same() -> Result<()> {
    let scene = Scene::new("").await?;
    let set =
        |name: &str, strategy| fleet::replica_set(&scene.namespace, name, [settings(1)], strategy);
    let mut paused = set("shop", json!({}));
    paused["metadata"]["annotations"] = json!({"kubework.dev/paused": "yes"});
    let mut misnamed = fleet::binding(&scene.namespace, "global");
    misnamed["metadata"]["name"] = "all".into();
    for (object, code) in [
        (set(&"x".repeat(60), json!({})), "name-too-long"),
        (set("shop", json!({"all": {"minSuccessTime": "5 minutes"}})), "rollout-invalid"),
        (paused, "annotation-invalid"),
        (
            fleet::placement(&scene.namespace, "shop", json!({"no spaces": "x"})),
            "placement-invalid",
        ),
        (misnamed, "binding-misnamed"),
    ] {
        let refusal = format!("{:#}", scene.hub.dry_run(&object).await.unwrap_err());
        let linted =
            scene.hub.kubectl(["work", "lint", "-f", "-"]).stdin(object.to_string()).run().await?;
        assert!(
            refusal.contains(code) && linted.code == 1 && linted.to_string().contains(code),
            "{refusal}\n{linted}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn binding_and_joining_a_cluster_set_take_rights_of_their_own() -> Result<()> {
    let scene = Scene::new("a").await?;
    let (hub, user) = (scene.hub, &*scene.namespace);
    let grant = async |resources: Value, verb: &str, names: Value| {
        let rule = json!({"apiGroups": ["cluster.open-cluster-management.io"], "resources": resources, "verbs": [verb], "resourceNames": names});
        hub.grant(user, "", json!([rule])).await
    };
    grant(json!(["managedclusters", "managedclustersetbindings"]), "*", json!([])).await?;
    hub.wait_for(&scene.record('a'), "its set", |it| {
        it["metadata"]["labels"][CLUSTER_SET_LABEL] == "default"
    })
    .await?;
    let kubeconfig = hub.user_kubeconfig(user, &[])?;
    let bind = || {
        hub.kubectl(["create", "-f", "-"])
            .kubeconfig(&kubeconfig)
            .stdin(fleet::binding(user, "global").to_string())
    };
    let join = || {
        hub.kubectl([
            "label",
            "--overwrite",
            "managedcluster",
            &scene.cluster('a'),
            &format!("{CLUSTER_SET_LABEL}=mine"),
        ])
        .kubeconfig(&kubeconfig)
    };

    assert!(bind().fails().await?.contains("(Forbidden)"));
    grant(json!(["managedclustersets/bind"]), "create", json!(["global"])).await?;
    bind().succeeds().await?;
    hub.wait_condition(&fleet::binding(user, "global"), "Bound", "True").await?;
    grant(json!(["managedclustersets/join"]), "create", json!(["mine"])).await?;
    assert!(join().fails().await?.contains("cluster set \"default\""));
    grant(json!(["managedclustersets/join"]), "create", json!(["default"])).await?;
    join().succeeds().await?;

    let tainted = hub
        .patch(
            &scene.record('a'),
            json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSelect"}]}}),
        )
        .await?;
    assert!(tainted["spec"]["taints"][0]["timeAdded"].is_string());
    Ok(())
}
