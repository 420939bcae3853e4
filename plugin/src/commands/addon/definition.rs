//! The flags that make or change a TemplatedAddOn.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueHint;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;
use kubework_addon::template;
use kubework_api::Manifest;
use kubework_api::addon::names::{APPLY_DEPLOYMENT_CONFIG, VERBATIM};
use kubework_api::addon::{TemplatedAddOn, TemplatedAddOnSpec, TemplatedHealth};
use serde_json::{Value, json};

use crate::author::{OptionArgs, fill_namespaces};
use crate::hub::names;
use crate::input::{InputArgs, strip_server_fields};
use crate::render::diagnostic::Diagnostic;

#[derive(clap::Args)]
pub struct DefinitionArgs {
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
    /// Apply each cluster's AddOnDeploymentConfigs to the manifests: namespace, node placement, registries, proxy and resources
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    apply_deployment_config: Option<bool>,
    /// The namespace of the manifests that name none; it can be a template
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace)]
    target_namespace: Option<String>,
    /// A file, or a folder with all that is in it, whose strings are no templates
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    verbatim: Vec<PathBuf>,
    #[arg(long, hide = true, value_parser = no_chart)]
    chart: Option<String>,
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

fn no_chart(_: &str) -> Result<String, &'static str> {
    Err("the hub renders no Helm charts; pipe `helm template` into `--verbatim -`")
}

fn namespace(text: &str) -> Result<String, String> {
    if text.contains("{{") { Ok(text.to_owned()) } else { names::cluster(text) }
}

/// A definition's manifests, however they are stored.
pub fn manifests_of(spec: &TemplatedAddOnSpec) -> Result<Vec<Manifest>> {
    Ok(template::expand(spec.manifests.clone())?
        .into_iter()
        .map(|it| Manifest(it.0.into()))
        .collect())
}

impl DefinitionArgs {
    pub fn has_input(&self) -> bool {
        !(self.input.is_empty() && self.verbatim.is_empty())
    }

    /// A manifest that both `-f` and `--verbatim` reach is taken once, as it is.
    pub fn read(&self) -> Result<Vec<Value>> {
        let mut manifests = match self.input.is_empty() && !self.verbatim.is_empty() {
            true => Vec::new(),
            false => read(&self.input)?,
        };
        for path in &self.verbatim {
            for manifest in read(&InputArgs::all_under(path.clone()))? {
                let mut marked = manifest.clone();
                let annotations = &mut marked["metadata"]["annotations"];
                ensure!(
                    annotations.is_object() || annotations.is_null(),
                    "{}: metadata.annotations must be a map",
                    path.display()
                );
                annotations[VERBATIM] = "true".into();
                match manifests.iter_mut().find(|it| **it == manifest || **it == marked) {
                    Some(same) => *same = marked,
                    None => manifests.push(marked),
                }
            }
        }
        Ok(manifests)
    }

    /// `old` with these flags and, if there are any, these manifests.
    pub fn define(
        &self,
        name: &str,
        old: Option<&TemplatedAddOn>,
        manifests: Option<&[Value]>,
    ) -> Result<TemplatedAddOn> {
        let mut new = old.cloned().unwrap_or_else(|| TemplatedAddOn::new(name, Default::default()));
        ensure!(
            manifests.is_some() || self.target_namespace.is_none(),
            "--target-namespace needs manifests, from -f, -k or --verbatim"
        );
        if let Some(mut manifests) = manifests.map(<[_]>::to_vec) {
            let options = OptionArgs {
                target_namespace: self.target_namespace.clone(),
                ..OptionArgs::default()
            };
            fill_namespaces(&mut manifests, &options, &manifests_of(&new.spec)?);
            new.spec.manifests = template::compress(serde_json::from_value(json!(manifests))?)?;
        }
        self.set_options(&mut new.spec);
        match self.apply_deployment_config {
            Some(true) => {
                new.annotations_mut().insert(APPLY_DEPLOYMENT_CONFIG.into(), "true".into())
            }
            Some(false) => new.annotations_mut().remove(APPLY_DEPLOYMENT_CONFIG),
            None => None,
        };
        Ok(new)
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

fn read(input: &InputArgs) -> Result<Vec<Value>> {
    let input = input.read()?;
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
        Ok(document.value)
    });
    manifests.collect()
}
