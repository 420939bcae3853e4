//! One work as the hub has it: its objects, and what its status tells of each.

use std::collections::HashMap;

use kubework_api::conditions::{self, APPLIED, AVAILABLE, READY, Stage};
use kubework_api::options::WorkOptions;
use kubework_api::{
    Condition, ConditionStatus, Manifest, ManifestStatus, ManifestWork, ResourceIdentifier,
};

use crate::kinds::Catalog;
use crate::retention::status::Remarks;
use crate::retention::{Policy, Truth, manifest_options, work_options};

/// One manifest of a work.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listed<'a> {
    /// What the spec says.
    pub manifest: &'a Manifest,
    /// How configs and orphaning rules name its object.
    pub id: ResourceIdentifier,
    /// Whether the plural in `id` is a guess: the kind is unknown, and no agent has told.
    pub is_guessed: bool,
    /// What the agent last said about it.
    pub status: Option<&'a ManifestStatus>,
}

/// A work's manifests in the spec's order. `catalog` has the kinds that are known.
pub fn listed<'a>(work: &'a ManifestWork, catalog: &Catalog) -> Vec<Listed<'a>> {
    // By identity, since the ordinals of a stale status may point at other manifests.
    let entries = work.status.iter().flat_map(|status| &status.resource_status.manifests).rev();
    let statuses: HashMap<_, _> = entries
        .map(|status @ ManifestStatus { resource_meta: meta, .. }| {
            ([&*meta.group, &meta.kind, &meta.namespace, &meta.name], status)
        })
        .collect();
    let one = |manifest: &'a Manifest| {
        let in_namespace = |namespace| {
            statuses.get(&[manifest.group(), manifest.kind(), namespace, manifest.name()]).copied()
        };
        let fallback = if manifest.namespace().is_empty() { "default" } else { "" };
        let status = in_namespace(manifest.namespace()).or_else(|| in_namespace(fallback));
        let identity = catalog.identify(manifest);
        let told = (status.map(|status| &status.resource_meta))
            .filter(|meta| !identity.is_certain() && !meta.resource.is_empty());
        let is_guessed = !identity.is_certain() && told.is_none();
        let id = told.map_or(identity.identifier, |meta| meta.identifier());
        Listed { manifest, id, is_guessed, status }
    };
    work.spec.workload.manifests.iter().map(one).collect()
}

/// One form of a work.
pub(super) struct Listing<'a> {
    pub work: &'a ManifestWork,
    pub options: WorkOptions,
    pub objects: Vec<Listed<'a>>,
    places: HashMap<ResourceIdentifier, usize>,
}

impl<'a> Listing<'a> {
    pub fn of(work: &'a ManifestWork, catalog: &Catalog) -> Self {
        let objects = listed(work, catalog);
        let places = objects.iter().enumerate().map(|(at, it)| (it.id.clone(), at)).collect();
        Self { work, options: work_options(work.annotation_pairs()).0, objects, places }
    }

    pub fn find(&self, object: &ResourceIdentifier) -> Option<&Listed<'a>> {
        self.places.get(object).map(|at| &self.objects[*at])
    }

    pub fn policy(&self, object: &ResourceIdentifier) -> Policy {
        let own =
            self.find(object).and_then(|it| manifest_options(it.manifest.annotations()).0.adopt);
        Policy::of(object, &self.work.spec, own.unwrap_or(self.options.adopt))
    }

    /// The objects in a stale status, which the work may have dropped and not yet let go of.
    pub fn last_reported(&self) -> impl Iterator<Item = ResourceIdentifier> {
        let status = self.work.status.iter().filter(|_| !self.is_reported());
        status.flat_map(|it| &it.resource_status.manifests).map(|it| it.resource_meta.identifier())
    }

    /// Our agent is known by its stages.
    pub fn has_ocm_agent(&self) -> bool {
        self.work.condition(APPLIED).is_some()
            && self.work.condition(READY).and_then(Stage::of).is_none()
    }

    /// Whether status speaks of this form of the work.
    pub fn is_reported(&self) -> bool {
        self.work.current_condition(if self.has_ocm_agent() { APPLIED } else { READY }).is_some()
    }

    /// What status says of an object.
    pub fn report(&self, object: &ResourceIdentifier) -> Report {
        let status = self.find(object).and_then(|listed| listed.status);
        let condition = |type_| conditions::find(&status?.conditions, type_);
        let is_applied = condition(APPLIED).is_some_and(Condition::is_true);
        let is_current = condition(APPLIED)
            .is_some_and(|applied| applied.observed_generation == self.work.metadata.generation)
            && self.is_reported();
        let exists = match condition(AVAILABLE).filter(|_| is_current).map(|it| it.status) {
            Some(ConditionStatus::True) => Truth::Yes,
            Some(ConditionStatus::False) => Truth::No,
            _ => Truth::Unknown,
        };
        // Of an object that an executor may not read, status tells only that it exists.
        let is_told = exists.is_yes() && (is_applied || self.work.spec.executor.is_none());
        let remarks =
            condition(AVAILABLE).filter(|_| is_told).and_then(|it| Remarks::read(&it.message));
        let remarked = |flag: fn(Remarks) -> bool| match remarks {
            Some(remarks) => flag(remarks).into(),
            None => exists & Truth::Unknown,
        };
        let is_plain_ocm = self.has_ocm_agent() && is_current && is_applied;
        Report {
            exists,
            is_applied,
            was_seen: Truth::Unknown | (exists != Truth::Unknown),
            // The first release made no remarks, so their absence does not say that the work made it.
            found: remarked(|it| it.was_found) | (exists & Truth::Unknown),
            owned: !remarked(|it| it.is_unowned) | is_plain_ocm,
            is_known_shared: remarks.is_some_and(|it| it.is_shared),
            has_controller: remarked(|it| it.has_controller),
        }
    }
}

/// What the hub knows of one object of one work. Of one that is absent, nothing stands in the way.
pub(super) struct Report {
    pub exists: Truth,
    /// In any generation.
    pub is_applied: bool,
    /// The agent has seen the object under this form of the work.
    pub was_seen: Truth,
    pub found: Truth,
    /// Unless the policy says otherwise.
    pub owned: Truth,
    pub is_known_shared: bool,
    pub has_controller: Truth,
}
