//! An HTTP server that outlasts slow clients and drains before it stops.

mod certificate;
pub(crate) mod diagnostics;

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::response::IntoResponse;
use http::header::CONNECTION;
use http::{HeaderValue, Request, StatusCode, Version};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

pub use certificate::ServingCertificate;

/// The first byte of every TLS connection, and of no HTTP request.
const TLS_HANDSHAKE: u8 = 0x16;

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but is small and builds anywhere"
)]
pub(crate) fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

#[derive(Clone)]
pub(crate) enum Security {
    Plain,
    Tls(TlsAcceptor),
    /// Whichever the client speaks.
    Either(TlsAcceptor),
}

#[derive(Clone, Copy)]
pub(crate) struct Timeouts {
    handshake: Duration,
    /// From the handshake to the end of the first request's headers.
    first_request: Duration,
    /// From a request's headers to its response.
    request: Duration,
    /// From one request's headers to the next one's.
    idle: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            handshake: Duration::from_secs(10),
            first_request: Duration::from_secs(30),
            // An API server waits 30 s for a webhook at most.
            request: Duration::from_secs(35),
            // Longer than an API server's 90 s, so that it never posts to a connection as we close it.
            idle: Duration::from_secs(130),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) name: &'static str,
    pub(crate) address: SocketAddr,
    pub(crate) router: Router,
    pub(crate) security: Security,
    pub(crate) timeouts: Timeouts,
    /// Once cancelled, each HTTP/1 response ends its connection. Closing one between requests
    /// instead could cross with the client's next, which an API server does not send again.
    pub(crate) retiring: CancellationToken,
}

impl Server {
    pub(crate) async fn bind(&self) -> anyhow::Result<TcpListener> {
        let Self { name, address, .. } = *self;
        let listener = match TcpListener::bind(address).await {
            // "Every address" must also work where IPv6 is turned off.
            Err(_) if address.is_ipv6() && address.ip().is_unspecified() => {
                TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await
            }
            bound => bound,
        };
        let listener = listener.with_context(|| format!("cannot serve {name} on {address}"))?;
        tracing::info!(server = name, address = %listener.local_addr()?, "listening");
        Ok(listener)
    }

    /// Serves until `stop`, then until the open requests are answered.
    pub(crate) async fn serve(self, listener: TcpListener, stop: CancellationToken) {
        let server = Arc::new(self);
        let connections = TaskTracker::new();
        while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
            match accepted {
                Ok((stream, peer)) => {
                    let (server, stop) = (server.clone(), stop.clone());
                    connections.spawn(async move {
                        if let Err(error) = server.connection(stream, &stop).await {
                            tracing::debug!(%peer, error = format!("{error:#}"), "connection failed");
                        }
                    });
                }
                Err(error) => {
                    // Usually out of file descriptors, which the timeouts will free.
                    tracing::warn!(server = server.name, %error, "cannot accept a connection");
                    sleep(Duration::from_millis(250)).await;
                }
            }
        }
        drop(listener);
        connections.close();
        connections.wait().await;
    }

    async fn connection(&self, stream: TcpStream, stop: &CancellationToken) -> anyhow::Result<()> {
        stream.set_nodelay(true)?;
        let limit = self.timeouts.handshake;
        let mut first = [0];
        // A client that has sent nothing has nothing to drain.
        match stop.run_until_cancelled(timeout(limit, stream.peek(&mut first))).await {
            Some(peeked) => peeked??,
            None => return Ok(()),
        };
        match (&self.security, first) {
            (Security::Tls(tls), _) | (Security::Either(tls), [TLS_HANDSHAKE]) => {
                self.requests(timeout(limit, tls.accept(stream)).await??, stop).await
            }
            _ => self.requests(stream, stop).await,
        }
    }

    async fn requests(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        stop: &CancellationToken,
    ) -> anyhow::Result<()> {
        let timeouts = self.timeouts;
        let close_at = Arc::new(Mutex::new(Instant::now() + timeouts.first_request));
        let service = hyper::service::service_fn(|request: Request<Incoming>| {
            *close_at.lock() = Instant::now() + timeouts.idle;
            let is_last = request.version() < Version::HTTP_2 && self.retiring.is_cancelled();
            let response = timeout(timeouts.request, self.router.clone().oneshot(request));
            async move {
                let late = |_| Ok(StatusCode::REQUEST_TIMEOUT.into_response());
                let mut response = response.await.unwrap_or_else(late)?;
                if is_last {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                Ok::<_, Infallible>(response)
            }
        });
        let builder = auto::Builder::new(TokioExecutor::new());
        let mut connection =
            std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
        loop {
            let deadline = *close_at.lock();
            tokio::select! {
                ended = &mut connection => return ended.map_err(anyhow::Error::from_boxed),
                () = stop.cancelled() => break,
                () = sleep_until(deadline) => if *close_at.lock() == deadline { break },
            }
        }
        connection.as_mut().graceful_shutdown();
        timeout(timeouts.request, connection).await?.map_err(anyhow::Error::from_boxed)
    }
}

#[cfg(test)]
mod tests;
