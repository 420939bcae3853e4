//! What a cluster would take, and be the worse for.

use super::field::Field;
use crate::admission::text::quote;
use crate::admission::{Rule, Severity};

/// Hooks that Helm runs at another time than an install or an upgrade.
const UNTIMELY_HOOKS: [&str; 7] = [
    "pre-delete",
    "post-delete",
    "pre-rollback",
    "post-rollback",
    "test",
    "test-success",
    "test-failure",
];

/// Whether the manifest is still encrypted, which makes any other check pointless.
pub fn is_encrypted(manifest: Field<'_, '_>) -> bool {
    let sops = manifest.get("sops");
    let values = ["data", "stringData"].into_iter().flat_map(|key| manifest.get(key).entries());
    let mut values = values
        .filter(|_| manifest.value["apiVersion"] == "v1" && manifest.value["kind"] == "Secret");
    let Some(value) = values.find(|value| value.text().starts_with("ENC[AES256_GCM,")) else {
        return false;
    };
    let (at, severity) =
        if sops.is_set() { (sops, Severity::Error) } else { (value, Severity::Warning) };
    at.report(Rule::SecretEncrypted, severity, "the Secret is still encrypted by SOPS, and would be stored so; pass it through `sops --decrypt`");
    sops.is_set()
}

pub fn check_hook(manifest: Field<'_, '_>) {
    let annotation = manifest.at("metadata.annotations").get("helm.sh/hook");
    let hooks = annotation.text();
    if hooks.split(',').all(|hook| UNTIMELY_HOOKS.contains(&hook.trim())) {
        let message = format!(
            "this is Helm's {} hook, and a work would apply it at once; leave it out",
            quote(hooks)
        );
        annotation.report(Rule::HelmHook, Severity::Warning, message);
    }
}
