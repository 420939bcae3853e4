//! Add-ons that Open Cluster Management's AddOnTemplate defines.

use anyhow::Result;
use kubework_tests::{object, unique};
use rcgen::KeyPair;
use serde_json::{Value, json};

use crate::fleet::*;
use crate::registration::{OWN_SIGNER, request};

/// Defines the add-on, and enables it on a cluster.
async fn install(
    fleet: &Fleet,
    name: &str,
    cluster: &str,
    spec: Value,
    config: Option<&Value>,
) -> Result<Value> {
    let mut template = with_spec(
        object("addon.open-cluster-management.io/v1alpha1", "AddOnTemplate", "", name),
        spec,
    );
    template["spec"]["addonName"] = name.into();
    let defaults = Vec::from_iter(
        [&fleet.hub.create(&template).await?].into_iter().chain(config).map(reference_to),
    );
    fleet.hub.create(&with_spec(hub_wide(name), json!({"defaultConfigs": defaults}))).await?;
    fleet.hub.create(&with_spec(installation(cluster, name), json!({}))).await
}

#[tokio::test]
async fn its_config_is_applied_and_its_delete_option_is_kept() -> Result<()> {
    let (fleet, name) = (managing_fleet().await?, unique("declared"));
    let (hub, spoke, member) = (&fleet.hub, &fleet.spoke, fleet.join().await?);
    let (cluster, awkward) = (&member.name, "a\"}, {{CLUSTER_NAME}}");
    let mut spec = text_variable(awkward);
    spec["agentInstallNamespace"] = json!(cluster);
    spec["registries"] = json!([{"source": "example.com", "mirror": "mirror.test"}]);
    spec["nodePlacement"] = json!({"tolerations": [{"key": "infra", "operator": "Exists"}]});
    let config = hub.create(&deployment_config(cluster, "site", spec)).await?;
    let manifests = [
        settings("stated", "kept", "{{text}} on {{CLUSTER_NAME}}"),
        deployment("stated", "agent", "example.com/agent:1"),
    ];
    let rule = json!({"resource": "configmaps", "namespace": "stated", "name": "kept"});
    let keeps = json!({"propagationPolicy": "SelectivelyOrphan", "selectivelyOrphans": {"orphaningRules": [rule]}});
    let spec = json!({"agentSpec": {"workload": {"manifests": manifests}, "deleteOption": keeps}});
    let addon = install(&fleet, &name, cluster, spec, Some(&config)).await?;

    set_ready_replicas(spoke, cluster, "agent", 1).await?;
    fleet.plugin(&format!("rollout status --addon {name}")).succeeds().await?;
    assert_eq!(hub.get(&addon).await?["status"]["namespace"], *cluster);
    let kept = spoke.get(&settings(cluster, "kept", "")).await?;
    assert_eq!(kept["data"]["text"], format!("{awkward} on {cluster}"));
    let agent = spoke.get(&deployment(cluster, "agent", "")).await?;
    let pod = &agent["spec"]["template"]["spec"];
    assert_eq!(
        [&pod["containers"][0]["image"], &pod["tolerations"][0]["key"]],
        ["mirror.test/agent:1", "infra"]
    );
    assert_eq!(
        fleet.plugin(&format!("addon diff {name} --cluster {cluster}")).succeeds().await?,
        ""
    );

    fleet.plugin(&format!("addon disable {name} --cluster {cluster} --wait")).succeeds().await?;
    assert_eq!((spoke.exists(&agent).await?, spoke.exists(&kept).await?), (false, true));
    Ok(())
}

#[tokio::test]
async fn its_agent_gets_certificates_and_roles_which_go_with_it() -> Result<()> {
    let (fleet, name) = (managing_fleet().await?, unique("registering"));
    let (hub, cluster) = (&fleet.hub, &fleet.hub.namespace("registering").await?);
    hub.create(&managed_cluster(cluster)).await?;
    let (ca, mut secret) =
        (hub.authority().credentials(), object("v1", "Secret", HUB_NAMESPACE, &name));
    secret["stringData"] = json!({"tls.crt": ca.certificate, "tls.key": ca.key});
    hub.create(&secret).await?;
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"});
    let permissions = json!([
        {"type": "CurrentCluster", "currentCluster": {"clusterRoleName": "cluster-admin"}},
        {"type": "SingleNamespace", "singleNamespace": {"namespace": "default", "roleRef": role}},
    ]);
    let registration = json!([
        {"type": "KubeClient", "kubeClient": {"hubPermissions": permissions}},
        {"type": "CustomSigner", "customSigner": {"signerName": OWN_SIGNER, "signingCA": {"name": name, "namespace": HUB_NAMESPACE}}},
    ]);
    let spec = json!({"agentSpec": {"workload": {"manifests": [deployment("a", "agent", "agent:1")]}}, "registration": registration});
    let addon = install(&fleet, &name, cluster, spec, None).await?;
    let why =
        wait_reason(hub, &addon, "ClusterCertificateRotated", "UnsupportedByKubework").await?;
    assert!(why.contains("registration agent"), "{why}");
    let addon = hub.wait_condition(&addon, "RegistrationApplied", "True").await?;

    let asked = request(&fleet, &addon, cluster, OWN_SIGNER, &KeyPair::generate()?).await?;
    hub.wait_for(&asked, "a certificate", |it| it["status"]["certificate"].is_string()).await?;
    let bindings = [cluster, "default"].map(|namespace| {
        let binding = format!("kubework:addon:{name}:{cluster}:clusterrole:cluster-admin");
        object("rbac.authorization.k8s.io/v1", "RoleBinding", namespace, &binding)
    });
    for binding in &bindings {
        assert_eq!(
            hub.get(binding).await?["subjects"][0]["name"],
            addon["status"]["registrations"][0]["kubeClient"]["subject"]["groups"][0]
        );
    }

    // In the order of a garbage collector.
    for object in [&hub_wide(&name), &addon] {
        hub.delete(object).await?;
        hub.wait_gone(object).await?;
    }
    assert!(!hub.exists(&bindings[0]).await? && !hub.exists(&bindings[1]).await?);
    Ok(())
}
