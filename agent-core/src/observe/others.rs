//! What other works want of an object.

use kubework_api::conditions::COMPLETE;
use kubework_api::{AppliedManifestWork, Condition, ResourceIdentifier, ResourceMeta, record_name};

use super::Looker;
use crate::address::Address;
use crate::cache::{Listing, ObjectName};
use crate::client::ApiError;
use crate::inventory::Inventory;
use crate::object::{Object, Owner};
use crate::observation::{Access, Claim, Observation, Rival, Wish, Work, owner_of};

fn listings(looker: &Looker<'_>, id: &ResourceIdentifier, kind: &str) -> Vec<Listing> {
    let name = ObjectName::new(&id.group, kind, &id.namespace, &id.name);
    looker.agent.works.lock().index.listings_of(&name).cloned().collect()
}

/// Who else lists a manifest's object.
pub struct Sharing {
    pub is_shared: bool,
    pub rivals: Vec<Rival>,
}

pub async fn sharing(
    looker: &Looker<'_>,
    work: &Work,
    meta: &ResourceMeta,
    address: &Address,
) -> Result<Sharing, ApiError> {
    let (own, mut others): (Vec<_>, Vec<_>) = listings(looker, &address.id, &meta.kind)
        .into_iter()
        .partition(|listing| looker.is_own(&listing.work));
    let mut sharing = Sharing { is_shared: !others.is_empty(), rivals: Vec::new() };
    others.retain(|other| own.iter().all(|own| own.digest != other.digest));
    others.sort_by(|one, other| one.work.cmp(&other.work));
    for listing in others {
        let Some(other) = looker.other_work(&listing.work).filter(|other| !other.is_deleting())
        else {
            continue;
        };
        if has_standing(looker, &other, address).await? {
            sharing.rivals.extend(rival(work, &other, &listing, meta));
        }
    }
    Ok(sharing)
}

fn rival(work: &Work, other: &Work, listing: &Listing, meta: &ResourceMeta) -> Option<Rival> {
    // The work may have changed since the index was read.
    let manifest = other.resource.spec.workload.manifests.get(listing.ordinal);
    let manifest = manifest.filter(|m| (m.kind(), m.name()) == (&meta.kind, &meta.name))?;
    let wish = Wish::of(other, manifest, &meta.identifier()).ok()?;
    let is_idle = other.options.suspend
        || other.reported_applied(meta) == Some(false)
        || other.resource.condition(COMPLETE).is_some_and(Condition::is_true)
        || other.reported_condition(meta, COMPLETE).is_some_and(Condition::is_true);
    Some(Rival {
        work: other.name().to_owned(),
        digest: listing.digest,
        writer: wish.strategy.writer()?,
        statement: wish.statement,
        is_newer: age_rank(other) > age_rank(work),
        is_idle,
    })
}

/// Whether a work's listing of an object counts. If any did, a work whose executor may do nothing
/// could keep a role binding from being revoked. One that has written the object goes on counting.
pub async fn has_standing(
    looker: &Looker<'_>,
    work: &Work,
    address: &Address,
) -> Result<bool, ApiError> {
    let access = looker.agent.permissions.review(looker.key, work, address).await?;
    let has_written = || {
        let entry = record_of(looker, work)
            .and_then(|record| Inventory::of(&record).entries.remove(&address.id));
        entry.and_then(|entry| entry.note?.stated).is_some()
    };
    Ok(!matches!(access, Access::Denied { .. }) || has_written())
}

fn record_of(looker: &Looker<'_>, work: &Work) -> Option<AppliedManifestWork> {
    looker
        .agent
        .records
        .get(&record_name(&looker.agent.settings.hub_hash, work.name()))?
        .decode()
        .ok()
}

/// Creation times have whole seconds, so names break ties.
fn age_rank(work: &Work) -> (Option<jiff::Timestamp>, &str) {
    (work.resource.metadata.creation_timestamp.as_ref().map(|time| time.0), work.name())
}

/// The strongest claim that anyone else has on an object that `owner` is giving up.
pub async fn claim(
    looker: &Looker<'_>,
    seen: &Observation,
    address: &Address,
    kind: &str,
    live: &Object,
    owner: &Owner,
) -> Result<Option<Claim>, ApiError> {
    let id = &address.id;
    for other in live.owners().iter().filter(|other| other.uid != owner.uid) {
        if exists(looker, other).await? {
            return Ok(Some(Claim::Owner));
        }
    }
    let mut strongest = None;
    for listing in listings(looker, id, kind).iter().filter(|listing| !looker.is_own(&listing.work))
    {
        let Some(other) = looker.other_work(&listing.work) else { continue };
        if !has_standing(looker, &other, address).await? {
            continue;
        }
        // Watching an object does not keep its owner from deleting it. An eviction is nobody's
        // decision, though, and takes nothing that anyone lists.
        let keeps = if other.only_reads(id) {
            seen.work.is_none()
        } else {
            other.resource.spec.orphans(id)
        };
        if keeps {
            strongest.get_or_insert(Claim::Keeper);
        } else if !other.is_deleting() && !other.only_reads(id) {
            let record = record_naming(looker, &other, id, live);
            let is_ready = record.is_some();
            strongest = Some(Claim::Heir { work: other.name().to_owned(), record });
            if is_ready {
                break;
            }
        }
    }
    Ok(strongest)
}

/// A reference to a record that has gone protects nothing, but the cache may not have it yet.
async fn exists(looker: &Looker<'_>, owner: &Owner) -> Result<bool, ApiError> {
    if cached(looker, owner).is_some() {
        return Ok(true);
    }
    let records = &looker.agent.records;
    let is_it = |record: AppliedManifestWork| record.metadata.uid.as_ref() == Some(&owner.uid);
    let json = looker.agent.spoke.find(records.collection().path_of(&owner.name)).await?;
    Ok(json.is_some_and(|json| serde_json::from_slice(&json).is_ok_and(is_it)))
}

/// A work's record, once it has seen the object with its present owner, and so will clean it up.
fn record_naming(
    looker: &Looker<'_>,
    work: &Work,
    id: &ResourceIdentifier,
    live: &Object,
) -> Option<Owner> {
    let record = record_of(looker, work)?;
    let is_lasting = record.metadata.deletion_timestamp.is_none();
    let entry = Inventory::of(&record).entries.remove(id)?;
    owner_of(&record).filter(|_| is_lasting && entry.is_of(live))
}

/// An owner's record, as far as the cache knows it.
fn cached(looker: &Looker<'_>, owner: &Owner) -> Option<AppliedManifestWork> {
    let record = looker.agent.records.get(&owner.name)?.decode().ok()?;
    (record.metadata.uid.as_ref() == Some(&owner.uid)).then_some(record)
}

/// Whether a work that had the object before this one found it there. Any one of them can tell,
/// since each has taken it from the one before.
pub fn was_found(looker: &Looker<'_>, id: &ResourceIdentifier, live: &Object) -> bool {
    let note = live.owners().iter().find_map(|owner| {
        let entry = Inventory::of(&cached(looker, owner)?).entries.remove(id)?;
        entry.is_of(live).then_some(entry.note?)
    });
    note.is_some_and(|note| note.found)
}

/// The other owners of an object that this agent is going to evict.
pub fn bygone_owners(looker: &Looker<'_>, own: &Owner, live: &Object) -> Vec<Owner> {
    let mut owners = live.owners();
    owners.retain(|owner| {
        let work = looker.work_name_of(&owner.name).and_then(|name| looker.agent.works.get(name));
        owner != own && work.is_none() && cached(looker, owner).is_some_and(|r| looker.is_ours(&r))
    });
    owners
}
