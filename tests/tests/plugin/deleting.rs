//! delete, with the agent and without one.

use anyhow::Result;
use kubework_api::names::WORK_FINALIZER;
use serde_json::json;

use crate::support::{Site, assert_transcript, reported};

async fn set_finalizers(site: &Site, name: &str, finalizers: &[&str]) -> Result<()> {
    site.plane
        .hub
        .patch(&site.id(name), json!({"metadata": {"finalizers": finalizers}}))
        .await
        .map(drop)
}

#[tokio::test]
async fn the_agent_does_what_delete_foretells() -> Result<()> {
    let site = Site::new().await?;
    let _agent = site.plane.agent(&site.cluster).start().await?;
    site.create("app --orphan cm/kept --wait", &["gone", "kept", "shared"]).await?;
    site.create("other --wait", &["shared"]).await?;
    assert_transcript!(site.transcript("", &["delete app --dry-run"]).await?);

    assert_eq!(
        site.work("delete app").succeeds().await?,
        format!("{}/app deleted\n", site.cluster)
    );
    assert!(!site.plane.hub.exists(&site.id("app")).await?);
    for (name, stays) in [("gone", false), ("kept", true), ("shared", true)] {
        assert_eq!(site.plane.spoke.exists(&site.config_map(name)).await?, stays, "{name}");
    }

    site.work("delete other --orphan").succeeds().await?;
    let shared = site.plane.spoke.get(&site.config_map("shared")).await?;
    assert_eq!(shared["metadata"].get("ownerReferences"), None);
    Ok(())
}

#[tokio::test]
async fn delete_shows_what_remains() -> Result<()> {
    let site = Site::new().await?;
    let _agent = site.plane.agent(&site.cluster).start().await?;
    site.create("app --wait", &["held"]).await?;
    let held = site.config_map("held");
    site.plane
        .spoke
        .patch(&held, json!({"metadata": {"finalizers": ["example.com/hold"]}}))
        .await?;

    let deleting = site.work("delete app").spawn()?;
    deleting.wait_for_log("example.com/hold").await?;
    assert!(site.work("describe app").succeeds().await?.contains("The agent is deleting the work"));
    assert!(site.work("apply app --label a=b").fails().await?.contains("being deleted"));
    site.plane.spoke.patch(&held, json!({"metadata": {"finalizers": null}})).await?;
    assert!(deleting.wait().await?.success());
    Ok(())
}

#[tokio::test]
async fn orphaning_deletes_nothing_until_the_agent_has_seen_the_option() -> Result<()> {
    let site = Site::new().await?;
    site.create("app", &["a"]).await?;
    set_finalizers(&site, "app", &[WORK_FINALIZER]).await?;
    let mut applied = reported("Applied", "True", "AppliedManifestWorkComplete", "");
    site.plane.hub.patch_status(&site.id("app"), json!({"conditions": [applied]})).await?;

    assert_transcript!(site.transcript("", &["delete app --orphan --timeout 0"]).await?);
    assert_eq!(site.stored("app").await?["metadata"].get("deletionTimestamp"), None);

    applied["observedGeneration"] = 2.into();
    site.plane.hub.patch_status(&site.id("app"), json!({"conditions": [applied]})).await?;
    site.work("delete app --orphan --wait=false").succeeds().await?;
    assert!(site.stored("app").await?["metadata"]["deletionTimestamp"].is_string());
    Ok(())
}

#[tokio::test]
async fn force_drops_only_the_agents_finalizer() -> Result<()> {
    let site = Site::new().await?;
    for (name, finalizers) in
        [("app", &[WORK_FINALIZER][..]), ("held", &["example.com/hold", WORK_FINALIZER])]
    {
        site.create(name, &["a"]).await?;
        set_finalizers(&site, name, finalizers).await?;
    }
    let lines = ["delete app --timeout 0", "delete app --force", "delete held --force --timeout 0"];
    assert_transcript!(site.transcript("", &lines).await?);
    assert_eq!(site.stored("held").await?["metadata"]["finalizers"], json!(["example.com/hold"]));
    Ok(())
}

#[tokio::test]
async fn only_the_chosen_works_go() -> Result<()> {
    let site = Site::new().await?;
    site.create("a --label team=web", &["a"]).await?;
    site.create("b", &["b"]).await?;
    site.work("delete").fails().await?;
    site.work("delete -l ''").fails().await?;
    let lines = [
        "delete absent",
        "delete absent --ignore-not-found",
        "delete -l team=web",
        "delete --all",
        "delete --all",
    ];
    assert_transcript!(site.transcript("", &lines).await?);
    Ok(())
}
