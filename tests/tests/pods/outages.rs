//! The spoke cut off, the agent killed, and its node restarted.

use anyhow::{Result, ensure};
use kubework_tests::nodes::Nodes;
use kubework_tests::{eventually, object};
use serde_json::{Value, json};

use crate::workloads::{plugin, serves, settings, shop};

async fn identities(nodes: &Nodes) -> Result<Vec<Value>> {
    let mut all = Vec::new();
    for object in [
        object("apps/v1", "Deployment", "default", "web"),
        object("v1", "Service", "default", "web"),
        settings(""),
    ] {
        all.push(nodes.spoke.get(&object).await?["metadata"]["uid"].take());
    }
    Ok(all)
}

/// Waits until the agent has undone an edit.
async fn repairs(nodes: &Nodes, version: &str) -> Result<()> {
    nodes.spoke.patch(&settings(""), json!({"data": {"version": "edited"}})).await?;
    nodes
        .spoke
        .wait_for(&settings(""), "the repair", |it| it["data"]["version"] == version)
        .await
        .map(drop)
}

pub async fn nothing_is_lost(nodes: &Nodes) -> Result<()> {
    let (spoke, before) = (&nodes.spoke, identities(nodes).await?);
    // Both ways, or an open watch would still be told of a change.
    let firewall = |verb| {
        let rule = format!("iptables --{verb} FORWARD --$end {} --jump DROP", nodes.hub.address);
        spoke.exec(&format!("for end in source destination; do {rule}; done"))
    };
    firewall("insert").succeeds().await?;
    plugin(nodes, "apply shop -f -").stdin(shop(nodes, "three")).succeeds().await?;
    eventually("the agent to miss the hub", async || {
        let pod = spoke.list("v1", "Pod", "kubework-agent").await?.remove(0);
        let metrics = spoke.exec(&format!(
            "busybox wget -qO- http://{}:8443/metrics",
            pod["status"]["podIP"].as_str().unwrap()
        ));
        ensure!(metrics.succeeds().await?.contains("kubework_hub_connected 0"));
        Ok(())
    })
    .await?;
    serves(spoke, "two").await?;
    firewall("delete").succeeds().await?;
    plugin(nodes, "wait shop --for=ready").succeeds().await?;
    serves(spoke, "three").await?;

    spoke.exec("busybox killall -KILL work-agent").succeeds().await?;
    repairs(nodes, "three").await?;

    spoke.reboot().await?;
    serves(spoke, "three").await?;
    repairs(nodes, "three").await?;
    plugin(nodes, "apply shop -f - --wait=ready").stdin(shop(nodes, "four")).succeeds().await?;
    assert_eq!(identities(nodes).await?, before);
    Ok(())
}
