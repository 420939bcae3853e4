//! What can be known about a manifest's kind without asking its cluster.
//!
//! The hub cannot see a spoke's discovery. It knows Kubernetes' own kinds and those that a CRD in
//! the same work defines; for any other, the plural is a guess.

mod built_in;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use kubework_api::{Manifest, ResourceIdentifier};
use serde::Deserialize;

pub use built_in::{Removal, removal};

/// The group of CustomResourceDefinitions.
pub const CRD_GROUP: &str = "apiextensions.k8s.io";
/// Their kind.
pub const CRD_KIND: &str = "CustomResourceDefinition";

static BUILT_IN: LazyLock<Catalog> = LazyLock::new(|| built_in::all().into_iter().collect());

/// Where the objects of a kind live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Scope {
    /// In a namespace.
    Namespaced,
    /// Outside any namespace.
    Cluster,
}

/// A kind and the names that it goes by.
#[derive(Clone, Debug)]
pub struct Kind {
    /// The API group; empty for the core group.
    pub group: String,
    /// The name in manifests, such as `Deployment`.
    pub kind: String,
    /// The name in URLs and identifiers, such as `deployments`.
    pub plural: String,
    /// Such as `deployment`.
    pub singular: String,
    /// Such as `deploy`.
    pub short_names: Vec<String>,
    /// Where its objects live.
    pub scope: Scope,
    /// The version that a built-in kind is served in today.
    pub(crate) version: Option<&'static str>,
}

impl Kind {
    /// Whether kubectl would take this word for the kind.
    pub fn answers_to(&self, word: &str) -> bool {
        let names = [&self.plural, &self.singular, &self.kind].into_iter().chain(&self.short_names);
        names.into_iter().any(|name| name.eq_ignore_ascii_case(word))
    }
}

/// The part of a CRD that names its kind.
#[derive(Deserialize)]
pub(crate) struct Definition {
    spec: DefinitionSpec,
}

#[derive(Deserialize)]
struct DefinitionSpec {
    group: String,
    scope: Scope,
    names: DefinitionNames,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DefinitionNames {
    kind: String,
    plural: String,
    singular: Option<String>,
    short_names: Option<Vec<String>>,
}

impl From<Definition> for Kind {
    fn from(definition: Definition) -> Self {
        let DefinitionSpec { group, scope, names } = definition.spec;
        Self {
            group,
            singular: names.singular.unwrap_or_else(|| names.kind.to_lowercase()),
            kind: names.kind,
            plural: names.plural,
            short_names: names.short_names.unwrap_or_default(),
            scope,
            version: None,
        }
    }
}

/// The identifier that the agent will know a manifest's object by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// The identifier.
    pub identifier: ResourceIdentifier,
    /// The kind's scope, or `None` if the kind is unknown and the identifier a guess.
    pub scope: Option<Scope>,
}

impl Identity {
    /// Whether the plural and the scope are known, not guessed.
    pub fn is_certain(&self) -> bool {
        self.scope.is_some()
    }
}

/// The built-in kinds, and those of one work's CRDs.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    by_kind: BTreeMap<String, Vec<Kind>>,
}

impl Catalog {
    /// Reads the CRDs among these manifests, passing over malformed ones.
    pub fn of<'a>(manifests: impl IntoIterator<Item = &'a Manifest>) -> Self {
        manifests
            .into_iter()
            .filter(|manifest| manifest.group() == CRD_GROUP && manifest.kind() == CRD_KIND)
            .filter_map(|manifest| Definition::deserialize(&manifest.0).ok())
            .map(Kind::from)
            .collect()
    }

    /// The kind of this name in this group.
    pub fn find(&self, group: &str, kind: &str) -> Option<&Kind> {
        built_in(group, kind).or_else(|| self.own(group, kind))
    }

    /// The identity of a manifest's object.
    pub fn identify(&self, manifest: &Manifest) -> Identity {
        self.identify_parts(
            manifest.group(),
            manifest.kind(),
            manifest.namespace(),
            manifest.name(),
        )
    }

    pub(crate) fn identify_parts(
        &self,
        group: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Identity {
        let known = self.find(group, kind);
        let scope = known.map(|known| known.scope);
        let namespace = if scope == Some(Scope::Cluster) { "" } else { namespace };
        let identifier = ResourceIdentifier {
            resource: known.map_or_else(|| guess_plural(kind), |known| known.plural.clone()),
            ..ResourceIdentifier::new(group, "", namespace, name)
        };
        Identity { identifier, scope }
    }

    fn own(&self, group: &str, kind: &str) -> Option<&Kind> {
        self.by_kind.get(kind)?.iter().find(|known| known.group == group)
    }
}

impl FromIterator<Kind> for Catalog {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        let mut catalog = Self::default();
        for kind in kinds {
            catalog.by_kind.entry(kind.kind.clone()).or_default().push(kind);
        }
        catalog
    }
}

/// Kubernetes' own kind of this name in this group.
pub fn built_in(group: &str, kind: &str) -> Option<&'static Kind> {
    BUILT_IN.own(group, kind)
}

/// All of Kubernetes' own kinds, those of removed APIs included.
pub fn built_ins() -> impl Iterator<Item = &'static Kind> {
    BUILT_IN.by_kind.values().flatten()
}

/// The plural that most CRDs would choose for a kind.
pub fn guess_plural(kind: &str) -> String {
    let singular = kind.to_lowercase();
    match singular.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ if singular.ends_with(['s', 'x', 'z']) => singular + "es",
        _ if singular.ends_with("ch") || singular.ends_with("sh") => singular + "es",
        _ => singular + "s",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn manifest(api_version: &str, kind: &str) -> Manifest {
        let metadata = json!({"name": "a", "namespace": "shop"});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}).into()
    }

    #[test]
    fn built_in_kinds_are_certain_and_cluster_scoped_ones_lose_their_namespace() {
        let identify = |api_version, kind| {
            let identity = Catalog::default().identify(&manifest(api_version, kind));
            assert!(identity.is_certain());
            identity.identifier.to_string()
        };
        assert_eq!(identify("v1", "Endpoints"), "endpoints shop/a");
        assert_eq!(identify("apps/v1", "Deployment"), "deployments.apps shop/a");
        assert_eq!(identify("v1", "Namespace"), "namespaces a");
    }

    #[test]
    fn a_crd_in_the_work_replaces_the_guess() {
        let mouse = manifest("zoo.example/v1", "Mouse");
        let guess = Catalog::default().identify(&mouse);
        assert_eq!((guess.is_certain(), guess.identifier.resource.as_str()), (false, "mouses"));

        let mut crd = manifest("apiextensions.k8s.io/v1", CRD_KIND);
        let names = json!({"kind": "Mouse", "plural": "mice", "shortNames": ["ms"]});
        crd.0["spec"] = json!({"group": "zoo.example", "scope": "Cluster", "names": names});
        let catalog = Catalog::of([&crd]);
        assert_eq!(catalog.identify(&mouse).identifier.to_string(), "mice.zoo.example a");
        assert!(catalog.find("zoo.example", "Mouse").unwrap().answers_to("MS"));
        assert!(catalog.find("other.example", "Mouse").is_none());
    }

    #[test]
    fn guesses_follow_english() {
        let guesses = ["Policy", "Gateway", "Class", "Mesh", "Widget"].map(guess_plural);
        assert_eq!(guesses, ["policies", "gateways", "classes", "meshes", "widgets"]);
    }
}
