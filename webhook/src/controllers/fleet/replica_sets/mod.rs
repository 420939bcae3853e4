//! Replica sets. One reconcile reads the caches, [plans](plan) as a pure function, reports, and then writes.

mod deletion;
mod history;
mod holding;
mod judge;
mod labels;
mod plan;
mod revision;
mod secrets;
mod selection;
mod status;
#[cfg(test)]
mod tests;
mod works;
mod write;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::{BoxFuture, join3};
use futures::{FutureExt, StreamExt, stream};
use jiff::Timestamp;
use kube::ResourceExt;
use kubework_api::ManifestWork;
use kubework_api::cluster::ManagedCluster;
use kubework_api::fleet::names::{OWNER_SET_LABEL, SET_FINALIZER};
use kubework_api::fleet::report::Report;
use kubework_api::fleet::{ManifestWorkReplicaSet as Set, WorkRevision};
use kubework_api::names::REPLICA_SET_LABEL;
use kubework_manager::Metrics;
use kubework_manager::controller::{
    Action, Controller, Mirror, Priority, Queue, Reconciler, Store, is_conflict,
};
use serde_json::json;

use self::plan::{Memory, Observed, Plan};
use self::revision::Revision;
use self::selection::{Blocked, Selection, Settings};
use self::works::Works;
use super::requests::{path_of, status as api_status};
use super::{Controllers, Key, Listener, Shared, sleep_until, watcher};

/// A page of large works or sets is held in memory whole.
const PAGE_SIZE: u32 = 20;
const CONCURRENT_WRITES: usize = 8;
/// The set is read again after so many writes, so that a pause or a failure takes effect soon.
const WRITES_PER_RECONCILE: usize = 128;
/// Each write of a status sends the whole set to its watchers, so mere progress is told no more often than this.
const STATUS_INTERVAL: Duration = Duration::from_secs(1);
/// How soon to look again when the hub has something newer than a cache.
const CACHE_LAG: Duration = Duration::from_millis(500);

struct ReplicaSets {
    shared: Arc<Shared>,
    /// Indexed by the [`Key`] of each of their Placements.
    sets: Store<Set>,
    works: Mirror<Works>,
    /// Indexed by the [`Key`] of their set.
    revisions: Store<history::Entry>,
    queue: Arc<Queue<Key>>,
}

/// What is kept of a set between reconciles. Losing it costs requests and time, and nothing else.
#[derive(Default)]
struct State {
    uid: Option<String>,
    memory: Memory,
    revision: Option<Revision>,
    /// The generations of the set and its Placements for which the hub itself has confirmed the selection.
    confirmed: Vec<Option<i64>>,
    /// The works, by cluster and name, whose last write may or may not have arrived.
    unsure: BTreeSet<(String, String)>,
    reported_at: Option<Timestamp>,
    /// Why the last reconcile failed.
    trouble: Option<String>,
}

pub(super) fn add(shared: &Arc<Shared>, metrics: &Metrics, controllers: &mut Controllers) {
    let (hub, queue) = (&shared.hub, Arc::<Queue<_>>::default());
    let placements = |set: &Set| {
        let namespace = set.namespace().unwrap_or_default();
        set.spec
            .placement_refs
            .iter()
            .map(|it| Key::new(&namespace, &it.name).to_string())
            .collect()
    };
    let works = watcher::<ManifestWork>(hub).labels(REPLICA_SET_LABEL).page_size(PAGE_SIZE);
    let revisions =
        watcher::<WorkRevision>(hub).labels(OWNER_SET_LABEL).page_size(PAGE_SIZE).optional();
    let sets = ReplicaSets {
        sets: Store::indexed(watcher::<Set>(hub).page_size(PAGE_SIZE), placements),
        works: Mirror::new(works, Works::new(Arc::clone(&queue))),
        revisions: Store::indexed(revisions, |it: &history::Entry| {
            Vec::from_iter(it.set().map(|key| key.to_string()))
        }),
        shared: Arc::clone(shared),
        queue: Arc::clone(&queue),
    };
    controllers.add(Arc::new(sets), Controller::new(queue, metrics, "replica_set_").workers(4));
}

impl Listener for ReplicaSets {
    fn follow(&self) -> BoxFuture<'_, ()> {
        let enqueue = |key: Option<Key>| {
            key.into_iter().for_each(|key| self.queue.add(key, Priority::Urgent))
        };
        let sets =
            self.sets.follow(|| self.listed(), move |old, new| enqueue(new.or(old).map(Key::of)));
        let revisions = self
            .revisions
            .follow(|| self.listed(), move |old, _| enqueue(old.and_then(history::Entry::set)));
        join3(sets, revisions, self.works.follow(|| self.listed())).map(drop).boxed()
    }

    fn listed(&self) {
        self.sets.all().iter().for_each(|set| self.queue.add(Key::of(&**set), Priority::Urgent));
    }

    /// Any field can be a value in a template.
    fn cluster_changed(&self, old: Option<&ManagedCluster>, new: Option<&ManagedCluster>) {
        let name = new.or(old).map(ResourceExt::name_any).unwrap_or_default();
        let pages = self.shared.pages.all();
        let selecting = pages.iter().filter(|page| page.clusters().any(|it| it == name));
        selecting
            .filter_map(|page| Key::of_placement(page))
            .for_each(|key| self.placement_changed(key));
        self.works.index().enqueue_sets_on(&name);
    }

    fn placement_changed(&self, placement: Key) {
        self.sets
            .by_index(&placement.to_string())
            .iter()
            .for_each(|set| self.queue.add(Key::of(&**set), Priority::Urgent));
    }
}

impl Reconciler for ReplicaSets {
    type Key = Key;
    type State = State;

    async fn reconcile(&self, key: &Key, state: &mut State) -> Result<Action> {
        // The works of a set that has gone without its finalizer are nobody's, and stay.
        let Some(set) = self.sets.get(&key.namespace, &key.name) else {
            return Ok(Action::await_change());
        };
        if state.uid != set.metadata.uid {
            let memory = Memory::resumed(Report::of(&set).unwrap_or_default());
            *state = State { uid: set.uid(), memory, ..State::default() };
        }
        let is_current = self.sets.is_current() && self.works.current_since().is_some();
        if is_current && set.metadata.deletion_timestamp.is_some() {
            return self.finalize(&set).await;
        } else if !(is_current && self.revisions.is_current() && self.shared.knows_placements()) {
            state.memory.removals.forget_unselected();
            return Ok(sleep_until(None));
        }
        let outcome = self.attend(&set, state).await;
        let trouble = outcome
            .as_ref()
            .err()
            .filter(|error| !is_conflict(error))
            .map(|error| format!("{error:#}"));
        let has_passed = std::mem::replace(&mut state.trouble, trouble).is_some();
        outcome.map(|wake| sleep_until(if has_passed { Some(Timestamp::now()) } else { wake }))
    }
}

impl ReplicaSets {
    /// Says when to look again.
    async fn attend(&self, set: &Set, state: &mut State) -> Result<Option<Timestamp>> {
        self.read_unsure(set, &mut state.unsure).await?;
        // `kubectl replace` drops it.
        if !self.works.index().of_set(&Key::of(set)).is_empty() {
            self.hold(set).await?;
        }
        let prepared = match Settings::of(set) {
            Ok(settings) => self.prepare(set, &settings, state).await.and_then(|()| {
                let selection =
                    Selection::of(set, &settings, |name| self.cached_placement(set, name))?;
                Ok((settings, selection))
            }),
            Err(blocked) => Err(blocked),
        };
        let (Ok((settings, selection)), Some(revision)) = (&prepared, &mut state.revision) else {
            let blocked = prepared.err().context("the template was not read")?;
            state.memory.removals.forget_unselected();
            let new = status::blocked(set, &blocked, &state.memory);
            let wake = self.report(set, new, &mut state.reported_at).await?;
            return if let Blocked::Unreadable(why) = blocked {
                Err(anyhow::Error::msg(why))
            } else {
                Ok(wake)
            };
        };
        let (works, now) = (self.works.index().of_set(&Key::of(set)), Timestamp::now());
        let cluster = |name: &str| self.shared.clusters.get("", name);
        let observed = Observed { set, settings, selection, works: &works, cluster: &cluster, now };
        let plan = plan::plan(&observed, revision, &mut state.memory);
        let new =
            status::of(&observed, &revision.name, &plan, &state.memory, state.trouble.as_deref());
        let report_at = self.report(set, new, &mut state.reported_at).await?;

        self.record(set, revision, &works).await?;
        if plan.steps.is_empty() && plan.removal.due.is_empty() {
            return Ok(plan.wake.into_iter().chain(report_at).min());
        }
        // A new template and its new Placement come by two watches, and either may be late.
        let generations =
            Vec::from_iter([set.metadata.generation].into_iter().chain(selection.generations()));
        if state.confirmed != generations || !plan.removal.due.is_empty() {
            if !self.hub_agrees(set, settings, selection, &plan.removal.due).await? {
                return Ok(Some(now + CACHE_LAG));
            }
            state.confirmed = generations;
        }
        self.hold(set).await?;
        self.execute(set, plan, state).await?;
        Ok(Some(now))
    }

    /// Sets the finalizer.
    async fn hold(&self, set: &Set) -> Result<()> {
        let Key { namespace, name } = Key::of(set);
        let latest = self
            .sets
            .get(&namespace, &name)
            .filter(|it| it.uid() == set.uid())
            .context("the set has gone")?;
        if latest.finalizers().iter().any(|it| it == SET_FINALIZER) {
            return Ok(());
        }
        let mut finalizers = latest.finalizers().to_vec();
        finalizers.push(SET_FINALIZER.to_owned());
        let patch = json!({"metadata": {"resourceVersion": latest.resource_version(), "finalizers": finalizers}});
        let held = async {
            self.shared.hub.patch(path_of(set), &patch).await?.context("the set has gone").map(Some)
        };
        self.sets.request(&namespace, &name, held).await
    }

    async fn execute(&self, set: &Set, plan: Plan, state: &mut State) -> Result<()> {
        let revision = state.revision.as_ref().context("the template was not read")?;
        let data = if plan.steps.iter().any(plan::Step::writes_spec) {
            self.data_of(set, revision).await?
        } else {
            Vec::new()
        };
        let writer = write::Writer { sets: self, set, revision, data };
        let steps = Vec::from_iter(
            plan.steps
                .iter()
                .take(WRITES_PER_RECONCILE)
                .map(|step| writer.take(step).map(move |it| (step, it)).boxed()),
        );
        let outcomes: Vec<_> =
            stream::iter(steps).buffer_unordered(CONCURRENT_WRITES).collect().await;
        let mut errors = Vec::new();
        for (step, outcome) in outcomes {
            let Err(error) = outcome else {
                state.memory.took(step, Timestamp::now());
                continue;
            };
            state.unsure.extend(step.work_names().map(|name| (step.cluster.clone(), name)));
            match refusal(&error).filter(|_| step.writes_spec()) {
                Some(why) => state.memory.refuse(step, why, Timestamp::now()),
                None => {
                    errors.push(error.context(format!("cannot write the work of {}", step.cluster)))
                }
            }
        }
        self.remove(set, &plan.removal, &mut state.memory.removals).await?;
        errors.into_iter().min_by_key(is_conflict).map_or(Ok(()), Err)
    }

    /// Writes the status if it is new. If that is put off, it says until when.
    async fn report(
        &self,
        set: &Set,
        new: status::Status,
        last: &mut Option<Timestamp>,
    ) -> Result<Option<Timestamp>> {
        let (now, due) = (Timestamp::now(), last.map(|at| at + STATUS_INTERVAL));
        if set.status.as_ref() == Some(&new) {
            return Ok(None);
        } else if due.is_some_and(|due| now < due) && status::is_mere_progress(set, &new) {
            return Ok(due);
        }
        let (Key { namespace, name }, mut patch) = (Key::of(set), json!(new));
        patch["placementSummary"] = json!(new.placement_summary);
        self.sets
            .request(&namespace, &name, self.shared.hub.patch_status(set, patch))
            .await
            .context("cannot write the set's status")?;
        *last = Some(now);
        Ok(None)
    }
}

/// Why one cluster's work cannot be written, if the cause is no passing one.
fn refusal(error: &anyhow::Error) -> Option<String> {
    if let Some(write::Refused(why)) = error.downcast_ref() {
        return Some(why.clone());
    }
    let status = api_status(error)?;
    match status.code {
        409 if status.reason == "AlreadyExists" => {
            Some(format!("{}, and is not the set's", status.message))
        }
        400 | 403 | 404 | 413 | 422 => {
            Some(format!("the hub refuses its work: {}", status.message))
        }
        _ => None,
    }
}
