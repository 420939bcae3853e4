//! What must hold for a clone to begin, and for as long as it goes on.

use k8s_openapi::api::storage::v1::StorageClass;
use kubework_api::volume_clone::{BIND_IMMEDIATELY, Phase, VolumeCloneSourceSpec};

use super::{Plan, Reason, Stage};
use crate::model::{ClaimExt, MetaExt, Observation};

/// The in-tree provisioners whose volumes a CSI driver makes, in every supported version. Those keep their
/// in-tree form, which the CSI sidecars neither snapshot nor clone, so they are always copied.
const MIGRATED: [&str; 6] =
    ["aws-ebs", "azure-disk", "azure-file", "cinder", "gce-pd", "vsphere-volume"];

/// Gives the target's class, and its VolumeCloneSource with that one's namespace.
pub(super) fn pass(seen: &Observation) -> Stage<(&StorageClass, &str, &VolumeCloneSourceSpec)> {
    let (target, class) = (&seen.target, class(seen)?);
    let (namespace, name) = target.clone_source().unwrap_or_default();
    if waits_for_pod(class)
        && target.selected_node().is_none()
        && target.metadata.annotation(BIND_IMMEDIATELY).is_none()
    {
        let why = format!(
            "its class waits for a pod to use the claim; the annotation {BIND_IMMEDIATELY} clones it without one"
        );
        return Err(Plan::at(Phase::Pending, why));
    }
    let Some(spec) = &seen.clone_source else {
        let why = format!("there is no VolumeCloneSource {name:?} in the namespace {namespace:?}");
        return Err(Plan::at(Phase::Pending, why));
    };
    let own = target.metadata.namespace();
    if namespace != own && !seen.grants.iter().any(|grant| grant.allows(own, name)) {
        return Err(Plan::error(format!(
            "no ReferenceGrant in {namespace} allows PersistentVolumeClaims from {own} to the VolumeCloneSource {name}"
        )));
    }
    let source = &spec.source;
    if !source.is_claim() && !source.is_snapshot() {
        let cause = format!(
            "the source is a {:?} of the group {:?}; it must be a PersistentVolumeClaim or a VolumeSnapshot",
            source.kind, source.api_group
        );
        return Err(Plan::error(cause).warning(Reason::ErrIncompatiblePvc));
    }
    if source.is_claim() && (namespace, &*source.name) == (own, target.metadata.name()) {
        return Err(
            Plan::error("the claim is its own source").warning(Reason::CloneValidationFailed)
        );
    }
    Ok((class, namespace, spec))
}

fn class(seen: &Observation) -> Stage<&StorageClass> {
    let name = match seen.target.class_name() {
        None => {
            return Err(Plan::at(
                Phase::Pending,
                "the claim has no StorageClass, and there is no default yet",
            ));
        }
        Some("") => {
            return Err(Plan::error(
                "the claim's StorageClass is \"\", so no volume can be provisioned",
            ));
        }
        Some(name) => name,
    };
    let class =
        seen.class(name).ok_or_else(|| Plan::error(format!("there is no StorageClass {name}")))?;
    match class.provisioner.strip_prefix("kubernetes.io/") {
        Some(plugin) if !MIGRATED.contains(&plugin) => Err(Plan::error(format!(
            "the StorageClass {name} has the in-tree provisioner {}, which cannot be populated",
            class.provisioner
        ))),
        _ => Ok(class),
    }
}

pub(super) fn waits_for_pod(class: &StorageClass) -> bool {
    class.volume_binding_mode.as_deref() == Some("WaitForFirstConsumer")
}
