//! A live object on the spoke.

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::{Arc, OnceLock, Weak};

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

/// With so many works as its owners an object is crowded, and they join and leave it in batches.
pub const CROWD: usize = 8;

/// An object as the API server gave it. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Object(Arc<Shared>);

/// All works that list an object read the same one, so what is derived from it is derived once.
#[derive(Debug, Default)]
struct Shared {
    value: Value,
    owners: OnceLock<Vec<Owner>>,
    /// The UIDs of a crowded object's owners.
    crowd: OnceLock<HashSet<String>>,
    unowned: OnceLock<Object>,
}

/// An object, for as long as anyone else holds it.
#[derive(Default)]
pub struct WeakObject(Weak<Shared>);

impl WeakObject {
    pub fn upgrade(&self) -> Option<Object> {
        self.0.upgrade().map(Object)
    }
}

impl From<Value> for Object {
    fn from(value: Value) -> Self {
        Self(Arc::new(Shared { value, ..Shared::default() }))
    }
}

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0.value
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Object {
    pub fn downgrade(&self) -> WeakObject {
        WeakObject(Arc::downgrade(&self.0))
    }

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
    pub fn owners(&self) -> &[Owner] {
        self.0.owners.get_or_init(|| {
            let references = self.references().iter().filter(|it| Owner::is_one(it));
            let owner = |reference: &Value| Owner {
                name: text(&reference["name"]).to_owned(),
                uid: text(&reference["uid"]).to_owned(),
            };
            references.map(owner).collect()
        })
    }

    fn references(&self) -> &[Value] {
        items(&self["metadata"]["ownerReferences"])
    }

    pub fn is_crowded(&self) -> bool {
        self.owners().len() >= CROWD
    }

    /// The object without its owner references, to compare with a manifest. It must never be sent.
    pub fn unowned(&self) -> &Self {
        self.0.unowned.get_or_init(|| {
            let mut value = Value::clone(self);
            value["metadata"].as_object_mut().and_then(|it| it.remove("ownerReferences"));
            value.into()
        })
    }

    /// Whether a controller made it for another object.
    pub fn has_controller(&self) -> bool {
        self.references().len() > self.owners().len()
            && self.references().iter().any(|owner| owner["controller"] == true)
    }

    pub fn is_owned_by(&self, owner: &Owner) -> bool {
        let mut uids = self.owners().iter().map(|it| &it.uid);
        match self.is_crowded() {
            true => self.0.crowd.get_or_init(|| uids.cloned().collect()).contains(&owner.uid),
            false => uids.any(|uid| *uid == owner.uid),
        }
    }

    /// A [draft](Self::draft) of an object that has owners, with these gained and lost.
    pub fn with_owners(&self, gained: &[&Owner], lost: &[&Owner]) -> Value {
        let mut draft = self.draft();
        let changed = HashSet::<_>::from_iter(gained.iter().chain(lost).map(|it| it.uid.as_str()));
        if let Value::Array(references) = &mut draft["metadata"]["ownerReferences"] {
            references.retain(|reference| !changed.contains(text(&reference["uid"])));
            references.extend(gained.iter().map(|owner| owner.reference()));
        }
        draft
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

    fn reference(&self) -> Value {
        json!({"apiVersion": RECORD_API_VERSION, "kind": RECORD_KIND, "name": self.name, "uid": self.uid})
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
            references.push(self.reference());
        }
        if !references.is_empty() {
            metadata.insert("ownerReferences".to_owned(), references.into());
        }
    }
}
