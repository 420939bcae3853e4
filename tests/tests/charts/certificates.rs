//! Certificates change while works are being admitted, and no admission fails.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use kubework_tests::programs::HELM_4;
use kubework_tests::{Authority, Cluster, ControlPlane, Shared, eventually, object, work};
use serde_json::{Value, json};

use crate::install::{
    HUB_NAMESPACE, Hub, assert_nothing_forbidden, bare_plane, restricted_namespace,
    wait_for_admission,
};

/// Each test takes one of its two clusters for a hub.
static PLANE: Shared<ControlPlane> = Shared::new();

/// Runs `change` while 50 works a second are admitted. The first failed admission fails it.
async fn under_load(hub: &Cluster, change: impl Future<Output = Result<()>>) -> Result<()> {
    let sample = work("default", "load", [object("v1", "ConfigMap", "default", "load")]);
    let done = Cell::new(false);
    let load = || async {
        let mut pace = tokio::time::interval(Duration::from_millis(40));
        while !done.get() {
            hub.dry_run(&sample).await?;
            pace.tick().await;
        }
        hub.dry_run(&sample).await
    };
    tokio::try_join!(load(), load(), async { change.await.map(|()| done.set(true)) }).map(drop)
}

fn validating() -> Value {
    object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", "kubework")
}

/// Waits until a whole rotation away from `old` is over, and the API server trusts the new CA alone.
async fn wait_rotated(hub: &Cluster, secret: &Value, old: &Value) -> Result<()> {
    let rotated = |live: &Value| {
        let data = &live["data"];
        data.as_object().is_some_and(|keys| keys.len() == 3)
            && data["ca.crt"] != old["data"]["ca.crt"]
    };
    let new = hub.wait_for(secret, "be rotated", rotated).await?;
    let trusts_it =
        |live: &Value| live["webhooks"][1]["clientConfig"]["caBundle"] == new["data"]["ca.crt"];
    hub.wait_for(&validating(), "trust the new CA alone", trusts_it).await.map(drop)
}

#[tokio::test]
async fn certificates_rotate_and_pods_roll_with_no_failed_admission() -> Result<()> {
    let plane = PLANE.get(bare_plane()).await?;
    let cluster = &plane.hub;
    // Each is how late a replica or the API server may be before an admission fails.
    let margins = "--set=certificates.selfManaged.overlap=12s,shutdownDelay=6s";
    let mut hub = Hub::install(cluster, &HELM_4, &[margins]).await?;
    let secret = object("v1", "Secret", HUB_NAMESPACE, "work-webhook-certificates");
    let first = cluster.get(&secret).await?;

    // Each new caBundle makes the API server connect afresh, so each step meets a real handshake.
    under_load(cluster, async {
        cluster.patch(&secret, json!({"data": null})).await?;
        wait_rotated(cluster, &secret, &first).await?;
        hub.pods.iter().for_each(assert_nothing_forbidden);
        hub.upgrade(cluster, &HELM_4, &[margins, "--set=tls.minVersion=VersionTLS13"]).await
    })
    .await?;
    let events = cluster.list("v1", "Event", HUB_NAMESPACE).await?;
    assert!(events.iter().any(|event| event["message"] == "switched to the new certificate"));

    // As when a GitOps tool replaces the configuration with what the chart renders.
    let mut stripped = cluster.get(&validating()).await?;
    let bundle = stripped["webhooks"][0]["clientConfig"]["caBundle"].take();
    cluster.replace(&stripped).await?;
    let restored = |live: &Value| live["webhooks"][0]["clientConfig"]["caBundle"] == bundle;
    cluster.wait_for(&validating(), "get its caBundle back", restored).await?;
    wait_for_admission(cluster).await
}

#[tokio::test]
async fn an_existing_secret_is_served_and_followed() -> Result<()> {
    let plane = PLANE.get(bare_plane()).await?;
    let (cluster, authority) = (&plane.spoke, Authority::new()?);
    let issue = async || {
        let pair = authority.server_for(&[&format!("work-webhook.{HUB_NAMESPACE}.svc")])?;
        let mut secret = object("v1", "Secret", HUB_NAMESPACE, "mine");
        let [certificate, key] =
            [pair.certificate, pair.key].map(|pem| BASE64_STANDARD.encode(pem));
        secret["data"] = json!({"tls.crt": certificate, "tls.key": key});
        cluster.apply(&secret).await
    };
    restricted_namespace(cluster, HUB_NAMESPACE).await?;
    issue().await?;
    let ca = plane.sandbox.file("ca.crt", authority.credentials().certificate)?;
    let bundle = format!("--set-file=certificates.secret.caBundle={}", ca.display());
    let source = "--set=certificates.source=secret,certificates.secret.name=mine";
    let hub = Hub::install(cluster, &HELM_4, &[source, &bundle]).await?;

    under_load(cluster, async {
        issue().await?;
        for pod in &hub.pods {
            cluster.sync_volumes(pod).await?;
        }
        eventually("both replicas to reload", || async {
            ensure!(hub.pods.iter().all(|pod| pod.log().contains("reloaded the serving")));
            Ok(())
        })
        .await
    })
    .await
}
