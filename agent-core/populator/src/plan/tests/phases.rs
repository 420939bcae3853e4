//! The phases, and what can go wrong in each.

use kubework_api::volume_clone::PROGRESS;

use super::*;

fn pod_status(seen: &mut Observation, status: Value) {
    edit(&mut seen.temporary.pods[0].pod, json!({"status": status}));
}

#[test]
fn a_clone_starts_at_the_sources_size_and_is_grown_before_the_rebind() {
    let mut seen = begun("csi-clone");
    edit(&mut seen.target, requesting("2Gi"));
    edit(
        &mut seen.target.metadata,
        json!({"labels": {"team": "a"}, "annotations": {"note": "a", names::SELECTED_NODE: "n"}}),
    );
    seen.expect("CSIClone +tmp-pvc-u:");
    let claim = seen.create();
    assert_eq!(
        claim["metadata"]["labels"],
        json!({names::OWNER: "u", "velero.io/exclude-from-backup": "true"})
    );
    assert_eq!(
        Vec::from_iter(claim["metadata"]["annotations"].as_object().unwrap().keys()),
        [names::PURPOSE, names::SELECTED_NODE]
    );
    assert_eq!(
        [&claim["spec"]["resources"]["requests"]["storage"], &claim["spec"]["dataSource"]["name"]],
        ["1Gi", "golden"]
    );
    seen.expect("CSIClone: a volume is being provisioned");
    seen.bind();
    seen.expect("PrepClaim ~tmp-pvc-u:");
    edit(&mut seen.temporary.claims[0].claim, requesting("2Gi"));
    seen.expect("PrepClaim: its volume is being expanded");
    edit(
        &mut seen.temporary.claims[0].claim,
        json!({"status": {"conditions": [{"type": "FileSystemResizePending", "status": "True"}]}}),
    );
    seen.expect("PrepClaim +prep-u:");
    seen.create();
    edit(&mut seen.temporary.claims[0].claim, json!({"status": {"capacity": {"storage": "2Gi"}}}));
    seen.expect("PrepClaim -prep-u:");
    seen.temporary.pods.clear();
    let [Step::Patch(Kind::Volume, _, patch)] = &seen.plan().steps[..] else { panic!() };
    assert_eq!(
        [&patch["spec"]["claimRef"]["uid"], &patch["metadata"]["annotations"][names::HANDED_TO]],
        ["u"; 2]
    );
}

#[test]
fn a_snapshot_is_restored_at_its_size_or_else_the_targets() {
    for (size, expected) in [("500Mi", "500Mi"), ("0", "1Gi")] {
        let mut seen = begun("snapshot");
        let metadata = seen.create()["metadata"].take();
        seen.expect("Snapshot: a snapshot of the source is being taken");
        seen.temporary.snapshots =
            typed(json!([{"metadata": metadata, "status": {"error": {"message": "no room"}}}]));
        seen.expect("Error: the source's snapshot has failed: no room");
        seen.temporary.snapshots = typed(
            json!([{"metadata": metadata, "status": {"readyToUse": true, "restoreSize": size}}]),
        );
        seen.source = None;
        seen.expect("SnapshotClone +tmp-pvc-u:");
        assert_eq!(seen.create()["spec"]["resources"]["requests"]["storage"], expected);
    }
}

#[test]
fn a_source_is_cloned_only_while_it_is_bound_and_nothing_can_write_to_it() {
    for (strategy, phase) in
        [("csi-clone", "CSIClone"), ("snapshot", "Snapshot"), ("copy", "HostClone")]
    {
        let mut seen = begun(strategy);
        seen.use_source("reader", false);
        seen.expect(&format!("{phase} +tmp-"));
        seen.use_source("machine", true);
        seen.expect(&format!("{phase} CloneSourceInUse: the pod machine can write"));
        edit(&mut seen.golden().claim, json!({"status": {"capacity": null}}));
        seen.expect(&format!("{phase}: the source, golden, has no capacity yet"));
        seen.golden().claim.status = None;
        seen.expect(&format!("{phase}: the source, golden, is not bound"));
    }
    let mut seen = copying();
    pod_status(&mut seen, json!({"phase": "Succeeded"}));
    seen.use_source("machine", true);
    seen.expect("HostClone CloneSourceInUse -copy-u:");
}

#[test]
fn a_bound_claim_with_no_capacity_is_waited_for() {
    let mut seen = begun("csi-clone");
    seen.create();
    seen.bind();
    edit(&mut seen.temporary.claims[0].claim, json!({"status": {"capacity": null}}));
    seen.expect("PrepClaim: its volume has no capacity yet");
}

#[test]
fn the_copier_has_no_token_and_cannot_write_to_the_source() {
    let mut seen = copying();
    seen.temporary.pods.clear();
    edit(&mut seen.clone_source, json!({"priorityClassName": "high"}));
    let pod = &seen.create()["spec"];
    assert_eq!(
        pod["volumes"][0]["persistentVolumeClaim"],
        json!({"claimName": "golden", "readOnly": true})
    );
    assert_eq!(
        json!([
            pod["automountServiceAccountToken"],
            pod["securityContext"]["fsGroup"],
            pod["priorityClassName"]
        ]),
        json!([false, null, "high"])
    );
}

#[test]
fn a_copy_shows_its_progress_and_is_noted_before_the_rebind() {
    let mut seen = copying();
    pod_status(&mut seen, json!({"phase": "Running"}));
    seen.temporary.pods[0].progress = Some(Ok("50.00%".into()));
    assert!(
        seen.patch()["metadata"]["annotations"][PROGRESS] == "50.00%"
            && seen.plan().again.is_some()
    );
    seen.temporary.pods[0].progress = Some(Err("no route".into()));
    seen.expect("Error: cannot read the progress of the pod copy-u: no route");
    pod_status(&mut seen, json!({"phase": "Succeeded"}));
    let [Step::Patch(Kind::Claim, _, note)] = &seen.plan().steps[..] else { panic!() };
    edit(&mut seen.temporary.claims[0].claim, note.clone());
    (seen.source, seen.temporary.pods) = (None, Vec::new());
    seen.expect("Rebind ~volume:");
}

#[test]
fn a_pod_that_fails_or_cannot_start_is_an_error_that_says_why() {
    let crash = json!({"terminated": {"exitCode": 1, "message": "cannot copy: No space left on device\n12.00%\n"}});
    let unschedulable = json!({"type": "PodScheduled", "status": "False", "message": "volume node affinity conflict"});
    for (status, expected) in [
        (
            json!({"phase": "Failed", "containerStatuses": [{"name": "populator", "state": crash}]}),
            "cannot copy: No space left on device",
        ),
        (
            json!({"conditions": [unschedulable]}),
            "it is unschedulable: volume node affinity conflict",
        ),
        (
            json!({"phase": "Failed", "reason": "Evicted", "message": "no memory"}),
            "Evicted: no memory",
        ),
    ] {
        let mut seen = copying();
        pod_status(&mut seen, status);
        assert_eq!(seen.says(), format!("Error: the pod a/copy-u has failed: {expected}"));
    }
    let mut seen = copying();
    pod_status(&mut seen, json!({"phase": "Failed"}));
    assert_eq!(seen.plan().again, Some(Duration::from_secs(10)));
    edit(
        &mut seen.temporary.pods[0].pod.metadata,
        json!({"creationTimestamp": "1970-01-01T00:00:00Z"}),
    );
    seen.expect("Error -copy-u:");
}

#[test]
fn copiers_take_turns_at_a_source_that_they_cannot_share() {
    let mut seen = copying();
    seen.temporary.pods[0].events =
        typed(json!([{"reason": "FailedAttachVolume", "message": "Multi-Attach error"}]));
    seen.use_source("copy-u", false);
    seen.expect(
        "Error: the pod a/copy-u has failed: its node cannot mount the volumes: Multi-Attach",
    );
    seen.use_source("copy-other", false);
    seen.expect("HostClone CloneSourceInUse: the pod copy-other has");
    seen.temporary.pods[0].events[0].message = Some("bad superblock".into());
    seen.expect("Error: the pod a/copy-u has failed: its node cannot mount the volumes: bad");
    seen.temporary.pods.clear();
    seen.expect("HostClone +copy-u:");
    edit(&mut seen.golden().claim, json!({"spec": {"accessModes": ["ReadWriteOncePod"]}}));
    seen.expect("HostClone CloneSourceInUse: the pod copy-other has");
}

#[test]
fn a_block_snapshot_is_restored_as_it_was_for_a_filesystem() {
    let mut seen = begun("copy").with_snapshot(
        json!({"readyToUse": true}),
        json!({"driver": "other", "sourceVolumeMode": "Block"}),
    );
    edit(
        &mut seen.target,
        json!({"metadata": {"annotations": {names::SELECTED_NODE: "n"}}, "spec": {"accessModes": ["ReadWriteMany"]}}),
    );
    seen.expect("Error: no StorageClass has the snapshot's driver, other");
    seen.classes.push(typed(json!({"metadata": {"name": "old"}, "provisioner": "other", "volumeBindingMode": "WaitForFirstConsumer"})));
    seen.expect("SnapshotClone +tmp-source-pvc-u:");
    let Value::Object(claim) = seen.create() else { panic!() };
    let (spec, node) = (&claim["spec"], &claim["metadata"]["annotations"][names::SELECTED_NODE]);
    assert_eq!(
        json!([spec["volumeMode"], spec["accessModes"], spec["storageClassName"], node]),
        json!(["Block", ["ReadWriteOnce"], "old", null])
    );
    seen.expect("PrepClaim +prep-u:");
    seen.bind();
    seen.expect("HostClone +tmp-pvc-u:");
    seen.create();
    seen.bind();
    assert_eq!(
        seen.create()["spec"]["containers"][0]["volumeDevices"],
        json!([{"name": "source", "devicePath": "/volumes/source"}])
    );
}

#[test]
fn after_the_rebind_a_lost_temporary_claim_changes_nothing() {
    let mut seen = copying();
    edit(&mut seen.temporary.claims[0].claim, json!({"status": {"phase": "Lost"}}));
    edit(
        &mut seen.temporary.claims[0].volume,
        json!({"spec": {"claimRef": {"name": "third", "uid": "x"}}}),
    );
    seen.expect("Error: the clone's volume, volume, names another claim, third");
    edit(&mut seen.temporary.claims[0].volume, json!({"spec": {"claimRef": {"uid": "u"}}}));
    Observation { clone_source: None, classes: Vec::new(), ..seen }
        .expect("Rebind: the volume is being bound");
}

#[test]
fn a_volume_that_was_there_already_is_neither_handed_on_nor_overwritten() {
    for strategy in ["csi-clone", "copy"] {
        let mut seen = begun(strategy);
        seen.create();
        seen.bind();
        let spare =
            annotations(json!({names::BOUND_BY_CONTROLLER: "yes", names::PROVISIONED_BY: "csi"}));
        edit(&mut seen.temporary.claims[0].volume, spare);
        edit(
            &mut seen.temporary.claims[0].volume,
            json!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}}),
        );
        seen.expect("Error: the temporary claim was bound to volume, which was there already");
        Observation { clone_source: None, ..seen }.expect("Pending -tmp-pvc-u:");
    }
}

#[test]
fn what_was_made_for_another_clone_is_never_taken_for_this_one() {
    let changes: [fn(&mut Observation); 6] = [
        |seen| edit(&mut seen.target, annotations(json!({names::STRATEGY: "csi-clone"}))),
        |seen| edit(&mut seen.target, annotations(json!({names::SELECTED_NODE: "another"}))),
        |seen| edit(&mut seen.clone_source, json!({"source": {"name": "another"}})),
        |seen| edit(&mut seen.clone_source, json!({"preallocation": true})),
        |seen| {
            edit(
                &mut seen.temporary.claims[0].volume,
                annotations(json!({names::DISCARDED: "true"})),
            )
        },
        |seen| seen.temporary.claims[0].volume = None,
    ];
    for change in changes {
        let mut seen = copying();
        pod_status(&mut seen, json!({"phase": "Succeeded"}));
        change(&mut seen);
        seen.expect("Pending -copy-u -tmp-pvc-u:");
    }
    let mut seen = copying();
    pod_status(&mut seen, json!({"phase": "Succeeded"}));
    seen.temporary.claims[0].claim.metadata.uid = Some("a successor".into());
    seen.expect("Pending -copy-u:");
}

#[test]
fn no_copier_starts_before_its_volume_is_known_to_be_new() {
    let mut seen = begun("copy");
    seen.classes[0].volume_binding_mode = Some("WaitForFirstConsumer".into());
    edit(&mut seen.target, annotations(json!({kubework_api::volume_clone::BIND_IMMEDIATELY: ""})));
    seen.create();
    seen.expect("HostClone +prep-u:");
    assert_eq!(
        seen.create()["spec"]["volumes"][0]["persistentVolumeClaim"],
        json!({"claimName": "golden", "readOnly": true})
    );
    seen.temporary.claims[0].events =
        typed(json!([{"type": "Warning", "reason": "ProvisioningFailed", "message": "no room"}]));
    assert!(seen.says().ends_with(": no room"));
    seen.bind();
    seen.expect("HostClone -prep-u:");
    seen.temporary.pods.clear();
    seen.expect("HostClone +copy-u:");
    edit(
        &mut seen.temporary.claims[0].volume,
        annotations(json!({names::BOUND_BY_CONTROLLER: "yes"})),
    );
    seen.expect("Error: the temporary claim was bound to volume");
}

#[test]
fn a_source_that_is_being_expanded_is_cloned_at_its_request() {
    let mut seen = begun("csi-clone");
    edit(&mut seen.golden().claim, requesting("3Gi"));
    assert_eq!(seen.create()["spec"]["resources"]["requests"]["storage"], "3Gi");
}

#[test]
fn a_node_without_room_is_given_back_to_the_scheduler() {
    let mut seen = begun("csi-clone");
    seen.classes[0].volume_binding_mode = Some("WaitForFirstConsumer".into());
    edit(&mut seen.target, annotations(json!({names::SELECTED_NODE: "n"})));
    seen.create();
    seen.expect("CSIClone: a volume is being provisioned");
    edit(&mut seen.temporary.claims[0].claim, annotations(json!({names::SELECTED_NODE: null})));
    seen.expect("Pending ~target -tmp-pvc-u: no volume can be provisioned on the node n");
}

#[test]
fn a_snapshot_that_is_being_deleted_is_let_go() {
    let mut seen =
        begun("snapshot").with_snapshot(json!({"readyToUse": true}), json!({"driver": "csi"}));
    seen.create();
    let Some(Source::Snapshot(source)) = &mut seen.source else { panic!() };
    edit(&mut source.snapshot.metadata, json!({"deletionTimestamp": "1970-01-01T00:00:00Z"}));
    seen.expect("Pending -tmp-pvc-u:");
    seen.bind();
    seen.expect("Rebind ~volume:");
}
