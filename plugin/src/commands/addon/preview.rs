//! `kubectl work addon render` and `diff`.

use std::io;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use kube::ResourceExt;
use kubework_addon::template;
use kubework_api::addon::TemplatedAddOn;
use kubework_api::addon::names::APPLY_DEPLOYMENT_CONFIG;
use serde_json::{Value, json};

use super::definition::{DefinitionArgs, manifests_of};
use super::site::{Site, between};
use crate::addons::AddOnHandle;
use crate::hub::{Hub, TargetArgs, Work};
use crate::render::data::Format;
use crate::render::{diff, terminal};
use crate::state::changes::Change;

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
        let works = Site::read(handle, cluster).await?.render(template).await?;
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
                let changes = async {
                    Site::read(handle, &cluster).await?.changes(old.as_ref(), new.as_ref()).await
                };
                all.extend(changes.await.context(cluster.clone())?);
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
            let blank = self.definition.define(handle.name, None, None)?;
            ensure!(
                blank == TemplatedAddOn::new(handle.name, Default::default()),
                "the hub has no templated add-on {}, and only those take these flags",
                handle.name
            );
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
    let works = [as_work(old.unwrap_or(&Default::default()))?, as_work(new)?];
    let (mut before, mut after) = (old.map_or(Value::Null, settings), settings(new));
    let is_changed = before != after;
    let mut manifests =
        works.iter().flat_map(|it| it.json()["spec"]["workload"]["manifests"].as_array()).flatten();
    if manifests.any(|it| it["kind"] == "Secret" && it.to_string().contains("values")) {
        mask_values(&mut before, &mut after);
    }
    let own = is_changed.then(|| Change { title: "the add-on's settings".into(), before, after });
    let mut inside = between(&works[0], &works[1]);
    // What becomes of an object depends on how each cluster has rendered it.
    for change in inside.iter_mut().filter(|it| it.after.is_null()) {
        let [kind, name] = [&change.before["kind"], &change.before["metadata"]["name"]]
            .map(|it| it.as_str().unwrap_or_default());
        change.title = format!("drop the manifest {}/{name}", kind.to_lowercase());
    }
    Ok(own.into_iter().chain(inside).collect())
}

/// Any of them may be a Secret's.
fn mask_values(before: &mut Value, after: &mut Value) {
    let [old, new] = [&*before, &*after].map(|it| it["values"].clone());
    for (settings, side) in [(before, "before"), (after, "after")] {
        for (name, value) in
            settings.get_mut("values").and_then(Value::as_object_mut).into_iter().flatten()
        {
            *value =
                if old[name] == new[name] { "***".into() } else { format!("*** ({side})").into() };
        }
    }
}
