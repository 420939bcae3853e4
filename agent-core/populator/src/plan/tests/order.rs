//! What comes before the phases and after them, and what the target is told.

use kubework_api::volume_clone::{
    BIND_IMMEDIATELY, ERROR, PERMISSIVE, PHASE, PROGRESS, SOURCE_NAMESPACE,
};

use super::*;

const DELETED: &str = "1970-01-01T00:00:00Z";

#[test]
fn a_deleted_or_finished_target_is_cleaned_up_with_no_source_grant_or_class() {
    let finished = json!({"metadata": {"annotations": {PHASE: "Succeeded"}}, "spec": {"volumeName": "volume"}});
    for end in [json!({"metadata": {"deletionTimestamp": DELETED}}), finished] {
        let Observation { target, temporary, .. } = copying();
        let mut seen = Observation { target, temporary, ..Observation::default() };
        edit(&mut seen.target, end);
        seen.expect("unchanged -copy-u -tmp-pvc-u:");
        assert_eq!(seen.patch(), Value::Null);
        let snapshots = typed(json!([{"metadata": {"deletionTimestamp": DELETED}}]));
        seen.temporary = crate::model::Temporary { snapshots, ..Default::default() };
        assert_eq!(seen.patch(), json!({"metadata": {"finalizers": []}}));
        assert_eq!(Plan::failed(&seen, "a fault".into()).phase, None);
    }
}

#[test]
fn succeeded_without_a_volume_is_a_copied_annotation() {
    let mut seen = fresh();
    edit(
        &mut seen.target,
        annotations(json!({PHASE: "Succeeded", PROGRESS: "100.0%", names::STRATEGY: "copy"})),
    );
    let expected = json!({"finalizers": [names::FINALIZER], "annotations": {PHASE: "Pending", PROGRESS: null}});
    assert_eq!(seen.patch()["metadata"], expected);
}

#[test]
fn the_class_must_be_one_that_can_be_populated() {
    for (class, expected) in [
        (Value::Null, "Pending: the claim has no StorageClass"),
        (json!(""), "Error: the claim's StorageClass is \"\""),
        (json!("slow"), "Error: there is no StorageClass slow"),
    ] {
        let mut seen = fresh();
        edit(&mut seen.target, json!({"spec": {"storageClassName": class}}));
        seen.expect(expected);
    }
    let mut seen = fresh();
    seen.classes[0].provisioner = "kubernetes.io/no-provisioner".into();
    seen.expect("Error: the StorageClass fast has the in-tree provisioner");
    seen.classes[0].provisioner = "kubernetes.io/aws-ebs".into();
    assert!(matches!(seen.plan().finalizer, Finalizer::Add(_)));
}

#[test]
fn a_first_consumer_is_waited_for_unless_the_target_says_otherwise() {
    for key in [names::SELECTED_NODE, BIND_IMMEDIATELY] {
        let mut seen = fresh();
        seen.classes[0].volume_binding_mode = Some("WaitForFirstConsumer".into());
        seen.expect("Pending: its class waits for a pod");
        edit(&mut seen.target, annotations(json!({key: "n"})));
        assert!(matches!(seen.plan().finalizer, Finalizer::Add(_)));
    }
}

#[test]
fn only_a_fitting_grant_opens_another_namespace() {
    let from =
        |group, kind, namespace| json!([{"group": group, "kind": kind, "namespace": namespace}]);
    let to = |kind, name: Value| json!([{"group": "cdi.kubevirt.io", "kind": kind, "name": name}]);
    let (claims, all) =
        (from("", "PersistentVolumeClaim", "a"), to("VolumeCloneSource", Value::Null));
    for (from, to, is_allowed) in [
        (claims.clone(), all.clone(), true),
        (claims.clone(), to("VolumeCloneSource", json!("seed")), true),
        (claims.clone(), to("VolumeCloneSource", json!("other")), false),
        (claims, to("DataVolume", Value::Null), false),
        (from("", "PersistentVolumeClaim", "c"), all.clone(), false),
        (from("", "Pod", "a"), all.clone(), false),
        (from("x", "PersistentVolumeClaim", "a"), all, false),
    ] {
        let referenced = json!({"spec": {"dataSourceRef": {"namespace": "b"}}});
        for naming in [
            annotations(json!({SOURCE_NAMESPACE: "b", "cdi.kubevirt.io/storage.clone.token": "t"})),
            referenced,
        ] {
            let mut seen = begun("copy");
            edit(&mut seen.target, naming);
            seen.grants = typed(json!([{"spec": {"from": from, "to": to}}]));
            match is_allowed {
                true => assert_eq!(seen.create()["metadata"]["namespace"], "b"),
                false => seen.expect("Error: no ReferenceGrant in b"),
            }
        }
    }
}

#[test]
fn a_source_must_exist_and_fit() {
    Observation { clone_source: None, ..fresh() }.expect("Pending: there is no VolumeCloneSource");
    let without = Observation { source: None, ..fresh() };
    without.expect("Pending CloneWithoutSource:");
    assert_eq!(without.plan().again, Some(Duration::from_secs(5)));
    for (source, expected) in [
        (json!({"kind": "Secret", "name": "golden"}), "Error ErrIncompatiblePVC:"),
        (
            json!({"kind": "PersistentVolumeClaim", "name": "target"}),
            "Error CloneValidationFailed:",
        ),
    ] {
        Observation { clone_source: typed(json!({"source": source})), ..fresh() }.expect(expected);
    }
    let mut seen = fresh();
    edit(&mut seen.target, requesting("1G"));
    seen.expect("Error CloneValidationFailed: the claim requests 1G, and its source 1Gi");
    edit(&mut seen.target, annotations(json!({PERMISSIVE: "true"})));
    assert!(matches!(seen.plan().finalizer, Finalizer::Add(_)));
}

#[test]
fn one_write_comes_before_anything_is_created() {
    let mut seen = fresh();
    let alerts = "alerts.k8s.io/KubePersistentVolumeFillingUp";
    assert_eq!(seen.plan().steps, []);
    let expected = json!({
        "finalizers": [names::FINALIZER],
        "labels": {"app": "containerized-data-importer", alerts: "disabled"},
        "annotations": {PHASE: "Pending", names::STRATEGY: "snapshot"},
    });
    assert_eq!(seen.patch()["metadata"], expected);
    edit(
        &mut seen.target,
        json!({"metadata": {"labels": {"app": "db"}}, "spec": {"volumeMode": "Block"}}),
    );
    assert_eq!(seen.patch()["metadata"]["labels"], json!({}));
}

#[test]
fn an_error_is_said_once_and_removed_by_any_other_phase() {
    let mut seen = begun("copy");
    let failed = Plan::failed(&seen, "pods is forbidden: exceeded quota".into());
    assert_eq!(failed.warning, Some(Reason::ErrExceededQuota));
    let patch = report(&seen, &failed).patch.unwrap();
    edit(&mut seen.target, patch);
    let again = report(&seen, &failed);
    assert!(again.patch.is_none() && again.notices.is_empty());
    assert_eq!(seen.patch()["metadata"]["annotations"].get(ERROR), Some(&Value::Null));
}

#[test]
fn a_volume_that_was_not_handed_over_holds_no_clone() {
    let mut seen = copying();
    edit(
        &mut seen.temporary.claims[0].claim,
        annotations(json!({names::COPIED: "true", "other": "1"})),
    );
    edit(&mut seen.target, bound_to("volume"));
    for proof in [json!({}), json!({names::HANDED_TO: "an earlier target"})] {
        seen.volume = typed(annotations(proof));
        seen.expect(
            "Error -copy-u -tmp-pvc-u: the claim has the volume volume, which holds no clone",
        );
    }
    seen.volume = typed(annotations(json!({names::HANDED_TO: "u"})));
    assert_eq!(
        seen.patch()["metadata"]["annotations"],
        json!({PHASE: "Succeeded", PROGRESS: "100.0%", names::COPIED: "true"})
    );
    assert_eq!(Plan::failed(&seen, "a fault".into()).phase, None);
    seen.target.status = None;
    seen.expect("Rebind:");
}

#[test]
fn only_a_data_volumes_claim_gets_the_running_condition() {
    let condition = |seen: &Observation| {
        let annotations = &seen.patch()["metadata"]["annotations"];
        json!([
            annotations[names::RUNNING],
            annotations[names::RUNNING_REASON],
            annotations[names::RESTARTS]
        ])
    };
    let owned = |mut seen: Observation| {
        let owner = json!({"apiVersion": "v", "kind": "DataVolume", "name": "d", "uid": "d", "controller": true});
        edit(&mut seen.target, json!({"metadata": {"ownerReferences": [owner]}}));
        seen
    };
    assert_eq!(condition(&fresh()), json!([null, null, null]));
    assert_eq!(condition(&owned(fresh())), json!(["false", "Pending", null]));
    assert_eq!(
        condition(&owned(Observation { classes: Vec::new(), ..fresh() })),
        json!(["false", "Error", null])
    );
    assert_eq!(condition(&owned(begun("snapshot"))), json!(["true", "PopulatorRunning", null]));
    let mut seen = owned(copying());
    let container =
        json!({"name": "populator", "ready": true, "restartCount": 2, "state": {"running": {}}});
    edit(
        &mut seen.temporary.pods[0].pod,
        json!({"status": {"phase": "Running", "containerStatuses": [container]}}),
    );
    assert_eq!(condition(&seen), json!(["true", "PodRunning", "2"]));
    edit(&mut seen.target, bound_to("volume"));
    seen.volume = typed(annotations(json!({names::HANDED_TO: "u"})));
    assert_eq!(condition(&seen), json!(["false", "Completed", null]));
}

#[test]
fn beside_cdi_nothing_is_written_to_a_target() {
    let seen = Observation { has_cdi: true, ..copying() };
    seen.expect("unchanged CDIInstalled -copy-u -tmp-pvc-u:");
    assert_eq!(seen.patch(), Value::Null);
}

#[test]
fn only_what_the_populator_made_is_temporary() {
    let ours = copying().temporary.claims.remove(0).claim;
    assert_eq!(Role::of(Kind::Claim, &ours.metadata), Some(Role::Clone));
    for other in [json!({"name": "golden"}), json!({"annotations": null}), json!({"labels": null})]
    {
        let mut claim = ours.clone();
        edit(&mut claim.metadata, other);
        assert_eq!(Role::of(Kind::Claim, &claim.metadata), None);
    }
}
