//! `diff --live`: what it says, that it comes true, and that it leaves no trace.

use anyhow::{Result, ensure};
use kubework_api::dry_run::Request;
use kubework_tests::{ControlPlane, Options, eventually, object, unique, work};
use serde_json::{Value, json};

use crate::support::{Site, assert_transcript};

const WORK_API: &str = "work.open-cluster-management.io/v1";
const DIFF: &str = "diff shop -f - --live";

fn with(mut object: Value, key: &str, value: Value) -> Value {
    object[key] = value;
    object
}

fn web(site: &Site, replicas: u32, variables: &[&str]) -> Value {
    let env = Vec::from_iter(variables.iter().map(|name| json!({"name": name, "value": "1"})));
    let (labels, containers) =
        (json!({"app": "web"}), json!([{"name": "web", "image": "web:1", "env": env}]));
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
    let spec =
        json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
    with(object("apps/v1", "Deployment", &site.space, "web"), "spec", spec)
}

fn secret(site: &Site, name: &str, password: &str) -> Value {
    with(
        object("v1", "Secret", &site.space, name),
        "stringData",
        json!({"user": "hunter0", "password": password}),
    )
}

/// Everything in the test's namespace on the spoke.
async fn contents(site: &Site) -> Result<Vec<Value>> {
    let mut all = Vec::new();
    for (api_version, kind) in [("v1", "ConfigMap"), ("v1", "Secret"), ("apps/v1", "Deployment")] {
        all.extend(site.plane.spoke.list(api_version, kind, &site.space).await?);
    }
    Ok(all)
}

/// The transcript of a command that must change nothing, on either cluster.
async fn harmless(site: &Site, input: &Value, line: &str) -> Result<String> {
    let works = async || {
        Ok::<_, anyhow::Error>(
            site.plane.hub.list(WORK_API, "ManifestWork", &site.cluster).await?.len(),
        )
    };
    let before = (contents(site).await?, works().await?);
    let transcript = site.transcript(&input.to_string(), &[line]).await?;
    assert_eq!(contents(site).await?, before.0);
    eventually("the request to have gone", async || {
        ensure!(works().await? == before.1);
        Ok(())
    })
    .await?;
    assert!(!transcript.contains("hunter"), "{transcript}");
    Ok(transcript)
}

#[tokio::test]
async fn it_shows_each_kind_of_change_and_that_comes_true() -> Result<()> {
    let site = Site::new().await?;
    let (_agent, spoke) = (site.agent().await?, &site.plane.spoke);
    spoke.apply_as("helm", &web(&site, 5, &["A"])).await?;
    let frozen = |password| with(secret(&site, "frozen", password), "immutable", true.into());
    let maps = ["same", "dropped", "kept"].map(|name| site.config_map(name));
    let first =
        json!([maps[0], maps[1], maps[2], secret(&site, "login", "hunter1"), frozen("hunter1")]);
    site.work("create shop -f - --orphan cm/kept --wait")
        .stdin(first.to_string())
        .succeeds()
        .await?;

    let second = json!([
        maps[0],
        site.config_map("new"),
        secret(&site, "login", "hunter2"),
        frozen("hunter2"),
        web(&site, 1, &["A", "B"])
    ]);
    let mut transcript = harmless(&site, &second, DIFF).await?;
    site.work("apply shop -f - --wait").stdin(second.to_string()).succeeds().await?;
    spoke.wait_gone(&maps[1]).await?;
    assert!(spoke.exists(&maps[2]).await?);
    transcript += &harmless(&site, &second, DIFF).await?;
    assert_transcript!(transcript);
    Ok(())
}

#[tokio::test]
async fn a_server_side_apply_shows_what_it_drops_and_its_conflicts() -> Result<()> {
    let site = Site::new().await?;
    let _agent = site.agent().await?;
    site.plane.spoke.apply_as("helm", &web(&site, 5, &["A", "B"])).await?;
    let flags = "--strategy deploy/web=ServerSideApply";
    let mut transcript =
        harmless(&site, &web(&site, 1, &["A", "B"]), &format!("{DIFF} {flags}")).await?;
    let same = web(&site, 5, &["A", "B"]).to_string();
    site.work(&format!("create shop -f - --wait {flags}")).stdin(same).succeeds().await?;
    transcript += &harmless(&site, &web(&site, 5, &["A"]), DIFF).await?;
    assert_transcript!(transcript);
    Ok(())
}

#[tokio::test]
async fn what_is_easily_overlooked_is_said() -> Result<()> {
    let site = Site::new().await?;
    let _agent = site.agent().await?;
    site.create("shop --wait", &["a"]).await?;
    let orphaned = harmless(&site, &site.config_map("a"), &format!("{DIFF} --orphan cm/a")).await?;
    assert!(orphaned.contains("configmap/a (the work stops being its owner)"), "{orphaned}");

    // The ClusterRole is no reason why a Namespace of its name is missing.
    let role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "", "nowhere");
    let homeless =
        harmless(&site, &json!([role, object("v1", "ConfigMap", "nowhere", "a")]), DIFF).await?;
    assert!(homeless.contains("refuse nowhere/configmap/a"), "{homeless}");

    site.plane.spoke.apply_as("helm", &web(&site, 1, &["A"])).await?;
    let mut unknown = web(&site, 1, &["A"]);
    unknown["spec"]["teleport"] = true.into();
    let applied =
        harmless(&site, &unknown, &format!("{DIFF} --strategy deploy/web=ServerSideApply")).await?;
    assert!(applied.contains("refuse") && applied.contains("not declared in schema"), "{applied}");
    Ok(())
}

#[tokio::test]
async fn the_clusters_policies_and_quotas_have_their_say() -> Result<()> {
    let site = Site::new().await?;
    let (_agent, spoke) = (site.agent().await?, &site.plane.spoke);
    site.create("shop --wait", &["guarded"]).await?;
    let name = unique("guard");
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "DELETE"], "resources": ["configmaps"]});
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": site.space}});
    let validations = json!([{"expression": "false", "message": "ask the platform team"}]);
    for (kind, spec) in [
        (
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": [rule], "namespaceSelector": here}, "validations": validations}),
        ),
        (
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": name, "validationActions": ["Deny"]}),
        ),
    ] {
        spoke
            .create(&with(object("admissionregistration.k8s.io/v1", kind, "", &name), "spec", spec))
            .await?;
    }
    let none = json!({"secrets": "0"});
    let quota = spoke
        .create(&with(
            object("v1", "ResourceQuota", &site.space, "none"),
            "spec",
            json!({"hard": none}),
        ))
        .await?;
    spoke.patch_status(&quota, json!({"hard": none, "used": none})).await?;
    let input = json!([site.config_map("new"), secret(&site, "login", "hunter1")]);
    eventually("both to be in force", async || {
        ensure!(spoke.dry_run(&input[0]).await.is_err() && spoke.dry_run(&input[1]).await.is_err());
        Ok(())
    })
    .await?;
    assert_transcript!(harmless(&site, &input, DIFF).await?.replace(&name, "guard"));
    Ok(())
}

#[tokio::test]
async fn what_needs_a_new_namespace_or_crd_is_said_to_be_unchecked() -> Result<()> {
    let site = Site::new().await?;
    let _agent = site.agent().await?;
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let crd = json!({
        "group": "unborn.example.com", "scope": "Cluster", "names": {"kind": "Toy", "plural": "toys"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    let input = json!([
        object("v1", "Namespace", "", "unborn"),
        object("v1", "ConfigMap", "unborn", "a"),
        object("v1", "ConfigMap", "nowhere", "a"),
        with(
            object(
                "apiextensions.k8s.io/v1",
                "CustomResourceDefinition",
                "",
                "toys.unborn.example.com"
            ),
            "spec",
            crd
        ),
        object("unborn.example.com/v1", "Toy", "", "a"),
    ]);
    let transcript = harmless(&site, &input, DIFF).await?;
    assert!(
        !site.plane.spoke.exists(&input[0]).await? && !site.plane.spoke.exists(&input[3]).await?
    );
    assert_transcript!(String::from_iter(
        transcript.split_inclusive('\n').filter(|line| !line.starts_with(['+', '@']))
    ));
    Ok(())
}

#[tokio::test]
async fn an_executor_sees_no_more_than_it_may() -> Result<()> {
    let site = Site::new().await?;
    let _agent = site.agent().await?;
    site.plane
        .spoke
        .create(&with(site.config_map("private"), "data", json!({"a": "hunter1"})))
        .await?;
    let input = with(site.config_map("private"), "data", json!({"a": "guess"}));
    assert_transcript!(
        harmless(&site, &input, &format!("{DIFF} --executor {}/guest", site.space)).await?
    );
    Ok(())
}

#[tokio::test]
async fn an_absent_agent_is_a_clear_error() -> Result<()> {
    let site = Site::new().await?;
    assert_transcript!(
        harmless(&site, &site.config_map("a"), &format!("{DIFF} --timeout 100ms")).await?
    );
    Ok(())
}

/// As if the plugin were killed right after its first write.
#[tokio::test]
async fn a_request_that_its_sender_leaves_cleans_itself_up() -> Result<()> {
    let plane = ControlPlane::start(Options::default()).await?;
    let cluster = plane.hub.namespace("edge").await?;
    plane.hub.start_controller_manager().await?;
    let _agent = plane.agent(&cluster).start().await?;
    let map = object("v1", "ConfigMap", "default", "a");
    let carrier = Request::carrier(
        &serde_json::from_value(work(&cluster, "shop", [map.clone()]))?,
        "dry-run-a",
    );
    plane.hub.wait_gone(&plane.hub.create(&carrier).await?).await?;
    assert!(!plane.spoke.exists(&map).await?);
    assert_eq!(plane.spoke.list(WORK_API, "AppliedManifestWork", "").await?, [] as [Value; 0]);
    Ok(())
}
