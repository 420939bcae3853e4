//! With the spoke's controllers running: the garbage collector takes nothing that must stay, and
//! the agent does not fight the others.

use anyhow::Result;
use kubework_tests::{ControlPlane, Options, Shared, object, unique};
use serde_json::json;

use crate::scene::*;

static WITH_CONTROLLERS: Shared<ControlPlane> = Shared::new();

pub async fn start() -> Result<Scene> {
    let options = Options { spoke_controllers: true, ..Options::default() };
    Scene::on(WITH_CONTROLLERS.get(ControlPlane::start(options)).await?)
        .await?
        .with_agent(|agent| agent)
        .await
}

#[tokio::test]
async fn released_objects_outlive_their_record_and_the_rest_goes_with_its_dependents() -> Result<()>
{
    let scene = start().await?;
    let [kept, deleted] =
        ["kept", "deleted"].map(|name| object("v1", "Namespace", "", &unique(name)));
    let (orphan, web) = (object("v1", "ConfigMap", name(&kept), "orphan"), scene.deployment("web"));
    let work = scene.work(&[&kept, &deleted, &orphan, &web]);
    scene.deliver(&work).await?;
    let sets = || scene.spoke.list("apps/v1", "ReplicaSet", &scene.namespace);
    let set = kubework_tests::eventually("a ReplicaSet", || async {
        sets().await?.pop().ok_or_else(|| anyhow::anyhow!("none yet"))
    })
    .await?;

    scene.put(&orphaning(&work, &[&orphan])).await?;
    scene.remove(&work).await?;
    assert!(!scene.spoke.exists(&deleted).await?);
    scene.spoke.wait_gone(&object("apps/v1", "ReplicaSet", &scene.namespace, name(&set))).await?;
    scene.assert_released(&kept).await?;
    scene.assert_released(&orphan).await
}

#[tokio::test]
async fn controllers_that_fill_in_objects_draw_no_write() -> Result<()> {
    let scene = start().await?;
    let selector = json!({"clusterRoleSelectors": [{"matchLabels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}}]});
    let role = with(
        &object("rbac.authorization.k8s.io/v1", "ClusterRole", "", &unique("viewer")),
        json!({"aggregationRule": selector, "rules": []}),
    );
    // With no pods to run, the Job completes at once, and its TTL removes it.
    let job = with(
        &scene.job("instant"),
        json!({"spec": {"completions": 0, "ttlSecondsAfterFinished": 0}}),
    );
    let web = scene.deployment("web");
    let work = scene.work(&[&role, &job, &web]);
    scene.put(&work).await?;
    scene
        .spoke
        .wait_for(&role, "aggregated rules", |live| !items(&live["rules"]).is_empty())
        .await?;
    scene.wait_field(&web, "/status/replicas", json!(1)).await?;
    scene
        .hub
        .wait_for(&work, "the Job's absence", |it| {
            it["status"]["resourceStatus"].to_string().contains("ResourceNotAvailable")
        })
        .await?;
    scene.wait_saying(&work, "Ready", &["66% done"]).await?;
    scene.settle(2).await?;
    let writes = scene.writes()?;
    assert_eq!(
        writes.iter().filter(|write| !write.contains("manifestworks")).count(),
        3,
        "{writes:#?}"
    );
    Ok(())
}
