//! The HTTPS server, called directly.

use std::sync::Arc;

use http::{Request, StatusCode, Version};
use http_body_util::{BodyExt, Full};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use super::*;

impl Hub {
    async fn post(&self, version: Version, body: &str) -> Result<(StatusCode, String)> {
        let mut roots = RootCertStore::empty();
        let authority = self.plane.hub.authority().credentials().certificate;
        roots.add(CertificateDer::from_pem_slice(authority.as_bytes())?)?;
        #[allow(deprecated, reason = "ring is the provider that the workspace builds")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_only();
        let connector = match version {
            Version::HTTP_2 => connector.enable_http2().build(),
            _ => connector.enable_http1().build(),
        };
        let route = "/validate-work-open-cluster-management-io-v1-manifestwork";
        let request = Request::post(format!("https://{}{route}", self.webhook.address()))
            .body(Full::<axum::body::Bytes>::from(body.to_owned()))?;
        let response =
            Client::builder(TokioExecutor::new()).build(connector).request(request).await?;
        assert_eq!(response.version(), version);
        let status = response.status();
        Ok((status, String::from_utf8(response.collect().await?.to_bytes().into())?))
    }
}

fn review(work: &Value) -> String {
    let request = json!({"uid": "1", "operation": "CREATE", "object": work});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
        .to_string()
}

#[tokio::test]
async fn both_http_versions_get_answers_and_refusals() -> Result<()> {
    let hub = Hub::unregistered(&[]).await?;
    for version in [Version::HTTP_11, Version::HTTP_2] {
        for (body, cause) in [("{", "EOF".to_owned()), (&"[".repeat(100_000), "levels deep".into())]
        {
            let (status, text) = hub.post(version, body).await?;
            assert!(status == StatusCode::BAD_REQUEST && text.contains(&cause), "{status} {text}");
        }
        let (status, text) = hub.post(version, &review(&hub.work(json!({})))).await?;
        assert!(status.is_success() && text.contains(r#""allowed":true"#), "{status} {text}");
    }
    Ok(())
}

#[tokio::test]
async fn expressions_that_nest_without_end_are_denied_and_do_no_harm() -> Result<()> {
    let hub = Hub::unregistered(&[]).await?;
    for depth in [400, 100_000] {
        let nested = |open: &str, close: &str| open.repeat(depth) + "1" + &close.repeat(depth);
        let mut work = hub.work(feedback(&nested(".a[?(@", ")]")));
        let config = &mut work["spec"]["manifestConfigs"][0];
        config["conditionRules"] =
            json!([{"type": "CEL", "condition": "A", "celExpressions": [nested("(", ")")]}]);
        config["updateStrategy"] = json!({"type": "ServerSideApply", "serverSideApply": {
            "ignoreFields": [{"jqPathExpressions": [nested("(", ")")]}],
        }});
        let (_, text) = hub.post(Version::HTTP_11, &review(&work)).await?;
        for code in ["[feedback-path-syntax]", "[cel-invalid]", "[ignore-syntax]"] {
            assert!(text.contains(code), "{text}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn the_largest_work_that_the_hub_stores_can_be_updated() -> Result<()> {
    let hub = Hub::start(&["--manifestLimit=1500000"]).await?;
    let mut work = hub.work(json!({}));
    work["spec"]["workload"]["manifests"][1]["data"] = json!({"a": "x".repeat(1_450_000)});
    hub.plane.hub.create(&work).await?;
    let patch = json!({"spec": {"deleteOption": orphaning("configmaps")}});
    assert_eq!(hub.plane.hub.patch(&work, patch).await?["metadata"]["generation"], 2);
    Ok(())
}
