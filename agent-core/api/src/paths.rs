//! Where objects are served on an API server.

use std::fmt::{self, Write};

use kube::Resource;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// RBAC names may hold spaces, `?` and `#`, so everything but the unreserved characters is escaped.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Text as one path segment or query value.
pub fn escaped(text: &str) -> impl fmt::Display {
    utf8_percent_encode(text, ESCAPED)
}

/// The path under which a group's version is served.
pub fn api_path(group: &str, version: &str) -> String {
    match group {
        "" => format!("/api/{}", escaped(version)),
        _ => format!("/apis/{}/{}", escaped(group), escaped(version)),
    }
}

/// A resource type in one namespace, or in all of them when the namespace is empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Collection {
    /// The API group; empty for the core group.
    pub group: String,
    /// The API version within the group.
    pub version: String,
    /// The lower-case plural.
    pub resource: String,
    /// Empty for all namespaces, or for a type that has none.
    pub namespace: String,
}

impl Collection {
    /// A collection by its names.
    pub fn new(group: &str, version: &str, resource: &str, namespace: &str) -> Self {
        Self {
            group: group.to_owned(),
            version: version.to_owned(),
            resource: resource.to_owned(),
            namespace: namespace.to_owned(),
        }
    }

    /// Every object of a type. `type_` is `&()`, except for a dynamic object.
    pub fn all<K: Resource>(type_: &K::DynamicType) -> Self {
        Self::new(&K::group(type_), &K::version(type_), &K::plural(type_), "")
    }

    /// The same type in one namespace.
    pub fn within(&self, namespace: &str) -> Self {
        Self::new(&self.group, &self.version, &self.resource, namespace)
    }

    /// The same type in every namespace.
    pub fn widened(&self) -> Self {
        self.within("")
    }

    /// The path to list, watch and create at.
    pub fn path(&self) -> String {
        let mut path = api_path(&self.group, &self.version);
        if !self.namespace.is_empty() {
            let _ = write!(path, "/namespaces/{}", escaped(&self.namespace));
        }
        let _ = write!(path, "/{}", escaped(&self.resource));
        path
    }

    /// The path of one object.
    pub fn path_of(&self, name: &str) -> String {
        format!("{}/{}", self.path(), escaped(name))
    }
}
