//! A webhook's cost for each review, sent straight to it over TLS.

use anyhow::{Result, ensure};
use http::Request;
use http::header::CONTENT_TYPE;
use kube::Client;
use kubework_tests::{ControlPlane, Options, Port, Process, client_for};
use serde_json::{Value, json};

use crate::program::Program;
use crate::table::Column;
use crate::table::Measurement::{Bytes, Time};
use crate::usage;
use crate::workload::{self, CLUSTER, NAMESPACE};

pub async fn measure(program: &Program) -> Result<Column> {
    let plane = ControlPlane::start(Options::default()).await?;
    let (hub, sandbox) = (&plane.hub, &plane.sandbox);
    let (port, probes, metrics) = (Port::reserve()?, Port::reserve()?, Port::reserve()?);
    let certdir = sandbox.folder("certdir")?;
    hub.authority().server()?.write_to(&certdir)?;
    let mut command = program.command(sandbox)?;
    command.env("KUBECONFIG", hub.kubeconfig()).arg("--certdir").arg(certdir);
    command.args([
        format!("--port={port}"),
        format!("--health-probe-port={probes}"),
        format!("--metrics-port={metrics}"),
    ]);
    let webhook = Process::spawn(sandbox, &program.label, command)?;
    let client = client_for(&hub.kubeconfig_at(port.address())?).await?;

    let small = review(workload::work(NAMESPACE, "small"));
    let manifests =
        (0..750).map(|number| workload::config_map(NAMESPACE, &workload::name(number), 390));
    let large = review(kubework_tests::work(CLUSTER, "large", manifests));
    webhook.wait_until("the webhook to allow a work", || send(&client, "validate", &small)).await?;

    let mut column = Column::default();
    for route in ["validate", "mutate"] {
        // Not every webhook has a mutating route.
        if send(&client, route, &small).await.is_err() {
            continue;
        }
        for (name, review, count) in
            [("2 KB work", &small, 10_000), ("380 KB work (750 manifests)", &large, 200)]
        {
            let before = usage::cpu_time(webhook.id())?;
            // One at a time, so that no batching flatters the cost of a review.
            for _ in 0..count {
                send(&client, route, review).await?;
            }
            let each = (usage::cpu_time(webhook.id())? - before) / count;
            column.add(&format!("CPU to {route} a {name}"), Time(each));
        }
    }
    column.add("Peak memory", Bytes(usage::peak_memory(webhook.id())?));
    Ok(column)
}

fn review(work: Value) -> Vec<u8> {
    let group = "work.open-cluster-management.io";
    let request = json!({
        "uid": "00000000-0000-0000-0000-000000000000",
        "kind": {"group": group, "version": "v1", "kind": "ManifestWork"},
        "resource": {"group": group, "version": "v1", "resource": "manifestworks"},
        "namespace": CLUSTER,
        "name": work["metadata"]["name"],
        "operation": "CREATE",
        "userInfo": {"username": "admin", "groups": ["system:masters"]},
        "object": work,
        "dryRun": false,
    });
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    review.to_string().into_bytes()
}

async fn send(client: &Client, route: &str, review: &[u8]) -> Result<()> {
    let path = format!("/{route}-work-open-cluster-management-io-v1-manifestwork");
    let request =
        Request::post(path).header(CONTENT_TYPE, "application/json").body(review.to_vec())?;
    let answer: Value = client.request(request).await?;
    ensure!(answer["response"]["allowed"] == true, "{answer}");
    Ok(())
}
