//! The schemas of Kubernetes' own kinds. `built_in.json` is generated from an API server's OpenAPI.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::schema::{Schema, Type};

/// OpenAPI calls these required, but the server takes their absence for an empty value, and accepts
/// that. It does so for every number and boolean, and drops the types that are behind a feature gate.
const OPTIONAL_IN_FACT: [(&str, &[&str]); 20] = [
    ("batch.v1.PodFailurePolicy", &["rules"]),
    ("batch.v1.PodFailurePolicyOnPodConditionsPattern", &["status"]),
    ("core.v1.ClusterTrustBundleProjection", &["path"]),
    ("core.v1.ContainerRestartRule", &["action"]),
    ("core.v1.ContainerRestartRuleOnExitCodes", &["operator"]),
    ("core.v1.Event", &["involvedObject"]),
    ("core.v1.FileKeySelector", &["volumeName", "path", "key"]),
    ("core.v1.HTTPHeader", &["value"]),
    ("core.v1.LimitRangeSpec", &["limits"]),
    ("core.v1.PodCertificateProjection", &["signerName", "keyType"]),
    ("core.v1.PreferredSchedulingTerm", &["preference"]),
    ("core.v1.ScaleIOVolumeSource", &["secretRef"]),
    ("core.v1.Sysctl", &["value"]),
    ("core.v1.TypedLocalObjectReference", &["kind", "name"]),
    ("discovery.v1.EndpointSlice", &["endpoints"]),
    ("rbac.v1.RoleRef", &["apiGroup"]),
    ("storage.v1.CSIDriver", &["spec"]),
    ("storage.v1.CSINode", &["spec"]),
    ("storage.v1.CSINodeSpec", &["drivers"]),
    ("storage.v1.TokenRequest", &["audience"]),
];

static TYPES: LazyLock<HashMap<&str, Schema>> = LazyLock::new(|| {
    let mut types: HashMap<_, Schema> =
        serde_json::from_str(include_str!("built_in.json")).unwrap_or_default();
    for (name, Schema { required, properties, .. }) in &mut types {
        let optional =
            OPTIONAL_IN_FACT.iter().filter(|(type_, _)| type_ == name).flat_map(|(_, keys)| *keys);
        let has_zero = |key: &str| {
            properties
                .get(key)
                .is_some_and(|it| matches!(it.type_, Some(Type::Integer | Type::Boolean)))
        };
        required.retain(|key| !has_zero(key) && !optional.clone().any(|it| *it == &**key));
    }
    types
});

/// A kind's schema, unless the version that the data is from does not serve it so by default.
pub fn kind(api_version: &str, kind: &str) -> Option<&'static Schema> {
    TYPES.get(&*format!("{api_version} {kind}"))
}

/// A type by a name such as `core.v1.Container`.
pub fn named(name: &str) -> Option<&'static Schema> {
    TYPES.get(name)
}

/// The schema, or the type that it refers to.
pub fn resolved(schema: &Schema) -> &Schema {
    schema.reference.as_deref().and_then(named).unwrap_or(schema)
}
