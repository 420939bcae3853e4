//! Claims, volumes and their classes.

use crate::admission::objects::field::Field;
use crate::admission::objects::formats::Format::*;

pub fn check(type_: &str, it: Field<'_, '_>) {
    match type_ {
        "PersistentVolumeClaim" | "PersistentVolume" => _ = it.get("spec").required(),
        "PersistentVolumeClaimSpec" => claim_or_volume(it, it.at("resources.requests.storage")),
        "PersistentVolumeSpec" => {
            claim_or_volume(it, it.at("capacity.storage"));
            let is_source = |entry: &Field<'_, '_>| {
                entry.value.is_object()
                    && !["capacity", "claimRef", "nodeAffinity"].contains(&entry.key)
            };
            if !it.entries().any(|entry| is_source(&entry)) {
                it.missing("the volume needs a source, such as `csi` or `nfs`");
            }
            if it.get("local").is_set() {
                it.get("nodeAffinity").required();
            }
        }
        "VolumeNodeAffinity" => _ = it.get("required").required(),
        "StorageClass" => {
            let provisioner = it.get("provisioner");
            if !QualifiedName.accepts(&provisioner.text().to_lowercase()) {
                provisioner.is(QualifiedName);
            }
            if it.get("reclaimPolicy").text() == "Recycle" {
                it.get("reclaimPolicy").one_of("Delete Retain");
            }
        }
        _ => {}
    }
}

fn claim_or_volume<'f, 'a>(spec: Field<'f, 'a>, size: Field<'f, 'a>) {
    spec.get("storageClassName").is(DnsSubdomain);
    if size.required().amount().is_some_and(|amount| amount <= 0) {
        size.invalid("the size must be above zero");
    }
    let modes = spec.get("accessModes").required();
    let is_alone = |mode: Field<'_, '_>| mode.text() == "ReadWriteOncePod";
    if modes.items().any(is_alone) && !modes.items().all(is_alone) {
        modes.conflict("ReadWriteOncePod cannot stand beside another mode");
    }
}
