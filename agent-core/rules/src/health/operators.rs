//! The kinds of common operators, which say in ways of their own that they are ready.

use serde_json::Value;

use super::{Check, Health, explain, require, require_current, wait_on};
use crate::json::{elements, group_kind, text};

const SILENT: &str = "its controller has not reported on it";

pub(super) fn check(object: &Value) -> Check {
    let status = &object["status"];
    let all_true =
        |types: &[&str]| types.iter().try_for_each(|type_| is_true(object, status, type_));
    match group_kind(object) {
        ("gateway.networking.k8s.io", "GatewayClass") => all_true(&["Accepted"]),
        ("gateway.networking.k8s.io", "Gateway") => all_true(&["Accepted", "Programmed"]),
        ("gateway.networking.k8s.io", kind) if kind.ends_with("Route") => route(object),
        ("argoproj.io", "Rollout") => state(status, "phase", &["Healthy"], &["Degraded"]),
        ("argoproj.io", "Workflow") => state(status, "phase", &["Succeeded"], &["Failed", "Error"]),
        ("argoproj.io", "Application") => state(&status["health"], "status", &["Healthy"], &[]),
        (
            "monitoring.coreos.com",
            "Prometheus" | "PrometheusAgent" | "Alertmanager" | "ThanosRuler",
        ) => all_true(&["Reconciled", "Available"]),
        ("operators.coreos.com", "ClusterServiceVersion") => {
            state(status, "phase", &["Succeeded"], &[])
        }
        ("operators.coreos.com", "Subscription") => state(status, "state", &["AtLatestKnown"], &[]),
        ("pkg.crossplane.io", "Provider" | "Configuration" | "Function") => {
            all_true(&["Installed", "Healthy"])
        }
        ("elasticsearch.k8s.elastic.co" | "kibana.k8s.elastic.co", _) => {
            state(status, "health", &["green", "yellow"], &[])
        }
        ("snapshot.storage.k8s.io", "VolumeSnapshot") => {
            require(status["readyToUse"] == true, "it is not ready to use")
        }
        ("bitnami.com", "SealedSecret") => wait_on(object, "Synced", "False", "it is not unsealed"),
        // These follow the convention, and always report.
        ("cert-manager.io", "Certificate" | "Issuer" | "ClusterIssuer")
        | ("external-secrets.io", "ExternalSecret" | "SecretStore" | "ClusterSecretStore")
        | ("kustomize.toolkit.fluxcd.io" | "helm.toolkit.fluxcd.io", _)
        | ("source.toolkit.fluxcd.io", "GitRepository" | "OCIRepository" | "Bucket")
        | ("serving.knative.dev", "Service")
        | ("kafka.strimzi.io", "Kafka" | "KafkaConnect" | "KafkaTopic" | "KafkaUser")
        | ("postgresql.cnpg.io", "Cluster")
        | ("keda.sh", "ScaledObject") => all_true(&["Ready"]),
        _ => Ok(()),
    }
}

/// `report` has the conditions.
fn is_true(object: &Value, report: &Value, type_: &str) -> Check {
    let found = elements(&report["conditions"]).iter().find(|it| it["type"] == type_);
    let found = found.ok_or_else(|| Health::Progressing(SILENT.to_owned()))?;
    require_current(object, found)?;
    require(found["status"] == "True", &explain(&format!("it is not {type_}"), found))
}

fn route(object: &Value) -> Check {
    let parents = elements(&object["status"]["parents"]);
    require(parents.len() >= elements(&object["spec"]["parentRefs"]).len(), SILENT)?;
    parents.iter().try_for_each(|parent| {
        is_true(object, parent, "Accepted").and_then(|()| is_true(object, parent, "ResolvedRefs"))
    })
}

/// `failed` has only the states that do not pass by themselves.
fn state(report: &Value, field: &str, ready: &[&str], failed: &[&str]) -> Check {
    let state = text(&report[field]);
    require(!state.is_empty(), SILENT)?;
    let why = explain(
        &format!(
            "its {field} is {}",
            String::from_iter(state.chars().filter(char::is_ascii_alphanumeric).take(40))
        ),
        report,
    );
    if failed.contains(&state) {
        Err(Health::Failed(why))
    } else {
        require(ready.contains(&state), &why)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::health::{Health, assess};

    #[test]
    fn a_kind_is_ready_only_when_its_controller_says_so() {
        let says = |pairs: &[(&str, &str)]| json!({"conditions": Vec::from_iter(pairs.iter().map(|(type_, status)| json!({"type": type_, "status": status})))});
        let (gateway, monitoring) = ("gateway.networking.k8s.io/v1", "monitoring.coreos.com/v1");
        let parents = |resolved| json!({"parents": [says(&[("Accepted", "True"), ("ResolvedRefs", resolved)])]});
        for (api_version, kind, unready, ready) in [
            (
                gateway,
                "Gateway",
                says(&[("Accepted", "Unknown")]),
                says(&[("Accepted", "True"), ("Programmed", "True")]),
            ),
            (gateway, "HTTPRoute", parents("False"), parents("True")),
            (
                "argoproj.io/v1alpha1",
                "Rollout",
                json!({"phase": "Paused"}),
                json!({"phase": "Healthy"}),
            ),
            (
                monitoring,
                "Prometheus",
                says(&[("Reconciled", "True"), ("Available", "Degraded")]),
                says(&[("Reconciled", "True"), ("Available", "True")]),
            ),
            (
                "cert-manager.io/v1",
                "ClusterIssuer",
                says(&[("Ready", "False")]),
                says(&[("Ready", "True")]),
            ),
        ] {
            let health = |status| {
                assess(
                    &json!({"apiVersion": api_version, "kind": kind, "spec": {"parentRefs": [{}]}, "status": status}),
                )
            };
            assert!(
                [json!(null), unready]
                    .map(health)
                    .iter()
                    .all(|it| matches!(it, Health::Progressing(_))),
                "{kind}"
            );
            assert_eq!(health(ready), Health::Ready, "{kind}");
        }
        let rollout = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "status": {"phase": "Degraded", "message": "aborted"}});
        assert_eq!(assess(&rollout), Health::Failed("its phase is Degraded: aborted".into()));
    }
}
