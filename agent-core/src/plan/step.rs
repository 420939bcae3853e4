//! The writes that a plan can ask for.

use kubework_api::AppliedManifestWork;
use kubework_api::names::{FIELD_MANAGER, SERVER_METADATA};
use serde_json::Value;

use crate::fields::Obstacles;
use crate::model::address::Address;
use crate::model::digest::Digest;
use crate::model::history::Stamp;
use crate::model::object::{Object, Owner};
use crate::model::shape::Shape;

/// What to do next. Each is followed by a new observation and a new plan.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Next {
    /// All is as it can be for now.
    #[default]
    Rest,
    /// Set or remove the agent's finalizer on the work.
    HoldWork(bool),
    Record(RecordStep),
    /// Put a Namespace or CRD whose deletion is deferred on the record of a work that uses it.
    OtherRecord(RecordStep),
    /// Write objects: the waves one after another, each wave's steps side by side.
    Objects(Vec<Vec<ObjectStep>>),
    /// List the hub again, to be sure of it before an eviction.
    ListHub,
}

/// A write to the record, which is given as it should be afterwards.
#[derive(Clone, Debug, PartialEq)]
pub struct RecordStep {
    pub verb: RecordVerb,
    pub record: Box<AppliedManifestWork>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordVerb {
    Create,
    Update,
    UpdateStatus,
    Delete,
}

impl Next {
    pub fn record(verb: RecordVerb, record: AppliedManifestWork) -> Self {
        Self::Record(RecordStep { verb, record: Box::new(record) })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ObjectStep {
    pub address: Address,
    pub action: Action,
    /// The same for as long as the same thing would be tried again.
    pub attempt: Digest,
    /// Set if the step restores what was in place before.
    pub repair: Option<Repair>,
    /// Set if the step is for an object that is leaving the work.
    pub departure: Option<Departure>,
}

/// What a step does about an object that is leaving.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Departure {
    Deleted,
    Released,
    /// A Namespace or CRD is released for what it holds, which this says.
    Retained(String),
    /// Its Namespace or CRD is told that it stays.
    Noted,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Write what a manifest states.
    Apply(Box<Application>),
    /// Make the object ready for a server-side apply.
    Prepare(Request),
    /// Update the object's metadata alone, such as its owners.
    Adjust(Value),
    /// Add the work to a [crowded](Object::is_crowded) object's owners, or take it from them.
    Share(Box<OwnerChange>),
    /// Update what a Namespace or CRD says of its [contents](crate::model::left_behind) and its
    /// [deletion](crate::model::deferral).
    Mark(Value),
    /// Ask, in a dry run of this update, what the server would make of it.
    Probe(Value),
    Delete(Version),
}

/// A write that changes nothing but whether one work owns an object, and so can go with others of its kind.
#[derive(Clone, Debug, PartialEq)]
pub struct OwnerChange {
    pub live: Object,
    pub owner: Owner,
    /// Set if the work joins the owners: what it has found the object to be as stated by.
    pub joining: Option<Stated>,
}

impl OwnerChange {
    /// The update that makes changes which were all planned from `live`.
    pub fn body<'a>(live: &Object, changes: impl IntoIterator<Item = &'a Self>) -> Value {
        let (joining, leaving): (Vec<_>, Vec<_>) =
            changes.into_iter().partition(|it| it.joining.is_some());
        let owners = |changes: Vec<&'a Self>| Vec::from_iter(changes.iter().map(|it| &it.owner));
        live.with_owners(&owners(joining), &owners(leaving))
    }
}

/// What the record notes of a write.
#[derive(Clone, Debug, PartialEq)]
pub struct Stated {
    pub stamp: Stamp,
    /// The fields that it states.
    pub fields: Shape,
    /// The version of the object's CRD, if that was looked at.
    pub schema: Option<Digest>,
}

/// An object exactly as it was seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    pub uid: String,
    pub resource_version: String,
}

impl Version {
    pub fn of(object: &Object) -> Self {
        Self {
            uid: object.uid().to_owned(),
            resource_version: object.resource_version().to_owned(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Application {
    pub request: Request,
    /// An update of `managedFields` that lets the request, an apply, remove what it leaves out.
    pub takeover: Option<Value>,
    pub fallbacks: Fallbacks,
    /// Whether the server is to refuse unknown fields.
    pub is_strict: bool,
    /// `None` if the object is being created.
    pub existing: Option<Version>,
    /// If the change is to an immutable field and this body could be created, delete the object to make room.
    pub replacement: Option<Value>,
    /// A user who must be able to create this body in a dry run first.
    pub vetting: Option<(String, Value)>,
    pub stated: Stated,
    /// The places of the others' additions that it removes.
    pub undoes: Vec<Digest>,
}

/// What to send instead, if the server refuses a request.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fallbacks {
    /// For an apply that is forbidden: the same as a creation or an update.
    pub without_patch: Option<Request>,
    /// For an invalid update: one that leaves others' additions, which may be impossible to unset.
    pub lenient: Option<Request>,
    /// For a change that is still invalid: what the [plain request](Application::plain) may go without.
    pub obstacles: Obstacles,
    /// For an apply that another version's managers make fail: an update to send before it.
    pub migration: Option<Value>,
}

impl Fallbacks {
    pub fn requests(&mut self) -> impl Iterator<Item = &mut Request> {
        [&mut self.without_patch, &mut self.lenient].into_iter().flatten()
    }
}

impl Application {
    /// The request as a creation or an update, even if it is an apply.
    pub fn plain(&self) -> &Request {
        self.fallbacks.without_patch.as_ref().unwrap_or(&self.request)
    }

    /// The whole object as it would be stored, in a form that a dry run can create.
    pub fn whole_body(&self) -> Value {
        let mut body = self.plain().body.clone();
        if let Some(metadata) = body["metadata"].as_object_mut() {
            metadata.retain(|key, _| !SERVER_METADATA.contains(&key.as_str()));
        }
        body
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub verb: Verb,
    pub manager: String,
    pub body: Value,
}

impl Request {
    /// A request by the agent's usual field manager.
    pub fn new(verb: Verb, body: Value) -> Self {
        Self { verb, manager: FIELD_MANAGER.to_owned(), body }
    }

    pub fn by(self, manager: &str) -> Self {
        Self { manager: manager.to_owned(), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Create,
    Update,
    Apply { force: bool },
}

/// What had happened to an object, in words that hold no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Repair {
    /// Such as `was deleted`, or `had .spec.replicas changed by kubectl`.
    Drift(String),
    /// Only the agent's own marks are put right. This is no news unless it keeps happening.
    Marks,
}

impl Repair {
    pub fn description(&self) -> &str {
        match self {
            Self::Drift(what) => what,
            Self::Marks => "had its owners changed",
        }
    }
}
