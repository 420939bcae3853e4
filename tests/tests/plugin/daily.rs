//! Many clusters at a glance, and output for programs.

use anyhow::Result;
use kubework_tests::{ControlPlane, Options, object};
use serde_json::{Value, json};

use crate::support::{Site, assert_transcript, transcribe};

#[tokio::test]
async fn equal_clusters_are_shown_once_and_the_odd_one_stands_out() -> Result<()> {
    let plane = ControlPlane::start(Options::default()).await?;
    let run = async |line: &str, value: &str| {
        let mut map = object("v1", "ConfigMap", "shop", "a");
        map["data"] = json!({"a": value});
        transcribe(line, plane.hub.kubectl(["work"]).args(line.split(' ')).stdin(map.to_string()))
            .await
    };
    for name in ["a", "b", "c", "d", "e"] {
        plane
            .hub
            .kubectl(["work", "cluster", "add", name, "--label", "env=prod"])
            .succeeds()
            .await?;
    }
    run("apply shop -f - --clusters a,b,c,d --label team=web", "1").await?;
    run("apply shop -f - --clusters e --label team=web", "0").await?;
    let mut transcript = String::new();
    for line in [
        "diff shop -f - --cluster-selector env=prod",
        "diff shop -f - --cluster-selector env=prod --summary",
        "diff shop -f - --clusters a,b -o json",
        "apply shop -f - --cluster kube-system",
    ] {
        transcript += &run(line, "2").await?;
    }
    assert_transcript!(transcript);
    let waited = run("wait -l team=web --cluster-selector env=prod --timeout 0", "").await?;
    assert!(waited.ends_with("! 0 of 5 works: available\nexit 1\n\n"), "{waited}");

    let table = plane.hub.kubectl(["work", "get", "shop", "-A", "--no-headers"]).succeeds().await?;
    let revisions = Vec::from_iter(table.lines().map(|line| line.rsplit(' ').next()));
    assert!(
        revisions[..4].iter().all(|it| *it == revisions[0]) && revisions[4] != revisions[0],
        "{table}"
    );
    let clusters: Value = serde_json::from_str(
        &plane.hub.kubectl(["work", "cluster", "list", "-o", "json"]).succeeds().await?,
    )?;
    assert_eq!(
        (&clusters[4]["name"], &clusters[4]["works"], &clusters[4]["labels"]),
        (&json!("e"), &json!(1), &json!({"env": "prod"}))
    );
    Ok(())
}

#[tokio::test]
async fn apply_says_what_it_removes_and_programs_get_json() -> Result<()> {
    let site = Site::new().await?;
    let _agent = site.agent().await?;
    site.create("shop --orphan cm/kept --wait", &["a", "kept", "old"]).await?;
    let lines =
        ["apply shop -f - --wait", "wait shop missing -o json", "delete shop --dry-run -o json"];
    let transcript = site.transcript(&site.config_map("a").to_string(), &lines).await?;
    // Works are waited for side by side, so their lines come in any order.
    let available = format!("! {}/shop available\n", site.cluster);
    assert!(transcript.contains(&available), "{transcript}");
    assert_transcript!(transcript.replace(&available, ""));
    let described: Value =
        serde_json::from_str(&site.work("describe shop -o json").succeeds().await?)?;
    assert_eq!(
        (&described[0]["status"], &described[0]["objects"][0]["onDelete"]["stays"]),
        (&json!("Succeeded"), &json!(false))
    );

    let file = "apiVersion: work.open-cluster-management.io/v1\nkind: ManifestWork\nmetadata: {name: shop, namespace: $name}#mine\n";
    assert!(
        site.anywhere("apply -f -").stdin(file).fails().await?.contains("--cluster overrides it")
    );
    site.work("apply -f -").stdin(file).succeeds().await?;
    let homeless = object("v1", "ConfigMap", "", "a").to_string();
    site.anywhere("lint -f - --strict").stdin(&homeless).fails().await?;
    site.anywhere("lint -f - --strict --target-namespace shop")
        .stdin(&homeless)
        .succeeds()
        .await
        .map(drop)
}
