//! The tour on real nodes.

use anyhow::Result;
use kubework_tests::nodes::{Nodes, from_manual};
use kubework_tests::{condition, eventually, object, repository};
use serde_json::json;

use crate::{CLUSTER, heading, print_indented, show, typed};

pub async fn tour() -> Result<Nodes> {
    println!("Building the image, and starting a hub and a spoke with one node each.");
    let nodes = Nodes::start().await?;
    let (hub, spoke) = (&nodes.hub, &nodes.spoke);
    heading("Install both charts, as the manual says");
    print_indented(&from_manual("installing", "install work-hub")?);
    nodes.install(repository()).await?;
    show(typed(spoke, "get pods -n kubework-agent")).await?;

    let web = |image: &str| {
        let script =
            "mkdir /www; echo Hello from $HOSTNAME >/www/index.html; exec httpd -f -p 8080 -h /www";
        let container = json!({"name": "web", "image": image, "command": ["sh", "-c", script], "readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1}});
        let (mut web, labels) =
            (object("apps/v1", "Deployment", "default", "web"), json!({"app": "web"}));
        web["spec"] = json!({"replicas": 2, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}}});
        web.to_string()
    };
    heading("A work's web server runs, and answers");
    show(
        typed(hub, "work apply web -f - --cluster edge-1 --feedback deploy/web --wait=ready")
            .stdin(web(&nodes.docker.workload_image())),
    )
    .await?;
    show(typed(hub, "work feedback web --cluster edge-1")).await?;
    let address = spoke.list("v1", "Pod", "default").await?[0]["status"]["podIP"].take();
    let request = format!("busybox wget -qO- http://{}:8080", address.as_str().unwrap_or_default());
    println!("node$ {request}");
    print_indented(&eventually("an answer", || spoke.exec(&request).succeeds()).await?);

    heading("An upgrade fails, and the hub says why");
    show(typed(hub, "work apply web -f - --cluster edge-1").stdin(web("localhost:1/web:2")))
        .await?;
    let work = object("work.open-cluster-management.io/v1", "ManifestWork", CLUSTER, "web");
    hub.wait_for(&work, "the cause", |it| {
        condition(it, "Ready")["message"].to_string().contains("cannot pull")
    })
    .await?;
    print_indented(
        &typed(hub, "work wait web --cluster edge-1 --for=ready --timeout=0").fails().await?,
    );
    Ok(nodes)
}
