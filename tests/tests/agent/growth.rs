//! Whole jobs, whose decodes, reconciles and requests must grow only with their size.

use anyhow::Result;
use futures::future::try_join_all;
use kubework_tests::{condition, object, unique};
use serde_json::{Value, json};

use crate::scene::*;

pub fn config_maps(scene: &Scene, count: u64) -> Vec<Value> {
    (0..count)
        .map(|number| scene.config_map(&format!("settings-{number}"), json!({"a": "1"})))
        .collect()
}

/// The writes with this verb whose URI has these words.
fn writes(scene: &Scene, verb: &str, words: &str) -> Result<u64> {
    Ok(scene.writes()?.iter().filter(|it| it.starts_with(verb) && it.contains(words)).count()
        as u64)
}

#[tokio::test]
async fn a_chain_of_dependencies_takes_a_few_reconciles_for_each_link() -> Result<()> {
    const LINKS: u64 = 40;
    let scene = Scene::alone().await?;
    let link = |number: u64| scene.work(&[&scene.config_map(&format!("link-{number}"), json!({}))]);
    let first = link(0);
    let mut last = scene.put(&with_option(&first, "suspend", "true")).await?;
    for number in 1..LINKS {
        last = scene.put(&with_option(&link(number), "depends-on", name(&last))).await?;
    }
    scene.wait_saying(&last, "Ready", &["not ready"]).await?;
    let before = scene.settle(LINKS).await?;
    scene.put(&first).await?;
    scene.hub.wait_condition(&last, "Ready", "True").await?;
    let reconciles = scene.settle(before + LINKS).await? - before;
    assert!(reconciles <= 6 * LINKS, "{reconciles}");
    Ok(())
}

#[tokio::test]
async fn a_large_work_is_created_renamed_and_deleted_with_one_write_for_each_object() -> Result<()>
{
    const OBJECTS: u64 = 300;
    let scene = Scene::alone().await?;
    let objects = config_maps(&scene, OBJECTS);
    let [old, new] = [(); 2].map(|()| scene.work(&Vec::from_iter(&objects)));
    scene.deliver(&old).await?;
    scene.deliver(&new).await?;
    scene.remove(&old).await?;
    scene.wait_owners(&objects[0], &[&new]).await?;
    scene.remove(&new).await?;
    scene.settle(1).await?;
    let counts =
        ["create", "update", "delete"].map(|verb| writes(&scene, verb, "/configmaps").ok());
    assert_eq!(counts, [OBJECTS, 2 * OBJECTS, OBJECTS].map(Some));
    // A slower machine has more reconciles. One decode for each object would make thousands.
    let [decodes, reconciles] =
        [scene.metric("work_decodes_total").await?, scene.metric("reconciles_total").await?];
    assert!(decodes <= 8 * reconciles + 40, "{decodes} decodes in {reconciles} reconciles");
    Ok(())
}

/// Works that each have one object of their own, and all list another.
pub fn sharers(scene: &Scene, shared: &Value, count: u64) -> Vec<Value> {
    config_maps(scene, count).iter().map(|own| scene.work(&[shared, own])).collect()
}

#[tokio::test]
async fn many_works_join_and_leave_one_object_together_and_the_last_deletes_it() -> Result<()> {
    const WORKS: u64 = 120;
    let scene = Scene::alone().await?;
    // The server adds a label to a Namespace, which no manifest states.
    let shared = object("v1", "Namespace", "", &unique("shared"));
    let works = sharers(&scene, &shared, WORKS);
    let (first, rest) = works.split_at(10);
    for work in first {
        scene.deliver(work).await?;
    }
    let uid = scene.uid(&shared).await?;
    // So that they all reach the agent at once.
    scene.agent().kill()?;
    try_join_all(rest.iter().map(|work| scene.put(work))).await?;
    scene.agent().restart().await?;
    scene.wait_owners(&shared, &Vec::from_iter(&works)).await?;
    for work in rest {
        scene.hub.wait_condition(work, "Applied", "True").await?;
    }
    let reconciles = scene.settle(WORKS).await?;
    assert!(reconciles <= 3 * WORKS, "{reconciles}");

    scene.agent().kill()?;
    try_join_all(works[1..].iter().map(|work| scene.hub.delete(work))).await?;
    let joins = writes(&scene, "update", "/namespaces/shared")?;
    scene.agent().restart().await?;
    for work in &works[1..] {
        scene.hub.wait_gone(work).await?;
    }
    assert_eq!(scene.wait_owners(&shared, &[&works[0]]).await?["metadata"]["uid"], uid);
    let leaves = writes(&scene, "update", "/namespaces/shared")? - joins;
    assert!(joins < WORKS && leaves < WORKS, "{joins} and {leaves} writes");
    scene.hub.delete(&works[0]).await?;
    let is_going = |live: &Value| live["metadata"]["deletionTimestamp"].is_string();
    scene.spoke.wait_for(&shared, "its deletion", is_going).await.map(drop)
}

#[tokio::test]
async fn an_object_goes_when_all_its_many_works_do_at_once_unless_one_orphans_it() -> Result<()> {
    for is_orphaned in [false, true] {
        let scene = Scene::start().await?;
        let shared = scene.config_map("shared", json!({"a": "1"}));
        let mut works = sharers(&scene, &shared, 30);
        try_join_all(works.iter().map(|work| scene.deliver(work))).await?;
        scene.wait_owners(&shared, &Vec::from_iter(&works)).await?;
        // A repair goes by the whole object, and so keeps the others as its owners.
        scene.spoke.patch_as("kubectl-edit", &shared, json!({"data": {"a": "2"}})).await?;
        let repaired = scene.wait_field(&shared, "/data/a", json!("1")).await?;
        assert_eq!(items(&repaired["metadata"]["ownerReferences"]).len(), works.len());

        scene.agent().kill()?;
        if is_orphaned {
            works[15]["spec"]["deleteOption"] = json!({"propagationPolicy": "Orphan"});
            scene.put(&works[15]).await?;
        }
        try_join_all(works.iter().map(|work| scene.hub.delete(work))).await?;
        scene.agent().restart().await?;
        try_join_all(works.iter().map(|work| scene.hub.wait_gone(work))).await?;
        match is_orphaned {
            true => scene.assert_released(&shared).await?,
            false => scene.stays_absent(&shared).await?,
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_work_s_expressions_share_one_budget() -> Result<()> {
    let scene = Scene::start().await?;
    let objects = config_maps(&scene, 40);
    // Each of these patterns takes a good part of one object's budget.
    let costly =
        Vec::from_iter((0..40).map(|it| format!("!'a'.matches(object.metadata.name + '{it}')")));
    let mut work = scene.work(&Vec::from_iter(&objects));
    work["spec"]["manifestConfigs"] = json!([{
        "resourceIdentifier": {"resource": "configmaps", "namespace": "*", "name": "*"},
        "conditionRules": [{"type": "CEL", "condition": "Fine", "celExpressions": costly}],
    }]);
    let live = scene.deliver(&work).await?;
    let verdicts = items(&live["status"]["resourceStatus"]["manifests"])
        .iter()
        .flat_map(|it| items(&it["conditions"]));
    let (held, failed): (Vec<_>, Vec<_>) =
        verdicts.filter(|it| it["type"] == "Fine").partition(|it| it["status"] == "True");
    assert_eq!((held.len(), &condition(&live, "Fine")["status"]), (12, &json!("Unknown")));
    assert!(
        failed.iter().all(|it| text(&it["message"]).contains("the work's expressions take more")),
        "{failed:?}"
    );

    // Nothing is written on the strength of a rule that was cut short.
    work["spec"]["manifestConfigs"][0]["conditionRules"][0]["condition"] = "Complete".into();
    work["spec"]["workload"]["manifests"][39]["data"]["a"] = "2".into();
    scene.put(&work).await?;
    scene.wait_saying(&work, "Ready", &["Error", "the work's expressions take more"]).await?;
    scene.wait_saying(&work, "Applied", &["Failed"]).await?;
    assert_eq!(scene.field(&objects[39], "/data/a").await?, "1");
    scene.remove(&work).await
}
