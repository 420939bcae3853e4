//! Which clusters get an add-on by placement, and which lose it.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::ResourceExt;
use kubework_api::addon::ManagedClusterAddOn;
use kubework_api::addon::names::{self, AUTOMATIC, PLACED_BY};
use kubework_rules::rollout::removal::{Guard, Leaver, Removal, Staying};

use super::{Observed, missing_owner};
use crate::Install;
use crate::install::Intent;

/// On a ManagedClusterAddOn: the keys of the annotations that it has from its cluster, separated by commas.
const COPIED: &str = "kubework.dev/copied-annotations";

#[derive(Default)]
pub(crate) struct Membership {
    pub(crate) create: Vec<ManagedClusterAddOn>,
    /// Each as it is, and with the owners and annotations that it should have.
    pub(crate) update: Vec<(Arc<ManagedClusterAddOn>, ManagedClusterAddOn)>,
    /// Those of the removal that a placement installed. The others only lose their mark, as an update.
    pub(crate) delete: Vec<Arc<ManagedClusterAddOn>>,
    pub(crate) removal: Removal,
}

impl Observed<'_> {
    /// What a placement that selects a cluster may do there.
    pub(super) fn placement_intent(&self, cluster: &str) -> Intent {
        Install::All.intent(self.name(), self.cluster(cluster))
    }

    /// Whether the add-on's own strategy wants it on a cluster.
    pub(super) fn is_wanted_by_itself(&self, cluster: &str) -> bool {
        let heeded = self.local.filter(|_| crate::install::heeds_own_strategy(self.hub_wide));
        heeded.is_some_and(|it| it.definition.intent(self.cluster(cluster)) == Intent::Present)
    }

    /// Whether a placement had a cluster, and none is known to have it now.
    pub(super) fn is_unseated(&self, cluster: &str, addon: &ManagedClusterAddOn) -> bool {
        let has_opted_out = || {
            addon.annotations().contains_key(AUTOMATIC)
                && self.placement_intent(cluster) == Intent::Absent
        };
        self.hub_wide.has_placements()
            && addon.annotations().contains_key(PLACED_BY)
            && (!self.selection.seats.contains_key(cluster) || has_opted_out())
    }
}

pub(super) fn plan(observed: &Observed<'_>, guard: &mut Guard) -> Membership {
    let selection = observed.selection;
    let mut plan = Membership { removal: removal(observed, guard), ..Membership::default() };
    for cluster in selection.seats.keys().filter(|_| selection.is_live()) {
        if !observed.addons.contains_key(cluster)
            && observed.placement_intent(cluster) == Intent::Present
        {
            let mut addon = ManagedClusterAddOn::new(observed.name(), Default::default());
            addon.metadata.namespace = Some(cluster.clone());
            addon.annotations_mut().insert(AUTOMATIC.into(), "true".into());
            plan.create.push(marked(observed, cluster, addon));
        }
    }
    for (cluster, addon) in observed.standing() {
        let mut wanted =
            ManagedClusterAddOn { metadata: addon.metadata.clone(), ..Default::default() };
        wanted = marked(observed, cluster, wanted);
        let is_due =
            plan.removal.due.binary_search_by(|it| it.cluster.as_str().cmp(cluster)).is_ok();
        if is_due
            && addon.annotations().contains_key(AUTOMATIC)
            && observed.placement_intent(cluster) != Intent::Indifferent
            && !observed.is_wanted_by_itself(cluster)
        {
            plan.delete.push(Arc::clone(addon));
            continue;
        } else if is_due || !observed.hub_wide.has_placements() {
            // Else the add-on's own selector would remove it, with no guard.
            if wanted.annotations_mut().remove(PLACED_BY).is_some()
                && !observed.is_wanted_by_itself(cluster)
            {
                wanted.annotations_mut().remove(AUTOMATIC);
            }
        }
        if wanted.annotations() != addon.annotations()
            || wanted.owner_references() != addon.owner_references()
        {
            plan.update.push((Arc::clone(addon), wanted));
        }
    }
    plan
}

fn removal(observed: &Observed<'_>, guard: &mut Guard) -> Removal {
    let selection = observed.selection;
    if selection.blocked.is_some() {
        guard.forget_unselected();
        return Removal::default();
    }
    let (mut leavers, mut staying) = (Vec::new(), Staying::default());
    staying.are_any = !selection.seats.is_empty();
    for (cluster, addon) in observed.standing() {
        if observed.is_unseated(cluster, addon) {
            let uids = Vec::from_iter(addon.uid().map(Box::from));
            leavers.push(Leaver::new(cluster, uids, observed.clusters.get(cluster).cloned()));
        } else if selection.seats.contains_key(cluster) {
            staying.created.extend(addon.creation_timestamp().map(|it| it.0));
        }
    }
    let mut removal = guard.decide(leavers, &staying, &selection.options, observed.now);
    if selection.options.paused {
        removal.due.clear();
    }
    removal
}

/// With its owner and, if it is selected, its seat and its cluster's annotations.
fn marked(
    observed: &Observed<'_>,
    cluster: &str,
    mut addon: ManagedClusterAddOn,
) -> ManagedClusterAddOn {
    let owner = missing_owner(&addon, observed.hub_wide);
    addon.owner_references_mut().extend(owner);
    let Some(seat) = observed.selection.seats.get(cluster) else { return addon };
    let annotations = addon.annotations_mut();
    annotations.insert(PLACED_BY.into(), observed.selection.mark(seat));
    if let Some(record) = observed.cluster(cluster).filter(|_| annotations.contains_key(AUTOMATIC))
    {
        copy_annotations(record.annotations(), annotations);
    }
    addon
}

fn copy_annotations(from: &BTreeMap<String, String>, to: &mut BTreeMap<String, String>) {
    to.remove(COPIED).unwrap_or_default().split(',').for_each(|key| _ = to.remove(key));
    let copies = from
        .iter()
        .filter(|(key, _)| key.split_once('/').is_some_and(|(prefix, _)| prefix == names::GROUP));
    let keys = Vec::from_iter(copies.clone().map(|(key, _)| key.as_str())).join(",");
    to.extend(copies.map(|(key, value)| (key.clone(), value.clone())));
    to.extend((!keys.is_empty()).then(|| (COPIED.to_owned(), keys)));
}
