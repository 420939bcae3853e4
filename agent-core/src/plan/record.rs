//! Keeping the AppliedManifestWork in step with the work and the inventory.

use kubework_api::names::RECORD_FINALIZER;
use kubework_api::{
    AppliedManifestWork, AppliedManifestWorkSpec, AppliedManifestWorkStatus, AppliedResource,
    record_name,
};

use super::{Next, RecordStep, RecordVerb};
use crate::Settings;
use crate::model::digest::Digest;
use crate::model::inventory::{Inventory, NOTES_ANNOTATION, resources_of};
use crate::model::memo::{Memo, keeping_both};
use crate::model::work::Work;

/// The next write that brings the record in line, if it is not.
pub fn update(
    settings: &Settings,
    work: &Work,
    record: Option<&AppliedManifestWork>,
    mut inventory: Inventory,
) -> Next {
    let mut wanted = record.cloned().unwrap_or_default();
    wanted.spec = AppliedManifestWorkSpec {
        hub_hash: settings.hub_hash.clone(),
        agent_id: settings.agent_id.clone(),
        manifest_work_name: work.name().to_owned(),
    };
    let metadata = &mut wanted.metadata;
    metadata.name = Some(record_name(&settings.hub_hash, work.name()));
    // Copied when they change, not whenever they differ: admission on the spoke may add its own.
    let labels = &work.resource.metadata.labels;
    let copied = labels.as_ref().map(Digest::of);
    if std::mem::replace(&mut inventory.labels, copied) != copied {
        metadata.labels.clone_from(labels);
    }
    metadata
        .annotations
        .get_or_insert_default()
        .insert(NOTES_ANNOTATION.to_owned(), inventory.notes());
    let finalizers = metadata.finalizers.get_or_insert_default();
    if !finalizers.iter().any(|name| name == RECORD_FINALIZER) {
        finalizers.push(RECORD_FINALIZER.to_owned());
    }
    if work.needs_memo {
        Memo::of(&work.resource).write_to(&mut wanted);
    }
    let Some(record) = record else { return Next::record(RecordVerb::Create, wanted) };

    if let Some(step) = without_obsolete(record, &inventory) {
        return step;
    }
    // A new UID vouches for the note beside it, so the note goes first.
    if wanted != *record {
        return Next::record(RecordVerb::Update, wanted);
    }
    with_resources(record, inventory.resources())
}

/// Before a record is taken down: notes an edit that came with the deletion, since a restart would lose it.
pub fn note_last_edit(work: &Work, record: &AppliedManifestWork) -> Option<Next> {
    let memo = work.needs_memo.then(|| Memo::of(&work.resource))?;
    Memo::read(record).is_none_or(|old| old.spec != memo.spec).then(|| with_memo(record, memo))
}

/// Notes what a refused edit would keep, since the work may be deleted before it is mended.
pub fn note_refused_edit(work: &Work, record: &AppliedManifestWork) -> Option<Next> {
    let mut memo = Memo::read(record).filter(|_| work.needs_memo)?;
    let both = keeping_both(memo.spec.clone(), work.resource.spec.clone());
    (std::mem::replace(&mut memo.spec, both) != memo.spec).then(|| with_memo(record, memo))
}

fn with_memo(record: &AppliedManifestWork, memo: Memo) -> Next {
    let mut record = record.clone();
    memo.write_to(&mut record);
    Next::record(RecordVerb::Update, record)
}

/// While a record is taken down: drops the objects that are out, which other works may be waiting for.
pub fn shrink(record: &AppliedManifestWork, inventory: &Inventory) -> Next {
    without_obsolete(record, inventory).unwrap_or_else(|| {
        match *inventory == Inventory::of(record) {
            true => Next::Rest,
            false => Next::Record(with_notes(record, inventory)),
        }
    })
}

pub fn with_notes(record: &AppliedManifestWork, inventory: &Inventory) -> RecordStep {
    let mut record = Box::new(record.clone());
    let annotations = record.metadata.annotations.get_or_insert_default();
    annotations.insert(NOTES_ANNOTATION.to_owned(), inventory.notes());
    RecordStep { verb: RecordVerb::Update, record }
}

/// Notes and status take a write each, and a UID leaves status before its note changes or goes.
/// Beside the note that announces its successor, it would say that this was written and has gone
/// again; with no note, that Open Cluster Management's agent wrote it.
fn without_obsolete(record: &AppliedManifestWork, inventory: &Inventory) -> Option<Next> {
    let is_current = |old: &&AppliedResource| {
        inventory.entries.get(&old.identifier()).is_some_and(|entry| entry.uid.is_some())
    };
    let current = Vec::from_iter(resources_of(record).iter().filter(is_current).cloned());
    (current.len() < resources_of(record).len()).then(|| {
        let mut record = record.clone();
        record.status.get_or_insert_default().applied_resources = current;
        Next::record(RecordVerb::UpdateStatus, record)
    })
}

/// The status of a record whose work is there, which also ends any eviction.
fn with_resources(record: &AppliedManifestWork, applied_resources: Vec<AppliedResource>) -> Next {
    let status = AppliedManifestWorkStatus { applied_resources, eviction_start_time: None };
    if record.status.clone().unwrap_or_default() == status {
        return Next::Rest;
    }
    Next::record(
        RecordVerb::UpdateStatus,
        AppliedManifestWork { status: Some(status), ..record.clone() },
    )
}
