//! How many requests the agent makes, counted in the API servers' audit logs.

use anyhow::Result;
use kubework_tests::{object, unique};
use serde_json::{Value, json};

use crate::scene::*;

fn typical_work(scene: &Scene, name: &str) -> Value {
    let web = scene.deployment(name);
    let account = scene.object("v1", "ServiceAccount", name, json!({}));
    let work = scene.work(&[&scene.config_map(name, json!({"a": "1"})), &account, &web]);
    with_config(&work, &web, json!({"feedbackRules": [{"type": "WellKnownStatus"}]}))
}

#[tokio::test]
async fn a_work_takes_seven_requests_to_arrive_none_at_rest_and_six_to_go() -> Result<()> {
    let scene = Scene::start().await?;
    // The first work pays for discovery and for starting the watches.
    scene.deliver(&typical_work(&scene, "first")).await?;
    let count =
        || scene.requests().map(|all| all.iter().filter(|request| request.verb != "watch").count());
    scene.settle(1).await?;
    let before = count()?;

    let work = typical_work(&scene, "second");
    scene.deliver(&work).await?;
    scene.settle(2).await?;
    assert_eq!(count()? - before, 7, "{:#?}", scene.requests()?);
    scene.spoke.create(&scene.config_map("unmanaged", json!({}))).await?;
    // The agent hears of that before the deletions, on the same watch.
    scene.remove(&work).await?;
    scene.settle(3).await?;
    assert_eq!(count()? - before, 7 + 6, "{:#?}", scene.requests()?);
    Ok(())
}

#[tokio::test]
async fn an_unchanged_object_is_never_written_again() -> Result<()> {
    let scene = Scene::start().await?;
    let awkward = |name: &str| {
        let app = json!({
            "name": "app", "image": "app:1", "args": [], "ports": [{"containerPort": 80}], "stdin": false,
            "resources": {"requests": {"cpu": 0.5, "memory": "1024Mi"}}, "env": [{"name": "EMPTY", "value": ""}],
        });
        let pod = json!({"containers": [app], "hostNetwork": false, "tolerations": [{"operator": "Exists"}]});
        let web = with(
            &scene.deployment(name),
            json!({"spec": {"template": {"spec": pod}}, "status": {"replicas": 3}}),
        );
        let mut web = with(&web, json!({"metadata": {"uid": "1", "resourceVersion": "1"}}));
        web["spec"]["template"]["metadata"]["creationTimestamp"] = Value::Null;
        let service = json!({"spec": {"clusterIP": "", "ports": [{"port": 80}]}});
        [
            web,
            scene.object("v1", "Secret", name, json!({"stringData": {"a": "b"}})),
            scene.object("v1", "Service", name, service),
        ]
    };
    let (updated, applied) = (awkward("updated"), awkward("applied"));
    let mut lenient = with(&scene.deployment("lenient"), json!({"spec": {"unknownField": 1}}));
    lenient["spec"]["template"]["spec"]["containers"][0]["env"] =
        json!([{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]);
    let manifests: Vec<&Value> = updated.iter().chain(&applied).chain([&lenient]).collect();
    let work = applied
        .iter()
        .fold(scene.work(&manifests), |work, object| applied_with(&work, object, json!({})));
    scene.deliver(&work).await?;
    scene.settle(1).await?;
    let writes = scene.writes()?;

    scene.agent().restart().await?;
    scene.settle(1).await?;
    assert_eq!(scene.writes()?, writes);

    for web in [&updated[0], &applied[0]] {
        scene.roll_out(web, 1).await?;
        scene
            .spoke
            .patch_as(
                "injector",
                web,
                json!({"spec": {"template": {"spec": {"priorityClassName": "high"}}}}),
            )
            .await?;
    }
    scene
        .deliver(&with(&work, json!({"spec": {"deleteOption": {"ttlSecondsAfterFinished": 1}}})))
        .await?;
    scene.settle(2).await?;
    let new: Vec<_> = scene.writes()?.into_iter().filter(|write| !writes.contains(write)).collect();
    assert_eq!(new, [""; 0]);
    let on_objects =
        |all: &[String]| all.iter().filter(|write| !write.contains("manifestworks")).count();
    assert_eq!(on_objects(&scene.writes()?), manifests.len());
    Ok(())
}

#[tokio::test]
async fn watches_are_shared_widened_and_never_list_a_whole_collection() -> Result<()> {
    let scene = Scene::start().await?;
    let mut objects = Vec::new();
    for _ in 0..20 {
        let namespace = scene.spoke.namespace("many").await?;
        objects.extend(["a", "b"].map(|name| object("v1", "ConfigMap", &namespace, &unique(name))));
    }
    scene.deliver(&scene.work(&objects.iter().collect::<Vec<_>>())).await?;
    for object in [&objects[0], &objects[39]] {
        scene.spoke.delete(object).await?;
        scene.spoke.wait_exists(object).await?;
    }
    let requests = scene.requests()?;
    let lists: Vec<_> =
        requests.iter().filter(|r| r.resource == "configmaps" && r.verb == "list").collect();
    assert_eq!(lists.len(), 9);
    assert!(lists.iter().all(|list| list.uri.ends_with("limit=1")), "{lists:?}");
    Ok(())
}
