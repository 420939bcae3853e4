//! What other works want of an object.

use std::sync::Arc;

use kubework_api::conditions::COMPLETE;
use kubework_api::{Condition, ResourceIdentifier, ResourceMeta};

use super::Reader;
use super::decoded::Record;
use crate::client::ApiError;
use crate::model::address::Address;
use crate::model::desired::Desired;
use crate::model::listing::{Listing, ObjectName};
use crate::model::neighbours::{CoOwner, Lister};
use crate::model::object::{CROWD, Object, Owner};
use crate::model::observation::{Access, Rival};
use crate::model::work::Work;
use crate::spoke::StoredRecord;

fn name_of(id: &ResourceIdentifier, kind: &str) -> ObjectName {
    ObjectName::new(&id.group, kind, &id.namespace, &id.name)
}

/// Who else lists a manifest's object.
pub struct Sharing {
    pub is_shared: bool,
    pub rivals: Vec<Rival>,
}

pub async fn sharing(
    reader: &Reader<'_>,
    work: &Work,
    meta: &ResourceMeta,
    address: &Address,
) -> Result<Sharing, ApiError> {
    let (is_shared, mut others) = {
        let (works, name) = (reader.agent.works.lock(), name_of(&address.id, &meta.kind));
        let (own, mut others) =
            (works.listings.by(&name, reader.work_name()), works.listings.of(&name));
        let own = Vec::from_iter(own.map(|it| it.digest).filter(|_| reader.is_indexed));
        let differing = works.listings.unlike(&name, &own).filter(|it| !reader.is_own(&it.work));
        (others.any(|it| !reader.is_own(&it.work)), Vec::from_iter(differing.cloned()))
    };
    let mut sharing = Sharing { is_shared, rivals: Vec::new() };
    others.sort_by(|one, other| one.work.cmp(&other.work));
    for listing in others {
        let Some(other) = reader.other_work(&listing.work).filter(|other| !other.is_deleting())
        else {
            continue;
        };
        if has_standing(reader, &other, address).await? {
            let rival =
                reader.budget_of(&listing.work).spend(|| rival(work, &other, &listing, meta));
            sharing.rivals.extend(rival);
        }
    }
    Ok(sharing)
}

pub fn rival(work: &Work, other: &Work, listing: &Listing, meta: &ResourceMeta) -> Option<Rival> {
    // The work may have changed since the index was read.
    let manifest = other.resource.spec.workload.manifests.get(listing.ordinal);
    let manifest = manifest.filter(|m| (m.kind(), m.name()) == (&meta.kind, &meta.name))?;
    let desired = Desired::of(other, manifest, &meta.identifier()).ok()?;
    let is_idle = other.options.suspend
        || other.reported_applied(meta) == Some(false)
        || other.resource.condition(COMPLETE).is_some_and(Condition::is_true)
        || other.reported_condition(meta, COMPLETE).is_some_and(Condition::is_true);
    Some(Rival {
        work: other.name().to_owned(),
        digest: listing.digest,
        writer: desired.strategy.writer()?,
        statement: desired.statement,
        is_newer: age_rank(other) > age_rank(work),
        is_idle,
    })
}

/// Whether a work's executor may write an object, or the work has written it.
pub async fn has_standing(
    reader: &Reader<'_>,
    work: &Work,
    address: &Address,
) -> Result<bool, ApiError> {
    let access = reader.agent.permissions.review(reader.key, work, address).await?;
    let has_written = || {
        let stated =
            |record: Arc<Record>| record.inventory.entries.get(&address.id)?.note.as_ref()?.stated;
        record_of(reader, work).and_then(stated).is_some()
    };
    Ok(!matches!(access, Access::Denied { .. }) || has_written())
}

fn record_of(reader: &Reader<'_>, work: &Work) -> Option<Arc<Record>> {
    let name = reader.record_name_of(work.name());
    reader.record(&name, reader.agent.records.get(&name)?)
}

/// Creation times have whole seconds, so names break ties.
fn age_rank(work: &Work) -> (Option<jiff::Timestamp>, &str) {
    (work.resource.metadata.creation_timestamp.as_ref().map(|time| time.0), work.name())
}

/// The other works that list an object which is leaving this one.
pub async fn listers(
    reader: &Reader<'_>,
    address: &Address,
    kind: &str,
    live: &Object,
) -> Result<Vec<Lister>, ApiError> {
    let (id, mut listers) = (&address.id, Vec::new());
    let listings =
        Vec::from_iter(reader.agent.works.lock().listings.of(&name_of(id, kind)).cloned());
    for listing in listings.iter().filter(|it| !reader.is_own(&it.work)) {
        let Some(other) = reader.other_work(&listing.work) else { continue };
        let standing = has_standing(reader, &other, address).await?;
        let record = record_of(reader, &other);
        let record = record.as_ref().map(|it| (&it.resource, &it.inventory));
        listers.push(Lister::of((&other, listing.ordinal), record, (id, live), standing));
    }
    Ok(listers)
}

/// The other records that own an object, up to `most`. A reference to one that has gone protects nothing.
pub async fn co_owners(
    reader: &Reader<'_>,
    (id, kind): (&ResourceIdentifier, &str),
    live: &Object,
    own: &Owner,
    most: usize,
) -> Result<Vec<CoOwner>, ApiError> {
    let (name, mut co_owners) = (name_of(id, kind), Vec::new());
    let lists_it = |work| reader.agent.works.lock().listings.by(&name, work).next().is_some();
    for owner in live.owners().iter().filter(|other| other.uid != own.uid) {
        if co_owners.len() == most {
            break;
        }
        if let Some(record) = stored(reader, owner).await? {
            co_owners.push(CoOwner {
                presence: reader.presence(&owner.name, &record),
                lists_it: reader.work_name_of(&owner.name).is_some_and(lists_it),
                owner: owner.clone(),
            });
        }
    }
    Ok(co_owners)
}

/// An owner's record. The cache is no proof that there is none.
async fn stored(reader: &Reader<'_>, owner: &Owner) -> Result<Option<Arc<StoredRecord>>, ApiError> {
    if let Some(record) = cached(reader, owner) {
        return Ok(Some(record));
    }
    let record = reader.agent.records.fetch(&owner.name).await?;
    Ok(record.filter(|record| *record.uid == owner.uid).map(Arc::new))
}

fn cached(reader: &Reader<'_>, owner: &Owner) -> Option<Arc<StoredRecord>> {
    reader.agent.records.get(&owner.name).filter(|record| *record.uid == owner.uid)
}

/// Whether a work that had the object before this one found it there. Any one of them can tell,
/// since each has taken it from the one before.
pub fn was_found(reader: &Reader<'_>, id: &ResourceIdentifier, live: &Object) -> bool {
    let found = live.owners().iter().find_map(|owner| {
        let record = reader.record(&owner.name, cached(reader, owner)?)?;
        let entry = record.inventory.entries.get(id).filter(|entry| entry.is_of(live))?;
        Some(entry.note.as_ref()?.found)
    });
    found == Some(true)
}

/// Asks only the latest owners, since there may be thousands.
pub fn has_identical_owner(reader: &Reader<'_>, meta: &ResourceMeta, live: &Object) -> bool {
    if !(live.is_crowded() && reader.is_indexed) {
        return false;
    }
    let (works, name) = (reader.agent.works.lock(), name_of(&meta.identifier(), &meta.kind));
    let digests = |work| Vec::from_iter(works.listings.by(&name, work).map(|it| it.digest));
    let own = digests(reader.work_name());
    let mut others =
        live.owners().iter().rev().take(CROWD).filter_map(|it| reader.work_name_of(&it.name));
    others.any(|other| {
        !reader.is_own(other)
            && works.get(other).is_some_and(|it| !it.is_deleting)
            && digests(other) == own
    })
}
