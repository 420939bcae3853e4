//! Which strategy is chosen, and why it falls back.

use super::*;
use crate::report::Notice;

/// The saved strategy, and the reason of the Warning whose message is saved with it.
fn chosen(seen: &Observation) -> String {
    let (saved, notices) =
        (&seen.patch()["metadata"]["annotations"], report(seen, &seen.plan()).notices);
    let strategy = saved[names::STRATEGY].as_str().unwrap();
    match &notices[..] {
        [Notice::Warning(reason, why)] if saved[names::FALLBACK] == **why => {
            format!("{strategy} {}", reason.as_str())
        }
        _ => strategy.to_owned(),
    }
}

fn wanting(strategy: &str) -> Observation {
    let mut seen = fresh();
    edit(&mut seen.classes[0], annotations(json!({names::CLASS_STRATEGY: strategy})));
    seen
}

#[test]
fn the_setting_wins_over_the_class_and_the_class_over_the_default() {
    assert_eq!(chosen(&fresh()), "snapshot");
    assert_eq!(chosen(&wanting("csi-clone")), "csi-clone");
    wanting("rsync").expect("Error: the StorageClass fast names the strategy \"rsync\"");
    let settings = Settings { clone_strategy: Some(Strategy::Copy), ..settings() };
    let choice = Choice { strategy: Strategy::Copy, fallback: None };
    assert_eq!(
        plan(&wanting("csi-clone"), &settings, Timestamp::MIN).finalizer,
        Finalizer::Add(Some(choice.into()))
    );
    Observation { snapshot_classes: Vec::new(), ..begun("snapshot") }
        .expect("Error: there is no VolumeSnapshotClass");
}

#[test]
fn a_claim_falls_back_at_the_first_obstacle() {
    for (wanted, for_another_driver) in
        [("snapshot", "NoVolumeSnapshotClass"), ("csi-clone", "IncompatibleProvisioners")]
    {
        let mut seen = wanting(wanted);
        edit(&mut seen.target, requesting("2Gi"));
        assert_eq!(chosen(&seen), wanted);
        seen.classes[0].allow_volume_expansion = None;
        assert_eq!(chosen(&seen), "copy NoVolumeExpansion");
        edit(&mut seen.target, json!({"spec": {"volumeMode": "Block"}}));
        assert_eq!(chosen(&seen), "copy IncompatibleVolumeModes");
        seen.golden().volume =
            typed(json!({"spec": {"csi": {"driver": "other", "volumeHandle": "1"}}}));
        assert_eq!(chosen(&seen), format!("copy {for_another_driver}"));
    }
    assert_eq!(
        chosen(&Observation { snapshot_classes: Vec::new(), ..fresh() }),
        "copy NoVolumeSnapshotClass"
    );
}

#[test]
fn a_snapshot_falls_back_at_the_first_obstacle() {
    for (size, driver, mode, expected) in [
        ("1Gi", "csi", "Filesystem", "snapshot"),
        ("0", "csi", "Filesystem", "snapshot"),
        ("1Gi", "csi", "Block", "copy IncompatibleVolumeModes"),
        ("1Mi", "csi", "Block", "copy NoVolumeExpansion"),
        ("1Mi", "other", "Block", "copy NoProvisionerMatch"),
    ] {
        let status = json!({"readyToUse": true, "restoreSize": size});
        let mut seen = wanting("csi-clone")
            .with_snapshot(status, json!({"driver": driver, "sourceVolumeMode": mode}));
        seen.classes[0].allow_volume_expansion = None;
        assert_eq!(chosen(&seen), expected);
    }
    fresh()
        .with_snapshot(json!({}), json!({"driver": "csi"}))
        .expect("Pending: the snapshot frozen is not ready");
}

#[test]
fn the_default_snapshot_class_wins_and_then_the_first_by_name() {
    let class = |name, driver, is_default| json!({"metadata": {"name": name, "annotations": {names::DEFAULT_SNAPSHOT_CLASS: is_default}}, "driver": driver});
    for (is_default, expected) in [("true", "c"), ("false", "b")] {
        let classes = json!([
            class("a", "other", "true"),
            class("c", "csi", is_default),
            class("b", "csi", "false")
        ]);
        let mut seen = Observation { snapshot_classes: typed(classes), ..begun("snapshot") };
        assert_eq!(seen.create()["spec"]["volumeSnapshotClassName"], expected);
    }
}

#[test]
fn only_a_csi_driver_is_asked_to_clone() {
    let mut seen = Observation { snapshot_classes: Vec::new(), ..wanting("csi-clone") };
    assert_eq!(chosen(&seen), "copy IncompatibleProvisioners");
    seen.golden().volume = typed(json!({"spec": {"csi": {"driver": "csi", "volumeHandle": "1"}}}));
    assert_eq!(chosen(&seen), "csi-clone");
    Observation { snapshot_classes: Vec::new(), ..begun("csi-clone") }
        .expect("Error: the strategy csi-clone needs");
}

#[test]
fn a_volume_of_a_migrated_in_tree_class_is_copied() {
    for wanted in ["snapshot", "csi-clone"] {
        let mut seen = wanting(wanted);
        seen.classes[0].provisioner = "kubernetes.io/aws-ebs".into();
        seen.snapshot_classes[0].driver = "ebs.csi.aws.com".into();
        seen.golden().volume = typed(json!({"spec": {"awsElasticBlockStore": {"volumeID": "1"}}}));
        assert!(chosen(&seen).starts_with("copy "), "{}", chosen(&seen));
    }
}
