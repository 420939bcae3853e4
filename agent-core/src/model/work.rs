//! A work as one reconcile reads it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kubework_api::names::WORK_FINALIZER;
use kubework_api::options::{self, Adopt, ManifestOptions, WorkOptions, WriteOptions};
use kubework_api::{
    Condition, ManifestStatus, ManifestWork, ResourceIdentifier, ResourceMeta, conditions,
};
use kubework_rules::configs::{self, EffectiveConfig};
use kubework_rules::retention::{self, Policy};

use super::digest::Digest;

/// Whether a work has the agent's finalizer.
pub fn is_held(work: &ManifestWork) -> bool {
    work.metadata.finalizers.iter().flatten().any(|name| name == WORK_FINALIZER)
}

/// Changes with a work's spec and options, and when it is deleted.
pub fn spec_digest(work: &ManifestWork) -> Digest {
    let ObjectMeta { uid, generation, deletion_timestamp, .. } = &work.metadata;
    Digest::of(&(uid, generation, deletion_timestamp, options::summary(work.annotation_pairs())))
}

/// A work, with its options read.
#[derive(Clone, Debug)]
pub struct Work {
    pub resource: ManifestWork,
    pub options: WorkOptions,
    pub writing: WriteOptions,
    /// Why the spec cannot be decoded, or is refused. It must not be acted on.
    pub undecodable: Option<String>,
    /// Why the options cannot be read. They are then the most cautious ones.
    pub bad_option: Option<String>,
    /// Its status has to be written even if it has not changed.
    pub is_status_owed: bool,
    /// Its source cannot give it back, so its record keeps a [memo](super::memo).
    pub needs_memo: bool,
}

impl Work {
    pub fn new(resource: ManifestWork, undecodable: Option<String>) -> Self {
        let (options, error) = retention::work_options(resource.annotation_pairs());
        let writing = WriteOptions::parse(resource.annotation_pairs()).unwrap_or_default();
        Self {
            resource,
            options,
            writing,
            undecodable,
            bad_option: error.map(|error| error.to_string()),
            is_status_owed: false,
            needs_memo: false,
        }
    }

    pub fn name(&self) -> &str {
        self.resource.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn generation(&self) -> Option<i64> {
        self.resource.metadata.generation
    }

    pub fn is_held(&self) -> bool {
        is_held(&self.resource)
    }

    pub fn is_deleting(&self) -> bool {
        self.resource.metadata.deletion_timestamp.is_some()
    }

    /// The policy for an object: its manifest's, if it has one that says, or else the work's.
    pub fn adopt(&self, manifest: Option<ManifestOptions>) -> Adopt {
        manifest.and_then(|options| options.adopt).unwrap_or(self.options.adopt)
    }

    pub fn policy(&self, object: &ResourceIdentifier, manifest: Option<ManifestOptions>) -> Policy {
        Policy::of(object, &self.resource.spec, self.adopt(manifest))
    }

    pub fn config(&self, object: &ResourceIdentifier) -> EffectiveConfig<'_> {
        configs::effective(&self.resource.spec.manifest_configs, object)
    }

    /// Whether a Complete rule is about objects whose last state no watch carries, as it does a Job's.
    pub fn has_fleeting_completion(&self) -> bool {
        let mut configs = self.resource.spec.manifest_configs.iter();
        configs.any(|config| {
            config.resource_identifier.group != "batch"
                && config.condition_rules.iter().any(|rule| rule.condition == conditions::COMPLETE)
        })
    }

    /// What status last said of a manifest's object.
    pub fn reported(&self, meta: &ResourceMeta) -> Option<&ManifestStatus> {
        let all = &self.resource.status.as_ref()?.resource_status.manifests;
        let is_same = |status: &&ManifestStatus| {
            let other = &status.resource_meta;
            (&other.name, &other.namespace, &other.kind, &other.group)
                == (&meta.name, &meta.namespace, &meta.kind, &meta.group)
        };
        let in_place = usize::try_from(meta.ordinal).ok().and_then(|ordinal| all.get(ordinal));
        in_place.filter(is_same).or_else(|| all.iter().find(is_same))
    }

    pub fn reported_condition(&self, meta: &ResourceMeta, type_: &str) -> Option<&Condition> {
        conditions::find(&self.reported(meta)?.conditions, type_)
    }

    /// Whether status says that the manifest was applied as it stands now, if it says either.
    pub fn reported_applied(&self, meta: &ResourceMeta) -> Option<bool> {
        let applied = self.reported_condition(meta, conditions::APPLIED)?;
        (applied.observed_generation == self.generation()).then(|| applied.is_true())
    }
}
