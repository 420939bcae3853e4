//! Why a pod fails, as the hub tells it.

use anyhow::Result;
use kubework_tests::condition;
use kubework_tests::nodes::Nodes;
use serde_json::json;

use crate::workloads::{deployment, plugin, work};

pub async fn each_cause_reaches_the_hub(nodes: &Nodes) -> Result<()> {
    let cases = [
        (
            "pull",
            "sleep 1d",
            json!({"image": "localhost:1/web:1"}),
            "cannot pull the image localhost:1/web:1",
        ),
        (
            "crash",
            "echo hunter; exit 7",
            json!({"terminationMessagePolicy": "FallbackToLogsOnError"}),
            "crashed with exit code 7",
        ),
        (
            "memory",
            "sleep 1; exec tail /dev/zero",
            json!({"resources": {"limits": {"memory": "32Mi"}}}),
            "container main was OOMKilled",
        ),
        (
            "variable",
            "sleep 1d",
            json!({"envFrom": [{"secretRef": {"name": "absent"}}]}),
            r#"secret "absent" not found"#,
        ),
        (
            "volume",
            "sleep 1d",
            json!({"volumeMounts": [{"name": "absent", "mountPath": "/absent"}]}),
            r#"configmap "absent" not found"#,
        ),
        (
            "size",
            "sleep 1d",
            json!({"resources": {"requests": {"cpu": "1000"}}}),
            "unschedulable: 0/1 nodes are available: 1 Insufficient cpu",
        ),
        (
            "readiness",
            "sleep 1d",
            json!({"readinessProbe": {"tcpSocket": {"port": 1}}}),
            "has not passed its readiness probe",
        ),
        (
            "startup",
            "sleep 1d",
            json!({"startupProbe": {"tcpSocket": {"port": 1}, "failureThreshold": 1, "periodSeconds": 1}}),
            "liveness or startup probe",
        ),
    ];
    for (name, script, fields, _) in &cases {
        let mut failing = deployment(nodes, name, script);
        let pod = &mut failing["spec"]["template"]["spec"];
        json_patch::merge(&mut pod["containers"][0], fields);
        pod["volumes"] = json!([{"name": "absent", "configMap": {"name": "absent", "optional": *name != "volume"}}]);
        plugin(nodes, &format!("create {name} -f - --label failing=yes"))
            .stdin(failing.to_string())
            .succeeds()
            .await?;
    }
    for (name, .., cause) in cases {
        let names_it =
            |message: &str| message.contains(&format!("pod {name}-")) && message.contains(cause);
        let told = nodes
            .hub
            .wait_for(&work(name), cause, |it| {
                condition(it, "Ready")["message"].as_str().is_some_and(names_it)
            })
            .await?;
        assert!(!told["status"].to_string().contains("hunter"), "{told}");
        eprintln!("{}", condition(&told, "Ready")["message"]);
    }
    plugin(nodes, "delete -l failing=yes").succeeds().await.map(drop)
}
