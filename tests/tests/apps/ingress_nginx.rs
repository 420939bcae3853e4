//! ingress-nginx: a Namespace, RBAC, Services, a Deployment, two Jobs and a webhook that never answers.

use anyhow::Result;
use kubework_tests::object;

use crate::pods::running;
use crate::stage::Stage;

#[tokio::test]
#[ignore = "needs KUBEWORK_APPS"]
async fn it_settles_and_leaves_the_spoke_as_it_was() -> Result<()> {
    let stage = Stage::start().await?;
    let manifests = stage.manifests("ingress-nginx-1.15.1").await?;
    let count = manifests.lines().filter(|line| line.starts_with("kind: ")).count();
    let live_diff = || stage.plugin(&["diff", "ingress", "-f", "-", "--live"]).stdin(&manifests);
    let outcome = live_diff().run().await?;
    assert_eq!(
        (outcome.code, outcome.stdout.matches("/ingress: create ").count()),
        (1, count),
        "{}",
        outcome.stderr
    );
    stage.wait_pristine().await?;
    stage.plugin(&["create", "ingress", "-f", "-", "--wait"]).stdin(&manifests).succeeds().await?;

    let controller = object("apps/v1", "Deployment", "ingress-nginx", "ingress-nginx-controller");
    stage.plane.spoke.wait_for(&controller, "a pod", |it| it["status"]["replicas"] == 1).await?;
    stage.settle().await?;
    stage.plane.hub.wait_condition(&stage.work("ingress"), "Available", "True").await?;
    let mut writes = stage.writes()?;
    writes.retain(|write| {
        !write.contains("manifestworks") && !write.contains("/events") && !write.contains("dryRun")
    });
    assert_eq!(writes.len(), count, "one write for each object: {writes:#?}");
    stage.plugin(&["diff", "ingress", "-f", "-"]).stdin(&manifests).succeeds().await?;
    live_diff().succeeds().await?;

    // Its Jobs are cleaned up as soon as they finish.
    let spoke = &stage.plane.spoke;
    running(spoke, async {
        for job in ["ingress-nginx-admission-create", "ingress-nginx-admission-patch"] {
            spoke.wait_gone(&object("batch/v1", "Job", "ingress-nginx", job)).await?;
        }
        Ok(())
    })
    .await?;
    stage.settle().await?;
    stage.plugin(&["wait", "ingress", "--timeout=0"]).succeeds().await?;

    let preview = stage.delete_as_previewed(&["ingress"]).await?;
    assert_eq!(preview.matches("would be deleted").count(), count, "{preview}");
    stage.wait_pristine().await
}
