use std::time::Duration;

use anyhow::Result;
use kubework_addon::{Health, LeaseRenewer, Options, ProbeField};
use kubework_api::ResourceIdentifier;
use kubework_api::addon::names;
use serde_json::json;

use crate::fleet::*;

#[tokio::test]
async fn a_lease_that_is_renewed_on_the_spoke_makes_the_add_on_available() -> Result<()> {
    let (fleet, (name, _)) = (fleet().await?, new_addon());
    let (hub, member) = (&fleet.hub, fleet.join().await?);
    fleet
        .manage(Options::new(&name), |target| {
            Ok(vec![settings(&target.install_namespace, "a", "")])
        })
        .await?;
    let addon = with_spec(installation(&member.name, &name), json!({}));
    hub.create(&annotated(addon.clone(), names::INSTALL_NAMESPACE, &member.name)).await?;
    wait_reason(hub, &addon, "Available", "ManagedClusterAddOnLeaseNotFound").await?;

    let renewer =
        LeaseRenewer::new(fleet.spoke.client()?, &member.name, &name).every(Duration::from_secs(1));
    tokio::select! {
        available = wait_reason(hub, &addon, "Available", "ManagedClusterAddOnLeaseUpdated") => available?,
        never = renewer.run(async || true) => match never {},
    };
    wait_reason(hub, &addon, "Available", "ManagedClusterAddOnLeaseUpdateStopped").await?;
    assert_eq!(hub.get(&addon).await?["status"]["healthCheck"]["mode"], "Lease");

    // A heartbeat judges no Lease, and when it stops nothing is known.
    let condition = |type_, status, reason| json!({"type": type_, "status": status, "reason": reason, "message": "", "lastTransitionTime": "2030-01-01T00:00:00Z"});
    let available = |status| condition("ManagedClusterConditionAvailable", status, "Heartbeat");
    hub.patch_status(
        &member.record,
        json!({"version": {"kubernetes": "v1"}, "conditions": [available("Unknown")]}),
    )
    .await?;
    wait_reason(hub, &addon, "Available", "Heartbeat").await?;
    hub.patch_status(&member.record, json!({"conditions": [available("True")]})).await?;
    wait_reason(hub, &addon, "Available", "ManagedClusterAddOnLeaseUpdateStopped").await?;

    // A cluster that has a registration agent gets no second judge.
    let reader = hub.get(&member.work(&format!("addon-{name}-lease"))).await?;
    hub.patch_status(&member.record, json!({"conditions": [available("True"), condition("ManagedClusterJoined", "True", "Joined")]})).await?;
    hub.wait_gone(&reader).await
}

#[tokio::test]
async fn a_probe_judges_the_fields_that_it_asked_for() -> Result<()> {
    let (fleet, (name, options)) = (fleet().await?, new_addon());
    let (hub, member) = (&fleet.hub, fleet.join().await?);
    let field = ProbeField::paths(
        ResourceIdentifier::new("", "configmaps", "*", "state"),
        &[("state", ".metadata.labels.state")],
    );
    let health = Health::probe([field], |results| {
        match results[0].value("state").unwrap().to_string().as_str() {
            "good" => Ok(()),
            other => Err(format!("it is {other}")),
        }
    });
    fleet
        .manage(Options { health, ..options }, |target| {
            Ok(vec![settings(target.cluster_name(), "state", "")])
        })
        .await?;
    let addon = fleet.enable(&member, &name).await?;
    wait_reason(hub, &addon, "Available", "NoProbeResult").await?;

    let state = settings(&member.name, "state", "");
    fleet.spoke.patch(&state, labels(json!({"state": "poor"}))).await?;
    assert_eq!(wait_reason(hub, &addon, "Available", "ProbeUnavailable").await?, "it is poor");
    fleet.spoke.patch(&state, labels(json!({"state": "good"}))).await?;
    wait_reason(hub, &addon, "Available", "ProbeAvailable").await.map(drop)
}
