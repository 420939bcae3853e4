//! An identity that outlasts its first token, on a hub that grants tokens for an hour.

use anyhow::{Result, ensure};
use kubework_tests::{ControlPlane, Options, eventually, object};
use serde_json::json;

#[tokio::test]
async fn the_agent_renews_its_token_keeps_it_and_can_be_revoked() -> Result<()> {
    let api_server_args = ["--service-account-max-token-expiration=1h"].map(String::from).into();
    let plane = ControlPlane::start(Options { api_server_args, ..Options::default() }).await?;
    let ControlPlane { hub, spoke, .. } = &plane;
    let plugin = |line: &str| hub.kubectl(["work"]).args(line.split(' '));
    let leaked = plane.sandbox.file("leaked", plugin("cluster add edge").succeeds().await?)?;
    // A token that is bound to an object can be ended without the wait for its expiry.
    let anchor = hub.create(&object("v1", "Secret", "edge", "anchor")).await?;
    let bound = "create token kubework-agent -n edge --duration=24h --bound-object-kind=Secret --bound-object-name=anchor";
    let kubeconfig = hub.kubeconfig_with(
        json!({"token": hub.kubectl(bound.split(' ')).succeeds().await?.trim()}),
    )?;
    let kept = spoke.create(&object("v1", "Secret", "default", "hub-token")).await?;
    let agent = plane
        .agent("edge")
        .hub_kubeconfig(&kubeconfig)
        .args(["--hub-token-secret=hub-token", "--namespace=default"])
        .start()
        .await?;
    let renewed = spoke.wait_for(&kept, "a token", |it| it["data"]["token"].is_string()).await?;

    hub.delete(&anchor).await?;
    eventually("the first token to be refused", async || {
        plugin("get -n edge").kubeconfig(&kubeconfig).fails().await
    })
    .await?;
    agent.restart().await?;
    let deliver = |name: &str| {
        plugin(&format!("create {name} -f - -n edge --wait"))
            .stdin(object("v1", "ConfigMap", "default", name).to_string())
            .succeeds()
    };
    deliver("after-a-restart").await?;
    assert_eq!(spoke.get(&kept).await?, renewed);

    let renew =
        || hub.kubectl("create token kubework-agent -n edge".split(' ')).kubeconfig(&leaked);
    renew().succeeds().await?;
    let next = plugin("cluster add edge --rotate").succeeds().await?;
    renew().fails().await?;
    let refusals = async |gauge: &str| {
        eventually(gauge, async || {
            // A watch that is open stays so, and a write is what the hub refuses.
            plugin("apply after-a-restart -n edge -f -").stdin(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default", "name": kubework_tests::unique("a")}}).to_string()).succeeds().await?;
            ensure!(agent.metrics().await?.contains(gauge));
            Ok(())
        })
        .await
    };
    refusals("kubework_hub_refused 1").await?;
    eventually("an Event", async || {
        ensure!(
            spoke
                .list("v1", "Event", "default")
                .await?
                .iter()
                .any(|it| it["reason"] == "HubRefused")
        );
        Ok(())
    })
    .await?;
    std::fs::write(&kubeconfig, next)?;
    deliver("after-a-rotation").await?;
    refusals("kubework_hub_refused 0").await?;
    spoke
        .wait_for(&kept, "a token of the new kubeconfig", |it| {
            it["data"]["origin"] != renewed["data"]["origin"]
        })
        .await?;
    ensure!(!agent.log().contains("eyJ"), "a token is in the log");
    Ok(())
}
