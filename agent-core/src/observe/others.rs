//! What other works want of an object.

use kubework_api::conditions::COMPLETE;
use kubework_api::options::Adopt;
use kubework_api::{
    AppliedManifestWork, Condition, ResourceIdentifier, ResourceMeta, UpdateStrategyType,
    record_name,
};

use super::{Looker, listed};
use crate::address::{Address, contains, is_container};
use crate::cache::{Listing, ObjectName};
use crate::client::ApiError;
use crate::inventory::Inventory;
use crate::object::{Object, Owner, text};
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
async fn has_standing(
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

fn only_reads(work: &Work, id: &ResourceIdentifier) -> bool {
    work.config(id).strategy_type() == UpdateStrategyType::ReadOnly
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
        let keeps = if only_reads(&other, id) {
            seen.work.is_none()
        } else {
            other.resource.spec.orphans(id)
        };
        if keeps {
            strongest.get_or_insert(Claim::Keeper);
        } else if !other.is_deleting() && !only_reads(&other, id) {
            let record = record_naming(looker, &other, id);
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
    let records = &looker.agent.records;
    let is_it = |record: AppliedManifestWork| record.metadata.uid.as_ref() == Some(&owner.uid);
    if records.get(&owner.name).is_some_and(|stored| stored.decode().is_ok_and(is_it)) {
        return Ok(true);
    }
    let json = looker.agent.spoke.find(records.collection().path_of(&owner.name)).await?;
    Ok(json.is_some_and(|json| serde_json::from_slice(&json).is_ok_and(is_it)))
}

/// A work's record, once it names the object and so will clean it up.
fn record_naming(looker: &Looker<'_>, work: &Work, id: &ResourceIdentifier) -> Option<Owner> {
    let record = record_of(looker, work)?;
    let is_lasting = record.metadata.deletion_timestamp.is_none();
    owner_of(&record).filter(|_| is_lasting && Inventory::of(&record).entries.contains_key(id))
}

/// Whether this is a Namespace or CRD that holds an object which another work wants to stay.
pub async fn shelters(
    looker: &Looker<'_>,
    seen: &Observation,
    id: &ResourceIdentifier,
    live: &Object,
    owner: &Owner,
) -> Result<bool, ApiError> {
    if !is_container(id) {
        return Ok(false);
    }
    let tenants = match id.resource.as_str() {
        "namespaces" => looker.agent.works.lock().index.listings_in(&id.name),
        _ => {
            let (group, kind) =
                (text(&live["spec"]["group"]), text(&live["spec"]["names"]["kind"]));
            looker.agent.works.lock().index.listings_of_kind(group, kind)
        }
    };
    for listing in tenants.iter().filter(|listing| !looker.is_own(&listing.work)) {
        if let Some(other) = looker.other_work(&listing.work)
            && wants_to_keep(looker, seen, &other, listing).await?
        {
            return Ok(true);
        }
    }
    Ok(holds_for_another_agent(looker, id, owner))
}

/// Where there is no telling, the object is taken to be wanted.
async fn wants_to_keep(
    looker: &Looker<'_>,
    seen: &Observation,
    work: &Work,
    listing: &Listing,
) -> Result<bool, ApiError> {
    let Some(manifest) = work.resource.spec.workload.manifests.get(listing.ordinal) else {
        return Ok(true);
    };
    let Ok(address) = listed::resolve(looker, seen, manifest).await else { return Ok(true) };
    let adopt = listed::options_of(manifest).0.adopt.unwrap_or(work.options.adopt);
    let leaves_it = work.resource.spec.orphans(&address.id)
        || only_reads(work, &address.id)
        || adopt != Adopt::Always;
    Ok((!work.is_deleting() || leaves_it) && has_standing(looker, work, &address).await?)
}

/// Another hub's works are known only by their records.
fn holds_for_another_agent(looker: &Looker<'_>, id: &ResourceIdentifier, owner: &Owner) -> bool {
    let records = looker.agent.records.lock();
    let foreign =
        records.index.of_other_agents().filter_map(|name| records.get(name)?.decode().ok());
    foreign.filter(|record| record.metadata.uid.as_ref() != Some(&owner.uid)).any(|record| {
        record.metadata.deletion_timestamp.is_none()
            && Inventory::of(&record).entries.keys().any(|object| contains(id, object))
    })
}
