//! The rules that depend on who is asking.

use kubework_api::names::WORK_FINALIZER;
use kubework_rules::admission::CLUSTER_ACCOUNT;

use super::*;

fn rule(verbs: &[&str], resources: &[&str], names: &[&str]) -> Value {
    json!([{"apiGroups": ["work.open-cluster-management.io"], "verbs": verbs,
            "resources": resources, "resourceNames": names}])
}

fn executor(name: &str) -> Value {
    json!({"executor": {"subject": {"serviceAccount": {"namespace": "shop", "name": name}}}})
}

impl Hub {
    async fn allow_writing(&self, user: &str) -> Result<()> {
        let rule =
            rule(&["get", "create", "patch"], &["manifestworks", "manifestworks/status"], &[]);
        self.plane.hub.grant(user, &self.cluster, rule).await.map(drop)
    }

    async fn allow_executing(&self, user: &str, account: &str) -> Result<()> {
        let rule = rule(&["execute-as"], &["manifestworks"], &[account]);
        self.plane.hub.grant(user, &self.cluster, rule).await.map(drop)
    }
}

#[tokio::test]
async fn setting_an_executor_takes_the_right_to_execute_as_it() -> Result<()> {
    let hub = Hub::start(&["--enforce=warn"]).await?;
    hub.allow_writing("alice").await?;
    hub.allow_writing("bob").await?;
    let apply_as = |user, work: &Value| hub.apply(work).args(["--as", user]);
    let mut work = hub.work(executor("deployer"));

    let printed = apply_as("alice", &work).fails().await?;
    let expected = "spec.executor: alice may not execute as system:serviceaccount:shop:deployer";
    assert!(printed.contains(expected), "{printed}");
    hub.allow_executing("alice", "system:serviceaccount:shop:deployer").await?;
    apply_as("alice", &work).succeeds().await?;

    work["spec"]["deleteOption"] = orphaning("configmaps");
    apply_as("bob", &work).succeeds().await?;
    let printed = apply_as("alice", &hub.work(executor("admin"))).fails().await?;
    assert!(printed.contains("[executor-forbidden]"), "{printed}");

    // The caller's groups count too.
    let privileged = apply_as("bob", &hub.work(executor("admin"))).arg("--as-group=system:masters");
    privileged.succeeds().await.map(drop)
}

#[tokio::test]
async fn under_its_gate_no_executor_means_the_agents_account() -> Result<()> {
    let hub = Hub::start(&["--feature-gates=NilExecutorValidating=true"]).await?;
    hub.allow_writing("alice").await?;
    let apply = || hub.apply(&hub.work(json!({}))).arg("--as=alice");
    assert!(apply().fails().await?.contains("[executor-forbidden]"));
    hub.allow_executing("alice", "system:serviceaccount::klusterlet-work-sa").await?;
    apply().succeeds().await.map(drop)
}

#[tokio::test]
async fn a_failed_access_review_denies_with_its_cause() -> Result<()> {
    let plane = plane().await?;
    let cluster = plane.hub.namespace("cluster").await?;
    let powerless = plane.hub.user_kubeconfig("powerless", &[])?;
    let webhook = plane.webhook().only_namespace(&cluster).kubeconfig(powerless).start().await?;
    let hub = Hub { plane, cluster, webhook };

    let printed = hub.apply(&hub.work(executor("deployer"))).fails().await?;
    assert!(
        printed.contains(r#""powerless" cannot create resource "subjectaccessreviews""#),
        "{printed}"
    );
    assert!(printed.contains("[executor-review-failed]"), "{printed}");
    hub.apply(&hub.work(json!({}))).succeeds().await.map(drop)
}

#[tokio::test]
async fn a_cluster_changes_only_status_and_its_finalizer() -> Result<()> {
    let hub = Hub::unregistered(&["--enforce=warn"]).await?;
    // Stored without its defaults, which the agent's patch must not bring in.
    hub.plane.hub.create(&hub.work(feedback(".status.replicas"))).await?;
    hub.webhook.register(&hub.plane.hub).await?;
    hub.allow_writing(&format!("system:serviceaccount:{}:{CLUSTER_ACCOUNT}", hub.cluster)).await?;
    hub.allow_writing("klusterlet").await?;
    let group = format!("system:open-cluster-management:{}", hub.cluster);

    for identity in [
        hub.plane.hub.service_account_kubeconfig(&hub.cluster, CLUSTER_ACCOUNT).await?,
        hub.plane.hub.user_kubeconfig("klusterlet", &[&group])?,
    ] {
        let patch = |patch: Value| {
            let kubectl = hub.kubectl("patch manifestwork app --type=merge -p");
            kubectl.arg(patch.to_string()).kubeconfig(&identity)
        };
        patch(json!({"metadata": {"finalizers": [WORK_FINALIZER]}})).succeeds().await?;
        patch(json!({"status": {"conditions": []}})).arg("--subresource=status").succeeds().await?;
        for forbidden in [
            json!({"spec": {"deleteOption": {"propagationPolicy": "Orphan"}}}),
            json!({"metadata": {"annotations": {"kubework.dev/suspend": "true"}}}),
            json!({"metadata": {"finalizers": [WORK_FINALIZER, "example.com/hold"]}}),
        ] {
            let printed = patch(forbidden).fails().await?;
            assert!(printed.contains("[cluster-write]"), "{printed}");
        }
        patch(json!({"metadata": {"finalizers": null}})).succeeds().await?;
    }
    Ok(())
}
