//! Kubernetes clients that notice dead connections and follow rotated credentials.

mod deadline;
mod limit;
mod request;
mod source;
mod transport;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Context;
use http::StatusCode;
use jiff::Timestamp;
use parking_lot::RwLock;
use secrecy::SecretString;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use limit::RateLimit;
pub(crate) use request::RequestCounts;
pub use source::Source;

use self::limit::Limiter;
use self::request::Manner;
use self::transport::Transport;
use crate::election::Fence;
use crate::files::{POLL_INTERVAL, Snapshot};

/// How a cluster's client paces and bounds its requests.
#[derive(Clone, Debug)]
pub struct ClientOptions {
    /// A ceiling on the request rate. With none, the API server's fairness sets the pace.
    pub rate_limit: Option<RateLimit>,
    /// How long one attempt at a request, other than a watch, may take.
    pub timeout: Duration,
    /// How many times a request is repeated when the server asks for that.
    pub retries: u32,
}

impl Default for ClientOptions {
    fn default() -> Self {
        // The API server gives up after 60 s, and its error says more than ours could.
        Self { rate_limit: None, timeout: Duration::from_secs(65), retries: 8 }
    }
}

/// What a process's clients have in common.
#[derive(Clone, Default)]
pub(crate) struct Surroundings {
    pub(crate) program: String,
    pub(crate) counts: RequestCounts,
    pub(crate) fence: Fence,
    /// Cancelled to stop the process.
    pub(crate) stop: CancellationToken,
}

/// A connection to one API server, made by [`Manager::connect`](crate::Manager::connect).
#[derive(Clone)]
pub struct Cluster {
    shared: Arc<Shared>,
    client: kube::Client,
    direct: kube::Client,
}

struct Shared {
    name: &'static str,
    server_url: String,
    options: ClientOptions,
    limiter: Option<Limiter>,
    surroundings: Surroundings,
    transport: RwLock<Arc<Transport>>,
    /// Set when a request suggests that the connections or the credentials are no longer good.
    suspect: AtomicBool,
    /// A token of the kubeconfig's, and the one to send in its place.
    renewal: RwLock<Option<(SecretString, SecretString)>>,
    refusal: watch::Sender<Option<StatusCode>>,
}

impl Cluster {
    pub(crate) async fn connect(
        name: &'static str,
        source: Source,
        options: ClientOptions,
        surroundings: Surroundings,
    ) -> anyhow::Result<Self> {
        let loaded = load(&source, &surroundings.program).await;
        let loaded = loaded.with_context(|| format!("cannot configure the {name} client"))?;
        let shared = Arc::new(Shared {
            name,
            server_url: loaded.server_url,
            limiter: options.rate_limit.map(Limiter::new),
            options,
            surroundings,
            transport: RwLock::new(Arc::new(loaded.transport)),
            suspect: AtomicBool::new(false),
            renewal: RwLock::default(),
            refusal: watch::Sender::default(),
        });
        tokio::spawn(follow(Arc::downgrade(&shared), source, loaded.files, loaded.expiry));
        let client = |manner| {
            let shared = shared.clone();
            let send = move |request| request::send(shared.clone(), manner, request);
            kube::Client::new(tower::service_fn(send), &loaded.namespace)
        };
        Ok(Self { client: client(Manner::Paced), direct: client(Manner::Direct), shared })
    }

    /// The client for controllers: it keeps to the rate limit, retries when the server asks for
    /// that, and refuses to write once this replica's Lease has run out.
    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// The client for callers with a deadline of their own, such as admission: one attempt, at
    /// once, on a leader or not.
    pub fn direct_client(&self) -> kube::Client {
        self.direct.clone()
    }

    /// The server's URL exactly as the kubeconfig spells it. If that changes, the process stops.
    pub fn server_url(&self) -> &str {
        &self.shared.server_url
    }

    /// The bearer token that the kubeconfig now gives.
    pub fn token(&self) -> Option<SecretString> {
        self.shared.transport.read().token.clone()
    }

    /// Sends `renewed` for as long as the kubeconfig gives `original`.
    pub fn renew_token(&self, original: SecretString, renewed: SecretString) {
        *self.shared.renewal.write() = Some((original, renewed));
    }

    /// Follows whether the server refuses the credentials, or the right to list works. It has the code of that refusal.
    pub fn refusal(&self) -> watch::Receiver<Option<StatusCode>> {
        self.shared.refusal.subscribe()
    }

    /// The pod's namespace, or that of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }
}

struct Loaded {
    server_url: String,
    namespace: String,
    transport: Transport,
    files: Snapshot,
    /// When a credential plugin must be asked again.
    expiry: Option<Timestamp>,
}

/// Runs off the async threads, since it may wait for a credential plugin.
async fn load(source: &Source, program: &str) -> anyhow::Result<Loaded> {
    let (source, program) = (source.clone(), program.to_owned());
    let load = move || {
        let mut files = Snapshot::default();
        let (server_url, mut config) = source.read(&mut files)?;
        // A token file is among the files that are followed, and needs no timer.
        let has_token_file = config.auth_info.token_file.is_some();
        let expiry =
            kubework_kubeconfig::log_in(&mut config.auth_info)?.filter(|_| !has_token_file);
        let transport = Transport::new(&config, &program)?;
        Ok(Loaded { server_url, namespace: config.default_namespace, transport, files, expiry })
    };
    tokio::task::spawn_blocking(load).await?
}

/// Swaps in a new transport when the files behind it change or its credentials expire, until the clients are dropped.
async fn follow(
    shared: Weak<Shared>,
    source: Source,
    mut files: Snapshot,
    mut expiry: Option<Timestamp>,
) {
    let mut failing = false;
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let Some(shared) = shared.upgrade() else { return };
        let cluster = shared.name;
        let changed = files.refresh();
        let suspect = shared.suspect.swap(false, Ordering::Relaxed);
        // After a failure the cause may lie in a file that only the new kubeconfig names.
        if changed.is_none()
            && !suspect
            && !failing
            && expiry.is_none_or(|at| Timestamp::now() < at)
        {
            continue;
        }
        match load(&source, &shared.surroundings.program).await {
            Ok(loaded) if loaded.server_url != shared.server_url => {
                let server = loaded.server_url;
                tracing::warn!(cluster, server, "the kubeconfig names another server; stopping");
                return shared.surroundings.stop.cancel();
            }
            Ok(loaded) => {
                *shared.transport.write() = Arc::new(loaded.transport);
                (files, expiry) = (loaded.files, loaded.expiry);
                if changed.is_some() || failing {
                    tracing::info!(cluster, "reloaded the credentials");
                }
                failing = false;
            }
            Err(error) => {
                if changed.is_some() || !failing {
                    let error = format!("{error:#}");
                    tracing::warn!(cluster, error, "keeping the previous credentials");
                }
                failing = true;
            }
        }
    }
}
