//! `-f` with a URL.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use kubework_tests::{Authority, Sandbox, object};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use crate::support::offline;

#[tokio::test]
async fn only_what_https_vouches_for_is_read() -> Result<()> {
    let (sandbox, authority) = (Arc::new(Sandbox::new()?), Authority::new()?);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let host = listener.local_addr()?;
    let router = Router::new()
        .route("/latest", get(async || Redirect::temporary("/v1.yaml")))
        .route("/plain", get(async move || Redirect::temporary(&format!("http://{host}/v1.yaml"))))
        .route("/v1.yaml", get(async || object("v1", "ConfigMap", "shop", "a").to_string()))
        .route("/empty", get(async || ""));
    let tls = TlsAcceptor::from(authority.server()?.server_config()?);
    let _server = AbortOnDropHandle::new(tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            if let Ok(stream) = tls.accept(stream).await {
                let service = TowerToHyperService::new(router.clone());
                tokio::spawn(async {
                    auto::Builder::new(TokioExecutor::new())
                        .serve_connection(TokioIo::new(stream), service)
                        .await
                });
            }
        }
    }));
    let roots = sandbox.file("roots.pem", authority.credentials().certificate)?;
    let lint = |url: String| {
        offline(&sandbox, &format!("create shop --dry-run=client -f {url}")).env("NO_PROXY", "*")
    };
    lint(format!("https://{host}/latest")).env("SSL_CERT_FILE", &roots).succeeds().await?;
    assert!(lint(format!("https://{host}/latest")).fails().await?.contains("certificate"));
    for (url, words) in [
        (format!("https://{host}/gone?token=hunter"), "404"),
        (format!("https://{host}/plain"), "https only"),
        (format!("https://{host}/empty"), "is empty"),
        (format!("http://{host}/v1.yaml"), "use https"),
    ] {
        let error = lint(url).env("SSL_CERT_FILE", &roots).fails().await?;
        assert!(error.contains(words) && !error.contains("hunter"), "{error}");
    }
    Ok(())
}
