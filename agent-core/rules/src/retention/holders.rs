//! Namespaces and CRDs, whose deletion takes other objects along.

use kubework_api::ResourceIdentifier;

use super::{Reason, Truth, Verdict};
use crate::kinds::CRD_GROUP;

const NAMESPACES: &str = "namespaces";
const CRDS: &str = "customresourcedefinitions";

/// Whether this is a Namespace or a CRD.
pub fn is_holder(object: &ResourceIdentifier) -> bool {
    matches!(
        (object.group.as_str(), object.resource.as_str()),
        ("", NAMESPACES) | (CRD_GROUP, CRDS)
    )
}

/// Whether deleting `holder` would delete `object`.
pub fn holds(holder: &ResourceIdentifier, object: &ResourceIdentifier) -> bool {
    match (holder.group.as_str(), holder.resource.as_str()) {
        ("", NAMESPACES) => object.namespace == holder.name,
        (CRD_GROUP, CRDS) => holder.name.split_once('.') == Some((&object.resource, &object.group)),
        _ => false,
    }
}

/// The Namespace and the CRD that may hold `object`, as far as its name allows for either.
pub fn holders_of(object: &ResourceIdentifier) -> impl Iterator<Item = ResourceIdentifier> + use<> {
    let ResourceIdentifier { group, resource, namespace, .. } = object;
    let namespace =
        (!namespace.is_empty()).then(|| ResourceIdentifier::new("", NAMESPACES, "", namespace));
    let definition = (group.contains('.'))
        .then(|| ResourceIdentifier::new(CRD_GROUP, CRDS, "", &format!("{resource}.{group}")));
    namespace.into_iter().chain(definition)
}

/// Whether the cluster makes the object by itself: in every namespace, or for another object.
pub fn made_by_cluster(object: &ResourceIdentifier, has_controller: Truth) -> Truth {
    let is_everywhere = matches!(
        (object.group.as_str(), object.resource.as_str(), object.name.as_str()),
        ("", "serviceaccounts", "default")
            | ("", "configmaps", "kube-root-ca.crt" | "openshift-service-ca.crt")
    );
    has_controller | is_everywhere
}

/// An object in a Namespace or CRD.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Content {
    /// Which one.
    pub object: ResourceIdentifier,
    /// Why it stays, or may.
    pub reason: Reason,
    /// Whether its holder stays for its sake.
    pub keeps_holder: Truth,
}

impl Content {
    /// An object that the holder's own work goes on listing, or names in an orphaning rule.
    pub fn named(object: ResourceIdentifier, reason: Reason) -> Self {
        Self { object, reason, keeps_holder: Truth::Yes }
    }

    /// An object that is leaving its work, unless it is deleted or another work sees to it.
    ///
    /// A work answers for all that it has on record in a holder of its own, and for what it wrote in
    /// any other: `answers_for` says whether this object is among those, and exists.
    pub fn leaving(
        object: &ResourceIdentifier,
        verdict: &Verdict,
        answers_for: Truth,
        has_controller: Truth,
    ) -> Option<Self> {
        let reason =
            verdict.reasons().iter().find(|reason| !matches!(reason, Reason::Shared(_)))?;
        let is_wanted = !made_by_cluster(object, has_controller) | (*reason == Reason::Orphaned);
        let keeps_holder = verdict.stays() & answers_for & is_wanted;
        (keeps_holder != Truth::No).then(|| Self {
            object: object.clone(),
            reason: reason.clone(),
            keeps_holder,
        })
    }

    pub(super) fn as_reason(&self) -> (Reason, Truth) {
        let why = Box::new(self.reason.clone());
        (Reason::Holds { object: self.object.clone(), why }, self.keeps_holder)
    }
}
