//! A work's manifests, each with its identity and its status.

use std::fmt;

use kubework_api::options::ManifestOptions;
use kubework_api::{
    FeedbackValue, Manifest, ManifestStatus, ManifestWork, ManifestWorkSpec, ResourceIdentifier,
    UpdateStrategyType,
};
use kubework_rules::configs;
use kubework_rules::kinds::{Catalog, Kind};

const MAX_LISTED: usize = 30;

/// One object of a work.
#[derive(Clone, Debug)]
pub struct Object<'a> {
    /// What the spec says.
    pub manifest: &'a Manifest,
    /// The manifest's position in the spec.
    pub ordinal: usize,
    /// How configs and orphaning rules name it.
    pub id: ResourceIdentifier,
    /// Whether the plural in `id` is a guess: the kind is unknown, and no agent has told.
    pub is_guessed: bool,
    /// What the agent last said about it.
    pub status: Option<&'a ManifestStatus>,
    kind: Option<Kind>,
}

/// The work's objects, in the spec's order.
pub fn of(work: &ManifestWork) -> Vec<Object<'_>> {
    let manifests = &work.spec.workload.manifests;
    let catalog = Catalog::of(manifests);
    let object = |(ordinal, manifest)| {
        let mut id = catalog.identify(manifest).identifier;
        let kind = catalog.find(manifest.group(), manifest.kind()).cloned();
        let status = status_of(work, manifest);
        let told =
            status.map(|status| &status.resource_meta).filter(|meta| !meta.resource.is_empty());
        if let (None, Some(meta)) = (&kind, told) {
            id = meta.identifier();
        }
        Object { manifest, ordinal, id, is_guessed: kind.is_none() && told.is_none(), status, kind }
    };
    manifests.iter().enumerate().map(object).collect()
}

/// Found by identity, since the ordinals of a stale status may point at other manifests.
fn status_of<'a>(work: &'a ManifestWork, manifest: &Manifest) -> Option<&'a ManifestStatus> {
    let (group, kind, name) = (manifest.group(), manifest.kind(), manifest.name());
    let entries = &work.status.as_ref()?.resource_status.manifests;
    let in_namespace = |namespace: &str| {
        entries.iter().find(|ManifestStatus { resource_meta: meta, .. }| {
            meta.name == name
                && meta.kind == kind
                && meta.group == group
                && meta.namespace == namespace
        })
    };
    let fallback = if manifest.namespace().is_empty() { "default" } else { "" };
    in_namespace(manifest.namespace()).or_else(|| in_namespace(fallback))
}

/// The objects' names on one line, of bounded length.
pub fn list(objects: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let mut objects = objects.into_iter();
    let names: Vec<String> =
        objects.by_ref().take(MAX_LISTED).map(|object| object.to_string()).collect();
    match objects.count() {
        0 if names.is_empty() => "nothing".to_owned(),
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

impl<'a> Object<'a> {
    /// Whether kubectl would take this word for the object's type.
    pub fn is_called(&self, word: &str) -> bool {
        match &self.kind {
            Some(kind) => kind.answers_to(word),
            None => word == self.id.resource || word.eq_ignore_ascii_case(self.manifest.kind()),
        }
    }

    /// Each identifier that an agent may know it by.
    pub fn possible_ids(&self) -> impl Iterator<Item = ResourceIdentifier> + use<> {
        self.id.clone().in_each_scope(self.is_guessed)
    }

    /// Its `kubework.dev/` options; the defaults, if one is invalid.
    pub fn options(&self) -> ManifestOptions {
        ManifestOptions::parse(self.manifest.annotations()).unwrap_or_default()
    }

    /// How this spec has it written.
    pub fn strategy(&self, spec: &ManifestWorkSpec) -> UpdateStrategyType {
        configs::effective(&spec.manifest_configs, &self.id).strategy_type()
    }

    /// The values that it reports.
    pub fn feedback(&self) -> &'a [FeedbackValue] {
        self.status.map_or(&[], |status| &status.status_feedback.values)
    }
}

/// Reads as options take it: `shop/deployment.apps/web` or `namespace/shop`.
impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ResourceIdentifier { group, namespace, name, .. } = &self.id;
        let slash = if namespace.is_empty() { "" } else { "/" };
        let dot = if group.is_empty() { "" } else { "." };
        write!(f, "{namespace}{slash}{}{dot}{group}/{name}", self.manifest.kind().to_lowercase())
    }
}
