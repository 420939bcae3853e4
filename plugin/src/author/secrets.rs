//! Moving the data of a work's Secrets to Secrets on the hub, and back.
//!
//! A work is built, checked and compared with its data in it. Only what is sent has references.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::ResourceExt;
use kubework_api::parts::label_value;
use kubework_api::secrets::{self, BY_REFERENCE_ANNOTATION, Reference};
use serde_json::{Map, Value, json};

use super::json::remove;
use crate::hub::{HubSecret, HubSecrets, Work};
use crate::state::revision::digest;

/// Whether the work's Secrets go by reference.
pub fn are_moved(work: &Work) -> bool {
    work.annotations().get(BY_REFERENCE_ANNOTATION).is_some_and(|it| it == "true")
}

/// The work with the data of those Secrets that `stored` has.
pub fn filled(work: &Work, stored: &HubSecrets) -> Work {
    if stored.0.is_empty() {
        return work.clone();
    }
    each_secret(work, |manifest, name| {
        if let Some(secret) = stored.0.get(&name).filter(|_| is_own_reference(work, manifest)) {
            secrets::fill(manifest, &secret.data);
        }
    })
}

/// The work with references in place of its Secrets' data, and all that the hub must then hold for it.
pub fn emptied<'w>(work: &'w Work, stored: &HubSecrets) -> (Cow<'w, Work>, HubSecrets) {
    let mut needed = HubSecrets::default();
    if !are_moved(work) && stored.0.is_empty() {
        return (Cow::Borrowed(work), needed);
    }
    let emptied = each_secret(work, |manifest, name| {
        if let Some(reference) = Reference::of(manifest) {
            needed.0.extend(stored.0.get(&reference.name).map(|it| (reference.name, it.clone())));
        } else if let Some(data) = data_of(manifest).filter(|_| are_moved(work)) {
            // A digest would let a reader of the work try guesses.
            let fresh = || HubSecret {
                data: data.clone(),
                revision: format!("{:012x}", fastrand::u64(..1 << 48)),
                owner: None,
            };
            let secret =
                stored.0.get(&name).filter(|it| it.data == data).cloned().unwrap_or_else(fresh);
            remove(manifest, &["stringData"]);
            manifest["data"] = json!({secrets::KEY: {"name": name, "revision": secret.revision}});
            needed.0.insert(name, secret);
        }
    });
    (Cow::Owned(emptied), needed)
}

/// The work as an agent can try it before any of its Secrets is written: with the data that the hub has now.
pub fn of_any_revision(work: &Work) -> Work {
    each_secret(work, |manifest, _| remove(manifest, &["data", secrets::KEY, "revision"]))
}

pub fn is_secret(manifest: &Value) -> bool {
    manifest["apiVersion"] == "v1" && manifest["kind"] == "Secret"
}

/// `data` and `stringData` as the API server joins them, unless both are empty.
pub fn data_of(secret: &Value) -> Option<Value> {
    let entries = |key| secret[key].as_object().into_iter().flatten();
    let text = |value: &Value| {
        if value.is_null() {
            String::new()
        } else {
            value.as_str().map_or_else(|| value.to_string(), str::to_owned)
        }
    };
    let encoded = entries("data")
        .map(|(key, value)| (key.clone(), text(value).replace(['\n', '\r'], "").into()));
    let plain = entries("stringData")
        .map(|(key, value)| (key.clone(), BASE64_STANDARD.encode(text(value)).into()));
    Some(Map::from_iter(encoded.chain(plain))).filter(|data| !data.is_empty()).map(Value::from)
}

/// Whether the manifest's data was moved by the plugin.
pub fn is_own_reference(work: &Work, manifest: &Value) -> bool {
    Reference::of(manifest).is_some_and(|it| it.name == hub_name(work, manifest))
}

fn hub_name(work: &Work, secret: &Value) -> String {
    let name = work.id().name;
    format!(
        "{}-{}",
        label_value(&name),
        digest(&json!([name, secret["metadata"]["namespace"], secret["metadata"]["name"]]))
    )
}

/// Edits each Secret, given the name that its data has on the hub.
fn each_secret(work: &Work, mut edit: impl FnMut(&mut Value, String)) -> Work {
    work.edited(|json| {
        let manifests = json.pointer_mut("/spec/workload/manifests").and_then(Value::as_array_mut);
        for manifest in manifests.into_iter().flatten().filter(|it| is_secret(it)) {
            let name = hub_name(work, manifest);
            edit(manifest, name);
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn work(password: &str) -> Work {
        crate::state::work(&format!(
            "{{metadata: {{name: a, annotations: {{{BY_REFERENCE_ANNOTATION}: 'true'}}}}, spec: {{workload: {{manifests: [
               {{apiVersion: v1, kind: Secret, metadata: {{name: s}}, data: {{user: YQ==}}, stringData: {{password: {password}}}}}]}}}}}}"
        ))
    }

    #[test]
    fn only_new_data_is_a_new_revision() {
        let plain = work("hunter1");
        let (first, stored) = emptied(&plain, &HubSecrets::default());
        assert_eq!(first.manifests()[0]["data"].as_object().unwrap().len(), 1);
        assert!(!first.json().to_string().contains("hunter"));
        assert_eq!(
            filled(&first, &stored).manifests()[0]["data"],
            json!({"user": "YQ==", "password": "aHVudGVyMQ=="})
        );
        for same in [work("hunter1"), filled(&first, &stored), Work::clone(&first)] {
            let (again, needed) = emptied(&same, &stored);
            assert!(again.json() == first.json() && needed == stored);
        }
        assert_ne!(emptied(&work("hunter2"), &stored).0.json(), first.json());
    }
}
