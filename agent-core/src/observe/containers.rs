//! Namespaces and CRDs, whose deletion takes other objects along.

use kubework_api::options::Adopt;
use kubework_api::{AppliedManifestWork, ResourceIdentifier};

use super::{Looker, listed, others};
use crate::address::{Address, containers_of, contains, is_container};
use crate::cache::Listing;
use crate::client::ApiError;
use crate::inventory::Inventory;
use crate::left_behind;
use crate::object::{Object, text};
use crate::observation::{Container, Observation, Work};

/// Those around an object that some work owns.
pub async fn around(
    looker: &Looker<'_>,
    object: &ResourceIdentifier,
) -> Result<Vec<Container>, ApiError> {
    let mut containers = Vec::new();
    for address in containers_of(object) {
        let live = looker.container(&address).await?;
        if let Some(live) = live.filter(|live| !live.owners().is_empty()) {
            containers.push(Container { history: looker.history(&address.id), address, live });
        }
    }
    Ok(containers)
}

/// Whether this is a container with an object in it that is to stay, and is not this work's.
///
/// Such an object passes from a spec to a record to the container's own list, and is in the next
/// before it leaves the last. So they are read in that order; the list counts as read when the
/// container is deleted, since that names its version.
pub async fn shelters(
    looker: &Looker<'_>,
    seen: &Observation,
    id: &ResourceIdentifier,
    live: &Object,
) -> Result<bool, ApiError> {
    Ok(is_container(id)
        && (is_kept_by_a_spec(looker, seen, id, live).await?
            || is_kept_by_a_record(looker, seen, id).await?
            || holds_what_was_left(looker, id, live).await))
}

async fn is_kept_by_a_spec(
    looker: &Looker<'_>,
    seen: &Observation,
    container: &ResourceIdentifier,
    live: &Object,
) -> Result<bool, ApiError> {
    let tenants = match container.resource.as_str() {
        "namespaces" => looker.agent.works.lock().index.listings_in(&container.name),
        _ => {
            let (group, kind) =
                (text(&live["spec"]["group"]), text(&live["spec"]["names"]["kind"]));
            looker.agent.works.lock().index.listings_of_kind(group, kind)
        }
    };
    for listing in tenants.iter().filter(|listing| !looker.is_own(&listing.work)) {
        if let Some(other) = looker.other_work(&listing.work)
            && wants_to_keep(looker, seen, container, &other, listing).await?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Where there is no telling, the object is taken to be wanted.
async fn wants_to_keep(
    looker: &Looker<'_>,
    seen: &Observation,
    container: &ResourceIdentifier,
    work: &Work,
    listing: &Listing,
) -> Result<bool, ApiError> {
    let Some(manifest) = work.resource.spec.workload.manifests.get(listing.ordinal) else {
        return Ok(true);
    };
    let Ok(address) = listed::resolve(looker, seen, manifest).await else { return Ok(true) };
    let adopt = work.adopt(Some(listed::options_of(manifest).0));
    // For an object that it only reads, its record tells whether it once wrote it.
    let leaves_it = !work.only_reads(&address.id)
        && (work.resource.spec.orphans(&address.id) || adopt != Adopt::Always);
    // The manifest of a cluster-scoped object may have a namespace too.
    Ok(contains(container, &address.id)
        && (!work.is_deleting() || leaves_it)
        && others::has_standing(looker, work, &address).await?)
}

/// Records tell of other agents' works, of works that have vanished, and of dropped manifests.
async fn is_kept_by_a_record(
    looker: &Looker<'_>,
    seen: &Observation,
    container: &ResourceIdentifier,
) -> Result<bool, ApiError> {
    let own = looker.agent.record_name(looker.key);
    let stored: Vec<_> = {
        let records = looker.agent.records.lock();
        let names =
            records.index.of_other_agents().chain(records.index.tenants_of(&container.name));
        names.filter(|name| *name != own).filter_map(|name| records.get(name)).collect()
    };
    for record in stored.iter().filter_map(|stored| stored.decode().ok()) {
        if record_keeps(looker, seen, container, &record).await? {
            return Ok(true);
        }
    }
    Ok(false)
}

async fn record_keeps(
    looker: &Looker<'_>,
    seen: &Observation,
    container: &ResourceIdentifier,
    record: &AppliedManifestWork,
) -> Result<bool, ApiError> {
    let mut inside = Inventory::of(record).entries;
    inside.retain(|id, _| contains(container, id));
    if !looker.is_ours(record) {
        return Ok(record.metadata.deletion_timestamp.is_none() && !inside.is_empty());
    }
    let work = looker.work_of(record);
    for (id, entry) in inside.into_iter().filter(|(_, entry)| entry.was_written()) {
        let is_wanted = match &work {
            Some(work) => {
                let was_found = entry.note.as_ref().is_some_and(|note| note.found);
                work.resource.spec.orphans(&id)
                    || work.only_reads(&id)
                    || (was_found && work.options.adopt != Adopt::Always)
            }
            // It may come back, unless this is an eviction too.
            None => seen.work.is_some(),
        };
        let stays = match lasting(looker, Address { id, version: entry.version.clone() }).await {
            Ok(live) => live
                .is_some_and(|live| is_wanted || (live.owners().is_empty() && entry.is_of(&live))),
            Err(_) if is_wanted => true,
            Err(error) => return Err(error),
        };
        if stays {
            return Ok(true);
        }
    }
    Ok(false)
}

/// An object that has since gone, or that a work has taken on again, no longer counts. One that
/// cannot be read does: its API may have left with its operator, and would be waited for in vain.
async fn holds_what_was_left(
    looker: &Looker<'_>,
    container: &ResourceIdentifier,
    live: &Object,
) -> bool {
    let Some(objects) = left_behind::objects_in(live) else { return true };
    for address in objects.into_iter().filter(|address| contains(container, &address.id)) {
        let live = lasting(looker, address).await;
        if live.map_or(true, |live| live.is_some_and(|live| live.owners().is_empty())) {
            return true;
        }
    }
    false
}

async fn lasting(looker: &Looker<'_>, mut address: Address) -> Result<Option<Object>, ApiError> {
    let Some(served) = looker.served(&address, None).await? else { return Ok(None) };
    address.version = served.version;
    Ok(looker.look(&address).await?.lasting())
}
