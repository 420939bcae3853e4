//! A loopback proxy between the agent and one API server, which misbehaves on request.
//!
//! A TCP relay in front cuts and stalls connections. Behind it an HTTPS server, which speaks
//! HTTP/2 as an API server does, spoils single requests and passes the rest on.

use std::collections::VecDeque;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use futures::{StreamExt, stream};
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{Method, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use kubework_tests::Cluster;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::DuplexStream;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, watch};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

/// What happens to one request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spoil {
    /// A write gets a 409.
    Conflict,
    /// Any request gets a 429.
    TooManyRequests,
    /// Any request gets a 500.
    ServerError,
    /// A write is carried out, and then gets a 500.
    LostAnswer,
    /// A write other than an Event's is carried out and never answered, and none passes after it.
    Last,
    /// A write passes, so that the next spoil is for a later one.
    Pass,
}

/// The state of the network.
#[derive(Clone, Copy, Default)]
struct Link {
    is_down: bool,
    is_stalled: bool,
    /// How many connections there have been; each is known by its place in that count.
    opened: u64,
    cut_up_to: u64,
    silent_up_to: u64,
}

struct Requests {
    upstream: Client,
    spoils: Mutex<VecDeque<Spoil>>,
    expiry: Notify,
    /// Whether a [`Spoil::Last`] has been met, and whether its write has ended.
    last: watch::Sender<Option<bool>>,
    /// Set while no watch may resume, until the agent lists again.
    history_is_lost: Mutex<bool>,
}

pub struct Proxy {
    pub kubeconfig: PathBuf,
    link: watch::Sender<Link>,
    requests: Arc<Requests>,
    _accepting: AbortOnDropHandle<Result<()>>,
}

impl Proxy {
    /// Passes requests on to `cluster` as the user of `kubeconfig`.
    pub async fn start(cluster: &Cluster, kubeconfig: &Path) -> Result<Self> {
        let options = KubeConfigOptions::default();
        let mut config =
            Config::from_custom_kubeconfig(Kubeconfig::read_from(kubeconfig)?, &options).await?;
        (config.proxy_url, config.default_retry) = (None, false);
        let requests = Arc::new(Requests {
            upstream: Client::try_from(config)?,
            spoils: Mutex::default(),
            expiry: Notify::new(),
            last: watch::Sender::default(),
            history_is_lost: Mutex::default(),
        });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let kubeconfig = cluster.kubeconfig_at(listener.local_addr()?)?;
        let link = watch::Sender::new(Link::default());
        let router = Router::new().fallback(answer).with_state(requests.clone());
        let accepting = tokio::spawn(accept_all(
            listener,
            cluster.authority().server()?.server_config()?.into(),
            router,
            link.clone(),
        ));
        Ok(Self { kubeconfig, link, requests, _accepting: AbortOnDropHandle::new(accepting) })
    }

    /// Closes every open connection.
    pub fn cut(&self) {
        self.link.send_modify(|link| link.cut_up_to = link.opened);
    }

    /// Closes every connection, new ones too, until [`Self::heal`].
    pub fn take_down(&self) {
        self.link.send_modify(|link| link.is_down = true);
    }

    /// Holds all traffic back until [`Self::heal`].
    pub fn stall(&self) {
        self.link.send_modify(|link| link.is_stalled = true);
    }

    /// Leaves the open connections open and silent for good, as a NAT that forgot them would.
    pub fn half_open(&self) {
        self.link.send_modify(|link| link.silent_up_to = link.opened);
    }

    /// Ends an outage or a stall. Spoiled requests that are still to come stay so.
    pub fn heal(&self) {
        self.link.send_modify(|link| (link.is_down, link.is_stalled) = (false, false));
    }

    /// Spoils the next request that can be spoiled so.
    pub fn spoil(&self, spoil: Spoil) {
        self.requests.spoils.lock().push_back(spoil);
    }

    /// Drops the spoils that are still to come, and tells whether there were any.
    pub fn clear(&self) -> bool {
        !std::mem::take(&mut *self.requests.spoils.lock()).is_empty()
    }

    /// Waits until a [`Spoil::Last`] has been carried out.
    pub async fn last_write(&self) {
        let _ = self.requests.last.subscribe().wait_for(|it| *it == Some(true)).await;
    }

    /// Lets writes pass again after a [`Spoil::Last`].
    pub fn resume_writes(&self) {
        self.requests.last.send_replace(None);
    }

    /// Ends every watch with a 410, and refuses to resume any before the next list.
    pub fn expire_watches(&self) {
        *self.requests.history_is_lost.lock() = true;
        self.requests.expiry.notify_waiters();
    }
}

async fn accept_all(
    listener: TcpListener,
    tls: TlsAcceptor,
    router: Router,
    link: watch::Sender<Link>,
) -> Result<()> {
    loop {
        let (client, _) = listener.accept().await?;
        let (near, far) = tokio::io::duplex(64 * 1024);
        link.send_modify(|link| link.opened += 1);
        tokio::spawn(relay(client, near, link.borrow().opened, link.subscribe()));
        let (handshake, service) = (tls.accept(far), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move {
            auto::Builder::new(TokioExecutor::new())
                .serve_connection(TokioIo::new(handshake.await?), service)
                .await
        });
    }
}

async fn relay(
    mut client: TcpStream,
    mut server: DuplexStream,
    number: u64,
    mut link: watch::Receiver<Link>,
) -> Result<()> {
    client.set_nodelay(true)?;
    let mut traffic = std::pin::pin!(tokio::io::copy_bidirectional(&mut client, &mut server));
    loop {
        let now = *link.borrow_and_update();
        if now.is_down || number <= now.cut_up_to {
            return Ok(());
        }
        tokio::select! {
            _ = &mut traffic, if !now.is_stalled && number > now.silent_up_to => return Ok(()),
            changed = link.changed() => changed?,
        }
    }
}

async fn answer(State(requests): State<Arc<Requests>>, request: Request) -> Response {
    let is_write = request.method() != Method::GET;
    if is_write && requests.last.borrow().is_some() {
        return std::future::pending().await;
    }
    let is_event = request.uri().path().contains("/events");
    let spoil = {
        let mut spoils = requests.spoils.lock();
        let fits = |spoil: &Spoil| match spoil {
            Spoil::TooManyRequests | Spoil::ServerError => true,
            Spoil::Last => is_write && !is_event,
            _ => is_write,
        };
        spoils.iter().position(fits).and_then(|index| spoils.remove(index))
    };
    match spoil {
        Some(Spoil::Conflict) => refusal(StatusCode::CONFLICT, "Conflict"),
        Some(Spoil::TooManyRequests) => {
            ([(RETRY_AFTER, "1")], refusal(StatusCode::TOO_MANY_REQUESTS, "TooManyRequests"))
                .into_response()
        }
        Some(Spoil::ServerError) => refusal(StatusCode::INTERNAL_SERVER_ERROR, "InternalError"),
        Some(Spoil::LostAnswer) => {
            let _ = forward(requests, request).await;
            refusal(StatusCode::INTERNAL_SERVER_ERROR, "InternalError")
        }
        Some(Spoil::Last) => {
            requests.last.send_replace(Some(false));
            let _ = forward(Arc::clone(&requests), request).await;
            requests.last.send_replace(Some(true));
            std::future::pending().await
        }
        None | Some(Spoil::Pass) => forward(requests, request)
            .await
            .unwrap_or_else(|_| StatusCode::BAD_GATEWAY.into_response()),
    }
}

async fn forward(requests: Arc<Requests>, request: Request) -> Result<Response> {
    let (head, body) = request.into_parts();
    let query = head.uri.query().unwrap_or_default();
    let is_watch = query.contains("watch=true");
    if query.contains("limit=") && !is_watch {
        *requests.history_is_lost.lock() = false;
    }
    if is_watch && *requests.history_is_lost.lock() {
        return Ok(([(CONTENT_TYPE, "application/json")], expired()).into_response());
    }
    let mut upstream =
        http::Request::builder().method(head.method).uri(format!("{}?{query}", head.uri.path()));
    for name in [ACCEPT, CONTENT_TYPE, USER_AGENT] {
        if let Some(value) = head.headers.get(&name) {
            upstream = upstream.header(name, value);
        }
    }
    let body = axum::body::to_bytes(body, usize::MAX).await?;
    let response = requests.upstream.send(upstream.body(body.into())?).await?.map(Body::new);
    Ok(if is_watch { response.map(|events| until_expiry(events, requests)) } else { response })
}

/// Passes on whole events, so that the error can follow any of them.
fn until_expiry(events: Body, requests: Arc<Requests>) -> Body {
    let start = Some((events.into_data_stream(), Vec::new(), requests));
    Body::from_stream(stream::unfold(start, |state| async {
        let (mut events, mut unfinished, requests) = state?;
        let chunk = tokio::select! {
            chunk = events.next() => chunk?,
            () = requests.expiry.notified() => return Some((Ok(expired()), None)),
        };
        let whole = chunk.map(|chunk| {
            unfinished.extend(chunk);
            let end = unfinished.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
            unfinished.drain(..end).collect()
        });
        Some((whole, Some((events, unfinished, requests))))
    }))
}

fn expired() -> Bytes {
    format!("{}\n", json!({"type": "ERROR", "object": status(StatusCode::GONE, "Expired")})).into()
}

fn refusal(code: StatusCode, reason: &str) -> Response {
    (code, Json(status(code, reason))).into_response()
}

fn status(code: StatusCode, reason: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
        "code": code.as_u16(), "reason": reason, "message": "injected by the test",
    })
}
