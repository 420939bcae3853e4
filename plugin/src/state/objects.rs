//! A work's manifests, each with its identity and its status.

use std::fmt;

use kubework_api::options::ManifestOptions;
use kubework_api::{
    FeedbackValue, Manifest, ManifestStatus, ManifestWork, ManifestWorkSpec, ResourceIdentifier,
    UpdateStrategyType,
};
use kubework_rules::configs;
use kubework_rules::kinds::{Catalog, Kind};
use kubework_rules::retention::manifest_options;
use kubework_rules::retention::preview::{self, Listed};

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
    let catalog = Catalog::of(&work.spec.workload.manifests);
    let object = |(ordinal, Listed { manifest, id, is_guessed, status, .. })| {
        let kind = catalog.find(manifest.group(), manifest.kind()).cloned();
        Object { manifest, ordinal, id, is_guessed, status, kind }
    };
    preview::listed(work, &catalog).into_iter().enumerate().map(object).collect()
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

    /// Its `kubework.dev/` options; if one is invalid, those that the agent then goes by.
    pub fn options(&self) -> ManifestOptions {
        manifest_options(self.manifest.annotations()).0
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
        f.write_str(&name(&self.id, self.manifest.kind()))
    }
}

pub(super) fn name(id: &ResourceIdentifier, kind: &str) -> String {
    let ResourceIdentifier { group, namespace, name, .. } = id;
    let slash = if namespace.is_empty() { "" } else { "/" };
    let dot = if group.is_empty() { "" } else { "." };
    format!("{namespace}{slash}{}{dot}{group}/{name}", kind.to_lowercase())
}
