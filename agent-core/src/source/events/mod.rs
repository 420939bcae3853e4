//! Works from a CloudEvents broker.
//!
//! A broker gives back neither status nor finalizer, so the works here show what it has accepted.

mod admit;
mod intake;
mod update;

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kubework_api::names::WORK_FINALIZER;
use kubework_api::{Condition, ManifestWork, ManifestWorkStatus};
use kubework_cloudevents::{Client, PublishError, Report};
use kubework_manager::controller::Origin;
use kubework_rules::admission::Limits;
use parking_lot::Mutex;
use serde_json::value::to_raw_value;

use super::stored::Owed;
use super::{HubSecret, SourceError, StoredWork, WorkSource, Works, Write};
use crate::model::memo::Memo;
use crate::spoke::Records;

pub struct EventSource {
    pub broker: Arc<Client>,
    pub cluster: String,
    pub hub_hash: String,
    pub limits: Limits,
    /// Conditions about the agent itself, which every status carries.
    pub notices: Vec<Condition>,
    pub works: Arc<Mutex<Works>>,
    pub records: Arc<Records>,
}

fn find(works: &Works, name: &str, uid: &str) -> Option<Arc<StoredWork>> {
    works.get(name).filter(|it| it.delivery.as_ref().is_some_and(|it| *it.work.uid == *uid))
}

fn hold(metadata: &mut ObjectMeta) {
    metadata.finalizers = Some(vec![WORK_FINALIZER.to_owned()]);
}

impl From<PublishError> for SourceError {
    fn from(error: PublishError) -> Self {
        match error {
            PublishError::Conflict => Self::Outdated,
            error => Self::Failed(error.to_string()),
        }
    }
}

impl EventSource {
    /// With no `status`, the last one that was accepted.
    fn report(&self, work: &StoredWork, status: Option<&ManifestWorkStatus>) -> Option<Report> {
        let delivery = work.delivery.as_ref()?;
        let status = status.cloned().or_else(|| work.decode_status());
        let notices = self.notices.iter().filter(|_| status.is_some()).cloned();
        let notices = Vec::from_iter(notices);
        let mut report = Report::new(delivery.work.clone(), status.unwrap_or_default());
        report.status.conditions.extend(notices);
        (report.metadata, report.is_resync) =
            (work.metadata(), delivery.owed == Some(Owed::Resync));
        Some(report)
    }

    /// The report on `seen`, unless a later generation has come.
    fn report_on(
        &self,
        seen: &ManifestWork,
        status: Option<&ManifestWorkStatus>,
    ) -> Result<Report, SourceError> {
        let [name, uid] =
            [&seen.metadata.name, &seen.metadata.uid].map(|it| it.as_deref().unwrap_or_default());
        let work = find(&self.works.lock(), name, uid);
        let report = work.and_then(|work| self.report(&work, status));
        report
            .filter(|it| it.metadata.generation == seen.metadata.generation)
            .ok_or(SourceError::Outdated)
    }

    /// Shows the effect of an accepted report, on the work as it is by now.
    fn accepted(&self, report: &Report, status: Option<&ManifestWorkStatus>) {
        let mut works = self.works.lock();
        let Some(old) = find(&works, &report.work.name, &report.work.uid) else { return };
        let mut metadata = old.metadata();
        if metadata.generation == report.metadata.generation {
            hold(&mut metadata);
        }
        let owed = (status.is_none() && old.has_status()).then_some(Owed::Again);
        let status = status.map_or_else(|| old.raw_status(), |it| to_raw_value(it).ok());
        if let Some(work) = old.redelivered(metadata, status, owed) {
            works.put(work, Origin::Own);
        }
    }

    async fn take_hold(&self, work: &ManifestWork) -> Result<(), SourceError> {
        let mut report = self.report_on(work, None)?;
        // The hub may never have seen these values, and a refusal of one must not keep the work from starting.
        report
            .status
            .resource_status
            .manifests
            .iter_mut()
            .for_each(|it| it.status_feedback.values.clear());
        // A record is made only after a status was accepted. An empty one now would wipe that out.
        let record =
            self.records.get(&kubework_api::record_name(&self.hub_hash, &report.work.name));
        let is_on_record = || Some(Memo::read(&record?.decode().ok()?)?.is_of(&report.work.uid));
        if !report.status.conditions.is_empty() || is_on_record() != Some(true) {
            self.broker.publish(&report).await?;
        }
        self.accepted(&report, None);
        Ok(())
    }

    async fn let_go(&self, work: &ManifestWork) -> Result<(), SourceError> {
        let report = self.report_on(work, None)?.deleted();
        self.broker.publish(&report).await?;
        self.broker.release(&report.work);
        let mut works = self.works.lock();
        if find(&works, &report.work.name, &report.work.uid).is_some() {
            works.remove(report.work.name, Origin::Own);
        }
        Ok(())
    }
}

impl WorkSource for EventSource {
    fn follow<'a>(&'a self, listed: &'a (dyn Fn() + Sync)) -> BoxFuture<'a, ()> {
        self.broker.follow(self, listed).boxed()
    }

    fn current_since(&self) -> Option<Timestamp> {
        self.broker.current_since()
    }

    fn is_partial(&self) -> bool {
        !self.broker.has_been_whole()
    }

    fn resync(&self) {
        self.broker.resync();
    }

    fn secret(&self, _: &str, _: Box<dyn Fn() + Send + Sync>) -> Option<HubSecret> {
        None
    }

    fn set_finalizer<'a>(&'a self, work: &'a ManifestWork, is_held: bool) -> Write<'a> {
        if is_held { self.take_hold(work).boxed() } else { self.let_go(work).boxed() }
    }

    fn write_status<'a>(
        &'a self,
        work: &'a ManifestWork,
        status: &'a ManifestWorkStatus,
    ) -> Write<'a> {
        Box::pin(async move {
            let report = self.report_on(work, Some(status))?;
            self.broker.publish(&report).await?;
            self.accepted(&report, Some(status));
            Ok(())
        })
    }
}
