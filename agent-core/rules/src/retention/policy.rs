//! What one work's spec and options say about keeping an object.

use kubework_api::options::{Adopt, ManifestOptions, OptionError, WorkOptions};
use kubework_api::{
    DeleteOption, ManifestConfig, ManifestWorkSpec, ResourceIdentifier, UpdateStrategyType,
};

use super::{Reason, Truth};
use crate::configs;

/// A work's options. If one cannot be read: the error, and the options that risk the least.
pub fn work_options<'a>(
    annotations: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> (WorkOptions, Option<OptionError>) {
    let cautious = WorkOptions { suspend: true, adopt: Adopt::Keep, ..WorkOptions::default() };
    WorkOptions::parse(annotations)
        .map_or_else(|error| (cautious, Some(error)), |read| (read, None))
}

/// A manifest's options. If one cannot be read: the error, and the options that risk the least.
pub fn manifest_options<'a>(
    annotations: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> (ManifestOptions, Option<OptionError>) {
    let cautious = ManifestOptions { adopt: Some(Adopt::Keep), ..ManifestOptions::default() };
    ManifestOptions::parse(annotations)
        .map_or_else(|error| (cautious, Some(error)), |read| (read, None))
}

/// What a spec says of one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Policy {
    /// No work deletes it, whatever its spec says.
    pub is_protected: bool,
    /// The delete option leaves it on the cluster.
    pub orphans: bool,
    /// Its strategy is ReadOnly.
    pub only_reads: bool,
    /// What holds if it was there first.
    pub adopt: Adopt,
}

impl Policy {
    /// The policy of a spec. `adopt` is the manifest's, if it has one that says, or else the work's.
    pub fn of(object: &ResourceIdentifier, spec: &ManifestWorkSpec, adopt: Adopt) -> Self {
        Self::of_parts(object, spec.delete_option.as_ref(), &spec.manifest_configs, adopt)
    }

    /// The policy of a work that has vanished.
    pub fn without_spec(object: &ResourceIdentifier) -> Self {
        Self::of_parts(object, None, &[], Adopt::Always)
    }

    pub(crate) fn of_parts(
        object: &ResourceIdentifier,
        delete_option: Option<&DeleteOption>,
        configs: &[ManifestConfig],
        adopt: Adopt,
    ) -> Self {
        let strategy = configs::effective(configs, object).strategy_type();
        Self {
            is_protected: is_protected(object),
            orphans: delete_option.is_some_and(|option| option.orphans(object)),
            only_reads: strategy == UpdateStrategyType::ReadOnly,
            adopt,
        }
    }

    /// The policy for a Namespace or CRD whose deletion another work has passed on. Reading it would
    /// not have kept that work from deleting it.
    #[must_use]
    pub fn for_deferred(self) -> Self {
        Self { only_reads: false, ..self }
    }

    /// Whether the object stays by this policy alone, and so must not carry the work as an owner.
    pub fn keeps(self, found: Truth) -> Truth {
        self.reasons(found).into_iter().fold(Truth::No, |any, (_, holds)| any | holds)
    }

    /// Whether the work asks for the object to stay, and does not merely leave it alone.
    pub fn insists(self, found: Truth) -> Truth {
        (self.keeps_found(found) | self.orphans) & !self.only_reads
    }

    fn keeps_found(self, found: Truth) -> Truth {
        found & (self.adopt != Adopt::Always)
    }

    pub(super) fn reasons(self, found: Truth) -> [(Reason, Truth); 4] {
        [
            (Reason::ReadOnly, self.only_reads.into()),
            (Reason::Orphaned, self.orphans.into()),
            (Reason::Protected, self.is_protected.into()),
            (Reason::FoundFirst, self.keeps_found(found)),
        ]
    }
}

/// The API server makes these for itself, and refuses their deletion or makes them again.
fn is_protected(object: &ResourceIdentifier) -> bool {
    let ResourceIdentifier { group, resource, namespace, name } = object;
    match (group.as_str(), resource.as_str()) {
        ("", "namespaces") => {
            ["default", "kube-node-lease", "kube-public", "kube-system"].contains(&name.as_str())
        }
        ("scheduling.k8s.io", "priorityclasses") => name.starts_with("system-"),
        ("", "services") => namespace == "default" && name == "kubernetes",
        ("networking.k8s.io", "servicecidrs") => name == "kubernetes",
        _ => false,
    }
}

/// Another work that lists the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lister {
    /// What its spec says of the object.
    pub policy: Policy,
    /// It is being deleted.
    pub is_deleting: bool,
    /// The object was there before it.
    pub found: Truth,
    /// Its executor may write the object, or it has written it. If any listing counted, a work that
    /// may do nothing could keep a role binding from being revoked.
    pub has_standing: Truth,
}

impl Lister {
    /// A work of which only the spec is known.
    pub fn new(policy: Policy, is_deleting: bool) -> Self {
        Self { policy, is_deleting, found: Truth::Unknown, has_standing: Truth::Unknown }
    }

    /// Whether it wants the object to stay, with no owner. Reading an object does not keep its owner
    /// from deleting it. An eviction is nobody's decision, though, and takes nothing that anyone lists.
    pub fn keeps(self, from_eviction: bool) -> Truth {
        (self.policy.insists(self.found) | (self.policy.only_reads && from_eviction))
            & self.has_standing
    }

    /// Whether it wants to own the object.
    pub fn takes_over(self) -> Truth {
        self.has_standing & !(self.is_deleting || self.policy.only_reads || self.policy.orphans)
    }
}
