//! Opens connections to an API server, directly or through a proxy.

use std::time::Duration;

use anyhow::{Context, bail};
use base64::Engine;
use http::{HeaderValue, Uri};
use hyper_rustls::{
    FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream,
};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::TokioIo;
use kube::client::ConfigExt;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

/// A way to the server's port. The stream is TLS already when it runs through an HTTPS proxy.
type Route = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

/// Dials an API server.
pub type Connector = HttpsConnector<Route>;

/// A connector that offers HTTP/1.1 alone, and one that prefers HTTP/2.
pub fn connectors(config: &kube::Config) -> anyhow::Result<(Connector, Connector)> {
    let tls =
        config.rustls_client_config().map_err(|error| anyhow::anyhow!(crate::explained(error)))?;
    let route = route(config)?;
    let server_name = config.tls_server_name.clone().map(TryInto::try_into).transpose();
    let server_name = server_name.context("tls-server-name is not a host name")?;
    let builder = || {
        let builder = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
        match server_name.clone() {
            Some(name) => builder.with_server_name_resolver(FixedServerNameResolver::new(name)),
            None => builder,
        }
    };
    Ok((
        builder().enable_http1().wrap_connector(route.clone()),
        builder().enable_all_versions().wrap_connector(route),
    ))
}

fn route(config: &kube::Config) -> anyhow::Result<Route> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(Duration::from_secs(10)));
    tcp.set_keepalive(Some(Duration::from_secs(30)));
    tcp.set_keepalive_interval(Some(Duration::from_secs(5)));
    tcp.set_keepalive_retries(Some(3));

    let Some(proxy) = &config.proxy_url else {
        return Ok(Route::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    };
    let decoded =
        |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let user = proxy
        .authority()
        .and_then(|it| it.as_str().rsplit_once('@'))
        .map(|(user, _)| user.split_once(':').unwrap_or((user, "")));
    let user = user.map(|(name, password)| (decoded(name), decoded(password)));
    let to_proxy = match proxy.scheme_str() {
        Some("socks5" | "socks5h") => {
            let address = format!(
                "socks5://{}:{}",
                proxy.host().unwrap_or_default(),
                proxy.port_u16().unwrap_or(1080)
            );
            let socks = user
                .into_iter()
                .fold(SocksV5::new(address.parse()?, tcp), |socks, (name, password)| {
                    socks.with_auth(name, password)
                });
            return Ok(Route::new(
                socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from),
            ));
        }
        Some("http") => {
            Route::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from))
        }
        Some("https") => {
            // The proxy is trusted by the cluster's CA bundle, as in client-go, but is neither
            // known by the server's name nor shown our certificate.
            let mut trust = kube::Config::new(proxy.clone());
            trust.root_cert = config.root_cert.clone();
            trust.accept_invalid_certs = config.accept_invalid_certs;
            Route::new(trust.rustls_https_connector_with_connector(tcp)?)
        }
        other => {
            bail!("the proxy's scheme must be http, https or socks5, not {:?}", other.unwrap_or(""))
        }
    };
    let mut tunnel = Tunnel::new(proxy.clone(), to_proxy);
    if let Some((name, password)) = user {
        let user = base64::engine::general_purpose::STANDARD.encode(format!("{name}:{password}"));
        tunnel = tunnel.with_auth(HeaderValue::try_from(format!("Basic {user}"))?);
    }
    Ok(Route::new(tunnel.map_err(BoxError::from)))
}
