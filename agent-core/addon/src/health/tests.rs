use serde_json::json;

use super::*;
use crate::fixtures::{manifest, reported, with_feedback, work_of};

fn verdict(health: &Health, work: &ManifestWork) -> String {
    let Condition { status, reason, message, .. } = health.judge_works(&[work]).unwrap();
    format!("{status} {reason}: {message}")
}

fn workloads() -> ManifestWork {
    let mut idle = manifest("apps/v1", "Deployment", "idle");
    idle["spec"] = json!({"replicas": 0});
    work_of([
        manifest("apps/v1", "Deployment", "web"),
        manifest("apps/v1", "DaemonSet", "node"),
        idle,
    ])
}

#[test]
fn objects_must_exist_before_anything_is_probed() {
    assert_eq!(Health::Work.judge_works(&[]).unwrap().reason, "WorkNotFound");
    assert!(verdict(&Health::Workloads, &workloads()).starts_with("Unknown WorkNotApplied"));
    assert!(
        verdict(&Health::Workloads, &reported(workloads(), false))
            .starts_with("False WorkNotApplied")
    );
    assert!(verdict(&Health::Work, &reported(workloads(), true)).starts_with("True WorkApplied"));
    assert_eq!(Health::None.judge_works(&[&workloads()]), None);
}

#[test]
fn every_workload_must_answer_and_have_its_pods() {
    let work = with_feedback(reported(workloads(), true), 0, [("Replicas", 3.into())]);
    assert_eq!(
        verdict(&Health::Deployments, &work),
        "False ProbeUnavailable: deployments.apps n/web has 0 of 3 pods ready"
    );
    let work = with_feedback(work, 0, [("Replicas", 3.into()), ("ReadyReplicas", 1.into())]);
    assert!(verdict(&Health::Deployments, &work).starts_with("True ProbeAvailable"));
    assert!(verdict(&Health::Workloads, &work).starts_with("Unknown NoProbeResult"));
    for (ready, status) in [(1, "False"), (2, "True")] {
        let work = with_feedback(
            work.clone(),
            1,
            [("DesiredNumberScheduled", 2.into()), ("NumberReady", ready.into())],
        );
        assert!(verdict(&Health::Workloads, &work).starts_with(status));
    }
}

#[test]
fn a_probe_sees_every_object_that_its_fields_match() {
    let field = ProbeField::well_known(ResourceIdentifier::new("apps", "deployments", "*", "*"));
    let health = Health::probe([field], |results| Err(format!("saw {}", results.len())));
    let work = reported(workloads(), true);
    assert!(verdict(&health, &work).starts_with("Unknown NoProbeResult"));
    assert_eq!(
        verdict(&health, &with_feedback(work, 0, [("Replicas", 1.into())])),
        "False ProbeUnavailable: saw 2"
    );
}

#[test]
fn a_lease_holds_for_five_periods() {
    let at = |second| Timestamp::from_second(second).unwrap();
    let work = reported(work_of([manifest("coordination.k8s.io/v1", "Lease", "logs")]), true);
    assert_eq!(judge_lease(Some(&work), at(0)).0.reason, "ManagedClusterAddOnLeaseNotFound");
    let work = with_feedback(
        work,
        0,
        [("RenewTime", "1970-01-01T00:00:10.000000Z".into()), ("Period", 2.into())],
    );
    let (alive, expiry) = judge_lease(Some(&work), at(19));
    assert_eq!((alive.is_true(), expiry), (true, Some(at(20))));
    assert_eq!(
        judge_lease(Some(&work), at(20)).0.message,
        "its Lease was last renewed at 1970-01-01T00:00:10Z"
    );
}
