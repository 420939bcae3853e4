//! Taking in a broker's changes.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, stream};
use kubework_api::AppliedManifestWork;
use kubework_cloudevents::{Change, Sink, Update, status_hash};
use kubework_manager::controller::{Backoff, Origin};

use super::{EventSource, find, update};
use crate::model::memo::Memo;
use crate::source::stored::Owed;
use crate::source::{StoredWork, Works};

const CONCURRENT_READS: usize = 8;

impl Sink for EventSource {
    async fn apply(&self, changes: &mut Vec<Change>) {
        let names = Vec::from_iter(changes.iter().filter_map(|change| {
            let Change::Updated(update) = change else { return None };
            let old = find(&self.works.lock(), &update.work.name, &update.work.uid);
            update::needs_record(old.as_deref(), update).then(|| Arc::clone(&update.work.name))
        }));
        let reads = stream::iter(names).map(|name| self.record(name));
        let records: HashMap<_, _> = reads.buffer_unordered(CONCURRENT_READS).collect().await;

        let mut works = self.works.lock();
        for change in changes.drain(..) {
            match change {
                Change::Updated(update) => {
                    let record = records.get(&update.work.name).and_then(Option::as_ref);
                    self.take_in(&mut works, *update, record);
                }
                Change::Vanished(name) => works.remove(name, Origin::Watch),
                Change::Reconnected => owe(&mut works, Owed::Again, |_| true),
                Change::StatusResync { source, hashes } => owe(&mut works, Owed::Resync, |work| {
                    let Some(report) = self.report(work, None) else { return false };
                    let differs = |known: &String| *known != status_hash(&report.status);
                    *report.work.source == source
                        && (hashes.is_empty() || hashes.get(&*report.work.uid).is_some_and(differs))
                }),
                _ => {}
            }
        }
    }
}

impl EventSource {
    /// From the server, since the cache may not have been filled yet.
    async fn record(&self, work: Arc<str>) -> (Arc<str>, Option<AppliedManifestWork>) {
        let (name, mut failures) = (kubework_api::record_name(&self.hub_hash, &work), 0);
        loop {
            match self.records.fetch(&name).await {
                Ok(record) => return (work, record.and_then(|it| it.decode().ok())),
                Err(error) if failures == 0 => {
                    tracing::warn!(%work, %error, "cannot read the record")
                }
                Err(_) => {}
            }
            tokio::time::sleep(Backoff::TRANSIENT.after(failures)).await;
            failures += 1;
        }
    }

    fn take_in(&self, works: &mut Works, update: Update, record: Option<&AppliedManifestWork>) {
        let origin = if update.is_listed { Origin::List } else { Origin::Watch };
        let (work, memo) = (&update.work, record.and_then(Memo::read));
        if update.deleted_at.is_some() && memo.is_some_and(|it| !it.is_of(&work.uid)) {
            // The record is a namesake's, and this work has nothing on the cluster.
            self.broker.dismiss(work);
            return works.remove(update.work.name, origin);
        }
        let old = find(works, &work.name, &work.uid);
        if let Some(work) =
            update::apply(old.as_deref(), update, record, (&self.cluster, &self.limits))
        {
            works.put(work, origin);
        }
    }
}

/// Has the next reconcile send a status though it has not changed. Sent from here, it might overtake a newer.
fn owe(works: &mut Works, owed: Owed, is_concerned: impl Fn(&StoredWork) -> bool) {
    let reported = works.all().filter(|it| it.has_status() && is_concerned(it));
    for name in Vec::from_iter(reported.map(|it| Arc::clone(&it.name))) {
        let Some(old) = works.get(&name) else { continue };
        if let Some(work) = old.redelivered(old.metadata(), old.raw_status(), Some(owed)) {
            works.put(work, Origin::List);
        }
    }
}
