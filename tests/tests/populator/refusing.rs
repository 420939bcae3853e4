//! What ends in an Error, and says why.

use anyhow::Result;
use kubework_api::volume_clone::SOURCE_NAMESPACE;
use kubework_tests::storage::Activity;
use kubework_tests::{object, unique};
use serde_json::json;

use crate::scene::{Scene, annotated, installed, strategy};

#[tokio::test]
async fn revoking_a_grant_removes_the_partial_copy() -> Result<()> {
    let installed = installed().await?;
    let scene = Scene::new(&installed.plane.spoke).await?;
    let test = async {
        let class = scene.storage.class(strategy("copy")).await?;
        let (source, grant) =
            (scene.source(&scene.there, &class).await?, scene.create(&scene.grant()).await?);
        scene.storage.hold(&[Activity::RunningPods]);
        let target =
            annotated(scene.target(&class, "1Mi", &source), SOURCE_NAMESPACE, &scene.there);
        scene.reaches(&scene.create(&target).await?, "HostClone", "copying").await?;
        scene.delete(&grant).await?;
        scene.reaches(&target, "Error", "no ReferenceGrant").await?;
        scene.is_clean(1).await?;

        scene.patch(&target, annotated(json!({}), SOURCE_NAMESPACE, "../x?y")).await?;
        scene.reaches(&target, "Pending", "in the namespace \"../x?y\"").await.map(drop)
    };
    scene.storage.during(test).await
}

#[tokio::test]
async fn a_claim_that_something_else_has_bound_holds_no_clone() -> Result<()> {
    let installed = installed().await?;
    let scene = Scene::new(&installed.plane.spoke).await?;
    let test = async {
        let source = scene.source(&scene.here, &scene.storage.class(json!({})).await?).await?;
        let (eager, plain) = (
            scene.storage.class(json!({"parameters": {"eager": ""}})).await?,
            scene.storage.class(json!({})).await?,
        );
        let mut spare = object("v1", "PersistentVolume", "", &unique("spare"));
        spare["spec"] = json!({"storageClassName": plain, "capacity": {"storage": "1Mi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/none"}});
        scene
            .wait_for(&scene.create(&spare).await?, "a spare volume", |it| {
                it["status"]["phase"] == "Available"
            })
            .await?;
        scene.storage.hold(&[Activity::RunningPods]);
        for class in [eager, plain] {
            let target = scene.create(&scene.target(&class, "1Mi", &source)).await?;
            scene.reaches(&target, "Error", "which holds no clone").await?;
        }
        scene.is_clean(2).await
    };
    scene.storage.during(test).await
}

#[tokio::test]
async fn a_quota_and_pod_security_are_named_until_they_allow_it() -> Result<()> {
    let installed = installed().await?;
    let scene = Scene::new(&installed.plane.spoke).await?;
    let test = async {
        let class = scene.storage.class(strategy("copy")).await?;
        let source = scene.source(&scene.here, &class).await?;
        let mut quota = object("v1", "ResourceQuota", &scene.here, "claims");
        quota["spec"] = json!({"hard": {"persistentvolumeclaims": "2"}});
        scene
            .wait_for(&scene.create(&quota).await?, "a count", |it| {
                it["status"]["used"].is_object()
            })
            .await?;
        scene.enforce("restricted").await?;
        let target = scene.create(&scene.target(&class, "1Mi", &source)).await?;
        scene.reaches(&target, "Error", "exceeded quota").await?;
        scene.has_event(&target, "ErrExceededQuota").await?;
        scene.delete(&quota).await?;
        scene.reaches(&target, "Error", "violates PodSecurity").await?;
        scene.enforce("baseline").await?;
        scene.holds_the_clone(&target).await.map(drop)
    };
    scene.storage.during(test).await
}

#[tokio::test]
async fn the_copiers_own_error_reaches_the_target() -> Result<()> {
    let installed = installed().await?;
    let scene = Scene::new(&installed.plane.spoke).await?;
    let test = async {
        let class = scene.storage.class(strategy("copy")).await?;
        let source = scene.source(&scene.here, &class).await?;
        std::fs::write(scene.storage.path_of(&source).join("disk.img"), vec![1; 2 << 20])?;
        let mut target = scene.target(&class, "1Mi", &source);
        target["spec"]["volumeMode"] = "Block".into();
        let sizes = "the source has 2097152 bytes, and the target device only 1048576";
        let target = scene.reaches(&scene.create(&target).await?, "Error", sizes).await?;
        assert_eq!(target["status"]["phase"], "Pending");
        Ok(())
    };
    scene.storage.during(test).await
}
