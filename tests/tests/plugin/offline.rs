//! What needs no hub: lint, eval and the client's dry run.

use std::sync::Arc;

use anyhow::Result;
use kubework_tests::{Sandbox, object};
use serde_json::{Value, json};

use crate::support::{assert_transcript, offline, transcribe};

const MISTAKEN: &str = "\
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata: {name: app}
spec:
  workload:
    manifests:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: b}}
  manifestConfigs:
    - resourceIdentifier: {resource: configmaps, namespace: b, name: a}
      updateStratgy: {type: ReadOnly}
      feedbackRules:
        - jsonPaths: [{name: é, path: '.data[x'}]
";

async fn transcript(input: &str, lines: &[&str]) -> Result<String> {
    let (sandbox, mut text) = (Arc::new(Sandbox::new()?), String::new());
    for line in lines {
        text += &transcribe(line, offline(&sandbox, line).stdin(input)).await?;
    }
    Ok(text)
}

#[tokio::test]
async fn the_examples_are_clean() -> Result<()> {
    let outcome = offline(
        &Arc::new(Sandbox::new()?),
        "lint -f examples/kinds -f examples/shop -f examples/works --strict",
    )
    .run()
    .await?;
    assert_eq!((outcome.code, outcome.stdout.as_str()), (0, ""));
    Ok(())
}

#[tokio::test]
async fn lint_points_at_the_source() -> Result<()> {
    assert_transcript!(transcript(MISTAKEN, &["lint -f -"]).await?);
    Ok(())
}

#[tokio::test]
async fn lint_reports_every_file_as_json() -> Result<()> {
    let sandbox = Arc::new(Sandbox::new()?);
    let folder = sandbox.folder("works")?;
    std::fs::write(folder.join("a.yaml"), "a: [")?;
    std::fs::write(folder.join("b.yml"), MISTAKEN.replace('\n', "\r\n"))?;
    std::fs::write(
        folder.join("c.json"),
        "\n{\"apiVersion\": \"v1\", \"kind\": \"Secret\",\n \"metadata\": {}}",
    )?;
    std::fs::write(folder.join("notes.txt"), "not read")?;
    let outcome = offline(&sandbox, "lint -f . -o json").current_dir(folder).run().await?;
    let findings: Vec<Value> = serde_json::from_str(&outcome.stdout)?;
    let errors = findings.iter().filter(|finding| finding["severity"] == "error");
    let places: Value =
        errors.map(|f| json!([f["file"], f["line"], f["column"], f["code"]])).collect();
    let expected = json!([
        ["./a.yaml", 1, 4, "file-unreadable"],
        ["./b.yml", 10, 7, "schema-unknown-field"],
        ["./b.yml", 12, 45, "feedback-path-syntax"],
        ["./c.json", 3, 2, "manifest-incomplete"],
    ]);
    assert_eq!((outcome.code, places), (1, expected));
    Ok(())
}

#[tokio::test]
async fn warnings_fail_only_a_strict_lint() -> Result<()> {
    let sandbox = Arc::new(Sandbox::new()?);
    let homeless = object("v1", "Secret", "", "a").to_string();
    assert!(
        offline(&sandbox, "lint -f -").stdin(&homeless).succeeds().await?.starts_with("warning[")
    );
    offline(&sandbox, "lint -f - --strict").stdin(&homeless).fails().await?;
    Ok(())
}

#[tokio::test]
async fn a_dry_run_gives_clean_yaml_of_an_exported_object() -> Result<()> {
    let exported = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "data": {"on": "no", "mode": "0644", "script": "a\nb\n"},
        "metadata": {"name": "a", "uid": "1", "resourceVersion": "2", "managedFields": [], "creationTimestamp": null},
    });
    let line =
        "create app -f - --target-namespace shop --strategy CreateOnly --dry-run=client -o yaml";
    assert_transcript!(transcript(&exported.to_string(), &[line]).await?);
    Ok(())
}

#[tokio::test]
async fn a_work_over_the_size_limit_names_its_largest_manifest() -> Result<()> {
    let mut large = object("v1", "ConfigMap", "a", "enormous");
    large["data"] = json!({"a": "x".repeat(600_000)});
    let input = json!([object("v1", "ConfigMap", "a", "small"), large]).to_string();
    let sandbox = Arc::new(Sandbox::new()?);
    let refusal = offline(&sandbox, "create app -f - --dry-run").stdin(&input).fails().await?;
    assert!(
        refusal.contains("configmap/enormous")
            && refusal.contains("manifestLimit")
            && refusal.len() < 1000,
        "{refusal}"
    );
    offline(&sandbox, "create app -f - --dry-run --manifest-limit 700000")
        .stdin(&input)
        .succeeds()
        .await?;
    Ok(())
}

#[tokio::test]
async fn eval_runs_the_agents_engines() -> Result<()> {
    let web = "{kind: Deployment, spec: {replicas: 2}, status: {conditions: [{type: Available, status: 'True'}]}}";
    let lines = [
        r#"eval -f - --jsonpath '.status.conditions[?(@.type=="Available")].status'"#,
        "eval -f - --jsonpath .status.readyReplicas",
        "eval -f - --jsonpath .spec --raw",
        "eval -f - --jsonpath .status.conditions[0",
        "eval -f - --cel 'object.status.?readyReplicas.orValue(0) == object.spec.replicas'",
    ];
    assert_transcript!(transcript(web, &lines).await?);
    let sandbox = Arc::new(Sandbox::new()?);
    for (flag, cause) in [
        ("--jsonpath .spec", "RawFeedbackJsonString"),
        ("--cel object.absent", "absent"),
        ("--cel objet", "objet"),
    ] {
        let refusal = offline(&sandbox, &format!("eval -f - {flag}")).stdin(web).fails().await?;
        assert!(refusal.contains(cause), "{refusal}");
    }
    Ok(())
}

#[tokio::test]
async fn lint_reads_inside_manifests_and_takes_crds_from_elsewhere() -> Result<()> {
    let sandbox = Arc::new(Sandbox::new()?);
    let input = "\
apiVersion: v1
kind: ConfigMap
metadata: {name: a, namespace: a}
data:
  debug: true
---
apiVersion: library.example.com/v1
kind: Loan
metadata: {name: a, namespace: a}
spec:
  dayz: 3
";
    let mut text = String::new();
    for line in
        ["lint -f -", "lint -f - --schema examples/kinds", "lint -f - --schema examples/shop"]
    {
        text += &transcribe(line, offline(&sandbox, line).stdin(input)).await?;
    }
    assert_transcript!(text);
    Ok(())
}
