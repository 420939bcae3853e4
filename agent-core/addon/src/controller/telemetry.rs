//! What the controller tells its operators: metrics, and failures in the log and as Events.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::reflector::ObjectRef;
use kubework_api::addon::{ClusterManagementAddOn, ManagedClusterAddOn};
use kubework_manager::{Metrics, Recorder};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

use super::hub::{Hub, Key};

#[derive(Clone)]
pub(super) struct Telemetry {
    durations: Histogram,
    failures: Counter,
    events: Option<Recorder>,
}

impl Telemetry {
    pub(super) fn new(registry: &Metrics, events: Option<Recorder>, hub: &Arc<Hub>) -> Self {
        registry.register_collector(QueueDepth(Arc::downgrade(hub)));
        Self {
            durations: registry.register(
                "addon_reconcile_duration_seconds",
                "How long reconciles of add-ons take",
                Histogram::new(exponential_buckets(0.001, 4.0, 9)),
            ),
            failures: registry.register(
                "addon_reconcile_failures",
                "Reconciles of add-ons that failed and are tried again",
                Counter::default(),
            ),
            events,
        }
    }

    pub(super) fn reconciled(&self, took: Duration) {
        self.durations.observe(took.as_secs_f64());
    }

    pub(super) fn failed(&self, key: &Key, error: &anyhow::Error) {
        let error = format!("{error:#}");
        self.failures.inc();
        tracing::warn!(?key, error, "cannot reconcile; trying again");
        if let Some(events) = &self.events {
            events.warning(subject(key), "AddOnFailed", error);
        }
    }
}

fn subject(key: &Key) -> ObjectReference {
    match key {
        Key::Announce(name) | Key::HubWide(name) => {
            ObjectRef::<ClusterManagementAddOn>::new(name).into()
        }
        Key::Installation { addon, cluster } => {
            ObjectRef::<ManagedClusterAddOn>::new(addon).within(cluster).into()
        }
        Key::Certificate(name) => ObjectRef::<CertificateSigningRequest>::new(name).into(),
    }
}

#[derive(Debug)]
struct QueueDepth(Weak<Hub>);

impl Collector for QueueDepth {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let Some(hub) = self.0.upgrade() else { return Ok(()) };
        let help = "Reconciles of add-ons that are due and wait for a worker.";
        ConstGauge::new(i64::try_from(hub.queue.depth()).unwrap_or(i64::MAX)).encode(
            encoder.encode_descriptor("addon_queue_depth", help, None, MetricType::Gauge)?,
        )
    }
}
