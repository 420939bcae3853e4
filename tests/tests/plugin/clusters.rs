//! cluster add, list and remove, and choosing clusters.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Result, ensure};
use kubework_api::crd;
use kubework_api::names::WORK_FINALIZER;
use kubework_tests::{crd_under_test, eventually, object, unique};
use serde_json::{Value, json};

use crate::support::{Site, assert_transcript, transcribe};

async fn wait_until_refused(site: &Site, kubeconfig: &Path) -> Result<()> {
    eventually("the token to be refused", || async {
        let refusal = site.work("get").kubeconfig(kubeconfig).fails().await?;
        ensure!(refusal.contains("cannot log in"), "{refusal}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn an_added_cluster_has_an_identity_for_its_own_works_alone() -> Result<()> {
    let (mut site, other) = (Site::new().await?, Site::new().await?);
    site.cluster = unique("edge");
    let kubeconfig = site.plane.sandbox.file("hub.kubeconfig", "")?;
    let add = site
        .anywhere(&format!("cluster add {} --output-file", site.cluster))
        .arg(&kubeconfig)
        .run()
        .await?;
    assert!(
        add.code == 0
            && add.stderr.contains(&format!(
                "clusterName={} --set heartbeat.enabled=true --set-file",
                site.cluster
            )),
        "{add}"
    );
    assert_eq!(kubeconfig.metadata()?.permissions().mode() & 0o777, 0o600);

    let _agent = site.agent_as(&kubeconfig).await?;
    site.create("app --wait", &["a"]).await?;
    assert!(site.anywhere("get").kubeconfig(&kubeconfig).succeeds().await?.contains("app"));
    let secrets = site.plane.hub.kubectl(["get", "secrets"]);
    for refused in [other.work("get"), site.work("delete app"), site.work("suspend app"), secrets] {
        let refusal = refused.kubeconfig(&kubeconfig).fails().await?;
        assert!(refusal.contains("forbidden") || refusal.contains("cluster-write"), "{refusal}");
    }

    site.work("delete app").succeeds().await?;
    site.anywhere(&format!("cluster remove {}", site.cluster)).succeeds().await?;
    let namespace = site.plane.hub.get(&object("v1", "Namespace", "", &site.cluster)).await?;
    assert!(namespace["metadata"]["deletionTimestamp"].is_string());
    wait_until_refused(&site, &kubeconfig).await
}

#[tokio::test]
async fn a_forced_removal_starts_no_clean_up_in_an_agent_that_still_watches() -> Result<()> {
    let site = Site::new().await?;
    let (cluster, spoke) = (&site.cluster, &site.plane.spoke);
    let kubeconfig = site.anywhere(&format!("cluster add {cluster}")).succeeds().await?;
    let kubeconfig = site.plane.sandbox.file("hub.kubeconfig", kubeconfig)?;
    let _agent = site.agent_as(&kubeconfig).await?;
    site.create("app --wait", &["a"]).await?;
    let applied = spoke.get(&site.config_map("a")).await?;

    site.anywhere(&format!("cluster remove {cluster} --force")).succeeds().await?;
    let owner = applied["metadata"]["ownerReferences"][0]["name"].as_str().unwrap();
    let record = object("work.open-cluster-management.io/v1", "AppliedManifestWork", "", owner);
    let misses_its_work = |record: &Value| record["status"]["evictionStartTime"].is_string();
    spoke.wait_for(&record, "miss its work", misses_its_work).await?;
    assert_eq!(spoke.get(&applied).await?, applied);
    Ok(())
}

#[tokio::test]
async fn rotating_voids_the_earlier_token() -> Result<()> {
    let site = Site::new().await?;
    let add = async |flags: &str| {
        let kubeconfig =
            site.anywhere(&format!("cluster add {} {flags}", site.cluster)).succeeds().await?;
        site.plane.sandbox.file("hub.kubeconfig", kubeconfig)
    };
    let (old, new) = (add("").await?, add("--rotate").await?);
    eventually("the new token to work", || site.work("get").kubeconfig(&new).succeeds()).await?;
    wait_until_refused(&site, &old).await
}

#[tokio::test]
async fn labels_choose_clusters_and_removal_spares_what_was_there() -> Result<()> {
    let (site, fleet, west) = (Site::new().await?, unique("space"), unique("west"));
    let edge = &site.cluster;
    let mut transcript = String::new();
    let mut run = async |line: String| {
        transcript += &transcribe(&line, site.anywhere(&line)).await?;
        anyhow::Ok(())
    };
    run(format!("cluster remove {edge}")).await?;
    for cluster in [edge, &west] {
        site.anywhere(&format!("cluster add {cluster} --label fleet={fleet}")).succeeds().await?;
    }
    run(format!("create shop -f examples/shop --cluster-selector fleet={fleet}")).await?;
    run("get --cluster-selector fleet=none".to_owned()).await?;
    run("get --placement default/all".to_owned()).await?;
    run(format!("cluster list -l fleet={fleet}")).await?;
    site.plane
        .hub
        .patch(&site.id("shop"), json!({"metadata": {"finalizers": [WORK_FINALIZER]}}))
        .await?;
    run(format!("cluster remove {edge}")).await?;
    run(format!("cluster remove {edge} --force")).await?;
    run(format!("cluster list -l fleet={fleet} -o name")).await?;
    assert_transcript!(transcript);

    assert!(!site.plane.hub.exists(&site.id("shop")).await?);
    let namespace = site.plane.hub.get(&object("v1", "Namespace", "", edge)).await?;
    assert_eq!(namespace["metadata"].get("deletionTimestamp"), None);
    Ok(())
}

/// A CRD that takes anything, standing in for one of another project or version.
fn open_crd(group: &str, version: &str, kind: &str, scope: &str) -> Value {
    let plural = kind.to_lowercase() + "s";
    let mut crd = object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "",
        &format!("{plural}.{group}"),
    );
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    crd["spec"] = json!({
        "group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
    });
    crd
}

#[tokio::test]
async fn a_hub_with_other_crds_is_served_as_it_is() -> Result<()> {
    const GROUP: &str = "cluster.open-cluster-management.io";
    let site = Site::new().await?;
    let hub = site.plane.another_cluster().await?;
    let work = |line: &str| site.anywhere(line).kubeconfig(hub.kubeconfig());
    let mut works = crd_under_test(crd::manifest_work())?;
    works["spec"]["versions"] = open_crd("", "v1", "", "")["spec"]["versions"].clone();
    for crd in [
        works,
        open_crd(GROUP, "v1", "ManagedCluster", "Cluster"),
        open_crd(GROUP, "v1beta1", "PlacementDecision", "Namespaced"),
    ] {
        hub.install_crd(&crd).await?;
    }

    work("cluster add east --label env=prod").succeeds().await?;
    work("cluster add west").succeeds().await?;
    let west = object(&format!("{GROUP}/v1"), "ManagedCluster", "", "west");
    assert_eq!(hub.get(&west).await?["spec"]["hubAcceptsClient"], true);
    hub.patch(&west, json!({"metadata": {"labels": {"env": "test"}}})).await?;
    assert_eq!(work("cluster list -l env=test -o name").succeeds().await?, "west\n");
    work("cluster remove west").succeeds().await?;
    assert!(!hub.exists(&west).await?);

    let mut decision =
        object(&format!("{GROUP}/v1beta1"), "PlacementDecision", "default", "prod-1");
    decision["metadata"]["labels"] = json!({format!("{GROUP}/placement"): "prod"});
    decision["status"] = json!({"decisions": [{"clusterName": "east"}]});
    hub.create(&decision).await?;
    assert_eq!(
        work("create shop -f examples/shop --placement default/prod").succeeds().await?,
        "east/shop created\n"
    );

    // Works of a later API version: an unknown field, an unknown value, and no spec at all.
    let stored = |name| object("work.open-cluster-management.io/v1", "ManifestWork", "east", name);
    hub.patch(&stored("shop"), json!({"spec": {"future": 1}})).await?;
    work("apply shop -f examples/shop --feedback deploy/web -n east").succeeds().await?;
    assert_eq!(hub.get(&stored("shop")).await?["spec"]["future"], 1);
    hub.create(&stored("bare")).await?;
    hub.create(&stored("odd")).await?;
    hub.patch(&stored("odd"), json!({"spec": {"deleteOption": {"propagationPolicy": "Later"}}}))
        .await?;
    let mut transcript = String::new();
    let lines = [
        "get -A",
        "describe odd -n east",
        "diff odd -f examples/shop -n east",
        "delete bare odd -n east --wait=false",
    ];
    for line in lines {
        transcript += &transcribe(line, work(line)).await?;
    }
    assert_transcript!(transcript);
    Ok(())
}
