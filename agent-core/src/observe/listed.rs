//! The objects that a work lists.

use std::borrow::Cow;
use std::time::Duration;

use futures::{StreamExt, stream};
use kubework_api::names::is_dns_subdomain;
use kubework_api::options::Adopt;
use kubework_api::secrets::{self, Reference};
use kubework_api::{Manifest, ResourceIdentifier};
use kubework_rules::retention::manifest_options;
use kubework_rules::{health, kinds};

use super::{CONCURRENT_READS, Reader, autoscalers, others};
use crate::model::address::{Address, definition_of};
use crate::model::desired::{Desired, Strategy};
use crate::model::fault::Fault;
use crate::model::history::History;
use crate::model::inventory::{Entry, Note};
use crate::model::live::Live;
use crate::model::object::Object;
use crate::model::observation::{Access, Binding, Listed, Observation, Target};
use crate::model::work::Work;
use crate::spoke::ResourceType;

/// How long into a reconcile a kind is waited for after its CRD was written, and how often it is
/// asked for. The server needs a moment to serve it, which is no failure to report.
const CRD_PATIENCE: Duration = Duration::from_secs(5);
const CRD_POLL: Duration = Duration::from_millis(50);
/// The kinds that can bring a kind, or run something that does.
const PROVIDERS: [&str; 7] = [
    "CustomResourceDefinition",
    "APIService",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "Job",
    "Subscription",
];

/// Every manifest of the work, and whether any object's absence is a guess.
pub async fn all(
    reader: &Reader<'_>,
    seen: &Observation,
    work: &Work,
    may_guess: bool,
) -> (Vec<Listed>, bool) {
    let manifests = &work.resource.spec.workload.manifests;
    let looks =
        stream::iter(0..manifests.len()).map(|ordinal| one(reader, seen, work, ordinal, may_guess));
    let (listed, guesses): (Vec<_>, Vec<bool>) = looks.buffered(CONCURRENT_READS).unzip().await;
    (listed, guesses.contains(&true))
}

async fn one(
    reader: &Reader<'_>,
    seen: &Observation,
    work: &Work,
    ordinal: usize,
    may_guess: bool,
) -> (Listed, bool) {
    let manifest = &work.resource.spec.workload.manifests[ordinal];
    let (options, bad_option) = manifest_options(manifest.annotations());
    let mut meta = Listed::meta_of(manifest, ordinal);
    let address = match resolve(reader, seen, manifest).await {
        Ok(address) => address,
        Err(cause) => return (Listed { meta, options, target: Err(cause) }, false),
    };
    meta.resource.clone_from(&address.id.resource);
    meta.namespace.clone_from(&address.id.namespace);

    let desired = match bad_option {
        Some(error) => Err(error.to_string().into()),
        None => completed(reader, manifest).await.and_then(|it| {
            reader.budget_of(reader.work_name()).spend(|| Desired::of(work, &it, &address.id))
        }),
    };
    if matches!(
        &desired,
        Ok(Desired { strategy: Strategy::ServerSide { ignored: Some(_), .. }, .. }) | Err(_)
    ) {
        // That may have run the author's expressions, and many manifests may follow.
        tokio::task::yield_now().await;
    }
    let sharing = others::sharing(reader, work, &meta, &address).await;
    let is_shared = sharing.as_ref().is_ok_and(|sharing| sharing.is_shared);
    let is_recorded = seen.inventory.entries.get(&address.id).is_some_and(Entry::is_known);
    let is_created_plainly =
        matches!(&desired, Ok(Desired { strategy: Strategy::Update | Strategy::CreateOnly, .. }));
    // A wrong guess stays on record, where it looks like a creation that was interrupted.
    let adopts = work.adopt(Some(options)) == Adopt::Always;
    let is_guess = may_guess
        && is_created_plainly
        && adopts
        && !(is_recorded || is_shared)
        && !reader.subscribe(&address).await.is_known();
    let live = if is_guess { Ok(Live::Absent(None)) } else { reader.read(&address).await };
    let mut live = live
        .map_err(|error| Fault::new(format!("cannot read the object: {error}"), error.may_pass()));
    let access = reader.agent.permissions.review(reader.key, work, &address).await;
    let (access, rivals) = match (access, sharing) {
        (Ok(access), Ok(sharing)) => (access, sharing.rivals),
        (Err(error), _) | (_, Err(error)) => {
            let message = format!("cannot review an executor's permissions: {error}");
            live = Err(Fault::new(message.clone(), error.may_pass()));
            (Access::Denied { message, may_read: false }, Vec::new())
        }
    };
    let was_found = match &live {
        Ok(Live::Present(live)) if !is_recorded => others::was_found(reader, &address.id, live),
        _ => false,
    };
    let history = reader.history(&address.id);
    let note = seen.inventory.entries.get(&address.id).and_then(|entry| entry.note.as_ref());
    let present = live.as_ref().ok().and_then(Live::present);
    let has_autoscaler = match (&desired, present) {
        (Ok(desired), Some(live)) => autoscalers::has_one(reader, work, desired, note, live).await,
        _ => false,
    };
    let target = Target {
        was_found,
        has_identical_owner: present
            .is_some_and(|live| others::has_identical_owner(reader, &meta, live)),
        binding: binding(reader, present).await,
        definition: definition(reader, &address.id, note, &history).await,
        has_autoscaler,
        pod_failure: super::pods::failure(reader, work, &address.id, present).await,
        live,
        access,
        history,
        address,
        desired,
        rivals,
    };
    (Listed { meta, options, target: Ok(target) }, is_guess)
}

/// The manifest with the data that it names on the hub.
async fn completed<'m>(
    reader: &Reader<'_>,
    manifest: &'m Manifest,
) -> Result<Cow<'m, Manifest>, Fault> {
    let Some(reference) = Reference::of(&manifest.0) else { return Ok(Cow::Borrowed(manifest)) };
    if !is_dns_subdomain(&reference.name) {
        return Err(Fault::pending(format!("data.{} names no Secret", secrets::KEY)));
    }
    let Some(secret) = reader.hub_secret(&reference.name) else {
        let cause =
            "a Secret by reference needs the hub's API, and this agent's works come from a broker";
        return Err(Fault::pending(cause.to_owned()));
    };
    let secret = secret.read().await.map_err(Fault::pending)?;
    let mut manifest = manifest.clone();
    secrets::fill(&mut manifest.0, reference.data_in(&secret).map_err(Fault::pending)?);
    Ok(Cow::Owned(manifest))
}

/// Where a manifest's object lives on this cluster.
pub async fn resolve(
    reader: &Reader<'_>,
    seen: &Observation,
    manifest: &Manifest,
) -> Result<Address, Fault> {
    let (kind, name) = (manifest.kind(), manifest.name());
    if manifest.version().is_empty() || kind.is_empty() || name.is_empty() {
        return Err("a manifest needs an apiVersion, a kind and a metadata.name".to_owned().into());
    }
    // These would address something else than an object.
    if let Some(bad) = [name, manifest.namespace()]
        .iter()
        .find(|n| matches!(**n, "." | "..") || n.contains(['/', '%']))
    {
        return Err(format!("{bad:?} cannot be the name of an object or a namespace").into());
    }
    let ResourceType { version, resource, namespaced, .. } =
        resource_type(reader, seen, manifest).await?;
    let namespace = if namespaced { manifest.namespace() } else { "" };
    if namespaced && namespace.is_empty() {
        return Err(format!("a {kind} needs a metadata.namespace").into());
    }
    Ok(Address {
        id: ResourceIdentifier::new(manifest.group(), &resource, namespace, name),
        version,
    })
}

async fn resource_type(
    reader: &Reader<'_>,
    seen: &Observation,
    manifest: &Manifest,
) -> Result<ResourceType, Fault> {
    let (group, kind, api_version) = (manifest.group(), manifest.kind(), manifest.api_version());
    loop {
        match reader.agent.discovery.by_kind(group, manifest.version(), kind).await {
            Ok(Some(found)) => return Ok(found),
            Ok(None) => {}
            Err(error) => {
                return Err(Fault::new(
                    format!("cannot discover {api_version}: {error}"),
                    error.may_pass(),
                ));
            }
        }
        let mut receipts = reader.histories.values().filter_map(|history| history.receipt.as_ref());
        let waited = jiff::Timestamp::now().duration_since(seen.now).unsigned_abs();
        if waited > CRD_PATIENCE || !receipts.any(|receipt| receipt.object.defines(group, kind)) {
            let mut manifests =
                seen.work.iter().flat_map(|work| &work.resource.spec.workload.manifests);
            let may_come =
                seen.siblings.is_some() || manifests.any(|it| PROVIDERS.contains(&it.kind()));
            return Err(Fault::new(
                format!("the cluster does not serve the kind {kind} in {api_version}"),
                may_come,
            ));
        }
        tokio::time::sleep(CRD_POLL).await;
    }
}

async fn binding(reader: &Reader<'_>, live: Option<&Object>) -> Binding {
    let Some(class) = live.and_then(|claim| health::storage_class_to_check(claim)) else {
        return Binding::Immediate;
    };
    let id = ResourceIdentifier::new("storage.k8s.io", "storageclasses", "", class);
    match reader.read(&Address { id, version: "v1".to_owned() }).await {
        Ok(Live::Present(class)) if health::waits_for_first_consumer(&class) => {
            Binding::WaitForFirstConsumer
        }
        Ok(_) => Binding::Immediate,
        Err(error) => Binding::Unknown(error.message),
    }
}

/// The CRD is watched for as long as its schema may be why the object is not as stated.
async fn definition(
    reader: &Reader<'_>,
    id: &ResourceIdentifier,
    note: Option<&Note>,
    history: &History,
) -> Option<Object> {
    let was_warned = history.receipt.as_ref().is_some_and(|receipt| !receipt.warnings.is_empty());
    let has_doubt = was_warned || note.is_some_and(|note| !note.tolerated.is_empty());
    let is_custom = || kinds::built_ins().all(|kind| kind.group != id.group);
    reader.holder(&definition_of(id).filter(|_| has_doubt && is_custom())?).await.ok().flatten()
}
