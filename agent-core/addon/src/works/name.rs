//! The names of an add-on's works, and recognising them.

use std::sync::Arc;

use kube::ResourceExt;
use kubework_api::ManifestWork;
use kubework_api::addon::names;

/// Which cluster a work is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Managed,
    Hosting,
}

/// What a work is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    /// One numbered share of the manifests.
    Deploy(usize),
    /// The pre-delete hooks.
    Hook,
    /// Reading the agent's Lease.
    Lease,
}

pub(super) fn work_name(addon: &str, cluster: &str, place: Place, role: Role) -> String {
    let hosting =
        if place == Place::Hosting { format!("-hosting-{cluster}") } else { String::new() };
    match role {
        Role::Deploy(number) => format!("addon-{addon}-deploy{hosting}-{number}"),
        Role::Hook => format!("addon-{addon}-pre-delete{hosting}"),
        Role::Lease => format!("addon-{addon}-lease{hosting}"),
    }
}

/// The add-on and the managed cluster that a work's labels name.
pub(crate) fn owner_of(work: &ManifestWork) -> Option<(&str, &str)> {
    let cluster = work.labels().get(names::NAMESPACE_LABEL).or(work.metadata.namespace.as_ref())?;
    Some((work.labels().get(names::NAME_LABEL)?, cluster))
}

/// A work of an add-on, as it is on the hub.
#[derive(Clone, Debug)]
pub(crate) struct Existing {
    pub(crate) work: Arc<ManifestWork>,
    pub(crate) place: Place,
    pub(crate) role: Role,
}

impl Existing {
    /// Add-ons put their label on works of their own making too; only the name marks ours.
    pub(crate) fn recognise(work: Arc<ManifestWork>) -> Option<Self> {
        let ((addon, cluster), name) = (owner_of(&work)?, work.metadata.name.as_deref()?);
        let number = name.rsplit('-').next().and_then(|number| number.parse().ok());
        let roles = number.map(Role::Deploy).into_iter().chain([Role::Hook, Role::Lease]);
        let mut candidates =
            roles.flat_map(|role| [(Place::Managed, role), (Place::Hosting, role)]);
        let (place, role) =
            candidates.find(|&(place, role)| work_name(addon, cluster, place, role) == name)?;
        // Otherwise a right to write works for one cluster could steer an add-on of another.
        let is_misplaced =
            place == Place::Managed && work.metadata.namespace.as_deref() != Some(cluster);
        (!is_misplaced).then_some(Self { work, place, role })
    }

    pub(crate) fn is_deploy(&self) -> bool {
        matches!(self.role, Role::Deploy(_))
    }

    pub(crate) fn is_leaving(&self) -> bool {
        self.work.metadata.deletion_timestamp.is_some()
    }

    pub(crate) fn namespace(&self) -> &str {
        self.work.metadata.namespace.as_deref().unwrap_or_default()
    }

    /// Whether this is the stored form of `wanted`.
    pub(super) fn is(&self, wanted: &ManifestWork) -> bool {
        let (mine, other) = (&self.work.metadata, &wanted.metadata);
        (&mine.namespace, &mine.name) == (&other.namespace, &other.name)
    }
}
