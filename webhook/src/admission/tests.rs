use axum::body::{Bytes, to_bytes};
use futures::stream;
use kubework_api::names::WORK_FINALIZER;
use kubework_rules::admission::Code;
use serde_json::{Value, json};

use super::*;

fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "a"}})
}

fn work() -> Value {
    json!({"metadata": {"name": "w"}, "spec": {"workload": {"manifests": [config_map("a")]}}})
}

fn edited(edit: impl FnOnce(&mut Value)) -> Value {
    let mut work = work();
    edit(&mut work);
    work
}

fn review(user: &Value, new: &Value, old: Option<&Value>) -> Value {
    let request =
        json!({"uid": "1", "namespace": "east", "userInfo": user, "object": new, "oldObject": old});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

fn validate(review: &Value, policy: &Policy) -> (Reply, Option<Question>) {
    let (reply, question, _) =
        decide(Stage::Validate, Carrier::Work, review.to_string().as_bytes(), policy).unwrap();
    (reply, question)
}

async fn response_to(review: &Value) -> Value {
    let body = validate(review, &Policy::default()).0.into_response().into_body();
    serde_json::from_slice(&to_bytes(body, usize::MAX).await.unwrap()).unwrap()
}

#[test]
fn a_cluster_may_change_only_its_finalizer() {
    let denied_at = |user: &Value, new: &Value, old: Option<&Value>| {
        let (mut reply, _) = validate(&review(user, new, old), &Policy::default());
        soften(&mut reply.findings, false);
        let denial = reply
            .findings
            .iter()
            .find(|it| it.rule == Rule::Work(Code::ClusterWrite) && it.is_error());
        denial.map(|finding| finding.path.to_string())
    };
    let held = edited(|work| {
        work["metadata"]["finalizers"] = json!([WORK_FINALIZER]);
        work["metadata"]["managedFields"] = json!([{"manager": "work-agent"}]);
    });
    let forbidden = [
        ("spec", edited(|work| work["spec"]["deleteOption"] = json!({}))),
        ("metadata.labels", edited(|work| work["metadata"]["labels"] = json!({"a": "b"}))),
        ("metadata.finalizers", edited(|work| work["metadata"]["finalizers"] = json!(["x/y"]))),
        (
            "metadata.ownerReferences",
            edited(|work| work["metadata"]["ownerReferences"] = json!([{}])),
        ),
    ];
    for cluster in [
        json!({"username": "system:serviceaccount:east:kubework-agent"}),
        json!({"username": "x", "groups": ["system:open-cluster-management:east"]}),
        json!({"username": "x", "groups": ["open-cluster-management:east"]}),
    ] {
        assert_eq!(denied_at(&cluster, &held, Some(&work())), None);
        assert_eq!(denied_at(&cluster, &work(), Some(&held)), None);
        assert_eq!(denied_at(&cluster, &work(), None).as_deref(), Some("spec"));
        for (field, changed) in &forbidden {
            assert_eq!(denied_at(&cluster, changed, Some(&work())).as_deref(), Some(*field));
            assert_eq!(denied_at(&cluster, &work(), Some(changed)).as_deref(), Some(*field));
        }
    }
    for other in [
        json!({"username": "system:serviceaccount:east:deployer"}),
        json!({"username": "system:serviceaccount:eastern:kubework-agent"}),
        json!({"groups": ["system:open-cluster-management:cluster:east:addon:backup"]}),
    ] {
        assert_eq!(denied_at(&other, &forbidden[0].1, Some(&work())), None);
    }
}

#[test]
fn access_is_reviewed_when_the_executor_changes() {
    let acting_as = |name: &str| {
        let account = json!({"namespace": "a", "name": name});
        let subject = json!({"type": "ServiceAccount", "serviceAccount": account});
        edited(|work| work["spec"]["executor"] = json!({"subject": subject}))
    };
    let asks = |new: &Value, old: Option<&Value>, reviews_absent_executor| {
        let policy = Policy { reviews_absent_executor, ..Policy::default() };
        validate(&review(&json!({}), new, old), &policy).1.is_some()
    };
    let mut other_manifests = acting_as("one");
    other_manifests["spec"]["workload"]["manifests"][0] = config_map("b");

    assert!(asks(&acting_as("one"), None, false));
    assert!(asks(&acting_as("two"), Some(&acting_as("one")), false));
    assert!(!asks(&other_manifests, Some(&acting_as("one")), true));
    assert!(!asks(&work(), None, false));
    assert!(asks(&work(), None, true));
    assert!(asks(&work(), Some(&acting_as("one")), true));
    assert!(!asks(&work(), Some(&work()), true));
}

#[tokio::test]
async fn long_replies_stay_within_limits_and_count_the_rest() {
    // Each has faults of its own, or they would be told as one.
    let manifest = |at: usize| {
        let (key, labels) = (format!("{at}{}", "é".repeat(200)), json!({"a": format!("-{at}")}));
        let metadata = json!({"name": format!("a{at}"), "namespace": "a", "labels": labels});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, key: 1})
    };
    let new =
        edited(|work| work["spec"]["workload"]["manifests"] = (0..150).map(manifest).collect());
    let response = &response_to(&review(&json!({}), &new, None)).await["response"];

    let message = response["status"]["message"].as_str().unwrap();
    assert_eq!(message.lines().next(), Some("150 errors:"));
    assert!(message.lines().last().unwrap().starts_with("and 50 more"));

    let warnings: Vec<String> = serde_json::from_value(response["warnings"].clone()).unwrap();
    let (summary, shown) = warnings.split_last().unwrap();
    assert!(shown.iter().all(|line| line.len() <= 256 && line.ends_with("[field-unknown]")));
    assert!(summary.starts_with(&format!("and {} more", 150 - shown.len())));
    assert!(warnings.concat().len() <= 4096);
}

#[tokio::test]
async fn deletions_and_status_pass_and_the_version_is_echoed() {
    let mut deletion = review(&json!({}), &Value::Null, Some(&work()));
    deletion["apiVersion"] = "admission.k8s.io/v1beta1".into();
    let reply = response_to(&deletion).await;
    assert_eq!(reply["apiVersion"], "admission.k8s.io/v1beta1");
    assert_eq!(reply["response"], json!({"uid": "1", "allowed": true}));

    let mut status = review(&json!({}), &json!({"spec": {}}), Some(&work()));
    assert_eq!(response_to(&status).await["response"]["allowed"], false);
    status["request"]["subResource"] = "status".into();
    assert_eq!(response_to(&status).await["response"]["allowed"], true);
}

#[test]
fn what_is_no_review_is_refused() {
    let deep = review(&json!({}), &json!({"spec": "DEEP"}), None).to_string();
    let deep = deep.replace("\"DEEP\"", &("[".repeat(20_000) + &"]".repeat(20_000)));
    let bodies: [&[u8]; 6] =
        [b"", b"{}", b"[]", b"\xff", br#"{"request":{"uid":"1"#, deep.as_bytes()];
    for body in bodies {
        let outcome = decide(Stage::Validate, Carrier::Work, body, &Policy::default());
        assert_eq!(outcome.err().unwrap().status, StatusCode::BAD_REQUEST);
    }
}

#[tokio::test]
async fn an_endless_or_stalled_body_is_refused() {
    let chunk = Ok::<_, std::convert::Infallible>(Bytes::from(vec![b' '; 1 << 16]));
    let endless = body::read(Body::from_stream(stream::repeat(chunk))).await;
    assert_eq!(endless.unwrap_err().status, StatusCode::PAYLOAD_TOO_LARGE);

    let announced = body::read(Body::from(vec![b' '; body::MAX_BYTES + 1])).await;
    assert_eq!(announced.unwrap_err().status, StatusCode::PAYLOAD_TOO_LARGE);

    let stalled = body::read(Body::from_stream(stream::pending::<std::io::Result<Bytes>>())).await;
    assert_eq!(stalled.unwrap_err().status, StatusCode::REQUEST_TIMEOUT);
}
