use std::fs;

use anyhow::Result;
use kubework_api::addon::conversion::V1BETA1;
use kubework_tests::{Port, Process, example, object, repository};
use serde_json::{Value, json};

use crate::fleet::*;

#[test]
fn the_example_is_short() -> Result<()> {
    assert!(
        fs::read_to_string(repository().join("agent-core/addon/examples/hello.rs"))?
            .lines()
            .count()
            < 80
    );
    Ok(())
}

/// The RBAC rules that the crate's guide gives an add-on's manager.
fn documented_rules() -> Result<Value> {
    let page = fs::read_to_string(repository().join("agent-core/addon/src/guide.md"))?;
    let rules = page.split("```yaml\nrules:\n").nth(1).unwrap().split("```").next().unwrap();
    Ok(serde_saphyr::from_str(rules)?)
}

#[tokio::test]
async fn the_example_goes_from_enabled_to_available_through_a_config_change_to_removed()
-> Result<()> {
    let fleet = fleet().await?;
    let (hub, spoke, member, port) =
        (&fleet.hub, &fleet.spoke, fleet.join().await?, Port::reserve()?);
    hub.grant("hello-manager", "", documented_rules()?).await?;
    let mut command = fleet.sandbox.command(example("hello")?);
    command
        .arg("--kubeconfig")
        .arg(hub.user_kubeconfig("hello-manager", &[])?)
        .arg(format!("--listen={}", port.address()));
    let manager = Process::spawn(&fleet.sandbox, "the example", command)?;

    hub.patch(&member.record, labels(json!({"hello": "true"}))).await?;
    let (addon, page) =
        (installation(&member.name, "hello"), object("v1", "ConfigMap", "hello", "hello"));
    assert_eq!(
        spoke.wait_exists(&page).await?["data"]["index.html"],
        format!("Hello from {}", member.name)
    );
    set_ready_replicas(spoke, "hello", "hello", 0).await?;
    let why = wait_reason(hub, &addon, "Available", "ProbeUnavailable").await?;
    assert_eq!(why, "deployments.apps hello/hello has 0 of 1 pods ready");
    set_ready_replicas(spoke, "hello", "hello", 1).await?;
    hub.wait_condition(&addon, "Available", "True").await?;

    let default = json!({"group": "addon.open-cluster-management.io", "resource": "addondeploymentconfigs", "namespace": "default", "name": "hello"});
    hub.patch(&hub_wide("hello"), json!({"spec": {"defaultConfigs": [default]}})).await?;
    assert!(
        wait_reason(hub, &addon, "ManifestApplied", "ManifestWorkApplyFailed")
            .await?
            .ends_with("/default/hello does not exist")
    );
    let mut hashes = Vec::new();
    for greeting in ["Hej", "Hallo"] {
        let spec = json!({"customizedVariables": [{"name": "greeting", "value": greeting}]});
        hub.apply(&with_spec(object(V1BETA1, "AddOnDeploymentConfig", "default", "hello"), spec))
            .await?;
        spoke
            .wait_for(&page, greeting, |page| {
                page["data"]["index.html"] == format!("{greeting} from {}", member.name)
            })
            .await?;
        let work = hub.get(&member.work("addon-hello-deploy-0")).await?;
        let annotation: Value =
            work["metadata"]["annotations"]["open-cluster-management.io/config-spec-hash"]
                .as_str()
                .unwrap()
                .parse()?;
        let hash =
            annotation["addondeploymentconfigs.addon.open-cluster-management.io/default/hello"]
                .clone();
        hub.wait_for(&addon, "the applied hash", |a| {
            a["status"]["configReferences"][0]["lastAppliedConfig"]["specHash"] == hash
        })
        .await?;
        hub.wait_for(&hub_wide("hello"), "the hash", |a| {
            a["status"]["defaultConfigReferences"][0]["desiredConfig"]["specHash"] == hash
        })
        .await?;
        hashes.push(hash);
    }
    assert!(hashes[0].is_string() && hashes[0] != hashes[1]);

    hub.patch(&member.record, labels(json!({"hello": null}))).await?;
    hub.wait_gone(&addon).await?;
    spoke.wait_gone(&page).await?;
    assert!(manager.stop().await?.success() && !manager.log().contains("forbidden"));
    Ok(())
}
