//! The objects that the populator makes for a target, in its source's namespace.

use k8s_openapi::api::core::v1::{
    ContainerStatus, Event, PersistentVolume, PersistentVolumeClaim, Pod,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::{ClaimExt, Kind, MetaExt, Snapshot};
use crate::names;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The claim whose volume goes to the target.
    Clone,
    /// The claim that a snapshot is restored to, for a copy.
    Restored,
    Snapshot,
    /// The pod that has a claim bound or resized.
    Prep,
    Copier,
}

impl Role {
    pub fn name(self, target_uid: &str) -> String {
        let prefix = match self {
            Self::Clone => "tmp-pvc",
            Self::Restored => "tmp-source-pvc",
            Self::Snapshot => "tmp-snapshot",
            Self::Prep => "prep",
            Self::Copier => "copy",
        };
        format!("{prefix}-{target_uid}")
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Clone | Self::Restored => Kind::Claim,
            Self::Snapshot => Kind::Snapshot,
            Self::Prep | Self::Copier => Kind::Pod,
        }
    }

    /// `None` for an object that the populator has not made, and so may not touch. Labels and
    /// annotations get copied, so the name must fit too.
    pub fn of(kind: Kind, object: &ObjectMeta) -> Option<Self> {
        let owner = object.annotation(names::PURPOSE).and(object.label(names::OWNER))?;
        let all = [Self::Clone, Self::Restored, Self::Snapshot, Self::Prep, Self::Copier];
        all.into_iter().find(|role| role.kind() == kind && role.name(owner) == object.name())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Temporary {
    pub pods: Vec<TemporaryPod>,
    pub claims: Vec<TemporaryClaim>,
    pub snapshots: Vec<Snapshot>,
}

#[derive(Clone, Debug)]
pub struct TemporaryClaim {
    pub claim: PersistentVolumeClaim,
    pub volume: Option<PersistentVolume>,
    /// The oldest first.
    pub events: Vec<Event>,
}

#[derive(Clone, Debug)]
pub struct TemporaryPod {
    pub pod: Pod,
    /// The oldest first, and only until it runs.
    pub events: Vec<Event>,
    /// What a running copier last printed, or why that cannot be read.
    pub progress: Option<Result<String, String>>,
}

impl Temporary {
    /// Whether nothing is left, but for snapshots that are being deleted.
    pub fn is_cleared(&self) -> bool {
        self.pods.is_empty()
            && self.claims.is_empty()
            && self.snapshots.iter().all(|it| it.metadata.is_deleting())
    }

    pub fn claim(&self, role: Role) -> Option<&TemporaryClaim> {
        self.claims.iter().find(|it| Role::of(Kind::Claim, &it.claim.metadata) == Some(role))
    }

    pub fn pod(&self, role: Role) -> Option<&TemporaryPod> {
        self.pods.iter().find(|it| Role::of(Kind::Pod, &it.pod.metadata) == Some(role))
    }
}

impl TemporaryClaim {
    /// Its volume, if that names the claim with this UID.
    pub fn volume_of(&self, uid: &str) -> Option<&PersistentVolume> {
        let volume = self.volume.as_ref()?;
        (volume.spec.as_ref()?.claim_ref.as_ref()?.uid.as_deref()? == uid).then_some(volume)
    }

    /// Its volume, unless that has gone to another claim.
    pub fn own_volume(&self) -> Option<&PersistentVolume> {
        self.volume_of(self.claim.metadata.uid())
    }

    /// Adds what has last gone wrong with it to the reason for a wait.
    pub fn with_last_warning(&self, why: &str) -> String {
        let is_past = |it: &Event| {
            self.claim.is_bound() && it.reason.as_deref() == Some("ProvisioningFailed")
        };
        let last =
            self.events.iter().rfind(|it| it.type_.as_deref() == Some("Warning") && !is_past(it));
        last.and_then(|it| it.message.as_ref())
            .map_or(why.to_owned(), |warning| format!("{why}: {warning}"))
    }
}

impl TemporaryPod {
    /// Whether this is the claim that it fills, binds or resizes.
    pub fn is_for(&self, claim: &TemporaryClaim) -> bool {
        self.mounts().last() == Some(claim.claim.metadata.uid())
    }

    /// The UIDs of the temporary claims that it was made to mount, a source first.
    pub fn mounts(&self) -> impl Iterator<Item = &str> {
        self.pod.metadata.annotation(names::MOUNTS).unwrap_or_default().split(' ')
    }

    pub fn container(&self) -> Option<&ContainerStatus> {
        self.pod.status.as_ref()?.container_statuses.as_ref()?.first()
    }

    pub fn phase(&self) -> &str {
        self.pod.status.as_ref().and_then(|it| it.phase.as_deref()).unwrap_or("Pending")
    }
}
