//! Hides the values of Secrets, but not which of them changed.
//!
//! A value under a misspelt or misplaced key is as secret as any, so all is hidden but what is
//! known to be harmless.

use kubework_api::options::MANIFEST_KEYS;
use serde_json::Value;

const MASK: &str = "***";

/// Masks each Secret, also one inside another object such as a policy or a work. A value that
/// differs from the `other` side's gets the `label`.
pub fn mask_secrets(value: &mut Value, other: &Value, label: &str) {
    let is_secret = value["kind"].as_str().is_some_and(|kind| {
        ["Secret", "SecretList"].iter().any(|secret| kind.trim().eq_ignore_ascii_case(secret))
    });
    match value {
        _ if is_secret => mask(value, other, &[], label),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(key, field)| mask_secrets(field, &other[key], label));
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                mask_secrets(item, &other[index], label);
            }
        }
        _ => {}
    }
}

/// Masks the part of a Secret that lies at `path`.
fn mask(value: &mut Value, other: &Value, path: &[&str], label: &str) {
    match value {
        Value::Object(fields) if shows_keys(path) => {
            let count = fields.len();
            fields.retain(|key, _| path.len() == 2 || path == ["metadata"] || !may_hold_value(key));
            if fields.len() < count {
                fields.insert(MASK.to_owned(), Value::Null);
            }
            for (key, field) in fields {
                mask(field, &other[key], &[path, &[key]].concat(), label);
            }
        }
        Value::String(_) | Value::Bool(_) | Value::Number(_) if shows_value(path) => {}
        _ if other.is_null() || other == value => *value = MASK.into(),
        _ => *value = format!("{MASK} ({label})").into(),
    }
}

/// Whether a key of a Secret has run together with its value, as `{password:hunter2}` does in YAML.
pub(crate) fn may_hold_value(key: &str) -> bool {
    !key.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
}

fn shows_keys(path: &[&str]) -> bool {
    matches!(path, [] | [_] | ["metadata", _])
}

fn shows_value(path: &[&str]) -> bool {
    match path {
        ["apiVersion" | "kind" | "type" | "immutable"]
        | ["metadata", "name" | "generateName" | "namespace"]
        | ["metadata", "labels", _] => true,
        // A reference to a Secret has its kind too.
        ["name" | "namespace" | "group" | "apiGroup"] => true,
        ["metadata", "annotations", key] => MANIFEST_KEYS.contains(key),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn masked(mut value: Value) -> Value {
        mask_secrets(&mut value, &Value::Null, "after");
        value
    }

    #[test]
    fn a_value_is_hidden_wherever_it_was_put() {
        let misplaced = [
            json!({"stringdata": {"a": "hunter"}}),
            json!({"password": "hunter"}),
            json!({"spec": {"data": {"a": "hunter"}}}),
            json!({"data": ["hunter"]}),
            json!({"stringData": {"password:hunter": null}}),
            json!({"data": {"a": {"hunter": 1}}}),
            json!({"data": {"name": "hunter", "kubework.dev/phase": "hunter"}}),
            json!({"type": {"a": "hunter"}}),
            json!({"metadata": "hunter"}),
            json!({"metadata": {"stringData": {"a": "hunter"}}}),
            json!({"metadata": {"labels": {"stringData": {"a": "hunter"}}}}),
            json!({"metadata": {"annotations": {"kubework.dev/own": "hunter"}}}),
            json!({"items": [{"data": {"a": "hunter"}}]}),
        ];
        for mut secret in misplaced {
            for kind in ["Secret", "secret", "SecretList"] {
                secret["kind"] = kind.into();
                let shown = masked(json!({"objects": [secret]})).to_string();
                assert!(!shown.contains("hunter"), "{shown}");
            }
        }
    }

    #[test]
    fn known_metadata_and_references_are_shown() {
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "type": "Opaque", "immutable": true,
            "metadata": {
                "name": "a", "namespace": "b", "labels": {"c": "d"},
                "annotations": {"kubework.dev/phase": "1"},
            },
        });
        let gateway = json!({"certificateRefs": [{"group": "", "kind": "Secret", "name": "tls"}]});
        for harmless in [secret, gateway] {
            assert_eq!(masked(harmless.clone()), harmless);
        }
    }
}
