//! The manager's half of an add-on: which clusters have it, with which configs, and in what order.
//! Nothing here performs I/O.

mod draft;
mod judge;
mod membership;
mod selection;
mod status;
#[cfg(test)]
mod tests;
mod turns;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt};
use kubework_api::Condition;
use kubework_api::addon::{
    AddOnConfig, ClusterManagementAddOn, ClusterManagementAddOnStatus, ManagedClusterAddOn,
    ManagedClusterAddOnStatus,
};
use kubework_api::cluster::ManagedCluster;
use kubework_rules::rollout::removal::Guard;

pub(crate) use self::membership::Membership;
pub(crate) use self::selection::{Decided, Selection};
pub(crate) use self::status::last_report;
use crate::definition::Definition;
use crate::works::Existing;

/// What is known of an add-on on all clusters.
pub(crate) struct Observed<'a> {
    pub(crate) hub_wide: &'a ClusterManagementAddOn,
    pub(crate) selection: &'a Selection,
    /// By cluster.
    pub(crate) addons: &'a BTreeMap<String, Arc<ManagedClusterAddOn>>,
    pub(crate) clusters: &'a BTreeMap<String, Arc<ManagedCluster>>,
    pub(crate) works: &'a dyn Fn(&str) -> Vec<Existing>,
    /// The add-on's own half, if that is in this process too.
    pub(crate) local: Option<Local<'a>>,
    /// Whether this is done only until a manager shows itself, and so must not look like one.
    pub(crate) is_stand_in: bool,
    pub(crate) now: Timestamp,
}

#[derive(Clone, Copy)]
pub(crate) struct Local<'a> {
    pub(crate) definition: &'a Definition,
    /// A config's hash as it is now; empty if there is no such config.
    pub(crate) hash: &'a dyn Fn(&AddOnConfig) -> String,
}

/// What to write.
pub(crate) struct Plan {
    pub(crate) membership: Membership,
    /// Only those that change.
    pub(crate) statuses: Vec<(Arc<ManagedClusterAddOn>, ManagedClusterAddOnStatus)>,
    pub(crate) hub_wide: ClusterManagementAddOnStatus,
    /// `Ready`, and `Stalled` if it will stay False until someone acts.
    pub(crate) readiness: Vec<Condition>,
    pub(crate) wake: Option<Timestamp>,
}

pub(crate) fn plan(observed: &Observed<'_>, guard: &mut Guard) -> Plan {
    let membership = membership::plan(observed, guard);
    let turns = turns::plan(observed);
    let (hub_wide, readiness) = status::of(observed, &turns, &membership.removal, guard);
    let wake = turns.wake.into_iter().chain(membership.removal.wake).min();
    Plan { membership, statuses: turns.statuses, hub_wide, readiness, wake }
}

/// Whether an installation is left from an earlier ClusterManagementAddOn of this name.
pub(crate) fn is_of_another(
    addon: &ManagedClusterAddOn,
    hub_wide: &ClusterManagementAddOn,
) -> bool {
    let mut owners =
        addon.owner_references().iter().filter(|it| it.kind == ClusterManagementAddOn::kind(&()));
    owners.clone().next().is_some()
        && owners.all(|it| Some(&it.uid) != hub_wide.metadata.uid.as_ref())
}

/// The owner that an installation lacks, unless something else controls it.
pub(crate) fn missing_owner(
    addon: &ManagedClusterAddOn,
    hub_wide: &ClusterManagementAddOn,
) -> Option<OwnerReference> {
    let owners = addon.owner_references();
    hub_wide
        .controller_owner_ref(&())
        .filter(|ours| owners.iter().all(|it| it.controller != Some(true) && it.uid != ours.uid))
}

/// The configs of the placement that a cluster was last selected by.
pub(crate) fn placed_configs(
    hub_wide: &ClusterManagementAddOn,
    addon: &ManagedClusterAddOn,
) -> Vec<AddOnConfig> {
    let selection =
        Selection { stated: hub_wide.placements().unwrap_or_default(), ..Selection::default() };
    selection
        .last_seat(addon)
        .map(|it| selection.stated[it.placement].configs.clone())
        .unwrap_or_default()
}

impl Observed<'_> {
    fn name(&self) -> &str {
        self.hub_wide.metadata.name.as_deref().unwrap_or_default()
    }

    fn cluster(&self, name: &str) -> Option<&ManagedCluster> {
        self.clusters.get(name).map(|it| &**it)
    }

    /// The installations that are not on their way out.
    fn standing(&self) -> impl Iterator<Item = (&str, &Arc<ManagedClusterAddOn>)> {
        let all = self.addons.iter().map(|(cluster, addon)| (cluster.as_str(), addon));
        all.filter(|(_, it)| {
            it.metadata.deletion_timestamp.is_none() && !is_of_another(it, self.hub_wide)
        })
    }
}
