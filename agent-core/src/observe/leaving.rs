//! The objects that a work no longer wants.

use std::collections::{BTreeMap, HashSet};

use futures::{StreamExt, stream};
use kubework_api::options::ManifestOptions;
use kubework_api::{ResourceIdentifier, ResourceMeta};
use kubework_rules::retention::{Truth, holds, is_holder, manifest_options};

use super::{CONCURRENT_READS, Reader, holders, listed, others};
use crate::client::ApiError;
use crate::model::address::Address;
use crate::model::deferral;
use crate::model::inventory::Entry;
use crate::model::live::Live;
use crate::model::neighbours::Neighbours;
use crate::model::observation::{Leaving, Listed, Observation};

type Candidates = BTreeMap<ResourceIdentifier, (String, Option<ManifestOptions>)>;

fn recorded(seen: &Observation, is_leaving: impl Fn(&ResourceIdentifier) -> bool) -> Candidates {
    let entries = seen.inventory.entries.iter().filter(|(id, _)| is_leaving(id));
    entries.map(|(id, entry)| (id.clone(), (entry.version.clone(), None))).collect()
}

/// The recorded objects whose manifests have left the spec.
pub async fn dropped(reader: &Reader<'_>, seen: &Observation) -> Vec<Leaving> {
    let (resolved, unresolved): (Vec<_>, Vec<_>) =
        seen.listed.iter().partition(|listed| listed.target.is_ok());
    let wanted: HashSet<_> =
        resolved.iter().flat_map(|listed| &listed.target).map(|t| &t.address.id).collect();
    let is_wanted = |id: &ResourceIdentifier| {
        wanted.contains(id) || unresolved.iter().any(|listed| may_mean(&listed.meta, id))
    };
    all(reader, seen, recorded(seen, |id| !is_wanted(id))).await
}

/// Whether a manifest that could not be resolved may still stand for a recorded object. A mistyped
/// kind or version, or a failed lookup, must not get that object pruned.
fn may_mean(manifest: &ResourceMeta, object: &ResourceIdentifier) -> bool {
    let kind = manifest.kind.to_lowercase();
    manifest.name == object.name
        && (manifest.namespace == object.namespace
            || manifest.namespace.is_empty()
            || object.namespace.is_empty())
        && (manifest.group == object.group
            || object.resource.starts_with(kind.trim_end_matches('y')))
}

/// Every object of a work that is being taken down. That includes listed ones that are not on
/// record: Open Cluster Management's agent writes an object first and records it afterwards.
pub async fn everything(reader: &Reader<'_>, seen: &Observation) -> Vec<Leaving> {
    let mut candidates = recorded(seen, |_| true);
    for manifest in seen.work.iter().flat_map(|work| &work.resource.spec.workload.manifests) {
        let options = Some(manifest_options(manifest.annotations()).0);
        if let Ok(Address { id, version }) = listed::resolve(reader, seen, manifest).await {
            candidates.entry(id).or_insert((version, None)).1 = options;
            continue;
        }
        let meta = Listed::meta_of(manifest, 0);
        let meant = candidates.iter_mut().filter(|(id, _)| may_mean(&meta, id));
        meant.for_each(|(_, (_, known))| *known = known.or(options));
    }
    all(reader, seen, candidates).await
}

async fn all(reader: &Reader<'_>, seen: &Observation, candidates: Candidates) -> Vec<Leaving> {
    let looks = stream::iter(candidates).map(|(id, (version, options))| async move {
        let mut leaving = Leaving {
            history: reader.history(&id),
            address: Address { id, version },
            live: Ok(Live::Absent(None)),
            options,
            neighbours: Neighbours::default(),
        };
        if let Err(error) = look_into(reader, seen, &mut leaving).await {
            leaving.live = Err(error.message);
        }
        leaving
    });
    looks.buffered(CONCURRENT_READS).collect().await
}

async fn look_into(
    reader: &Reader<'_>,
    seen: &Observation,
    leaving: &mut Leaving,
) -> Result<(), ApiError> {
    let Some(served) = reader.served(&leaving.address, seen.owner().as_ref()).await? else {
        return Ok(());
    };
    leaving.address.version = served.version;
    let (address, live) = (&leaving.address, reader.read(&leaving.address).await?);
    leaving.live = Ok(live.clone());
    let (Live::Present(live), Some(owner)) = (&live, seen.owner()) else { return Ok(()) };

    // Only what can make a difference is read.
    let (id, neighbours) = (&address.id, &mut leaving.neighbours);
    let may_delete = live.is_owned_by(&owner) || deferral::is_marked(live);
    // Only a work that keeps the object has a say over its other owners. For the rest, one is as good as all.
    let may_keep = seen.policy(id, leaving.options).keeps(Truth::Unknown) != Truth::No;
    let is_deferred = seen.inventory.entries.get(id).is_some_and(Entry::is_deferred);
    let most = if may_keep || is_deferred { usize::MAX } else { 1 };
    neighbours.co_owners =
        others::co_owners(reader, (id, &served.kind), live, &owner, most).await?;
    if may_delete && neighbours.co_owners.is_empty() {
        neighbours.listers = others::listers(reader, address, &served.kind, live).await?;
        let is_used = || seen.listed.iter().any(|listed| holds(id, &listed.meta.identifier()));
        if is_holder(id) && !live.is_terminating() && !is_used() {
            neighbours.tenants = holders::tenants(reader, seen, id, live).await?;
            neighbours.left_behind = holders::left_in(reader, id, live).await;
        }
    }
    let was_written = seen.inventory.entries.get(id).is_some_and(|entry| entry.was_written());
    if was_written && live.owners().is_empty() && !live.is_terminating() {
        neighbours.holders = holders::around(reader, id).await?;
    }
    Ok(())
}
