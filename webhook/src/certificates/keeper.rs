//! One replica's part: serving what the Secret holds, publishing its CAs, and taking the next step.

use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, PostParams};
use kube::{Client, Resource};
use kubework_manager::controller::{Action, Reconciler};
use kubework_manager::{Check, Recorder, ServingCertificate};
use prometheus_client::metrics::gauge::Gauge;
use tokio::time::Instant;

use super::rotation::{self, Policy, State, Step};
use super::target::{self, Target};

pub(super) struct Keeper {
    pub(super) client: Client,
    pub(super) secrets: Api<Secret>,
    pub(super) secret: String,
    pub(super) targets: Vec<Target>,
    pub(super) policy: Policy,
    pub(super) overlap: Duration,
    pub(super) serving: ServingCertificate,
    pub(super) trusted: Check,
    pub(super) events: Recorder,
    pub(super) expiry: Gauge,
}

#[derive(Default)]
pub(super) struct Progress {
    /// What this replica serves from.
    known: Option<State>,
    /// Since when every target has held the bundle of `known`, as far as this replica has seen.
    published_at: Option<Instant>,
    last_error: String,
}

impl Reconciler for Keeper {
    type Key = ();
    type State = Progress;

    async fn reconcile(&self, (): &(), progress: &mut Progress) -> anyhow::Result<Action> {
        let wait = self.step(progress).await?;
        progress.last_error.clear();
        Ok(Action::requeue(wait))
    }

    async fn failed(&self, (): &(), progress: &mut Progress, error: &anyhow::Error) {
        let error = format!("{error:#}");
        if error != progress.last_error {
            tracing::warn!(error, "cannot keep the certificates current");
            progress.last_error = error;
        }
    }
}

impl Keeper {
    /// Takes one step, and says how long the next can wait.
    async fn step(&self, progress: &mut Progress) -> anyhow::Result<Duration> {
        // Targets are read before the Secret. A bundle that is stale by the time we write it then
        // meets a conflict, and never replaces a newer one. But one that cannot be read must not
        // keep this replica from following the Secret.
        let mut targets = Vec::new();
        for target in &self.targets {
            targets.push(target.read(&self.client).await);
        }
        let secret = self.secrets.get(&self.secret).await;
        let mut secret =
            secret.with_context(|| format!("cannot read the Secret {}", self.secret))?;
        let stored = State::read(&secret);
        if let Some(state) = &stored {
            self.serve(state, progress)?;
            self.publish(state, targets, progress)
                .await
                .inspect_err(|_| progress.published_at = None)?;
        }

        let published_for = progress.published_at.map_or(Duration::ZERO, |since| since.elapsed());
        let settles_in = self.overlap.saturating_sub(published_for);
        let now = Timestamp::now();
        let step = rotation::plan(stored.as_ref(), &self.policy, now, settles_in);
        if let Step::Wait(wait) = step {
            return Ok(wait);
        }
        let state =
            rotation::take(step, stored.or_else(|| progress.known.clone()), &self.policy, now)?;
        state.write(&mut secret);
        let written = self.secrets.replace(&self.secret, &PostParams::default(), &secret).await;
        written.with_context(|| format!("cannot write the Secret {}", self.secret))?;
        tracing::info!(secret = self.secret, "{step}");
        self.events.normal(secret.object_ref(&()), "CertificateRotation", step.to_string());
        Ok(Duration::ZERO)
    }

    fn serve(&self, state: &State, progress: &mut Progress) -> anyhow::Result<()> {
        if progress.known.as_ref() != Some(state) {
            let current = &state.current;
            self.serving.set(current.certificate.as_bytes(), current.key.as_bytes())?;
            self.expiry.set(current.not_after.as_second());
            (progress.known, progress.published_at) = (Some(state.clone()), None);
        }
        Ok(())
    }

    async fn publish(
        &self,
        state: &State,
        targets: Vec<anyhow::Result<Option<target::Live>>>,
        progress: &mut Progress,
    ) -> anyhow::Result<()> {
        for live in targets {
            if let Some(live) = live?
                && live.inject(&state.bundle(), &self.policy.hosts).await?
            {
                progress.published_at = None;
            }
        }
        progress.published_at.get_or_insert_with(Instant::now);
        self.trusted.pass();
        Ok(())
    }
}
