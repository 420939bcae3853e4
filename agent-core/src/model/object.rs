//! A live object on the spoke.

use std::ops::Deref;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

const RECORD_KIND: &str = "AppliedManifestWork";
const RECORD_API_VERSION: &str = "work.open-cluster-management.io/v1";

/// The string in `value`, or `""`.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of `value`, or none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// An object as the API server gave it. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct Object(Arc<Value>);

impl From<Value> for Object {
    fn from(value: Value) -> Self {
        Self(Arc::new(value))
    }
}

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl Object {
    pub fn uid(&self) -> &str {
        text(&self["metadata"]["uid"])
    }

    pub fn resource_version(&self) -> &str {
        text(&self["metadata"]["resourceVersion"])
    }

    pub fn created(&self) -> Option<Timestamp> {
        text(&self["metadata"]["creationTimestamp"]).parse().ok()
    }

    pub fn is_terminating(&self) -> bool {
        self["metadata"]["deletionTimestamp"].is_string()
    }

    /// What holds up its deletion, in words.
    pub fn why_still_there(&self) -> String {
        let in_spec =
            if self["kind"] == "Namespace" { items(&self["spec"]["finalizers"]) } else { &[] };
        let finalizers: Vec<_> =
            items(&self["metadata"]["finalizers"]).iter().chain(in_spec).map(text).collect();
        match finalizers[..] {
            [] => "terminating".to_owned(),
            _ => format!("finalizers: {}", finalizers.join(", ")),
        }
    }

    /// Whether this is the CRD of that kind.
    pub fn defines(&self, group: &str, kind: &str) -> bool {
        self["kind"] == "CustomResourceDefinition"
            && self["spec"]["group"] == group
            && self["spec"]["names"]["kind"] == kind
    }

    /// The AppliedManifestWorks that own it.
    pub fn owners(&self) -> Vec<Owner> {
        items(&self["metadata"]["ownerReferences"])
            .iter()
            .filter(|reference| Owner::is_one(reference))
            .map(|reference| Owner {
                name: text(&reference["name"]).to_owned(),
                uid: text(&reference["uid"]).to_owned(),
            })
            .collect()
    }

    /// Whether a controller made it for another object.
    pub fn has_controller(&self) -> bool {
        items(&self["metadata"]["ownerReferences"]).iter().any(|owner| owner["controller"] == true)
    }

    pub fn is_owned_by(&self, owner: &Owner) -> bool {
        items(&self["metadata"]["ownerReferences"]).iter().any(|other| other["uid"] == owner.uid)
    }

    /// A copy to edit and send back. Without managedFields, the server keeps those it has.
    pub fn draft(&self) -> Value {
        let copy = |(key, value): (&String, &Value)| (key.clone(), value.clone());
        let fields = self.as_object().into_iter().flatten();
        let mut draft: Value = fields.filter(|(key, _)| *key != "metadata").map(copy).collect();
        let metadata = self["metadata"].as_object().into_iter().flatten();
        draft["metadata"] = metadata.filter(|(key, _)| *key != "managedFields").map(copy).collect();
        draft
    }
}

/// An AppliedManifestWork, as an owner of objects.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Owner {
    pub name: String,
    pub uid: String,
}

impl Owner {
    /// Whether an owner reference points to an AppliedManifestWork.
    pub fn is_one(reference: &Value) -> bool {
        reference["kind"] == RECORD_KIND && reference["apiVersion"] == RECORD_API_VERSION
    }

    /// Makes this an owner of `object`, or not, and leaves other owners as they are.
    pub fn set_on(&self, object: &mut Value, owns: bool) {
        let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else {
            return;
        };
        let mut references = match metadata.remove("ownerReferences") {
            Some(Value::Array(references)) => references,
            _ => Vec::new(),
        };
        let is_this = |reference: &Value| reference["uid"] == self.uid;
        if !owns {
            references.retain(|reference| !is_this(reference));
        } else if !references.iter().any(is_this) {
            references.push(json!({
                "apiVersion": RECORD_API_VERSION, "kind": RECORD_KIND, "name": self.name, "uid": self.uid,
            }));
        }
        if !references.is_empty() {
            metadata.insert("ownerReferences".to_owned(), references.into());
        }
    }
}
