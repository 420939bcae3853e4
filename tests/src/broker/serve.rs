//! The broker's side towards agents: gRPC over HTTP/2 and TLS.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::stream::{self, BoxStream, StreamExt};
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use prost::Message;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::events::PublishRequest;
use super::{Mood, Shared};

const FAILED_PRECONDITION: u16 = 9;
const UNAUTHENTICATED: u16 = 16;
/// A flag for compression, and the length.
const PREFIX_BYTES: usize = 5;

type Body = StreamBody<BoxStream<'static, Result<Frame<Bytes>, Infallible>>>;

pub(super) async fn accept(shared: &Arc<Shared>, listener: TcpListener, tls: TlsAcceptor) {
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        let (shared, tls) = (Arc::clone(shared), tls.clone());
        connections.spawn(async move {
            let cut = shared.cut.notified();
            if shared.state.lock().mood != Mood::Down {
                tokio::select! {
                    _ = serve(&shared, socket, tls) => {}
                    () = cut => {}
                }
            }
        });
    }
}

async fn serve(shared: &Arc<Shared>, socket: TcpStream, tls: TlsAcceptor) -> Result<()> {
    socket.set_nodelay(true)?;
    let stream = tls.accept(socket).await?;
    let has_certificate = stream.get_ref().1.peer_certificates().is_some();
    let service = |request| call(Arc::clone(shared), request, has_certificate);
    let server = auto::Builder::new(TokioExecutor::new());
    let served = server.serve_connection(TokioIo::new(stream), hyper::service::service_fn(service));
    served.await.map_err(anyhow::Error::from_boxed)
}

async fn call(
    shared: Arc<Shared>,
    request: Request<Incoming>,
    has_certificate: bool,
) -> Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let token = shared.state.lock().token.as_ref().map(|token| format!("Bearer {token}"));
    let has_token =
        token.zip(head.headers.get("authorization")).is_some_and(|(it, sent)| it == *sent);
    let response = Response::builder().header("content-type", "application/grpc");
    let (code, message) = if !has_certificate && !has_token {
        (UNAUTHENTICATED, "who are you?".to_owned())
    } else if head.uri.path().ends_with("/Subscribe") {
        let (subscriber, mut events) = mpsc::unbounded_channel();
        shared.state.lock().subscribers.push(subscriber);
        let events = stream::poll_fn(move |context| events.poll_recv(context));
        let body = StreamBody::new(events.map(|it| Ok(framed(&it))).boxed());
        return Ok(response.header("subscription-id", "1").body(body)?);
    } else {
        let request = PublishRequest::decode(body.get(PREFIX_BYTES..).context("no message")?)?;
        match shared.publish(request.event.context("no event")?).await {
            Ok(()) => (0, String::new()),
            Err(error) => (FAILED_PRECONDITION, error.to_string()),
        }
    };
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", code.into());
    trailers.insert(
        "grpc-message",
        utf8_percent_encode(&message, NON_ALPHANUMERIC).to_string().parse()?,
    );
    let frames = (code == 0).then(|| framed(&[])).into_iter().chain([Frame::trailers(trailers)]);
    Ok(response.body(StreamBody::new(stream::iter(frames.map(Ok)).boxed()))?)
}

fn framed(message: &[u8]) -> Frame<Bytes> {
    Frame::data([&[0], &(message.len() as u32).to_be_bytes()[..], message].concat().into())
}
