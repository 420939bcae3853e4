//! The connections that belong to one set of credentials.
//!
//! Ordinary requests use a pool of HTTP/1.1 connections, which cost both ends the least. Watches
//! share HTTP/2 connections, whose pings also show when a quiet one has died.

use std::sync::Arc;
use std::time::Duration;

use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Request, Response};
use hyper::body::Incoming;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::middleware::{AuthLayer, BaseUriLayer, ExtraHeadersLayer};
use kube::client::{Body, ConfigExt};
use kubework_kubeconfig::{Connector, connectors, explained};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tower::{BoxError, Layer, ServiceExt};

/// An API server allows 100 streams on a connection, and hyper queues the rest rather than open
/// another. Behind watches, that queue would never move.
const WATCHES_PER_CONNECTION: usize = 64;
const WATCH_WINDOW: u32 = 256 * 1024;
/// Below the 60 s after which common load balancers drop a quiet connection.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(50);

pub(super) type Pool = Client<Connector, Body>;

pub(super) struct Transport {
    requests: Mutex<Arc<Pool>>,
    request_connector: Connector,
    watch_connector: Connector,
    /// Each open watch holds a reference to the pool that carries it.
    watch_pools: Mutex<Vec<Arc<Pool>>>,
    base_uri: BaseUriLayer,
    auth: Option<AuthLayer>,
    pub(super) token: Option<SecretString>,
    headers: ExtraHeadersLayer,
    user_agent: HeaderValue,
}

impl Transport {
    pub(super) fn new(config: &kube::Config, program: &str) -> anyhow::Result<Self> {
        let (http1, watch_connector) = connectors(config)?;
        let user_agent = format!("{program}/v{} kubework", env!("CARGO_PKG_VERSION"));
        Ok(Self {
            requests: Mutex::new(Arc::new(pool(http1.clone()))),
            request_connector: http1,
            watch_connector,
            watch_pools: Mutex::default(),
            base_uri: config.base_uri_layer(),
            auth: config.auth_layer()?,
            token: config.auth_info.token.clone(),
            headers: config.extra_headers_layer()?,
            user_agent: user_agent.try_into()?,
        })
    }

    /// A pool with room for one more watch, for as long as the caller holds it.
    pub(super) fn reserve_watch(&self) -> Arc<Pool> {
        let mut pools = self.watch_pools.lock();
        if let Some(free) = pools.iter().find(|it| Arc::strong_count(it) <= WATCHES_PER_CONNECTION)
        {
            return free.clone();
        }
        let new = Arc::new(pool(self.watch_connector.clone()));
        pools.push(new.clone());
        new
    }

    /// What broke a watch has probably left these half open, and they have no pings to tell.
    pub(super) fn drop_idle_connections(&self) {
        *self.requests.lock() = Arc::new(pool(self.request_connector.clone()));
    }

    pub(super) async fn send(
        &self,
        mut request: Request<Body>,
        watch_pool: Option<&Pool>,
        renewal: Option<(SecretString, SecretString)>,
    ) -> Result<Response<Incoming>, BoxError> {
        request.headers_mut().entry(USER_AGENT).or_insert_with(|| self.user_agent.clone());
        let requests = self.requests.lock().clone();
        let pool = watch_pool.unwrap_or(&requests);
        let pool = tower::service_fn(|request| pool.request(request));
        let service = self.base_uri.layer(self.headers.layer(pool)).map_err(with_causes);
        let is_current = |original: &SecretString| {
            self.token.as_ref().is_some_and(|it| it.expose_secret() == original.expose_secret())
        };
        match (renewal.filter(|(original, _)| is_current(original)), &self.auth) {
            (Some((_, renewed)), _) => {
                let mut bearer =
                    HeaderValue::try_from(format!("Bearer {}", renewed.expose_secret()))?;
                bearer.set_sensitive(true);
                request.headers_mut().insert(AUTHORIZATION, bearer);
                service.oneshot(request).await
            }
            (None, Some(auth)) => auth.layer(service).oneshot(request).await,
            (None, None) => service.oneshot(request).await,
        }
    }
}

/// hyper says only "client error (Connect)"; what happened is further down the chain.
fn with_causes(error: hyper_util::client::legacy::Error) -> BoxError {
    explained(error).into()
}

fn pool(connector: Connector) -> Pool {
    Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(POOL_IDLE_TIMEOUT)
        .pool_max_idle_per_host(64)
        .http1_max_buf_size(64 * 1024)
        .http2_keep_alive_interval(Duration::from_secs(15))
        .http2_keep_alive_timeout(Duration::from_secs(15))
        // Room for every stream's window, so that one unread watch cannot stall the others.
        .http2_initial_stream_window_size(WATCH_WINDOW)
        .http2_initial_connection_window_size(WATCH_WINDOW * (WATCHES_PER_CONNECTION as u32 + 1))
        .build(connector)
}
