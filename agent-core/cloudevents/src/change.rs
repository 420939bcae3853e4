//! What a reconciler is told.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::value::RawValue;

/// One version of one work, as its source knows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkRef {
    /// Its UID.
    pub uid: Arc<str>,
    /// Its name. No two works that a reconciler is told of have the same.
    pub name: Arc<str>,
    /// The source that sent it.
    pub source: Arc<str>,
    /// Its generation, or 0 if the source keeps none.
    pub version: i32,
}

/// A change to the cluster's works.
#[derive(Debug)]
#[non_exhaustive]
pub enum Change {
    /// A work is new, has changed, or is being deleted.
    Updated(Box<Update>),
    /// The source no longer has the work of this name. Nobody has asked for its objects' deletion.
    Vanished(Arc<str>),
    /// Statuses may have been lost, and are to be sent again.
    Reconnected,
    /// A source asks for the statuses whose [hashes](crate::status_hash) differ from these, or for all
    /// if there are none.
    StatusResync {
        /// Who asks.
        source: String,
        /// By UID.
        hashes: HashMap<String, String>,
    },
}

/// News of one work. What is `None` stays as it was.
#[derive(Debug)]
#[non_exhaustive]
pub struct Update {
    /// Which work.
    pub work: WorkRef,
    /// Its labels, annotations, finalizers and creation time.
    pub metadata: Option<ObjectMeta>,
    /// Its spec, or why that cannot be read. A deletion brings none.
    pub spec: Option<Result<Box<RawValue>, String>>,
    /// When it was deleted.
    pub deleted_at: Option<Timestamp>,
    /// Whether this answers a resync, and so may be old news.
    pub is_listed: bool,
}

impl Update {
    pub(crate) fn after(mut self: Box<Self>, earlier: Option<Box<Self>>) -> Box<Self> {
        if let Some(earlier) = earlier {
            self.metadata = self.metadata.or(earlier.metadata);
            self.spec = self.spec.or(earlier.spec);
            self.deleted_at = earlier.deleted_at.or(self.deleted_at);
        }
        self
    }
}
