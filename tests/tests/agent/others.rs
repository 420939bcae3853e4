//! What controllers and people's other tools do to an object.

use anyhow::Result;
use http::Method;
use kubework_tests::{condition, object, unique};
use serde_json::{Value, json};

use crate::scene::*;

const ENV: &str = "/spec/template/spec/containers/0/env";

fn labelled(manifest: &Value) -> Value {
    with(manifest, json!({"metadata": {"labels": {"edited": "yes"}}}))
}

#[tokio::test]
async fn an_injected_bundle_and_a_controllers_annotation_are_not_fought_over() -> Result<()> {
    let scene = Scene::start().await?;
    for strategy in ["Update", "ServerSideApply"] {
        let (crd, _) = widget_crd(&["v1"]);
        let client = json!({"url": "https://127.0.0.1:1", "caBundle": "ZHVtbXk="});
        let webhook = json!({"clientConfig": client, "conversionReviewVersions": ["v1"]});
        let crd = with(
            &crd,
            json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}}),
        );
        let revision = |number| json!({"metadata": {"annotations": {"deployment.kubernetes.io/revision": number}}});
        let web = with(&scene.deployment(&strategy.to_lowercase()), revision("7"));
        let work = with_strategy(
            &with_strategy(&scene.work(&[&crd, &web]), &web, strategy),
            &crd,
            strategy,
        );
        scene.deliver(&work).await?;

        let bundle = "/spec/conversion/webhook/clientConfig/caBundle";
        let real = json!(k8s_openapi::ByteString(
            scene.spoke.authority().credentials().certificate.into_bytes()
        ));
        scene
            .spoke
            .patch_as("cainjector", &crd, json!([{"op": "add", "path": bundle, "value": real}]))
            .await?;
        scene.spoke.patch_as("kube-controller-manager", &web, revision("1")).await?;
        scene
            .wait_saying(
                &work,
                "UnstatedFields",
                &["caBundle left to cainjector", "revision left to kube-"],
            )
            .await?;
        scene.deliver(&with_manifests(&work, &[&labelled(&crd), &labelled(&web)])).await?;
        assert_eq!(scene.field(&crd, bundle).await?, real, "{strategy}");
        assert_eq!(
            scene.field(&web, "/metadata/annotations").await?,
            revision("1")["metadata"]["annotations"]
        );
    }
    assert_eq!(scene.metric("drift_repairs_total").await?, 0);
    Ok(())
}

#[tokio::test]
async fn an_item_that_a_controller_puts_back_stays_beside_the_stated_ones() -> Result<()> {
    let scene = Scene::start().await?;
    let pulls = |names: &[&str]| Value::from_iter(names.iter().map(|name| json!({"name": name})));
    let account = |names| {
        scene.object("v1", "ServiceAccount", "runner", json!({"imagePullSecrets": pulls(names)}))
    };
    let (stated, pointer) = (account(&["mine"]), "/imagePullSecrets");
    let work = scene.work(&[&stated]);
    scene.deliver(&work).await?;
    let append = |manager| {
        scene.spoke.patch_as(
            manager,
            &stated,
            json!([{"op": "add", "path": "/imagePullSecrets/-", "value": {"name": "theirs"}}]),
        )
    };
    for manager in ["kubectl-edit", "kubectl-edit", "openshift"] {
        append(manager).await?;
        scene.wait_field(&stated, pointer, pulls(&["mine"])).await?;
    }
    append("openshift").await?;
    let live = scene
        .wait_saying(&work, "UnstatedFields", &[".imagePullSecrets left to openshift"])
        .await?;
    assert_eq!(condition(&live, "Applied")["status"], "True");
    scene.agent().restart().await?;
    scene.deliver(&with_manifests(&work, &[&account(&["new"])])).await?;
    assert_eq!(scene.field(&stated, pointer).await?, pulls(&["new", "theirs"]));
    Ok(())
}

#[tokio::test]
async fn another_tools_addition_is_reported_and_on_request_removed() -> Result<()> {
    let scene = Scene::start().await?;
    for strategy in ["Update", "ServerSideApply"] {
        let web = scene.deployment(&strategy.to_lowercase());
        let work = with_strategy(&scene.work(&[&web]), &web, strategy);
        scene.deliver(&work).await?;
        let env = json!([{"name": "DEBUG", "value": "private"}]);
        let add =
            || scene.spoke.patch_as("k9s", &web, json!([{"op": "add", "path": ENV, "value": env}]));
        add().await?;
        let live = scene.wait_saying(&work, "UnstatedFields", &[".env[0] added by k9s"]).await?;
        assert!(!live["status"].to_string().contains("private"));
        scene.put(&with_option(&work, "drift", "report")).await?;
        scene.wait_saying(&work, "Drifted", &["DriftDetected", ".env[0] changed by k9s"]).await?;
        assert_eq!(scene.field(&web, ENV).await?, env);

        scene.put(&with_option(&work, "additions", "remove")).await?;
        scene.wait_field(&web, ENV, Value::Null).await?;
        add().await?;
        scene.wait_saying(&work, "UnstatedFields", &[".env[0] left to k9s"]).await?;
    }
    Ok(())
}

#[tokio::test]
async fn of_an_adopted_object_only_what_its_tool_stated_is_reported() -> Result<()> {
    let scene = Scene::start().await?;
    let web = scene.deployment("web");
    let collection =
        format!("/apis/apps/v1/namespaces/{}/deployments?fieldManager=helm", scene.namespace);
    scene
        .spoke
        .request(
            Method::POST,
            &collection,
            &with(&web, json!({"spec": {"revisionHistoryLimit": 3}})),
        )
        .await?;
    let live = scene.deliver(&scene.work(&[&web])).await?;
    assert!(
        message(&live, "UnstatedFields")
            .ends_with("/web: .spec.revisionHistoryLimit added by helm"),
        "{live}"
    );
    scene.settle(1).await?;
    let writes = scene.writes()?;
    scene.agent().restart().await?;
    scene.settle(1).await?;
    assert_eq!(scene.writes()?, writes);
    Ok(())
}

#[tokio::test]
async fn what_the_spoke_warns_of_reaches_the_hub_and_can_be_made_an_error() -> Result<()> {
    let scene = Scene::start().await?;
    let policy = |name| {
        let spec = json!({"podSelector": {}, "ingress": [{"form": [{"podSelector": {}}]}]});
        scene.object("networking.k8s.io/v1", "NetworkPolicy", name, json!({"spec": spec}))
    };
    let level = json!({"metadata": {"labels": {"pod-security.kubernetes.io/warn": "restricted"}}});
    let namespace = with(&object("v1", "Namespace", "", &unique("strict")), level);
    let web = with(
        &scene.deployment("web"),
        json!({"metadata": {"namespace": name(&namespace)}, "spec": {"paused": false}}),
    );
    let work = scene.work(&[&policy("open"), &namespace, &web]);
    scene.deliver(&work).await?;
    let words = ["unknown field \"spec.ingress[0].form\"", "would violate PodSecurity"];
    let live = scene.wait_saying(&work, "AppliedWithWarnings", &words).await?;
    assert!(!message(&live, "AppliedWithWarnings").contains("paused"));
    scene.wait_event("AppliedWithWarnings", words[0]).await?;
    scene.agent().restart().await?;
    scene.settle(1).await?;
    assert_eq!(scene.hub.get(&work).await?["status"], live["status"]);

    let strict = with_option(
        &with_manifests(&work, &[&policy("open"), &policy("refused")]),
        "warnings",
        "error",
    );
    scene.put(&strict).await?;
    scene.wait_saying(&work, "Ready", &["Error", "/open: unknown field", "/refused: "]).await?;
    assert!(!scene.spoke.exists(&policy("refused")).await?);
    Ok(())
}

#[tokio::test]
async fn an_immutable_change_names_its_field_and_its_cure() -> Result<()> {
    let scene = Scene::start().await?;
    let job = scene.job("task");
    let work = scene.work(&[&job]);
    scene.deliver(&work).await?;
    let changed =
        with(&job, json!({"spec": {"template": {"spec": {"restartPolicy": "OnFailure"}}}}));
    let live = scene.deliver_failing(&with_manifests(&work, &[&changed])).await?;
    assert_eq!(
        message(manifest_status(&live, 0), "Applied"),
        "it is invalid: spec.template: field is immutable; with kubework.dev/recreate=true on its manifest, the object is replaced"
    );
    Ok(())
}
