//! Deleting works whose `ttlSecondsAfterFinished` has run out.

use std::collections::{BTreeSet, HashMap};
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use jiff::{SignedDuration, Timestamp};
use kube::api::{DeleteParams, ObjectMeta, Preconditions};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use kubework_api::ManifestWork;
use kubework_api::conditions::{self, COMPLETE, Condition};
use kubework_api::names::REPLICA_SET_LABEL;
use kubework_manager::{CancellationToken, Metrics};
use prometheus_client::metrics::counter::Counter;
use serde::{Deserialize, Deserializer};

/// A page of large works is held in memory whole.
const PAGE_SIZE: u32 = 20;
const RETRY_AFTER: SignedDuration = SignedDuration::from_secs(10);
/// Deadlines are on the wall clock, which can jump while a timer runs.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// A work without its manifests and their status.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = ManifestWork)]
struct Outline {
    metadata: ObjectMeta,
    #[serde(default, deserialize_with = "or_default")]
    spec: Spec,
    #[serde(default, deserialize_with = "or_default")]
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    delete_option: Option<Ttl>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Ttl {
    ttl_seconds_after_finished: Option<i64>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

/// One work that cannot be read must not fail the list that it comes in.
fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Default + serde::de::DeserializeOwned,
{
    let json = Box::<serde_json::value::RawValue>::deserialize(deserializer)?;
    Ok(serde_json::from_str(json.get()).unwrap_or_default())
}

impl Outline {
    /// When to delete the work, if ever.
    fn expiry(&self) -> Option<Timestamp> {
        if self.metadata.deletion_timestamp.is_some()
            || self.labels().contains_key(REPLICA_SET_LABEL)
        {
            return None;
        }
        let ttl = self.spec.delete_option.as_ref()?.ttl_seconds_after_finished?;
        let complete = conditions::find(&self.status.conditions, COMPLETE)?;
        // After an edit, it is for the agent to say whether the work is still complete.
        let is_current =
            complete.observed_generation.is_none_or(|seen| Some(seen) == self.metadata.generation);
        let expiry = complete.last_transition_time.0.checked_add(SignedDuration::from_secs(ttl));
        expiry.ok().filter(|_| complete.is_true() && is_current && ttl >= 0)
    }
}

/// A namespace and a name.
type Key = (String, String);

/// The works that will expire, and nothing of the others.
#[derive(Default)]
struct Schedule {
    by_time: BTreeSet<(Timestamp, Key)>,
    by_key: HashMap<Key, (Timestamp, Preconditions)>,
}

impl Schedule {
    fn observe(&mut self, event: watcher::Event<Outline>) {
        let key = |work: &Outline| (work.namespace().unwrap_or_default(), work.name_any());
        match event {
            watcher::Event::Init => *self = Self::default(),
            watcher::Event::InitDone => {}
            watcher::Event::Delete(work) => drop(self.remove(&key(&work))),
            watcher::Event::InitApply(work) | watcher::Event::Apply(work) => {
                self.remove(&key(&work));
                if let Some(expiry) = work.expiry() {
                    // What is deleted is exactly the version that was seen to expire.
                    let seen = Preconditions {
                        uid: work.uid(),
                        resource_version: work.resource_version(),
                    };
                    self.insert(key(&work), expiry, seen);
                }
            }
        }
    }

    fn insert(&mut self, key: Key, time: Timestamp, seen: Preconditions) {
        self.by_time.insert((time, key.clone()));
        self.by_key.insert(key, (time, seen));
    }

    fn remove(&mut self, key: &Key) -> Option<Preconditions> {
        let (time, seen) = self.by_key.remove(key)?;
        self.by_time.remove(&(time, key.clone()));
        Some(seen)
    }

    fn take_due(&mut self, now: Timestamp) -> Option<(Key, Preconditions)> {
        let (_, key) = self.by_time.first().filter(|(time, _)| *time <= now)?.clone();
        self.remove(&key).map(|seen| (key, seen))
    }

    fn time_to_next(&self, now: Timestamp) -> Duration {
        let until = |(time, _): &(Timestamp, Key)| now.duration_until(*time).try_into();
        let next = self.by_time.first().map(|next| until(next).unwrap_or_default());
        next.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP)
    }
}

/// The controller.
pub(crate) struct CleanUp {
    hub: Client,
    deletions: Counter,
}

impl CleanUp {
    pub(crate) fn new(hub: Client, metrics: &Metrics) -> Self {
        let help = "Complete works that were deleted when their TTL ran out";
        Self { hub, deletions: metrics.register("ttl_deletions", help, Counter::default()) }
    }

    pub(crate) async fn run(self, stop: CancellationToken) -> anyhow::Result<()> {
        let config = watcher::Config::default()
            .labels(&format!("!{REPLICA_SET_LABEL}"))
            .page_size(PAGE_SIZE);
        let mut events = pin!(watcher(Api::all(self.hub.clone()), config).default_backoff());
        let mut schedule = Schedule::default();
        loop {
            tokio::select! {
                () = stop.cancelled() => return Ok(()),
                Some(event) = events.next() => match event {
                    Ok(event) => schedule.observe(event),
                    Err(error) => tracing::warn!(%error, "cannot watch works for their TTL"),
                },
                () = tokio::time::sleep(schedule.time_to_next(Timestamp::now())) => {}
            }
            if let Some((key, seen)) = schedule.take_due(Timestamp::now())
                && let Err(error) = self.delete(&key, &seen).await
            {
                tracing::warn!(cluster = key.0, work = key.1, %error, "cannot delete an expired work");
                schedule.insert(key, Timestamp::now().checked_add(RETRY_AFTER)?, seen);
            }
        }
    }

    async fn delete(&self, (cluster, work): &Key, seen: &Preconditions) -> kube::Result<()> {
        let api = Api::<Outline>::namespaced(self.hub.clone(), cluster);
        match api.delete(work, &DeleteParams::default().preconditions(seen.clone())).await {
            Ok(_) => {
                tracing::info!(cluster, work, "deleted a complete work whose TTL ran out");
                self.deletions.inc();
                Ok(())
            }
            // It is gone or has changed, and the watch will say which.
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// A work that completed at second 100, with one field set.
    fn work(pointer: &str, value: Value) -> Outline {
        let mut work = json!({
            "metadata": {"namespace": "east", "name": "job", "uid": "u", "resourceVersion": "7",
                         "generation": 2, "labels": null, "deletionTimestamp": null},
            "spec": {"deleteOption": {"ttlSecondsAfterFinished": 30}},
            "status": {"conditions": [{"type": COMPLETE, "status": "True", "reason": "R", "message": "",
                                       "observedGeneration": 2, "lastTransitionTime": at(100)}]},
        });
        *work.pointer_mut(pointer).unwrap() = value;
        serde_json::from_str(&work.to_string()).unwrap()
    }

    const TTL: &str = "/spec/deleteOption/ttlSecondsAfterFinished";

    #[test]
    fn only_a_currently_complete_work_of_its_own_expires() {
        assert_eq!(work(TTL, json!(30)).expiry(), Some(at(130)));
        assert_eq!(work(TTL, json!(0)).expiry(), Some(at(100)));
        for (pointer, value) in [
            (TTL, Value::Null),
            (TTL, json!(-1)),
            (TTL, json!(i64::MAX)),
            ("/metadata/generation", json!(3)),
            ("/metadata/labels", json!({REPLICA_SET_LABEL: "a.b"})),
            ("/metadata/deletionTimestamp", json!(at(110))),
            ("/status/conditions/0/status", json!("False")),
            ("/status/conditions", json!("unreadable")),
        ] {
            assert_eq!(work(pointer, value).expiry(), None, "{pointer}");
        }
    }

    #[test]
    fn the_latest_version_decides() {
        let mut schedule = Schedule::default();
        schedule.observe(watcher::Event::Apply(work(TTL, json!(10))));
        schedule.observe(watcher::Event::Apply(work(TTL, json!(50))));
        assert!(schedule.take_due(at(149)).is_none());
        assert_eq!(schedule.time_to_next(at(149)), Duration::from_secs(1));
        let (_, seen) = schedule.take_due(at(150)).unwrap();
        assert_eq!((seen.uid.as_deref(), seen.resource_version.as_deref()), (Some("u"), Some("7")));

        schedule.observe(watcher::Event::Apply(work(TTL, json!(10))));
        schedule.observe(watcher::Event::Apply(work(TTL, Value::Null)));
        assert!(schedule.take_due(at(1000)).is_none());
    }
}
