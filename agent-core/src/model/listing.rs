//! Which work lists which object.

use std::sync::Arc;

use super::digest::Digest;

/// An object as a manifest names it, before discovery has turned its kind into a resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectName {
    pub group: Box<str>,
    pub kind: Box<str>,
    pub name: Box<str>,
    /// Last, so that a range finds a cluster-scoped object whatever namespace its manifest has.
    pub namespace: Box<str>,
}

impl ObjectName {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            group: group.into(),
            kind: kind.into(),
            name: name.into(),
            namespace: namespace.into(),
        }
    }
}

/// One manifest of one work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    pub work: Arc<str>,
    pub ordinal: usize,
    pub digest: Digest,
}
