//! Objects that nobody asked to lose.

use kubework_tests::eventually;

use super::*;

#[tokio::test]
async fn a_namespace_is_spared_for_a_work_that_arrives_while_its_own_is_being_deleted() -> Result<()>
{
    let scene = start().await?;
    let (namespace, count) = (new_namespace(), size(40, 600));
    let contents =
        Vec::from_iter((0..count).map(|at| config_map_in(&namespace, &format!("c{at}"))));
    let leaving = scene.work(&Vec::from_iter([&namespace].into_iter().chain(&contents)));
    scene.deliver(&leaving).await?;
    let first = scene.spoke.get(&namespace).await?;

    // Slowed down, so that the newcomer lands in the middle of the plan.
    let rate = [format!("--kube-api-qps={}", count / 8), "--kube-api-burst=1".to_owned()];
    let scene = scene.with_agent(|agent| agent.args(rate)).await?;
    scene.hub.delete(&leaving).await?;
    eventually("the deletion to begin", || async {
        let left = scene.spoke.list("v1", "ConfigMap", name(&namespace)).await?;
        ensure!(left.iter().filter(|it| name(it).starts_with('c')).count() < count);
        Ok(())
    })
    .await?;
    let tenant = config_map_in(&namespace, "tenant");
    let arriving = scene.work(&[&tenant]);
    scene.deliver(&arriving).await?;
    let tenant = scene.spoke.get(&tenant).await?;

    scene.hub.wait_gone(&leaving).await?;
    scene.assert_intact(&first).await?;
    scene.assert_intact(&tenant).await
}

#[tokio::test]
async fn a_keep_that_was_seen_while_suspended_outlasts_its_manifest() -> Result<()> {
    let scene = start().await?;
    let [read, found, pruned, rest] =
        ["read", "found", "pruned", "rest"].map(|name| scene.config_map(name, json!({})));
    scene.spoke.create(&found).await?;
    let work = scene.work(&[&read, &found, &pruned, &rest]);
    scene.deliver(&work).await?;

    let suspended = with_option(&work, "suspend", "true");
    let kept = with_option(&found, "adopt", "keep");
    let keeping = with_manifests(&suspended, &[&read, &kept, &pruned, &rest]);
    scene.show(&with_strategy(&keeping, &read, "ReadOnly")).await?;
    let dropped = with_manifests(&suspended, &[&rest]);
    let preview = scene.diff(&dropped).await?;
    scene.show(&dropped).await?;
    scene.agent().restart().await?;
    scene.put(&with_option(&dropped, "suspend", "false")).await?;

    scene.wait_recorded(&work, &["rest"]).await?;
    for object in [&read, &found] {
        scene.assert_released(object).await?;
        assert_says(&preview, object, "release")?;
    }
    assert!(!scene.spoke.exists(&pruned).await?);
    assert_says(&preview, &pruned, "delete")
}

#[tokio::test]
async fn what_a_restored_hub_no_longer_lists_gets_the_grace_period_of_an_eviction() -> Result<()> {
    let scene = start().await?;
    let (settings, namespace) = (scene.config_map("settings", json!({})), new_namespace());
    let backup = scene.work(&[&settings]);
    scene.deliver(&backup).await?;
    scene.deliver(&with_manifests(&backup, &[&settings, &namespace])).await?;
    let added = scene.spoke.get(&namespace).await?;

    scene.vanish(&backup).await?;
    scene.put(&backup).await?;
    scene.agent().restart().await?;
    scene.hub.wait_condition(&backup, "Applied", "True").await?;
    scene.settle(1).await?;
    scene.assert_intact(&added).await?;
    scene.wait_saying(&backup, "Ready", &[name(&namespace), "generation went back"]).await?;

    let grace = "--appliedmanifestwork-eviction-grace-period=1s";
    let scene = scene.with_agent(|agent| agent.args([grace])).await?;
    scene.spoke.wait_gone(&namespace).await
}
