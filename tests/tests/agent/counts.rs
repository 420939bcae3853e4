//! What one event costs an agent at rest, exactly, and the same for a job of ten times the size.

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use kubework_tests::{Cluster, eventually, object, unique};
use serde_json::{Value, json};

use crate::growth::{config_maps, sharers};
use crate::scene::*;

impl Scene {
    async fn counts(&self) -> Result<[u64; 3]> {
        let reconciles = self.settle(1).await?;
        Ok([reconciles, self.metric("work_decodes_total").await?, self.requests()?.len() as u64])
    }

    /// Annotates the object, and checks the reconciles, decodes and requests that follow. What is left of the
    /// set-up can only add to them, so it tries again until that is over.
    async fn a_change_costs(&self, on: &Cluster, object: &Value, expected: [u64; 3]) -> Result<()> {
        eventually(&format!("a change of {} to cost {expected:?}", name(object)), || async {
            let before = self.counts().await?;
            on.patch(object, json!({"metadata": {"annotations": {"touched": unique("at")}}}))
                .await?;
            self.settle(before[0] + 1).await?;
            let after = self.counts().await?;
            let cost = [0, 1, 2].map(|at| after[at] - before[at]);
            ensure!(cost == expected, "it cost {cost:?}");
            Ok(())
        })
        .await
    }
}

#[tokio::test]
async fn one_event_costs_the_same_whatever_the_size_of_the_job() -> Result<()> {
    for size in [6, 60] {
        a_large_work_and_its_rival(Scene::alone().await?, size).await?;
        a_deletion_that_waits(Scene::alone().await?, size).await?;
        a_chain_on_one_namespace(Scene::alone().await?, size).await?;
    }
    Ok(())
}

async fn a_large_work_and_its_rival(scene: Scene, size: u64) -> Result<()> {
    let objects = config_maps(&scene, size);
    let work = scene.work(&Vec::from_iter(&objects));
    scene.deliver(&work).await?;
    // The work, its record, and a read of the one object.
    scene.a_change_costs(scene.spoke, &objects[0], [1, 2, 1]).await?;

    let others = Vec::from_iter(objects.iter().map(|it| with(it, json!({"data": {"b": "2"}}))));
    scene.deliver(&scene.work(&Vec::from_iter(&others))).await?;
    // Each of the two, with its record and the other.
    scene.a_change_costs(scene.hub, &work, [2, 6, 0]).await
}

async fn a_deletion_that_waits(scene: Scene, size: u64) -> Result<()> {
    let namespace = unique("held");
    let inside = json!({"metadata": {"namespace": namespace, "finalizers": ["example.com/hold"]}});
    let objects =
        Vec::from_iter(config_maps(&scene, size).iter().map(|it| with(it, inside.clone())));
    let holder = scene.work(&[&object("v1", "Namespace", "", &namespace)]);
    let work = scene.work(&Vec::from_iter(&objects));
    scene.deliver(&holder).await?;
    scene.deliver(&work).await?;
    try_join_all([&work, &holder].map(|it| scene.hub.delete(it))).await?;
    scene.wait_saying(&work, "Deleting", &["example.com/hold"]).await?;
    scene.a_change_costs(scene.hub, &work, [1, 2, 0]).await
}

/// A work that stays ready wakes none that share its object or depend on it.
async fn a_chain_on_one_namespace(scene: Scene, size: u64) -> Result<()> {
    let mut works = sharers(&scene, &object("v1", "Namespace", "", &unique("shared")), size);
    for at in 1..works.len() {
        works[at] = with_option(&works[at], "depends-on", name(&works[at - 1]));
    }
    try_join_all(works.iter().map(|work| scene.put(work))).await?;
    scene.hub.wait_condition(&works[works.len() - 1], "Ready", "True").await?;
    scene.a_change_costs(scene.hub, &works[1], [1, 2, 0]).await
}
