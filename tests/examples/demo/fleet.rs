//! The tour's second half: one application on three clusters.

use anyhow::Result;
use kubework_tests::{Agent, Cluster, ControlPlane, repository};
use serde_json::json;

use crate::{CLUSTER, heading, print_indented, show, typed};

const EXAMPLE: &str = "examples/fleet/shop.yaml";

/// Gives the two clusters that it adds, which end when they are dropped.
pub async fn tour(plane: &ControlPlane) -> Result<Vec<(Cluster, Agent)>> {
    let hub = &plane.hub;
    heading("Two more clusters join");
    let mut others = Vec::new();
    for (name, region) in [("edge-2", "east"), ("edge-3", "west")] {
        let (spoke, folder) = (plane.another_cluster().await?, plane.sandbox.folder("identity")?);
        spoke.install_crd(&json!(kubework_api::crd::applied_manifest_work())).await?;
        let add = format!(
            "work cluster add {name} --label env=prod,region={region} --output-file hub.kubeconfig"
        );
        show(typed(hub, &add).current_dir(&folder)).await?;
        let agent = plane
            .agent(name)
            .hub_kubeconfig(folder.join("hub.kubeconfig"))
            .spoke_kubeconfig(spoke.kubeconfig());
        others.push((spoke, agent.args(["--heartbeat"]).start().await?));
    }
    show(typed(hub, &format!("label managedcluster {CLUSTER} env=prod region=north ring=0")))
        .await?;

    heading("An application rolls out to all three: its canary first, and then one at a time");
    show(typed(hub, &format!("work rollout apply shop -f {EXAMPLE} --cluster-selector env=prod --canary ring=0 --max-concurrent 1 --soak 1s --wait"))).await?;
    show(typed(hub, "work cluster list")).await?;

    heading("A bad version, whose nodePort is 80, stops at its canary");
    let bad = std::fs::read_to_string(repository().join(EXAMPLE))?
        .replace("30080", "80")
        .replace("\"1\"", "\"2\"");
    show(typed(hub, "work rollout apply shop -f -").stdin(bad)).await?;
    let stopped = typed(hub, "work rollout status shop").run().await?;
    anyhow::ensure!(stopped.code == 1, "{stopped}");
    print_indented(&(stopped.stdout + stopped.stderr.lines().last().unwrap_or_default()));

    heading("An undo puts the last revision back");
    show(typed(hub, "work rollout undo shop --wait")).await?;
    show(typed(hub, "work rollout history shop")).await?;
    show(typed(&plane.spoke, "get configmap shop -o jsonpath={.data}")).await?;
    Ok(others)
}
