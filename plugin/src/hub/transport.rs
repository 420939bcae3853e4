//! The plugin's client, which logs in once, and again when its credentials expire or are refused.

use std::sync::Arc;

use anyhow::Result;
use http::header::WARNING;
use http::{Request, StatusCode};
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use jiff::Timestamp;
use kube::client::retry::RetryPolicy;
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use kubework_kubeconfig::{connectors, explained, log_in};
use tokio::sync::Mutex;
use tower::retry::RetryLayer;
use tower::{BoxError, ServiceBuilder};

use crate::render::terminal;

/// A client with one set of credentials, and when those run out.
type Session = (Client, Option<Timestamp>);

/// A failure to log in again.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub(super) struct LoginError(anyhow::Error);

pub(super) fn client(config: &Config) -> Result<Client> {
    let state = Arc::new((config.clone(), Mutex::new(session(config.clone())?)));
    let send = move |request: Request<Body>| {
        let state = Arc::clone(&state);
        async move {
            let (config, current) = &*state;
            let mut locked = current.lock().await;
            if locked.1.is_some_and(|expiry| expiry <= Timestamp::now()) {
                *locked = session(config.clone()).map_err(LoginError)?;
            }
            let client = locked.0.clone();
            drop(locked);
            let response = client.send(request).await?;
            if response.status() == StatusCode::UNAUTHORIZED {
                current.lock().await.1 = Some(Timestamp::MIN);
            }
            let warnings = response.headers().get_all(WARNING).into_iter();
            warnings
                .filter_map(|header| kubework_api::warning::text(header.as_bytes()))
                .for_each(|text| terminal::warn(&text));
            Ok::<_, BoxError>(response)
        }
    };
    Ok(Client::new(tower::service_fn(send), &config.default_namespace))
}

fn session(mut config: Config) -> Result<Session> {
    let expiry = log_in(&mut config.auth_info)?;
    let pool = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build::<_, Body>(connectors(&config)?.0);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(RetryLayer::new(RetryPolicy::server_retry()))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(|error: legacy::Error| BoxError::from(explained(error)))
        .service(pool);
    Ok((Client::new(service, config.default_namespace), expiry))
}
