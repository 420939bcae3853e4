use std::time::Duration;

use anyhow::{Result, ensure};
use kubework_addon::{Options, Target};
use kubework_api::addon::conversion::V1BETA1;
use kubework_api::addon::names;
use kubework_tests::{consistently, object};
use serde_json::{Value, json};

use crate::fleet::*;

fn pod_spec() -> Value {
    json!({"restartPolicy": "Never", "containers": [{"name": "drain", "image": "busybox"}]})
}

pub fn hook_pod(namespace: &str) -> Value {
    annotated(with_spec(object("v1", "Pod", namespace, "drain"), pod_spec()), names::PRE_DELETE, "")
}

fn hook_job(namespace: &str) -> Value {
    let job = with_spec(
        object("batch/v1", "Job", namespace, "drain"),
        json!({"template": {"spec": pod_spec()}}),
    );
    annotated(job, names::PRE_DELETE, "")
}

#[tokio::test]
async fn a_hook_runs_before_anything_is_removed() -> Result<()> {
    let (fleet, (name, options)) = (fleet().await?, new_addon());
    let (hub, spoke, member) = (&fleet.hub, &fleet.spoke, fleet.join().await?);
    fleet
        .manage(options, |target| {
            Ok(vec![settings(target.cluster_name(), "a", ""), hook_job(target.cluster_name())])
        })
        .await?;
    let (addon, job, deployed) = (
        fleet.enable(&member, &name).await?,
        hook_job(&member.name),
        settings(&member.name, "a", ""),
    );
    let ready = hub.wait_condition(&addon, "Available", "True").await?;
    assert_eq!(ready["metadata"]["finalizers"], json!([names::PRE_DELETE]));
    assert!(!spoke.exists(&job).await?);

    hub.delete(&addon).await?;
    spoke.wait_exists(&job).await?;
    let why =
        wait_reason(hub, &addon, "HookManifestCompleted", "HookManifestIsNotCompleted").await?;
    assert_eq!(why, format!("waiting for addon-{name}-pre-delete to succeed"));
    assert!(spoke.exists(&deployed).await?);

    let (time, holds) = ("2030-01-01T00:00:00Z", |type_| json!({"type": type_, "status": "True"}));
    let conditions = [holds("SuccessCriteriaMet"), holds("Complete")];
    spoke.patch_status(&job, json!({"startTime": time, "completionTime": time, "succeeded": 1, "conditions": conditions})).await?;
    hub.wait_gone(&addon).await?;
    spoke.wait_gone(&deployed).await?;
    spoke.wait_gone(&job).await
}

#[tokio::test]
async fn hosted_manifests_and_hooks_go_to_the_hosting_cluster() -> Result<()> {
    let (fleet, (name, options)) = (fleet().await?, new_addon());
    let (hub, spoke, member) = (&fleet.hub, &fleet.spoke, fleet.join().await?);
    let host = fleet.join().await?;
    let render = |target: &Target| {
        let hosting = target.hosting_cluster.as_deref().unwrap();
        let hosted = [settings(hosting, "agent", ""), hook_pod(hosting)]
            .map(|object| annotated(object, names::HOSTED_LOCATION, "hosting"));
        Ok([&hosted[..], &[settings(target.cluster_name(), "rights", "")]].concat())
    };
    fleet.manage(Options { hosted: true, ..options }, render).await?;
    let addon = with_spec(installation(&member.name, &name), json!({}));
    hub.apply(&annotated(addon.clone(), names::HOSTING_CLUSTER, "absent")).await?;
    wait_reason(hub, &addon, "HostingClusterValidity", "HostingClusterInvalid").await?;
    hub.apply(&annotated(addon.clone(), names::HOSTING_CLUSTER, &host.name)).await?;
    for condition in
        ["HostingClusterValidity", "HostingManifestApplied", "ManifestApplied", "Available"]
    {
        hub.wait_condition(&addon, condition, "True").await?;
    }
    let works = [
        host.work(&format!("addon-{name}-deploy-hosting-{}-0", member.name)),
        member.work(&format!("addon-{name}-deploy-0")),
    ];
    for (work, only) in works.iter().zip(["agent", "rights"]) {
        let manifests = &hub.get(work).await?["spec"]["workload"]["manifests"];
        assert_eq!(
            (&manifests[0]["metadata"]["name"], &manifests[1]),
            (&json!(only), &Value::Null)
        );
    }

    hub.delete(&addon).await?;
    let hook = spoke.wait_exists(&object("v1", "Pod", &host.name, "drain")).await?;
    assert!(spoke.exists(&settings(&host.name, "agent", "")).await?);
    spoke.patch_status(&hook, json!({"phase": "Succeeded"})).await?;
    for gone in works.iter().chain([&addon]) {
        hub.wait_gone(gone).await?;
    }
    let hook_work = host.work(&format!("addon-{name}-pre-delete-hosting-{}", member.name));
    hub.wait_gone(&hook_work).await?;
    assert!(!spoke.exists(&settings(&host.name, "agent", "")).await?);
    Ok(())
}

#[tokio::test]
async fn an_orphaning_delete_runs_no_hook_and_leaves_every_work() -> Result<()> {
    let (fleet, (name, options)) = (fleet_with_collector().await?, new_addon());
    let (hub, member, host) = (&fleet.hub, fleet.join().await?, fleet.join().await?);
    let render = |target: &Target| {
        let cluster = target.cluster_name();
        let hosted = annotated(settings(cluster, "agent", ""), names::HOSTED_LOCATION, "hosting");
        Ok(vec![hosted, settings(cluster, "rights", ""), hook_job(cluster)])
    };
    fleet.manage(Options { hosted: true, ..options }, render).await?;
    let addon = with_spec(installation(&member.name, &name), json!({}));
    hub.apply(&annotated(addon.clone(), names::HOSTING_CLUSTER, &host.name)).await?;
    hub.wait_condition(&addon, "Available", "True").await?;

    fleet.delete_orphaning(&addon).await?;
    let works = [
        host.work(&format!("addon-{name}-deploy-hosting-{}-0", member.name)),
        member.work(&format!("addon-{name}-deploy-0")),
    ];
    consistently(Duration::from_secs(1), "the works to stay", || async {
        for work in &works {
            ensure!(hub.get(work).await?["metadata"]["deletionTimestamp"].is_null());
        }
        Ok(())
    })
    .await?;
    assert!(!fleet.spoke.exists(&hook_job(&member.name)).await?);
    Ok(())
}

#[tokio::test]
async fn an_orphaning_delete_of_a_template_leaves_its_installations() -> Result<()> {
    let (fleet, (name, _)) = (fleet_with_collector().await?, new_addon());
    let (hub, member) = (&fleet.hub, fleet.join().await?);
    let spec = json!({"manifests": [settings(&member.name, "a", "")]});
    let template = with_spec(object("kubework.dev/v1alpha1", "TemplatedAddOn", "", &name), spec);
    hub.create(&template).await?;
    let addon = fleet.enable(&member, &name).await?;
    hub.wait_condition(&addon, "Available", "True").await?;

    fleet.delete_orphaning(&template).await?;
    for kept in [hub_wide(&name), addon, member.work(&format!("addon-{name}-deploy-0"))] {
        assert_eq!(hub.get(&kept).await?["metadata"]["deletionTimestamp"], Value::Null);
    }
    Ok(())
}

#[tokio::test]
async fn an_installation_keeps_the_defaults_of_an_owner_that_was_deleted_and_made_again()
-> Result<()> {
    let (fleet, (name, _)) = (fleet().await?, new_addon());
    let (hub, member) = (&fleet.hub, fleet.join().await?);
    let manifests = [settings(&member.name, "{{ values.name }}", ""), hook_pod(&member.name)];
    let spec = json!({"manifests": manifests, "values": {"name": "plain"}});
    hub.create(&with_spec(object("kubework.dev/v1alpha1", "TemplatedAddOn", "", &name), spec))
        .await?;
    let variables = json!({"customizedVariables": [{"name": "name", "value": "configured"}]});
    hub.create(&with_spec(object(V1BETA1, "AddOnDeploymentConfig", "default", &name), variables))
        .await?;
    let owner = hub.wait_exists(&hub_wide(&name)).await?;
    let default = json!({"group": "addon.open-cluster-management.io", "resource": "addondeploymentconfigs", "namespace": "default", "name": name});
    hub.patch(&owner, json!({"spec": {"defaultConfigs": [default]}})).await?;
    let addon = fleet.enable(&member, &name).await?;
    let configured = fleet.spoke.wait_exists(&settings(&member.name, "configured", "")).await?;

    // This hub has no collector, so the test plays a slow one.
    hub.delete(&owner).await?;
    hub.wait_for(&owner, "be made again", |new| new["metadata"]["uid"] != owner["metadata"]["uid"])
        .await?;
    hub.delete(&addon).await?;
    fleet.spoke.wait_exists(&hook_pod(&member.name)).await?;
    consistently(Duration::from_secs(1), "the object to outlast the hook", || async {
        fleet.spoke.get(&configured).await.map(drop)
    })
    .await
}

/// A templated add-on's manager has only the rights that the chart gives it.
#[tokio::test]
async fn the_charts_rights_suffice_to_orphan_a_hosted_work() -> Result<()> {
    let (fleet, (name, _)) = (fleet_with_collector().await?, new_addon());
    let (hub, member, host) = (&fleet.hub, fleet.join().await?, fleet.join().await?);
    let hosted = annotated(settings(&member.name, "agent", ""), names::HOSTED_LOCATION, "hosting");
    let spec = json!({"manifests": [hosted, settings(&member.name, "rights", "")]});
    hub.create(&with_spec(object("kubework.dev/v1alpha1", "TemplatedAddOn", "", &name), spec))
        .await?;
    let addon = with_spec(installation(&member.name, &name), json!({}));
    hub.apply(&annotated(addon.clone(), names::HOSTING_CLUSTER, &host.name)).await?;
    hub.wait_condition(&addon, "Available", "True").await?;

    fleet.delete_orphaning(&addon).await?;
    let work =
        hub.get(&host.work(&format!("addon-{name}-deploy-hosting-{}-0", member.name))).await?;
    assert_eq!(work["metadata"]["annotations"]["kubework.dev/orphaned"], "true");
    assert_eq!(work["metadata"]["deletionTimestamp"], Value::Null);
    Ok(())
}
