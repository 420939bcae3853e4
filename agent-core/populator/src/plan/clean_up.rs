//! Removing temporary objects.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::json;

use super::{Finalizer, Plan, Reason, Step};
use crate::model::{ClaimExt, Kind, MetaExt, Observation, Temporary, TemporaryClaim};
use crate::names;

/// The last plans for a target: its finalizer goes once all that was made for it has.
pub(super) fn finish(seen: &Observation) -> Plan {
    let (target, done) = (&seen.target, Plan { finalizer: Finalizer::Remove, ..Plan::default() });
    // A driver may keep a deleted snapshot for as long as the target's volume exists.
    if seen.temporary.is_cleared() {
        done
    } else if target.retains() && target.has_succeeded() && !target.metadata.is_deleting() {
        let why =
            "the temporary claims and the pod are kept until this claim is deleted".to_owned();
        Plan { why, ..done }.warning(Reason::RetainedPvcPrime)
    } else {
        Plan::default().doing(everything(&seen.temporary))
    }
}

pub fn everything(Temporary { pods, claims, snapshots }: &Temporary) -> Vec<Step> {
    let pods = pods.iter().filter_map(|it| delete(Kind::Pod, &it.pod.metadata));
    let snapshots = snapshots.iter().filter_map(|it| delete(Kind::Snapshot, &it.metadata));
    pods.chain(claims.iter().flat_map(discard)).chain(snapshots).collect()
}

pub(super) fn delete(kind: Kind, object: &ObjectMeta) -> Option<Step> {
    (!object.is_deleting()).then(|| Step::Delete(kind, Box::new(object.clone())))
}

/// Deletes a claim, and a volume that was provisioned for it and never handed on. That holds nothing
/// but our copy, and a class that retains volumes would keep it for ever.
pub(super) fn discard(temporary: &TemporaryClaim) -> impl Iterator<Item = Step> {
    let retained = temporary.own_volume().filter(|volume| {
        let policy =
            volume.spec.as_ref().and_then(|it| it.persistent_volume_reclaim_policy.as_deref());
        policy == Some("Retain")
            && volume.metadata.annotation(names::PROVISIONED_BY).is_some()
            && volume.metadata.annotation(names::BOUND_BY_CONTROLLER).is_none()
    });
    let release = retained.map(|volume| {
        let patch = json!({
            "metadata": {"annotations": {names::DISCARDED: "true"}},
            "spec": {"persistentVolumeReclaimPolicy": "Delete"},
        });
        Step::Patch(Kind::Volume, Box::new(volume.metadata.clone()), patch)
    });
    release.into_iter().chain(delete(Kind::Claim, &temporary.claim.metadata))
}
