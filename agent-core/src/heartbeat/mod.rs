//! Telling the hub that the cluster is alive. Only the leader does, since only it applies works.

mod facts;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use kubework_api::cluster::{CLUSTER_AVAILABLE, LEASE, ManagedCluster};
use kubework_api::paths::Collection;
use kubework_api::{Condition, conditions};
use kubework_manager::{Cluster, Manager};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::client::{Call, Client};
use crate::model::backoff::Backoff;

/// Nodes are many and large, and change slowly.
const FACTS_INTERVAL: Duration = Duration::from_secs(300);
const BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(60));

pub struct Heartbeat {
    cluster: String,
    hub: Client,
    spoke: Client,
    /// Fields of the ManagedCluster's status, and when they were read.
    facts: Option<(Map<String, Value>, Instant)>,
    lacked_claims: bool,
    period: Duration,
}

/// What works say in place of a heartbeat that was asked for, when they come from a broker.
pub fn without_api() -> Condition {
    let message = "the heartbeat needs the hub's API, and this agent's works come from a broker";
    tracing::warn!("{message}");
    let condition = Condition::new("Heartbeat", false, "HubAPIUnavailable", message);
    Condition { last_transition_time: Time(Timestamp::now()), ..condition }
}

impl Heartbeat {
    /// Its clients have no rate limit, so that a backlog of works cannot make the cluster seem dead.
    pub fn new(cluster: &str, hub: &Cluster, spoke: &Cluster) -> Self {
        let [hub, spoke] = [hub, spoke].map(|it| Client::new(it.direct_client()));
        Self {
            cluster: cluster.to_owned(),
            hub,
            spoke,
            facts: None,
            lacked_claims: false,
            period: ManagedCluster::default().lease_duration(),
        }
    }

    pub fn register(mut self, manager: &mut Manager) {
        manager.controller("heartbeat", |stop| async move {
            stop.run_until_cancelled(self.run()).await;
            Ok(())
        });
    }

    async fn run(&mut self) {
        let (mut failures, mut told) = (0, String::new());
        loop {
            let pause = match self.beat().await {
                Ok(()) => {
                    (failures, told) = (0, String::new());
                    self.period.mul_f64(1.0 + fastrand::f64() / 4.0)
                }
                Err(error) => {
                    let error = format!("{error:#}");
                    if std::mem::replace(&mut told, error.clone()) != error {
                        tracing::warn!(error, "cannot send the heartbeat");
                    }
                    failures += 1;
                    BACKOFF.after(failures - 1).min(self.period)
                }
            };
            tokio::time::sleep(pause).await;
        }
    }

    async fn beat(&mut self) -> Result<()> {
        let lease =
            Collection::new("coordination.k8s.io", "v1", "leases", &self.cluster).path_of(LEASE);
        let renewal = json!({"spec": {"renewTime": MicroTime(Timestamp::now())}});
        let renewed = self.hub.send(Call::merge(lease, &renewal)).await;

        let path = Collection::all::<ManagedCluster>(&()).path_of(&self.cluster);
        let hint = || {
            format!(
                "cannot read the ManagedCluster; `kubectl work cluster add {}` makes it, and grants that",
                self.cluster
            )
        };
        let mut stored: Value = self.hub.fetch(Call::get(path.clone())).await.with_context(hint)?;
        let cluster = ManagedCluster::deserialize(&stored)?;
        self.period = cluster.lease_duration();

        let available = self.probe().await;
        if available.is_true()
            && self.facts.as_ref().is_none_or(|(_, at)| at.elapsed() >= FACTS_INTERVAL)
        {
            self.facts = Some((
                facts::read(&self.spoke, self.period, &mut self.lacked_claims).await,
                Instant::now(),
            ));
        }
        let mut status = stored["status"].as_object().cloned().unwrap_or_default();
        status.extend(self.facts.iter().flat_map(|(facts, _)| facts.clone()));
        // With no Lease, nobody would notice when the condition stops being true.
        if renewed.is_ok() {
            let mut all = cluster.status.unwrap_or_default().conditions;
            conditions::set(&mut all, available, Timestamp::now());
            status.insert("conditions".to_owned(), json!(all));
        }
        if stored["status"].as_object() != Some(&status) {
            stored["status"] = status.into();
            self.hub
                .send(Call::update(path + "/status", &stored))
                .await
                .context("cannot write the ManagedCluster's status")?;
        }
        renewed.map(drop).context("cannot renew the Lease, which a hub makes under --liveness")
    }

    async fn probe(&self) -> Condition {
        let why = match tokio::time::timeout(
            self.period,
            self.spoke.send(Call::get("/livez".to_owned())),
        )
        .await
        {
            Ok(Ok(_)) => {
                return Condition::new(
                    CLUSTER_AVAILABLE,
                    true,
                    "ManagedClusterAvailable",
                    "The cluster's API server is live",
                );
            }
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it does not answer".to_owned(),
        };
        Condition::new(
            CLUSTER_AVAILABLE,
            false,
            "ManagedClusterKubeAPIServerUnavailable",
            format!("The cluster's API server is not live: {why}"),
        )
    }
}
