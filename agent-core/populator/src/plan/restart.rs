//! When an attempt is given up, and a clone starts again.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kubework_api::volume_clone::Phase;
use serde_json::json;

use super::clean_up::{delete, discard};
use super::{Job, Plan, Stage, Step, gates};
use crate::model::{ClaimExt, Kind, MetaExt, Role, Source, TemporaryClaim, TemporaryPod};
use crate::names;

impl Job<'_> {
    /// A provisioner that has no room on the selected node takes it off the claim. The scheduler must
    /// hear of that on the target, to choose another.
    pub(super) fn reschedule(&self) -> Stage {
        let target = &self.seen.target;
        let is_refused = |it: &&TemporaryClaim| {
            !self.is_stale(it)
                && it.claim.volume_name().is_none()
                && it.claim.selected_node().is_none()
        };
        let refused = self.seen.temporary.claim(Role::Clone).filter(is_refused);
        let Some((clone, node)) =
            refused.zip(target.selected_node()).filter(|_| gates::waits_for_pod(self.class))
        else {
            return Ok(());
        };
        let patch = json!({"metadata": {"annotations": {names::SELECTED_NODE: null}}});
        let unselect = Step::Patch(Kind::Claim, Box::new(target.metadata.clone()), patch);
        let why = format!("no volume can be provisioned on the node {node}");
        Err(Plan::at(Phase::Pending, why).doing([unselect].into_iter().chain(discard(clone))))
    }

    /// Removes what was made for another clone than this one now is, or cannot be used any more.
    pub(super) fn remove_stale(&self) -> Stage {
        let temporary = &self.seen.temporary;
        let (stale, usable): (Vec<_>, Vec<_>) =
            temporary.claims.iter().partition(|it| self.is_stale(it));
        // A pod's success says nothing of a later claim with the same name.
        let lacks_claim = |pod: &TemporaryPod| {
            pod.mounts().any(|uid| usable.iter().all(|it| it.claim.metadata.uid() != uid))
        };
        let pods =
            temporary.pods.iter().filter(|it| self.is_foreign(&it.pod.metadata) || lacks_claim(it));
        let snapshots = temporary.snapshots.iter().filter(|it| self.is_foreign(&it.metadata));
        let others = Vec::from_iter(
            pods.map(|it| (Kind::Pod, &it.pod.metadata))
                .chain(snapshots.map(|it| (Kind::Snapshot, &it.metadata))),
        );
        if stale.is_empty() && others.is_empty() {
            return Ok(());
        }
        let others = others.into_iter().filter_map(|(kind, object)| delete(kind, object));
        let plan = Plan::at(
            Phase::Pending,
            "it starts again once the objects of its last attempt have gone",
        );
        Err(plan.doing(others.chain(stale.into_iter().flat_map(discard))))
    }

    fn is_foreign(&self, object: &ObjectMeta) -> bool {
        object.annotation(names::PURPOSE) != Some(&self.purpose())
    }

    fn is_stale(&self, it: &TemporaryClaim) -> bool {
        let has_no_use = match (&it.volume, it.claim.volume_name()) {
            (Some(volume), _) => volume.metadata.annotation(names::DISCARDED).is_some(),
            (None, Some(_)) => true,
            // No provisioner restores such a snapshot, and it stays for as long as a claim waits for it.
            (None, None) => {
                it.claim.spec.iter().any(|it| it.data_source.is_some()) && self.is_snapshot_going()
            }
        };
        has_no_use || it.claim.metadata.is_deleting() || self.is_foreign(&it.claim.metadata)
    }

    fn is_snapshot_going(&self) -> bool {
        match &self.seen.source {
            Some(Source::Snapshot(source)) => source.snapshot.metadata.is_deleting(),
            _ => self.seen.temporary.snapshots.iter().any(|it| it.metadata.is_deleting()),
        }
    }
}
