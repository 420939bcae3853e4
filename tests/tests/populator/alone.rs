//! What changes the whole cluster, and so needs one to itself.

use anyhow::Result;
use kubework_api::volume_clone::{PHASE, SOURCE_NAMESPACE};
use kubework_tests::object;
use kubework_tests::storage::{self, Activity};
use serde_json::json;

use crate::scene::{Installed, Scene, annotated, annotation};

#[tokio::test]
async fn crds_arrive_a_target_goes_unseen_and_cdi_takes_over() -> Result<()> {
    let Installed { plane, populator } = &Installed::start().await?;
    let scene = Scene::new(&plane.spoke).await?;
    let test = async {
        let class = scene.storage.class(json!({})).await?;
        let source = scene.source(&scene.there, &class).await?;
        let target =
            || annotated(scene.target(&class, "1Mi", &source), SOURCE_NAMESPACE, &scene.there);
        let first =
            scene.reaches(&scene.create(&target()).await?, "Error", "no ReferenceGrant").await?;
        storage::install_crds(&scene).await?;
        scene.storage.snapshot_class().await?;
        scene.create(&scene.grant()).await?;
        assert_eq!(
            annotation(&scene.holds_the_clone(&first).await?, "cdi.kubevirt.io/cloneType"),
            "snapshot"
        );
        assert!(!populator.log().contains("WARN"), "{}", populator.log());

        scene.storage.hold(&[Activity::Snapshotting]);
        let forced = scene.reaches(&scene.create(&target()).await?, "Snapshot", "").await?;
        populator.kill()?;
        scene.delete(&forced).await?;
        scene.patch(&forced, json!({"metadata": {"finalizers": null}})).await?;
        assert_eq!(scene.temporary().await?.len(), 1);
        populator.respawn()?;
        scene.is_clean(2).await?;

        scene
            .install_crd(&storage::minimal_crd("cdi.kubevirt.io/v1beta1", "CDI", "cdis", "Cluster"))
            .await?;
        let cdi = scene.create(&object("cdi.kubevirt.io/v1beta1", "CDI", "", "cdi")).await?;
        let left = scene.create(&target()).await?;
        scene.has_event(&left, "CDIInstalled").await?;
        assert_eq!(annotation(&scene.get(&left).await?, PHASE), "");
        scene.storage.hold(&[]);
        scene.delete(&cdi).await?;
        scene.holds_the_clone(&left).await.map(drop)
    };
    scene.storage.during(test).await
}
