//! The schemas of the stored versions. Programs use `v1beta1`, so these are derived from its
//! schemas by the few changes that [`super::conversion`] makes to objects.

use serde_json::{Value, json};

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn add_on_configuration() -> Value {
    json!({
        "type": "object",
        "description": "An older way to name a config, which is stored and not read.",
        "properties": {
            "crdName": text("The config's CRD."),
            "crName": text("The config's name."),
            "lastObservedGeneration": {"type": "integer", "format": "int64"},
        },
    })
}

fn take(properties: &mut Value, key: &str) -> Value {
    properties.as_object_mut().and_then(|map| map.remove(key)).unwrap_or_default()
}

/// Turns the schema of a `v1beta1` ManagedClusterAddOn into that of `v1alpha1`.
pub(super) fn managed(schema: &mut Value) {
    let mut namespace = text("The namespace that the add-on's agent runs in.");
    namespace["default"] = super::names::DEFAULT_INSTALL_NAMESPACE.into();
    namespace["maxLength"] = 63.into();
    namespace["pattern"] = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$".into();
    schema["properties"]["spec"]["properties"]["installNamespace"] = namespace;

    let status = &mut schema["properties"]["status"]["properties"];
    status["addOnConfiguration"] = add_on_configuration();
    let reference = &mut status["configReferences"]["items"]["properties"];
    reference["name"] = text("The desired config's name.");
    reference["namespace"] = text("The desired config's namespace.");
    let mut registration = status["registrations"]["items"].take();
    status["kubeClientDriver"] =
        registration["properties"]["kubeClient"]["properties"]["driver"].take();
    let mut signer = registration["properties"]["customSigner"].take();
    signer["description"] = registration["description"].take();
    let subject = &mut signer["properties"]["subject"]["properties"];
    subject["organizationUnit"] = take(subject, "organizationUnits");
    status["registrations"]["items"] = signer;
}

/// Turns the schema of a `v1beta1` ClusterManagementAddOn into that of `v1alpha1`.
pub(super) fn management(schema: &mut Value) {
    let spec = &mut schema["properties"]["spec"]["properties"];
    spec["addOnConfiguration"] = add_on_configuration();
    let mut configs = take(spec, "defaultConfigs");
    let config = &mut configs["items"]["properties"];
    config["defaultConfig"] = json!({
        "type": "object",
        "description": "The config for clusters that name none of this type.",
        "properties": {"name": take(config, "name"), "namespace": take(config, "namespace")},
        "required": ["name"],
    });
    configs["items"]["required"] = json!(["resource"]);
    configs["description"] = "The types of config that the add-on reads.".into();
    spec["supportedConfigs"] = configs;

    let status = &mut schema["properties"]["status"]["properties"];
    status["defaultconfigReferences"] = take(status, "defaultConfigReferences");
}
