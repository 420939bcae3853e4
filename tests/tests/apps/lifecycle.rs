//! Each application installs, upgrades, settles and goes, with one command each.

use anyhow::Result;
use kubework_tests::{condition, object};
use serde_json::Value;

use crate::census::{self, only_in};
use crate::pods::running;
use crate::stage::Stage;

/// Applies each release in turn, and leaves the last one on the spoke. Gives what the commands said.
async fn ship(stage: &Stage, releases: &[&str], flags: &[&str]) -> Result<String> {
    let (spoke, mut said) = (&stage.plane.spoke, String::new());
    for release in releases {
        let (manifests, before) = (stage.manifests(release).await?, census::take(spoke).await?);
        let command = |verb| stage.plugin(&[verb, "app", "-f", "-"]).args(flags).stdin(&manifests);
        let wait = if flags.is_empty() { "--wait" } else { "--wait=ready" };
        let outcome = running(spoke, command("apply").arg(wait).run()).await?;
        assert_eq!(outcome.code, 0, "{outcome}");
        said += &outcome.stderr;
        stage.settle().await?;
        let after = census::take(spoke).await?;
        let mut replaced = only_in(&before, &after);
        replaced.retain(|id| {
            after.contains_key(*id) && !id.contains("/job.batch/") && !id.contains("/pod/")
        });
        assert_eq!(replaced, [] as [&str; 0]);

        command("diff").succeeds().await?;
        // kubectl finds nothing that the work would still change.
        let exported = stage.plugin(&["export", "app"]).succeeds().await?;
        if !flags.contains(&"--secrets-by-reference") {
            spoke
                .kubectl(["diff", "--server-side", "--force-conflicts", "-f", "-"])
                .stdin(&exported)
                .succeeds()
                .await?;
        }
        let work: Value =
            serde_json::from_str(&stage.plugin(&["get", "app", "-o", "json"]).succeeds().await?)?;
        assert_ne!(
            condition(&work, "UnstatedFields")["status"],
            "True",
            "{}",
            condition(&work, "UnstatedFields")
        );
    }
    Ok(said)
}

async fn remove(stage: &Stage) -> Result<()> {
    stage.delete_as_previewed(&["app"]).await?;
    stage.wait_pristine().await
}

#[tokio::test]
#[ignore = "needs KUBEWORK_APPS"]
async fn argo_cd() -> Result<()> {
    let stage = Stage::start().await?;
    ship(
        &stage,
        &["argocd-3.4.7", "argocd-3.5.1"],
        &["--target-namespace=argocd", "--create-namespace", "--secrets-by-reference"],
    )
    .await?;
    remove(&stage).await
}

#[tokio::test]
#[ignore = "needs KUBEWORK_APPS"]
async fn argo_cd_over_a_broker() -> Result<()> {
    let stage = Stage::over_a_broker().await?;
    let flags = ["--target-namespace=argocd", "--create-namespace"];
    ship(&stage, &["argocd-3.4.7", "argocd-3.5.1"], &flags).await?;
    remove(&stage).await
}

/// It is never ready here, where no pod serves its APIService.
#[tokio::test]
#[ignore = "needs KUBEWORK_APPS"]
async fn kube_prometheus() -> Result<()> {
    let stage = Stage::start().await?;
    ship(&stage, &["kube-prometheus-0.17.0", "kube-prometheus-0.18.0"], &[]).await?;
    remove(&stage).await
}

#[tokio::test]
#[ignore = "needs KUBEWORK_APPS"]
async fn longhorn() -> Result<()> {
    let stage = Stage::start().await?;
    let said = ship(
        &stage,
        &["longhorn-chart-1.12.1"],
        &["--target-namespace=longhorn-system", "--create-namespace"],
    )
    .await?;
    assert!(said.contains("left out: job/longhorn-uninstall"), "{said}");
    assert_eq!(stage.plane.spoke.list("batch/v1", "Job", "").await?, [] as [Value; 0]);
    remove(&stage).await
}

#[tokio::test]
#[ignore = "needs KUBEWORK_APPS"]
async fn cert_manager() -> Result<()> {
    let stage = Stage::start().await?;
    ship(
        &stage,
        &["cert-manager-1.20.3", "cert-manager-1.21.1"],
        &["--target-namespace=cert-manager", "--create-namespace"],
    )
    .await?;
    let preview = stage.delete_as_previewed(&["app"]).await?;
    // Its chart wants the CRDs to stay.
    let kept = Vec::from_iter(
        preview
            .lines()
            .filter(|line| line.contains("would be kept"))
            .filter_map(|line| line.split([' ', '/']).nth(3)),
    );
    assert_eq!(kept.len(), 6, "{preview}");
    for name in kept {
        stage
            .plane
            .spoke
            .delete(&object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", name))
            .await?;
    }
    stage.wait_pristine().await
}
