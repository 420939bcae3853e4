//! Keeping the AppliedManifestWork in step with the work and the inventory.

use kubework_api::names::RECORD_FINALIZER;
use kubework_api::{
    AppliedManifestWork, AppliedManifestWorkSpec, AppliedManifestWorkStatus, AppliedResource,
    record_name,
};

use super::{Next, RecordVerb};
use crate::Settings;
use crate::digest::Digest;
use crate::inventory::{Inventory, NOTES_ANNOTATION, resources_of};
use crate::observation::Work;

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
    let Some(record) = record else { return Next::record(RecordVerb::Create, wanted) };

    // Notes and status take a write each. The note that announces a new object must never stand
    // beside the UID of its predecessor, which would say that it was written and has gone again.
    let is_obsolete = |old: &AppliedResource| {
        inventory.entries.get(&old.identifier()).is_some_and(|entry| entry.uid.is_none())
    };
    if resources_of(record).iter().any(is_obsolete) {
        return with_resources(
            record,
            resources_of(record).iter().filter(|old| !is_obsolete(old)).cloned().collect(),
        );
    }
    // A new UID vouches for the note beside it, so the note goes first.
    if wanted != *record {
        return Next::record(RecordVerb::Update, wanted);
    }
    with_resources(record, inventory.resources())
}

/// While a record is taken down: drops the objects that have gone from its status.
pub fn shrink(record: &AppliedManifestWork, inventory: &Inventory) -> Next {
    let resources =
        resources_of(record).iter().filter(|old| inventory.entries.contains_key(&old.identifier()));
    let resources: Vec<_> = resources.cloned().collect();
    if resources == resources_of(record) {
        return Next::Rest;
    }
    let mut record = record.clone();
    record.status.get_or_insert_default().applied_resources = resources;
    Next::record(RecordVerb::UpdateStatus, record)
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
