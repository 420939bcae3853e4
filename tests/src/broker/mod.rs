//! A gRPC broker for one cluster's works on a hub. It has the quirks of Open Cluster Management's, and
//! misbehaves further on request.

mod events;
mod serve;
mod source;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use kube::Api;
use kube::api::{ApiResource, DynamicObject};
use kubework_api::ManifestWork;
use parking_lot::Mutex;
use prost::Message;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

pub use self::events::{Attribute, CloudEvent};
use crate::{Authority, ControlPlane};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);

/// How a broker behaves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mood {
    /// As it should.
    #[default]
    Orderly,
    /// It delays each change by a random time, and sends it or an earlier one again.
    Disorderly,
    /// Its source keeps no versions.
    Unversioned,
    /// Each answer to a resync has an event that cannot be read.
    Garbling,
    /// It answers resyncs, and tells of no change.
    Mute,
    /// It accepts every request, and sends nothing but heartbeats.
    Silent,
    /// It has just restarted, and its cache is empty.
    Empty,
    /// It closes every connection.
    Down,
}

/// A running broker.
pub struct Broker {
    shared: Arc<Shared>,
    authority: Authority,
    url: String,
    config: PathBuf,
    _running: AbortOnDropHandle<()>,
}

struct Shared {
    api: Api<DynamicObject>,
    cluster: String,
    cut: Notify,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    mood: Mood,
    /// By UID.
    works: BTreeMap<String, Value>,
    subscribers: Vec<mpsc::UnboundedSender<Vec<u8>>>,
    changes: Vec<CloudEvent>,
    published: Vec<CloudEvent>,
    token: Option<String>,
    /// For each status that is to fail, whether it is written first.
    failures: Vec<bool>,
}

impl State {
    fn send(&mut self, message: &[u8]) {
        self.subscribers.retain(|subscriber| subscriber.send(message.to_vec()).is_ok());
    }
}

impl Broker {
    /// Starts a broker on loopback. Its config names a client certificate in files beside it.
    pub async fn start(plane: &ControlPlane, cluster: &str) -> Result<Self> {
        let resource = ApiResource::erase::<ManifestWork>(&());
        let shared = Arc::new(Shared {
            api: Api::namespaced_with(plane.hub.client()?, cluster, &resource),
            cluster: cluster.to_owned(),
            cut: Notify::new(),
            state: Mutex::default(),
        });
        let (authority, folder) = (Authority::new()?, plane.sandbox.folder("broker")?);
        let tls = authority.server()?.server_config_trusting(Some(&authority))?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = listener.local_addr()?.to_string();
        let (running, (listed, is_listed)) = (Arc::clone(&shared), oneshot::channel());
        let running = tokio::spawn(async move {
            let beat = async {
                loop {
                    running.state.lock().send(&CloudEvent::heartbeat().encode_to_vec());
                    tokio::time::sleep(HEARTBEAT_INTERVAL).await;
                }
            };
            tokio::join!(
                running.follow(listed),
                serve::accept(&running, listener, tls.into()),
                beat
            );
        });
        let _running = AbortOnDropHandle::new(running);
        is_listed.await?;

        std::fs::write(folder.join("ca.crt"), authority.credentials().certificate)?;
        authority.client(cluster, &[])?.write_to(&folder)?;
        let [ca, certificate, key] = ["ca.crt", "tls.crt", "tls.key"].map(|it| folder.join(it));
        let config =
            json!({"url": url, "caFile": ca, "clientCertFile": certificate, "clientKeyFile": key});
        std::fs::write(folder.join("config.yaml"), serde_saphyr::to_string(&config)?)?;
        Ok(Self { shared, authority, url, config: folder.join("config.yaml"), _running })
    }

    /// An agent's config file.
    pub fn config(&self) -> &Path {
        &self.config
    }

    /// Its address, as that file spells it.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Whose certificates it knows clients by.
    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    /// Has it take this token, and no earlier one.
    pub fn set_token(&self, token: &str) {
        self.shared.state.lock().token = Some(token.to_owned());
    }

    /// Changes its mood. Silence ends with the connections, and an empty cache by filling.
    pub fn set(&self, mood: Mood) {
        let old = std::mem::replace(&mut self.shared.state.lock().mood, mood);
        if old == mood {
            return;
        }
        if old == Mood::Silent || matches!(mood, Mood::Empty | Mood::Down) {
            self.cut();
        } else if old == Mood::Empty {
            let works = self.shared.state.lock().works.clone();
            works
                .values()
                .for_each(|it| self.shared.tell(CloudEvent::of_work(it, "create_request")));
        }
    }

    /// Closes every connection.
    pub fn cut(&self) {
        self.shared.cut.notify_waiters();
    }

    /// Fails the next statuses, before or after it writes them.
    pub fn fail(&self, count: usize, are_written: bool) {
        self.shared.state.lock().failures.extend(std::iter::repeat_n(are_written, count));
    }

    /// Sends any bytes as one message.
    pub fn send(&self, message: &[u8]) {
        self.shared.state.lock().send(message);
    }

    /// The event of each change so far, whether it was sent or not.
    pub fn changes(&self) -> Vec<CloudEvent> {
        self.shared.state.lock().changes.clone()
    }

    /// What agents have published, without its data.
    pub fn published(&self) -> Vec<CloudEvent> {
        self.shared.state.lock().published.clone()
    }
}
