//! cert-manager: large CRDs, webhooks that never answer, and a Job that changes with each release.

use anyhow::Result;
use kubework_tests::{condition, object};

use crate::stage::Stage;

const NAMESPACE: &str = "apiVersion: v1\nkind: Namespace\nmetadata: {name: cert-manager}\n---\n";

#[tokio::test]
#[ignore = "needs KUBEWORK_APPS"]
async fn it_settles_upgrades_and_leaves_the_spoke_as_it_was() -> Result<()> {
    let stage = Stage::start().await?;
    let (hub, spoke, work) = (&stage.plane.hub, &stage.plane.spoke, stage.work("certs"));
    let old = NAMESPACE.to_owned() + &stage.manifests("cert-manager-1.20.3").await?;
    let new = NAMESPACE.to_owned() + &stage.manifests("cert-manager-1.21.1").await?;
    stage.plugin(&["create", "certs", "-f", "-", "--wait"]).stdin(&old).succeeds().await?;
    stage.settle().await?;
    let count = old.lines().filter(|line| line.starts_with("kind: ")).count();
    let mut writes = stage.writes()?;
    writes.retain(|write| !write.contains("manifestworks") && !write.contains("/events"));
    assert_eq!(writes.len(), count, "one write for each object: {writes:#?}");

    let job = object("batch/v1", "Job", "cert-manager", "cert-manager-startupapicheck");
    let first_job = spoke.get(&job).await?;
    stage.plugin(&["apply", "certs", "-f", "-"]).stdin(&new).succeeds().await?;
    let refused = hub.wait_condition(&work, "Applied", "False").await?;
    let message = condition(&refused, "Applied")["message"].to_string();
    assert!(message.contains("spec.template") && message.contains("recreate"), "{message}");

    let upgrade = ["apply", "certs", "-f", "-", "--recreate", "job/cert-manager-startupapicheck"];
    stage.plugin(&upgrade).arg("--wait").stdin(&new).succeeds().await?;
    stage.settle().await?;
    assert_ne!(spoke.get(&job).await?["metadata"]["uid"], first_job["metadata"]["uid"]);
    // kubectl finds nothing that the new release would still change.
    spoke
        .kubectl(["diff", "--server-side", "--force-conflicts", "-f", "-"])
        .stdin(&new)
        .succeeds()
        .await?;
    let settled = hub.get(&work).await?;
    for kind in ["AppliedWithWarnings", "UnstatedFields"] {
        assert_ne!(condition(&settled, kind)["status"], "True", "{}", condition(&settled, kind));
    }

    stage.delete_as_previewed(&["certs"]).await?;
    stage.wait_pristine().await
}
