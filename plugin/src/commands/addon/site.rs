//! Rendering an add-on for one cluster, as the hub would.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use kube::ResourceExt;
use kubework_addon::{Config, inspect};
use kubework_api::addon::names::{HOSTING_CLUSTER, PLACED_BY};
use kubework_api::addon::{ClusterManagementAddOn, ManagedClusterAddOn, TemplatedAddOn};
use kubework_api::cluster::ManagedCluster;
use kubework_api::{
    DeleteOption, ManifestWork, ManifestWorkSpec, PropagationPolicy, SelectivelyOrphans,
};
use serde_json::json;

use crate::addons::{AddOnHandle, type_of};
use crate::hub::{HubError, Optional, Work};
use crate::render::terminal;
use crate::state::changes::{self, Change};

/// An add-on on one cluster, whether or not the cluster has it.
pub struct Site<'a> {
    handle: AddOnHandle<'a>,
    cluster: ManagedCluster,
    hub_wide: Option<ClusterManagementAddOn>,
    addon: Option<ManagedClusterAddOn>,
    works: Vec<ManifestWork>,
}

impl<'a> Site<'a> {
    pub async fn read(handle: AddOnHandle<'a>, name: &str) -> Result<Self> {
        let cluster = handle.hub.call(handle.api::<ManagedCluster>().get(name)).await.optional()?;
        let cluster = cluster.ok_or_else(|| HubError::NoCluster(name.to_owned()))?;
        let (hub_wide, addon) = (handle.hub_wide().await?, handle.on(name).await?);
        let annotation = |key| addon.as_ref().and_then(|it| it.annotations().get(key));
        if hub_wide.as_ref().is_some_and(|it| it.has_placements())
            && annotation(PLACED_BY).is_none()
        {
            terminal::warn(&format!(
                "no placement is known to select {name}, so this leaves out the configs of any that does"
            ));
        }
        let works = handle.works(name, annotation(HOSTING_CLUSTER)).await?;
        Ok(Self { handle, cluster, hub_wide, addon, works })
    }

    /// The works that the cluster would have after its turn.
    pub async fn render(&self, template: Option<TemplatedAddOn>) -> Result<Vec<ManifestWork>> {
        let (name, cluster) = (self.handle.name, self.cluster.name_any());
        ensure!(
            template.is_some() || self.hub_wide.is_some(),
            "the hub has no add-on {name}; see `kubectl work addon list`"
        );
        let addon = self
            .addon
            .clone()
            .unwrap_or_else(|| ManagedClusterAddOn::new(name, Default::default()));
        let wanted = inspect::wanted_configs(&self.hub_wide.clone().unwrap_or_default(), &addon);
        let [deployment, addon_template] = inspect::config_types();
        ensure!(
            template.is_some() || wanted.iter().any(|it| it.type_ == type_of(&addon_template)),
            "{name} has no template for {cluster}, so only its own process can render it; `kubectl work get --cluster {cluster}` lists its works"
        );
        let mut configs = Vec::new();
        for config in wanted {
            let resource =
                [&deployment, &addon_template].into_iter().find(|it| type_of(it) == config.type_);
            let Some(resource) = resource else { continue };
            let object = self.handle.config(resource, &config.at).await?;
            let object = object.with_context(|| {
                format!("the {} {} does not exist", resource.kind, config.at.name)
            })?;
            configs.push(Config { type_: config.type_, object: Arc::new(object) });
        }
        inspect::preview(template, self.cluster.clone(), addon, configs, self.works.clone()).await
    }

    /// What the step from one definition to another changes, under each cluster that it changes it on.
    pub async fn changes(
        &self,
        old: Option<&TemplatedAddOn>,
        new: Option<&TemplatedAddOn>,
    ) -> Result<Vec<(String, Vec<Change>)>> {
        let (name, cluster) = (self.handle.name, self.cluster.name_any());
        let mut after = self.render(new.cloned()).await?;
        if !new.map_or(self.addon.is_some(), |it| {
            inspect::would_have(it, &self.cluster, self.addon.as_ref())
        }) {
            terminal::note(&format!(
                "{cluster} would {} {name}",
                if self.addon.is_some() { "lose" } else { "not have" }
            ));
            after.clear();
        }
        // Hooks have no work until they run, so theirs is rendered. A definition that is being mended gives none.
        let mut before =
            Vec::from_iter(self.works.iter().filter(|it| inspect::is_deployed(it)).cloned());
        if self.addon.is_some() && !after.is_empty() {
            let rendered = self.render(old.cloned()).await.unwrap_or_default();
            before.extend(rendered.into_iter().filter(|it| !inspect::is_deployed(it)));
        }
        let subject = |it: &ManifestWork| {
            let hooks = if inspect::is_deployed(it) { "" } else { ", pre-delete hooks" };
            format!("{}/{name}{hooks}", it.namespace().unwrap_or_default())
        };
        let compare = |title: String| {
            let [old, new] = [&before, &after].map(|all| {
                joined(all.iter().filter(|it| subject(it) == title).map(|it| it.spec.clone()))
            });
            (title, between(&old, &new))
        };
        Ok(BTreeSet::from_iter(before.iter().chain(&after).map(subject))
            .into_iter()
            .map(compare)
            .collect())
    }
}

/// A definition can state one object twice, once for the hosting cluster, and those would be taken for a change.
pub fn between(old: &Work, new: &Work) -> Vec<Change> {
    if old.json() == new.json() {
        Vec::new()
    } else {
        changes::between(Some(old), new, &Default::default())
    }
}

/// An add-on's works as one, since an object that moves between them stays as it is.
fn joined(specs: impl Iterator<Item = ManifestWorkSpec>) -> Work {
    let (mut whole, mut orphaning_rules) = (ManifestWorkSpec::default(), Vec::new());
    for spec in specs {
        orphaning_rules
            .extend(spec.delete_option.iter().flat_map(|it| it.rules_in_force()).cloned());
        whole.workload.manifests.extend(spec.workload.manifests);
        whole.manifest_configs.extend(spec.manifest_configs);
        whole.executor = spec.executor;
    }
    whole.delete_option = (!orphaning_rules.is_empty()).then_some(DeleteOption {
        propagation_policy: PropagationPolicy::SelectivelyOrphan,
        selectively_orphans: Some(SelectivelyOrphans { orphaning_rules }),
        ttl_seconds_after_finished: None,
    });
    json!({"spec": whole}).into()
}
