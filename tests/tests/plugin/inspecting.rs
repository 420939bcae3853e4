//! get, describe, feedback and wait, on status that the tests write.

use anyhow::Result;
use kubework_tests::unique;
use serde_json::{Value, json};

use crate::support::{Site, assert_transcript, reported};

fn entry(
    ordinal: usize,
    [group, kind, resource, namespace, name]: [&str; 5],
    conditions: Value,
) -> Value {
    json!({
        "resourceMeta": {
            "ordinal": ordinal, "group": group, "version": "v1", "kind": kind, "resource": resource,
            "namespace": namespace, "name": name,
        },
        "conditions": conditions,
    })
}

/// The work `shop`, half-way: its Deployment reports replicas, and its Service waits for it.
async fn shop(site: &Site, ready_replicas: i64) -> Result<()> {
    let line = "create shop -f examples/shop --feedback deploy/web --phase svc/web=1 --label team=web \
        --orphan ns/shop --strategy cm/settings=CreateOnly";
    site.work(line).succeeds().await?;
    let fine = || {
        json!([
            reported("Applied", "True", "AppliedManifestComplete", ""),
            reported("Available", "True", "ResourceAvailable", "")
        ])
    };
    let forbidden = r#"configmaps is forbidden: User "agent" cannot create resource "configmaps" in API group "" in the namespace "shop""#;
    let mut web = entry(2, ["apps", "Deployment", "deployments", "shop", "web"], fine());
    web["statusFeedback"] = json!({"values": [
        {"name": "ReadyReplicas", "fieldValue": {"type": "Integer", "integer": ready_replicas}},
        {"name": "Note", "fieldValue": {"type": "String", "string": "\u{1b}[2Jgone\nforged"}},
    ]});
    let status = json!({
        "conditions": [
            reported("Applied", "False", "AppliedManifestWorkFailed", "1 of 4 manifests failed"),
            reported("Available", "False", "ResourcesNotAvailable", "2 of 4 objects are missing"),
            reported("Ready", "False", "Progressing", "25% done; waiting for deployments.apps shop/web"),
        ],
        "resourceStatus": {"manifests": [
            entry(0, ["", "Namespace", "namespaces", "", "shop"], fine()),
            entry(1, ["", "ConfigMap", "configmaps", "shop", "settings"], json!([reported("Applied", "False", "AppliedManifestFailed", forbidden)])),
            web,
            entry(3, ["", "Service", "services", "shop", "web"], json!([reported("Applied", "False", "AppliedManifestPending", "waiting for phase 0")])),
        ]},
    });
    site.plane.hub.patch_status(&site.id("shop"), status).await.map(drop)
}

#[tokio::test]
async fn get_prints_each_format_and_marks_stale_status() -> Result<()> {
    let site = Site::new().await?;
    let mut transcript = site.transcript("", &["get", "get shop"]).await?;
    shop(&site, 1).await?;
    site.create("new", &["a"]).await?;
    let lines = [
        "get --chunk-size 1",
        "get -o wide",
        "get -l team=web -o name",
        r#"get -o 'jsonpath={range .items[*]}{.metadata.name}={.metadata.generation}{"\n"}{end}'"#,
        "apply shop --strategy svc/web=CreateOnly",
        "get shop --no-headers",
    ];
    transcript += &site.transcript("", &lines).await?;
    assert_transcript!(transcript);

    let ours = site.work("get shop -o json").succeeds().await?;
    let kubectls =
        site.plane.hub.kubectl(["get", "manifestwork", "shop", "-o", "json", "-n", &site.cluster]);
    assert_eq!(
        serde_json::from_str::<Value>(&ours)?,
        serde_json::from_str::<Value>(&kubectls.succeeds().await?)?
    );
    Ok(())
}

#[tokio::test]
async fn get_looks_and_watches_across_clusters() -> Result<()> {
    let (site, other, name) = (Site::new().await?, Site::new().await?, unique("app"));
    site.create(&name, &["a"]).await?;
    let watch = site.anywhere(&format!("get {name} -A --watch")).spawn()?;
    watch.wait_for_log(&site.cluster).await?;
    other.create(&name, &["a"]).await?;
    watch.wait_for_log(&other.cluster).await?;
    assert_eq!(site.anywhere(&format!("get {name} -A")).succeeds().await?.lines().count(), 3);

    site.plane.hub.delete(&site.id(&name)).await?;
    watch.wait_for_log("Deleted").await?;
    assert!(watch.log().starts_with("CLUSTER "));
    assert_eq!(watch.log().lines().count(), 4, "{}", watch.log());
    Ok(())
}

#[tokio::test]
async fn describe_shows_phases_blockers_fates_and_a_diagnosis() -> Result<()> {
    let site = Site::new().await?;
    shop(&site, 1).await?;
    site.work("create settings -f examples/shop/settings.yaml").succeeds().await?;
    assert_transcript!(site.transcript("", &["describe shop", "describe settings"]).await?);
    Ok(())
}

#[tokio::test]
async fn feedback_is_a_table_across_clusters() -> Result<()> {
    let (site, mut west) = (Site::new().await?, Site::new().await?);
    west.cluster = site.another_cluster("west").await?;
    shop(&site, 1).await?;
    shop(&west, 2).await?;
    west.work("apply shop --strategy svc/web=CreateOnly").succeeds().await?;
    let both = format!("feedback shop --cluster {}", west.cluster);
    assert_transcript!(site.transcript("", &[&both, "feedback shop -o json"]).await?);
    assert!(site.anywhere("feedback shop").succeeds().await?.contains(&west.cluster));
    Ok(())
}

#[tokio::test]
async fn wait_says_what_is_still_missing() -> Result<()> {
    let site = Site::new().await?;
    shop(&site, 1).await?;
    site.create("new", &["a"]).await?;
    let lines = [
        "wait shop --for=feedback=ReadyReplicas=1",
        "wait shop --for=feedback=deploy/web:ReadyReplicas=2 --timeout 0",
        "wait shop --for=condition=applied=false",
        "wait shop --for=condition=Complete --timeout 0",
        "wait shop --for=ready --timeout 0",
        "wait new --timeout 0",
        "wait absent",
        "wait absent --for=delete",
    ];
    assert_transcript!(site.transcript("", &lines).await?);
    Ok(())
}

#[tokio::test]
async fn wait_prints_plain_lines_until_an_error_ends_it() -> Result<()> {
    let site = Site::new().await?;
    shop(&site, 1).await?;
    let waiting = site.work("wait shop --for=ready").spawn()?;
    waiting.wait_for_log("/shop: 25% done; waiting for deployments.apps shop/web\n").await?;
    let conditions = [
        reported("Applied", "True", "Done", ""),
        reported("Ready", "False", "Error", "the Job failed"),
    ];
    site.plane.hub.patch_status(&site.id("shop"), json!({"conditions": conditions})).await?;
    assert_eq!(waiting.wait().await?.code(), Some(1));
    assert!(
        waiting.log().ends_with("/shop: the Job failed\n") && !waiting.log().contains('\u{1b}')
    );
    Ok(())
}
