//! The phases of each strategy. Each is judged from the objects alone, so a restart loses nothing.

use k8s_openapi::api::core::v1::PersistentVolume;
use kubework_api::volume_clone::Phase;
use serde_json::{Value, json};

use super::{AWAITING_BINDER, Job, Plan, Reason, Stage, Step, gates, strategy};
use crate::model::{
    ClaimExt, Kind, MetaExt, Role, Size, Snapshot, SnapshotContent, Source, SourceClaim, Strategy,
    TemporaryClaim,
};
use crate::names;

impl<'a> Job<'a> {
    pub(super) fn run(&self) -> Stage<Plan> {
        self.reschedule()?;
        self.remove_stale()?;
        let clone = match (self.strategy, self.spec.source.is_claim()) {
            (Strategy::Copy, _) => self.copy()?,
            (Strategy::CsiClone, true) => self.csi_clone()?,
            (Strategy::CsiClone, false) => {
                return Err(Plan::error("the strategy csi-clone cannot clone a snapshot"));
            }
            (Strategy::Snapshot, true) => {
                // Until it is restored, the clone needs its snapshot.
                if self.seen.temporary.claim(Role::Clone).is_some_and(|it| !it.claim.is_bound()) {
                    self.snapshot()?;
                }
                self.restore(|| self.snapshot())?
            }
            (Strategy::Snapshot, false) => self.restore(|| Ok(self.source_snapshot()?.0))?,
        };
        self.rebind(self.prepare(clone, self.seen.target.request())?)
    }

    fn csi_clone(&self) -> Stage<&'a TemporaryClaim> {
        self.provision(Phase::CsiClone, Role::Clone, || {
            let source = self.source_claim(Phase::CsiClone)?;
            if !strategy::is_csi(self.seen, source, self.class.provisioner.as_str()) {
                return Err(Plan::error(
                    "the strategy csi-clone needs a source that a CSI driver has made",
                ));
            }
            let from =
                json!({"kind": "PersistentVolumeClaim", "name": source.claim.metadata.name()});
            Ok(self.clone_claim(from, source.claim.size()))
        })
    }

    fn snapshot(&self) -> Stage<&'a Snapshot> {
        let Some(snapshot) = self.seen.temporary.snapshots.first() else {
            self.source_claim(Phase::Snapshot)?;
            let driver = self.class.provisioner.as_str();
            let class = strategy::snapshot_class(self.seen, driver).ok_or_else(|| {
                Plan::error(format!(
                    "there is no VolumeSnapshotClass for the driver {driver} any more"
                ))
            })?;
            let create = Step::Create(Kind::Snapshot, self.snapshot_of_source(class));
            return Err(Plan::at(Phase::Snapshot, SNAPSHOTTING).doing([create]));
        };
        match snapshot.error() {
            _ if snapshot.is_ready() => Ok(snapshot),
            Some(error) => Err(Plan::error(format!("the source's snapshot has failed: {error}"))),
            None => Err(Plan::at(Phase::Snapshot, SNAPSHOTTING)),
        }
    }

    fn restore(&self, snapshot: impl FnOnce() -> Stage<&'a Snapshot>) -> Stage<&'a TemporaryClaim> {
        self.provision(Phase::SnapshotClone, Role::Clone, || {
            let snapshot = snapshot()?;
            Ok(self.clone_claim(Self::reference_to(snapshot), snapshot.restore_size()))
        })
    }

    /// Restores the source snapshot as it was, for a copier to read.
    pub(super) fn restore_source(&self) -> Stage<&'a TemporaryClaim> {
        let restored = self.provision(Phase::SnapshotClone, Role::Restored, || {
            let (snapshot, content) = self.source_snapshot()?;
            let driver = &content.spec.driver;
            let others = self.seen.classes.iter().filter(|class| class.provisioner == *driver);
            let own = Some(self.class).filter(|class| class.provisioner == *driver);
            let class =
                own.or(others.min_by_key(|class| class.metadata.name())).ok_or_else(|| {
                    Plan::error(format!(
                        "no StorageClass has the snapshot's driver, {driver}, to restore it with"
                    ))
                })?;
            Ok(self.restored_claim(snapshot, content, class))
        })?;
        self.prepare(restored, None)
    }

    /// The source, if it can be cloned now.
    pub(super) fn source_claim(&self, phase: Phase) -> Stage<&'a SourceClaim> {
        let Some(Source::Claim(source)) = &self.seen.source else {
            return Err(strategy::missing(phase, &self.spec.source));
        };
        let claim = &source.claim;
        let state = match claim {
            _ if claim.metadata.is_deleting() => "is being deleted",
            _ if !claim.is_bound() => "is not bound to a volume",
            _ if claim.capacity().is_none() => "has no capacity yet",
            _ => return self.is_quiet(phase).map(|()| &**source),
        };
        Err(Plan::at(phase, format!("the source, {}, {state}", claim.metadata.name())))
    }

    /// Passes unless a pod can write to the source.
    pub(super) fn is_quiet(&self, phase: Phase) -> Stage {
        let Some(writer) = self.source_users().find(|user| user.can_write) else { return Ok(()) };
        let why =
            format!("the pod {} can write to the source, {}", writer.name, self.spec.source.name);
        Err(Plan::at(phase, why).warning(Reason::CloneSourceInUse))
    }

    fn source_snapshot(&self) -> Stage<(&'a Snapshot, &'a SnapshotContent)> {
        let Some(Source::Snapshot(source)) = &self.seen.source else {
            return Err(strategy::missing(Phase::SnapshotClone, &self.spec.source));
        };
        Ok((&source.snapshot, strategy::ready(Phase::SnapshotClone, source)?))
    }

    /// Passes once a temporary claim is bound, or only a pod can have it bound.
    pub(super) fn provision(
        &self,
        phase: Phase,
        role: Role,
        manifest: impl FnOnce() -> Stage<Value>,
    ) -> Stage<&'a TemporaryClaim> {
        let Some(it) = self.seen.temporary.claim(role) else {
            return Err(
                Plan::at(phase, PROVISIONING).doing([Step::Create(Kind::Claim, manifest()?)])
            );
        };
        if let Some(volume) = &it.volume {
            check_volume(it, volume)?;
        }
        let class = it.claim.class_name().and_then(|name| self.seen.class(name));
        let needs_pod =
            class.is_some_and(gates::waits_for_pod) && it.claim.selected_node().is_none();
        let has_pod = self.seen.temporary.pods.iter().any(|pod| pod.is_for(it));
        match it.claim.is_bound() || needs_pod || has_pod {
            true => Ok(it),
            false => Err(Plan::at(phase, it.with_last_warning(PROVISIONING))),
        }
    }

    /// Has a claim bound, and grown to `size`.
    fn prepare(&self, it: &'a TemporaryClaim, size: Option<Size<'_>>) -> Stage<&'a TemporaryClaim> {
        let (claim, wait) =
            (&it.claim, |why: &str| Plan::at(Phase::PrepClaim, it.with_last_warning(why)));
        let mut conditions = claim.status.iter().flat_map(|it| it.conditions.iter().flatten());
        let awaits_mount =
            conditions.any(|it| it.type_ == "FileSystemResizePending" && it.status == "True");
        if !claim.is_bound() || (awaits_mount && claim.capacity() < size) {
            return Err(self.mount(Phase::PrepClaim, it, None));
        }
        self.unmount(Phase::PrepClaim, it)?;
        match (claim.capacity(), size) {
            (None, _) => Err(wait("its volume has no capacity yet")),
            (Some(capacity), Some(size)) if capacity < size => {
                let patch = json!({"spec": {"resources": {"requests": {"storage": size.text}}}});
                let grow = Step::Patch(Kind::Claim, Box::new(claim.metadata.clone()), patch);
                let why =
                    format!("its volume is being expanded from {} to {}", capacity.text, size.text);
                Err(wait(&why).doing((claim.request() < Some(size)).then_some(grow)))
            }
            _ => Ok(it),
        }
    }

    /// One write, so that the volume is never free for another claim, nor the target's without proof.
    fn rebind(&self, clone: &TemporaryClaim) -> Stage<Plan> {
        let volume = clone.own_volume().ok_or_else(|| Plan::at(Phase::Rebind, PROVISIONING))?;
        let target = &self.seen.target.metadata;
        let claim_ref = json!({
            "namespace": target.namespace, "name": target.name, "uid": target.uid, "resourceVersion": target.resource_version,
        });
        let patch = json!({"metadata": {"annotations": {names::HANDED_TO: target.uid}}, "spec": {"claimRef": claim_ref}});
        let rebind = Step::Patch(Kind::Volume, Box::new(volume.metadata.clone()), patch);
        Ok(Plan::at(Phase::Rebind, AWAITING_BINDER).doing([rebind]))
    }
}

const SNAPSHOTTING: &str = "a snapshot of the source is being taken";
const PROVISIONING: &str = "a volume is being provisioned";

fn check_volume(temporary: &TemporaryClaim, volume: &PersistentVolume) -> Stage {
    let name = volume.metadata.name();
    if temporary.own_volume().is_none() {
        let other = volume.spec.as_ref().and_then(|it| it.claim_ref.as_ref()?.name.as_deref());
        let other = other.map_or("no claim".to_owned(), |name| format!("another claim, {name}"));
        return Err(Plan::error(format!("the clone's volume, {name}, names {other}")));
    }
    // The binder takes any volume that fits, whatever a claim is to be filled with.
    match volume.metadata.annotation(names::BOUND_BY_CONTROLLER) {
        None => Ok(()),
        Some(_) => Err(Plan::error(format!(
            "the temporary claim was bound to {name}, which was there already: it holds no clone, and is not overwritten"
        ))),
    }
}
