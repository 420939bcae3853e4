//! create, apply, diff and export.

use anyhow::Result;
use kubework_tests::work;
use serde_json::{Value, json};

use crate::support::{Site, assert_transcript};

#[tokio::test]
async fn apply_says_what_it_did_and_keeps_what_it_was_not_told() -> Result<()> {
    let site = Site::new().await?;
    let lines = [
        "apply shop --label a=b",
        "create shop -f examples/shop --feedback deploy/web --executor shop/bot --label team=web",
        "create shop -f examples/shop",
        "apply shop -f examples/shop",
        "diff shop -f examples/shop",
        "apply shop --feedback deploy/api",
        "apply shop --ignore-field deploy/web:.spec.replicas --drift report --dry-run=server",
        "apply shop --orphan",
    ];
    assert_transcript!(site.transcript("", &lines).await?);

    let stored = site.stored("shop").await?;
    assert_eq!(stored["metadata"]["labels"], json!({"team": "web"}));
    assert_eq!(stored["metadata"].get("annotations"), None);
    assert_eq!(stored["spec"]["executor"]["subject"]["serviceAccount"]["name"], "bot");
    assert_eq!(stored["spec"]["deleteOption"]["propagationPolicy"], "Orphan");
    let config = &stored["spec"]["manifestConfigs"][0];
    assert_eq!(config["feedbackRules"], json!([{"type": "WellKnownStatus"}]));
    assert_eq!(config.get("updateStrategy"), None);
    Ok(())
}

#[tokio::test]
async fn every_option_passes_the_hubs_checks() -> Result<()> {
    let site = Site::new().await?;
    let line = "create shop -f examples/shop -o json --feedback 'deploy/web:ready=.status.readyReplicas' --watch-feedback \
        --strategy cm/*=CreateOnly --ignore-field deploy/web:/spec/replicas --force-conflicts \
        --condition 'deploy/web:Complete=object.spec.replicas == 0' --ttl 1h --orphan ns/shop --orphan shop/svc/web \
        --annotation owner=me --depends-on db --phase deploy/web=1 --adopt keep --adopt cm/settings=never \
        --recreate svc/web --suspend";
    let outcome = site.work(line).run().await?;
    assert_eq!((outcome.code, outcome.stderr.as_str()), (0, ""));
    let printed: Value = serde_json::from_str(&outcome.stdout)?;
    assert_eq!(printed["spec"], site.stored("shop").await?["spec"]);
    assert_eq!(printed["spec"]["deleteOption"]["ttlSecondsAfterFinished"], 3600);
    let annotations = json!({
        "owner": "me", "kubework.dev/depends-on": "db", "kubework.dev/adopt": "keep", "kubework.dev/suspend": "true",
    });
    assert_eq!(printed["metadata"]["annotations"], annotations);
    Ok(())
}

#[tokio::test]
async fn a_manifest_work_is_used_as_it_is() -> Result<()> {
    let site = Site::new().await?;
    let file = work(&site.cluster, "app", [site.config_map("a")]);
    site.anywhere("create -f -").stdin(file.to_string()).succeeds().await?;
    assert_eq!(site.stored("app").await?["spec"], file["spec"]);

    let exported = site.work("get app -o yaml").succeeds().await?;
    site.work("create copy -f -").stdin(&exported).succeeds().await?;
    assert_eq!(site.stored("copy").await?["spec"], file["spec"]);
    assert!(
        site.work("apply -f -").stdin(&exported).succeeds().await?.ends_with("/app unchanged\n")
    );
    Ok(())
}

#[tokio::test]
async fn one_fault_in_the_input_sends_nothing() -> Result<()> {
    let site = Site::new().await?;
    let good = work(&site.cluster, "good", [site.config_map("a")]);
    let empty = work(&site.cluster, "empty", []);
    assert!(
        site.work("apply -f -")
            .stdin(format!("{good}\n{empty}"))
            .fails()
            .await?
            .contains("no-manifests")
    );
    assert!(
        site.work("apply -f -").stdin(format!("{good}\n{{")).fails().await?.contains("<stdin>:2:1")
    );
    assert!(!site.plane.hub.exists(&good).await?);

    let refusal = site.work("apply -f - --validate=false").stdin(empty.to_string()).fails().await?;
    assert!(refusal.contains("admission webhook"), "{refusal}");
    Ok(())
}

#[tokio::test]
async fn a_warning_is_told_once_whoever_finds_it() -> Result<()> {
    let site = Site::new().await?;
    let homeless = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
    for (line, start) in
        [("create a -f -", "warning["), ("create b -f - --validate=false", "Warning: ")]
    {
        let outcome = site.work(line).stdin(homeless).run().await?;
        assert!(outcome.code == 0 && outcome.stderr.starts_with(start), "{outcome}");
        assert_eq!(outcome.stderr.matches("namespace-missing").count(), 1, "{outcome}");
    }
    Ok(())
}

#[tokio::test]
async fn one_failing_cluster_stops_no_other() -> Result<()> {
    let site = Site::new().await?;
    let west = site.another_cluster("west").await?;
    let outcome =
        site.work(&format!("create shop -f examples/shop --clusters absent,{west}")).run().await?;
    assert_eq!(outcome.stdout, format!("{}/shop created\n{west}/shop created\n", site.cluster));
    assert!(outcome.stderr.starts_with("error: absent/shop: the hub has no cluster"), "{outcome}");
    assert_eq!(outcome.code, 1);
    Ok(())
}

#[tokio::test]
async fn simultaneous_updates_lose_nothing() -> Result<()> {
    let site = Site::new().await?;
    site.create("app", &["a"]).await?;
    let updates =
        (0..4).map(|index| site.work(&format!("apply app --label k{index}=v")).succeeds());
    futures::future::try_join_all(updates).await?;
    let labels = json!({"k0": "v", "k1": "v", "k2": "v", "k3": "v"});
    assert_eq!(site.stored("app").await?["metadata"]["labels"], labels);
    Ok(())
}

#[tokio::test]
async fn diff_shows_each_objects_fate_and_no_secret() -> Result<()> {
    let site = Site::new().await?;
    let secret = |password: &str| {
        let mut secret = kubework_tests::object("v1", "Secret", &site.space, "login");
        secret["stringData"] = json!({"user": "admin", "password": password});
        secret
    };
    let before = json!([
        secret("old"),
        site.config_map("gone"),
        site.config_map("kept"),
        site.config_map("shared")
    ]);
    site.work("create app -f - --orphan cm/kept").stdin(before.to_string()).succeeds().await?;
    site.create("other", &["shared"]).await?;

    let after = json!([secret("new"), site.config_map("added")]).to_string();
    let outcome = site.work("diff app -f - --label a=b").stdin(&after).run().await?;
    assert_eq!(outcome.code, 1, "{outcome}");
    assert_transcript!(outcome.stdout.clone());
    assert_eq!(site.stored("app").await?["metadata"]["generation"], 1);
    assert_eq!(site.work("diff app -f absent.yaml").run().await?.code, 2);

    let reader = kubework_tests::unique("reader");
    let rules =
        json!([{"apiGroups": ["*"], "resources": ["manifestworks"], "verbs": ["get", "list"]}]);
    site.plane.hub.grant(&reader, &site.cluster, rules).await?;
    let as_reader =
        site.work(&format!("diff app -f - --label a=b --as {reader}")).stdin(&after).run().await?;
    assert_eq!((as_reader.code, as_reader.stdout), (1, outcome.stdout));
    Ok(())
}

#[tokio::test]
async fn export_gives_back_what_went_in() -> Result<()> {
    let site = Site::new().await?;
    site.work("create shop -f examples/shop").succeeds().await?;
    for format in ["yaml", "json"] {
        let manifests = site.work(&format!("export shop -o {format}")).succeeds().await?;
        assert_eq!(site.work("diff shop -f -").stdin(&manifests).succeeds().await?, "");
        let names = site
            .plane
            .hub
            .kubectl(["label", "--local", "-f", "-", "-o", "name", "a=b"])
            .stdin(&manifests);
        assert_eq!(
            names.succeeds().await?,
            "namespace/shop\nconfigmap/settings\ndeployment.apps/web\nservice/web\n"
        );
    }
    Ok(())
}
