//! Logs, Events and metrics about what the agent does.

use std::fmt;
use std::sync::Weak;

use kube::Resource;
use kubework_api::ManifestWorkStatus;
use kubework_api::conditions::{self, APPLIED_WITH_WARNINGS, Stage};
use kubework_manager::{Metrics, Recorder};
use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::ConstGauge;

use crate::model::inventory::Inventory;
use crate::model::observation::Observation;
use crate::plan::{RecordStep, RecordVerb};
use crate::source::{WorkSource, Works};

/// Events are about the work's record, the one object that the work is sure to have on the spoke.
pub struct Telemetry {
    events: Option<Recorder>,
    repairs: Counter,
    failures: Counter,
    pub decodes: Counter,
}

impl Telemetry {
    pub fn new(metrics: &Metrics, events: Option<Recorder>) -> Self {
        let counter = |name, help| metrics.register(name, help, Counter::default());
        Self {
            events,
            repairs: counter(
                "drift_repairs",
                "Objects put right after an edit or deletion on the cluster",
            ),
            failures: counter("write_failures", "Writes to the cluster that began to fail"),
            decodes: counter("work_decodes", "Works and records decoded for a reconcile"),
        }
    }

    pub fn repair(&self, seen: &Observation, message: String) {
        self.repairs.inc();
        self.inform(seen, "DriftRepaired", message);
    }

    /// The work may be about to go, and its status with it.
    pub fn retained(&self, seen: &Observation, message: String) {
        self.inform(seen, "Retained", message);
    }

    /// Announces the warnings that a newly written status has and the one before did not.
    pub fn status(&self, seen: &Observation, status: &ManifestWorkStatus) {
        let old =
            seen.work.as_ref().and_then(|work| work.resource.condition(APPLIED_WITH_WARNINGS));
        if let Some(new) = conditions::find(&status.conditions, APPLIED_WITH_WARNINGS)
            && old.is_none_or(|old| old.message != new.message)
        {
            self.warn(seen, APPLIED_WITH_WARNINGS, new.message.clone());
        }
    }

    pub fn fight(&self, seen: &Observation, message: String) {
        self.warn(seen, "FieldContested", message);
    }

    pub fn failure(&self, seen: &Observation, message: String) {
        self.failures.inc();
        self.warn(seen, "WriteFailed", message);
    }

    /// Eviction deletes objects that nobody asked to delete, so its steps are announced.
    pub fn record_step(&self, seen: &Observation, step: &RecordStep) {
        let evicts = |record: &kubework_api::AppliedManifestWork| {
            record.status.as_ref().is_some_and(|status| status.eviction_start_time.is_some())
        };
        let work = &step.record.spec.manifest_work_name;
        if evicts(&step.record) && !seen.record.as_ref().is_some_and(evicts) {
            let message = format!(
                "the work {work} is not on this hub; its objects go after the grace period"
            );
            self.warn(seen, "EvictionStarted", message);
        } else if step.verb == RecordVerb::Update
            && Inventory::of(&step.record)
                .rewind
                .is_some_and(|it| Some(it) != seen.inventory.rewind)
        {
            let message = format!(
                "the work {work} went back to an earlier generation; the objects that it no longer \
                 lists go after the grace period"
            );
            self.warn(seen, "EvictionStarted", message);
        } else if step.verb == RecordVerb::Delete && seen.work.is_none() {
            self.warn(seen, "Evicted", format!("the work {work} was evicted"));
        }
    }

    fn inform(&self, seen: &Observation, reason: &'static str, message: String) {
        tracing::info!("{message}");
        if let (Some(events), Some(record)) = (&self.events, &seen.record) {
            events.normal(record.object_ref(&()), reason, message);
        }
    }

    fn warn(&self, seen: &Observation, reason: &'static str, message: String) {
        tracing::warn!("{message}");
        if let (Some(events), Some(record)) = (&self.events, &seen.record) {
            events.warning(record.object_ref(&()), reason, message);
        }
    }
}

/// The gauges that are read off the caches at each scrape.
pub struct Gauges {
    pub source: Weak<dyn WorkSource>,
    pub works: Weak<Mutex<Works>>,
}

impl fmt::Debug for Gauges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Gauges")
    }
}

impl Collector for Gauges {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let Some((source, works)) = self.source.upgrade().zip(self.works.upgrade()) else {
            return Ok(());
        };
        let gauge = |value: usize| ConstGauge::new(i64::try_from(value).unwrap_or(i64::MAX));
        let help = "Whether the hub's works are being watched.";
        gauge(source.current_since().is_some().into()).encode(encoder.encode_descriptor(
            "hub_connected",
            help,
            None,
            MetricType::Gauge,
        )?)?;
        let help = "Works by the stage of their Ready condition; Unknown while it is stale.";
        let mut family = encoder.encode_descriptor("works", help, None, MetricType::Gauge)?;
        let works = works.lock();
        for stage in [
            Some(Stage::Pending),
            Some(Stage::Progressing),
            Some(Stage::Error),
            Some(Stage::Succeeded),
            None,
        ] {
            let count = works.all().filter(|work| work.stage == stage).count();
            gauge(count).encode(
                family.encode_family(&[("state", stage.map_or("Unknown", Stage::as_str))])?,
            )?;
        }
        Ok(())
    }
}
