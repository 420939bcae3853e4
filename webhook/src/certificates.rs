//! Self-managed serving certificates: one for all replicas, kept in a Secret, rotated with overlap.
//!
//! Every replica runs the same loop, and every write is a compare-and-swap, so none needs to lead.
//! That matters, because a pod must be ready before it may wait for a Lease.

mod issue;
mod keeper;
mod rotation;
mod target;

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use clap::Args;
use futures::future::{join, join_all};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kubework_manager::controller::{
    Backoff, Collection, Controller, Event, Priority, Queue, Watcher,
};
use kubework_manager::flags::go_duration;
use kubework_manager::{Cluster, Manager, ServingCertificate};
use prometheus_client::metrics::gauge::Gauge;

use self::keeper::Keeper;
use self::rotation::Policy;
use self::target::Target;

/// Short, since a pod is not ready until this has worked.
const BACKOFF: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(2));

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
        };
        let serving = keeper.serving.clone();

        let targets = self.inject_ca_into.iter().map(|target| (target.collection(), target.name()));
        let watched =
            targets.chain([(Collection::all::<Secret>(&()).within(namespace), secret.as_str())]);
        let watchers = Vec::from_iter(watched.map(|(collection, name)| {
            Watcher::new(hub.direct_client(), collection)
                .fields(&format!("metadata.name={name}"))
                .metadata_only()
        }));
        let queue = Arc::<Queue<()>>::default();
        let controller = Controller::new(Arc::clone(&queue), manager.metrics(), "certificate_");
        manager.task("certificates", |stop| async move {
            queue.add((), Priority::Urgent);
            let changed = |event: Event<'_>| {
                if !matches!(event, Event::Interrupted { .. }) {
                    queue.add((), Priority::Urgent);
                }
            };
            let watch = join_all(watchers.iter().map(|watcher| watcher.follow(changed)));
            // Every write is a compare-and-swap, so there is nothing to wait for at the end.
            let keep = controller.backoff(BACKOFF).run(Arc::new(keeper), stop.clone());
            stop.run_until_cancelled(join(watch, keep)).await;
            Ok(())
        });
        Ok(Some(serving))
    }
}
