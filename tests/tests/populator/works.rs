//! A clone as part of a work.

use anyhow::Result;
use kubework_tests::storage::{self, Activity};
use kubework_tests::{condition, object, work};
use serde_json::json;

use crate::scene::{Scene, installed, name};

#[tokio::test]
async fn ready_shows_the_clone_and_a_later_phase_waits_for_it() -> Result<()> {
    let installed = installed().await?;
    let scene = Scene::new(&installed.plane.spoke).await?;
    let test = async {
        let (hub, class) = (&installed.plane.hub, scene.storage.class(json!({})).await?);
        let cluster = hub.namespace("edge").await?;
        let _agent = installed.plane.agent(&cluster).start().await?;
        let source = scene.filled(&storage::claim(&scene.here, "golden", &class, "1Mi")).await?;
        let target = scene.target(&class, "1Mi", &source);
        let later = object("v1", "ConfigMap", &scene.here, "later");
        let manifests = json!([storage::clone_source(&source), target, later]).to_string();
        scene.storage.hold(&[Activity::RunningPods]);
        let plugin =
            |line: &str| hub.kubectl(["work"]).args(line.split(' ')).args(["--cluster", &cluster]);
        plugin("create db -f - --phase cm/later=1").stdin(manifests).succeeds().await?;

        let says = |it: &serde_json::Value| {
            condition(it, "Ready")["message"]
                .to_string()
                .contains("its clone is in phase HostClone: a pod is copying")
        };
        let shown = hub.wait_for(&work(&cluster, "db", []), "the clone's phase", says).await?;
        assert!(
            shown["status"].to_string().contains(name(&target)) && !scene.exists(&later).await?
        );
        scene.storage.hold(&[]);
        plugin("wait db --for=ready").succeeds().await?;
        let cloned = scene.holds_the_clone(&target).await?;
        assert!(scene.exists(&later).await? && cloned["metadata"]["ownerReferences"].is_array());

        plugin("delete db").succeeds().await?;
        scene.is_clean(1).await
    };
    scene.storage.during(test).await
}
