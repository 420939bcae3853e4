//! Writing what the [scheduler](placement) decides.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;
use kube::ResourceExt;
use kubework_api::cluster::ManagedCluster;
use kubework_api::conditions;
use kubework_api::fleet::names::{GROUP_INDEX_LABEL, GROUP_NAME_LABEL, PLACEMENT_LABEL};
use kubework_api::fleet::{
    AddOnPlacementScore, ManagedClusterSet, ManagedClusterSetBinding, Placement, PlacementDecision,
};
use kubework_manager::Metrics;
use kubework_manager::controller::{Action, Controller, Priority, Queue, Reconciler, Store};
use kubework_rules::placement::{self, Page, Schedule};
use serde_json::json;

use super::cluster_sets::ClusterSets;
use super::requests::{object, owners, path, path_of};
use super::{Controllers, Key, Listener, Shared, sleep_until, watcher};

/// Steady makes a first choice last, so it waits for what was written along with the Placement, and comes by other watches.
const BEFORE_FIRST_RANKING: Duration = Duration::from_secs(1);

struct Scheduler {
    shared: Arc<Shared>,
    sets: Arc<ClusterSets>,
    /// Indexed by namespace.
    scores: Store<AddOnPlacementScore>,
    queue: Arc<Queue<Key>>,
}

pub(super) fn add(
    shared: &Arc<Shared>,
    sets: Arc<ClusterSets>,
    metrics: &Metrics,
    controllers: &mut Controllers,
) {
    let queue = Arc::<Queue<_>>::default();
    let scores = Store::indexed(
        watcher::<AddOnPlacementScore>(&shared.hub).optional(),
        |it: &AddOnPlacementScore| Vec::from_iter(it.namespace()),
    );
    let scheduler =
        Arc::new(Scheduler { shared: Arc::clone(shared), sets, scores, queue: Arc::clone(&queue) });
    let weak = Arc::downgrade(&scheduler);
    scheduler
        .sets
        .on_change
        .get_or_init(|| Box::new(move || weak.upgrade().iter().for_each(|it| it.listed())));
    controllers.add(scheduler, Controller::new(queue, metrics, "placement_").workers(4));
}

impl placement::Hub for Scheduler {
    fn clusters(&self) -> Vec<Arc<ManagedCluster>> {
        self.shared.clusters.all()
    }

    fn cluster_set(&self, name: &str) -> Option<Arc<ManagedClusterSet>> {
        self.sets.sets.get("", name)
    }

    fn bindings(&self, namespace: &str) -> Vec<Arc<ManagedClusterSetBinding>> {
        self.sets.bindings.by_index(namespace)
    }

    fn pages(&self) -> Vec<Arc<PlacementDecision>> {
        self.shared.pages.all()
    }

    fn scores(&self, cluster: &str) -> Vec<Arc<AddOnPlacementScore>> {
        self.scores.by_index(cluster)
    }
}

impl Listener for Scheduler {
    fn follow(&self) -> BoxFuture<'_, ()> {
        self.scores.follow(|| self.listed(), |_, _| self.enqueue(reads_status)).boxed()
    }

    fn listed(&self) {
        self.enqueue(|_| true);
    }

    fn cluster_changed(&self, old: Option<&ManagedCluster>, new: Option<&ManagedCluster>) {
        let matters_to_all = old.zip(new).is_none_or(|(old, new)| {
            (old.labels(), &old.spec, &old.metadata.deletion_timestamp)
                != (new.labels(), &new.spec, &new.metadata.deletion_timestamp)
                || old.claims().ne(new.claims())
        });
        self.enqueue(|placement| matters_to_all || reads_status(placement));
    }

    fn placement_changed(&self, placement: Key) {
        self.queue.add(placement, Priority::Urgent);
    }
}

/// Whether scores, or any field of a cluster, can change its decisions.
fn reads_status(Placement { spec, .. }: &Placement) -> bool {
    spec.number_of_clusters.is_some()
        || spec
            .predicates
            .iter()
            .any(|it| !it.required_cluster_selector.cel_selector.cel_expressions.is_empty())
}

impl Reconciler for Scheduler {
    type Key = Key;
    /// When its first ranking is due.
    type State = Option<Timestamp>;

    async fn reconcile(&self, key: &Key, first_ranking: &mut Self::State) -> Result<Action> {
        let shared = &*self.shared;
        let is_current = shared.knows_placements()
            && !shared.clusters.is_absent()
            && self.sets.is_current()
            && self.scores.is_current();
        let is_ours = |it: &Arc<Placement>| {
            it.metadata.deletion_timestamp.is_none() && placement::is_scheduled(it)
        };
        let Some(placement) =
            shared.placements.get(&key.namespace, &key.name).filter(|it| is_current && is_ours(it))
        else {
            return Ok(Action::await_change());
        };
        let stored = shared.pages_of(&key.namespace, &key.name);
        if stored.is_empty() && placement.spec.number_of_clusters.is_some() {
            let due = *first_ranking.get_or_insert(Timestamp::now() + BEFORE_FIRST_RANKING);
            if Timestamp::now() < due {
                return Ok(sleep_until(Some(due)));
            }
        }
        let existing = Page::all_of(stored.iter().map(|it| &**it));
        let schedule = placement::schedule(&placement, &existing, self, Timestamp::now());
        // Those of an earlier Placement of this name are about to be collected.
        let is_owned = |page: &Page| {
            stored.iter().any(|it| it.name_any() == page.name && is_owned_by(it, &placement))
        };
        let unowned = schedule
            .pages
            .iter()
            .filter(|page| existing.contains(page) && !is_owned(page))
            .cloned();
        for page in
            unowned.chain(placement::page_writes(&existing, &schedule.pages)).collect::<Vec<_>>()
        {
            self.write(&placement, &page)
                .await
                .with_context(|| format!("cannot write {}", page.name))?;
        }
        for surplus in
            stored.iter().filter(|it| schedule.pages.iter().all(|page| page.name != it.name_any()))
        {
            let seen = json!({"uid": surplus.uid()});
            shared
                .pages
                .request(
                    &key.namespace,
                    &surplus.name_any(),
                    shared.hub.delete(path_of(&**surplus), seen),
                )
                .await?;
        }
        self.report(&placement, &schedule).await?;
        Ok(schedule.wake.map_or(Action::await_change(), |wake| sleep_until(Some(wake))))
    }

    /// Balance must count what the Placement before has just chosen.
    fn locks(&self, key: &Key) -> Vec<String> {
        let placement = self.shared.placements.get(&key.namespace, &key.name);
        Vec::from_iter(
            placement.and_then(|it| it.spec.number_of_clusters).map(|_| "ranking".to_owned()),
        )
    }
}

fn is_owned_by(page: &PlacementDecision, placement: &Placement) -> bool {
    page.owner_references().iter().any(|owner| Some(&owner.uid) == placement.metadata.uid.as_ref())
}

impl Scheduler {
    fn enqueue(&self, is_due: impl Fn(&Placement) -> bool) {
        let all = self.shared.placements.all();
        all.iter()
            .filter(|it| is_due(it))
            .for_each(|it| self.queue.add(Key::of(&**it), Priority::Urgent));
    }

    async fn write(&self, placement: &Placement, page: &Page) -> Result<()> {
        let (Shared { hub, pages, .. }, Key { namespace, name }) =
            (&*self.shared, Key::of(placement));
        let (old, path) =
            (pages.get(&namespace, &page.name), path::<PlacementDecision>(&namespace, &page.name));
        let is_marked = |old: &Arc<PlacementDecision>| {
            old.decision_group() == (page.group.0, &page.group.1)
                && old.labels().get(PLACEMENT_LABEL) == Some(&name)
                && is_owned_by(old, placement)
        };
        if !old.as_ref().is_some_and(is_marked) {
            let mut new = object::<PlacementDecision>(&namespace, &page.name);
            new["metadata"]["labels"] = json!({PLACEMENT_LABEL: name, GROUP_INDEX_LABEL: page.group.0.to_string(), GROUP_NAME_LABEL: page.group.1});
            new["metadata"]["ownerReferences"] = owners(placement);
            let request = if old.is_some() {
                hub.patch(path.clone(), &new).boxed()
            } else {
                hub.create(&new).boxed()
            };
            pages.request(&namespace, &page.name, request).await?;
        }
        if old.iter().flat_map(|it| it.clusters()).ne(page.clusters.iter().map(String::as_str)) {
            let decisions = Vec::from_iter(
                page.clusters.iter().map(|it| json!({"clusterName": it, "reason": ""})),
            );
            pages
                .request(
                    &namespace,
                    &page.name,
                    hub.patch(path + "/status", &json!({"status": {"decisions": decisions}})),
                )
                .await?;
        }
        Ok(())
    }

    async fn report(&self, placement: &Placement, schedule: &Schedule) -> Result<()> {
        let mut status = placement.status.clone().unwrap_or_default();
        status.decision_groups = placement::groups_of(&schedule.pages);
        status.number_of_selected_clusters =
            Some(status.decision_groups.iter().map(|it| it.cluster_count).sum());
        for condition in schedule.conditions.clone() {
            conditions::set(
                &mut status.conditions,
                condition.for_generation(placement.metadata.generation),
                Timestamp::now(),
            );
        }
        if placement.status.as_ref() == Some(&status) {
            return Ok(());
        }
        let (Key { namespace, name }, mut patch) = (Key::of(placement), json!(status));
        patch["decisionGroups"] = json!(status.decision_groups);
        self.shared
            .placements
            .request(&namespace, &name, self.shared.hub.patch_status(placement, patch))
            .await
    }
}
