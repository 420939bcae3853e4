//! What other works want of an object.

use kubework_api::conditions::COMPLETE;
use kubework_api::{
    AppliedManifestWork, Condition, ResourceIdentifier, ResourceMeta, UpdateStrategyType,
    record_name,
};

use super::{Looker, listed};
use crate::address::{contains, is_container};
use crate::cache::{Listing, ObjectName};
use crate::client::ApiError;
use crate::inventory::Inventory;
use crate::object::{Object, Owner, text};
use crate::observation::{Claim, Observation, Rival, Wish, Work, owner_of};

fn listings(looker: &Looker<'_>, id: &ResourceIdentifier, kind: &str) -> Vec<Listing> {
    let name = ObjectName::new(&id.group, kind, &id.namespace, &id.name);
    looker.agent.works.lock().index.listings_of(&name).cloned().collect()
}

/// Whether another work lists this manifest's object, and those that state it differently.
pub fn rivals(looker: &Looker<'_>, work: &Work, meta: &ResourceMeta) -> (bool, Vec<Rival>) {
    let id = meta.identifier();
    let (own, mut others): (Vec<_>, Vec<_>) = listings(looker, &id, &meta.kind)
        .into_iter()
        .partition(|listing| looker.is_own(&listing.work));
    let is_shared = !others.is_empty();
    others.retain(|other| own.iter().all(|own| own.digest != other.digest));
    others.sort_by(|one, other| one.work.cmp(&other.work));
    let rivals = others.iter().filter_map(|listing| {
        let other = looker.other_work(&listing.work).filter(|other| !other.is_deleting())?;
        // The work may have changed since the index was read.
        let manifest = other.resource.spec.workload.manifests.get(listing.ordinal);
        let manifest = manifest.filter(|m| (m.kind(), m.name()) == (&meta.kind, &meta.name))?;
        let wish = Wish::of(&other, manifest, &id).ok()?;
        let is_idle = other.options.suspend
            || other.reported_applied(meta) == Some(false)
            || other.resource.condition(COMPLETE).is_some_and(Condition::is_true)
            || other.reported_condition(meta, COMPLETE).is_some_and(Condition::is_true);
        Some(Rival {
            work: other.name().to_owned(),
            digest: listing.digest,
            writer: wish.strategy.writer()?,
            statement: wish.statement,
            prevails: age_rank(&other) > age_rank(work) && !is_idle,
        })
    });
    (is_shared, rivals.collect())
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
    id: &ResourceIdentifier,
    kind: &str,
    live: &Object,
    owner: &Owner,
) -> Result<Option<Claim>, ApiError> {
    for other in live.owners().iter().filter(|other| other.uid != owner.uid) {
        if exists(looker, other).await? {
            return Ok(Some(Claim::Owner));
        }
    }
    let mut strongest = None;
    for listing in listings(looker, id, kind).iter().filter(|listing| !looker.is_own(&listing.work))
    {
        let Some(other) = looker.other_work(&listing.work) else { continue };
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
    let name = record_name(&looker.agent.settings.hub_hash, work.name());
    let record = looker.agent.records.get(&name)?.decode().ok()?;
    let is_lasting = record.metadata.deletion_timestamp.is_none();
    owner_of(&record).filter(|_| is_lasting && Inventory::of(&record).entries.contains_key(id))
}

/// Whether this is a Namespace or CRD that holds an object which another work wants to stay.
pub fn shelters(
    looker: &Looker<'_>,
    id: &ResourceIdentifier,
    live: &Object,
    owner: &Owner,
) -> bool {
    if !is_container(id) {
        return false;
    }
    let is_inside = |object: &ObjectName| match id.resource.as_str() {
        "namespaces" => *object.namespace == id.name,
        _ => {
            *object.group == *text(&live["spec"]["group"])
                && live.defines(&object.group, &object.kind)
        }
    };
    let tenants: Vec<(ObjectName, Listing)> = {
        let works = looker.agent.works.lock();
        let inside = works
            .index
            .listings()
            .filter(|(object, listing)| is_inside(object) && !looker.is_own(&listing.work));
        inside.map(|(object, listing)| (object.clone(), listing.clone())).collect()
    };
    let wants_it = |(object, listing): &(ObjectName, Listing)| {
        looker
            .other_work(&listing.work)
            .is_some_and(|other| !other.is_deleting() || leaves_behind(&other, object))
    };
    tenants.iter().any(wants_it) || holds_for_another_agent(looker, id, owner)
}

/// Whether a work that is being deleted may leave this object on the cluster.
fn leaves_behind(work: &Work, object: &ObjectName) -> bool {
    let reported = work.resource.status.iter().flat_map(|status| &status.resource_status.manifests);
    let mut metas = reported.map(|status| &status.resource_meta);
    let meta = metas.find(|meta| {
        (&*meta.kind, &*meta.name, &*meta.namespace)
            == (&object.kind, &object.name, &object.namespace)
    });
    let has_own_policy = |manifest| listed::options_of(manifest).0.adopt.is_some();
    meta.map(ResourceMeta::identifier)
        .is_some_and(|id| work.resource.spec.orphans(&id) || only_reads(work, &id))
        || work.undecodable.is_some()
        || work.options.adopt != kubework_api::options::Adopt::Always
        || work.resource.spec.workload.manifests.iter().any(has_own_policy)
}

/// Another hub's works are known only by their records.
fn holds_for_another_agent(looker: &Looker<'_>, id: &ResourceIdentifier, owner: &Owner) -> bool {
    let records = looker.agent.records.lock();
    let foreign =
        records.items().filter(|stored| *stored.agent_id != looker.agent.settings.agent_id);
    foreign.filter_map(|stored| stored.decode().ok()).any(|record| {
        record.metadata.uid.as_ref() != Some(&owner.uid)
            && record.metadata.deletion_timestamp.is_none()
            && Inventory::of(&record).entries.keys().any(|object| contains(id, object))
    })
}
