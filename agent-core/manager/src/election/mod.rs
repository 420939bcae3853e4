//! Leader election on a Lease.
//!
//! Every write is a compare-and-swap, and no clock is compared with another machine's. A leader
//! counts its time from before it sent its last renewal, and a candidate from after it saw that
//! renewal, so with a renew deadline below the lease duration the leader always stops first.

mod lease;

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use futures::StreamExt;
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{Api, PostParams, WatchEvent, WatchParams};
use parking_lot::RwLock;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use self::lease::Observed;
use crate::LeaderArgs;

const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

/// Stops a former leader's writes at the client, even if the process was frozen past its deadline
/// and its controllers wake before the elector does.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fence(Arc<RwLock<Option<Instant>>>);

impl Fence {
    pub(crate) fn is_closed(&self) -> bool {
        self.0.read().is_some_and(|closes_at| Instant::now() >= closes_at)
    }

    fn close_at(&self, instant: Instant) {
        *self.0.write() = Some(instant);
    }
}

pub(crate) struct Elector {
    pub(crate) api: Api<Lease>,
    pub(crate) name: String,
    pub(crate) identity: String,
    pub(crate) timing: LeaderArgs,
    pub(crate) fence: Fence,
}

/// The Lease as we last wrote it, and when we must stop unless it is renewed.
pub(crate) struct Term {
    lease: Lease,
    ends: Instant,
}

enum Bid {
    Won(Box<Term>),
    HeldUntil(Instant),
}

impl Elector {
    /// Waits until this replica leads.
    pub(crate) async fn acquire(&self) -> Term {
        let period = self.timing.leader_election_retry_period;
        let mut observed = None;
        let mut last_error = String::new();
        loop {
            let bid = timeout(self.timing.leader_election_renew_deadline, self.bid(&mut observed));
            let error = match bid.await {
                Ok(Ok(Bid::Won(term))) => return *term,
                Ok(Ok(Bid::HeldUntil(expiry))) => {
                    let _ = timeout_at(expiry, self.change(observed.as_ref())).await;
                    continue;
                }
                // Another candidate was quicker.
                Ok(Err(kube::Error::Api(status))) if status.code == 409 => continue,
                Ok(Err(error)) => error.to_string(),
                Err(elapsed) => elapsed.to_string(),
            };
            if error != last_error {
                tracing::warn!(lease = self.name, error, "cannot take part in the election");
                last_error = error;
            }
            sleep(period).await;
        }
    }

    async fn bid(&self, observed: &mut Option<Observed>) -> kube::Result<Bid> {
        let found = self.api.get_opt(&self.name).await?;
        let known_holder = observed.as_ref().map(|seen| seen.holder.clone());
        let own_duration = self.timing.leader_election_lease_duration;
        *observed = Observed::after(observed.take(), found.as_ref(), Instant::now(), own_duration);
        if let Some(seen) = observed
            && seen.holder != self.identity
            && Instant::now() < seen.expires
        {
            if known_holder.as_ref() != Some(&seen.holder) {
                tracing::info!(lease = self.name, leader = seen.holder, "standing by");
            }
            return Ok(Bid::HeldUntil(seen.expires));
        }
        self.claim(found).await.map(|term| Bid::Won(Box::new(term)))
    }

    /// Returns when the Lease may have changed, so that a release is acted on at once.
    async fn change(&self, observed: Option<&Observed>) {
        let version = observed.map_or("0", |seen| &seen.version);
        let params = WatchParams::default().fields(&format!("metadata.name={}", self.name));
        if let Ok(events) = self.api.watch(&params.disable_bookmarks(), version).await
            && let Some(Ok(WatchEvent::Modified(_))) = std::pin::pin!(events).next().await
        {
            return;
        }
        sleep(self.timing.leader_election_retry_period).await;
    }

    /// Writes our name into the Lease, provided that it is still as `found`.
    async fn claim(&self, found: Option<Lease>) -> kube::Result<Term> {
        let ends = Instant::now() + self.timing.leader_election_renew_deadline;
        let exists = found.is_some();
        let duration = self.timing.leader_election_lease_duration;
        let now = jiff::Timestamp::now();
        let mut lease = lease::held_by(found.unwrap_or_default(), &self.identity, duration, now);
        lease.metadata.name = Some(self.name.clone());
        let lease = match exists {
            true => self.api.replace(&self.name, &PostParams::default(), &lease).await?,
            false => self.api.create(&PostParams::default(), &lease).await?,
        };
        self.fence.close_at(ends);
        Ok(Term { lease, ends })
    }

    /// Renews the Lease for as long as it can, and then says why it could not.
    pub(crate) async fn hold(&self, term: &mut Term) -> anyhow::Error {
        let period = self.timing.leader_election_retry_period;
        let mut wait = period;
        let mut cause = "the process was paused".to_owned();
        let reason = loop {
            sleep_until(term.ends.min(Instant::now() + wait)).await;
            let left = term.ends.saturating_duration_since(Instant::now());
            if left.is_zero() {
                break format!("it was not renewed in time: {cause}");
            }
            // Half of what is left, so that a dead connection leaves time to try another.
            let limit = (left / 2).max(left.min(period));
            cause = match timeout(limit, self.renew(&term.lease)).await {
                Ok(Ok(Some(renewed))) => {
                    (*term, wait) = (renewed, period);
                    continue;
                }
                Ok(Ok(None)) => break "another replica holds it".to_owned(),
                Ok(Err(error)) => error.to_string(),
                Err(_) => "the API server did not answer".to_owned(),
            };
            tracing::warn!(lease = self.name, error = cause, "cannot renew the Lease");
            wait = period / 4;
        };
        self.fence.close_at(Instant::now());
        anyhow!("lost the Lease {}: {reason}", self.name)
    }

    /// `None` if the Lease is no longer ours.
    async fn renew(&self, ours: &Lease) -> kube::Result<Option<Term>> {
        match self.claim(Some(ours.clone())).await {
            // Edited, deleted, or written by a renewal whose answer was lost.
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => {
                match self.api.get_opt(&self.name).await? {
                    Some(found) if lease::holder(&found) != Some(&self.identity) => Ok(None),
                    found => self.claim(found).await.map(Some),
                }
            }
            renewed => renewed.map(Some),
        }
    }

    /// Frees the Lease for the next replica. Call it only once the controllers have stopped.
    pub(crate) async fn release(&self) {
        self.fence.close_at(Instant::now());
        let released = timeout(RELEASE_TIMEOUT, self.vacate()).await.map_err(anyhow::Error::from);
        match released.and_then(|answer| Ok(answer?)) {
            Ok(true) => tracing::info!(lease = self.name, "released the Lease"),
            Ok(false) => {}
            Err(error) => tracing::warn!(lease = self.name, %error, "cannot release the Lease"),
        }
    }

    /// Takes our name out of the Lease, and says whether it was there.
    async fn vacate(&self) -> kube::Result<bool> {
        while let Some(mut lease) = self.api.get_opt(&self.name).await?
            && lease::holder(&lease) == Some(&self.identity)
        {
            lease.spec.get_or_insert_default().holder_identity = None;
            match self.api.replace(&self.name, &PostParams::default(), &lease).await {
                // A renewal that was under way when we stopped has landed.
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                replaced => return replaced.map(|_| true),
            }
        }
        Ok(false)
    }
}
