//! What admission tells Prometheus.

use std::time::Duration;

use kubework_manager::Metrics;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

use super::Stage;
use super::reply::Reply;

type Labels = [(&'static str, &'static str); 2];

pub(super) struct ReviewMetrics {
    durations: Family<Labels, Histogram>,
    findings: Family<Labels, Counter>,
}

impl ReviewMetrics {
    pub fn new(metrics: &Metrics) -> Self {
        let from_100_microseconds: fn() -> _ =
            || Histogram::new(exponential_buckets(1e-4, 3.0, 11));
        Self {
            durations: metrics.register(
                "admission_review_duration_seconds",
                "Time from a review's headers to its reply",
                Family::new_with_constructor(from_100_microseconds),
            ),
            findings: metrics.register(
                "admission_findings",
                "Findings, by the severity that they were reported with",
                Family::default(),
            ),
        }
    }

    /// There is no reply to a request that was refused as no review.
    pub fn record(&self, stage: Stage, reply: Option<&Reply>, duration: Duration) {
        let outcome = match reply.map(Reply::is_allowed) {
            Some(true) => "allowed",
            Some(false) => "denied",
            None => "refused",
        };
        let labels = [("stage", stage.as_str()), ("outcome", outcome)];
        self.durations.get_or_create(&labels).observe(duration.as_secs_f64());
        for finding in reply.iter().flat_map(|reply| &reply.findings) {
            let severity = if finding.is_error() { "error" } else { "warning" };
            let labels = [("code", finding.rule.as_str()), ("severity", severity)];
            self.findings.get_or_create(&labels).inc();
        }
    }
}
