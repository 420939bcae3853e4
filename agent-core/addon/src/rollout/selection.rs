//! What an add-on's placements say, and whether that can be trusted yet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use kubework_api::addon::names::{AWAIT_AVAILABLE, PLACED_BY};
use kubework_api::addon::{ClusterManagementAddOn, ManagedClusterAddOn, PlacementStrategy};
use kubework_api::fleet::Placement;
use kubework_api::fleet::options::{APPROVE_BEFORE, SetOptions};
use kubework_rules::admission::Path;
use kubework_rules::placement::{self, Page};
use kubework_rules::rollout::Strategy;

use crate::health::Fault;

/// Why no cluster gets the add-on, loses it or has a turn.
pub(crate) type Blocked = Fault;
/// A Placement and its pages.
pub(crate) type Decided = Result<(Arc<Placement>, Vec<Page>), Blocked>;

#[derive(Debug, Default)]
pub(crate) struct Selection {
    pub(super) stated: Vec<PlacementStrategy>,
    /// One for each of those, unless it is blocked.
    pub(super) placements: Vec<Selected>,
    /// Each cluster's, in the last placement that has it.
    pub(crate) seats: BTreeMap<String, Seat>,
    pub(super) options: SetOptions,
    pub(super) awaits_available: bool,
    pub(crate) blocked: Option<Blocked>,
}

#[derive(Debug)]
pub(super) struct Selected {
    pub(super) generation: i64,
    pub(super) strategy: Strategy,
    /// Its clusters, with those that later placements have too.
    pub(super) count: usize,
    groups: BTreeSet<(u32, String)>,
}

/// Where a cluster is in a roll-out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Seat {
    /// The placement's position.
    pub(super) placement: usize,
    pub(super) group: (u32, String),
    /// Whether it is not known which group of that name it was in.
    pub(super) is_apart: bool,
}

impl Selection {
    pub(crate) fn of(
        hub_wide: &ClusterManagementAddOn,
        read: impl FnMut(&PlacementStrategy) -> Decided,
    ) -> Self {
        let mut selection = Self::default();
        if let Err(blocked) = selection.read(hub_wide, read) {
            (selection.placements, selection.seats) = Default::default();
            selection.blocked = Some(blocked);
        }
        selection
    }

    fn read(
        &mut self,
        hub_wide: &ClusterManagementAddOn,
        mut read: impl FnMut(&PlacementStrategy) -> Decided,
    ) -> Result<(), Blocked> {
        let annotations = hub_wide.annotations();
        self.stated = hub_wide
            .placements()
            .map_err(|error| Fault::lasting(format!("spec.installStrategy.placements: {error}")))?;
        self.awaits_available = match annotations.get(AWAIT_AVAILABLE) {
            Some(text) => text
                .parse()
                .map_err(|_| Fault::lasting(format!("{AWAIT_AVAILABLE} must be true or false")))?,
            None => false,
        };
        if !hub_wide.has_placements() {
            return Ok(());
        } else if self.stated.is_empty() {
            return Err(Fault::lasting("spec.installStrategy names no placement"));
        }
        self.options =
            SetOptions::parse(annotations).map_err(|error| Fault::lasting(error.to_string()))?;
        let mut group_names = BTreeSet::new();
        for (position, stated) in self.stated.iter().enumerate() {
            let (placement, pages) = read(stated)?;
            placement::check_settled(&placement, &pages).map_err(|why| Fault {
                why: format!("the Placement {}/{} {why}", stated.namespace, stated.name),
                is_lasting: false,
            })?;
            for page in &pages {
                let seat = Seat { placement: position, group: page.group.clone(), is_apart: false };
                self.seats.extend(page.clusters.iter().map(|it| (it.clone(), seat.clone())));
            }
            let named = &placement.spec.decision_strategy.group_strategy.decision_groups;
            let names = named.iter().map(|it| &it.group_name);
            group_names.extend(names.chain(pages.iter().map(|it| &it.group.1)).cloned());
            self.placements.push(Selected {
                generation: placement.metadata.generation.unwrap_or_default(),
                strategy: strategy(stated, position, &placement, &pages)?,
                count: BTreeSet::from_iter(pages.iter().flat_map(|it| &it.clusters)).len(),
                groups: pages.into_iter().map(|it| it.group).collect(),
            });
        }
        // A gate with a misspelt name would let everything through.
        match self.options.approve_before.difference(&group_names).next() {
            Some(name) => Err(Fault::lasting(format!(
                "{APPROVE_BEFORE} names {name:?}, which is no group of the add-on's Placements"
            ))),
            None => Ok(()),
        }
    }

    /// The value of [`PLACED_BY`] for a seat.
    pub(super) fn mark(&self, seat: &Seat) -> String {
        let PlacementStrategy { namespace, name, .. } = &self.stated[seat.placement];
        format!("{namespace}/{name}/{}", seat.group.1)
    }

    /// Where a cluster was when it was last selected, if that placement is still the add-on's.
    pub(super) fn last_seat(&self, addon: &ManagedClusterAddOn) -> Option<Seat> {
        let (namespace, rest) = addon.annotations().get(PLACED_BY)?.split_once('/')?;
        let (name, group) = rest.split_once('/')?;
        let placement =
            self.stated.iter().rposition(|it| it.namespace == namespace && it.name == name)?;
        let groups = self.placements.get(placement).into_iter().flat_map(|it| &it.groups);
        let namesakes = Vec::from_iter(groups.filter(|it| it.1 == group).map(|it| it.0));
        let index = namesakes.first().copied().unwrap_or_default();
        Some(Seat { placement, group: (index, group.to_owned()), is_apart: namesakes.len() != 1 })
    }

    /// Whether anything may start.
    pub(super) fn is_live(&self) -> bool {
        self.blocked.is_none() && !self.options.paused
    }
}

fn strategy(
    stated: &PlacementStrategy,
    position: usize,
    placement: &Placement,
    pages: &[Page],
) -> Result<Strategy, Blocked> {
    let mut stated = stated.rollout_strategy.clone();
    let pace = &mut stated.progressive.get_or_insert_default().max_concurrency;
    if matches!(pace, None | Some(IntOrString::Int(0))) {
        pace.clone_from(
            &placement.spec.decision_strategy.group_strategy.clusters_per_decision_group,
        );
    }
    let at =
        Path::of(&["spec", "installStrategy"]).item("placements", position).key("rolloutStrategy");
    let strategy =
        Strategy::read(&stated, &at).map_err(|error| Fault::lasting(error.to_string()))?;
    Ok(match placement::first_empty_group(placement, pages) {
        Some((position, name)) => strategy.with_empty_group(position, &name),
        None => strategy,
    })
}
