//! Reading what a plan rests on.
//!
//! Clones are few, and a stale view could give a claim half a copy. So everything is read from the
//! API server, and watches only say when to read again.

mod pods;
mod reader;
mod tracker;

use anyhow::Result;
use k8s_openapi::api::core::v1::{Event, PersistentVolume, PersistentVolumeClaim as Claim, Pod};
use kube::api::ObjectMeta;
use kubework_api::volume_clone::{SourceReference, VolumeCloneSource};
use serde::Deserialize;
use serde::de::IgnoredAny;

pub use self::reader::Reader;
use self::tracker::Subject;
pub use self::tracker::Tracker;
use crate::model::{
    ClaimExt, Kind, MetaExt, Observation, Role, Snapshot, Source, SourceClaim, SourceSnapshot,
    Temporary, TemporaryClaim, TemporaryPod,
};
use crate::names;

/// Fills in all but the target.
pub async fn observe(reader: &mut Reader<'_>, seen: &mut Observation) -> Result<()> {
    let target = &seen.target;
    let Some((namespace, name)) = target.clone_source() else { return Ok(()) };
    seen.has_cdi = !reader.list::<IgnoredAny>(Kind::Cdi, "").await?.is_empty();
    if target.metadata.is_deleting() || target.volume_name().is_some() {
        seen.volume = volume(reader, target).await?;
        // Everywhere, since the annotation that names the namespace may have changed.
        seen.temporary = temporary(reader, "", target.metadata.uid()).await?;
        return Ok(());
    }
    if target.has_finalizer() {
        seen.temporary = temporary(reader, namespace, target.metadata.uid()).await?;
    }
    seen.classes = reader.list(Kind::Class, "").await?;
    let found: Option<VolumeCloneSource> = reader.get(Kind::CloneSource, namespace, name).await?;
    let Some(VolumeCloneSource { spec, .. }) = found else { return Ok(()) };
    if namespace != target.metadata.namespace() {
        seen.grants = reader.list(Kind::Grant, namespace).await?;
    }
    seen.source = source(reader, namespace, &spec.source).await?;
    if spec.source.is_claim() && seen.temporary.pods.is_empty() {
        seen.snapshot_classes = reader.list(Kind::SnapshotClass, "").await?;
    }
    seen.clone_source = Some(spec);
    Ok(())
}

async fn source(
    reader: &mut Reader<'_>,
    namespace: &str,
    reference: &SourceReference,
) -> Result<Option<Source>> {
    let name = &reference.name;
    if reference.is_claim() {
        let Some(claim) = reader.get(Kind::Claim, namespace, name).await? else { return Ok(None) };
        let volume = volume(reader, &claim).await?;
        let users = pods::users(reader, namespace, name).await?;
        return Ok(Some(Source::Claim(Box::new(SourceClaim { claim, volume, users }))));
    }
    if reference.is_snapshot()
        && let Some(snapshot) = reader.get::<Snapshot>(Kind::Snapshot, namespace, name).await?
    {
        let name = snapshot.content_name().unwrap_or_default();
        let content = reader.get(Kind::SnapshotContent, "", name).await?;
        return Ok(Some(Source::Snapshot(Box::new(SourceSnapshot { snapshot, content }))));
    }
    Ok(None)
}

async fn volume(reader: &mut Reader<'_>, claim: &Claim) -> Result<Option<PersistentVolume>> {
    reader.get(Kind::Volume, "", claim.volume_name().unwrap_or_default()).await
}

/// What was made for a target in one namespace, or in all if that is empty.
pub async fn temporary(reader: &mut Reader<'_>, namespace: &str, uid: &str) -> Result<Temporary> {
    let is_ours = |kind, object: &ObjectMeta| Role::of(kind, object).is_some();
    let mut found = Temporary::default();
    for pod in reader.owned::<Pod>(Kind::Pod, namespace, uid).await? {
        let Some(role) = Role::of(Kind::Pod, &pod.metadata) else { continue };
        let mut it = TemporaryPod { pod, events: Vec::new(), progress: None };
        match (role, it.phase()) {
            (_, "Pending") => it.events = events(reader, &it.pod.metadata).await?,
            (Role::Copier, "Running") => it.progress = pods::progress(reader, &it.pod).await,
            _ => {}
        }
        found.pods.push(it);
    }
    for claim in reader.owned::<Claim>(Kind::Claim, namespace, uid).await? {
        if is_ours(Kind::Claim, &claim.metadata) {
            let volume = volume(reader, &claim).await?;
            let events = events(reader, &claim.metadata).await?;
            found.claims.push(TemporaryClaim { claim, volume, events });
        }
    }
    found.snapshots = reader.owned(Kind::Snapshot, namespace, uid).await?;
    found.snapshots.retain(|it| is_ours(Kind::Snapshot, &it.metadata));
    Ok(found)
}

async fn events(reader: &mut Reader<'_>, about: &ObjectMeta) -> Result<Vec<Event>> {
    let (subject, uid) = (Subject::About(about.uid().to_owned()), about.uid());
    let selector = ("fieldSelector", &*format!("involvedObject.uid={uid}"));
    let mut events: Vec<Event> =
        reader.select(Kind::Event, about.namespace(), subject, selector, Some).await?;
    // Their timestamps are whole seconds.
    events.sort_by_key(|it| it.metadata.resource_version.as_ref()?.parse::<u64>().ok());
    Ok(events)
}

/// The UIDs of the targets that have temporary objects, whether or not they still exist.
pub async fn owners(client: &kube::Client) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Any {
        metadata: ObjectMeta,
    }
    let mut owners = Vec::new();
    for kind in [Kind::Pod, Kind::Claim, Kind::Snapshot] {
        let owner = |Any { metadata }| {
            Role::of(kind, &metadata).and(metadata.label(names::OWNER).map(str::to_owned))
        };
        owners
            .extend(reader::pages(client, kind, "", ("labelSelector", names::OWNER), owner).await?);
    }
    Ok(owners)
}
