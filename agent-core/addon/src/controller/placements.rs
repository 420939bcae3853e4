//! The hub's Placements. Few add-ons have any, so they are watched only once one does, and only then
//! does a manager need the right to.

use std::sync::Arc;

use anyhow::Result;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use kubework_api::addon::PlacementStrategy;
use kubework_api::fleet::names::PLACEMENT_LABEL;
use kubework_api::fleet::{Placement, PlacementDecision};
use kubework_manager::controller::{Collection, Store, Watcher};
use kubework_rules::placement::pages_of;
use tokio::sync::Notify;

use crate::health::Fault;
use crate::rollout::Decided;

pub(super) struct Placements {
    placements: Store<Placement>,
    /// Indexed by their Placement.
    pages: Store<PlacementDecision>,
    are_needed: Notify,
}

fn key(namespace: &str, name: &str) -> String {
    format!("{namespace}/{name}")
}

impl Placements {
    pub(super) fn new(client: &Client) -> Self {
        let watcher = |collection| Watcher::new(client.clone(), collection).optional();
        Self {
            placements: Store::new(watcher(Collection::all::<Placement>(&()))),
            pages: Store::indexed(watcher(Collection::all::<PlacementDecision>(&())), |page| {
                let name = page.labels().get(PLACEMENT_LABEL);
                Vec::from_iter(
                    name.zip(page.namespace()).map(|(name, namespace)| key(&namespace, name)),
                )
            }),
            are_needed: Notify::new(),
        }
    }

    /// Watches for ever, from the first call of [`Self::are_known`].
    pub(super) async fn follow(&self, changed: impl Fn()) {
        self.are_needed.notified().await;
        tokio::join!(
            self.placements.follow(&changed, |_, _| changed()),
            self.pages.follow(&changed, |_, _| changed()),
        );
    }

    pub(super) fn are_known(&self) -> bool {
        self.are_needed.notify_one();
        self.placements.is_current() && self.pages.is_current()
    }

    pub(super) fn cached(&self, stated: &PlacementStrategy) -> Decided {
        if !self.are_known() {
            let why = "Placements cannot be read; the add-on's manager must be able to get, list and watch placements and placementdecisions";
            return Err(Fault { why: why.into(), is_lasting: false });
        } else if self.placements.is_absent() {
            return Err(Fault::lasting(
                "the hub has no Placements; set placement.enabled in the work-hub chart",
            ));
        }
        let pages = self.pages.by_index(&key(&stated.namespace, &stated.name));
        decided(
            stated,
            self.placements.get(&stated.namespace, &stated.name),
            pages.iter().map(|it| &**it),
        )
    }
}

/// What the API server itself has.
pub(super) async fn live(client: &Client, stated: &PlacementStrategy) -> Result<Decided> {
    let PlacementStrategy { namespace, name, .. } = stated;
    let placement = Api::<Placement>::namespaced(client.clone(), namespace).get_opt(name).await?;
    let own = ListParams::default().labels(&format!("{PLACEMENT_LABEL}={name}"));
    let pages = Api::<PlacementDecision>::namespaced(client.clone(), namespace).list(&own).await?;
    Ok(decided(stated, placement.map(Arc::new), pages.items.iter()))
}

fn decided<'a>(
    stated: &PlacementStrategy,
    placement: Option<Arc<Placement>>,
    pages: impl Iterator<Item = &'a PlacementDecision> + Clone,
) -> Decided {
    let missing = || {
        Fault::lasting(format!("there is no Placement {}", key(&stated.namespace, &stated.name)))
    };
    let placement = placement.ok_or_else(missing)?;
    let pages = pages_of(&placement, pages);
    Ok((placement, pages))
}
