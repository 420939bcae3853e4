//! Self-managed serving certificates: one for all replicas, kept in a Secret, rotated with overlap.
//!
//! Every replica runs the same loop, and every write is a compare-and-swap, so none needs to lead.
//! That matters, because a pod must be ready before it may wait for a Lease.

mod issue;
mod rotation;
mod target;

use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, PostParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Client, Resource};
use kubework_manager::flags::go_duration;
use kubework_manager::{Check, Cluster, Manager, Recorder, ServingCertificate};
use prometheus_client::metrics::gauge::Gauge;
use tokio::time::{Instant, timeout};

use self::rotation::{Policy, State, Step};
use self::target::Target;

const RETRY_AFTER: Duration = Duration::from_secs(2);

/// Has the webhook make and rotate its own certificate, in place of reading `--certdir`.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Self-managed certificates")]
pub struct CertificateArgs {
    /// Keep a certificate in this existing Secret of the pod's namespace, and serve it
    #[arg(long, value_name = "NAME", requires = "certificate_host", conflicts_with = "certdir")]
    certificate_secret: Option<String>,

    /// A DNS name or IP address that the certificate is for; may be repeated
    #[arg(long, value_name = "HOST", requires = "certificate_secret")]
    certificate_host: Vec<String>,

    /// Keep the caBundles current in mutating/NAME, validating/NAME or crd/NAME; may be repeated
    #[arg(long, value_name = "KIND/NAME", requires = "certificate_secret")]
    inject_ca_into: Vec<Target>,

    /// How long a certificate lasts; it is replaced after two thirds of that
    #[arg(long, value_name = "DURATION", default_value = "8760h", value_parser = go_duration)]
    certificate_validity: Duration,

    /// How long a new CA is trusted before it is used, and an old one after
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = go_duration)]
    certificate_overlap: Duration,
}

impl CertificateArgs {
    /// The certificate that `manager` will keep current, if these flags ask for one.
    pub(crate) fn manage(
        &self,
        manager: &mut Manager,
        hub: &Cluster,
        namespace: &str,
    ) -> anyhow::Result<Option<ServingCertificate>> {
        let Some(secret) = &self.certificate_secret else { return Ok(None) };
        let (validity, overlap) = (self.certificate_validity, self.certificate_overlap);
        ensure!(
            overlap >= Duration::from_secs(1) && overlap <= validity / 6,
            "--certificate-overlap ({overlap:?}) must be at least 1s, and at most a sixth of \
             --certificate-validity ({validity:?})"
        );
        let help = "When the self-managed serving certificate expires, in Unix time";
        let keeper = Keeper {
            // Not fenced by the Lease: followers serve too.
            client: hub.direct_client(),
            secrets: Api::namespaced(hub.direct_client(), namespace),
            secret: secret.clone(),
            targets: self.inject_ca_into.clone(),
            policy: Policy { hosts: self.certificate_host.clone(), validity },
            overlap,
            serving: ServingCertificate::default(),
            trusted: manager.readiness_check("ca-bundles"),
            events: manager.recorder(hub, namespace),
            expiry: manager.metrics().register(
                "certificate_expiry_seconds",
                help,
                Gauge::default(),
            ),
            known: None,
            published_at: None,
        };
        let serving = keeper.serving.clone();
        manager.task("certificates", |stop| async move {
            stop.run_until_cancelled(keeper.run()).await;
            Ok(())
        });
        Ok(Some(serving))
    }
}

struct Keeper {
    client: Client,
    secrets: Api<Secret>,
    secret: String,
    targets: Vec<Target>,
    policy: Policy,
    overlap: Duration,
    serving: ServingCertificate,
    trusted: Check,
    events: Recorder,
    expiry: Gauge,
    /// What this replica serves from.
    known: Option<State>,
    /// Since when every target has held the bundle of `known`, as far as this replica has seen.
    published_at: Option<Instant>,
}

impl Keeper {
    async fn run(mut self) {
        let targets = self.targets.iter().map(|it| changes(it.api(&self.client), it.name()));
        let secret = changes(self.secrets.clone(), &self.secret);
        let mut changes = stream::select_all(targets.chain([secret]));
        let mut last_error = String::new();
        loop {
            let wait = match self.reconcile().await {
                Ok(wait) => {
                    last_error.clear();
                    wait
                }
                // Another replica wrote first.
                Err(error) if is_conflict(&error) => Duration::ZERO,
                Err(error) => {
                    let error = format!("{error:#}");
                    if error != last_error {
                        tracing::warn!(error, "cannot keep the certificates current");
                        last_error = error;
                    }
                    RETRY_AFTER
                }
            };
            let _ = timeout(wait, changes.next()).await;
            while let Some(Some(())) = changes.next().now_or_never() {}
        }
    }

    /// Takes one step, and says how long the next can wait.
    async fn reconcile(&mut self) -> anyhow::Result<Duration> {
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
            self.serve(state)?;
            self.publish(state, targets).await.inspect_err(|_| self.published_at = None)?;
        }

        let published_for = self.published_at.map_or(Duration::ZERO, |since| since.elapsed());
        let settles_in = self.overlap.saturating_sub(published_for);
        let now = Timestamp::now();
        let step = rotation::plan(stored.as_ref(), &self.policy, now, settles_in);
        if let Step::Wait(wait) = step {
            return Ok(wait);
        }
        let state = rotation::take(step, stored.or_else(|| self.known.clone()), &self.policy, now)?;
        state.write(&mut secret);
        let written = self.secrets.replace(&self.secret, &PostParams::default(), &secret).await;
        written.with_context(|| format!("cannot write the Secret {}", self.secret))?;
        tracing::info!(secret = self.secret, "{step}");
        self.events.normal(secret.object_ref(&()), "CertificateRotation", step.to_string());
        Ok(Duration::ZERO)
    }

    fn serve(&mut self, state: &State) -> anyhow::Result<()> {
        if self.known.as_ref() != Some(state) {
            let current = &state.current;
            self.serving.set(current.certificate.as_bytes(), current.key.as_bytes())?;
            self.expiry.set(current.not_after.as_second());
            (self.known, self.published_at) = (Some(state.clone()), None);
        }
        Ok(())
    }

    async fn publish(
        &mut self,
        state: &State,
        targets: Vec<anyhow::Result<Option<target::Live>>>,
    ) -> anyhow::Result<()> {
        for live in targets {
            if let Some(live) = live?
                && live.inject(&state.bundle()).await?
            {
                self.published_at = None;
            }
        }
        self.published_at.get_or_insert_with(Instant::now);
        self.trusted.pass();
        Ok(())
    }
}

fn is_conflict(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 409)
}

/// Ticks whenever the named object changes.
fn changes<K>(api: Api<K>, name: &str) -> BoxStream<'static, ()>
where
    K: Resource + Clone + serde::de::DeserializeOwned + std::fmt::Debug + Send + 'static,
{
    let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
    watcher(api, config).default_backoff().map(drop).boxed()
}
