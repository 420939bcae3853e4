//! Clones that succeed.

use anyhow::{Result, ensure};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kubework_api::volume_clone::{BIND_IMMEDIATELY, PROGRESS};
use kubework_tests::storage::{self, Activity};
use kubework_tests::{eventually, http_get};
use serde_json::json;

use crate::scene::{Scene, annotated, annotation, installed, strategy};

const STRATEGY: &str = "cdi.kubevirt.io/cloneType";

#[tokio::test]
async fn each_strategy_fills_a_larger_claim_and_leaves_the_source_as_it_was() -> Result<()> {
    let installed = installed().await?;
    let scene = Scene::new(&installed.plane.spoke).await?;
    let test = async {
        scene.storage.snapshot_class().await?;
        for wanted in ["csi-clone", "snapshot", "copy"] {
            let class = scene.storage.class(strategy(wanted)).await?;
            let source = scene.source(&scene.here, &class).await?;
            let target = scene.create(&scene.target(&class, "2Mi", &source)).await?;
            let target = scene.holds_the_clone(&target).await?;
            assert_eq!(
                [annotation(&target, STRATEGY), annotation(&target, PROGRESS)],
                [wanted, "100.0%"]
            );
            assert_eq!(target["status"]["capacity"]["storage"], "2Mi");
            assert_eq!(annotation(&target, "k8s.io/CloneOf") == "true", wanted == "copy");
            assert_eq!(scene.get(&source).await?, source);
            assert_eq!(scene.temporary().await?.len(), 0);
            let metrics = http_get(
                installed.populator.address(&IntOrString::String("metrics".into()))?,
                "/metrics",
            )
            .await?
            .1;
            assert!(
                metrics.contains(&format!("populator_clones_total{{strategy=\"{wanted}\"}}")),
                "{metrics}"
            );
            assert!(metrics.contains("populator_targets{phase=\"Succeeded\"}"), "{metrics}");
        }
        scene.is_clean(6).await
    };
    scene.storage.during(test).await
}

#[tokio::test]
async fn a_class_that_waits_for_a_pod_can_be_told_not_to() -> Result<()> {
    let installed = installed().await?;
    let scene = Scene::new(&installed.plane.spoke).await?;
    let test = async {
        scene.storage.snapshot_class().await?;
        for wanted in ["csi-clone", "snapshot", "copy"] {
            let mut fields = strategy(wanted);
            fields["volumeBindingMode"] = "WaitForFirstConsumer".into();
            let class = scene.storage.class(fields).await?;
            let source = scene.source(&scene.here, &class).await?;
            let target = annotated(scene.target(&class, "2Mi", &source), BIND_IMMEDIATELY, "");
            scene.holds_the_clone(&scene.create(&target).await?).await?;
        }
        scene.is_clean(6).await
    };
    scene.storage.during(test).await
}

#[tokio::test]
async fn a_snapshot_is_restored_once_it_is_ready_and_a_block_one_is_copied_to_a_file() -> Result<()>
{
    let installed = installed().await?;
    let scene = Scene::new(&installed.plane.spoke).await?;
    let test = async {
        let class = scene.storage.class(json!({})).await?;
        for (mode, expected) in [("Filesystem", "snapshot"), ("Block", "copy")] {
            let mut claim = storage::claim(&scene.here, &mode.to_lowercase(), &class, "1Mi");
            claim["spec"]["volumeMode"] = mode.into();
            scene.storage.hold(&[Activity::Snapshotting]);
            let snapshot = scene.snapshot(&scene.filled(&claim).await?).await?;
            let target = scene.create(&scene.target(&class, "2Mi", &snapshot)).await?;
            scene.reaches(&target, "Pending", "is not ready to use").await?;
            scene.storage.hold(&[]);
            assert_eq!(annotation(&scene.holds_the_clone(&target).await?, STRATEGY), expected);
            assert!(scene.exists(&snapshot).await?);
            if mode == "Block" {
                scene.has_event(&target, "IncompatibleVolumeModes").await?;
            }
        }
        scene.is_clean(4).await
    };
    scene.storage.during(test).await
}

#[tokio::test]
async fn several_copies_of_one_source_all_finish() -> Result<()> {
    let installed = installed().await?;
    let scene = Scene::new(&installed.plane.spoke).await?;
    let test = async {
        let class = scene.storage.class(json!({})).await?;
        let source = scene.source(&scene.here, &class).await?;
        scene.storage.hold(&[Activity::RunningPods]);
        let targets = [(); 3].map(|()| scene.target(&class, "1Mi", &source));
        for target in &targets {
            scene.reaches(&scene.create(target).await?, "HostClone", "copying").await?;
        }
        scene.storage.hold(&[]);
        for target in &targets {
            scene.holds_the_clone(target).await?;
            scene.has_event(target, "NoVolumeSnapshotClass").await?;
        }
        scene.is_clean(4).await
    };
    scene.storage.during(test).await
}

#[tokio::test]
async fn a_killed_copier_and_a_deleted_temporary_claim_are_replaced() -> Result<()> {
    let installed = installed().await?;
    let scene = Scene::new(&installed.plane.spoke).await?;
    let test = async {
        let class = scene.storage.class(strategy("copy")).await?;
        let source = scene.source(&scene.here, &class).await?;
        scene.storage.hold(&[Activity::RunningPods]);
        let target = scene.create(&scene.target(&class, "1Mi", &source)).await?;
        let replaced = async |old: &serde_json::Value| {
            scene
                .wait_for(old, "another pod", |it| it["metadata"]["uid"] != old["metadata"]["uid"])
                .await
        };
        let pod = scene.copier().await?;
        scene.delete(&pod).await?;
        let pod = replaced(&pod).await?;
        scene
            .patch_status(
                &pod,
                json!({"phase": "Failed", "reason": "Evicted", "message": "no memory"}),
            )
            .await?;
        let pod = replaced(&pod).await?;
        scene.has_event(&target, "CloneFailed").await?;
        scene.delete(&scene.temporary().await?[0]).await?;
        replaced(&pod).await?;
        scene.storage.hold(&[]);
        scene.holds_the_clone(&target).await?;
        scene.is_clean(2).await
    };
    scene.storage.during(test).await
}

#[tokio::test]
async fn what_is_retained_stays_until_its_target_goes() -> Result<()> {
    let installed = installed().await?;
    let scene = Scene::new(&installed.plane.spoke).await?;
    let test = async {
        let class = scene.storage.class(strategy("copy")).await?;
        let source = scene.source(&scene.here, &class).await?;
        let retain = "cdi.kubevirt.io/storage.pod.retainAfterCompletion";
        let target =
            scene.create(&annotated(scene.target(&class, "1Mi", &source), retain, "true")).await?;
        scene.holds_the_clone(&target).await?;
        scene.has_event(&target, "RetainedPVCPrime").await?;
        eventually("the binder to give up the temporary claim", async || {
            let kept = scene.temporary().await?;
            ensure!(kept.len() == 2 && kept[0]["status"]["phase"] == "Lost", "{kept:?}");
            Ok(())
        })
        .await?;
        scene.delete(&target).await?;
        scene.is_clean(1).await
    };
    scene.storage.during(test).await
}
