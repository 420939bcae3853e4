//! Waits, each of which says why and ends by itself.

use anyhow::Result;
use kubework_api::volume_clone::SOURCE_NAMESPACE;
use kubework_tests::storage::{self, Activity};
use kubework_tests::{object, unique};
use serde_json::json;

use crate::scene::{Scene, annotated, annotation, installed, name, strategy};

const NODE: &str = "volume.kubernetes.io/selected-node";

#[tokio::test]
async fn a_target_may_come_before_all_that_it_needs() -> Result<()> {
    let installed = installed().await?;
    let scene = Scene::new(&installed.plane.spoke).await?;
    let test = async {
        let class = unique("late");
        let source = storage::claim(&scene.there, "golden", &class, "1Mi");
        let target =
            annotated(scene.target(&class, "1Mi", &source), SOURCE_NAMESPACE, &scene.there);
        scene.reaches(&scene.create(&target).await?, "Error", "there is no StorageClass").await?;

        scene
            .storage
            .class(
                json!({"metadata": {"name": class}, "volumeBindingMode": "WaitForFirstConsumer"}),
            )
            .await?;
        scene.reaches(&target, "Pending", "waits for a pod").await?;
        scene.patch(&target, annotated(json!({}), NODE, "node-1")).await?;
        scene.reaches(&target, "Pending", "there is no VolumeCloneSource").await?;
        scene.create(&storage::clone_source(&source)).await?;
        scene.reaches(&target, "Error", "no ReferenceGrant").await?;
        scene.create(&scene.grant()).await?;
        scene.has_event(&target, "CloneWithoutSource").await?;

        scene.storage.hold(&[Activity::RunningPods]);
        scene.filled(&source).await?;
        let pod = scene.copier().await?;
        assert!(
            pod["spec"]["affinity"].to_string().contains("node-1")
                && pod["metadata"]["namespace"] == *scene.there
        );
        assert_eq!(annotation(&scene.temporary().await?[0], NODE), "node-1");
        scene.storage.hold(&[]);
        scene.holds_the_clone(&target).await?;
        scene.is_clean(2).await
    };
    scene.storage.during(test).await
}

#[tokio::test]
async fn a_pod_that_can_write_to_the_source_stops_the_copy() -> Result<()> {
    let installed = installed().await?;
    let scene = Scene::new(&installed.plane.spoke).await?;
    let test = async {
        let class = scene.storage.class(strategy("copy")).await?;
        let source = scene.source(&scene.here, &class).await?;
        let mut machine = object("v1", "Pod", &scene.here, "machine");
        let container = json!({"name": "a", "image": "a", "volumeMounts": [{"name": "disk", "mountPath": "/disk"}]});
        machine["spec"] = json!({"containers": [container], "volumes": [{"name": "disk", "persistentVolumeClaim": {"claimName": name(&source)}}]});
        scene.storage.hold(&[Activity::RunningPods]);
        let target = scene.create(&scene.target(&class, "1Mi", &source)).await?;
        let copier = scene.copier().await?;

        scene.create(&machine).await?;
        scene.reaches(&target, "HostClone", "the pod machine can write").await?;
        scene.has_event(&target, "CloneSourceInUse").await?;
        assert!(!scene.exists(&copier).await?);
        scene.storage.hold(&[]);
        scene.patch_status(&machine, json!({"phase": "Succeeded"})).await?;
        scene.holds_the_clone(&target).await.map(drop)
    };
    scene.storage.during(test).await
}

#[tokio::test]
async fn a_target_that_is_deleted_in_any_phase_leaves_nothing() -> Result<()> {
    let installed = installed().await?;
    let scene = Scene::new(&installed.plane.spoke).await?;
    let test = async {
        scene.storage.snapshot_class().await?;
        scene.create(&scene.grant()).await?;
        let source = scene.source(&scene.there, &scene.storage.class(json!({})).await?).await?;
        for (wanted, held, phase, words) in [
            ("csi-clone", Activity::Provisioning, "CSIClone", "the driver is late"),
            ("snapshot", Activity::Snapshotting, "Snapshot", "is being taken"),
            ("snapshot", Activity::Provisioning, "SnapshotClone", "the driver is late"),
            ("snapshot", Activity::Expanding, "PrepClaim", "from 1Mi to 2Mi"),
            ("csi-clone", Activity::RunningPods, "PrepClaim", "a pod is mounting"),
            ("copy", Activity::RunningPods, "HostClone", "copying"),
        ] {
            let mut fields = strategy(wanted);
            fields["reclaimPolicy"] = "Retain".into();
            let target = scene.target(&scene.storage.class(fields).await?, "2Mi", &source);
            scene.storage.hold(&[held]);
            scene.create(&annotated(target.clone(), SOURCE_NAMESPACE, &scene.there)).await?;
            scene.reaches(&target, phase, words).await?;
            if held == Activity::Provisioning {
                scene.has_event(&target, "ProvisioningFailed").await?;
            }
            scene.delete(&target).await?;
            scene.wait_gone(&target).await?;
            assert_eq!(scene.temporary().await?.len(), 0, "{phase}");
            scene.is_clean(1).await?;
        }
        assert_eq!(scene.get(&source).await?, source);
        Ok(())
    };
    scene.storage.during(test).await
}
