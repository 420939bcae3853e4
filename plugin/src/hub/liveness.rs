//! Which clusters have gone silent, so that what their works say may be long out of date.

use std::collections::BTreeMap;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use kubework_api::ConditionStatus;
use kubework_api::cluster::{LEASE, ManagedCluster};

use super::{Hub, HubError};

/// A cluster that has had a heartbeat, and is not available.
#[derive(Clone, Debug)]
pub(crate) struct Silence {
    /// `Unreachable` or `Unavailable`.
    pub word: &'static str,
    /// What that means for a status, as a sentence.
    pub remark: String,
}

impl Silence {
    pub fn of(cluster: &ManagedCluster) -> Option<Self> {
        let condition = cluster.silence()?;
        let word =
            if condition.status == ConditionStatus::False { "Unavailable" } else { "Unreachable" };
        let (name, since) =
            (cluster.name_any(), condition.last_transition_time.0.strftime("%F %R UTC"));
        let remark = format!(
            "The cluster {name} has been {} since {since}, so its status may be out of date.",
            word.to_lowercase()
        );
        Some(Self { word, remark })
    }
}

impl Hub {
    /// The ManagedClusters, or only one. With no such API, or no right to it, there are none.
    pub(crate) async fn visit_clusters(
        &self,
        only: Option<&str>,
        mut visit: impl FnMut(ManagedCluster),
    ) -> Result<(), HubError> {
        let api = Api::<ManagedCluster>::all(self.client());
        unless_hidden(match only {
            Some(name) => self.call(api.get(name)).await.map(&mut visit),
            None => self.visit(&api, ListParams::default(), visit).await,
        })
    }

    /// The silent ones among these clusters, or among all if none is named.
    pub(crate) async fn silences(
        &self,
        clusters: &[String],
    ) -> Result<BTreeMap<String, Silence>, HubError> {
        let (mut all, only) =
            (BTreeMap::new(), if let [name] = clusters { Some(&**name) } else { None });
        self.visit_clusters(only, |it| {
            all.extend(Silence::of(&it).map(|silence| (it.name_any(), silence)))
        })
        .await?;
        Ok(all)
    }

    /// When each cluster's Lease was last renewed, by the hub's own clock.
    pub(crate) async fn heartbeats(&self) -> Result<BTreeMap<String, Time>, HubError> {
        let (mut all, params) =
            (BTreeMap::new(), ListParams::default().fields(&format!("metadata.name={LEASE}")));
        let keep = |lease: Lease| {
            let written = lease.managed_fields().iter().filter_map(|it| it.time.clone()).max();
            let was_renewed = lease.spec.as_ref().is_some_and(|it| it.renew_time.is_some());
            all.extend(lease.namespace().zip(written.filter(|_| was_renewed)));
        };
        unless_hidden(self.visit(&Api::all(self.client()), params, keep).await).map(|()| all)
    }
}

fn unless_hidden(outcome: Result<(), HubError>) -> Result<(), HubError> {
    match outcome {
        Err(HubError::NotServed(_) | HubError::Forbidden(_) | HubError::NotFound(_)) => Ok(()),
        other => other,
    }
}
