//! A work as the hub stores it.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use kube::Resource;
use kube::core::{NamespaceResourceScope, ObjectMeta};
use kubework_api::ManifestWork;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

/// Names a work on the hub.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkId {
    /// The managed cluster, which is the work's namespace.
    pub cluster: String,
    /// The work's name.
    pub name: String,
}

impl WorkId {
    /// The work of this name on this cluster.
    pub fn new(cluster: &str, name: &str) -> Self {
        Self { cluster: cluster.to_owned(), name: name.to_owned() }
    }

    /// Each name on each cluster, sorted and without repeats.
    pub fn each(clusters: &[String], names: &[String]) -> Vec<Self> {
        let on = |cluster| names.iter().map(move |name| Self::new(cluster, name));
        Vec::from_iter(clusters.iter().map(String::as_str).flat_map(on).collect::<BTreeSet<_>>())
    }
}

impl fmt::Display for WorkId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.cluster, self.name)
    }
}

/// A work's JSON, unknown fields and all, which dereferences to as much of it as can be decoded.
/// Decoding never fails, so one odd work cannot break a listing.
#[derive(Clone, Debug)]
pub struct Work {
    meta: ObjectMeta,
    /// One of `text` and `json` is set. Text takes a tenth of the memory, so a work from the hub stays text
    /// until it is read.
    text: Option<Arc<RawValue>>,
    json: OnceLock<Value>,
    decoded: OnceLock<(ManifestWork, Option<String>)>,
    /// The works that it was joined from, by their numbers.
    parts: Vec<Work>,
}

impl Work {
    /// The work exactly as it was read.
    pub fn json(&self) -> &Value {
        self.json.get_or_init(|| {
            self.text
                .as_ref()
                .and_then(|text| serde_json::from_str(text.get()).ok())
                .unwrap_or_default()
        })
    }

    /// Why a part of the work could not be decoded, and so looks empty.
    pub fn fault(&self) -> Option<&str> {
        self.decoded().1.as_deref()
    }

    /// Its cluster and name.
    pub fn id(&self) -> WorkId {
        let ObjectMeta { namespace, name, .. } = &self.meta;
        WorkId::new(namespace.as_deref().unwrap_or_default(), name.as_deref().unwrap_or_default())
    }

    /// Whether it has been deleted, and waits for its finalizers.
    pub fn is_deleting(&self) -> bool {
        self.meta.deletion_timestamp.is_some()
    }

    /// A copy that is cheap to keep and to clone.
    pub(crate) fn packed(&self) -> Self {
        let text = self.text.clone().or_else(|| to_raw_value(self.json()).ok().map(Arc::from));
        Self {
            meta: self.meta.clone(),
            text,
            json: OnceLock::new(),
            decoded: OnceLock::new(),
            parts: self.parts.clone(),
        }
    }

    /// The size of a work that came from the hub.
    pub(super) fn bytes(&self) -> usize {
        self.text.as_ref().map_or(0, |text| text.get().len())
    }

    /// Whatever they hold, also in a work that does not decode.
    pub(crate) fn manifests(&self) -> &[Value] {
        self.json()["spec"]["workload"]["manifests"].as_array().map_or(&[], Vec::as_slice)
    }

    /// Moves its manifests out, and leaves as many nulls. As trees they take ten times their size, so they are not copied.
    pub(crate) fn take_manifests(mut self) -> (Self, Vec<Value>) {
        self.json();
        let mut json = self.json.take().unwrap_or_default();
        let listed = json.pointer_mut("/spec/workload/manifests").and_then(Value::as_array_mut);
        let manifests = listed.into_iter().flatten().map(Value::take).collect();
        (json.into(), manifests)
    }

    /// A copy of all but its manifests.
    pub(crate) fn without_manifests(&self) -> Value {
        fn copy(value: &Value, but: &[&str]) -> Value {
            let (Some(fields), [first, rest @ ..]) = (value.as_object(), but) else {
                return value.clone();
            };
            let kept = fields.iter().filter(|(key, _)| key != first || !rest.is_empty());
            kept.map(|(key, field)| {
                (key.clone(), copy(field, if key == first { rest } else { &[] }))
            })
            .collect()
        }
        copy(self.json(), &["spec", "workload", "manifests"])
    }

    /// For what it dereferences to, without a second tree of its JSON.
    pub(crate) fn decoding(json: &Value) -> Self {
        Self {
            meta: part(json, "metadata", &mut None),
            text: to_raw_value(json).ok().map(Arc::from),
            json: OnceLock::new(),
            decoded: decode(json).into(),
            parts: Vec::new(),
        }
    }

    /// What the hub stores for it: its parts, or else itself.
    pub(crate) fn stored(&self) -> &[Self] {
        if self.parts.is_empty() { std::slice::from_ref(self) } else { &self.parts }
    }

    pub(super) fn with_parts(self, parts: &[Self]) -> Self {
        Self { parts: parts.iter().map(Self::packed).collect(), ..self }
    }

    /// The same work with its JSON edited.
    pub(crate) fn edited(&self, edit: impl FnOnce(&mut Value)) -> Self {
        let mut json = self.json().clone();
        edit(&mut json);
        Self { parts: self.parts.clone(), ..json.into() }
    }

    fn decoded(&self) -> &(ManifestWork, Option<String>) {
        self.decoded.get_or_init(|| decode(self.json()))
    }
}

fn decode(json: &Value) -> (ManifestWork, Option<String>) {
    let mut fault = None;
    let work = ManifestWork {
        metadata: part(json, "metadata", &mut fault),
        spec: part(json, "spec", &mut fault),
        status: part(json, "status", &mut fault),
    };
    (work, fault)
}

impl From<Value> for Work {
    fn from(json: Value) -> Self {
        let meta = part(&json, "metadata", &mut None);
        Self { meta, text: None, json: json.into(), decoded: OnceLock::new(), parts: Vec::new() }
    }
}

fn part<T: DeserializeOwned + Default>(json: &Value, key: &str, fault: &mut Option<String>) -> T {
    match serde_path_to_error::deserialize::<_, Option<T>>(&json[key]) {
        Ok(part) => part.unwrap_or_default(),
        Err(error) => {
            fault.get_or_insert(format!("{key}.{error}"));
            T::default()
        }
    }
}

/// Reads as its [`WorkId`].
impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id().fmt(f)
    }
}

impl Deref for Work {
    type Target = ManifestWork;

    fn deref(&self) -> &ManifestWork {
        &self.decoded().0
    }
}

impl<'de> Deserialize<'de> for Work {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(|json| Self::from(json).packed())
    }
}

impl Serialize for Work {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.text {
            Some(text) if self.json.get().is_none() => text.serialize(serializer),
            _ => self.json().serialize(serializer),
        }
    }
}

impl Resource for Work {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind(none: &()) -> Cow<'_, str> {
        ManifestWork::kind(none)
    }

    fn group(none: &()) -> Cow<'_, str> {
        ManifestWork::group(none)
    }

    fn version(none: &()) -> Cow<'_, str> {
        ManifestWork::version(none)
    }

    fn plural(none: &()) -> Cow<'_, str> {
        ManifestWork::plural(none)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_undecodable_part_leaves_the_rest_readable() {
        assert_eq!(Work::from(json!({"metadata": {"name": "bare"}})).fault(), None);

        let spec = json!({"deleteOption": {"propagationPolicy": "Later"}});
        let json = json!({"metadata": {"namespace": "c", "name": "w"}, "spec": spec});
        let work = Work::from(json.clone());
        assert_eq!(work.id().to_string(), "c/w");
        assert!(work.fault().unwrap().starts_with("spec.deleteOption.propagationPolicy: unknown"));
        assert_eq!(serde_json::to_value(&work).unwrap(), json);
    }
}
