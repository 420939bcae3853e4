//! Whether a cluster has an add-on at all: installing it, removing it, and cleaning up after it.

use anyhow::{Context, Result, ensure};
use kube::api::PostParams;
use kube::{Api, Resource, ResourceExt};
use kubework_api::addon::{
    ClusterManagementAddOn, ManagedClusterAddOn, ManagedClusterAddOnSpec, TemplatedAddOn, names,
};
use kubework_api::cluster::ManagedCluster;

use super::deploy::Installation;
use super::hub::{Hub, is_leaving, is_orphaning, is_owned_by};
use super::key::Key;
use super::{register, write};
use crate::Install;
use crate::install::{self, Intent};
use crate::rollout::is_of_another;
use crate::works::{Existing, Place};

pub(super) async fn reconcile(hub: &Hub, name: &str, cluster_name: &str) -> Result<()> {
    let Some(definition) = hub.definition_on(name, cluster_name) else {
        return register::revoke_abandoned(hub, name, cluster_name).await;
    };
    let api = Api::namespaced(hub.client.clone(), cluster_name);
    let (cluster, hub_wide) = (hub.clusters.get("", cluster_name), hub.hub_wide.get("", name));
    let retired = hub.template_in_force(name).filter(|template| is_leaving(&**template));
    let clusters = Api::<ManagedCluster>::all(hub.client.clone());
    let heeds_strategy = hub_wide.as_deref().is_none_or(install::heeds_own_strategy);
    // The cache's word counts only if the API server agrees.
    let intends = async |intent, is_placed: bool| {
        let agrees = |cluster: Option<&ManagedCluster>| match is_placed || !heeds_strategy {
            true => Install::Manual.intent(name, cluster) == intent,
            false => definition.intent(cluster) == intent,
        };
        anyhow::Ok(
            agrees(cluster.as_deref()) && agrees(clusters.get_opt(cluster_name).await?.as_ref()),
        )
    };

    let Some(addon) = hub.addons.get(cluster_name, name) else {
        hub.grants.lock().remove(&Key::installation(name, cluster_name));
        clean_up(hub, &api, name, cluster_name).await?;
        if let Some(hub_wide) = hub_wide.filter(|hub_wide| !is_leaving(&**hub_wide))
            && retired.is_none()
            && intends(Intent::Present, false).await?
            && still_stands(hub, &hub_wide).await?
        {
            install(&api, &hub_wide).await?;
        }
        return Ok(());
    };
    if cluster.is_none() {
        let is_gone = write::is_absent(&clusters, cluster_name).await?;
        ensure!(is_gone, "the ManagedCluster {cluster_name} has not been read yet");
    }
    // One that was made again has none of the defaults that this installation is leaving with.
    let hub_wide = hub_wide.filter(|hub_wide| !is_of_another(&addon, hub_wide));
    if !is_leaving(&*addon) {
        let is_unwanted = match &retired {
            Some(template) => !is_orphaned(hub, template).await?,
            None => {
                let is_placed = addon.annotations().contains_key(names::PLACED_BY);
                addon.annotations().contains_key(names::AUTOMATIC)
                    && intends(Intent::Absent, is_placed).await?
            }
        };
        if is_unwanted {
            tracing::info!(addon = name, cluster = cluster_name, "removing");
            return write::delete(&api, &*addon).await;
        }
        // Without its defaults it would render differently, just before the collector deletes it.
        if hub_wide.is_none() {
            return Ok(());
        }
    }
    Installation { hub, api, definition, cluster, hub_wide, addon }.reconcile().await
}

/// Whether a template was deleted with `--cascade=orphan`. Once the collector is done, the only sign
/// is a ClusterManagementAddOn that it no longer owns, which the cache may not show yet.
pub(super) async fn is_orphaned(hub: &Hub, template: &TemplatedAddOn) -> Result<bool> {
    let api = Api::<ClusterManagementAddOn>::all(hub.client.clone());
    Ok(is_orphaning(template)
        || api
            .get_metadata_opt(&template.name_any())
            .await?
            .is_some_and(|hub_wide| !is_owned_by(&hub_wide, template)))
}

async fn still_stands(hub: &Hub, hub_wide: &ClusterManagementAddOn) -> Result<bool> {
    let api = Api::<ClusterManagementAddOn>::all(hub.client.clone());
    let current = write::current_metadata(&api, &hub_wide.name_any()).await?;
    Ok(current.is_some_and(|current| {
        current.uid == hub_wide.uid() && current.deletion_timestamp.is_none()
    }))
}

async fn install(api: &Api<ManagedClusterAddOn>, hub_wide: &ClusterManagementAddOn) -> Result<()> {
    let mut addon =
        ManagedClusterAddOn::new(&hub_wide.name_any(), ManagedClusterAddOnSpec::default());
    addon.annotations_mut().insert(names::AUTOMATIC.into(), "true".into());
    addon.owner_references_mut().extend(hub_wide.controller_owner_ref(&()));
    let addon = api
        .create(&PostParams::default(), &addon)
        .await
        .context("cannot create the ManagedClusterAddOn")?;
    tracing::info!(addon = addon.name_any(), cluster = addon.namespace(), "installing");
    Ok(())
}

/// Deletes the works of a ManagedClusterAddOn that is gone, without waiting for the collector.
async fn clean_up(
    hub: &Hub,
    api: &Api<ManagedClusterAddOn>,
    name: &str,
    cluster: &str,
) -> Result<()> {
    let mut left = hub.works_of(name, cluster);
    left.retain(is_left_over);
    if left.is_empty() || !write::is_absent(api, name).await? {
        return Ok(());
    }
    for old in left {
        write::delete(&Api::namespaced(hub.client.clone(), old.namespace()), &*old.work).await?;
    }
    Ok(())
}

/// A work that lost its owner to `kubectl delete --cascade=orphan` is meant to stay.
pub(super) fn is_left_over(old: &Existing) -> bool {
    !old.is_leaving()
        && !old.work.annotations().contains_key(names::ORPHANED_WORK)
        && (old.place == Place::Hosting || !old.work.owner_references().is_empty())
}
