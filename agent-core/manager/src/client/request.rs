//! One request's way through the rate limit, the fence, the deadline and the retries.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{HeaderMap, Method, Request, Response, StatusCode, Uri};
use kube::client::Body;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use tokio::time::{Instant, sleep, timeout_at};
use tower::BoxError;

use super::Shared;
use super::deadline::{DeadlineBody, Watch};

const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(30);
/// The silence allowed to a watch that asks for no timeout.
const DEFAULT_WATCH_SILENCE: Duration = Duration::from_secs(600);

pub(crate) type RequestCounts = Family<RequestLabels, Counter>;

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
pub(crate) struct RequestLabels {
    cluster: &'static str,
    verb: &'static str,
    /// Zero when no response came.
    code: u16,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Manner {
    Paced,
    Direct,
}

pub(super) async fn send(
    shared: Arc<Shared>,
    manner: Manner,
    request: Request<Body>,
) -> Result<Response<DeadlineBody>, BoxError> {
    if manner == Manner::Direct {
        return attempt(&shared, request).await;
    }
    let (head, body) = request.into_parts();
    let body = body.collect_bytes().await?;
    let mut retries = 0;
    loop {
        if let Some(limiter) = &shared.limiter {
            let wait = limiter.reserve(Instant::now());
            if !wait.is_zero() {
                sleep(wait).await;
            }
        }
        if head.method != Method::GET && shared.surroundings.fence.is_closed() {
            return Err("not writing: this replica no longer holds the Lease".into());
        }
        let request = Request::from_parts(head.clone(), body.clone().into());
        let response = attempt(&shared, request).await?;
        match retry_wait(&head.method, response.status(), response.headers(), retries) {
            Some(wait) if retries < shared.options.retries => {
                // Reading the body lets the connection be used again.
                let _ = http_body_util::BodyExt::collect(response.into_body()).await;
                sleep(wait.mul_f64(1.0 + fastrand::f64() / 4.0)).await;
                retries += 1;
            }
            _ => return Ok(response),
        }
    }
}

async fn attempt(
    shared: &Shared,
    request: Request<Body>,
) -> Result<Response<DeadlineBody>, BoxError> {
    let transport = shared.transport.read().clone();
    let timeout = shared.options.timeout;
    let watch = watch_silence(request.uri(), timeout).map(|silence| Watch {
        silence,
        pool: transport.reserve_watch(),
        transport: transport.clone(),
    });
    let verb = if watch.is_some() { "WATCH" } else { verb(request.method()) };
    let uri = request.uri().clone();
    let deadline = Instant::now() + timeout;

    let pool = watch.as_ref().map(|watch| &*watch.pool);
    let renewal = shared.renewal.read().clone();
    let outcome = timeout_at(deadline, transport.send(request, pool, renewal)).await;
    let status = outcome.as_ref().ok().and_then(|sent| sent.as_ref().ok()).map(Response::status);
    let (cluster, code) = (shared.name, status.map_or(0, |status| status.as_u16()));
    shared.surroundings.counts.get_or_create(&RequestLabels { cluster, verb, code }).inc();
    tracing::trace!(cluster, verb, path = uri.path(), code, "request");
    // After a timeout the pool's other connections are probably dead too; after a 401 a
    // credential plugin may have something newer.
    if outcome.is_err() || status == Some(StatusCode::UNAUTHORIZED) {
        shared.suspect.store(true, Ordering::Relaxed);
    }
    let reads_works = matches!(verb, "GET" | "WATCH") && uri.path().ends_with("/manifestworks");
    shared.refusal.send_if_modified(|refusal| {
        let now = match status {
            Some(StatusCode::UNAUTHORIZED) => status,
            Some(StatusCode::FORBIDDEN) if reads_works => status,
            Some(status)
                if status.is_success()
                    && (reads_works || *refusal == Some(StatusCode::UNAUTHORIZED)) =>
            {
                None
            }
            _ => *refusal,
        };
        std::mem::replace(refusal, now) != now
    });
    let response = outcome
        .map_err(|_| format!("timed out: the {cluster} did not answer in {timeout:?}"))??;
    Ok(response.map(|body| DeadlineBody::new(body, deadline, watch)))
}

fn verb(method: &Method) -> &'static str {
    let known = ["GET", "PATCH", "PUT", "POST", "DELETE"];
    known.into_iter().find(|verb| *verb == method.as_str()).unwrap_or("OTHER")
}

/// For a watch, how long it may stay silent: by its own timeout the server should have ended it.
fn watch_silence(uri: &Uri, grace: Duration) -> Option<Duration> {
    let parameters = uri.query()?.split('&');
    parameters.clone().find(|parameter| matches!(*parameter, "watch=true" | "watch=1"))?;
    let mut timeouts = parameters.filter_map(|it| it.strip_prefix("timeoutSeconds="));
    let seconds = timeouts.find_map(|seconds| seconds.parse::<u32>().ok()).filter(|it| *it > 0);
    Some(seconds.map_or(DEFAULT_WATCH_SILENCE, |it| Duration::from_secs(it.into()) + grace))
}

/// How long to wait before repeating a request, if that is safe and the server asks for it.
///
/// A 429 was refused unprocessed. After a 5xx a write may have happened, so only reads repeat.
fn retry_wait(
    method: &Method,
    status: StatusCode,
    headers: &HeaderMap,
    retries: u32,
) -> Option<Duration> {
    let asked = || headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs);
    let wait = match status {
        StatusCode::TOO_MANY_REQUESTS => {
            asked().unwrap_or(Duration::from_millis(250) * (1 << retries.min(8)))
        }
        _ if status.is_server_error() && method == Method::GET => asked()?,
        _ => return None,
    };
    Some(wait.min(LONGEST_RETRY_WAIT))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_requests_that_cannot_have_written_are_repeated() {
        let wait = |method, code, after: Option<&str>| {
            let headers = after.map(|after| (RETRY_AFTER, after.parse().unwrap()));
            let status = StatusCode::from_u16(code).unwrap();
            retry_wait(&method, status, &headers.into_iter().collect(), 2).map(|it| it.as_secs())
        };
        assert_eq!(wait(Method::POST, 429, Some("3")), Some(3));
        assert_eq!(wait(Method::POST, 429, Some("86400")), Some(30));
        assert_eq!(wait(Method::POST, 429, None), Some(1));
        assert_eq!(wait(Method::GET, 503, Some("2")), Some(2));
        assert_eq!(wait(Method::GET, 503, None), None);
        assert_eq!(wait(Method::POST, 504, Some("2")), None);
    }

    #[test]
    fn a_watch_may_be_silent_until_just_after_its_own_timeout() {
        let silence = |uri: &str| watch_silence(&uri.parse().unwrap(), Duration::from_secs(5));
        assert_eq!(silence("/a?&watch=true&timeoutSeconds=290"), Some(Duration::from_secs(295)));
        assert_eq!(silence("/a?watch=1"), Some(DEFAULT_WATCH_SILENCE));
        assert_eq!(silence("/a?labelSelector=watch=true&timeoutSeconds=1"), None);
    }
}
