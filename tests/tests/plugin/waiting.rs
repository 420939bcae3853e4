//! What the plugin and other tools wait for.

use std::fs;

use anyhow::Result;
use kubework_rules::cel::Expression;
use kubework_tests::programs::HELM_4;
use kubework_tests::{condition, object, unique, work};
use serde_json::{Value, json};

use crate::support::{Site, finish, run_one_replica};

/// Which of the example's expressions for Flux hold for a work.
fn flux(work: &Value) -> Result<Vec<&'static str>> {
    let example: Value =
        serde_saphyr::from_str(include_str!("../../../examples/gitops/flux-kustomization.yaml"))?;
    let mut holding = Vec::new();
    for name in ["failed", "current"] {
        let expression = Expression::parse(
            example["spec"]["healthCheckExprs"][0][name].as_str().unwrap(),
            &["status", "metadata"],
        )?;
        holding.extend(
            (expression
                .evaluate(&[("status", &work["status"]), ("metadata", &work["metadata"])])?
                == true)
                .then_some(name),
        );
    }
    Ok(holding)
}

#[tokio::test]
async fn helm_waits_for_a_work_until_it_is_ready() -> Result<()> {
    let site = Site::new().await?;
    let (hub, folder) = (&site.plane.hub, site.plane.sandbox.folder("chart")?);
    let mut web = object("apps/v1", "Deployment", &site.space, "web");
    let labels = json!({"app": "web"});
    web["spec"] = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}}});
    fs::create_dir(folder.join("templates"))?;
    fs::write(folder.join("Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}")?;
    fs::write(
        folder.join("templates/work.yaml"),
        serde_json::to_string_pretty(&work(&site.cluster, "shop", [web.clone()]))?,
    )?;
    let install = |timeout| {
        hub.helm(
            &HELM_4,
            [
                "upgrade",
                "--install",
                "shop",
                "--wait",
                "--namespace",
                &site.cluster,
                "--timeout",
                timeout,
            ],
        )
        .arg(&folder)
    };
    assert!(install("2s").fails().await?.contains("not ready"));

    let _agent = site.agent().await?;
    let reported = hub.wait_condition(&site.id("shop"), "Reconciling", "True").await?;
    assert_eq!(reported["status"]["observedGeneration"], reported["metadata"]["generation"]);
    assert!(install("2s").fails().await?.contains("not ready"));
    run_one_replica(&site, &web).await?;
    install("1m").succeeds().await?;
    let ready = site.stored("shop").await?;
    assert!(condition(&ready, "Reconciling").is_null());
    assert_eq!((flux(&reported)?, flux(&ready)?), (vec![], vec!["current"]));
    Ok(())
}

#[tokio::test]
async fn a_webhook_that_is_not_there_yet_does_not_end_the_wait() -> Result<()> {
    let site = Site::new().await?;
    let (_agent, spoke) = (site.agent().await?, &site.plane.spoke);
    let mut guard = object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "",
        &unique("guard"),
    );
    guard["webhooks"] = json!([{
        "name": "guard.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": site.space, "name": "absent"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.space}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
    }]);
    spoke.create(&guard).await?;
    kubework_tests::eventually("the webhook to be in force", async || {
        anyhow::ensure!(spoke.dry_run(&site.config_map("a")).await.is_err());
        Ok(())
    })
    .await?;
    let waiting = site
        .work("create shop -f - --wait=ready")
        .stdin(site.config_map("a").to_string())
        .spawn()?;
    waiting.wait_for_log("failed calling webhook").await?;
    spoke.delete(&guard).await?;
    waiting.wait_for_log("shop ready").await
}

#[tokio::test]
async fn a_job_that_was_cleaned_up_is_not_missed_and_can_run_again() -> Result<()> {
    let site = Site::new().await?;
    let (_agent, spoke) = (site.agent().await?, &site.plane.spoke);
    let mut job = object("batch/v1", "Job", &site.space, "once");
    job["spec"] = json!({"ttlSecondsAfterFinished": 0, "template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}});
    site.work("create shop -f - --condition job/once:Complete")
        .stdin(job.to_string())
        .succeeds()
        .await?;
    finish(&site, &job, true).await?;
    site.work("wait shop --for=condition=Complete").succeeds().await?;
    spoke.delete(&job).await?;
    site.plane
        .hub
        .wait_for(&site.id("shop"), "the Job's absence", |it| {
            it["status"]["resourceStatus"].to_string().contains("ResourceNotAvailable")
        })
        .await?;
    site.work("wait shop --timeout 0").succeeds().await?;
    assert!(site.work("describe shop").succeeds().await?.contains("All is well"));

    site.work("rerun shop").succeeds().await?;
    finish(&site, &job, false).await?;
    assert!(site.work("wait shop --for=ready").fails().await?.contains("by the test"));
    assert_eq!(flux(&site.stored("shop").await?)?, ["failed"]);
    Ok(())
}
