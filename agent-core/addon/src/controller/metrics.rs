//! What the controller publishes at `/metrics`.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

use super::hub::Hub;

#[derive(Clone)]
pub(super) struct Metrics {
    durations: Histogram,
    failures: Counter,
}

impl Metrics {
    pub(super) fn register(registry: &kubework_manager::Metrics, hub: &Arc<Hub>) -> Self {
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
        }
    }

    pub(super) fn reconciled(&self, took: Duration) {
        self.durations.observe(took.as_secs_f64());
    }

    pub(super) fn failed(&self) {
        self.failures.inc();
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
