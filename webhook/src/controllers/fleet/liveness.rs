//! Which clusters are alive: each one's Lease, its Available condition, and its taints.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::FutureExt;
use futures::future::{BoxFuture, join};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use kubework_api::cluster::{
    CLUSTER_AVAILABLE, CLUSTER_NAME_LABEL, LEASE, ManagedCluster, Taint, UNAVAILABLE, UNREACHABLE,
};
use kubework_api::{Condition, ConditionStatus, conditions};
use kubework_manager::Metrics;
use kubework_manager::controller::{
    Action, Change, Controller, Index, Mirror, Priority, Queue, Reconciler,
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::requests::{object, owners, path, path_of, status};
use super::{Controllers, Listener, Shared, watcher};

/// So many periods with no renewal make a cluster unreachable.
const SILENT_PERIODS: u32 = 5;
/// A watch that is back sooner has kept no agent from renewing.
const SHORTEST_OUTAGE: Duration = Duration::from_secs(3);

/// How long one cluster may be silent.
#[derive(Default)]
struct Timer {
    /// The last renewal, or when the Lease was found missing.
    renewed: Option<Instant>,
    limit: Duration,
    /// When a shorter limit was first seen. The agent learns of it only with its next renewal.
    shortened: Option<Instant>,
}

impl Timer {
    fn left(
        &mut self,
        renewed: Option<Instant>,
        limit: Duration,
        listening_since: Instant,
        now: Instant,
    ) -> Duration {
        let renewed = *self.renewed.insert(renewed.or(self.renewed).unwrap_or(now));
        if limit >= self.limit || renewed > *self.shortened.get_or_insert(now) {
            (self.limit, self.shortened) = (limit, None);
        }
        self.limit.saturating_sub(now - renewed.max(listening_since))
    }
}

struct Liveness {
    shared: Arc<Shared>,
    leases: Mirror<Renewals>,
    /// The election, or the end of the last outage. Silence before then may have been the hub's own.
    listening_since: Mutex<Instant>,
}

/// Keeps when each Lease was last seen to change. The times in it are of another clock, and are not read.
struct Renewals(Arc<Queue<String>>);

impl Index for Renewals {
    type Item = Instant;

    fn read(_: &[u8]) -> serde_json::Result<Instant> {
        Ok(Instant::now())
    }

    fn changed(&self, changes: Vec<Change<Instant>>) {
        let gone =
            changes.iter().filter(|it| it.new.is_none()).filter_map(|it| it.key.split_once('/'));
        gone.for_each(|(cluster, _)| self.0.add(cluster.to_owned(), Priority::Urgent));
    }
}

pub(super) fn add(shared: &Arc<Shared>, metrics: &Metrics, controllers: &mut Controllers) {
    let queue = Arc::<Queue<_>>::default();
    let leases =
        watcher::<Lease>(&shared.hub).fields(&format!("metadata.name={LEASE}")).metadata_only();
    let leases = Mirror::new(leases, Renewals(Arc::clone(&queue)));
    let liveness =
        Liveness { shared: Arc::clone(shared), leases, listening_since: Instant::now().into() };
    controllers.add(Arc::new(liveness), Controller::new(queue, metrics, "liveness_").workers(4));
}

impl Listener for Liveness {
    fn follow(&self) -> BoxFuture<'_, ()> {
        let note_outages = async {
            let mut in_touch = None::<Instant>;
            loop {
                if in_touch.is_none_or(|at| at.elapsed() > SHORTEST_OUTAGE) {
                    *self.listening_since.lock() = Instant::now();
                }
                in_touch = self.leases.current_since().map(|_| Instant::now()).or(in_touch);
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        };
        join(self.leases.follow(|| self.listed()), note_outages).map(drop::<((), ())>).boxed()
    }

    fn listed(&self) {
        self.shared.clusters.all().iter().for_each(|it| self.cluster_changed(None, Some(it)));
    }

    fn cluster_changed(&self, _: Option<&ManagedCluster>, new: Option<&ManagedCluster>) {
        new.inspect(|cluster| self.leases.index().0.add(cluster.name_any(), Priority::Urgent));
    }
}

impl Reconciler for Liveness {
    type Key = String;
    type State = Timer;

    async fn reconcile(&self, name: &String, timer: &mut Timer) -> Result<Action> {
        let Shared { hub, clusters, .. } = &*self.shared;
        let is_current = clusters.is_current() && self.leases.current_since().is_some();
        let Some(cluster) = clusters
            .get("", name)
            .filter(|it| is_current && it.metadata.deletion_timestamp.is_none())
        else {
            return Ok(Action::await_change());
        };
        let version = json!({"resourceVersion": cluster.resource_version()});
        if let Some(taints) = new_taints(&cluster, Timestamp::now()) {
            let patch = json!({"metadata": version, "spec": {"taints": taints}});
            clusters
                .request("", name, hub.patch(path_of(&*cluster), &patch))
                .await
                .context("cannot change the cluster's taints")?;
            return Ok(Action::requeue(Duration::ZERO));
        }
        let (key, limit) =
            (self.leases.key(name, LEASE), cluster.lease_duration() * SILENT_PERIODS);
        let has_lease =
            self.leases.get(&key).is_some() || self.create_lease(&cluster, &key).await?;
        // One that never had the condition has an agent that sends no heartbeat.
        if cluster
            .condition(CLUSTER_AVAILABLE)
            .is_none_or(|it| it.status == ConditionStatus::Unknown)
        {
            return Ok(if has_lease {
                Action::await_change()
            } else {
                Action::requeue(cluster.lease_duration())
            });
        }
        let mut left = || {
            timer.left(
                self.leases.get(&key).map(|at| *at),
                limit,
                *self.listening_since.lock(),
                Instant::now(),
            )
        };
        // A watch can go quiet with no error, and then the agents could not reach the hub either.
        if left().is_zero() {
            let read = tokio::time::timeout(
                SHORTEST_OUTAGE,
                self.leases.request(&key, hub.get(path::<Lease>(name, LEASE))),
            );
            if !matches!(read.await, Ok(Ok(()))) {
                *self.listening_since.lock() = Instant::now();
            }
        }
        if !left().is_zero() {
            return Ok(Action::requeue(left().min(limit)));
        }
        let mut all = cluster.status.clone().unwrap_or_default().conditions;
        let message = format!("The agent has not renewed its Lease for {}s", limit.as_secs());
        let unknown = Condition::new(
            CLUSTER_AVAILABLE,
            ConditionStatus::Unknown,
            "ManagedClusterLeaseUpdateStopped",
            message,
        );
        conditions::set(&mut all, unknown, Timestamp::now());
        let patch = json!({"metadata": version, "status": {"conditions": all}});
        clusters.request("", name, hub.patch(path_of(&*cluster) + "/status", &patch)).await?;
        tracing::warn!(cluster = name, "its heartbeat has stopped");
        Ok(Action::requeue(Duration::ZERO))
    }
}

impl Liveness {
    /// Says whether the cluster has a namespace for it.
    async fn create_lease(&self, cluster: &ManagedCluster, key: &str) -> Result<bool> {
        let name = cluster.name_any();
        let mut lease = object::<Lease>(&name, LEASE);
        lease["metadata"]["labels"] = json!({CLUSTER_NAME_LABEL: name});
        lease["metadata"]["ownerReferences"] = owners(cluster);
        match self.leases.request(key, self.shared.hub.create(&lease)).await {
            Err(error)
                if status(&error).is_some_and(|it| {
                    it.code == 404 || it.message.contains("being terminated")
                }) =>
            {
                Ok(false)
            }
            outcome => outcome.map(|()| true).context("cannot create the cluster's Lease"),
        }
    }
}

/// The taints that go with the cluster's condition, unless it has them. One with no condition keeps its own.
fn new_taints(cluster: &ManagedCluster, now: Timestamp) -> Option<Vec<Value>> {
    let wanted = match cluster.condition(CLUSTER_AVAILABLE)?.status {
        ConditionStatus::True => None,
        ConditionStatus::False => Some(UNAVAILABLE),
        ConditionStatus::Unknown => Some(UNREACHABLE),
    };
    if Vec::from_iter(cluster.taints().filter(Taint::means_offline).map(|it| it.key))
        == wanted.as_slice()
    {
        return None;
    }
    // It is one outage, whichever way it shows.
    let since = cluster
        .taints()
        .find(Taint::means_offline)
        .and_then(|it| it.time_added)
        .unwrap_or(Time(now));
    let others = cluster
        .taints()
        .zip(&cluster.spec.taints)
        .filter(|(it, _)| !it.means_offline())
        .map(|(_, it)| json!(it));
    Some(
        others
            .chain(wanted.map(|key| json!({"key": key, "effect": "NoSelect", "timeAdded": since})))
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shorter_period_counts_from_the_next_renewal_and_a_missing_lease_is_silent() {
        let (start, seconds, mut timer) = (Instant::now(), Duration::from_secs, Timer::default());
        let mut left = |renewed: Option<u64>, limit, now| {
            timer
                .left(
                    renewed.map(|it| start + seconds(it)),
                    seconds(limit),
                    start,
                    start + seconds(now),
                )
                .as_secs()
        };
        assert_eq!(
            [
                left(Some(0), 300, 0),
                left(Some(60), 25, 100),
                left(Some(130), 25, 140),
                left(None, 25, 200)
            ],
            [300, 260, 15, 0]
        );
    }

    #[test]
    fn taints_follow_the_condition_and_spare_others() {
        let keys = |status: Option<&str>, taints: &[&str]| {
            let condition = |status| json!({"type": CLUSTER_AVAILABLE, "status": status, "reason": "R", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
            let taints =
                Vec::from_iter(taints.iter().map(|key| json!({"key": key, "effect": "NoSelect"})));
            let cluster = json!({"metadata": {}, "spec": {"taints": taints}, "status": {"conditions": Vec::from_iter(status.map(condition))}});
            let new = new_taints(&serde_json::from_value(cluster).unwrap(), Timestamp::UNIX_EPOCH)?;
            Some(Value::from_iter(new.iter().map(|it| it["key"].clone())))
        };
        assert_eq!(keys(None, &[]), None);
        assert_eq!(keys(Some("Unknown"), &["gpu"]), Some(json!(["gpu", UNREACHABLE])));
        assert_eq!(keys(Some("Unknown"), &[UNREACHABLE]), None);
        assert_eq!(keys(Some("False"), &[UNREACHABLE]), Some(json!([UNAVAILABLE])));
        assert_eq!(keys(Some("True"), &[UNAVAILABLE, "gpu"]), Some(json!(["gpu"])));
    }
}
