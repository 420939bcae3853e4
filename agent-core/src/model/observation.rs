//! Everything that a plan is made from, as plain data.

use std::sync::OnceLock;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kubework_api::conditions;
use kubework_api::names::WORK_FINALIZER;
use kubework_api::options::{self, Adopt, ManifestOptions, WorkOptions, WriteOptions};
use kubework_api::{
    AppliedManifestWork, Condition, Manifest, ManifestStatus, ManifestWork, ResourceIdentifier,
    ResourceMeta, UpdateStrategyType,
};
use kubework_rules::EvaluationError;
use kubework_rules::configs::{self, EffectiveConfig};
use kubework_rules::retention::{self, Policy};

use super::address::{Address, is_secret};
use super::digest::Digest;
use super::history::History;
use super::ignored::Ignored;
use super::inventory::Inventory;
use super::live::Live;
use super::neighbours::{Dependents, Neighbours};
use super::object::{Object, Owner};
use super::progress::Siblings;
use super::statement::Statement;

/// One work, its record and its objects at one moment.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub now: Timestamp,
    pub work: Option<Work>,
    /// When the agent first saw the work's spec, or its deletion.
    pub spec_since: Timestamp,
    pub record: Option<AppliedManifestWork>,
    pub inventory: Inventory,
    /// When the hub was last listed; `None` while the agent is out of touch with it.
    pub hub_current_since: Option<Timestamp>,
    /// No list has been whole yet, so an unknown work may want an object that this one drops.
    pub hub_is_partial: bool,
    /// How many edits to the cluster's works the agent had heard of.
    pub edits: u64,
    /// What the work's `depends-on` is waiting for.
    pub blocker: Option<Blocker>,
    /// Set if the work is one part of a larger one.
    pub siblings: Option<Siblings>,
    /// Gathered when the work is being deleted.
    pub dependents: Dependents,
    /// The Namespaces and CRDs that were released for their contents under this spec, and why.
    pub retained: Vec<String>,
    /// The work's manifests, in the spec's order. Empty when the work is being taken down.
    pub listed: Vec<Listed>,
    /// The recorded objects that the work no longer wants.
    pub leaving: Vec<Leaving>,
    /// Some objects that were never recorded are taken to be absent, unasked. Trying to create
    /// such an object tells as much as a read would, and usually saves one.
    pub has_guesses: bool,
    /// Set if an expression was cut short for want of the work's budget, so that nothing may rest on it.
    pub over_budget: Option<EvaluationError>,
    /// The work is not as the hub has it, but as someone asks about it.
    pub is_dry_run: bool,
}

impl Observation {
    /// The record as an owner of objects.
    pub fn owner(&self) -> Option<Owner> {
        owner_of(self.record.as_ref()?)
    }

    /// What the work, or its absence, says of an object that is leaving.
    pub fn policy(&self, object: &ResourceIdentifier, manifest: Option<ManifestOptions>) -> Policy {
        self.work
            .as_ref()
            .map_or_else(|| Policy::without_spec(object), |it| it.policy(object, manifest))
    }
}

pub fn owner_of(record: &AppliedManifestWork) -> Option<Owner> {
    Some(Owner { name: record.metadata.name.clone()?, uid: record.metadata.uid.clone()? })
}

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

/// Why a work cannot start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blocker {
    NotReady(String),
    Missing(String),
    /// The works on the way from this one back to itself.
    Cycle(Vec<String>),
}

/// One manifest.
#[derive(Clone, Debug)]
pub struct Listed {
    pub meta: ResourceMeta,
    pub options: ManifestOptions,
    /// An error if the manifest names no object that the spoke could have.
    pub target: Result<Target, Fault>,
}

impl Listed {
    /// Whether it waits for a Secret on the hub.
    pub fn is_incomplete(&self) -> bool {
        self.target.as_ref().is_ok_and(|it| it.desired.as_ref().is_err_and(Fault::is_pending))
    }

    /// What a manifest tells of its object before discovery.
    pub fn meta_of(manifest: &Manifest, ordinal: usize) -> ResourceMeta {
        ResourceMeta {
            ordinal: ordinal.try_into().unwrap_or(i32::MAX),
            group: manifest.group().to_owned(),
            version: manifest.version().to_owned(),
            kind: manifest.kind().to_owned(),
            resource: String::new(),
            name: manifest.name().to_owned(),
            namespace: manifest.namespace().to_owned(),
        }
    }
}

/// A manifest's object.
#[derive(Clone, Debug)]
pub struct Target {
    pub address: Address,
    pub live: Result<Live, Fault>,
    pub desired: Result<Desired, Fault>,
    pub access: Access,
    pub rivals: Vec<Rival>,
    /// It is crowded, and one of the latest works to own it has this very manifest.
    pub has_identical_owner: bool,
    pub history: History,
    /// Another record that owns it says that it was there before any work.
    pub was_found: bool,
    pub binding: Binding,
    /// Its CRD, if the server has left out or changed something that was stated.
    pub definition: Option<Object>,
    /// A changed manifest does not state its replicas, and an autoscaler is there to.
    pub has_autoscaler: bool,
    /// Why one of a workload's pods is not ready.
    pub pod_failure: Option<String>,
}

/// When a claim that no pod has asked for gets its volume.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    /// At once, or the object is no such claim.
    #[default]
    Immediate,
    WaitForFirstConsumer,
    /// Its StorageClass cannot be read, for this reason.
    Unknown(String),
}

impl Target {
    /// The live object, unless the work's executor may not read it.
    pub fn readable(&self) -> Option<&Object> {
        match (&self.live, &self.access) {
            (_, Access::Denied { may_read: false, .. }) => None,
            (Ok(Live::Present(object)), _) => Some(object),
            _ => None,
        }
    }
}

/// What a manifest asks for.
#[derive(Clone, Debug)]
pub struct Desired {
    pub statement: Statement,
    pub strategy: Strategy,
    /// For digests of a Secret. More people can read records than Secrets, and the work's UID,
    /// which the spoke does not have, keeps them from testing guesses.
    pub salt: Option<String>,
    digest: OnceLock<Digest>,
}

impl Desired {
    pub fn of(work: &Work, manifest: &Manifest, id: &ResourceIdentifier) -> Result<Self, Fault> {
        let statement = Statement::new(manifest, !id.namespace.is_empty())?;
        let salt = work.resource.metadata.uid.clone().filter(|_| is_secret(id));
        Ok(Self {
            statement,
            salt,
            digest: OnceLock::new(),
            strategy: Strategy::of(work, manifest, id)?,
        })
    }

    /// Of the statement, as records store it.
    pub fn digest(&self) -> Digest {
        *self.digest.get_or_init(|| {
            Digest::of(&(&self.statement.body, &self.statement.removals, &self.salt))
        })
    }
}

/// How an object is written.
#[derive(Clone, Debug)]
pub enum Strategy {
    Update,
    CreateOnly,
    ReadOnly,
    ServerSide { manager: String, force: bool, ignored: Option<Ignored> },
}

impl Strategy {
    fn of(work: &Work, manifest: &Manifest, id: &ResourceIdentifier) -> Result<Self, Fault> {
        let config = work.config(id);
        Ok(match config.strategy_type() {
            UpdateStrategyType::Update => Self::Update,
            UpdateStrategyType::CreateOnly => Self::CreateOnly,
            UpdateStrategyType::ReadOnly => Self::ReadOnly,
            UpdateStrategyType::ServerSideApply => {
                let options =
                    config.update_strategy.and_then(|strategy| strategy.server_side_apply.clone());
                let options = options.unwrap_or_default();
                let ignored = Ignored::parse(&options.ignore_fields, manifest);
                let ignored = ignored.map_err(|cause| Fault::in_ignore_fields(&cause))?;
                Self::ServerSide { manager: options.field_manager, force: options.force, ignored }
            }
        })
    }

    pub fn writer(&self) -> Option<Writer> {
        match self {
            Self::Update => Some(Writer::Update),
            Self::CreateOnly => Some(Writer::Create),
            Self::ServerSide { manager, .. } => Some(Writer::Apply { manager: manager.clone() }),
            Self::ReadOnly => None,
        }
    }
}

/// Why a manifest is not applied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The reason of its Applied condition.
    pub reason: &'static str,
    pub message: String,
    /// Whether it can end with nobody doing anything, as when a webhook is still starting.
    pub may_pass: bool,
}

impl Fault {
    pub fn new(message: String, may_pass: bool) -> Self {
        Self { reason: conditions::reason::MANIFEST_APPLY_FAILED, message, may_pass }
    }

    /// The manifest is incomplete until the hub has the data that it names.
    pub fn pending(message: String) -> Self {
        Self { reason: conditions::reason::MANIFEST_PENDING, message, may_pass: true }
    }

    pub fn is_pending(&self) -> bool {
        self.reason == conditions::reason::MANIFEST_PENDING
    }

    pub fn in_ignore_fields(cause: &str) -> Self {
        Self {
            reason: conditions::reason::IGNORE_FIELD_ERROR,
            message: format!("ignoreFields: {cause}"),
            may_pass: false,
        }
    }
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self::new(message, false)
    }
}

/// What a work's executor may do with an object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Access {
    /// All that is needed, or the work has no executor.
    #[default]
    Granted,
    /// All that an orphaned object needs. It must not be replaced.
    WithoutDelete,
    Denied {
        message: String,
        may_read: bool,
    },
}

/// Another work's manifest for the same object, which is not identical.
#[derive(Clone, Debug)]
pub struct Rival {
    pub work: String,
    pub digest: Digest,
    pub statement: Statement,
    pub writer: Writer,
    pub is_newer: bool,
    /// Something keeps it from applying its manifest.
    pub is_idle: bool,
}

/// Who writes for a manifest. Works with the same writer share its fields.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Writer {
    Update,
    Create,
    Apply { manager: String },
}

/// An object that its work no longer wants.
#[derive(Clone, Debug)]
pub struct Leaving {
    pub address: Address,
    pub live: Result<Live, String>,
    /// The options of its manifest, if the spec still has one.
    pub options: Option<ManifestOptions>,
    pub neighbours: Neighbours,
    pub history: History,
}

impl Leaving {
    pub fn present(&self) -> Option<&Object> {
        self.live.as_ref().ok()?.present()
    }
}
