//! What to do for a target: a pure function of what was seen, and of the time.

pub mod clean_up;
mod gates;
mod manifests;
mod phases;
mod pods;
mod restart;
mod strategy;
#[cfg(test)]
mod tests;

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::storage::v1::StorageClass;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kubework_api::volume_clone::{Phase, VolumeCloneSourceSpec};
use serde_json::Value;

pub use self::strategy::Choice;
use crate::model::{ClaimExt, Kind, MetaExt, Observation, Role, Settings, Strategy};
use crate::names;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// `None` leaves the target's annotations as they are.
    pub phase: Option<Phase>,
    /// What the phase waits for, or the cause of an Error.
    pub why: String,
    /// The reason of a Warning to go with that.
    pub warning: Option<Reason>,
    pub finalizer: Finalizer,
    /// When to look again, although no watch has told of a change.
    pub again: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Create(Kind, Value),
    /// A merge patch, if the object is still as it was seen.
    Patch(Kind, Box<ObjectMeta>, Value),
    /// If it is still the object that was seen.
    Delete(Kind, Box<ObjectMeta>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Finalizer {
    #[default]
    AsItIs,
    /// With the strategy to save, unless the target has one.
    Add(Option<Box<Choice>>),
    Remove,
}

/// The reasons of Warning Events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    CdiInstalled,
    CloneFailed,
    CloneSourceInUse,
    CloneValidationFailed,
    CloneWithoutSource,
    ErrExceededQuota,
    ErrIncompatiblePvc,
    IncompatibleProvisioners,
    IncompatibleVolumeModes,
    NoProvisionerMatch,
    NoVolumeExpansion,
    NoVolumeSnapshotClass,
    RetainedPvcPrime,
}

impl Reason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::CdiInstalled => "CDIInstalled",
            Self::CloneFailed => "CloneFailed",
            Self::CloneSourceInUse => "CloneSourceInUse",
            Self::CloneValidationFailed => "CloneValidationFailed",
            Self::CloneWithoutSource => "CloneWithoutSource",
            Self::ErrExceededQuota => "ErrExceededQuota",
            Self::ErrIncompatiblePvc => "ErrIncompatiblePVC",
            Self::IncompatibleProvisioners => "IncompatibleProvisioners",
            Self::IncompatibleVolumeModes => "IncompatibleVolumeModes",
            Self::NoProvisionerMatch => "NoProvisionerMatch",
            Self::NoVolumeExpansion => "NoVolumeExpansion",
            Self::NoVolumeSnapshotClass => "NoVolumeSnapshotClass",
            Self::RetainedPvcPrime => "RetainedPVCPrime",
        }
    }
}

/// A stage is passed, or says what to do meanwhile.
type Stage<T = ()> = Result<T, Plan>;

impl Plan {
    fn at(phase: Phase, why: impl Into<String>) -> Self {
        Self { phase: Some(phase), why: why.into(), ..Self::default() }
    }

    fn error(cause: impl Into<String>) -> Self {
        Self::at(Phase::Error, cause).warning(Reason::CloneFailed)
    }

    fn warning(self, reason: Reason) -> Self {
        Self { warning: Some(reason), ..self }
    }

    fn doing(self, steps: impl IntoIterator<Item = Step>) -> Self {
        Self { steps: steps.into_iter().collect(), ..self }
    }

    fn again(self, delay: Duration) -> Self {
        Self { again: Some(delay), ..self }
    }

    /// What is left to say when reading or a step has failed.
    pub fn failed(seen: &Observation, cause: String) -> Self {
        // On a claim with a volume, an Error would say that this holds no clone.
        let is_over = seen.has_cdi
            || seen.target.metadata.is_deleting()
            || seen.target.volume_name().is_some();
        let reason = if cause.contains("exceeded quota") {
            Reason::ErrExceededQuota
        } else {
            Reason::CloneFailed
        };
        Self { phase: (!is_over).then_some(Phase::Error), ..Self::error(cause).warning(reason) }
    }
}

/// A clone that may go on.
struct Job<'a> {
    seen: &'a Observation,
    settings: &'a Settings,
    now: Timestamp,
    class: &'a StorageClass,
    /// The source's.
    namespace: &'a str,
    spec: &'a VolumeCloneSourceSpec,
    strategy: Strategy,
}

pub fn plan(seen: &Observation, settings: &Settings, now: Timestamp) -> Plan {
    let (target, temporary) = (&seen.target, &seen.temporary);
    if seen.has_cdi {
        let why = "CDI is installed, so this clone is left to it".to_owned();
        let plan = Plan { why, ..Plan::default() }.warning(Reason::CdiInstalled);
        return plan.doing(clean_up::everything(temporary));
    }
    if target.metadata.is_deleting() || target.has_succeeded() {
        return clean_up::finish(seen);
    }
    if let Some(volume) = target.volume_name() {
        return bound(seen, volume);
    }
    // From here there is no way back, and so no need of a source, a grant or a class.
    if temporary.claim(Role::Clone).is_some_and(|it| it.volume_of(target.metadata.uid()).is_some())
    {
        return Plan::at(Phase::Rebind, AWAITING_BINDER);
    }
    let (class, namespace, spec) = match gates::pass(seen) {
        Ok(passed) => passed,
        Err(plan) => return plan.doing(clean_up::everything(temporary)),
    };
    let Some(strategy) = target.saved_strategy().filter(|_| target.has_finalizer()) else {
        return strategy::begin(seen, settings, class, spec).unwrap_or_else(|plan| plan);
    };
    Job { seen, settings, now, class, namespace, spec, strategy }.run().unwrap_or_else(|plan| plan)
}

const AWAITING_BINDER: &str = "the volume is being bound to the claim";

fn bound(seen: &Observation, volume: &str) -> Plan {
    let handed_to = seen.volume.as_ref().and_then(|it| it.metadata.annotation(names::HANDED_TO));
    if handed_to != Some(seen.target.metadata.uid()) {
        let cause = format!(
            "the claim has the volume {volume}, which holds no clone; a provisioner that ignores \
             dataSourceRef made it, or it was there already"
        );
        let Plan { steps, finalizer, .. } = clean_up::finish(seen);
        return Plan { steps, finalizer, ..Plan::error(cause) };
    }
    match seen.target.is_bound() {
        true => Plan { finalizer: Finalizer::Add(None), ..Plan::at(Phase::Succeeded, "") },
        false => Plan::at(Phase::Rebind, AWAITING_BINDER),
    }
}
