//! The product in real pods, installed as the manual says. It needs a Docker engine.
//!
//! It is one test, since its steps upgrade, cut off and restart the clusters that they share.
#![cfg(test)]

mod cloning;
mod failures;
mod hub;
mod outages;
mod workloads;

use anyhow::{Context, Result};
use kubework_tests::nodes::Nodes;
use kubework_tests::{object, repository};
use serde_json::json;

#[tokio::test]
#[ignore = "needs Docker"]
async fn the_product_runs_in_real_pods() -> Result<()> {
    let nodes = Nodes::start().await?;
    for (node, name) in [(&nodes.hub, "kubework-hub"), (&nodes.spoke, "kubework-agent")] {
        let mut namespace = object("v1", "Namespace", "", name);
        namespace["metadata"]["labels"] =
            json!({"pod-security.kubernetes.io/enforce": "restricted"});
        node.create(&namespace).await?;
    }
    let folder = nodes.install(repository()).await.context("installing")?;

    workloads::a_server_answers_and_a_failing_upgrade_stops_the_later_phase(&nodes)
        .await
        .context("workloads")?;
    failures::each_cause_reaches_the_hub(&nodes).await.context("failures")?;
    workloads::a_large_application_fits_the_default_pods(&nodes)
        .await
        .context("a large application")?;
    hub::no_admission_fails_during_an_upgrade_or_a_rotation(&nodes, &folder)
        .await
        .context("admission")?;
    cloning::a_volume_that_a_pod_wrote_is_cloned(&nodes, &folder).await.context("cloning")?;
    outages::nothing_is_lost(&nodes).await.context("outages")?;
    hub::uninstalling_harms_nothing(&nodes, &folder).await.context("uninstalling")?;
    hub::the_printed_commands_work(&nodes, &folder).await.context("printed commands")
}
