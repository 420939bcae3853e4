//! `/healthz`, `/readyz` and `/metrics`.

use std::future::ready;
use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use parking_lot::RwLock;

use crate::{Check, Metrics, readiness};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Liveness asks only that the process answers: a restart mends no outage of an API server.
pub(crate) fn probes(checks: Arc<RwLock<Vec<Check>>>) -> Router {
    let readyz = move || {
        let (passed, report) = readiness::report(&checks.read());
        ready((if passed { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, report))
    };
    Router::new().route("/healthz", get(|| ready("ok\n"))).route("/readyz", get(readyz))
}

pub(crate) fn metrics(metrics: Metrics) -> Router {
    let scrape = move || {
        let text = metrics.encode().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
        ready(text.map(|text| ([(CONTENT_TYPE, OPEN_METRICS)], text)))
    };
    Router::new().route("/metrics", get(scrape))
}
