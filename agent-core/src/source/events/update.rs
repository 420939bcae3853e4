//! A whole work, from an update, what was known before, and the record.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kubework_api::{AppliedManifestWork, ManifestWorkSpec};
use kubework_cloudevents::Update;
use kubework_rules::admission::Limits;
use serde_json::value::{RawValue, to_raw_value};

use super::admit::admit;
use super::hold;
use crate::model::inventory::Inventory;
use crate::model::memo::{Memo, keeping_both};
use crate::source::StoredWork;
use crate::source::stored::Delivery;

type Spec = Option<Box<RawValue>>;

fn refusal_of(work: &StoredWork) -> Option<&String> {
    work.delivery.as_ref()?.refusal.as_ref()
}

fn decoded(spec: &Spec) -> Option<ManifestWorkSpec> {
    serde_json::from_str(spec.as_ref()?.get()).ok()
}

/// What stands while an edit is refused. It is never applied, and only protects objects.
fn in_doubt(admitted: Option<ManifestWorkSpec>, refused: Spec) -> Spec {
    let Some(admitted) = admitted else { return refused };
    to_raw_value(&keeping_both(admitted, decoded(&refused).unwrap_or_default())).ok()
}

pub fn needs_record(old: Option<&StoredWork>, update: &Update) -> bool {
    match update.deleted_at {
        Some(_) => {
            update.spec.is_some()
                || old.is_none_or(|old| {
                    refusal_of(old).is_some() || decoded(&old.raw_spec()).is_none()
                })
        }
        None => old.is_none() && update.work.version == 0,
    }
}

/// `None` for a late edit of a work that has been released since.
pub fn apply(
    old: Option<&StoredWork>,
    Update { work, metadata, spec, deleted_at, .. }: Update,
    record: Option<&AppliedManifestWork>,
    (cluster, limits): (&str, &Limits),
) -> Option<StoredWork> {
    let (earlier, old_spec) = (old.map(StoredWork::metadata), old.and_then(StoredWork::raw_spec));
    let deleted_at =
        earlier.as_ref().and_then(|it| it.deletion_timestamp.clone()).or(deleted_at.map(Time));
    if old.is_none() && metadata.is_none() && deleted_at.is_none() {
        return None;
    }
    let (mut spec, mut refusal) = match spec.map(|it| it.map(|it| admit(&work.name, it, limits))) {
        Some(Ok((spec, None))) => (Some(spec), None),
        Some(Ok((spec, refusal))) => (in_doubt(decoded(&old_spec), Some(spec)), refusal),
        Some(Err(cause)) => (old_spec.clone(), Some(cause)),
        None => (old_spec.clone(), old.and_then(refusal_of).cloned()),
    };
    let is_edited = spec.as_ref().map(|it| it.get()) != old_spec.as_ref().map(|it| it.get());
    // A generation that stood still would read as a restore from a backup.
    let generation = match (work.version, earlier.as_ref().and_then(|it| it.generation)) {
        (0, Some(generation)) => generation + i64::from(is_edited),
        (0, None) => record.map_or(0, |it| Inventory::of(it).generation.unwrap_or(1)) + 1,
        (version, _) => version.into(),
    };
    let mut metadata = metadata.or(earlier);
    // Nothing can mend a spec now, so no fault of it may hold the deletion up.
    if deleted_at.is_some() && (refusal.take().is_some() || decoded(&spec).is_none()) {
        let memo = record.and_then(Memo::read).map(|it| (it.spec, it.annotations));
        let (noted, annotations) = memo.unzip();
        if noted.is_some() {
            tracing::info!(work = %work.name, "it goes by the delete option on its record; a later edit may be lost");
        }
        spec = in_doubt(noted, spec)
            .filter(|it| serde_json::from_str::<ManifestWorkSpec>(it.get()).is_ok());
        metadata.get_or_insert(ObjectMeta {
            annotations: annotations.flatten(),
            ..ObjectMeta::default()
        });
    }
    let mut metadata = ObjectMeta {
        name: Some(work.name.to_string()),
        namespace: Some(cluster.to_owned()),
        uid: Some(work.uid.to_string()),
        generation: Some(generation),
        deletion_timestamp: deleted_at,
        ..metadata.unwrap_or_default()
    };
    // A status for an earlier version may have been dropped, and the finalizer with it.
    let delivery = old.and_then(|it| it.delivery.as_ref());
    let stays_held = old.is_some_and(|it| it.is_held) && delivery.is_some_and(|it| it.work == work);
    if stays_held || metadata.deletion_timestamp.is_some() {
        hold(&mut metadata);
    }
    let delivery = Delivery { work, refusal, owed: delivery.and_then(|it| it.owed) };
    let status = old.and_then(StoredWork::raw_status);
    StoredWork::new(metadata, spec.as_deref(), status.as_deref(), Some(delivery)).ok()
}
