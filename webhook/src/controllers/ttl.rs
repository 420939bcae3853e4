//! Deleting works whose `ttlSecondsAfterFinished` has run out.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use jiff::{SignedDuration, Timestamp};
use kube::api::{DeleteParams, ObjectMeta, Preconditions};
use kube::{Api, Client, Resource, ResourceExt};
use kubework_api::ManifestWork;
use kubework_api::conditions::{self, COMPLETE, Condition};
use kubework_api::names::REPLICA_SET_LABEL;
use kubework_manager::Manager;
use kubework_manager::controller::{
    Action, Backoff, Change, Collection, Controller, Index, Mirror, Priority, Queue, Reconciler,
    Watcher,
};
use prometheus_client::metrics::counter::Counter;
use serde::{Deserialize, Deserializer};

/// A page of large works is held in memory whole.
const PAGE_SIZE: u32 = 20;
const BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(10));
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

/// A work that will expire.
struct Expiry {
    cluster: String,
    work: String,
    at: Timestamp,
    /// What is deleted is exactly the version that was seen to expire.
    seen: Preconditions,
}

impl Expiry {
    fn of(work: &Outline) -> Option<Self> {
        Some(Self {
            at: work.expiry()?,
            cluster: work.namespace()?,
            work: work.name_any(),
            seen: Preconditions { uid: work.uid(), resource_version: work.resource_version() },
        })
    }

    /// How long to sleep, unless it is due.
    fn wait(&self, now: Timestamp) -> Option<Duration> {
        (now < self.at).then(|| now.duration_until(self.at).unsigned_abs().min(LONGEST_SLEEP))
    }
}

/// Keeps and queues the works that will expire, and nothing of the others.
struct Expiries(Arc<Queue<Arc<str>>>);

impl Index for Expiries {
    type Item = Option<Box<Expiry>>;

    fn read(json: &[u8]) -> serde_json::Result<Self::Item> {
        Ok(Expiry::of(&serde_json::from_slice(json)?).map(Box::new))
    }

    fn changed(&self, changes: Vec<Change<Self::Item>>) {
        let expiring =
            changes.into_iter().filter(|it| it.new.as_deref().is_some_and(Option::is_some));
        expiring.for_each(|change| self.0.add(change.key, Priority::Urgent));
    }
}

struct CleanUp {
    hub: Client,
    works: Mirror<Expiries>,
    deletions: Counter,
}

/// Only the leader lists works, and no other controller waits for that list.
pub(super) fn attach(hub: Client, manager: &mut Manager) {
    let queue = Arc::<Queue<_>>::default();
    let controller =
        Controller::new(Arc::clone(&queue), manager.metrics(), "ttl_").backoff(BACKOFF);
    let works = Watcher::new(hub.clone(), Collection::all::<ManifestWork>(&()));
    let works = works.labels(&format!("!{REPLICA_SET_LABEL}")).page_size(PAGE_SIZE);
    let help = "Complete works that were deleted when their TTL ran out";
    let deletions = manager.metrics().register("ttl_deletions", help, Counter::default());
    let clean_up = Arc::new(CleanUp { hub, works: Mirror::new(works, Expiries(queue)), deletions });
    manager.controller("TTL clean-up", |stop| async move {
        tokio::select! {
            () = clean_up.works.follow(|| {}) => {}
            () = controller.run(Arc::clone(&clean_up), stop) => {}
        }
        Ok(())
    });
}

impl Reconciler for CleanUp {
    type Key = Arc<str>;
    type State = ();

    async fn reconcile(&self, key: &Arc<str>, (): &mut ()) -> anyhow::Result<Action> {
        let item = self.works.get(key);
        let Some(Some(expiry)) = item.as_deref() else { return Ok(Action::await_change()) };
        if let Some(wait) = expiry.wait(Timestamp::now()) {
            return Ok(Action::requeue(wait));
        }
        let Expiry { cluster, work, seen, .. } = &**expiry;
        let api = Api::<Outline>::namespaced(self.hub.clone(), cluster);
        match api.delete(work, &DeleteParams::default().preconditions(seen.clone())).await {
            Ok(_) => {
                tracing::info!(cluster, work, "deleted a complete work whose TTL ran out");
                self.deletions.inc();
            }
            // It is gone or has changed, and the watch will say which.
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => {}
            Err(error) => return Err(error).context("cannot delete an expired work"),
        }
        Ok(Action::await_change())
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
    fn the_version_that_was_seen_to_expire_is_due_at_its_time() {
        let expiry = Expiry::of(&work(TTL, json!(50))).unwrap();
        let waits = [0, 149, 150].map(|second| expiry.wait(at(second)));
        assert_eq!(waits, [Some(LONGEST_SLEEP), Some(Duration::from_secs(1)), None]);
        let seen = expiry.seen;
        assert_eq!((seen.uid.as_deref(), seen.resource_version.as_deref()), (Some("u"), Some("7")));
        assert!(Expiry::of(&work(TTL, Value::Null)).is_none());
    }
}
