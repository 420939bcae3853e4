use std::time::Duration;

use anyhow::{Result, bail, ensure};
use kube::ResourceExt;
use kube::core::Selector;
use kubework_addon::{Install, Options, Target, Updater};
use kubework_api::addon::names;
use kubework_api::{ResourceIdentifier, UpdateStrategyType};
use kubework_tests::{consistently, eventually, unique};
use serde_json::json;

use crate::fleet::*;

#[tokio::test]
async fn a_render_error_keeps_the_last_works_and_a_steady_add_on_writes_nothing() -> Result<()> {
    let (fleet, (name, options)) = (fleet().await?, new_addon());
    let (hub, member) = (&fleet.hub, fleet.join().await?);
    let render = |target: &Target| match target.cluster.labels().get("mood").map(String::as_str) {
        Some("bad") => bail!("no such mood"),
        Some("worse") => panic!("on purpose"),
        mood => Ok(vec![settings(target.cluster_name(), "mood", mood.unwrap_or("<none>"))]),
    };
    fleet.manage(options, render).await?;
    let addon = fleet.enable(&member, &name).await?;
    hub.wait_condition(&addon, "ManifestApplied", "True").await?;
    hub.wait_condition(&addon, "Available", "True").await?;

    let work = member.work(&format!("addon-{name}-deploy-0"));
    for (mood, cause) in [("bad", "no such mood"), ("worse", "panicked")] {
        hub.patch(&member.record, labels(json!({"mood": mood}))).await?;
        hub.wait_for(&addon, cause, |addon| addon["status"].to_string().contains(cause)).await?;
        assert_eq!(hub.get(&work).await?["metadata"]["generation"], 1);
    }
    hub.patch(&member.record, labels(json!({"mood": null}))).await?;
    hub.wait_condition(&addon, "ManifestApplied", "True").await?;
    let writes = || {
        Ok::<_, anyhow::Error>(
            hub.requests_of(&name)?
                .iter()
                .filter(|r| r.is_write() && r.code < 300 && r.resource == "manifestworks")
                .count(),
        )
    };
    // The manager's half may still be catching up with the mended render.
    eventually("a render that writes nothing", || async {
        let version = hub.get(&addon).await?["metadata"]["resourceVersion"].clone();
        hub.patch(&member.record, labels(json!({"unread": unique("value")}))).await?;
        consistently(Duration::from_secs(1), "no write", || async {
            ensure!(hub.get(&addon).await?["metadata"]["resourceVersion"] == version);
            Ok(())
        })
        .await
    })
    .await?;
    assert_eq!(writes()?, 1);

    hub.patch(
        &work,
        json!([{"op": "add", "path": "/spec/workload/manifests/0/data/text", "value": "edited"}]),
    )
    .await?;
    hub.wait_for(&work, "the edit undone", |work| work["metadata"]["generation"] == 3)
        .await
        .map(drop)
}

#[tokio::test]
async fn an_object_that_moves_to_another_work_is_never_deleted_and_an_orphan_stays() -> Result<()> {
    let (fleet, (name, mut options)) = (fleet().await?, new_addon());
    let (hub, spoke, member) = (&fleet.hub, &fleet.spoke, fleet.join().await?);
    let resource = ResourceIdentifier::new("", "configmaps", "*", "kept");
    options.updaters = vec![Updater { resource, strategy: UpdateStrategyType::CreateOnly.into() }];
    let render = |target: &Target| {
        let (namespace, has_grown) =
            (target.cluster_name(), target.cluster.labels().contains_key("grown"));
        let kept = settings(namespace, "kept", &has_grown.to_string().repeat(150));
        Ok(vec![
            annotated(kept, names::ORPHAN, ""),
            settings(namespace, "mover", &"x".repeat(if has_grown { 1500 } else { 500 })),
        ])
    };
    fleet.manage(options, render).await?;
    let addon = fleet.enable(&member, &name).await?;
    let [kept, mover] = ["kept", "mover"].map(|name| settings(&member.name, name, ""));
    hub.wait_condition(&addon, "ManifestApplied", "True").await?;
    let uid = spoke.get(&mover).await?["metadata"]["uid"].clone();

    // With the agent away, both works change before it sees either.
    member.agent.kill()?;
    hub.patch(&member.record, labels(json!({"grown": ""}))).await?;
    hub.wait_exists(&member.work(&format!("addon-{name}-deploy-1"))).await?;
    member.agent.restart().await?;
    let first = member.work(&format!("addon-{name}-deploy-0"));
    hub.wait_for(&first, "one manifest", |work| {
        work["status"]["resourceStatus"]["manifests"].as_array().unwrap().len() == 1
    })
    .await?;
    let moved =
        spoke.wait_for(&mover, "grown", |mover| mover["data"]["text"] == "x".repeat(1500)).await?;
    assert_eq!(moved["metadata"]["uid"], uid);

    hub.delete(&addon).await?;
    hub.wait_gone(&first).await?;
    spoke.wait_gone(&mover).await?;
    assert_eq!(spoke.get(&kept).await?["data"]["text"], "false".repeat(150));
    Ok(())
}

#[tokio::test]
async fn a_strategy_removes_only_what_it_installed_and_spares_clusters_that_opt_out() -> Result<()>
{
    let (fleet, (name, options)) = (fleet().await?, new_addon());
    let hub = &fleet.hub;
    let mut clusters = Vec::new();
    for opt_out in ["true", "", ""] {
        let cluster = hub.namespace("selected").await?;
        let mut record = annotated(managed_cluster(&cluster), names::NO_AUTOMATIC_INSTALL, opt_out);
        record["metadata"]["labels"] = json!({&name: "yes"});
        clusters.push((
            hub.create(&record).await?,
            with_spec(installation(&cluster, &name), json!({})),
        ));
    }
    let [(_, opted_out), (first, by_hand), (second, automatic)] = &clusters[..] else {
        unreachable!()
    };
    hub.create(by_hand).await?;
    let install = Install::Selector(Selector::from_iter([(name.clone(), "yes".to_owned())]));
    fleet
        .manage(Options { install, ..options }, |_| Ok(vec![settings("default", "a", "")]))
        .await?;

    for addon in [by_hand, automatic] {
        let owned = hub.wait_condition(addon, "RegistrationApplied", "True").await?;
        assert_eq!(owned["metadata"]["ownerReferences"][0]["kind"], "ClusterManagementAddOn");
    }
    for record in [first, second] {
        hub.patch(record, labels(json!({&name: "no"}))).await?;
    }
    hub.wait_gone(automatic).await?;
    assert!(hub.exists(by_hand).await? && !hub.exists(opted_out).await?);
    Ok(())
}
