//! `kubectl work addon render` and `diff`.

use std::io;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use kube::ResourceExt;
use kubework_addon::{Config, inspect, template};
use kubework_api::addon::names::{APPLY_DEPLOYMENT_CONFIG, HOSTING_CLUSTER};
use kubework_api::addon::{ManagedClusterAddOn, TemplatedAddOn};
use kubework_api::cluster::ManagedCluster;
use kubework_api::{
    DeleteOption, ManifestWork, ManifestWorkSpec, PropagationPolicy, SelectivelyOrphans,
};
use serde_json::{Value, json};

use super::definition::{DefinitionArgs, manifests_of};
use crate::addons::{AddOnHandle, type_of};
use crate::hub::{Hub, HubError, Optional, TargetArgs, Work};
use crate::render::data::Format;
use crate::render::{diff, terminal};
use crate::state::changes::{self, Change};

/// Print the manifests that one cluster gets from an add-on, or would with these files and flags
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl work addon render greeter --cluster edge-1
  kubectl work addon render greeter --cluster edge-1 -f examples/addon/ --set greeting=Hi")]
pub struct RenderArgs {
    #[command(flatten)]
    proposal: Proposal,
    /// yaml or json
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

/// Show what `addon create --overwrite` would change: in the definition, or with --cluster in that cluster's works
#[derive(clap::Args)]
#[command(after_help = "\
It exits with 0 if nothing would change, 1 if something would, and 2 on an error.

Examples:
  kubectl work addon diff greeter -f examples/addon/
  kubectl work addon diff greeter --set greeting=Hi --cluster edge-1")]
pub struct DiffArgs {
    #[command(flatten)]
    proposal: Proposal,
}

#[derive(clap::Args)]
struct Proposal {
    /// The add-on's name
    #[arg(value_name = "ADDON", value_parser = super::name)]
    name: String,
    #[command(flatten)]
    definition: DefinitionArgs,
}

impl RenderArgs {
    pub(super) async fn run(self, hub: &Hub, targets: &TargetArgs) -> Result<()> {
        let [cluster] = &targets.resolve(hub).await?[..] else {
            bail!("name one cluster, with --cluster")
        };
        let handle = AddOnHandle { hub, name: &self.proposal.name };
        let (_, template) = self.proposal.templates(handle).await?;
        let (_, works) = works_on(handle, template, cluster).await?;
        let manifests = works.into_iter().flat_map(|it| it.spec.workload.manifests).map(|it| it.0);
        terminal::print(&self.output.many(manifests.collect())?);
        Ok(())
    }
}

impl DiffArgs {
    pub(super) async fn run(self, hub: &Hub, targets: &TargetArgs) -> Result<ExitCode> {
        let handle = AddOnHandle { hub, name: &self.proposal.name };
        let (old, new) = self.proposal.templates(handle).await?;
        let mut all = Vec::new();
        if targets.is_empty() {
            let new = new.with_context(|| {
                format!(
                    "the hub has no templated add-on {}; name its files with -f, or a cluster",
                    handle.name
                )
            })?;
            all.push((handle.name.to_owned(), in_definition(old.as_ref(), &new)?));
        } else {
            for cluster in targets.resolve(hub).await? {
                let (before, after) =
                    works_on(handle, new.clone(), &cluster).await.context(cluster.clone())?;
                let [before, after] = [before, after].map(|it| {
                    joined(it.into_iter().filter(inspect::is_deployed).map(|it| it.spec))
                });
                all.push((
                    format!("{cluster}/{}", handle.name),
                    changes::between(Some(&before), &after, &Default::default()),
                ));
            }
        }
        let colour = terminal::has_colour(&io::stdout());
        for (subject, changes) in &all {
            for change in changes {
                terminal::print_styled(&diff::render_for(subject, change, colour)?);
            }
        }
        Ok(ExitCode::from(u8::from(all.iter().any(|(_, changes)| !changes.is_empty()))))
    }
}

impl Proposal {
    /// The TemplatedAddOn as it is, and as it would be.
    async fn templates(
        &self,
        handle: AddOnHandle<'_>,
    ) -> Result<(Option<TemplatedAddOn>, Option<TemplatedAddOn>)> {
        let manifests = self.definition.has_input().then(|| self.definition.read()).transpose()?;
        let old = handle.template().await?;
        if old.is_none() && manifests.is_none() {
            return Ok((None, None));
        }
        let new = self.definition.define(handle.name, old.as_ref(), manifests.as_deref())?;
        template::check(&new)?;
        Ok((old, Some(new)))
    }
}

fn in_definition(old: Option<&TemplatedAddOn>, new: &TemplatedAddOn) -> Result<Vec<Change>> {
    let settings = |it: &TemplatedAddOn| {
        let mut settings = json!(it.spec);
        settings.as_object_mut().map(|it| it.remove("manifests"));
        settings[APPLY_DEPLOYMENT_CONFIG] =
            it.annotations().get(APPLY_DEPLOYMENT_CONFIG).is_some_and(|it| it == "true").into();
        settings
    };
    let as_work = |it: &TemplatedAddOn| {
        anyhow::Ok(Work::from(
            json!({"spec": {"workload": {"manifests": manifests_of(&it.spec)?}}}),
        ))
    };
    let (before, after) = (old.map_or(Value::Null, settings), settings(new));
    let own =
        (before != after).then(|| Change { title: "the add-on's settings".into(), before, after });
    let before = as_work(old.unwrap_or(&Default::default()))?;
    let mut inside = changes::between(Some(&before), &as_work(new)?, &Default::default());
    // What becomes of an object depends on how each cluster has rendered it.
    for change in inside.iter_mut().filter(|it| it.after.is_null()) {
        let [kind, name] = [&change.before["kind"], &change.before["metadata"]["name"]]
            .map(|it| it.as_str().unwrap_or_default());
        change.title = format!("drop the manifest {}/{name}", kind.to_lowercase());
    }
    Ok(own.into_iter().chain(inside).collect())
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

/// The works that a cluster has, and those that it would have after its turn.
async fn works_on(
    handle: AddOnHandle<'_>,
    template: Option<TemplatedAddOn>,
    cluster: &str,
) -> Result<(Vec<ManifestWork>, Vec<ManifestWork>)> {
    let name = handle.name;
    let record = handle.hub.call(handle.api::<ManagedCluster>().get(cluster)).await.optional()?;
    let record = record.ok_or_else(|| HubError::NoCluster(cluster.to_owned()))?;
    let (hub_wide, addon) = (handle.hub_wide().await?, handle.on(cluster).await?);
    ensure!(
        template.is_some() || hub_wide.is_some(),
        "the hub has no add-on {name}; see `kubectl work addon list`"
    );
    let hub_wide = hub_wide.unwrap_or_default();
    if hub_wide.has_placements()
        && addon
            .as_ref()
            .is_none_or(|it| !it.annotations().contains_key(kubework_api::addon::names::PLACED_BY))
    {
        terminal::warn(&format!(
            "no placement is known to select {cluster}, so this leaves out the configs of any that does"
        ));
    }
    let addon = addon.unwrap_or_else(|| ManagedClusterAddOn::new(name, Default::default()));
    let [deployment, addon_template] = inspect::config_types();
    let wanted = inspect::wanted_configs(&hub_wide, &addon);
    ensure!(
        template.is_some() || wanted.iter().any(|it| it.type_ == type_of(&addon_template)),
        "{name} has no template for {cluster}, so only its own process can render it; `kubectl work get --cluster {cluster}` lists its works"
    );
    let mut configs = Vec::new();
    for config in wanted {
        let Some(resource) =
            [&deployment, &addon_template].into_iter().find(|it| type_of(it) == config.type_)
        else {
            continue;
        };
        let object = handle.config(resource, &config.at).await?;
        let object = object
            .with_context(|| format!("the {} {} does not exist", resource.kind, config.at.name))?;
        configs.push(Config { type_: config.type_, object: Arc::new(object) });
    }
    let existing = handle.works(cluster, addon.annotations().get(HOSTING_CLUSTER)).await?;
    Ok((existing.clone(), inspect::preview(template, record, addon, configs, existing).await?))
}
