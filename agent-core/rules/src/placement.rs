//! The scheduler: a pure function from a Placement and the hub's clusters to its decisions.

mod decided;
mod rules;
mod scores;
mod selector;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;
use kubework_api::Condition;
use kubework_api::cluster::ManagedCluster;
use kubework_api::fleet::names::{MISCONFIGURED, SATISFIED};
use kubework_api::fleet::{
    AddOnPlacementScore, DecisionGroupStatus, ManagedClusterSet, ManagedClusterSetBinding,
    Placement, PlacementDecision,
};

pub use self::decided::{check_settled, first_empty_group, is_scheduled, pages_of, stated_groups};
pub(crate) use self::rules::Rules;
pub use self::selector::Membership;

const PAGE_SIZE: usize = 100;

/// What the scheduler reads of a hub.
pub trait Hub {
    /// Every cluster.
    fn clusters(&self) -> Vec<Arc<ManagedCluster>>;
    /// A cluster set.
    fn cluster_set(&self, name: &str) -> Option<Arc<ManagedClusterSet>>;
    /// The bindings in a namespace.
    fn bindings(&self, namespace: &str) -> Vec<Arc<ManagedClusterSetBinding>>;
    /// Every Placement's decisions.
    fn pages(&self) -> Vec<Arc<PlacementDecision>>;
    /// The scores in a cluster's namespace.
    fn scores(&self, cluster: &str) -> Vec<Arc<AddOnPlacementScore>>;
}

/// What one PlacementDecision says.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// Its name.
    pub name: String,
    /// The index and the name of its group.
    pub group: (u32, String),
    /// Its clusters.
    pub clusters: Vec<String>,
}

impl Page {
    /// The one page of a Placement that has selected nothing.
    fn empty(placement: &str) -> Self {
        Self { name: page_name(placement, 1), group: (0, String::new()), clusters: Vec::new() }
    }

    /// What these say, in the order of their groups and numbers.
    pub fn all_of<'a>(decisions: impl IntoIterator<Item = &'a PlacementDecision>) -> Vec<Self> {
        let read = |page: &PlacementDecision| {
            let (index, name) = page.decision_group();
            Self {
                name: page.name_any(),
                group: (index, name.to_owned()),
                clusters: page.clusters().map(str::to_owned).collect(),
            }
        };
        let mut pages = Vec::from_iter(decisions.into_iter().map(read));
        pages.sort_by_cached_key(|page| (page.group.clone(), page.name.len(), page.name.clone()));
        pages
    }
}

/// The `status.decisionGroups` that goes with pages that are in order.
pub fn groups_of(pages: &[Page]) -> Vec<DecisionGroupStatus> {
    let one = |pages: &[Page]| {
        let mut group = DecisionGroupStatus::default();
        (group.decision_group_index, group.decision_group_name) =
            (pages[0].group.0 as i32, pages[0].group.1.clone());
        group.decisions = pages.iter().map(|page| page.name.clone()).collect();
        group.cluster_count = pages.iter().map(|page| page.clusters.len() as i32).sum();
        group
    };
    pages.chunk_by(|one, other| one.group == other.group).map(one).collect()
}

/// A Placement's decisions.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Schedule {
    /// In order.
    pub pages: Vec<Page>,
    /// Whether it is misconfigured, and whether it is satisfied.
    pub conditions: [Condition; 2],
    /// When a toleration or a score runs out.
    pub wake: Option<Timestamp>,
}

/// Schedules a Placement that has the `existing` pages.
pub fn schedule(
    placement: &Placement,
    existing: &[Page],
    hub: &impl Hub,
    now: Timestamp,
) -> Schedule {
    let (spec, namespace) = (&placement.spec, placement.namespace().unwrap_or_default());
    let bound = Vec::from_iter(
        hub.bindings(&namespace).iter().filter_map(|it| hub.cluster_set(&it.name_any())),
    );
    let eligible = bound
        .iter()
        .filter(|set| spec.cluster_sets.is_empty() || spec.cluster_sets.contains(&set.name_any()));
    let eligible = Vec::from_iter(eligible.map(|set| Membership::of(set)));
    let mut candidates = hub.clusters();
    candidates.retain(|it| {
        it.metadata.deletion_timestamp.is_none()
            && eligible.iter().any(|set| set.has(it) || set.fault().is_some())
    });
    candidates.sort_by(|one, other| name(one).cmp(name(other)));

    let mut round = Round {
        placement,
        hub,
        now,
        wake: None,
        chosen: existing.iter().flat_map(|it| &it.clusters).map(|it| &**it).collect(),
    };
    let faults = Vec::from_iter(eligible.iter().filter_map(Membership::fault).cloned());
    let (pages, misconfigured) = match Rules::read(spec)
        .and_then(|rules| if faults.is_empty() { Ok(rules) } else { Err(faults) })
    {
        Ok(rules) => {
            let mut matching = candidates.clone();
            matching.retain(|cluster| rules.matches(cluster, hub) && round.tolerates(cluster));
            let selected = round.best(&rules, matching);
            let well =
                Condition::new(MISCONFIGURED, false, "Succeedconfigured", "The spec is valid");
            (paginate(&placement.name_any(), &rules, selected), well)
        }
        // A slip in the spec must not empty the decisions, but a lost right must.
        Err(errors) => {
            let mut pages = if existing.is_empty() {
                vec![Page::empty(&placement.name_any())]
            } else {
                existing.to_vec()
            };
            let is_candidate =
                |cluster: &String| candidates.binary_search_by(|it| name(it).cmp(cluster)).is_ok();
            pages.iter_mut().for_each(|page| page.clusters.retain(is_candidate));
            let why = Vec::from_iter(errors.iter().map(ToString::to_string)).join("; ");
            (pages, Condition::new(MISCONFIGURED, true, "Misconfigured", why))
        }
    };
    let count = pages.iter().map(|page| page.clusters.len()).sum::<usize>();
    let wanted = spec.number_of_clusters.and_then(|it| usize::try_from(it).ok());
    let (reason, message) = match wanted {
        _ if bound.is_empty() => {
            ("NoManagedClusterSetBindings", "No cluster set is bound to the namespace".to_owned())
        }
        _ if eligible.is_empty() => {
            ("NoIntersection", "None of its clusterSets is bound to the namespace".to_owned())
        }
        _ if candidates.is_empty() => {
            ("AllManagedClusterSetsEmpty", "Its cluster sets have no clusters".to_owned())
        }
        _ if count == 0 => (
            "NoManagedClusterMatched",
            "No cluster meets a predicate and has only tolerated taints".to_owned(),
        ),
        Some(wanted) if count < wanted => {
            ("NotAllDecisionsScheduled", format!("Only {count} of {wanted} clusters are selected"))
        }
        _ => ("AllDecisionsScheduled", format!("Clusters selected: {count}")),
    };
    let satisfied = Condition::new(SATISFIED, reason == "AllDecisionsScheduled", reason, message);
    Schedule { pages, conditions: [misconfigured, satisfied], wake: round.wake }
}

/// The pages to write, in an order in which a cluster that stays selected is always on one of them.
pub fn page_writes(existing: &[Page], wanted: &[Page]) -> Vec<Page> {
    let homes = HashMap::<_, _>::from_iter(
        wanted.iter().flat_map(|page| page.clusters.iter().map(move |it| (it, &page.name))),
    );
    let (mut first, mut last) = (Vec::new(), Vec::new());
    for page in wanted.iter().filter(|page| !existing.contains(page)) {
        let held =
            existing.iter().find(|old| old.name == page.name).map_or(&[][..], |old| &old.clusters);
        let moving = Vec::from_iter(
            held.iter().filter(|it| homes.get(it).is_some_and(|home| **home != page.name)).cloned(),
        );
        if moving.is_empty() || page.clusters.iter().any(|it| !held.contains(it)) {
            first.push(Page { clusters: [&page.clusters[..], &moving].concat(), ..page.clone() });
        }
        last.extend((!moving.is_empty()).then(|| page.clone()));
    }
    [first, last].concat()
}

fn name(cluster: &ManagedCluster) -> &str {
    cluster.metadata.name.as_deref().unwrap_or_default()
}

/// One run of the scheduler.
struct Round<'a, H> {
    placement: &'a Placement,
    hub: &'a H,
    now: Timestamp,
    /// The clusters that the Placement has now.
    chosen: BTreeSet<&'a str>,
    wake: Option<Timestamp>,
}

impl<H> Round<'_, H> {
    /// Whether `end` is yet to come. If so, the scheduler runs again then.
    fn lasts(&mut self, end: Timestamp) -> bool {
        self.wake = self.wake.into_iter().chain((self.now < end).then_some(end)).min();
        self.now < end
    }
}

fn paginate(placement: &str, rules: &Rules, mut rest: Vec<Arc<ManagedCluster>>) -> Vec<Page> {
    rest.sort_by(|one, other| name(one).cmp(name(other)));
    let size = rules.group_size.of(rest.len()).max(1);
    let mut lots = Vec::new();
    for (group, selector) in &rules.groups {
        lots.push((&**group, rest.extract_if(.., |cluster| selector.matches(cluster)).collect()));
    }
    lots.push(("", rest));
    let groups =
        lots.iter().flat_map(|(name, lot)| lot.chunks(size).map(move |group| (*name, group)));
    let pages = groups.zip(0..).flat_map(|((name, group), index)| {
        group.chunks(PAGE_SIZE).map(move |page| (index, name, page))
    });
    let pages = Vec::from_iter(pages);
    if pages.is_empty() {
        return vec![Page::empty(placement)];
    }
    let page =
        |((index, group, clusters), number): ((u32, &str, &[Arc<ManagedCluster>]), usize)| Page {
            name: page_name(placement, number),
            group: (index, group.to_owned()),
            clusters: clusters.iter().map(|it| name(it).to_owned()).collect(),
        };
    pages.into_iter().zip(1..).map(page).collect()
}

fn page_name(placement: &str, number: usize) -> String {
    format!("{placement}-decision-{number}")
}
