//! The objects that a work's manifests describe, and which of them an identifier means.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;

use kubework_api::ResourceIdentifier;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Annotations, spec};
use crate::configs;
use crate::kinds::{self, Catalog, Definition, Kind, Scope};

/// The agent's JSON reader stops at 128 levels, of which a list of works takes some.
pub(super) const MAX_MANIFEST_DEPTH: usize = 120;
/// Wildcards and suggestions compare identifiers with many objects. This many comparisons take
/// some tens of milliseconds; past them, the warnings that need more are left out.
const COMPARISONS: usize = 2_000_000;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
struct Head {
    api_version: Option<String>,
    kind: Option<String>,
    metadata: Option<Metadata>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a map of metadata")]
struct Metadata {
    name: Option<String>,
    namespace: Option<String>,
    generate_name: Option<String>,
    annotations: Option<Annotations>,
}

/// What the rules need of one manifest. A missing field is empty.
pub(super) struct Object {
    /// Its place among the manifests.
    pub ordinal: usize,
    pub id: ResourceIdentifier,
    /// `None` if the kind is unknown, and so `id` a guess.
    pub scope: Option<Scope>,
    pub api_version: String,
    pub kind: String,
    /// The namespace as written, which `id` lacks for a cluster-scoped kind.
    pub stated_namespace: String,
    pub generate_name: String,
    pub annotations: Annotations,
    /// The length of its JSON, as the API server writes it.
    pub bytes: usize,
    pub too_deep: bool,
    /// Why the fields above could not be read.
    pub malformed: Option<String>,
}

impl Object {
    pub fn version(&self) -> &str {
        self.api_version.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_complete(&self) -> bool {
        !(self.api_version.is_empty() || self.kind.is_empty() || self.id.name.is_empty())
    }

    /// Whether this could be the kind's plural. For an unknown kind that is any word which starts
    /// like it (`redis`, `prometheuses`, `indices`), short of an obvious singular.
    pub fn may_be_resource(&self, resource: &str) -> bool {
        if resource == self.id.resource || self.scope.is_some() {
            return resource == self.id.resource;
        }
        let singular = self.kind.to_lowercase();
        let stem = &singular[..singular.floor_char_boundary(singular.len().saturating_sub(2))];
        resource.strip_prefix(stem).is_some_and(|ending| ending.len() <= 4)
            && !resource.contains(char::is_uppercase)
            && (resource != singular || singular.ends_with('s'))
    }

    fn is_meant_by(&self, pattern: &ResourceIdentifier) -> bool {
        if pattern.resource == self.id.resource {
            return configs::matches(pattern, &self.id);
        }
        self.may_be_resource(&pattern.resource) && {
            let resource = pattern.resource.clone();
            configs::matches(pattern, &ResourceIdentifier { resource, ..self.id.clone() })
        }
    }
}

/// A work's objects, in the order of its manifests.
pub(super) struct Inventory {
    pub objects: Vec<Object>,
    pub catalog: Catalog,
    by_name: OnceCell<HashMap<String, Vec<usize>>>,
    comparisons_left: Cell<usize>,
}

impl Inventory {
    pub fn skim(manifests: &[&RawValue]) -> Self {
        let heads: Vec<_> =
            manifests.iter().map(|raw| serde_json::from_str::<Head>(raw.get())).collect();
        let catalog: Catalog = (heads.iter().zip(manifests))
            .filter(|(head, _)| head.as_ref().is_ok_and(Head::is_crd))
            .filter_map(|(_, raw)| serde_json::from_str::<Definition>(raw.get()).ok())
            .map(Kind::from)
            .collect();
        let objects = (heads.into_iter().zip(manifests).enumerate())
            .map(|(ordinal, (head, raw))| object(ordinal, head, raw.get().as_bytes(), &catalog))
            .collect();
        Self { objects, catalog, by_name: OnceCell::new(), comparisons_left: COMPARISONS.into() }
    }

    /// The objects of this name, in any case; all, if it has a wildcard. `None` if comparing them,
    /// at this cost each, is more than the work may still spend.
    pub fn candidates(&self, name: &str, cost: usize) -> Option<Vec<&Object>> {
        if name.contains('*') {
            return self.spend(self.objects.len() * cost).then(|| self.objects.iter().collect());
        }
        let namesakes = self.namesakes(name);
        self.spend(namesakes.len().saturating_sub(1) * cost).then(|| namesakes.collect())
    }

    /// The objects of this name, in any case.
    pub fn namesakes(&self, name: &str) -> impl ExactSizeIterator<Item = &Object> + use<'_> {
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name = HashMap::<_, Vec<_>>::with_capacity(self.objects.len());
            for object in self.objects.iter().filter(|object| object.is_complete()) {
                by_name.entry(object.id.name.to_lowercase()).or_default().push(object.ordinal);
            }
            by_name
        });
        let ordinals = by_name.get(&name.to_lowercase()).map_or(&[][..], Vec::as_slice);
        ordinals.iter().map(|ordinal| &self.objects[*ordinal])
    }

    /// The objects that an identifier matches, unless finding out costs too much.
    pub fn matching(&self, pattern: &ResourceIdentifier) -> Option<Vec<&Object>> {
        let mut objects = self.candidates(&pattern.name, 1)?;
        objects.retain(|object| object.is_meant_by(pattern));
        Some(objects)
    }

    fn spend(&self, comparisons: usize) -> bool {
        let left = self.comparisons_left.get().checked_sub(comparisons);
        left.inspect(|left| self.comparisons_left.set(*left)).is_some()
    }
}

impl Head {
    fn is_crd(&self) -> bool {
        self.kind.as_deref() == Some(kinds::CRD_KIND)
            && self.api_version.as_deref().map(group_of) == Some(kinds::CRD_GROUP)
    }
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

fn object(
    ordinal: usize,
    head: serde_json::Result<Head>,
    json: &[u8],
    catalog: &Catalog,
) -> Object {
    let malformed = head.as_ref().err().map(spec::without_position);
    let Head { api_version, kind, metadata } = head.unwrap_or_default();
    let (api_version, kind) = (api_version.unwrap_or_default(), kind.unwrap_or_default());
    let metadata = metadata.unwrap_or_default();
    let stated_namespace = metadata.namespace.unwrap_or_default();
    let name = metadata.name.unwrap_or_default();
    let identity = catalog.identify_parts(group_of(&api_version), &kind, &stated_namespace, &name);
    Object {
        ordinal,
        id: identity.identifier,
        scope: identity.scope,
        api_version,
        kind,
        stated_namespace,
        generate_name: metadata.generate_name.unwrap_or_default(),
        annotations: metadata.annotations.unwrap_or_default(),
        // Go writes these three as six-byte escapes, and lint must measure what the hub will.
        bytes: json.len() + 5 * spec::count(json, |byte| matches!(byte, b'<' | b'>' | b'&')),
        too_deep: spec::nests_deeper_than(json, MAX_MANIFEST_DEPTH),
        malformed,
    }
}
