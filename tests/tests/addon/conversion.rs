use anyhow::Result;
use kubework_api::addon::conversion::V1ALPHA1;
use kubework_tests::object;
use kubework_tests::programs::{HELM_3, HELM_4};
use serde_json::json;

use crate::fleet::*;

/// The controllers' caches list `v1beta1`, which needs `/convert`, and their pod starts first.
#[tokio::test]
async fn the_hub_process_starts_is_elected_and_reconciles_behind_its_own_conversion() -> Result<()>
{
    let fleet = fleet().await?;
    let refusal = format!("{:#}", fleet.early_read.as_ref().unwrap_err());
    assert!(refusal.contains("conversion webhook"), "{refusal}");

    let lease = fleet
        .hub
        .wait_exists(&object("coordination.k8s.io/v1", "Lease", HUB_NAMESPACE, "work-webhook-lock"))
        .await?;
    assert_eq!(lease["spec"]["holderIdentity"], fleet.controllers.name());
    fleet.hub.create(&managed_cluster(EARLY)).await?;
    let spec = json!({"manifests": [settings("{{ addon.namespace }}", "a", "")]});
    fleet
        .hub
        .create(&with_spec(object("kubework.dev/v1alpha1", "TemplatedAddOn", "", EARLY), spec))
        .await?;
    let work =
        fleet.hub.wait_exists(&kubework_tests::work(EARLY, "addon-early-deploy-0", [])).await?;
    assert_eq!(work["spec"]["workload"]["manifests"][0]["metadata"]["namespace"], "chosen-early");
    Ok(())
}

#[tokio::test]
async fn a_field_that_only_the_old_version_has_survives_writes_in_the_new_one() -> Result<()> {
    let fleet = fleet().await?;
    let namespace = fleet.hub.namespace("versions").await?;
    let older = with_spec(object(V1ALPHA1, "ManagedClusterAddOn", &namespace, "legacy"), json!({}));
    fleet.hub.create(&older).await?;
    fleet.hub.patch_status(&older, json!({"addOnConfiguration": {"crName": "kept"}})).await?;

    let newer = installation(&namespace, "legacy");
    let registrations = json!([{"type": "kubeClient", "kubeClient": {"driver": "token"}}]);
    fleet.hub.patch_status(&newer, json!({"registrations": registrations})).await?;
    let read = fleet.hub.replace(&fleet.hub.get(&newer).await?).await?;
    assert_eq!(read["status"], json!({"registrations": registrations}));

    let stored = fleet.hub.get(&older).await?;
    let expected = json!({
        "addOnConfiguration": {"crName": "kept"},
        "kubeClientDriver": "token",
        "registrations": [{"signerName": "kubernetes.io/kube-apiserver-client"}],
    });
    assert_eq!((&stored["status"], stored["metadata"].get("annotations")), (&expected, None));
    Ok(())
}

#[tokio::test]
async fn the_chart_keeps_the_conversion_webhook_trusted() -> Result<()> {
    let fleet = fleet().await?;
    let line = "template a charts/work-hub -n b -s templates/addons-crds.yaml --set addons.enabled=true,certificates.source=cert-manager";
    let crds = fleet.hub.helm(&HELM_3, line.split(' ')).succeeds().await?;
    assert_eq!(crds.matches("cert-manager.io/inject-ca-from: b/work-webhook").count(), 2);

    // The CRDs outlive the switch, and so must the care of their caBundles.
    let line = "upgrade work-hub charts/work-hub -n kubework-hub --dry-run=server --set addons.enabled=false";
    let switched_off = fleet.hub.helm(&HELM_4, line.split(' ')).succeeds().await?;
    assert_eq!(switched_off.matches("--inject-ca-into=crd/").count(), 2);
    assert!(!switched_off.contains("- --addons"));
    let blind = fleet.hub.helm(&HELM_3, ["template", "a", "charts/work-hub"]).succeeds().await?;
    assert_eq!(blind.matches("--inject-ca-into=crd/").count(), 2);
    Ok(())
}

#[tokio::test]
async fn stored_add_ons_are_rewritten_so_that_the_collector_needs_no_webhook() -> Result<()> {
    let fleet = Box::pin(Fleet::start()).await?;
    let (hub, name) = (&fleet.hub, "managedclusteraddons.addon.open-cluster-management.io");
    let line = "template a charts/work-hub -s templates/addons-crds.yaml --set addons.enabled=true";
    let rendered: Vec<serde_json::Value> =
        serde_saphyr::from_multiple(&hub.helm(&HELM_3, line.split(' ')).succeeds().await?)?;
    let crd = rendered.iter().find(|it| it["metadata"]["name"] == name).unwrap();
    hub.patch(crd, json!({"spec": {"versions": crd["spec"]["versions"]}})).await?;
    fleet.controllers.stop().await?;
    let _controllers = hub.run_pod(HUB_NAMESPACE, "work-controllers").await?;
    hub.wait_for(crd, "one stored version", |it| {
        it["status"]["storedVersions"] == json!(["v1beta1"])
    })
    .await?;

    fleet.webhook.kill()?;
    hub.restart().await?;
    let list =
        || hub.list("addon.open-cluster-management.io/v1beta1", "ManagedClusterAddOn", EARLY);
    assert!(
        kubework_tests::eventually("a list with no webhook", list).await?[0]
            .to_string()
            .contains("chosen-early")
    );
    Ok(())
}

#[tokio::test]
async fn the_templates_crds_are_installed_even_when_the_others_are_not() -> Result<()> {
    let line = "template a charts/work-hub --set addons.enabled=true,crds.install=false";
    let objects = fleet().await?.hub.helm(&HELM_3, line.split(' ')).succeeds().await?;
    assert_eq!(objects.matches("kind: CustomResourceDefinition").count(), 2);
    assert!(objects.contains("name: templatedaddons.kubework.dev"));
    assert!(objects.contains("name: addonrevisions.kubework.dev"));
    Ok(())
}
