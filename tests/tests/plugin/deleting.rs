//! delete, with the agent and without one.

use anyhow::Result;
use futures::future::try_join_all;
use kubework_api::names::WORK_FINALIZER;
use kubework_tests::work;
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
    let _agent = site.agent().await?;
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
    let _agent = site.agent().await?;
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
async fn force_names_the_orphans_that_the_agent_has_not_heard_of() -> Result<()> {
    let site = Site::new().await?;
    let agent = site.agent().await?;
    site.create("heard --orphan --wait", &["a"]).await?;
    site.create("unheard --wait", &["b", "c"]).await?;
    agent.stop().await?;
    let lines = ["apply unheard --orphan cm/b", "delete heard --force", "delete unheard --force"];
    assert_transcript!(site.transcript("", &lines).await?);
    Ok(())
}

#[tokio::test]
async fn a_work_that_has_lost_its_finalizer_is_not_orphaned_unconfirmed() -> Result<()> {
    let site = Site::new().await?;
    site.create("app", &["a"]).await?;
    let applied = reported("Applied", "True", "AppliedManifestWorkComplete", "");
    site.plane.hub.patch_status(&site.id("app"), json!({"conditions": [applied]})).await?;
    site.work("delete app --orphan --timeout 0").fails().await?;
    assert!(site.plane.hub.exists(&site.id("app")).await?);
    Ok(())
}

#[tokio::test]
async fn a_work_that_is_made_again_is_not_waited_for() -> Result<()> {
    let site = Site::new().await?;
    let hub = &site.plane.hub;
    // One more than are watched at once, so that the last is replaced before its watch begins.
    let held = (100..165).map(|number| {
        let mut work = work(&site.cluster, &format!("app-{number}"), [site.config_map("a")]);
        work["metadata"]["finalizers"] = json!([WORK_FINALIZER]);
        work
    });
    let works = Vec::from_iter(held);
    try_join_all(works.iter().map(|work| hub.create(work))).await?;
    let deleting = site.work("delete --all").spawn()?;
    for (index, work) in works.iter().rev().enumerate() {
        hub.wait_for(work, "be deleted", |live| live["metadata"]["deletionTimestamp"].is_string())
            .await?;
        hub.patch(work, json!({"metadata": {"finalizers": null}})).await?;
        if index == 0 {
            hub.create(work).await?;
        }
    }
    assert!(deleting.wait().await?.success());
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
