//! Receiving a request's body within bounds.

use std::fmt::Display;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;

/// An API server takes requests of 3 MiB, and an update's review holds two versions of the object.
pub(crate) const MAX_BYTES: usize = 8 * 1024 * 1024;
/// An API server has the whole body at hand, and by default waits ten seconds for the answer.
const PATIENCE: Duration = Duration::from_secs(5);

/// The answer to a request that is no review.
#[derive(Debug)]
pub(super) struct Refusal {
    pub status: StatusCode,
    pub cause: String,
}

impl Refusal {
    pub fn new(status: StatusCode, cause: impl Display) -> Self {
        Self { status, cause: cause.to_string() }
    }

    pub fn malformed(cause: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, format!("the body is no AdmissionReview: {cause:.300}"))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, self.cause + "\n").into_response()
    }
}

pub(super) async fn read(body: Body) -> Result<Vec<u8>, Refusal> {
    let too_large = || {
        let cause = format!("the body has more than {MAX_BYTES} bytes");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, cause)
    };
    let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if announced > MAX_BYTES {
        return Err(too_large());
    }
    let collect = async {
        let mut bytes = Vec::with_capacity(announced);
        let mut chunks = body.into_data_stream();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(Refusal::malformed)?;
            if bytes.len() + chunk.len() > MAX_BYTES {
                return Err(too_large());
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    };
    tokio::time::timeout(PATIENCE, collect).await.unwrap_or_else(|_| {
        let cause = format!("the body did not arrive within {PATIENCE:?}");
        Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, cause))
    })
}
