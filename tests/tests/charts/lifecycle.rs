//! The main job through both charts, from install to uninstall.

use anyhow::Result;
use kubework_tests::programs::{HELM_3, HELM_4, Program};
use kubework_tests::{ControlPlane, crd_under_test, object, work};
use serde_json::{Value, json};

use crate::install::{HUB_NAMESPACE, Hub, Member, assert_nothing_forbidden, bare_plane, crd};

const CLEAN_UP: &str = "--set=featureGates.CleanUpCompletedManifestWork=true";

#[tokio::test]
async fn helm_4_installs_upgrades_and_uninstalls_on_bare_clusters() -> Result<()> {
    let plane = bare_plane().await?;
    let mut hub = Hub::install(&plane.hub, &HELM_4, &[]).await?;
    let member = Member::add(&plane.hub, &plane.sandbox).await?;
    let notes = member.release(&plane.spoke, &HELM_4, &[]).await?;
    assert!(notes.contains("THE RIGHTS OF cluster-admin"), "{notes}");
    let agent = member.run_agent(&plane.spoke).await?;
    main_job(&plane, &member).await?;

    let secret = object("v1", "Secret", HUB_NAMESPACE, "work-webhook-certificates");
    let certificates = plane.hub.get(&secret).await?["data"].take();
    hub.upgrade(&plane.hub, &HELM_4, &[CLEAN_UP, "--set=commonLabels.team=a"]).await?;
    assert_eq!(plane.hub.get(&secret).await?["data"], certificates);
    assert_eq!(plane.hub.get(&crd("manifestworks")).await?["metadata"]["labels"]["team"], "a");
    let controllers = plane.hub.run_pod(HUB_NAMESPACE, "work-controllers").await?;
    a_complete_work_is_cleaned_up(&plane, &member).await?;

    let delivered = member.deliver(&plane).await?;
    hub.pods.iter().chain([&agent, &controllers]).for_each(assert_nothing_forbidden);
    assert!(agent.stop().await?.success());
    uninstalling_deletes_nothing(&plane, &HELM_4, &member, &delivered).await?;

    // A new release takes the kept CRD and the records over.
    member.release(&plane.spoke, &HELM_4, &["--set=commonLabels.team=b"]).await?;
    let kept = plane.spoke.get(&crd("appliedmanifestworks")).await?;
    assert_eq!(kept["metadata"]["labels"]["team"], "b");
    let _agent = member.run_agent(&plane.spoke).await?;
    plane.hub.delete(&delivered.0).await?;
    plane.spoke.wait_gone(&delivered.1).await
}

#[tokio::test]
async fn helm_3_does_the_same_beside_crds_that_are_already_there() -> Result<()> {
    let plane = bare_plane().await?;
    plane.hub.install_crd(&crd_under_test(kubework_api::crd::manifest_work())?).await?;
    plane.spoke.install_crd(&crd_under_test(kubework_api::crd::applied_manifest_work())?).await?;
    let (works, records) = (crd("manifestworks"), crd("appliedmanifestworks"));
    let crds = || async { tokio::try_join!(plane.hub.get(&works), plane.spoke.get(&records)) };
    let theirs = crds().await?;

    let mut hub = Hub::install(&plane.hub, &HELM_3, &[]).await?;
    let member = Member::add(&plane.hub, &plane.sandbox).await?;
    member.release(&plane.spoke, &HELM_3, &[]).await?;
    let agent = member.run_agent(&plane.spoke).await?;
    main_job(&plane, &member).await?;

    hub.upgrade(&plane.hub, &HELM_3, &["--set=log.format=json"]).await?;
    let first_line = hub.pods[0].log().lines().next().map(serde_json::from_str::<Value>);
    assert_eq!(first_line.unwrap()?["message"], "starting");
    member.release(&plane.spoke, &HELM_3, &["--set=statusSyncInterval=30s"]).await?;
    let upgraded = member.run_agent(&plane.spoke).await?;
    assert!(agent.stop().await?.success());
    let delivered = member.deliver(&plane).await?;

    assert!(upgraded.stop().await?.success());
    uninstalling_deletes_nothing(&plane, &HELM_3, &member, &delivered).await?;
    assert_eq!(crds().await?, theirs);
    Ok(())
}

/// A work arrives, reports, has a hand edit repaired, and leaves nothing behind.
async fn main_job(plane: &ControlPlane, member: &Member) -> Result<()> {
    let ControlPlane { hub, spoke, .. } = plane;
    let mut settings = object("v1", "ConfigMap", "default", "settings");
    settings["data"] = json!({"colour": "blue"});
    let mut sent = work(&member.name, "app", [settings.clone()]);
    // With no type, so that only the mutating webhook makes this valid.
    sent["spec"]["manifestConfigs"] = json!([{
        "resourceIdentifier": {"resource": "configmaps", "namespace": "default", "name": "settings"},
        "feedbackRules": [{"jsonPaths": [{"name": "colour", "path": ".data.colour"}]}],
    }]);
    hub.create(&sent).await?;
    let feedback = "/status/resourceStatus/manifests/0/statusFeedback/values/0/fieldValue/string";
    hub.wait_for(&sent, "feedback", |live| live.pointer(feedback) == Some(&json!("blue"))).await?;

    spoke.patch(&settings, json!({"data": {"colour": "red"}})).await?;
    spoke.wait_for(&settings, "be repaired", |live| live["data"]["colour"] == "blue").await?;

    hub.delete(&sent).await?;
    hub.wait_gone(&sent).await?;
    assert!(!spoke.exists(&settings).await?);
    Ok(())
}

async fn a_complete_work_is_cleaned_up(plane: &ControlPlane, member: &Member) -> Result<()> {
    let mut sent = work(&member.name, "once", [object("v1", "ConfigMap", "default", "once")]);
    sent["spec"]["deleteOption"] = json!({"ttlSecondsAfterFinished": 0});
    sent["spec"]["manifestConfigs"] = json!([{
        "resourceIdentifier": {"resource": "configmaps", "namespace": "default", "name": "once"},
        "conditionRules": [{"condition": "Complete", "type": "CEL", "celExpressions": ["true"]}],
    }]);
    plane.hub.create(&sent).await?;
    plane.hub.wait_gone(&sent).await
}

async fn uninstalling_deletes_nothing(
    plane: &ControlPlane,
    helm: &Program,
    member: &Member,
    (sent, applied): &(Value, Value),
) -> Result<()> {
    plane.spoke.helm(helm, ["uninstall", "work-agent", "-n", &member.name]).succeeds().await?;
    plane.hub.helm(helm, ["uninstall", "work-hub", "-n", HUB_NAMESPACE]).succeeds().await?;

    // The garbage collector would take the object if its record, or the record's CRD, were going.
    let owner = &applied["metadata"]["ownerReferences"][0];
    let record = json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "metadata": {"name": owner["name"]},
    });
    let on_spoke =
        [applied, &record, &crd("appliedmanifestworks")].map(|it| (&plane.spoke, it.clone()));
    let on_hub = [sent, &crd("manifestworks")].map(|it| (&plane.hub, it.clone()));
    for (cluster, kept) in on_spoke.into_iter().chain(on_hub) {
        assert_eq!(cluster.get(&kept).await?["metadata"]["deletionTimestamp"], Value::Null);
    }
    for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
        let configuration = object("admissionregistration.k8s.io/v1", kind, "", "kubework");
        assert!(!plane.hub.exists(&configuration).await?);
    }
    Ok(())
}
