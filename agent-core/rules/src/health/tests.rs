use serde_json::{Value, json};

use super::*;

fn object(type_: &str, spec: Value, status: Value) -> Value {
    let (api_version, kind) = type_.split_once(' ').unwrap();
    let metadata = json!({"generation": 2});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, "status": status})
}

fn with(mut base: Value, changes: &Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

fn reporting(type_: &str, status: &str, reason: &str) -> Value {
    json!({"conditions": [{"type": type_, "status": status, "reason": reason}]})
}

/// Checks each status, laid over `base`, against `ready`, `wait: why` or `fail: why`.
#[track_caller]
fn expect(type_: &str, spec: Value, base: Value, cases: &[(Value, &str)]) {
    for (changes, expected) in cases {
        let verdict = match assess(&object(type_, spec.clone(), with(base.clone(), changes))) {
            Health::Ready => "ready".to_owned(),
            Health::Progressing(why) => format!("wait: {why}"),
            Health::Failed(why) => format!("fail: {why}"),
        };
        assert_eq!(verdict, *expected, "{changes}");
    }
}

const STALE: &str = "wait: its controller has not seen the latest change";

fn rolled_out() -> Value {
    json!({"observedGeneration": 2, "replicas": 3, "updatedReplicas": 3, "readyReplicas": 3, "availableReplicas": 3})
}

#[test]
fn deployments() {
    let late = reporting("Progressing", "False", "ProgressDeadlineExceeded");
    let cases = [
        (json!({}), "ready"),
        (json!({"observedGeneration": null}), STALE),
        (with(late.clone(), &json!({"observedGeneration": 1})), STALE),
        (late, "fail: its progress deadline is exceeded"),
        (json!({"updatedReplicas": 1}), "wait: 1 of 3 pods are updated"),
        (json!({"availableReplicas": null}), "wait: 0 of 3 pods are available"),
        (json!({"replicas": 4}), "wait: old pods are still running"),
        (reporting("ReplicaFailure", "True", "Quota"), "wait: it cannot create pods: Quota"),
    ];
    expect("apps/v1 Deployment", json!({"replicas": 3}), rolled_out(), &cases);
    let idle = [(json!({"observedGeneration": 2}), "ready")];
    expect("apps/v1 Deployment", json!({"replicas": 0}), json!({}), &idle);
}

#[test]
fn stateful_sets() {
    let check = |strategy: Value, cases: &[_]| {
        let spec = json!({"replicas": 3, "updateStrategy": strategy});
        expect("apps/v1 StatefulSet", spec, rolled_out(), cases);
    };
    let one_updated = || json!({"updatedReplicas": 1});
    check(json!({}), &[(json!({}), "ready"), (one_updated(), "wait: 1 of 3 pods are updated")]);
    check(json!({"rollingUpdate": {"partition": 2}}), &[(one_updated(), "ready")]);
    check(
        json!({"type": "OnDelete"}),
        &[(one_updated(), "ready"), (json!({"readyReplicas": 2}), "wait: 2 of 3 pods are ready")],
    );
}

#[test]
fn daemon_sets_and_replica_sets() {
    let base = json!({"observedGeneration": 2, "desiredNumberScheduled": 2, "updatedNumberScheduled": 2,
        "numberAvailable": 2, "numberReady": 2});
    let cases = [
        (json!({}), "ready"),
        (json!({"observedGeneration": null, "desiredNumberScheduled": 0}), STALE),
        (json!({"updatedNumberScheduled": 1}), "wait: 1 of 2 pods are updated"),
        (json!({"numberAvailable": 1}), "wait: 1 of 2 pods are available"),
    ];
    expect("apps/v1 DaemonSet", json!({}), base, &cases);
    let cases =
        [(json!({}), "ready"), (json!({"readyReplicas": 1}), "wait: 1 of 3 pods are ready")];
    expect("apps/v1 ReplicaSet", json!({"replicas": 3}), rolled_out(), &cases);
}

#[test]
fn jobs_and_pods() {
    let cases = [
        (json!({"active": 1}), "wait: it has not completed"),
        (reporting("Complete", "True", ""), "ready"),
        (
            reporting("Failed", "True", "BackoffLimitExceeded"),
            "fail: it failed: BackoffLimitExceeded",
        ),
    ];
    expect("batch/v1 Job", json!({}), json!({}), &cases);
    let waiting = |reason| json!({"containerStatuses": [{"name": "app", "state": {"waiting": {"reason": reason}}}]});
    let cases = [
        (json!({}), "wait: it is not ready"),
        (reporting("Ready", "True", ""), "ready"),
        (json!({"phase": "Succeeded"}), "ready"),
        (json!({"phase": "Failed", "reason": "Evicted"}), "fail: it failed: Evicted"),
        (waiting("CrashLoopBackOff"), "fail: container app keeps crashing"),
        (waiting("ErrImagePull"), "wait: container app is waiting: ErrImagePull"),
        (
            reporting("PodScheduled", "False", "Unschedulable"),
            "wait: it is not scheduled: Unschedulable",
        ),
    ];
    expect("v1 Pod", json!({}), json!({"phase": "Running"}), &cases);
}

#[test]
fn only_jobs_and_pods_finish() {
    let finished = |type_, status| is_finished(&object(type_, json!({}), status));
    assert!(finished("batch/v1 Job", reporting("Complete", "True", "")));
    assert!(finished("batch/v1 Job", reporting("Failed", "True", "")));
    assert!(!finished("batch/v1 Job", reporting("Complete", "False", "")));
    assert!(finished("v1 Pod", json!({"phase": "Failed"})));
    assert!(!finished("v1 Pod", json!({"phase": "Running"})));
    assert!(!finished("example.com/v1 Job", reporting("Complete", "True", "")));
}

#[test]
fn claims_services_and_apis() {
    let cases = [
        (json!({"phase": "Bound"}), "ready"),
        (json!({"phase": "Pending"}), "wait: it is not bound to a volume"),
        (json!({"phase": "Lost"}), "fail: its volume is lost"),
    ];
    expect("v1 PersistentVolumeClaim", json!({}), json!({}), &cases);
    let cases = [
        (json!({}), "wait: its load balancer has no address"),
        (json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}), "ready"),
    ];
    expect("v1 Service", json!({"type": "LoadBalancer"}), json!({}), &cases);
    expect("v1 Service", json!({"type": "ClusterIP"}), json!({}), &[(json!({}), "ready")]);
    let cases = [
        (json!({}), "wait: it is not established"),
        (reporting("Established", "True", ""), "ready"),
        (reporting("NamesAccepted", "False", "Taken"), "fail: its names are not accepted: Taken"),
    ];
    expect("apiextensions.k8s.io/v1 CustomResourceDefinition", json!({}), json!({}), &cases);
    let cases = [
        (json!({}), "wait: it is not available"),
        (reporting("Available", "False", "NoEndpoints"), "wait: it is not available: NoEndpoints"),
        (reporting("Available", "True", ""), "ready"),
    ];
    expect("apiregistration.k8s.io/v1 APIService", json!({}), json!({}), &cases);
}

#[test]
fn only_an_unused_pending_claim_needs_its_class() {
    let claim = |phase| {
        object(
            "v1 PersistentVolumeClaim",
            json!({"storageClassName": "local"}),
            json!({"phase": phase}),
        )
    };
    assert_eq!(storage_class_to_check(&claim("Pending")), Some("local"));
    assert_eq!(storage_class_to_check(&claim("Bound")), None);
    let mut used = claim("Pending");
    used["metadata"]["annotations"] = json!({"volume.kubernetes.io/selected-node": "a"});
    assert_eq!(storage_class_to_check(&used), None);
    assert!(waits_for_first_consumer(&json!({"volumeBindingMode": "WaitForFirstConsumer"})));
    assert!(!waits_for_first_consumer(&json!({"volumeBindingMode": "Immediate"})));
}

#[test]
fn other_kinds_follow_the_conventions() {
    let cases = [
        (json!({}), "ready"),
        (json!({"conditions": "malformed"}), "ready"),
        (json!({"observedGeneration": "1"}), STALE),
        (
            json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}),
            STALE,
        ),
        (reporting("Ready", "True", ""), "ready"),
        (reporting("Ready", "False", "two\nlines\n"), "wait: it is not ready: two lines"),
        (reporting("Ready", "Unknown", ""), "wait: it is not known to be ready"),
        (reporting("Reconciling", "True", ""), "wait: it is being reconciled"),
        (reporting("Stalled", "True", "BadSpec"), "fail: it has stalled: BadSpec"),
    ];
    expect("example.com/v1 Widget", json!({}), json!({}), &cases);
    let doomed = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    assert_eq!(assess(&doomed), Health::Progressing("it is being deleted".into()));
}
