//! Who and what is in a Namespace or CRD, and which of those are around an object.

use std::collections::BTreeMap;
use std::sync::Arc;

use kubework_api::ResourceIdentifier;
use kubework_rules::retention::holds;

use super::{Reader, counted, listed, others};
use crate::client::ApiError;
use crate::model::address::{Address, holders_of, is_crd};
use crate::model::left_behind;
use crate::model::listing::Listing;
use crate::model::neighbours::{Holder, Presence, Tenant};
use crate::model::object::{Object, text};
use crate::model::observation::Observation;
use crate::model::work::Work;

pub async fn around(
    reader: &Reader<'_>,
    object: &ResourceIdentifier,
) -> Result<Vec<Holder>, ApiError> {
    let mut holders = Vec::new();
    for address in holders_of(object) {
        if let Some(live) = reader.holder(&address).await? {
            holders.push(Holder { history: reader.history(&address.id), address, live });
        }
    }
    Ok(holders)
}

/// The other works and records that have something in a holder, by their records' names.
///
/// An object passes from a spec to a record to its holder's own list, and is in the next before it
/// leaves the last. So they are read in that order; the list counts as read when the holder is
/// deleted, since that names its version.
pub async fn tenants(
    reader: &Reader<'_>,
    seen: &Observation,
    holder: &ResourceIdentifier,
    live: &Object,
) -> Result<Vec<Tenant>, ApiError> {
    let agent = reader.agent;
    let listings = match is_crd(holder) {
        true => agent
            .works
            .lock()
            .listings
            .of_kind(text(&live["spec"]["group"]), text(&live["spec"]["names"]["kind"])),
        false => agent.works.lock().listings.in_namespace(&holder.name),
    };
    let mut by_work = BTreeMap::<_, Vec<_>>::new();
    for listing in listings.iter().filter(|listing| !reader.is_own(&listing.work)) {
        by_work.entry(&listing.work).or_default().push(listing);
    }
    let mut by_record = BTreeMap::new();
    for (name, listings) in by_work {
        let Some(work) = reader.other_work(name).filter(|work| !work.is_deleting()) else {
            continue;
        };
        if lists_inside(reader, seen, holder, &work, &listings).await? {
            by_record.insert(reader.record_name_of(name), Some(work));
        }
    }
    for name in agent.records.tenants_of(&holder.name) {
        by_record.entry(name.to_string()).or_default();
    }
    by_record.remove(&agent.record_name(reader.key));

    let needed = seen
        .work
        .as_ref()
        .map(|work| agent.works.lock().with_dependencies(&work.options.depends_on));
    let tenant = |(name, lister): (String, Option<Arc<Work>>)| {
        let stored = agent.records.get(&name);
        let presence = stored.as_ref().map_or(Presence::Live, |it| reader.presence(&name, it));
        let record = stored.and_then(|stored| counted(agent, stored.decode().ok()));
        let work = record.as_ref().map(|record| record.spec.manifest_work_name.clone());
        let work = work.or_else(|| Some(lister.as_ref()?.name().to_owned()))?;
        Some(Tenant {
            lists_inside: lister.is_some(),
            is_undecodable: lister.is_some_and(|work| work.undecodable.is_some()),
            is_dependency: needed.as_ref().is_some_and(|needed| needed.contains(&work)),
            ..Tenant::new(&work, presence, record)
        })
    };
    Ok(by_record.into_iter().filter_map(tenant).collect())
}

/// Where there is no telling, a manifest is taken to count.
async fn lists_inside(
    reader: &Reader<'_>,
    seen: &Observation,
    holder: &ResourceIdentifier,
    work: &Work,
    listings: &[&Listing],
) -> Result<bool, ApiError> {
    for listing in listings {
        let Some(manifest) = work.resource.spec.workload.manifests.get(listing.ordinal) else {
            return Ok(true);
        };
        let Ok(address) = listed::resolve(reader, seen, manifest).await else { return Ok(true) };
        // The manifest of a cluster-scoped object may have a namespace too.
        if holds(holder, &address.id) && others::has_standing(reader, work, &address).await? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The objects on a holder's list of what was left behind, unless they have gone or are going.
pub async fn left_in(
    reader: &Reader<'_>,
    holder: &ResourceIdentifier,
    live: &Object,
) -> Vec<Result<Option<Object>, String>> {
    let Some(addresses) = left_behind::objects_in(live) else {
        return vec![Err("the list names no objects".to_owned())];
    };
    let mut objects = Vec::new();
    for address in addresses.into_iter().filter(|address| holds(holder, &address.id)) {
        objects.push(lasting(reader, address).await.map_err(|error| error.message));
    }
    objects
}

async fn lasting(reader: &Reader<'_>, mut address: Address) -> Result<Option<Object>, ApiError> {
    let Some(served) = reader.served(&address, None).await? else { return Ok(None) };
    address.version = served.version;
    Ok(reader.read(&address).await?.lasting())
}
