//! Staying subscribed, and carrying out what the ledger decides.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::stream::{FuturesUnordered, StreamExt};
use jiff::Timestamp;
use kubework_manager::controller::{Backoff, jittered};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::config::Config;
use crate::event::Kind;
use crate::grpc::{Connection, Target};
use crate::ledger::Ledger;
use crate::report::Encoder;
use crate::{Change, Event, Report, WorkRef};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// Three of a broker's heartbeats at their usual pace, and a little.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(35);
/// A broker writes from a cache, which needs a moment to see the broker's own last write.
const CONFLICT: Backoff = Backoff::new(Duration::from_millis(10), Duration::from_secs(1));
const TRIES_ON_CONFLICT: u32 = 6;

/// Takes in changes.
pub trait Sink: Sync {
    /// Takes in all of `changes` at one moment, and empties it then. If the future is dropped before
    /// that, they are offered again.
    fn apply(&self, changes: &mut Vec<Change>) -> impl Future<Output = ()> + Send;
}

/// Why a broker did not take an event.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PublishError {
    /// The work keeps changing under the broker.
    #[error("the work has changed on the hub")]
    Conflict,
    /// The credentials are no longer good.
    #[error("the broker refuses the credentials: {0}")]
    Unauthenticated(String),
    /// Any other cause.
    #[error("{0}")]
    Failed(String),
}

/// One cluster's link to its broker.
pub struct Client {
    config_path: PathBuf,
    url: String,
    encoder: Encoder,
    ledger: Mutex<Ledger>,
    undelivered: tokio::sync::Mutex<Vec<Change>>,
    link: Mutex<Option<Link>>,
    has_been_whole: AtomicBool,
    /// The ledger may want a resync, or the link has been dropped.
    wake: Notify,
    has_answers: Notify,
}

struct Link {
    connection: Connection,
    current_since: Option<Timestamp>,
}

/// Drops the link however a subscription ends.
struct Subscribed<'a>(&'a Mutex<Option<Link>>);

impl Drop for Subscribed<'_> {
    fn drop(&mut self) {
        *self.0.lock() = None;
    }
}

impl Client {
    /// Checks a gRPC config file, without contacting the broker. It is read again for each connection.
    pub fn grpc(config_path: PathBuf, cluster: &str, client_id: &str) -> Result<Self> {
        let config = Config::read(&config_path)?;
        Target::new(&config).with_context(|| config_path.display().to_string())?;
        for key in &config.unknown_keys {
            tracing::warn!(key, "the broker's config has an unknown key");
        }
        Ok(Self {
            config_path,
            url: config.url,
            encoder: Encoder::new(cluster, client_id),
            ledger: Mutex::new(Ledger::new(Instant::now())),
            undelivered: tokio::sync::Mutex::default(),
            link: Mutex::default(),
            has_been_whole: AtomicBool::new(false),
            wake: Notify::new(),
            has_answers: Notify::new(),
        })
    }

    /// The broker's address, as the config spells it.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Since when the sink has had every work, if that is proven and the broker is in touch.
    pub fn current_since(&self) -> Option<Timestamp> {
        self.link.lock().as_ref()?.current_since
    }

    /// Whether the sink has ever had every work.
    pub fn has_been_whole(&self) -> bool {
        self.has_been_whole.load(Ordering::Acquire)
    }

    /// Asks for a new whole list.
    pub fn resync(&self) {
        self.ledger.lock().list_again(Instant::now());
        self.wake.notify_one();
    }

    /// Keeps `sink` current, and calls `listed` once a subscription has brought its first list.
    ///
    /// It returns only if the config comes to name another broker, which is another hub.
    pub async fn follow(&self, sink: &impl Sink, listed: &(dyn Fn() + Sync)) {
        let (mut failures, mut last_cause) = (0, String::new());
        loop {
            let started = Instant::now();
            let Err(error) = match Config::read(&self.config_path) {
                Ok(config) if config.url != self.url => {
                    return tracing::error!(url = config.url, "the config names another broker");
                }
                Ok(config) => self.subscribe(&config, sink, listed).await,
                Err(error) => Err(error),
            };
            if started.elapsed() > 2 * HEARTBEAT_TIMEOUT {
                (failures, last_cause) = (0, String::new());
            }
            let cause = format!("{error:#}");
            if cause != last_cause {
                tracing::warn!(cause, "out of touch with the broker");
            }
            sleep(jittered(Backoff::TRANSIENT.after(failures))).await;
            (failures, last_cause) = (failures.saturating_add(1), cause);
        }
    }

    async fn subscribe(
        &self,
        config: &Config,
        sink: &impl Sink,
        listed: &(dyn Fn() + Sync),
    ) -> Result<Infallible> {
        let open = async {
            let connection = Target::new(config)?.connect().await?;
            anyhow::Ok((connection.subscribe(&self.encoder.cluster).await?, connection))
        };
        let patience = config.healthiness_timeout.unwrap_or(REQUEST_TIMEOUT);
        let (mut events, connection) =
            timeout(patience, open).await.context("it does not answer")??;
        *self.link.lock() = Some(Link { connection: connection.clone(), current_since: None });
        let _subscribed = Subscribed(&self.link);
        self.ledger.lock().subscribed(Instant::now());

        // A broker answers a resync only once it has sent the works, so both go on side by side.
        let mut resyncs = FuturesUnordered::new();
        let subscribed = Instant::now();
        let (mut silence, mut last_heard) = (config.healthiness_timeout, subscribed);
        loop {
            if self.deliver(sink).await? {
                listed();
            }
            let (versions, due) = {
                let mut ledger = self.ledger.lock();
                (ledger.resync(Instant::now(), Timestamp::now())?, ledger.next_resync())
            };
            resyncs.extend(versions.map(|it| connection.publish(self.encoder.resync(&it))));
            tokio::select! {
                biased;
                Some(result) = resyncs.next() => result.context("it refuses a resync")?,
                message = events.next() => {
                    let event = Event::decode(message?, &self.encoder.cluster);
                    if matches!(event.0, Kind::Heartbeat) {
                        // The first comes after one interval, which the broker's flags may have made any length.
                        silence.get_or_insert(HEARTBEAT_TIMEOUT.max(3 * subscribed.elapsed()));
                    }
                    last_heard = Instant::now();
                    self.ledger.lock().receive(event, last_heard);
                }
                () = self.wake.notified() => {}
                () = until(due) => {}
                () = until(silence.map(|it| last_heard + it)) => bail!("its heartbeats have stopped"),
            }
        }
    }

    /// Hands the ledger's changes on, and tells whether this subscription has had a list.
    async fn deliver(&self, sink: &impl Sink) -> Result<bool> {
        let mut undelivered = self.undelivered.lock().await;
        undelivered.extend(self.ledger.lock().take_changes());
        if !undelivered.is_empty() {
            sink.apply(&mut undelivered).await;
            undelivered.shrink_to_fit();
        }
        let (ledger, mut link) = (self.ledger.lock(), self.link.lock());
        link.as_mut().context("it refuses the credentials")?.current_since = ledger.current_since();
        self.has_been_whole.fetch_or(ledger.current_since().is_some(), Ordering::Release);
        if ledger.has_answers() {
            self.has_answers.notify_one();
        }
        Ok(ledger.is_listed())
    }

    /// Tells the source of the works that the sink never hears of, for ever. Only a leader should.
    pub async fn answer(&self) -> Infallible {
        loop {
            let Some(report) = self.ledger.lock().take_answer() else {
                self.has_answers.notified().await;
                continue;
            };
            if let Err(error) = self.publish(&report).await {
                tracing::warn!(work = %report.work.name, %error, "cannot report on the work");
                self.ledger.lock().answer_failed(Instant::now());
                self.wake.notify_one();
            }
        }
    }

    /// Sends a status. The broker also accepts, and drops, one for a work that has changed or gone.
    pub async fn publish(&self, report: &Report) -> Result<(), PublishError> {
        for tries in 0..TRIES_ON_CONFLICT {
            let connection = self.link.lock().as_ref().map(|link| link.connection.clone());
            let failed = |why: &str| PublishError::Failed(format!("the broker {why}"));
            let connection = connection.ok_or_else(|| failed("is out of touch"))?;
            let result = timeout(REQUEST_TIMEOUT, connection.publish(self.encoder.status(report)));
            match result.await.map_err(|_| failed("does not answer"))? {
                Err(PublishError::Conflict) => sleep(CONFLICT.after(tries)).await,
                // The next connection has whatever has taken their place.
                Err(error @ PublishError::Unauthenticated(_)) => {
                    *self.link.lock() = None;
                    self.wake.notify_one();
                    return Err(error);
                }
                result => return result,
            }
        }
        Err(PublishError::Conflict)
    }

    /// Forgets a deleted work that has nothing on the cluster. Whenever its deletion comes again, the
    /// source is told so.
    pub fn release(&self, work: &WorkRef) {
        self.ledger.lock().release(work, Instant::now());
        self.wake.notify_one();
    }

    /// [Releases](Self::release) a work, and has the source told at once.
    pub fn dismiss(&self, work: &WorkRef) {
        self.ledger.lock().dismiss(work, Instant::now());
        self.wake.notify_one();
    }
}

async fn until(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => std::future::pending().await,
    }
}
