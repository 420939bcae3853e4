//! Objects for the unit tests.

use std::sync::Arc;

use kubework_api::addon::ManagedClusterAddOn;
use kubework_api::cluster::ManagedCluster;
use kubework_api::{
    Condition, FeedbackValue, FieldValue, Manifest, ManifestStatus, ManifestWork,
    ResourceIdentifier, ResourceMeta,
};
use kubework_rules::kinds::Catalog;
use serde_json::{Value, json};

use crate::Target;

/// The add-on `logs` on the cluster `east`.
pub(crate) fn target() -> Target {
    let mut addon = ManagedClusterAddOn::new("logs", Default::default());
    addon.metadata.namespace = Some("east".into());
    addon.metadata.uid = Some("uid-1".into());
    Target {
        cluster: Arc::new(ManagedCluster::new("east", Default::default())),
        addon: Arc::new(addon),
        configs: vec![],
        install_namespace: "n".into(),
        hosting_cluster: None,
    }
}

pub(crate) fn manifest(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": "n", "name": name}})
}

pub(crate) fn work_of(manifests: impl IntoIterator<Item = Value>) -> ManifestWork {
    let mut work = ManifestWork::new("work", Default::default());
    work.spec.workload.manifests = manifests.into_iter().map(Manifest).collect();
    work
}

/// The work once its agent has reported that all, or none, of its objects are applied and exist.
pub(crate) fn reported(mut work: ManifestWork, success: bool) -> ManifestWork {
    let condition = |type_| {
        Condition::new(type_, success, "Reported", "so it is")
            .for_generation(work.metadata.generation)
    };
    let conditions = vec![condition("Applied"), condition("Available")];
    let manifests = work.spec.workload.manifests.iter().map(|manifest| {
        let ResourceIdentifier { group, resource, namespace, name } =
            Catalog::default().identify(manifest).identifier;
        let resource_meta = ResourceMeta {
            group,
            resource,
            namespace,
            name,
            kind: manifest.kind().into(),
            ..Default::default()
        };
        ManifestStatus { resource_meta, conditions: conditions.clone(), ..Default::default() }
    });
    let status = work.status.insert(Default::default());
    status.resource_status.manifests = manifests.collect();
    status.conditions = conditions;
    work
}

pub(crate) fn with_feedback<const N: usize>(
    mut work: ManifestWork,
    ordinal: usize,
    values: [(&str, FieldValue); N],
) -> ManifestWork {
    let values = values.map(|(name, field_value)| FeedbackValue { name: name.into(), field_value });
    work.status.as_mut().unwrap().resource_status.manifests[ordinal].status_feedback.values =
        values.into();
    work
}
