//! Reading a Placement's decisions, whichever scheduler wrote them.

use kube::ResourceExt;
use kubework_api::fleet::names::{MISCONFIGURED, SCHEDULING_DISABLED};
use kubework_api::fleet::{DecisionGroupStatus, Placement, PlacementDecision};

use super::{Page, groups_of};

/// A Placement's pages. A scheduler writes the status last, so until then they may be only the first
/// few, and none is given.
pub fn pages_of<'a>(
    placement: &Placement,
    pages: impl Iterator<Item = &'a PlacementDecision> + Clone,
) -> Vec<Page> {
    let is_early = placement.status.is_none()
        && is_scheduled(placement)
        && pages.clone().any(|page| !page.owner_references().is_empty());
    if is_early { Vec::new() } else { Page::all_of(pages) }
}

/// Whether a scheduler makes its pages, and not their author.
pub fn is_scheduled(placement: &Placement) -> bool {
    placement.annotations().get(SCHEDULING_DISABLED).is_none_or(|it| it != "true")
}

/// Its groups and the names of all their pages, if a scheduler has stated those.
pub fn stated_groups(placement: &Placement) -> Option<&[DecisionGroupStatus]> {
    let groups = &placement.status.as_ref()?.decision_groups;
    (is_scheduled(placement) && !groups.is_empty()).then_some(groups)
}

/// Whether the pages can be trusted. The error goes on from the Placement's name.
pub fn check_settled(placement: &Placement, pages: &[Page]) -> Result<(), String> {
    let verdict = placement.condition(MISCONFIGURED).filter(|_| is_scheduled(placement));
    // Open Cluster Management's scheduler names no generation.
    let is_behind = verdict
        .and_then(|it| it.observed_generation)
        .is_some_and(|it| Some(it) != placement.metadata.generation);
    match verdict.filter(|it| it.is_true()) {
        _ if placement.metadata.deletion_timestamp.is_some() => Err("is being deleted".to_owned()),
        _ if is_behind => Err("has changed, and is not scheduled yet".to_owned()),
        Some(verdict) => Err(format!("is misconfigured: {}", verdict.message)),
        None if pages.is_empty() => {
            Err("has no decisions yet; a placement controller makes them".to_owned())
        }
        None if stated_groups(placement).is_some_and(|stated| groups_of(pages) != stated) => {
            Err("has decisions that are being written".to_owned())
        }
        None => Ok(()),
    }
}

/// The position and the name of the first group of its spec that has no clusters.
pub fn first_empty_group(placement: &Placement, pages: &[Page]) -> Option<(usize, String)> {
    let stated = &placement.spec.decision_strategy.group_strategy.decision_groups;
    let mut names = stated.iter().map(|it| it.group_name.clone()).enumerate();
    names.find(|(_, name)| pages.iter().all(|page| page.group.1 != *name))
}
