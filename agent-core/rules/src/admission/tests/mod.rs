//! Each rule has a work that it must fire on, and a nearly equal one that draws no finding.

mod configs;
mod defaulting;
mod deletion;
mod manifests;
mod properties;
mod schema;
mod updates;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::*;

fn object(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    if !namespace.is_empty() {
        object["metadata"]["namespace"] = namespace.into();
    }
    object
}

fn web() -> Value {
    object("apps/v1", "Deployment", "shop", "web")
}

fn settings() -> Value {
    object("v1", "ConfigMap", "shop", "settings")
}

/// An object whose kind the hub knows nothing of, unless [`mouse_crd`] is in the work.
fn mouse() -> Value {
    object("zoo.example/v1", "Mouse", "shop", "jerry")
}

fn mouse_crd() -> Value {
    let crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "mice.zoo.example");
    let names = json!({"kind": "Mouse", "plural": "mice"});
    with(crd, "/spec", json!({"group": "zoo.example", "scope": "Namespaced", "names": names}))
}

fn id(group: &str, resource: &str, namespace: &str, name: &str) -> Value {
    json!({"group": group, "resource": resource, "namespace": namespace, "name": name})
}

fn web_id() -> Value {
    id("apps", "deployments", "shop", "web")
}

fn settings_id() -> Value {
    id("", "configmaps", "shop", "settings")
}

fn work(manifests: impl Into<Vec<Value>>) -> Value {
    let work = object("work.open-cluster-management.io/v1", "ManifestWork", "east", "app");
    with(work, "/spec/workload/manifests", manifests.into().into())
}

/// Sets the value at a JSON Pointer, making the maps on the way.
fn with(mut document: Value, pointer: &str, value: Value) -> Value {
    let mut place = &mut document;
    for token in pointer.split('/').skip(1) {
        place = match token.parse::<usize>() {
            Ok(index) => &mut place[index],
            Err(_) => &mut place[token.replace("~1", "/")],
        };
    }
    *place = value;
    document
}

/// A work with one config, which has this section.
fn configured(identifier: Value, section: &str, value: Value) -> Value {
    let config = json!({"resourceIdentifier": identifier, section: value});
    with(work([web(), settings()]), "/spec/manifestConfigs", json!([config]))
}

fn feedback_path(path: &str) -> Value {
    let rules = json!([{"type": "JSONPaths", "jsonPaths": [{"name": "value", "path": path}]}]);
    configured(web_id(), "feedbackRules", rules)
}

fn orphaning(work: Value, rules: impl Into<Vec<Value>>) -> Value {
    let rules = json!({"orphaningRules": rules.into()});
    let option = json!({"propagationPolicy": "SelectivelyOrphan", "selectivelyOrphans": rules});
    with(work, "/spec/deleteOption", option)
}

fn created(work: &Value) -> Vec<Finding> {
    lint(work, None, &Limits::default())
}

fn updated(old: &Value, work: &Value) -> Vec<Finding> {
    lint(work, Some(old), &Limits::default())
}

fn verdicts(findings: &[Finding]) -> Vec<(Code, Severity)> {
    findings.iter().map(|finding| (finding.code, finding.severity)).collect()
}

/// A work that draws one finding, whose line holds a text, and its correction, which draws none.
struct Case {
    code: Code,
    text: &'static str,
    wrong: Value,
    right: Value,
    old: Option<Value>,
}

fn case(code: Code, text: &'static str, wrong: Value, right: Value) -> Case {
    Case { code, text, wrong, right, old: None }
}

fn check(cases: Vec<Case>) {
    for Case { code, text, wrong, right, old } in cases {
        let findings = lint(&wrong, old.as_ref(), &Limits::default());
        assert_eq!(verdicts(&findings), [(code, code.severity())], "{code} {text}: {findings:#?}");
        assert!(findings[0].to_string().contains(text), "no {text:?} in: {}", findings[0]);
        assert_eq!(lint(&right, old.as_ref(), &Limits::default()), [], "{code} {text}");
    }
}

#[test]
fn every_rule_has_a_case() {
    let cases = [manifests::cases(), configs::cases(), deletion::cases(), schema::cases()];
    let covered: BTreeSet<Code> = cases.iter().flatten().map(|case| case.code).collect();
    let left: Vec<Code> = Code::ALL.iter().copied().filter(|it| !covered.contains(it)).collect();
    // The schema check precedes the first, and the others need a caller and a hub.
    let elsewhere = [
        Code::SpecUnreadable,
        Code::ExecutorForbidden,
        Code::ExecutorReviewFailed,
        Code::ClusterWrite,
    ];
    assert_eq!(left, elsewhere);
}

#[test]
fn the_manual_lists_every_code_under_its_severity() {
    let manual = include_str!("../../../../../docs/admission.md");
    let listed = |heading: &str| -> BTreeSet<&str> {
        let section = manual.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
        section.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).collect()
    };
    for (heading, severity) in [("Errors", Severity::Error), ("Warnings", Severity::Warning)] {
        let codes = Code::ALL.iter().filter(|code| code.severity() == severity);
        assert_eq!(listed(heading), codes.map(|code| code.as_str()).collect());
    }
    for code in Code::ALL {
        let is_marked = manual.contains(&format!("| `{code}` † |"));
        assert_eq!(is_marked, code.is_always_enforced(), "{code}");
    }
}

#[test]
fn a_finding_is_one_harmless_line() {
    let hostile = object("v1", "ConfigMap", "", "a\n\u{1b}[2Jb");
    let line = created(&work([hostile]))[0].to_string();
    assert!(line.contains(r"configmaps a\n\u{1b}[2Jb has no namespace"), "{line}");
}

#[test]
fn a_replica_sets_template_meets_the_same_rules() {
    let set =
        object("work.open-cluster-management.io/v1alpha1", "ManifestWorkReplicaSet", "a", "b");
    let set = with(set, "/spec/placementRefs", json!([{"name": "all"}]));
    let of = |work: Value| with(set.clone(), "/spec/manifestWorkTemplate", work["spec"].clone());
    assert_eq!(created(&of(feedback_path(".status.replicas"))), []);
    let findings = created(&of(feedback_path("status.replicas")));
    assert_eq!(
        findings[0].path.to_string(),
        "spec.manifestWorkTemplate.manifestConfigs[0].feedbackRules[0].jsonPaths[0].path"
    );
}
