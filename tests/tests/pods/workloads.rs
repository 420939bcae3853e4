//! Works whose pods really run.

use anyhow::{Result, ensure};
use kubework_tests::nodes::{Node, Nodes};
use kubework_tests::{Tool, condition, eventually, object};
use serde_json::{Value, json};

pub fn plugin(nodes: &Nodes, line: &str) -> Tool {
    nodes.hub.kubectl(["work"]).args(line.split(' ')).args(["--cluster", "edge-1"])
}

pub fn work(name: &str) -> Value {
    object("work.open-cluster-management.io/v1", "ManifestWork", "edge-1", name)
}

/// One pod that runs a script in busybox.
pub fn deployment(nodes: &Nodes, name: &str, script: &str) -> Value {
    let (mut deployment, labels) =
        (object("apps/v1", "Deployment", "default", name), json!({"app": name}));
    let container = json!({"name": "main", "image": nodes.docker.workload_image(), "command": ["sh", "-c", script]});
    let pod = json!({"terminationGracePeriodSeconds": 0, "containers": [container]});
    deployment["spec"] = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    deployment
}

pub fn settings(version: &str) -> Value {
    let mut settings = object("v1", "ConfigMap", "default", "after-web");
    settings["data"] = json!({"version": version});
    settings
}

/// A web server that gives its version, unless that is `broken`.
pub fn shop(nodes: &Nodes, version: &str) -> String {
    let script = format!(
        "[ {version} != broken ] || exit 3; mkdir /www; echo {version} >/www/index.html; exec httpd -f -p 8080 -h /www"
    );
    let (mut web, mut service) =
        (deployment(nodes, "web", &script), object("v1", "Service", "default", "web"));
    web["spec"]["replicas"] = 2.into();
    web["spec"]["template"]["spec"]["containers"][0]["readinessProbe"] =
        json!({"httpGet": {"port": 8080}, "periodSeconds": 1});
    service["spec"] =
        json!({"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": 8080}]});
    json!([web, service, settings(version)]).to_string()
}

/// Waits until the shop's Service gives this version.
pub async fn serves(spoke: &Node, version: &str) -> Result<()> {
    let service = spoke.get(&object("v1", "Service", "default", "web")).await?;
    let request = format!(
        "busybox timeout 3 busybox wget -qO- http://{}",
        service["spec"]["clusterIP"].as_str().unwrap()
    );
    eventually("the web server to answer", async || {
        let answer = spoke.exec(&request).succeeds().await?;
        ensure!(answer.trim() == version, "{answer}");
        Ok(())
    })
    .await
}

pub async fn a_server_answers_and_a_failing_upgrade_stops_the_later_phase(
    nodes: &Nodes,
) -> Result<()> {
    let create = "create shop -f - --phase cm/after-web=1 --feedback deploy/web --wait=ready";
    plugin(nodes, create).stdin(shop(nodes, "one")).succeeds().await?;
    serves(&nodes.spoke, "one").await?;
    plugin(nodes, "wait shop --for=feedback=deploy/web:ReadyReplicas=2").succeeds().await?;

    plugin(nodes, "apply shop -f -").stdin(shop(nodes, "broken")).succeeds().await?;
    let cause = "container main crashed with exit code 3";
    nodes
        .hub
        .wait_for(&work("shop"), "the crash", |it| {
            condition(it, "Ready")["message"].to_string().contains(cause)
        })
        .await?;
    assert!(plugin(nodes, "describe shop").succeeds().await?.contains(cause));
    assert!(plugin(nodes, "wait shop --for=ready --timeout=0").fails().await?.contains(cause));
    assert_eq!(nodes.spoke.get(&settings("")).await?["data"]["version"], "one");
    serves(&nodes.spoke, "one").await?;

    plugin(nodes, "apply shop -f - --wait=ready").stdin(shop(nodes, "two")).succeeds().await?;
    serves(&nodes.spoke, "two").await
}

/// Where `KUBEWORK_APPS` has kube-prometheus. Its images cannot be pulled here.
pub async fn a_large_application_fits_the_default_pods(nodes: &Nodes) -> Result<()> {
    if std::env::var_os("KUBEWORK_APPS").is_some() {
        let apply = r#"gzip -dc "$KUBEWORK_APPS/kube-prometheus-0.18.0.yaml.gz" | kubectl work apply monitoring -f - --cluster edge-1"#;
        nodes.shell(apply)?.succeeds().await?;
        plugin(nodes, "wait monitoring").succeeds().await?;
        plugin(nodes, "delete monitoring").succeeds().await?;
    }
    for (node, namespace) in [(&nodes.hub, "kubework-hub"), (&nodes.spoke, "kubework-agent")] {
        for pod in node.list("v1", "Pod", namespace).await? {
            let status = &pod["status"]["containerStatuses"][0];
            assert_eq!(
                (&status["restartCount"], &status["ready"]),
                (&json!(0), &json!(true)),
                "{pod}"
            );
            let id = status["containerID"].as_str().unwrap().trim_start_matches("containerd://");
            let pid = format!(
                "$(ctr --namespace k8s.io tasks ls | grep {id} | tr -s ' ' | cut -d' ' -f2)"
            );
            let process = node
                .exec(&format!("cd /proc/{pid}; cat status; grep ' / ' mounts"))
                .succeeds()
                .await?;
            for sign in [
                "Uid:\t65532",
                "CapEff:\t0000000000000000",
                "NoNewPrivs:\t1",
                "Seccomp:\t2",
                " / overlay ro,",
            ] {
                assert!(process.contains(sign), "{sign}: {process}");
            }
            eprintln!(
                "{}: {:?}",
                pod["metadata"]["name"],
                process.lines().find(|line| line.starts_with("VmHWM"))
            );
        }
    }
    Ok(())
}
