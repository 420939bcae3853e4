//! How the two versions differ.

use serde_json::{Value, json};

use super::{put, take};
use crate::addon::names::{INSTALL_NAMESPACE, KUBE_CLIENT_SIGNER, NO_DEFAULT_CONFIG};

/// The values at a part's paths.
pub(super) type Fields = [Value; 2];

/// Up to two fields that convert together.
pub(super) struct Part {
    pub(super) name: &'static str,
    pub(super) paths: [&'static [&'static str]; 2],
    /// From `v1alpha1` to `v1beta1`.
    pub(super) up: fn(&Fields) -> Fields,
    /// From `v1beta1` to `v1alpha1`.
    pub(super) down: fn(&Fields) -> Fields,
}

pub(super) fn of(kind: &str) -> Option<&'static [Part]> {
    match kind {
        "ManagedClusterAddOn" => Some(&MANAGED),
        "ClusterManagementAddOn" => Some(&MANAGEMENT),
        _ => None,
    }
}

const MANAGED: [Part; 4] = [
    moved(
        "installNamespace",
        &["spec", "installNamespace"],
        &["metadata", "annotations", INSTALL_NAMESPACE],
    ),
    dropped("addOnConfiguration", &["status", "addOnConfiguration"]),
    Part {
        name: "configReferences",
        paths: [&["status", "configReferences"], &[]],
        up: |[references, _]| [each(references, reference_up), Value::Null],
        down: |[references, _]| [each(references, reference_down), Value::Null],
    },
    Part {
        name: "registrations",
        paths: [&["status", "registrations"], &["status", "kubeClientDriver"]],
        up: |[all, driver]| [each(all, |one| registration_up(one, driver)), Value::Null],
        down: |[all, _]| {
            let client =
                all.as_array().into_iter().flatten().find(|one| one["type"] == "kubeClient");
            [
                each(all, registration_down),
                client.map_or(Value::Null, |one| one["kubeClient"]["driver"].clone()),
            ]
        },
    },
];

const MANAGEMENT: [Part; 3] = [
    dropped("addOnConfiguration", &["spec", "addOnConfiguration"]),
    moved(
        "defaultConfigReferences",
        &["status", "defaultconfigReferences"],
        &["status", "defaultConfigReferences"],
    ),
    Part {
        name: "defaultConfigs",
        paths: [&["spec", "supportedConfigs"], &["spec", "defaultConfigs"]],
        up: |[supported, _]| [Value::Null, each(supported, default_config_up)],
        down: |[_, defaults]| [each(defaults, default_config_down), Value::Null],
    },
];

const fn moved(
    name: &'static str,
    older: &'static [&'static str],
    newer: &'static [&'static str],
) -> Part {
    Part {
        name,
        paths: [older, newer],
        up: |[older, _]| [Value::Null, older.clone()],
        down: |[_, newer]| [newer.clone(), Value::Null],
    }
}

const fn dropped(name: &'static str, older: &'static [&'static str]) -> Part {
    Part { name, paths: [older, &[]], up: |_| Fields::default(), down: |_| Fields::default() }
}

fn each(list: &Value, change: impl Fn(&mut Value)) -> Value {
    let mut list = list.clone();
    list.as_array_mut().into_iter().flatten().for_each(change);
    list
}

fn shift(item: &mut Value, from: &[&str], to: &[&str]) {
    let value = take(item, from);
    put(item, to, value);
}

fn reference_up(reference: &mut Value) {
    take(reference, &["name"]);
    take(reference, &["namespace"]);
}

fn reference_down(reference: &mut Value) {
    for key in ["name", "namespace"] {
        put(reference, &[key], reference["desiredConfig"][key].clone());
    }
}

fn registration_up(registration: &mut Value, driver: &Value) {
    let mut signer = registration.take();
    *registration = if signer["signerName"] == KUBE_CLIENT_SIGNER {
        take(&mut signer, &["signerName"]);
        take(&mut signer, &["subject", "organizationUnit"]);
        put(&mut signer, &["driver"], driver.clone());
        json!({"type": "kubeClient", "kubeClient": signer})
    } else {
        shift(&mut signer, &["subject", "organizationUnit"], &["subject", "organizationUnits"]);
        json!({"type": "customSigner", "customSigner": signer})
    };
}

fn registration_down(registration: &mut Value) {
    let (key, signer_name) = match registration["type"].as_str() {
        Some("kubeClient") => ("kubeClient", KUBE_CLIENT_SIGNER.into()),
        _ => ("customSigner", registration["customSigner"]["signerName"].clone()),
    };
    let subject = take(registration, &[key, "subject"]);
    *registration = json!({});
    put(registration, &["signerName"], signer_name);
    put(registration, &["subject"], subject);
    shift(registration, &["subject", "organizationUnits"], &["subject", "organizationUnit"]);
}

fn default_config_up(config: &mut Value) {
    let mut default = take(config, &["defaultConfig"]);
    put(config, &["name"], NO_DEFAULT_CONFIG.into());
    for key in ["name", "namespace"] {
        put(config, &[key], take(&mut default, &[key]));
    }
}

fn default_config_down(config: &mut Value) {
    let has_default = config["name"] != NO_DEFAULT_CONFIG;
    for key in ["name", "namespace"] {
        shift(config, &[key], &["defaultConfig", key]);
    }
    if !has_default {
        take(config, &["defaultConfig"]);
    }
}
