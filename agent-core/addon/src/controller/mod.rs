//! The controller: caches on every replica, and workers on the leader.

mod cache;
mod certificates;
mod deploy;
mod hub;
mod hub_wide;
mod presence;
mod queue;
mod report;
mod retries;
mod telemetry;
mod triggers;
mod write;

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use futures::FutureExt;
use kube::Client;
use kubework_manager::{CancellationToken, Manager, Recorder};
use kubework_rules::admission::Limits;
use tokio::task::JoinSet;
use tokio::time::Instant;

use self::hub::{Hub, Key};
use self::retries::Retries;
use self::telemetry::Telemetry;
use crate::AddOn;
use crate::addon::Definition;

const WORKERS: usize = 8;

/// How often an add-on is looked at without a cause, for what its code reads that is not watched.
const RESYNC: Duration = Duration::from_secs(600);

/// Deploys add-ons and keeps their status, as part of a [`Manager`]'s process.
#[must_use]
pub struct AddOnManager {
    client: Client,
    definitions: BTreeMap<String, Arc<Definition>>,
    serves_templates: bool,
    limits: Limits,
    events: Option<Recorder>,
}

impl AddOnManager {
    /// A manager of no add-ons yet, given a client for the hub.
    pub fn new(client: Client) -> Self {
        Self {
            client,
            definitions: BTreeMap::new(),
            serves_templates: false,
            limits: Limits::default(),
            events: None,
        }
    }

    /// Adds an add-on. Its ClusterManagementAddOn is created at the start if it is missing.
    pub fn with(mut self, addon: impl AddOn) -> Result<Self> {
        let definition = Definition::new(addon);
        let name = definition.options.name.clone();
        check_name(&name)?;
        ensure!(!self.definitions.contains_key(&name), "there are two add-ons named {name}");
        self.definitions.insert(name, Arc::new(definition));
        Ok(self)
    }

    /// Adds the add-ons that TemplatedAddOns define. One process on a hub should do so.
    pub fn with_templates(self) -> Self {
        Self { serves_templates: true, ..self }
    }

    /// Splits works at this many bytes of manifests, for a hub whose limit is not the default.
    pub fn manifest_limit(self, manifest_bytes: usize) -> Self {
        Self { limits: Limits { manifest_bytes }, ..self }
    }

    /// Records its failures as Events, through a [`Manager::recorder`].
    pub fn events(self, recorder: Recorder) -> Self {
        Self { events: Some(recorder), ..self }
    }

    /// Adds its caches and its controller to a process.
    pub fn attach(mut self, manager: &mut Manager) {
        let events = self.events.take();
        let hub = Arc::new(Hub::new(self));
        let telemetry = Telemetry::new(manager.metrics(), events, &hub);
        triggers::watch_all(&hub, manager);
        manager.controller("add-ons", |stop| async move {
            hub.definitions.keys().for_each(|name| hub.queue.add(Key::Announce(name.clone())));
            let retries = Arc::default();
            let mut workers =
                JoinSet::from_iter((0..WORKERS).map(|_| {
                    work(hub.clone(), Arc::clone(&retries), telemetry.clone(), stop.clone())
                }));
            while workers.join_next().await.transpose()?.is_some() {}
            Ok(())
        });
    }
}

/// The name goes into labels and into the names of works.
pub(crate) fn check_name(name: &str) -> Result<()> {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    let is_label = (1..=63).contains(&name.len())
        && name.bytes().all(is_allowed)
        && name.trim_matches('-') == name;
    ensure!(
        is_label,
        "{name:?} cannot name an add-on: use at most 63 lower-case letters, digits and inner dashes"
    );
    Ok(())
}

async fn work(hub: Arc<Hub>, retries: Arc<Retries>, telemetry: Telemetry, stop: CancellationToken) {
    while let Some(key) = stop.run_until_cancelled(hub.queue.take()).await {
        let again = match retries.rest(&key, Instant::now()) {
            Some(rest) => Some(rest),
            None => attempt(&hub, &retries, &telemetry, &key).await,
        };
        again.into_iter().for_each(|delay| hub.queue.add_after(key.clone(), delay));
        hub.queue.done(key);
    }
}

/// Reconciles, and after a failure says when to try again.
async fn attempt(
    hub: &Hub,
    retries: &Retries,
    telemetry: &Telemetry,
    key: &Key,
) -> Option<Duration> {
    let started = Instant::now();
    let outcome = AssertUnwindSafe(reconcile(hub, key)).catch_unwind().await;
    telemetry.reconciled(started.elapsed());
    let Err(error) = outcome.unwrap_or_else(|_| Err(anyhow!("the add-on's code panicked"))) else {
        retries.succeeded(key);
        return None;
    };
    let delay = retries.failed(key, Instant::now());
    // A first conflict only means that a cache is behind.
    if delay > retries::FIRST || !write::is_conflict(&error) {
        telemetry.failed(key, &error);
    }
    Some(delay)
}

async fn reconcile(hub: &Hub, key: &Key) -> Result<()> {
    match key {
        Key::Announce(name) => hub_wide::announce(hub, name).await,
        Key::HubWide(name) => hub_wide::reconcile(hub, name).await,
        Key::Installation { addon, cluster } => presence::reconcile(hub, addon, cluster).await,
        Key::Certificate(name) => certificates::reconcile(hub, name).await,
    }
}
