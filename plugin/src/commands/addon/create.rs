//! `kubectl work addon create`.

use anyhow::{Result, bail, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::{Api, ResourceExt};
use kubework_api::addon::{
    ClusterManagementAddOn, TemplatedAddOn, TemplatedAddOnSpec, TemplatedHealth,
};
use kubework_api::cluster::Opaque;

use crate::hub::{Hub, Optional, TargetArgs, names, retry_on_conflict};
use crate::input::{InputArgs, strip_server_fields};
use crate::render::data::Format;
use crate::render::diagnostic::Diagnostic;
use crate::render::terminal;

/// Define an add-on from manifests whose strings are Jinja templates
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl work addon create greeter -f examples/addon/ --set greeting=Hello
  kubectl work addon create greeter -f examples/addon/ --install-on env=prod --overwrite")]
pub struct Args {
    /// The add-on's name
    #[arg(value_name = "ADDON", value_parser = super::name)]
    name: String,
    /// A default for {{ values.NAME }}; NAME- removes one
    #[arg(long, value_name = "NAME=VALUE", value_parser = super::variable)]
    set: Vec<(String, Option<String>)>,
    /// Install it on the clusters with these labels [default: enable it by hand]
    #[arg(long, value_name = "SELECTOR", value_parser = super::selector::parse)]
    install_on: Option<LabelSelector>,
    /// Install it on every cluster
    #[arg(long, conflicts_with = "install_on")]
    install_everywhere: bool,
    /// The default for {{ addon.namespace }}
    #[arg(long, value_name = "NAMESPACE", value_parser = names::cluster)]
    install_namespace: Option<String>,
    /// What Available goes by: workloads, work, lease or none [default: workloads]
    #[arg(long, value_name = "CHECK", value_parser = health)]
    health: Option<TemplatedHealth>,
    /// What the add-on is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// If it exists, replace its manifests, and change what the other flags mention
    #[arg(long)]
    overwrite: bool,
    /// Print the definition as yaml or json, and send nothing
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    input: InputArgs,
}

fn health(text: &str) -> Result<TemplatedHealth, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "workloads" => Ok(TemplatedHealth::Workloads),
        "work" => Ok(TemplatedHealth::Work),
        "lease" => Ok(TemplatedHealth::Lease),
        "none" => Ok(TemplatedHealth::None),
        _ => Err("expected workloads, work, lease or none"),
    }
}

impl Args {
    pub(super) async fn run(self, hub: &Hub, targets: &TargetArgs) -> Result<()> {
        ensure!(
            targets.is_empty(),
            "an add-on is defined for the whole hub; use --install-on, or `kubectl work addon enable`"
        );
        let (name, manifests) = (&self.name, self.read()?);
        let fresh = || TemplatedAddOn::new(name, TemplatedAddOnSpec::default());
        let define = |mut template: TemplatedAddOn| {
            template.spec.manifests.clone_from(&manifests);
            self.set_options(&mut template.spec);
            template
        };
        if let Some(format) = self.output {
            terminal::print(&format.one(&serde_json::to_value(define(fresh()))?)?);
            return Ok(());
        }
        let api = Api::<TemplatedAddOn>::all(hub.client());
        let outcome = retry_on_conflict(async || {
            match hub.call(api.get(name)).await.optional()? {
                Some(old) if old.metadata.deletion_timestamp.is_some() => {
                    bail!("the add-on {name} is still being deleted")
                }
                Some(_) if !self.overwrite => {
                    bail!("the add-on {name} exists; --overwrite changes it")
                }
                Some(old) => {
                    let new = hub
                        .call(api.replace(name, &super::as_plugin(), &define(old.clone())))
                        .await?;
                    Ok(if new.resource_version() == old.resource_version() {
                        "unchanged"
                    } else {
                        "configured"
                    })
                }
                None => {
                    let other = hub
                        .call(Api::<ClusterManagementAddOn>::all(hub.client()).get_metadata(name))
                        .await
                        .optional()?;
                    ensure!(
                        other.is_none(),
                        "the hub has an add-on named {name} that is not a templated one; choose another name"
                    );
                    hub.call(api.create(&super::as_plugin(), &define(fresh()))).await?;
                    Ok("created")
                }
            }
        });
        terminal::println(&format!("{name} {}", outcome.await?));
        Ok(())
    }

    fn read(&self) -> Result<Vec<Opaque>> {
        let input = self.input.read()?;
        input.warnings.into_iter().for_each(|warning| Diagnostic::warning(warning).tell());
        let manifests = input.documents.into_iter().map(|mut document| {
            let at = document.locate(&[]);
            for field in ["/apiVersion", "/kind", "/metadata/name"] {
                let is_text = document.value.pointer(field).is_some_and(|value| value.is_string());
                ensure!(
                    is_text,
                    "{at}: the manifest needs a string in {}; put a template in quotes",
                    field[1..].replace('/', ".")
                );
            }
            ensure!(
                document.value["kind"] != "TemplatedAddOn",
                "{at}: this is a whole definition; send it with `kubectl apply`"
            );
            strip_server_fields(&mut document.value);
            Ok(serde_json::from_value(document.value)?)
        });
        manifests.collect()
    }

    fn set_options(&self, spec: &mut TemplatedAddOnSpec) {
        for (name, value) in self.set.clone() {
            match value {
                Some(value) => spec.values.insert(name, value),
                None => spec.values.remove(&name),
            };
        }
        let everywhere = self.install_everywhere.then(LabelSelector::default);
        spec.cluster_selector =
            self.install_on.clone().or(everywhere).or(spec.cluster_selector.take());
        spec.install_namespace = self.install_namespace.clone().or(spec.install_namespace.take());
        spec.health = self.health.unwrap_or(spec.health);
        self.description.iter().for_each(|description| spec.description.clone_from(description));
    }
}
