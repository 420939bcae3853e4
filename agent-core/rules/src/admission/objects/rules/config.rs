//! ConfigMaps, Secrets, Namespaces and quotas.

use serde_json::Map;

use crate::admission::objects::field::{Field, none_of};
use crate::admission::objects::formats::Format::*;
use crate::admission::text::quote;
use crate::forms::from_base64;

pub fn check(type_: &str, it: Field<'_, '_>) {
    match type_ {
        "ConfigMap" => {
            it.get("data").entries().for_each(|entry| _ = entry.key_is(DataKey));
            for entry in it.get("binaryData").entries().map(|entry| entry.key_is(DataKey)) {
                if it.value["data"].get(entry.key).is_some() {
                    entry.conflict("`data` has the same key");
                }
            }
        }
        "Secret" => secret(it),
        "Namespace" => pod_security(it.at("metadata.labels")),
        "ResourceQuotaSpec" => it
            .get("hard")
            .entries()
            .for_each(|entry| _ = entry.key_is(QualifiedName).not_negative()),
        "LimitRangeItem" if !it.get("type").text().contains('/') => {
            _ = it.get("type").one_of("Container Pod PersistentVolumeClaim")
        }
        _ => {}
    }
}

fn secret(it: Field<'_, '_>) {
    let entries = it.get("data").entries().chain(it.get("stringData").entries());
    for entry in entries.clone().filter(|entry| !DataKey.accepts(entry.key)) {
        entry.invalid(
            "a key is letters, digits, `-`, `_` and `.`; is the space after a colon missing?",
        );
    }
    let has = |key: &str| entries.clone().any(|entry| entry.key == key);
    let type_ = it.get("type");
    let needed: &[&str] = match type_.text() {
        "kubernetes.io/tls" => &["tls.crt", "tls.key"],
        "kubernetes.io/dockerconfigjson" => &[".dockerconfigjson"],
        "kubernetes.io/dockercfg" => &[".dockercfg"],
        "kubernetes.io/ssh-auth" => &["ssh-privatekey"],
        "kubernetes.io/basic-auth" if !has("username") => &["password"],
        "kubernetes.io/service-account-token" => {
            it.at("metadata.annotations").get("kubernetes.io/service-account.name").required();
            &[]
        }
        _ => &[],
    };
    for entry in
        entries.clone().filter(|it| it.key.starts_with(".docker") && needed.contains(&it.key))
    {
        let is_plain = !it.value["stringData"][entry.key].is_null();
        let bytes = if is_plain { Some(entry.text().into()) } else { from_base64(entry.text()) };
        let is_json = |bytes: Vec<u8>| serde_json::from_slice::<Option<Map<_, _>>>(&bytes).is_ok();
        if entries.clone().filter(|it| it.key == entry.key).count() == 1
            && !bytes.is_none_or(is_json)
        {
            entry.invalid("the value is not a JSON map");
        }
    }
    let keys = entries.clone().filter(|it| it.key == "ssh-privatekey" && needed.contains(&it.key));
    if keys.clone().all(|key| !key.is_set()) {
        keys.take(1).for_each(|key| key.conflict("a Secret of this type needs a value here"));
    }
    for key in needed.iter().filter(|key| !has(key)) {
        type_.conflict(format_args!("a Secret of this type needs the key {}", quote(key)));
    }
}

/// An admission plugin checks these labels, and a cluster can turn that off.
fn pod_security(labels: Field<'_, '_>) {
    let levels = ["privileged", "baseline", "restricted"];
    let is_version = |text: &str| {
        text == "latest" || text.strip_prefix("v1.").is_some_and(|it| it.parse::<u16>().is_ok())
    };
    for label in labels.entries().filter(|it| it.value.is_string()) {
        match label.key.strip_prefix("pod-security.kubernetes.io/") {
            Some("enforce" | "audit" | "warn") if !levels.contains(&label.text()) => {
                label.doubtful(none_of(label.text(), &levels))
            }
            Some(mode) if mode.ends_with("-version") && !is_version(label.text()) => {
                label.doubtful("the version is `latest`, or one such as `v1.34`");
            }
            _ => {}
        }
    }
}
