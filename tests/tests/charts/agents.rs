//! The agent's chart in its other shapes.

use std::time::Duration;

use anyhow::{Result, ensure};
use kubework_tests::broker::Broker;
use kubework_tests::kubelet::Pod;
use kubework_tests::programs::HELM_4;
use kubework_tests::{consistently, eventually, object, work};
use serde_json::json;

use crate::install::{Member, assert_nothing_forbidden, crd, installed};

const VERBS: [&str; 7] = ["get", "list", "watch", "create", "update", "patch", "delete"];

async fn wait_leading(pod: &Pod) -> Result<()> {
    eventually("it to lead", || async {
        ensure!(pod.metrics().await?.contains("kubework_leader 1"), "{}", pod.log());
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_standby_takes_over_from_a_frozen_leader_which_then_exits() -> Result<()> {
    let installed = installed().await?;
    let plane = &installed.plane;
    let member = Member::add(&plane.hub, &plane.sandbox).await?;
    let timing = "--set=replicas=2,extraArgs={--leader-election-lease-duration=14s,\
                  --leader-election-renew-deadline=12s,--leader-election-retry-period=500ms}";
    member.release(&plane.spoke, &HELM_4, &[timing]).await?;
    let first = member.run_agent(&plane.spoke).await?;
    wait_leading(&first).await?;
    let second = member.run_agent(&plane.spoke).await?;
    second.wait_for_log("standing by").await?;
    let (earlier, applied) = member.deliver(plane).await?;
    let standby = second.metrics().await?;
    assert!(standby.contains("kubework_leader 0") && !standby.contains("PATCH"), "{standby}");

    let logged = second.log();
    consistently(Duration::from_secs(2), "a quiet log across renewals", || async {
        ensure!(second.log() == logged, "{}", second.log());
        Ok(())
    })
    .await?;

    first.signal("STOP")?;
    member.deliver(plane).await?;
    wait_leading(&second).await?;
    first.signal("CONT")?;
    assert!(!first.wait().await?.success());
    assert!(first.log().contains("lost the Lease"), "{}", first.log());

    plane.hub.delete(&earlier).await?;
    plane.spoke.wait_gone(&applied).await?;
    assert_nothing_forbidden(&second);
    Ok(())
}

#[tokio::test]
async fn narrowed_rules_bound_the_works_and_a_new_hub_token_needs_no_restart() -> Result<()> {
    let installed = installed().await?;
    let plane = &installed.plane;
    let mut member = Member::add(&plane.hub, &plane.sandbox).await?;
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": VERBS}]);
    let narrowed = format!("--set-json=rbac.rules={rules}");
    let notes = member.release(&plane.spoke, &HELM_4, &[&narrowed]).await?;
    assert!(!notes.contains("cluster-admin"), "{notes}");
    let agent = member.run_agent(&plane.spoke).await?;
    let (sent, applied) = member.deliver(plane).await?;
    assert_nothing_forbidden(&agent);

    let secret = object("v1", "Secret", "default", &member.name);
    let refused = plane.hub.create(&work(&member.name, "refused", [secret])).await?;
    let refused = plane.hub.wait_condition(&refused, "Applied", "False").await?;
    assert!(refused["status"].to_string().contains("forbidden"), "{refused}");

    // Deleting the account revokes its tokens.
    plane.hub.delete(&object("v1", "ServiceAccount", &member.name, "kubework-agent")).await?;
    let renewed = plane.hub.kubectl(["work", "cluster", "add", &member.name]).succeeds().await?;
    member.hub_kubeconfig = plane.sandbox.file("hub.kubeconfig", renewed)?;
    member.release(&plane.spoke, &HELM_4, &[&narrowed]).await?;
    plane.spoke.sync_volumes(&agent).await?;
    agent.wait_for_log("reloaded the credentials").await?;
    plane.hub.delete(&sent).await?;
    plane.hub.wait_gone(&sent).await?;
    assert!(!plane.spoke.exists(&applied).await?);
    Ok(())
}

#[tokio::test]
async fn narrowed_rules_with_executors_are_enough_for_a_work_that_names_one() -> Result<()> {
    let installed = installed().await?;
    let plane = &installed.plane;
    let member = Member::add(&plane.hub, &plane.sandbox).await?;
    let rules = json!([{"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["roles"], "verbs": VERBS}]);
    let narrowed = format!("--set-json=rbac.rules={rules}");
    member.release(&plane.spoke, &HELM_4, &[&narrowed, "--set=rbac.executors=true"]).await?;
    let agent = member.run_agent(&plane.spoke).await?;

    let namespace = &member.name;
    plane
        .spoke
        .grant(&format!("system:serviceaccount:{namespace}:deployer"), namespace, rules)
        .await?;
    let role = object("rbac.authorization.k8s.io/v1", "Role", namespace, "delivered");
    let mut sent = work(namespace, "app", [role]);
    sent["spec"]["executor"] =
        json!({"subject": {"serviceAccount": {"namespace": namespace, "name": "deployer"}}});
    plane.hub.create(&sent).await?;
    plane.hub.wait_condition(&sent, "Applied", "True").await?;
    assert_nothing_forbidden(&agent);
    let metrics = agent.metrics().await?;
    assert!(!metrics.contains(r#"code="403""#), "{metrics}");
    Ok(())
}

#[tokio::test]
async fn a_hosted_agent_keeps_its_lease_at_home_and_its_works_on_the_spoke() -> Result<()> {
    let installed = installed().await?;
    let plane = &installed.plane;
    let (host, member) = (&plane.hub, Member::add(&plane.hub, &plane.sandbox).await?);
    // Some release must have given the spoke its CRD.
    Member::add(host, &plane.sandbox).await?.release(&plane.spoke, &HELM_4, &[]).await?;
    let spoke = format!("--set-file=hosted.kubeconfig={}", plane.spoke.kubeconfig().display());
    member.release(host, &HELM_4, &["--set=hosted.enabled=true", &spoke]).await?;
    let agent = member.run_agent(host).await?;

    let (_, applied) = member.deliver(plane).await?;
    assert!(!host.exists(&applied).await? && !host.exists(&crd("appliedmanifestworks")).await?);
    let lease = object("coordination.k8s.io/v1", "Lease", &member.name, "work-agent-lock");
    assert_eq!(host.get(&lease).await?["spec"]["holderIdentity"], agent.name());
    assert_nothing_forbidden(&agent);
    Ok(())
}

#[tokio::test]
async fn the_agent_runs_with_the_command_and_probes_of_open_cluster_management() -> Result<()> {
    let installed = installed().await?;
    let plane = &installed.plane;
    let member = Member::add(&plane.hub, &plane.sandbox).await?;
    member.release(&plane.spoke, &HELM_4, &[]).await?;

    let deployment = object("apps/v1", "Deployment", &member.name, "work-agent");
    let mut deployment = plane.spoke.get(&deployment).await?;
    let container = &mut deployment["spec"]["template"]["spec"]["containers"][0];
    container["command"].take();
    // --listen names the default, so that the stand-in can move it to a free port.
    let line = format!(
        "/work agent --spoke-cluster-name={} --workload-source-driver=kube --agent-id=a1 \
         --workload-source-config=/etc/kubework/hub/kubeconfig --status-sync-interval=60s \
         --terminate-on-files=/etc/kubework/hub/kubeconfig --feature-gates=ExecutorValidatingCaches=true \
         --kube-api-qps=50 --kube-api-burst=100 --hub-kube-api-qps=50 --hub-kube-api-burst=100 \
         --appliedmanifestwork-eviction-grace-period=1h0m0s --tls-min-version=VersionTLS12 \
         --tls-cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256 --listen=:8443",
        member.name
    );
    container["args"] = line.split_whitespace().collect();
    container["env"] = json!([container["env"][0]]);
    for probe in ["livenessProbe", "readinessProbe"] {
        container[probe] =
            json!({"httpGet": {"path": "/healthz", "scheme": "HTTPS", "port": 8443}});
    }
    plane.spoke.replace(&deployment).await?;
    let agent = member.run_agent(&plane.spoke).await?;
    member.deliver(plane).await?;

    let secret = object("v1", "Secret", &member.name, "work-agent-hub");
    let edited = std::fs::read_to_string(&member.hub_kubeconfig)? + "\n";
    plane.spoke.patch(&secret, json!({"stringData": {"kubeconfig": edited}})).await?;
    plane.spoke.sync_volumes(&agent).await?;
    assert!(agent.wait().await?.success());
    Ok(())
}

#[tokio::test]
async fn the_agent_takes_its_works_from_a_broker() -> Result<()> {
    let installed = installed().await?;
    let plane = &installed.plane;
    let member = Member::add(&plane.hub, &plane.sandbox).await?;
    let broker = Broker::start(plane, &member.name).await?;
    let config = format!("--set-file=hub.grpcConfig={}", broker.config().display());
    let values = ["--set=hub.driver=grpc,hub.clientId=mine,maxJsonRawLength=1048576", &config];
    member.release(&plane.spoke, &HELM_4, &values).await?;
    let agent = member.run_agent(&plane.spoke).await?;
    let (work, applied) = member.deliver(plane).await?;
    plane.hub.delete(&work).await?;
    plane.spoke.wait_gone(&applied).await?;
    assert_eq!(broker.published()[0].source, "mine");
    assert_nothing_forbidden(&agent);
    Ok(())
}
