//! The controller: caches on every replica, and workers on the leader.

mod certificates;
mod deploy;
mod hub;
mod hub_wide;
mod inputs;
mod key;
mod placements;
mod presence;
mod register;
mod report;
mod revisions;
mod rollout;
mod triggers;
mod write;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use kubework_manager::Manager;
use kubework_manager::controller::{Action, Backoff, Controller, Reconciler};

use self::hub::Hub;
pub(crate) use self::hub::Settings;
use self::key::Key;
pub use self::triggers::Trigger;
use self::write::is_outdated;
use crate::template::LimitExceeded;

const WORKERS: usize = 8;
const BACKOFF: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(120));

pub(crate) fn attach(settings: Settings, manager: &mut Manager) {
    let hub = Arc::new(Hub::new(settings));
    let controller = Controller::new(Arc::clone(&hub.queue), manager.metrics(), "addon_");
    triggers::watch_all(&hub, manager);
    hub.definitions.iter().for_each(|(name, addon)| addon.attached(Trigger::new(&hub, name)));
    manager.controller("add-ons", |stop| async move {
        hub.definitions.keys().for_each(|name| hub.enqueue(Key::Announce(name.clone())));
        tokio::select! {
            () = controller.workers(WORKERS).backoff(BACKOFF).run(Arc::clone(&hub), stop) => {}
            () = triggers::watch_on_demand(&hub) => {}
        }
        Ok(())
    });
}

impl Reconciler for Hub {
    type Key = Key;
    type State = Option<Box<rollout::Memory>>;

    async fn reconcile(&self, key: &Key, memory: &mut Self::State) -> Result<Action> {
        match key {
            Key::Announce(name) => hub_wide::announce(self, name).await?,
            Key::HubWide(name) => hub_wide::reconcile(self, name).await?,
            Key::Rollout(name) => {
                return rollout::reconcile(self, name, memory.get_or_insert_default()).await;
            }
            Key::Installation { addon, cluster } => {
                let outcome = presence::reconcile(self, addon, cluster).await;
                match outcome.as_ref().is_err_and(|error| error.is::<LimitExceeded>()) {
                    true => self.over_limit.lock().insert(addon.clone()),
                    false => self.over_limit.lock().remove(addon),
                };
                // Both halves write a ManagedClusterAddOn, so their meeting there is no failure.
                if outcome.as_ref().is_err_and(is_outdated) {
                    return Ok(Action::requeue(hub::CACHE_LAG));
                }
                outcome?;
            }
            Key::Certificate(name) => certificates::reconcile(self, name).await?,
        }
        Ok(Action::await_change())
    }

    /// A template that runs into a limit goes through its clusters one at a time, or on a large fleet
    /// it would keep every worker from the other add-ons.
    fn locks(&self, key: &Key) -> Vec<String> {
        match key {
            Key::Installation { addon, .. } => {
                Vec::from_iter(self.over_limit.lock().get(addon).cloned())
            }
            _ => Vec::new(),
        }
    }

    async fn failed(&self, key: &Key, _: &mut Self::State, error: &anyhow::Error) {
        let error = format!("{error:#}");
        tracing::warn!(?key, error, "cannot reconcile; trying again");
        if let Some(events) = &self.events {
            events.warning(key.subject(), "AddOnFailed", error);
        }
    }
}
