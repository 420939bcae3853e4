//! Where objects live on an API server.

use std::fmt::{self, Write};

use kubework_api::ResourceIdentifier;
use kubework_rules::kinds::CRD_GROUP;
use kubework_rules::retention;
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
pub struct Collection {
    pub group: String,
    pub version: String,
    pub resource: String,
    pub namespace: String,
}

impl Collection {
    pub fn new(group: &str, version: &str, resource: &str, namespace: &str) -> Self {
        Self {
            group: group.to_owned(),
            version: version.to_owned(),
            resource: resource.to_owned(),
            namespace: namespace.to_owned(),
        }
    }

    /// The same type in every namespace.
    pub fn widened(&self) -> Self {
        Self::new(&self.group, &self.version, &self.resource, "")
    }

    pub fn path(&self) -> String {
        let mut path = api_path(&self.group, &self.version);
        if !self.namespace.is_empty() {
            let _ = write!(path, "/namespaces/{}", escaped(&self.namespace));
        }
        let _ = write!(path, "/{}", escaped(&self.resource));
        path
    }

    pub fn path_of(&self, name: &str) -> String {
        format!("{}/{}", self.path(), escaped(name))
    }
}

/// An object, with the API version to reach it in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub id: ResourceIdentifier,
    pub version: String,
}

impl Address {
    pub fn collection(&self) -> Collection {
        Collection::new(&self.id.group, &self.version, &self.id.resource, &self.id.namespace)
    }

    pub fn path(&self) -> String {
        self.collection().path_of(&self.id.name)
    }
}

/// The Namespace and the CRD that may hold `object`.
pub fn holders_of(object: &ResourceIdentifier) -> impl Iterator<Item = Address> + use<> {
    retention::holders_of(object).map(|id| Address { id, version: "v1".to_owned() })
}

/// The CRD that would define `object`, if its group can have one.
pub fn definition_of(object: &ResourceIdentifier) -> Option<Address> {
    holders_of(object).find(|holder| is_crd(&holder.id))
}

pub fn is_crd(id: &ResourceIdentifier) -> bool {
    id.group == CRD_GROUP && id.resource == "customresourcedefinitions"
}

pub fn is_secret(id: &ResourceIdentifier) -> bool {
    id.group.is_empty() && id.resource == "secrets"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_in_a_path() {
        let id = ResourceIdentifier::new("rbac.authorization.k8s.io", "roles", "a", "x y?z=/#");
        assert_eq!(
            Address { id, version: "v1".into() }.path(),
            "/apis/rbac.authorization.k8s.io/v1/namespaces/a/roles/x%20y%3Fz%3D%2F%23"
        );
    }
}
