//! An add-on's own half, beside a manager that the tests play, and with none.

use std::time::Duration;

use anyhow::{Result, ensure};
use kubework_addon::{Options, deployment_config_type};
use kubework_tests::{condition, consistently};
use serde_json::{Value, json};

use crate::fleet::*;

/// An add-on whose ClusterManagementAddOn has this spec and no lifecycle annotation, and its installation.
async fn start(fleet: &Fleet, cluster: &str, spec: Value) -> Result<(String, Value)> {
    let (name, options) = new_addon();
    fleet.hub.create(&managed_cluster(cluster)).await?;
    fleet.hub.create(&with_spec(hub_wide(&name), spec)).await?;
    let options = Options { configs: vec![deployment_config_type()], ..options };
    fleet
        .manage(options, |it| {
            Ok(vec![settings("default", "page", it.variable("text").unwrap_or("none"))])
        })
        .await?;
    let addon = fleet.hub.create(&with_spec(installation(cluster, &name), json!({}))).await?;
    Ok((name, addon))
}

#[tokio::test]
async fn it_hashes_what_a_manager_lists_and_keeps_its_works_until_its_turn() -> Result<()> {
    let fleet = fleet().await?;
    let (hub, cluster) = (&fleet.hub, &fleet.hub.namespace("waiting").await?);
    let config = hub.create(&deployment_config(cluster, "shared", text_variable("1"))).await?;
    let placed = json!({"namespace": cluster, "name": "all", "configs": [reference_to(&config)]});
    let (name, addon) = start(
        &fleet,
        cluster,
        json!({"installStrategy": {"type": "Placements", "placements": [placed]}}),
    )
    .await?;
    let why = wait_reason(hub, &addon, "ManifestApplied", "AddonManifestPending").await?;
    assert_eq!(why, "no add-on manager has chosen its configs yet");

    let listed = json!({"group": "addon.open-cluster-management.io", "resource": "addondeploymentconfigs", "desiredConfig": {"namespace": cluster, "name": "shared"}});
    let progression = json!({"namespace": cluster, "name": "all", "configReferences": [listed]});
    hub.patch_status(&hub_wide(&name), json!({"installProgressions": [progression]})).await?;
    let reference =
        |it: &Value| it["status"]["installProgressions"][0]["configReferences"][0].clone();
    let hashed = async |earlier: &Value| {
        let is_new = |it: &Value| {
            reference(it)["desiredConfig"]["specHash"] != earlier["desiredConfig"]["specHash"]
        };
        anyhow::Ok(reference(&hub.wait_for(&hub_wide(&name), "a new hash", is_new).await?))
    };
    let first = hashed(&listed).await?;
    hub.patch_status(&addon, json!({"configReferences": [first]})).await?;
    hub.report(&wait_text(hub, cluster, &name, "1").await?, true).await?;
    hub.wait_condition(&addon, "Available", "True").await?;

    hub.patch(&config, json!({"spec": text_variable("2")})).await?;
    let second = hashed(&first).await?;
    let seen = hub
        .wait_for(&addon, "the edit seen", |it| {
            it["status"]["configReferences"][0]["lastObservedGeneration"] == 2
        })
        .await?;
    assert_eq!(condition(&seen, "ManifestApplied")["reason"], "ConfigurationsNotConfigured");
    let kept = &seen["status"]["configReferences"][0];
    assert_eq!(
        (&kept["desiredConfig"], &kept["lastAppliedConfig"]),
        (&first["desiredConfig"], &Value::Null)
    );
    assert_eq!(
        [condition(&seen, "Configured"), condition(&seen, "Progressing")],
        [&Value::Null; 2]
    );
    consistently(Duration::from_secs(1), "no write", || async {
        ensure!(hub.get(&first_work(cluster, &name)).await?["metadata"]["generation"] == 1);
        ensure!(
            hub.get(&addon).await?["metadata"]["resourceVersion"]
                == seen["metadata"]["resourceVersion"]
        );
        Ok(())
    })
    .await?;

    hub.patch_status(&addon, json!({"configReferences": [second]})).await?;
    wait_text(hub, cluster, &name, "2").await.map(drop)
}

#[tokio::test]
async fn with_no_manager_it_chooses_its_configs_without_posing_as_one() -> Result<()> {
    let fleet = fleet().await?;
    let (hub, cluster) = (&fleet.hub, &fleet.hub.namespace("alone").await?);
    let config = hub.create(&deployment_config(cluster, "default", text_variable("1"))).await?;
    let (name, addon) =
        start(&fleet, cluster, json!({"defaultConfigs": [reference_to(&config)]})).await?;
    wait_text(hub, cluster, &name, "1").await?;
    hub.patch(&config, json!({"spec": text_variable("2")})).await?;
    hub.report(&wait_text(hub, cluster, &name, "2").await?, true).await?;
    let applied = hub
        .wait_for(&addon, "applied", |it| {
            it["status"]["configReferences"][0]["lastAppliedConfig"].is_object()
        })
        .await?;
    assert_eq!(*condition(&applied, "Configured"), Value::Null);
    assert_eq!(applied["metadata"]["ownerReferences"][0]["name"], name);
    assert_eq!(hub.get(&first_work(cluster, &name)).await?["metadata"]["generation"], 2);
    Ok(())
}

#[tokio::test]
async fn health_stays_true_to_the_works_of_a_cluster_that_never_had_a_heartbeat() -> Result<()> {
    let fleet = fleet().await?;
    let (hub, cluster) = (&fleet.hub, &fleet.hub.namespace("unknown").await?);
    let (name, addon) = start(&fleet, cluster, json!({})).await?;
    let work = hub.report(&wait_text(hub, cluster, &name, "none").await?, true).await?;
    hub.wait_condition(&addon, "Available", "True").await?;
    let record = hub.get(&managed_cluster(cluster)).await?;
    hub.report_conditions(&record, &[("ManagedClusterConditionAvailable", "Unknown", "Stopped")])
        .await?;
    hub.report_conditions(&work, &[("Applied", "True", "Done"), ("Available", "False", "Gone")])
        .await?;
    hub.wait_condition(&addon, "Available", "False").await.map(drop)
}
