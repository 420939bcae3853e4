//! A work that is too large for one object is still one work to its user.

use anyhow::Result;
use kubework_tests::{condition, object, unique};
use serde_json::{Value, json};

use crate::support::{Site, assert_transcript, finish};

const LIMIT: &str = "--manifest-limit=3000";

/// No two of these share a part.
fn padded(mut object: Value) -> Value {
    object["metadata"]["annotations"]["padding"] = "x".repeat(1600).into();
    object
}

fn maps(site: &Site, names: &[&str]) -> String {
    Value::from_iter(names.iter().map(|name| padded(site.config_map(name)))).to_string()
}

async fn stored(site: &Site) -> Result<Vec<Value>> {
    site.plane.hub.list("work.open-cluster-management.io/v1", "ManifestWork", &site.cluster).await
}

#[tokio::test]
async fn every_command_treats_the_parts_as_one() -> Result<()> {
    let site = Site::new().await?;
    let _agent = site.agent().await?;
    let (input, apply) = (maps(&site, &["a", "b", "c"]), format!("apply shop -f - {LIMIT}"));
    let lines = [
        &format!("{apply} --feedback cm/c:name=.metadata.name --wait=ready")[..],
        &apply,
        &format!("diff shop -f - {LIMIT}"),
        &format!("diff shop -f - --live {LIMIT}"),
        "get",
        "feedback shop",
        "suspend shop",
        "resume shop --wait=ready",
        "delete shop.part-1",
        "delete shop --dry-run",
        "apply shop --ttl 1h",
        &format!("apply shop.part-7 -f - {LIMIT}"),
        "apply other -f - --manifest-limit=1000",
    ];
    let lines = lines.map(|line| line.replace("--ttl 1h", &format!("--ttl 1h {LIMIT}")));
    let transcript = site.transcript(&input, &lines.each_ref().map(String::as_str)).await?;
    assert_transcript!(String::from_iter(
        transcript
            .split_inclusive('\n')
            .filter(|line| !line.contains(" | ") && !line.contains("-->"))
    ));
    assert_eq!(stored(&site).await?.len(), 3);

    let exported = site.work("export shop -o json").succeeds().await?;
    assert_eq!(serde_json::from_str::<Value>(&exported)?["items"].to_string(), input);
    let whole = site.work("get shop -o yaml").succeeds().await?;
    let parts = site
        .work(&format!(
            "create shop -f - --feedback cm/c:name=.metadata.name --dry-run=client -o yaml {LIMIT}"
        ))
        .stdin(&input)
        .succeeds()
        .await?;
    for text in [whole, parts] {
        assert!(
            site.work(&format!("apply -f - {LIMIT}"))
                .stdin(text)
                .succeeds()
                .await?
                .ends_with("unchanged\n")
        );
    }
    site.work("delete shop --orphan").succeeds().await?;
    assert_eq!(
        (
            stored(&site).await?.len(),
            site.plane.spoke.list("v1", "ConfigMap", &site.space).await?.len()
        ),
        (0, 3)
    );
    Ok(())
}

#[tokio::test]
async fn phases_dependencies_and_deletion_hold_across_parts() -> Result<()> {
    let site = Site::new().await?;
    let (_agent, spoke, hub) = (site.agent().await?, &site.plane.spoke, &site.plane.hub);
    let mut job = padded(object("batch/v1", "Job", &site.space, "migrate"));
    job["spec"] = json!({"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}});
    let (late, early) = (padded(site.config_map("late")), padded(site.config_map("early")));
    site.work(&format!("apply shop -f - --phase cm/late=1 --phase cm/early=-1 {LIMIT}"))
        .stdin(json!([late, job, early]).to_string())
        .succeeds()
        .await?;
    site.create("after --depends-on shop", &["after"]).await?;
    spoke.wait_exists(&job).await?;
    hub.wait_for(&site.id("after"), "its wait", |it| {
        condition(it, "Ready")["message"].to_string().contains("depends on")
    })
    .await?;
    hub.wait_for(&site.id("shop"), "its wait", |it| {
        condition(it, "Ready")["message"].to_string().contains("shop.part-1")
    })
    .await?;
    assert!(
        spoke.exists(&early).await?
            && !spoke.exists(&late).await?
            && !spoke.exists(&site.config_map("after")).await?
    );
    finish(&site, &job, true).await?;
    site.work("wait shop after --for=ready").succeeds().await?;

    spoke.patch(&late, json!({"metadata": {"finalizers": ["example.com/hold"]}})).await?;
    site.work("delete shop --wait=false").succeeds().await?;
    spoke
        .wait_for(&late, "its deletion", |it| it["metadata"]["deletionTimestamp"].is_string())
        .await?;
    hub.wait_condition(&site.id("shop.part-2"), "Deleting", "True").await?;
    assert!(
        spoke.exists(&early).await?
            && spoke.get(&job).await?["metadata"]["deletionTimestamp"].is_null()
    );
    spoke.patch(&late, json!({"metadata": {"finalizers": null}})).await?;
    site.work("wait shop --for=delete").succeeds().await?;
    assert!(!spoke.exists(&early).await?);
    Ok(())
}

#[tokio::test]
async fn a_part_that_goes_is_pruned_like_any_object() -> Result<()> {
    let site = Site::new().await?;
    let (_agent, spoke, hub) = (site.agent().await?, &site.plane.spoke, &site.plane.hub);
    let apply = |flags: &str, names| {
        site.work(&format!("apply shop -f - {LIMIT} {flags}")).stdin(maps(&site, names)).succeeds()
    };
    apply("--wait", &["a", "b", "c", "d"]).await?;
    let uid = spoke.get(&site.config_map("b")).await?["metadata"]["uid"].clone();

    // One that is deleted by hand keeps its objects until they have another.
    hub.delete(&site.id("shop.part-1")).await?;
    assert!(site.work("get shop").succeeds().await?.contains("Incomplete"));
    apply("--orphan cm/c --wait=ready", &["a", "b", "c", "d"]).await?;
    hub.wait_gone(&site.id("shop.part-1")).await?;
    assert_eq!(spoke.get(&site.config_map("b")).await?["metadata"]["uid"], uid);

    apply("--suspend", &["a", "b"]).await?;
    hub.wait_for(&site.id("shop.part-3"), "its wait", |it| {
        it["status"].to_string().contains("to roll out without this one")
    })
    .await?;
    assert!(spoke.exists(&site.config_map("d")).await?);
    site.work("resume shop").succeeds().await?;
    for part in ["shop.part-2", "shop.part-3"] {
        hub.wait_gone(&site.id(part)).await?;
    }
    assert!(
        spoke.exists(&site.config_map("c")).await? && !spoke.exists(&site.config_map("d")).await?
    );
    Ok(())
}

#[tokio::test]
async fn a_namespace_in_a_later_part_comes_first_and_a_dry_run_knows() -> Result<()> {
    let site = Site::new().await?;
    let _agent = site.agent().await?;
    let space = unique("space");
    let input = json!([
        padded(object("v1", "ConfigMap", &space, "a")),
        padded(object("v1", "Namespace", "", &space))
    ])
    .to_string();
    let live = site.work(&format!("diff shop -f - --live {LIMIT}")).stdin(&input).run().await?;
    assert!(live.code == 1 && live.stdout.contains("comes first"), "{live}");
    site.work(&format!("apply shop -f - --wait=ready {LIMIT}")).stdin(&input).succeeds().await?;
    Ok(())
}

#[tokio::test]
async fn a_large_work_reaches_many_clusters_and_is_then_unchanged() -> Result<()> {
    let site = Site::new().await?;
    let mut clusters = Vec::new();
    for _ in 0..8 {
        clusters.push(site.another_cluster("east").await?);
    }
    let large = |name| {
        let mut large = site.config_map(name);
        large["data"] = json!({"ballast": "x".repeat(300_000)});
        large
    };
    let (input, line) = (
        json!([large("a"), large("b")]).to_string(),
        format!("apply shop -f - --cluster {}", clusters.join(",")),
    );
    for verb in ["created", "unchanged"] {
        assert_eq!(site.anywhere(&line).stdin(&input).succeeds().await?.matches(verb).count(), 8);
    }
    Ok(())
}
