//! The hub's controllers after etcd has gone back to a backup.

use anyhow::Result;
use kubework_tests::{eventually, object, unique, work};
use serde_json::{Value, json};

use crate::fleet::*;
use crate::templated::template;

#[tokio::test]
async fn add_ons_clean_up_and_certificates_go_on_without_a_restart() -> Result<()> {
    let (fleet, name) = (Box::pin(Fleet::start()).await?, unique("restored"));
    let (hub, cluster) = (&fleet.hub, fleet.hub.namespace("restored").await?);
    let saying =
        |text| with_spec(template(&name), json!({"manifests": [settings("a", "b", text)]}));
    let deployed = work(&cluster, &format!("addon-{name}-deploy-0"), []);
    let says = async |text: &str| {
        hub.wait_for(&deployed, text, |live| live["spec"].to_string().contains(text)).await
    };
    hub.create(&managed_cluster(&cluster)).await?;
    hub.apply(&saying("before")).await?;
    hub.create(&with_spec(installation(&cluster, &name), json!({}))).await?;
    says("before").await?;
    let backup = fleet.back_up()?;

    // Every watch gets further ahead of the backup than the restored hub will come.
    for count in 0..500 {
        hub.apply(&settings(&cluster, "filler", &count.to_string())).await?;
    }
    let configuration =
        object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "", "kubework");
    hub.patch(&configuration, labels(json!({"lost": ""}))).await?;
    hub.apply(&saying("lost")).await?;
    says("lost").await?;
    fleet.restore(&backup).await?;

    let restored = saying("restored");
    eventually("admission to answer", || hub.apply(&restored)).await?;
    says("restored").await?;

    let mut finished = work(&cluster, "finished", [settings("a", "c", "")]);
    finished["spec"]["deleteOption"] = json!({"ttlSecondsAfterFinished": 0});
    hub.create(&finished).await?;
    let complete = json!({"type": "Complete", "status": "True", "reason": "Done", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    hub.patch_status(&finished, json!({"conditions": [complete]})).await?;
    hub.wait_gone(&finished).await?;

    let bundle = "/webhooks/0/clientConfig/caBundle";
    hub.patch(&configuration, json!([{"op": "remove", "path": bundle}])).await?;
    hub.wait_for(&configuration, "be trusted again", |live: &Value| live.pointer(bundle).is_some())
        .await?;
    assert_eq!([fleet.webhook.exit_status()?, fleet.controllers.exit_status()?], [None, None]);
    Ok(())
}
