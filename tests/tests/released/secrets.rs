//! A Secret that goes by reference is neither blanked nor deleted by an agent that knows nothing of references.

use std::env;

use anyhow::{Context, Result};
use kubework_tests::{ControlPlane, Options, object};
use serde_json::json;

#[tokio::test]
#[ignore = "needs the released agent, which .ci/released provides"]
async fn the_released_agent_leaves_it_as_it_is() -> Result<()> {
    let program = env::var_os("KUBEWORK_RELEASED_AGENT").context("set KUBEWORK_RELEASED_AGENT")?;
    let plane = ControlPlane::start(Options::default()).await?;
    let ControlPlane { hub, spoke, .. } = &plane;
    let cluster = hub.namespace("edge").await?;
    let _agent = plane.agent(&cluster).program(program).spawn()?;
    for strategy in ["update", "ssa"] {
        let mut secret = object("v1", "Secret", "default", strategy);
        secret["data"] = json!({"password": "aHVudGVyMg=="});
        let apply = |flag| {
            hub.kubectl([
                "work",
                "apply",
                strategy,
                "-f",
                "-",
                "--strategy",
                strategy,
                "--cluster",
                &cluster,
                flag,
            ])
            .stdin(secret.to_string())
        };
        apply("--wait").succeeds().await?;
        let before = spoke.get(&secret).await?;

        apply("--secrets-by-reference").succeeds().await?;
        hub.wait_condition(
            &object("work.open-cluster-management.io/v1", "ManifestWork", &cluster, strategy),
            "Applied",
            "False",
        )
        .await?;
        assert_eq!(spoke.get(&secret).await?, before);
        hub.kubectl([
            "work",
            "apply",
            strategy,
            "--secrets-by-reference=false",
            "--wait",
            "--cluster",
            &cluster,
        ])
        .succeeds()
        .await?;
        let after = spoke.get(&secret).await?;
        assert_eq!(
            (&after["data"], &after["metadata"]["uid"]),
            (&before["data"], &before["metadata"]["uid"])
        );
    }
    Ok(())
}
