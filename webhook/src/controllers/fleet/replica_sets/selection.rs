//! What a set's spec and Placements say, and whether that can be trusted yet.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::Result;
use futures::future::try_join_all;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use kubework_api::cluster::ManagedCluster;
use kubework_api::fleet::names::{MAX_LABEL_LENGTH, PLACEMENT_LABEL, set_label};
use kubework_api::fleet::options::{APPROVE_BEFORE, SetOptions};
use kubework_api::fleet::{Placement, PlacementDecision};
use kubework_api::names::is_dns_label;
use kubework_rules::admission::Path;
use kubework_rules::placement::{self, Page};
use kubework_rules::rollout::Strategy;
use kubework_rules::rollout::removal::{self, Leaver};

use super::{Key, ReplicaSets, Set};

/// More of a Placement's pages than this are listed.
const MOST_READ_BY_NAME: usize = 16;

/// Why a set makes, changes and removes no work.
#[derive(Debug, PartialEq)]
pub(super) enum Blocked {
    NameTooLong,
    Option(String),
    Strategy(String),
    NoPlacement(String),
    /// A Placement is misconfigured, or its pages are being written.
    Unsettled(String),
    /// A Secret with its manifests cannot be read.
    Unreadable(String),
}

/// A set's options, and the strategy of each of its references.
pub(super) struct Settings {
    pub options: SetOptions,
    pub strategies: Vec<Strategy>,
}

impl Settings {
    pub fn of(set: &Set) -> Result<Self, Blocked> {
        let Key { namespace, name } = Key::of(set);
        if set_label(&namespace, &name).len() > MAX_LABEL_LENGTH {
            return Err(Blocked::NameTooLong);
        }
        let strategies = set.spec.placement_refs.iter().enumerate().map(|(index, it)| {
            Strategy::read(
                &it.rollout_strategy,
                &Path::of(&["spec"]).item("placementRefs", index).key("rolloutStrategy"),
            )
        });
        Ok(Self {
            strategies: strategies
                .collect::<Result<_, _>>()
                .map_err(|error| Blocked::Strategy(error.to_string()))?,
            options: SetOptions::parse(set.annotations())
                .map_err(|error| Blocked::Option(error.to_string()))?,
        })
    }
}

/// A Placement and its pages.
pub(super) type Decided = Option<(Arc<Placement>, Vec<Page>)>;

/// The clusters of each of a set's references.
#[derive(Debug, PartialEq)]
pub(super) struct Selection(pub Vec<Selected>);

#[derive(Debug, PartialEq)]
pub(super) struct Selected {
    pub placement: String,
    pub generation: Option<i64>,
    /// Without the clusters of earlier references.
    pub pages: Vec<Page>,
    /// The position and the name of the first group of its spec that has no clusters.
    pub empty_group: Option<(usize, String)>,
}

impl Selection {
    pub fn of(
        set: &Set,
        settings: &Settings,
        mut read: impl FnMut(&str) -> Decided,
    ) -> Result<Self, Blocked> {
        let (mut all, mut seen, mut groups) = (Vec::new(), HashSet::new(), BTreeSet::new());
        for name in set.spec.placement_refs.iter().map(|it| &it.name) {
            let (placement, mut pages) =
                read(name).ok_or_else(|| Blocked::NoPlacement(name.clone()))?;
            placement::check_settled(&placement, &pages)
                .map_err(|why| Blocked::Unsettled(format!("the Placement {name} {why}")))?;
            let stated = placement
                .spec
                .decision_strategy
                .group_strategy
                .decision_groups
                .iter()
                .map(|it| &it.group_name);
            let empty_group = placement::first_empty_group(&placement, &pages);
            groups.extend(stated.chain(pages.iter().map(|page| &page.group.1)).cloned());
            pages.iter_mut().for_each(|page| {
                page.clusters.retain(|it| is_dns_label(it) && seen.insert(it.clone()))
            });
            all.push(Selected {
                placement: name.clone(),
                generation: placement.metadata.generation,
                empty_group,
                pages,
            });
        }
        // A gate with a misspelt name would let everything through.
        match settings.options.approve_before.difference(&groups).next() {
            Some(name) => Err(Blocked::Option(format!(
                "{APPROVE_BEFORE} names {name:?}, which is no group of the set's Placements"
            ))),
            None => Ok(Self(all)),
        }
    }

    pub fn clusters(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|it| &it.pages).flat_map(|page| &page.clusters).map(String::as_str)
    }

    pub fn generations(&self) -> impl Iterator<Item = Option<i64>> {
        self.0.iter().map(|it| it.generation)
    }
}

fn decided<'a>(
    placement: Arc<Placement>,
    pages: impl Iterator<Item = &'a PlacementDecision> + Clone,
) -> Decided {
    let pages = placement::pages_of(&placement, pages);
    Some((placement, pages))
}

impl ReplicaSets {
    pub(super) fn cached_placement(&self, set: &Set, name: &str) -> Decided {
        let namespace = set.metadata.namespace.as_deref()?;
        decided(
            self.shared.placements.get(namespace, name)?,
            self.shared.pages_of(namespace, name).iter().map(|it| &**it),
        )
    }

    /// A list by label has the hub read every page in the namespace, so one for each set would cost the
    /// square of their number. Only a list shows a page that is still being written, which a cluster
    /// that seems to leave may be moving to.
    async fn live_pages(
        &self,
        placement: &Placement,
        is_for_removal: bool,
    ) -> Result<Vec<PlacementDecision>> {
        let (hub, Key { namespace, name }) = (&self.shared.hub, Key::of(placement));
        let stated = placement::stated_groups(placement)
            .map(|groups| Vec::from_iter(groups.iter().flat_map(|it| &it.decisions)));
        let Some(stated) = stated.filter(|it| !is_for_removal && it.len() <= MOST_READ_BY_NAME)
        else {
            let own = ListParams::default().labels(&format!("{PLACEMENT_LABEL}={name}"));
            return Ok(Api::namespaced(hub.0.clone(), &namespace).list(&own).await?.items);
        };
        let reads = stated.into_iter().map(|page| hub.find(&namespace, page));
        Ok(try_join_all(reads).await?.into_iter().flatten().collect())
    }

    /// Whether the hub itself has the set, the selection and the leaving clusters as the caches do.
    pub(super) async fn hub_agrees(
        &self,
        set: &Set,
        settings: &Settings,
        selection: &Selection,
        leavers: &[Leaver],
    ) -> Result<bool> {
        let (hub, Key { namespace, name }) = (&self.shared.hub, Key::of(set));
        let mut live = Vec::new();
        for name in set.spec.placement_refs.iter().map(|it| &it.name) {
            let Some(placement) = hub.find::<Placement>(&namespace, name).await? else {
                return Ok(false);
            };
            let pages = self.live_pages(&placement, !leavers.is_empty()).await?;
            live.push(decided(placement.into(), pages.iter()));
        }
        let mut live = live.into_iter();
        if Selection::of(set, settings, |_| live.next().flatten()).ok().as_ref() != Some(selection)
        {
            return Ok(false);
        }
        for Leaver { cluster, .. } in leavers {
            if hub
                .find::<ManagedCluster>("", cluster)
                .await?
                .is_some_and(|it| removal::is_offline(&it))
            {
                return Ok(false);
            }
        }
        let live =
            Api::<Set>::namespaced(hub.0.clone(), &namespace).get_metadata(&name).await?.metadata;
        let stated =
            |it: &kube::api::ObjectMeta| (it.uid.clone(), it.generation, it.annotations.clone());
        Ok(stated(&live) == stated(&set.metadata))
    }
}
