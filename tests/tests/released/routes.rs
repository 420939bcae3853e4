//! Every released HTTP route answers on its listener.

use anyhow::{Context, Result, bail};
use http::Request;
use http::header::CONTENT_TYPE;
use kube::{Client, Config};
use kubework_tests::{ControlPlane, Options};
use serde_json::{Value, json};

const UID: &str = "the-question";

/// The least that a route answers with a review of its own.
fn review(path: &str) -> Value {
    if path == "/convert" {
        let version = "addon.open-cluster-management.io/v1beta1";
        let request = json!({"uid": UID, "desiredAPIVersion": version, "objects": []});
        return json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request});
    }
    let request = json!({
        "uid": UID, "operation": "DELETE", "name": "a", "userInfo": {},
        "kind": {"group": "", "version": "", "kind": ""},
        "resource": {"group": "", "version": "", "resource": ""},
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

#[tokio::test]
async fn every_released_route_answers() -> Result<()> {
    let plane = ControlPlane::start(Options::default()).await?;
    let agent = plane.agent(&plane.hub.namespace("cluster").await?).start().await?;
    let webhook = plane.webhook().spawn()?;
    webhook.wait_ready().await?;
    for line in include_str!("data/routes.txt").lines() {
        let [listener, method, path] = Vec::from_iter(line.split(' '))[..] else {
            bail!("{line:?} is not a listener, a method and a path");
        };
        let url = match listener {
            "agent" => format!("http://{}", agent.address()),
            "agent-tls" => format!("https://{}", agent.address()),
            "webhook" => format!("https://{}", webhook.address()),
            "webhook-probes" => format!("http://{}", webhook.probe_address()),
            "webhook-metrics" => format!("http://{}", webhook.metrics_address()),
            _ => bail!("{line:?} names no listener"),
        };
        let mut config = Config::new(url.parse()?);
        // The agent signs its own certificate.
        config.accept_invalid_certs = true;
        let (body, expected) = match (method, path) {
            ("POST", _) => (review(path).to_string(), UID),
            (_, "/metrics") => (String::new(), "kubework_"),
            _ => (String::new(), "ok"),
        };
        let request = Request::builder().method(method).uri(path);
        let request = request.header(CONTENT_TYPE, "application/json").body(body.into_bytes())?;
        let answer = Client::try_from(config)?.request_text(request).await.context(line)?;
        assert!(answer.contains(expected), "{line}: {answer}");
    }
    Ok(())
}
