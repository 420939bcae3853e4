//! Choosing how to clone.

use std::time::Duration;

use k8s_openapi::api::storage::v1::StorageClass;
use kubework_api::volume_clone::{PERMISSIVE, Phase, SourceReference, VolumeCloneSourceSpec};

use super::{Finalizer, Plan, Reason, Stage};
use crate::model::{
    ClaimExt, MetaExt, Observation, Settings, Size, SnapshotClass, SnapshotContent, Source,
    SourceClaim, SourceSnapshot, Strategy, VolumeMode,
};
use crate::names;

const MISSING_SOURCE_RETRY: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    pub strategy: Strategy,
    /// Why it is `copy`, if another was wanted.
    pub fallback: Option<Obstacle>,
}

type Obstacle = (Reason, String);

/// The one write that comes before anything is created.
pub(super) fn begin(
    seen: &Observation,
    settings: &Settings,
    class: &StorageClass,
    spec: &VolumeCloneSourceSpec,
) -> Stage<Plan> {
    let source = seen.source.as_ref().ok_or_else(|| missing(Phase::Pending, &spec.source))?;
    if let Source::Claim(source) = source {
        check_size(seen, source)?;
    }
    let choice = match (seen.target.saved_strategy(), source) {
        (Some(_), _) => None,
        (None, Source::Claim(source)) => {
            let wanted = settings.clone_strategy.map_or_else(|| of_class(class), Ok)?;
            Some(Choice::of(wanted, claim_obstacle(seen, class, source, wanted).err()))
        }
        (None, Source::Snapshot(source)) => {
            let content = ready(Phase::Pending, source)?;
            let size = source.snapshot.restore_size();
            Some(Choice::of(
                Strategy::Snapshot,
                snapshot_obstacle(seen, class, content, size).err(),
            ))
        }
    };
    Ok(Plan { finalizer: Finalizer::Add(choice.map(Box::new)), ..Plan::at(Phase::Pending, "") })
}

impl Choice {
    fn of(wanted: Strategy, fallback: Option<Obstacle>) -> Self {
        Self { strategy: if fallback.is_some() { Strategy::Copy } else { wanted }, fallback }
    }
}

pub(super) fn missing(phase: Phase, SourceReference { kind, name, .. }: &SourceReference) -> Plan {
    let plan = Plan::at(phase, format!("the source, {kind} {name:?}, does not exist"));
    plan.warning(Reason::CloneWithoutSource).again(MISSING_SOURCE_RETRY)
}

pub(super) fn ready(phase: Phase, source: &SourceSnapshot) -> Stage<&SnapshotContent> {
    let SourceSnapshot { snapshot, content } = source;
    content.as_ref().filter(|_| snapshot.is_ready()).ok_or_else(|| {
        let error = snapshot.error().map(|it| format!(": {it}")).unwrap_or_default();
        Plan::at(
            phase,
            format!("the snapshot {} is not ready to use{error}", snapshot.metadata.name()),
        )
    })
}

fn check_size(seen: &Observation, source: &SourceClaim) -> Stage {
    let is_permissive = seen.target.metadata.annotation(PERMISSIVE) == Some("true");
    match source.claim.request().zip(seen.target.request()) {
        Some((theirs, ours)) if theirs > ours && !is_permissive => {
            let cause = format!("the claim requests {}, and its source {}", ours.text, theirs.text);
            Err(Plan::error(cause).warning(Reason::CloneValidationFailed))
        }
        _ => Ok(()),
    }
}

fn of_class(class: &StorageClass) -> Stage<Strategy> {
    let Some(name) = class.metadata.annotation(names::CLASS_STRATEGY) else {
        return Ok(Strategy::Snapshot);
    };
    Strategy::named(name).ok_or_else(|| {
        Plan::error(format!(
            "the StorageClass {} names the strategy {name:?}; it must be csi-clone, snapshot or copy",
            class.metadata.name()
        ))
    })
}

fn claim_obstacle(
    seen: &Observation,
    class: &StorageClass,
    source: &SourceClaim,
    wanted: Strategy,
) -> Result<(), Obstacle> {
    let (ours, theirs) = (class.provisioner.as_str(), source_driver(seen, source));
    match wanted {
        Strategy::Copy => return Ok(()),
        Strategy::Snapshot if theirs != Some(ours) || snapshot_class(seen, ours).is_none() => {
            let why = "no VolumeSnapshotClass has a driver that both claims share";
            return Err((Reason::NoVolumeSnapshotClass, why.to_owned()));
        }
        _ if theirs != Some(ours) => {
            let why = format!("the source's provisioner is not {ours}");
            return Err((Reason::IncompatibleProvisioners, why));
        }
        _ if !is_csi(seen, source, ours) => {
            return Err((
                Reason::IncompatibleProvisioners,
                format!("{ours} is not known to be a CSI driver"),
            ));
        }
        _ => {}
    }
    same_mode(seen, Some(source.claim.mode()))?;
    can_grow(seen, class, source.claim.size())
}

fn snapshot_obstacle(
    seen: &Observation,
    class: &StorageClass,
    content: &SnapshotContent,
    size: Option<Size<'_>>,
) -> Result<(), Obstacle> {
    let (ours, theirs) = (class.provisioner.as_str(), &content.spec.driver);
    if ours != theirs {
        let why = format!("the snapshot's driver is {theirs}, and the claim's provisioner {ours}");
        return Err((Reason::NoProvisionerMatch, why));
    }
    can_grow(seen, class, size)?;
    same_mode(seen, content.spec.source_volume_mode)
}

fn same_mode(seen: &Observation, theirs: Option<VolumeMode>) -> Result<(), Obstacle> {
    match (theirs, seen.target.mode()) {
        (Some(theirs), ours) if theirs != ours => {
            let why = format!("the source's volume mode is {theirs:?}, and the claim's {ours:?}");
            Err((Reason::IncompatibleVolumeModes, why))
        }
        _ => Ok(()),
    }
}

fn can_grow(
    seen: &Observation,
    class: &StorageClass,
    from: Option<Size<'_>>,
) -> Result<(), Obstacle> {
    match from.zip(seen.target.request()) {
        Some((from, to)) if to > from && class.allow_volume_expansion != Some(true) => {
            let (class, from, to) = (class.metadata.name(), from.text, to.text);
            let why =
                format!("the StorageClass {class} cannot expand a volume from {from} to {to}");
            Err((Reason::NoVolumeExpansion, why))
        }
        _ => Ok(()),
    }
}

fn source_driver<'a>(seen: &'a Observation, source: &'a SourceClaim) -> Option<&'a str> {
    csi_driver(source)
        .or_else(|| Some(seen.class(source.claim.class_name()?)?.provisioner.as_str()))
}

fn csi_driver(source: &SourceClaim) -> Option<&str> {
    Some(&source.volume.as_ref()?.spec.as_ref()?.csi.as_ref()?.driver)
}

/// Any other provisioner would ignore a claim's data source, and give it an empty volume.
pub(super) fn is_csi(seen: &Observation, source: &SourceClaim, driver: &str) -> bool {
    csi_driver(source) == Some(driver) || snapshot_class(seen, driver).is_some()
}

/// The default class of a driver, or else its first by name.
pub(super) fn snapshot_class<'a>(seen: &'a Observation, driver: &str) -> Option<&'a SnapshotClass> {
    seen.snapshot_classes.iter().filter(|class| class.driver == driver).min_by_key(|class| {
        let is_default = class.metadata.annotation(names::DEFAULT_SNAPSHOT_CLASS) == Some("true");
        (!is_default, class.metadata.name())
    })
}
