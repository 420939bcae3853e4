//! A response body that fails rather than hang.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::time::{Instant, Sleep};
use tower::BoxError;

use super::transport::{Pool, Transport};

/// What an open watch holds.
pub(super) struct Watch {
    /// How long it may stay silent.
    pub(super) silence: Duration,
    pub(super) pool: Arc<Pool>,
    pub(super) transport: Arc<Transport>,
}

pub(super) struct DeadlineBody {
    body: Incoming,
    deadline: Instant,
    /// Made on the first wait; most bodies arrive with their headers and need none.
    timer: Option<Pin<Box<Sleep>>>,
    watch: Option<Watch>,
}

impl DeadlineBody {
    /// A watch's deadline moves with each frame; any other body must be whole by `deadline`.
    pub(super) fn new(body: Incoming, deadline: Instant, watch: Option<Watch>) -> Self {
        let deadline = watch.as_ref().map_or(deadline, |watch| Instant::now() + watch.silence);
        Self { body, deadline, timer: None, watch }
    }
}

impl Body for DeadlineBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let this = self.get_mut();
        if let Poll::Ready(frame) = Pin::new(&mut this.body).poll_frame(cx) {
            if let Some(watch) = &this.watch {
                this.deadline = Instant::now() + watch.silence;
                if matches!(frame, Some(Err(_))) {
                    watch.transport.drop_idle_connections();
                }
            }
            return Poll::Ready(frame.map(|frame| frame.map_err(Into::into)));
        }
        let deadline = this.deadline;
        let timer = this.timer.get_or_insert_with(|| Box::pin(tokio::time::sleep_until(deadline)));
        if timer.deadline() != deadline {
            timer.as_mut().reset(deadline);
        }
        ready!(timer.as_mut().poll(cx));
        Poll::Ready(Some(Err("timed out: the API server stopped sending its response".into())))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
