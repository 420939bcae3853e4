//! What a manifest says that its object should be.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kubework_api::Manifest;
use kubework_api::names::SERVER_METADATA;
use kubework_api::secrets::{self, Reference};
use serde_json::{Map, Value};

use super::object::Owner;

/// An empty bundle or a lone newline, which manifests hold until a controller injects the real one.
const CA_BUNDLE_PLACEHOLDERS: [&str; 2] = ["", "Cg=="];

/// A manifest in the form in which the server would store it, as far as that can be told.
#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    /// Its `metadata` is always a map, and so are the labels and annotations in it.
    pub body: Value,
    /// The labels and annotations to remove: the map's name, and the key.
    pub removals: Vec<(&'static str, String)>,
}

impl Statement {
    pub fn new(manifest: &Manifest, namespaced: bool) -> Result<Self, String> {
        let mut body = without_noise(manifest);
        // Only another work's manifest still has one here, and its data is that work's to fetch.
        if Reference::of(&body).is_some() {
            secrets::fill(&mut body, &Value::Null);
        }
        let Value::Object(fields) = &mut body else {
            return Err("the manifest is not an object".to_owned());
        };
        fields.remove("status");
        match (manifest.group(), manifest.kind()) {
            ("", "Secret") => fold_string_data(fields)?,
            // A controller fills in the rules of an aggregated role.
            ("rbac.authorization.k8s.io", "ClusterRole")
                if fields.contains_key("aggregationRule") =>
            {
                fields.remove("rules");
            }
            (
                "admissionregistration.k8s.io" | "apiregistration.k8s.io" | "apiextensions.k8s.io",
                _,
            ) => {
                fields.values_mut().for_each(drop_placeholder_bundles);
            }
            _ => {}
        }
        let Some(Value::Object(metadata)) = fields.get_mut("metadata") else {
            return Err("the manifest has no metadata".to_owned());
        };
        metadata.retain(|key, value| {
            !value.is_null()
                && !SERVER_METADATA.contains(&key.as_str())
                && (namespaced || key != "namespace")
        });
        if let Some(Value::Array(references)) = metadata.get_mut("ownerReferences") {
            references.retain(|reference| !Owner::is_one(reference));
        }
        let removals = take_removals(metadata)?;
        crate::model::deferral::unmark(&mut body);
        Ok(Self { body, removals })
    }

    /// The body for an existing object: a manifest's finalizers are set at creation only.
    pub fn without_finalizers(&self) -> Cow<'_, Value> {
        let mut body = Cow::Borrowed(&self.body);
        if !body["metadata"]["finalizers"].is_null() {
            body.to_mut()["metadata"]["finalizers"] = Value::Null;
        }
        body
    }
}

/// The manifest without its UID and the null creation times that Go's types leave at any depth.
pub fn without_noise(manifest: &Manifest) -> Value {
    fn visit(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
                    metadata.retain(|key, value| key != "creationTimestamp" || !value.is_null());
                }
                fields.values_mut().for_each(visit);
            }
            Value::Array(items) => items.iter_mut().for_each(visit),
            _ => {}
        }
    }
    let mut body = manifest.0.clone();
    visit(&mut body);
    if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
        metadata.remove("uid");
    }
    body
}

fn take_removals(metadata: &mut Map<String, Value>) -> Result<Vec<(&'static str, String)>, String> {
    let mut removals = Vec::new();
    for map in ["labels", "annotations"] {
        match metadata.get_mut(map) {
            Some(Value::Object(entries)) => entries.retain(|key, _| {
                key.strip_suffix('-')
                    .inspect(|key| removals.push((map, (*key).to_owned())))
                    .is_none()
            }),
            Some(_) => return Err(format!("metadata.{map} is not a map")),
            None => {}
        }
    }
    Ok(removals)
}

/// The server turns `stringData` into `data`, and never gives it back.
fn fold_string_data(secret: &mut Map<String, Value>) -> Result<(), String> {
    let plain = match secret.remove("stringData") {
        None | Some(Value::Null) => return Ok(()),
        Some(Value::Object(plain)) => plain,
        Some(_) => return Err("stringData is not a map".to_owned()),
    };
    let data = secret.entry("data").or_insert(Value::Null);
    if !data.is_object() && !data.is_null() {
        return Err("data is not a map".to_owned());
    }
    for (key, value) in plain {
        let text = if value.is_null() { Some("") } else { value.as_str() };
        let text = text.ok_or_else(|| format!("stringData.{key} is not a string; quote it"))?;
        data[key] = BASE64_STANDARD.encode(text).into();
    }
    Ok(())
}

fn drop_placeholder_bundles(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, value| {
                key != "caBundle" || !CA_BUNDLE_PLACEHOLDERS.iter().any(|empty| value == empty)
            });
            let outside_schemas = fields.iter_mut().filter(|(key, _)| *key != "schema");
            outside_schemas.for_each(|(_, value)| drop_placeholder_bundles(value));
        }
        Value::Array(items) => items.iter_mut().for_each(drop_placeholder_bundles),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn statement(manifest: Value, namespaced: bool) -> Statement {
        Statement::new(&Manifest(manifest), namespaced).unwrap()
    }

    #[test]
    fn what_the_server_owns_is_dropped() {
        let exported = json!({
            "apiVersion": "example.com/v1", "kind": "Widget", "status": {"ok": true},
            "metadata": {"name": "w", "namespace": "stray", "uid": "1", "resourceVersion": "2",
                         "managedFields": [], "labels": {"keep": "1", "old-": ""}},
            "spec": {"templates": [{"metadata": {"creationTimestamp": null}}]},
        });
        let Statement { body, removals } = statement(exported, false);
        let expected = json!({
            "apiVersion": "example.com/v1", "kind": "Widget",
            "metadata": {"name": "w", "labels": {"keep": "1"}},
            "spec": {"templates": [{"metadata": {}}]},
        });
        assert_eq!(body, expected);
        assert_eq!(removals, [("labels", "old".to_owned())]);
    }

    #[test]
    fn string_data_becomes_data_and_wins() {
        let mut secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"},
                                "data": {"a": "eA==", "b": "eA=="}, "stringData": {"a": "hi"}});
        assert_eq!(statement(secret.clone(), true).body["data"], json!({"a": "aGk=", "b": "eA=="}));

        secret["stringData"]["pin"] = json!(1234);
        let error = Statement::new(&Manifest(secret), true).unwrap_err();
        assert_eq!(error, "stringData.pin is not a string; quote it");
    }
}
