//! Carrying out the manager's half of one add-on.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures::{FutureExt, StreamExt, stream};
use jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, ResourceExt};
use kubework_api::Condition;
use kubework_api::addon::{
    AddOnConfig, ClusterManagementAddOn, ManagedClusterAddOn, TemplatedAddOn, names,
};
use kubework_api::cluster::ManagedCluster;
use kubework_api::conditions::{self, STALLED};
use kubework_manager::controller::Action;
use kubework_rules::rollout::removal::{self, Guard};
use serde_json::json;
use tokio::time::Instant;

use super::hub::{CACHE_LAG, Hub, RESYNC, is_leaving};
use super::{placements, revisions, write};
use crate::config;
use crate::rollout::{self, Local, Membership, Observed, Plan, Selection};

const CONCURRENT_WRITES: usize = 8;
/// Placements are read within this time after a start, and until then their absence is no news.
const FIRST_READ: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Memory {
    uid: Option<String>,
    guard: Guard,
    /// The hash of the revision that is known to be the newest in the history.
    recorded: String,
    unread_since: Option<Instant>,
}

/// With no annotation an add-on is for any manager, and a hub may have none. Until one sets `Configured`, the
/// add-on's own process chooses its configs, which without placements gives what a manager would.
fn stands_in(hub: &Hub, hub_wide: &ClusterManagementAddOn) -> bool {
    let name = hub_wide.name_any();
    !hub_wide.annotations().contains_key(names::LIFECYCLE)
        && !hub_wide.has_placements()
        && hub.definition(&name).is_some()
        && hub.addons.by_index(&name).iter().all(|it| it.condition(names::CONFIGURED).is_none())
}

pub(super) async fn reconcile(hub: &Hub, name: &str, memory: &mut Memory) -> Result<Action> {
    let template = hub.template_in_force(name);
    let hub_wide = hub.hub_wide.get("", name).filter(|it| !is_leaving(&**it));
    let Some(hub_wide) = hub_wide.filter(|it| hub.manages(it) || stands_in(hub, it)) else {
        return Ok(Action::await_change());
    };
    let last_report = rollout::last_report(&hub_wide).unwrap_or_default();
    let reported = last_report.unselected;
    if memory.uid != hub_wide.metadata.uid {
        let guard = Guard::resumed(last_report);
        *memory = Memory { uid: hub_wide.uid(), guard, ..Memory::default() };
    }
    if !hub_wide.has_placements() || hub.placements.are_known() {
        memory.unread_since = None;
    } else if memory.unread_since.get_or_insert_with(Instant::now).elapsed() < FIRST_READ {
        memory.guard.forget_unselected();
        return Ok(Action::requeue(FIRST_READ));
    }
    let revision = template.as_deref().map(|it| hub.revisions.present(it));
    if let Some((template, revision)) = template.as_deref().zip(revision.as_deref())
        && memory.recorded != revision.hash()
    {
        revisions::record(hub, template, revision).await?;
        revision.hash().clone_into(&mut memory.recorded);
    }

    let selection = Selection::of(&hub_wide, |stated| hub.placements.cached(stated));
    let mut plan = observe_and_plan(hub, &hub_wide, &selection, memory);
    // A template that is being deleted can still mend its hooks, and installs nothing more.
    let template = match template {
        Some(template) if is_leaving(&*template) => {
            plan.membership = Membership::default();
            None
        }
        standing => standing,
    };
    let Membership { create, update, delete, .. } = &plan.membership;
    let is_idle =
        create.is_empty() && update.is_empty() && delete.is_empty() && plan.statuses.is_empty();
    // It may have been paused, or deleted so as to orphan its installations.
    if !is_idle && !write::is_current(&Api::all(hub.client.clone()), &*hub_wide).await? {
        return Ok(Action::requeue(CACHE_LAG));
    }
    let reports_first = memory.guard.unselected() != reported;
    if reports_first {
        report(hub, &hub_wide, &plan).await?;
    }
    let changed =
        change_membership(hub, &hub_wide, &selection, &plan.membership, &mut memory.guard).await;
    let written = write_statuses(hub, &plan).await;
    if !reports_first {
        report(hub, &hub_wide, &plan).await?;
    }
    if let Some(template) = &template {
        report_on_template(hub, template, &plan.readiness).await?;
    }
    changed.and(written)?;
    let left = |at| Timestamp::now().duration_until(at).try_into().unwrap_or_default();
    Ok(Action::requeue(plan.wake.map_or(RESYNC, left).min(RESYNC)))
}

async fn report(hub: &Hub, hub_wide: &ClusterManagementAddOn, plan: &Plan) -> Result<()> {
    let (old, new) = (json!(hub_wide.status.clone().unwrap_or_default()), json!(plan.hub_wide));
    if old == new {
        return Ok(());
    }
    let api = Api::all(hub.client.clone());
    let reported = write::patch_status(&api, hub_wide, old, new);
    hub.hub_wide.request("", &hub_wide.name_any(), reported.map(as_answer)).await
}

fn observe_and_plan(
    hub: &Hub,
    hub_wide: &ClusterManagementAddOn,
    selection: &Selection,
    memory: &mut Memory,
) -> Plan {
    let name = hub_wide.name_any();
    let (definition, hashes) = (hub.definition(&name), RefCell::new(HashMap::new()));
    // One hash for each config, though it changes meanwhile; and of a template, the one that is recorded.
    let hash = |it: &AddOnConfig| match it.type_ == config::template_type() {
        true => memory.recorded.clone(),
        false => hashes.borrow_mut().entry(config::key(it)).or_insert_with(|| hub.hash(it)).clone(),
    };
    let addons =
        hub.addons.by_index(&name).into_iter().map(|it| (it.namespace().unwrap_or_default(), it));
    let observed = Observed {
        hub_wide,
        selection,
        addons: &addons.collect(),
        clusters: &BTreeMap::from_iter(
            hub.clusters.all().into_iter().map(|it| (it.name_any(), it)),
        ),
        works: &|cluster| hub.works_of(&name, cluster),
        local: definition.as_deref().map(|definition| Local { definition, hash: &hash }),
        is_stand_in: !hub.manages(hub_wide),
        now: Timestamp::now(),
    };
    rollout::plan(&observed, &mut memory.guard)
}

/// A write's outcome as a store takes it in, so that the next plan starts from it.
fn as_answer(written: Result<impl serde::Serialize>) -> Result<Option<Bytes>> {
    Ok(Some(serde_json::to_vec(&written?)?.into()))
}

fn api_for(hub: &Hub, addon: &ManagedClusterAddOn) -> Api<ManagedClusterAddOn> {
    Api::namespaced(hub.client.clone(), &addon.namespace().unwrap_or_default())
}

async fn take_in(
    hub: &Hub,
    addon: &ManagedClusterAddOn,
    written: impl Future<Output = Result<ManagedClusterAddOn>>,
) -> Result<()> {
    let cluster = addon.namespace().unwrap_or_default();
    let outcome = hub.addons.request(&cluster, &addon.name_any(), written.map(as_answer)).await;
    outcome.with_context(|| format!("on {cluster}"))
}

/// One cluster's failure spares the others. One that has changed meanwhile is due again for that.
async fn all(writes: Vec<impl Future<Output = Result<()>>>) -> Result<()> {
    let outcomes: Vec<_> = stream::iter(writes).buffer_unordered(CONCURRENT_WRITES).collect().await;
    outcomes
        .into_iter()
        .filter_map(Result::err)
        .find(|it| !write::is_outdated(it))
        .map_or(Ok(()), Err)
}

async fn change_membership(
    hub: &Hub,
    hub_wide: &ClusterManagementAddOn,
    selection: &Selection,
    plan: &Membership,
    guard: &mut Guard,
) -> Result<()> {
    if !plan.removal.due.is_empty() && !hub_agrees(hub, hub_wide, selection, plan).await? {
        anyhow::bail!("the Placements or the clusters have changed since they were read");
    }
    let create = async |addon| {
        let api = api_for(hub, addon);
        let created =
            async { api.create(&PostParams::default(), addon).await.context("cannot install it") };
        take_in(hub, addon, created).await
    };
    let created = all(plan.create.iter().map(|it| create(it).boxed()).collect()).await;
    let updates = plan.update.iter().map(|(old, new)| {
        async move {
            let fields = |it: &ManagedClusterAddOn| json!({"annotations": it.annotations(), "ownerReferences": it.owner_references()});
            let (api, changes) = (api_for(hub, old), write::difference(&fields(old), fields(new)));
            take_in(hub, old, write::patch_metadata(&api, &**old, changes)).await
        }
        .boxed()
    });
    let updated = all(updates.collect()).await;
    for addon in &plan.delete {
        write::delete(&api_for(hub, addon), &**addon).await?;
        if !plan.removal.is_approved {
            guard.note_removal(Timestamp::now());
        }
        tracing::info!(
            addon = addon.name_any(),
            cluster = addon.namespace(),
            "removing, since it is no longer selected"
        );
    }
    created.and(updated)
}

/// Whether the API server itself has the selection and the leaving clusters as the caches do.
async fn hub_agrees(
    hub: &Hub,
    hub_wide: &ClusterManagementAddOn,
    selection: &Selection,
    plan: &Membership,
) -> Result<bool> {
    let mut live = Vec::new();
    for stated in hub_wide.placements()? {
        live.push(placements::live(&hub.client, &stated).await?);
    }
    let live = Selection::of(hub_wide, |_| live.remove(0));
    for leaver in &plan.removal.due {
        let cluster =
            Api::<ManagedCluster>::all(hub.client.clone()).get_opt(&leaver.cluster).await?;
        if cluster.is_some_and(|it| removal::is_offline(&it)) {
            return Ok(false);
        }
    }
    Ok(live.blocked.is_none() && live.seats == selection.seats)
}

async fn write_statuses(hub: &Hub, plan: &Plan) -> Result<()> {
    let writes = plan.statuses.iter().map(|(planned_on, status)| {
        async move {
            // A change of its metadata by this very plan must not cost it its turn.
            let stored =
                hub.addons.get(&planned_on.namespace().unwrap_or_default(), &planned_on.name_any());
            let is_same = |it: &ManagedClusterAddOn| {
                (&it.metadata.uid, &it.spec, &it.status)
                    == (&planned_on.metadata.uid, &planned_on.spec, &planned_on.status)
            };
            let addon = stored.as_deref().filter(|it| is_same(it)).unwrap_or(planned_on);
            let (api, old) = (api_for(hub, addon), json!(addon.status.clone().unwrap_or_default()));
            take_in(hub, addon, write::patch_status(&api, addon, old, json!(status))).await
        }
        .boxed()
    });
    all(writes.collect()).await
}

async fn report_on_template(
    hub: &Hub,
    template: &TemplatedAddOn,
    readiness: &[Condition],
) -> Result<()> {
    let old = template.status.clone().unwrap_or_default();
    let mut status = old.clone();
    status
        .conditions
        .retain(|it| it.type_ != STALLED || conditions::find(readiness, STALLED).is_some());
    for condition in readiness {
        let condition = condition.clone().for_generation(template.metadata.generation);
        conditions::set(&mut status.conditions, condition, Timestamp::now());
    }
    if status != old {
        write::patch_status(&Api::all(hub.client.clone()), template, json!(old), json!(status))
            .await?;
    }
    Ok(())
}
