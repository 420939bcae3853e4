//! A replica set's template: its revision, and the work that it gives each cluster.

mod overrides;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kubework_api::cluster::ManagedCluster;
use kubework_api::fleet::options::{self, SET};
use kubework_api::secrets::Reference;
use kubework_api::{Manifest, ManifestWorkSpec, parts};
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use sha2::Sha256;

pub(crate) use self::overrides::Overrides;
use crate::admission;
use crate::json::elements;

/// The annotations of a set that are a part of its revision.
pub fn revised_options(annotations: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    annotations
        .iter()
        .filter(|(key, _)| options::is_revised(key))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

/// The name of the revision that a set with this template and these annotations has.
pub fn revision(template: &Value, annotations: &BTreeMap<String, String>) -> String {
    let digest =
        Digest::of(&json!({"options": revised_options(annotations), "template": template}));
    digest.to_string()[..10].to_owned()
}

/// The name of the Secret that holds these manifests of a set, as JSON under [`PART_KEY`].
pub fn part_secret(set: &str, manifests: &Value) -> String {
    format!("{set}-part-{}", Digest::of(manifests))
}

/// The key of a [part's Secret](part_secret).
pub const PART_KEY: &str = "manifests";

/// A part whose name is still taken by one that is being deleted is stored under a number that is so much higher.
pub const RENUMBERING: usize = options::MOST_PARTS;

/// Which of its template's parts a work is.
pub fn part_number(work: &ObjectMeta) -> usize {
    parts::Part::of(work).map_or(0, |part| part.number % RENUMBERING)
}

/// The start of a SHA-256.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 8]);

impl Digest {
    /// That of JSON with sorted keys.
    pub fn of(value: &Value) -> Self {
        Self::of_bytes(value.to_string())
    }

    /// That of several, in order.
    pub fn of_all(digests: impl IntoIterator<Item = Self>) -> Self {
        Self::of_bytes(Vec::from_iter(digests.into_iter().flat_map(|it| it.0)))
    }

    /// That of a work's spec. It is the same before and after a hub has added its defaults.
    pub fn of_spec(spec: &Value) -> Self {
        let manifests = elements(&spec["workload"]["manifests"]).iter().map(Self::of);
        Self::of_all([Self::of_settings(spec)].into_iter().chain(manifests))
    }

    /// Reads what it displays as.
    pub fn parse(text: &str) -> Option<Self> {
        hex::decode(text).ok()?.try_into().ok().map(Self)
    }

    fn of_bytes(bytes: impl AsRef<[u8]>) -> Self {
        Self(<Sha256 as sha2::Digest>::digest(bytes).first_chunk().copied().unwrap_or_default())
    }

    fn of_settings(spec: &Value) -> Self {
        let mut work = json!({"spec": spec});
        admission::default(&mut work);
        work["spec"].as_object_mut().map(|spec| spec.remove("workload"));
        // The types drop the empty values that Go's clients add.
        Self::of(
            &ManifestWorkSpec::deserialize(&work["spec"])
                .map_or_else(|_| work["spec"].clone(), |it| json!(it)),
        )
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// A template that is ready to give works. It holds its manifests as text.
pub struct Template {
    /// The spec without its manifests.
    settings: Value,
    parts: BTreeMap<usize, Part>,
    references: Vec<Reference>,
}

struct Part {
    settings: Digest,
    manifests: Vec<Entry>,
}

struct Entry {
    /// Without the annotation that has the overrides.
    text: Box<RawValue>,
    digest: Digest,
    overrides: Option<Overrides>,
}

impl Template {
    /// Reads a set's template, which is its part 0, and the manifests of its other parts.
    pub fn new(mut spec: Value, more: BTreeMap<usize, Vec<Value>>) -> Result<Self, String> {
        // Admission reviews the references in a template, and never sees the other parts.
        if more.values().flatten().any(|it| Reference::all_in(it).next().is_some()) {
            return Err(
                "only the template itself may name Secrets on the hub, and not its other parts"
                    .to_owned(),
            );
        }
        let first = elements(&spec["workload"]["manifests"]).to_vec();
        let references = first.iter().filter_map(Reference::of).collect();
        spec.as_object_mut().map(|spec| spec.remove("workload"));
        let part = |(number, manifests): (usize, Vec<Value>)| {
            let settings = Digest::of_settings(&with_manifests(&spec, manifests.clone()));
            Ok((
                number,
                Part {
                    settings,
                    manifests: manifests
                        .into_iter()
                        .map(Entry::new)
                        .collect::<Result<_, String>>()?,
                },
            ))
        };
        let parts =
            [(0, first)].into_iter().chain(more).map(part).collect::<Result<_, String>>()?;
        Ok(Self { settings: spec, parts, references })
    }

    /// Whether clusters can get different values.
    pub fn varies(&self) -> bool {
        self.parts.values().flat_map(|part| &part.manifests).any(|it| it.overrides.is_some())
    }

    /// The Secrets on the hub that its works name.
    pub fn references(&self) -> &[Reference] {
        &self.references
    }

    /// The spec of each of a cluster's works, by the number of its part.
    pub fn render(
        &self,
        cluster: Option<&ManagedCluster>,
    ) -> Result<BTreeMap<usize, Value>, String> {
        let cluster = self.variable(cluster);
        let spec = |part: &Part| {
            let manifests = part
                .manifests
                .iter()
                .map(|it| it.render(cluster.as_ref()))
                .collect::<Result<_, _>>()?;
            Ok::<_, String>(with_manifests(&self.settings, manifests))
        };
        self.parts.iter().map(|(number, part)| Ok((*number, spec(part)?))).collect()
    }

    /// The [digests](Digest::of_spec) of those. Only the manifests with values for each cluster cost anything.
    pub fn digests(
        &self,
        cluster: Option<&ManagedCluster>,
    ) -> Result<BTreeMap<usize, Digest>, String> {
        let cluster = self.variable(cluster);
        let one = |it: &Entry| match it.overrides {
            Some(_) => it.render(cluster.as_ref()).map(|manifest| Digest::of(&manifest)),
            None => Ok(it.digest),
        };
        let digest = |part: &Part| {
            let all = [Ok(part.settings)].into_iter().chain(part.manifests.iter().map(one));
            all.collect::<Result<Vec<_>, String>>().map(Digest::of_all)
        };
        self.parts.iter().map(|(number, part)| Ok((*number, digest(part)?))).collect()
    }

    fn variable(&self, cluster: Option<&ManagedCluster>) -> Option<Value> {
        cluster.filter(|_| self.varies()).map(|it| json!(it))
    }
}

fn with_manifests(settings: &Value, manifests: Vec<Value>) -> Value {
    let mut spec = settings.as_object().cloned().unwrap_or_default();
    spec.insert("workload".to_owned(), Value::from_iter([("manifests", manifests)]));
    spec.into()
}

impl Entry {
    fn new(mut manifest: Value) -> Result<Self, String> {
        let annotations =
            manifest.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
        let source = annotations.and_then(|it| it.remove(SET));
        if source.is_some() && manifest["metadata"]["annotations"] == json!({}) {
            manifest["metadata"].as_object_mut().map(|it| it.remove("annotations"));
        }
        let overrides =
            source.map(|it| Overrides::parse(it.as_str().unwrap_or_default())).transpose();
        let overrides = overrides.map_err(|why| format!("{}: {SET}: {why}", title(&manifest)))?;
        let text = to_raw_value(&manifest).map_err(|error| error.to_string())?;
        Ok(Self { digest: Digest::of_bytes(text.get()), text, overrides })
    }

    fn render(&self, cluster: Option<&Value>) -> Result<Value, String> {
        let mut manifest =
            serde_json::from_str(self.text.get()).map_err(|error| error.to_string())?;
        if let Some(overrides) = &self.overrides {
            let cluster = cluster.ok_or("the hub has no ManagedCluster to take its values from")?;
            overrides
                .apply(&mut manifest, cluster)
                .map_err(|why| format!("{}: {why}", title(&manifest)))?;
        }
        Ok(manifest)
    }
}

fn title(manifest: &Value) -> String {
    let manifest = Manifest(json!({"kind": manifest["kind"], "metadata": manifest["metadata"]}));
    format!("{} {}", manifest.kind(), manifest.name())
}
