//! A request for a dry run is harmless under an agent that knows nothing of them.

use std::env;

use anyhow::{Context, Result};
use kubework_api::dry_run::Request;
use kubework_tests::{ControlPlane, Options, object, work};
use serde_json::json;

#[tokio::test]
#[ignore = "needs the released agent, which .ci/released provides"]
async fn the_released_agent_applies_nothing_and_the_plugin_says_why() -> Result<()> {
    let program = env::var_os("KUBEWORK_RELEASED_AGENT").context("set KUBEWORK_RELEASED_AGENT")?;
    let plane = ControlPlane::start(Options::default()).await?;
    let ControlPlane { hub, spoke, .. } = &plane;
    let cluster = hub.namespace("edge").await?;
    let _agent = plane.agent(&cluster).program(program).spawn()?;
    let [present, absent] =
        ["present", "absent"].map(|name| object("v1", "ConfigMap", "default", name));
    spoke.create(&present).await?;
    let before = spoke.list("v1", "ConfigMap", "default").await?;

    let diff = hub.kubectl(["work", "diff", "shop", "-f", "-", "--live", "--cluster", &cluster]);
    let outcome = diff.stdin(json!([present, absent]).to_string()).run().await?;
    assert_eq!(outcome.code, 2);
    assert!(outcome.stderr.contains("makes no dry runs"), "{}", outcome.stderr);

    // This one is not deleted until the agent has taken it for an ordinary work.
    let carrier = Request::carrier(
        &serde_json::from_value(work(&cluster, "shop", [present, absent]))?,
        "dry-run-a",
    );
    hub.wait_condition(&hub.create(&carrier).await?, "Available", "False").await?;
    hub.delete(&carrier).await?;
    hub.wait_gone(&carrier).await?;
    assert_eq!(spoke.list("v1", "ConfigMap", "default").await?, before);
    Ok(())
}
