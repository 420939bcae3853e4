//! The Lease by which an add-on's agent shows that it is alive.

use std::convert::Infallible;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};

/// How often a Lease is renewed unless it says otherwise.
pub(crate) const DEFAULT_PERIOD: Duration = Duration::from_secs(60);

/// Runs in an add-on's agent, and keeps [`Health::Lease`](crate::Health::Lease) True.
///
/// It needs get, create and update on Leases in the install namespace.
pub struct LeaseRenewer {
    api: Api<Lease>,
    name: String,
    period: Duration,
}

impl LeaseRenewer {
    /// A renewer for `addon`, given a client for the cluster that the agent runs on.
    pub fn new(client: Client, install_namespace: &str, addon: &str) -> Self {
        Self {
            api: Api::namespaced(client, install_namespace),
            name: addon.to_owned(),
            period: DEFAULT_PERIOD,
        }
    }

    /// Renews this often, and at most once a second, instead of once a minute. After five periods
    /// without a renewal, the add-on is no longer available.
    #[must_use]
    pub fn every(self, period: Duration) -> Self {
        Self { period: period.max(Duration::from_secs(1)), ..self }
    }

    /// Renews the Lease for ever, leaving out the times when `is_healthy` says no.
    pub async fn run(self, mut is_healthy: impl AsyncFnMut() -> bool) -> Infallible {
        loop {
            if is_healthy().await {
                let renewal = tokio::time::timeout(DEFAULT_PERIOD, self.renew()).await;
                if let Err(error) = renewal.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                    tracing::warn!(lease = self.name, %error, "cannot renew the add-on's Lease");
                }
            }
            tokio::time::sleep(self.period).await;
        }
    }

    async fn renew(&self) -> anyhow::Result<()> {
        let spec = Some(LeaseSpec {
            lease_duration_seconds: self.period.as_secs().try_into().ok(),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..LeaseSpec::default()
        });
        let params = PostParams::default();
        match self.api.get_opt(&self.name).await? {
            Some(lease) => self.api.replace(&self.name, &params, &Lease { spec, ..lease }).await?,
            None => {
                let metadata =
                    ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
                self.api.create(&params, &Lease { metadata, spec }).await?
            }
        };
        Ok(())
    }
}
