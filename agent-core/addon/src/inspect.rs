//! For tools that show what an add-on does or would do, with the manager's own rules.

use std::sync::Arc;

use anyhow::Result;
use kube::ResourceExt;
use kube::api::{ApiResource, DynamicObject};
use kubework_api::ManifestWork;
use kubework_api::addon::{
    AddOnConfig, ClusterManagementAddOn, ManagedClusterAddOn, TemplatedAddOn, names,
};
use kubework_api::cluster::ManagedCluster;
use kubework_api::fleet::names::MAX_LABEL_LENGTH;
use kubework_api::fleet::report::Report;
use kubework_rules::admission::Limits;

use crate::definition::Definition;
use crate::install::Intent;
use crate::template::{Revision, Templated};
use crate::works::{Existing, Recipe};
use crate::{Config, addon_template, config, deployment_config_type, rollout};

/// The types of config that add-ons without code read.
pub fn config_types() -> [ApiResource; 2] {
    [deployment_config_type(), addon_template::resource()]
}

/// A config's hash, as statuses have it.
pub fn config_hash(config: &DynamicObject) -> String {
    config::hash(config)
}

/// The configs that a cluster should have, given the placement that it was last selected by.
pub fn wanted_configs(
    hub_wide: &ClusterManagementAddOn,
    addon: &ManagedClusterAddOn,
) -> Vec<AddOnConfig> {
    let defaults = Vec::from_iter(config::defaults(hub_wide).cloned());
    config::choose(&[&defaults, &rollout::placed_configs(hub_wide, addon), &addon.spec.configs])
}

/// The last report of a roll-out by placements, whichever generation it speaks of.
pub fn last_report(hub_wide: &ClusterManagementAddOn) -> Option<Report> {
    rollout::last_report(hub_wide)
}

/// The works that hold the manifests and the hooks of an add-on without code: that of `template`, or else
/// that of the AddOnTemplate among the configs. Templates run in this process.
pub async fn preview(
    template: Option<TemplatedAddOn>,
    cluster: ManagedCluster,
    addon: ManagedClusterAddOn,
    configs: Vec<Config>,
    existing: Vec<ManifestWork>,
) -> Result<Vec<ManifestWork>> {
    let definition = match template {
        Some(template) => definition_of(template),
        None => {
            addon_template::definition(&addon.name_any(), addon_template::chosen(&configs)?, None)
        }
    };
    let prepared = definition.prepare(cluster.into(), addon.into(), configs).await?;
    let (manifests, options) = definition.render(&prepared).await?;
    let recipe = Recipe {
        options: &options,
        target: &prepared.target,
        references: &[],
        existing: &Vec::from_iter(
            existing.into_iter().map(Arc::new).filter_map(Existing::recognise),
        ),
        reads_lease: false,
        limits: Limits::default(),
        executor: definition.executor.as_ref(),
    };
    Ok(recipe.build(manifests)?.into_iter().map(|it| it.work).collect())
}

/// Whether a work holds manifests that an add-on keeps on a cluster, and so is not that of its hooks or its Lease.
pub fn is_deployed(work: &ManifestWork) -> bool {
    let head = ManifestWork { metadata: work.metadata.clone(), ..Default::default() };
    Existing::recognise(head.into()).is_some_and(|it| it.is_deploy())
}

/// Whether a cluster has the add-on once this template is in force, given the ManagedClusterAddOn that it has now.
pub fn would_have(
    template: &TemplatedAddOn,
    cluster: &ManagedCluster,
    addon: Option<&ManagedClusterAddOn>,
) -> bool {
    let intent = definition_of(template.clone()).intent(Some(cluster));
    addon.map_or(intent == Intent::Present, |addon| {
        let has = |key| addon.annotations().contains_key(key);
        intent != Intent::Absent || !has(names::AUTOMATIC) || has(names::PLACED_BY)
    })
}

/// The annotations of an installation that shape its works. Our add-ons echo this in `OptionsObserved`.
pub fn options_summary(addon: &ManagedClusterAddOn) -> Option<String> {
    let stated = [names::INSTALL_NAMESPACE, names::HOSTING_CLUSTER].into_iter().filter_map(|key| {
        let value = addon
            .annotations()
            .get(key)
            .filter(|it| !["", names::DEFAULT_INSTALL_NAMESPACE].contains(&it.as_str()))?;
        Some(format!(
            "{}={}",
            key.rsplit('/').next()?,
            &value[..value.floor_char_boundary(MAX_LABEL_LENGTH)]
        ))
    });
    Some(Vec::from_iter(stated).join("; ")).filter(|it| !it.is_empty())
}

fn definition_of(template: TemplatedAddOn) -> Definition {
    let revision = Arc::new(Revision::of(&template));
    Templated { revision, template: Arc::new(template), sandbox: None }.into()
}
