//! Everything that a plan is made from, as plain data.

use jiff::Timestamp;
use kubework_api::options::ManifestOptions;
use kubework_api::{AppliedManifestWork, Manifest, ResourceIdentifier, ResourceMeta};
use kubework_rules::EvaluationError;
use kubework_rules::retention::Policy;

use super::address::Address;
use super::desired::{Desired, Writer};
use super::digest::Digest;
use super::fault::Fault;
use super::history::History;
use super::inventory::Inventory;
use super::live::Live;
use super::neighbours::{Dependents, Neighbours};
use super::object::{Object, Owner};
use super::progress::Siblings;
use super::statement::Statement;
use super::work::Work;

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
