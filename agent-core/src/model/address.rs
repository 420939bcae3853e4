//! Where an object lives on the spoke.

use kubework_api::ResourceIdentifier;
use kubework_api::paths::Collection;
use kubework_rules::kinds::CRD_GROUP;
use kubework_rules::retention;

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
