use serde_json::{Value, json};

use super::*;

fn condition(name: &str, holds: bool, reason: &str, message: &str) -> Condition {
    Condition::new(name, holds, reason, message).for_generation(Some(1))
}

fn diagnose(change: impl FnOnce(&mut Value)) -> String {
    let mut work = json!({
        "metadata": {"namespace": "c", "name": "w", "generation": 1},
        "spec": {"workload": {"manifests": [
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "a", "name": "s"}},
        ]}},
        "status": {"conditions": [condition(APPLIED, true, "Done", ""), condition(READY, true, "Succeeded", "")]},
    });
    change(&mut work);
    of(&work.into()).join("\n")
}

#[test]
fn a_healthy_work_has_no_findings() {
    assert_eq!(diagnose(|_| {}), "");
}

#[test]
fn a_missing_or_stale_status_is_explained() {
    assert!(
        diagnose(|work| work["status"] = Value::Null).starts_with("No agent has picked this up")
    );
    assert!(
        diagnose(|work| work["metadata"]["generation"] = 2.into())
            .contains("not seen generation 2")
    );
    let annotate = |work: &mut Value| {
        work["metadata"]["annotations"] = json!({"kubework.dev/drift": "report"})
    };
    assert!(diagnose(annotate).contains("not seen the latest annotations"));
}

#[test]
fn a_missing_permission_is_spelled_out() {
    let message =
        r#"secrets "s" is forbidden: User "bot" cannot create resource "secrets" in API group """#;
    let diagnosis = diagnose(|work| {
        work["status"]["resourceStatus"] = json!({"manifests": [{
            "resourceMeta": {"ordinal": 0, "kind": "Secret", "resource": "secrets", "namespace": "a", "name": "s"},
            "conditions": [condition(APPLIED, false, reason::MANIFEST_APPLY_FAILED, message)],
        }]});
    });
    assert_eq!(
        diagnosis,
        r#"The agent lacks a permission for a/secret/s: on the cluster, allow bot to create resource "secrets" in API group ""."#
    );
}

#[test]
fn each_finalizer_of_a_deleted_work_is_named() {
    let diagnosis = diagnose(|work| {
        work["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
        work["metadata"]["finalizers"] = json!(["example.com/backup", WORK_FINALIZER]);
    });
    assert!(diagnosis.starts_with("The finalizer example.com/backup blocks deletion"));
    assert!(diagnosis.ends_with("`kubectl work delete w --cluster c --force`."));
}

#[test]
fn the_clusters_warnings_are_repeated_although_the_work_is_ready() {
    let warned = condition(APPLIED_WITH_WARNINGS, true, "ServerWarnings", "unknown field \"form\"");
    let diagnosis =
        diagnose(|work| work["status"]["conditions"].as_array_mut().unwrap().push(json!(warned)));
    assert_eq!(diagnosis, "The cluster has warnings: unknown field \"form\"");
}
