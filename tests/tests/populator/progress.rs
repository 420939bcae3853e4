//! A copy's progress, which comes through the API server from a kubelet's log.

use anyhow::{Result, ensure};
use http::Method;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kubework_api::volume_clone::PROGRESS;
use kubework_tests::storage::Activity;
use kubework_tests::{Port, eventually, http_get, object, unique};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::scene::{Scene, annotation, installed, name, strategy};

/// Answers every request with one line.
async fn kubelet(port: &Port, tls: TlsAcceptor) -> Result<()> {
    let listener = TcpListener::bind(port.address()).await?;
    loop {
        let mut stream = tls.accept(listener.accept().await?.0).await?;
        let mut request = Vec::new();
        while !request.ends_with(b"\r\n\r\n") {
            request.push(stream.read_u8().await?);
        }
        stream
            .write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 7\r\n\r\n50.00%\n")
            .await?;
        stream.shutdown().await?;
    }
}

#[tokio::test]
async fn it_reaches_the_target_and_the_metrics_unless_it_cannot_be_read() -> Result<()> {
    let installed = installed().await?;
    let scene = Scene::new(&installed.plane.spoke).await?;
    let test = async {
        let class = scene.storage.class(strategy("copy")).await?;
        let source = scene.source(&scene.here, &class).await?;
        scene.storage.hold(&[Activity::RunningPods]);
        let target = scene.create(&scene.target(&class, "1Mi", &source)).await?;
        let (pod, port) = (scene.copier().await?, Port::reserve()?);

        let mut node = object("v1", "Node", "", &unique("node"));
        let addresses = json!([{"type": "InternalIP", "address": "127.0.0.1"}]);
        node["status"] = json!({"addresses": addresses, "daemonEndpoints": {"kubeletEndpoint": {"Port": port.number()}}});
        let mut binding = object("v1", "Binding", &scene.here, name(&pod));
        binding["target"] = json!({"name": name(&scene.create(&node).await?)});
        scene.request(Method::POST, &(scene.path_of(&pod).await? + "/binding"), &binding).await?;
        scene.patch_status(&pod, json!({"phase": "Running"})).await?;
        scene.reaches(&target, "Error", "cannot read the progress").await?;

        let mut tls = (*scene.authority().server()?.server_config()?).clone();
        tls.alpn_protocols.clear();
        tokio::select! {
            failure = kubelet(&port, std::sync::Arc::new(tls).into()) => failure?,
            shown = scene.wait_for(&target, "progress", |it| annotation(it, PROGRESS) == "50.00%") => drop(shown?),
        }
        let metric = format!(
            "populator_progress_ratio{{namespace=\"{}\",claim=\"{}\"}} 0.5",
            scene.here,
            name(&target)
        );
        eventually("the metric", async || {
            let address = installed.populator.address(&IntOrString::String("metrics".into()))?;
            ensure!(http_get(address, "/metrics").await?.1.contains(&metric));
            Ok(())
        })
        .await
    };
    scene.storage.during(test).await
}
