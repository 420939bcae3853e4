//! Secrets by reference.

use anyhow::Result;
use kubework_tests::{client_for, condition, object, unique, work};
use serde_json::{Value, json};

use crate::support::{Site, assert_transcript};

fn login(site: &Site, password: &str) -> Value {
    let mut secret = object("v1", "Secret", &site.space, "login");
    secret["stringData"] = json!({"user": "hunter0", "password": password});
    secret
}

#[tokio::test]
async fn the_value_reaches_the_spoke_and_stands_in_no_work() -> Result<()> {
    let site = Site::new().await?;
    let (hub, spoke) = (&site.plane.hub, &site.plane.spoke);
    let identity = site.anywhere(&format!("cluster add {}", site.cluster)).succeeds().await?;
    let identity = site.plane.sandbox.file("identity", identity)?;
    let agent = site.agent_as(&identity).await?;
    let (first, second) = (login(&site, "hunter1"), login(&site, "hunter2"));
    let mut transcript = site
        .transcript(
            &first.to_string(),
            &[
                "create shop -f - --secrets-by-reference --wait=ready",
                "apply shop -f -",
                "diff shop -f - --live",
            ],
        )
        .await?;
    assert_eq!(spoke.get(&first).await?["data"]["password"], "aHVudGVyMQ==");
    transcript += &site
        .transcript(
            &second.to_string(),
            &[
                "diff shop -f -",
                "diff shop -f - --live",
                "apply shop -f - --wait=ready",
                "apply shop --label a=b",
            ],
        )
        .await?;
    assert_eq!(spoke.get(&first).await?["data"]["password"], "aHVudGVyMg==");
    assert_transcript!(transcript);

    let [on_hub] = &hub.list("v1", "Secret", &site.cluster).await?[..] else {
        panic!("one Secret")
    };
    let stored = site.stored("shop").await?;
    assert_eq!(on_hub["metadata"]["ownerReferences"][0]["uid"], stored["metadata"]["uid"]);
    let records =
        spoke.list("work.open-cluster-management.io/v1", "AppliedManifestWork", "").await?;
    let told =
        format!("{stored}{records:?}{}{}", site.work("export shop").succeeds().await?, agent.log());
    assert!(!told.contains("hunter") && !told.contains("aHVudGVy"), "{told}");

    // The cluster reads this one, and no other.
    hub.create(&object("v1", "Secret", &site.cluster, "private")).await?;
    let secrets = kube::Api::<k8s_openapi::api::core::v1::Secret>::namespaced(
        client_for(&identity).await?,
        &site.cluster,
    );
    assert!(
        secrets.get("private").await.is_err() && secrets.list(&Default::default()).await.is_err()
    );

    let on_hub =
        object("v1", "Secret", &site.cluster, on_hub["metadata"]["name"].as_str().unwrap());
    hub.patch(&on_hub, json!({"stringData": {"password": "a"}})).await?;
    let live =
        spoke.wait_for(&first, "the new value", |it| it["data"]["password"] == "YQ==").await?;
    hub.delete(&on_hub).await?;
    hub.wait_for(&site.id("shop"), "its wait", |it| {
        condition(it, "Ready")["message"].to_string().contains("has no Secret")
    })
    .await?;
    assert_eq!(spoke.get(&first).await?, live);

    site.work("apply shop -f - --wait=ready").stdin(second.to_string()).succeeds().await?;
    site.work("apply shop -f - --wait=ready")
        .stdin(site.config_map("a").to_string())
        .succeeds()
        .await?;
    spoke.wait_gone(&first).await?;
    assert!(!hub.exists(&on_hub).await?);
    Ok(())
}

#[tokio::test]
async fn an_author_names_only_what_they_may_read_and_what_is_shared() -> Result<()> {
    let site = Site::new().await?;
    let (hub, spoke, _agent, user) =
        (&site.plane.hub, &site.plane.spoke, site.agent().await?, unique("author"));
    let mut source = object("v1", "Secret", &site.cluster, "db");
    source["data"] = json!({"password": "YQ=="});
    hub.create(&source).await?;
    let mut secret = object("v1", "Secret", &site.space, "db");
    secret["data"] = json!({"secretRef": {"name": "db"}});
    let shop = work(&site.cluster, "shop", [secret.clone()]);
    hub.grant(&user, &site.cluster, json!([{"apiGroups": ["work.open-cluster-management.io"], "resources": ["manifestworks"], "verbs": ["*"]}])).await?;
    let kubeconfig = hub.user_kubeconfig(&user, &[])?;
    let apply = |work: &Value| {
        hub.kubectl(["apply", "-f", "-"]).kubeconfig(&kubeconfig).stdin(work.to_string())
    };
    assert!(apply(&shop).fails().await?.contains("secret-forbidden"));

    hub.create(&shop).await?;
    hub.wait_for(&shop, "its wait", |it| {
        condition(it, "Ready")["message"].to_string().contains("lacks the label")
    })
    .await?;
    assert!(!spoke.exists(&secret).await?);
    hub.patch(&source, json!({"metadata": {"labels": {"kubework.dev/shared": "true"}}})).await?;
    assert_eq!(spoke.wait_exists(&secret).await?["data"], source["data"]);

    // Nor can they have someone else's reference written where they can read it.
    secret["metadata"]["namespace"] = "default".into();
    assert!(
        apply(&work(&site.cluster, "shop", [secret])).fails().await?.contains("secret-forbidden")
    );
    Ok(())
}
