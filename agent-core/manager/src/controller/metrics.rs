//! What a controller counts.

use std::fmt;
use std::sync::Weak;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

use super::{Key, Queue};
use crate::Metrics;

pub(super) struct Counts {
    pub(super) reconciles: Counter,
    pub(super) seconds: Histogram,
    pub(super) failures: Counter,
    pub(super) panics: Counter,
}

impl Counts {
    pub(super) fn new<K: Key>(queue: Weak<Queue<K>>, metrics: &Metrics, prefix: &str) -> Self {
        let counter =
            |name, help| metrics.register(&format!("{prefix}{name}"), help, Counter::default());
        let counts = Self {
            reconciles: counter("reconciles", "Reconciles that have ended"),
            seconds: metrics.register(
                &format!("{prefix}reconcile_duration_seconds"),
                "How long reconciles take",
                Histogram::new(exponential_buckets(0.001, 4.0, 9)),
            ),
            failures: counter("reconcile_failures", "Reconciles that failed and are tried again"),
            panics: counter("reconcile_panics", "Reconciles that failed by a panic"),
        };
        metrics.register_collector(Lengths { queue, prefix: prefix.to_owned() });
        counts
    }
}

#[derive(Debug)]
struct Lengths<K> {
    queue: Weak<Queue<K>>,
    prefix: String,
}

impl<K: Key> Collector for Lengths<K> {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let Some((waiting, running)) = self.queue.upgrade().map(|it| it.lengths()) else {
            return Ok(());
        };
        for (name, help, value) in [
            ("queue_depth", "Reconciles that are due and wait for their turn.", waiting),
            ("reconciles_running", "Reconciles that are under way.", running),
        ] {
            let name = format!("{}{name}", self.prefix);
            ConstGauge::new(i64::try_from(value).unwrap_or(i64::MAX))
                .encode(encoder.encode_descriptor(&name, help, None, MetricType::Gauge)?)?;
        }
        Ok(())
    }
}
