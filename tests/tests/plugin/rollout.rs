//! The examples and `--wait`, with the real agent. No pods run, so the tests write their status.

use anyhow::Result;
use kubework_tests::object;
use serde_json::{Value, json};

use crate::support::{Site, finish, run_one_replica};

#[tokio::test]
async fn the_three_phases_are_followed_to_ready() -> Result<()> {
    let site = Site::new().await?;
    let _agent = site.agent().await?;
    let (job, api) = (
        object("batch/v1", "Job", "orders", "migrate"),
        object("apps/v1", "Deployment", "orders", "api"),
    );
    let applying = site.work("apply -f examples/works/rollout.yaml --wait=ready").spawn()?;

    applying.wait_for_log("orders/migrate").await?;
    let description = site.work("describe rollout").succeeds().await?;
    assert!(
        description.contains("Phase 2 (waiting)") && description.contains("Blocked:"),
        "{description}"
    );
    assert!(!site.plane.spoke.exists(&api).await?);

    finish(&site, &job, true).await?;
    applying.wait_for_log("orders/api").await?;
    run_one_replica(&site, &api).await?;
    assert!(applying.wait().await?.success());
    assert!(applying.log().ends_with("/rollout ready\n"));
    assert!(site.work("get rollout").succeeds().await?.contains("True    Succeeded"));
    Ok(())
}

#[tokio::test]
async fn a_failed_job_ends_the_wait() -> Result<()> {
    let site = Site::new().await?;
    let _agent = site.agent().await?;
    let mut job = object("batch/v1", "Job", &site.space, "doomed");
    job["spec"] = json!({"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}});
    let creating =
        site.work("create app -f - --wait=ready --timeout 1h").stdin(job.to_string()).spawn()?;
    finish(&site, &job, false).await?;
    assert_eq!(creating.wait().await?.code(), Some(1));
    assert!(creating.log().lines().last().unwrap().contains("doomed"), "{}", creating.log());
    Ok(())
}

#[tokio::test]
async fn feedback_of_the_cache_example_arrives() -> Result<()> {
    let site = Site::new().await?;
    let _agent = site.agent().await?;
    site.work("apply -f examples/works/cache.yaml --wait").succeeds().await?;
    run_one_replica(&site, &object("apps/v1", "Deployment", "default", "cache")).await?;
    site.work("wait cache --for=feedback=ReadyReplicas=1").succeeds().await?;
    assert_eq!(site.work("diff -f examples/works/cache.yaml").succeeds().await?, "");
    Ok(())
}

#[tokio::test]
async fn the_shop_example_arrives_and_stdout_stays_data() -> Result<()> {
    let site = Site::new().await?;
    let _agent = site.agent().await?;
    let printed = site.work("create shop -f examples/shop --wait -o json").succeeds().await?;
    assert_eq!(serde_json::from_str::<Value>(&printed)?["kind"], "ManifestWork");
    assert!(site.plane.spoke.exists(&object("v1", "Service", "shop", "web")).await?);
    Ok(())
}

#[tokio::test]
async fn a_suspended_work_goes_on_after_resume() -> Result<()> {
    let site = Site::new().await?;
    let _agent = site.agent().await?;
    site.create("app --wait=ready", &["a"]).await?;
    assert!(site.work("suspend app").succeeds().await?.ends_with("/app suspended\n"));
    let added = site.config_map("b");
    site.work("apply app -f -").stdin(added.to_string()).succeeds().await?;
    site.work("wait app --for=condition=Ready=False").succeeds().await?;
    assert!(site.work("get app").succeeds().await?.contains("Suspended"));
    assert!(!site.plane.spoke.exists(&added).await?);

    site.work("resume app --wait=ready").succeeds().await?;
    assert!(site.plane.spoke.exists(&added).await?);
    Ok(())
}
