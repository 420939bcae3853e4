//! The add-on behind a [`TemplatedAddOn`].
//!
//! Manifests are parsed before they are rendered, and each string is a template of its own. A value
//! can therefore change the string that it lands in, and never the shape of the object around it.

mod child;
mod compression;
mod engine;
mod limits;
mod revision;
mod sandbox;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use kube::ResourceExt;
use kube::core::Selector;
use kubework_api::addon::names::{APPLY_DEPLOYMENT_CONFIG, VERBATIM};
use kubework_api::addon::{TemplatedAddOn, TemplatedHealth};
use kubework_api::cluster::ManagedCluster;
use serde_json::{Map, Value, json};

pub(crate) use self::child::LimitExceeded;
pub use self::compression::{compress, expand};
use self::engine::Job;
pub use self::revision::Revision;
pub use self::sandbox::Sandbox;
use crate::addon::check_name;
use crate::definition::{Definition, Origin};
use crate::{AddOn, Health, Install, Options, Target, deployment_config_type};

/// Everything that would keep a definition from rendering on any cluster: its name, its selector,
/// the syntax of its templates and the variables that they use.
///
/// It parses in this process, whose stack a template can overflow. For other people's definitions,
/// use [`Sandbox::check`].
pub fn check(template: &TemplatedAddOn) -> Result<()> {
    check_job(template)?.run().map(drop)
}

impl Sandbox {
    /// [`check`], with the parsing done in a child process.
    pub async fn check(&self, template: &TemplatedAddOn) -> Result<()> {
        self.run(&check_job(template)?).await.map(drop)
    }
}

fn check_job(template: &TemplatedAddOn) -> Result<Job> {
    check_name(&template.name_any())?;
    install_of(template)?;
    switch(APPLY_DEPLOYMENT_CONFIG, &json!(template.annotations().get(APPLY_DEPLOYMENT_CONFIG)))?;
    Ok(Job { manifests: template.spec.manifests.clone(), variables: None })
}

fn install_of(template: &TemplatedAddOn) -> Result<Install> {
    let selector = template.spec.cluster_selector.clone().map(Selector::try_from).transpose();
    Ok(selector.context("spec.clusterSelector")?.map_or(Install::Manual, Install::Selector))
}

fn switch(annotation: &str, value: &Value) -> Result<bool> {
    match value.as_str() {
        Some("true") => Ok(true),
        Some("false") => Ok(false),
        None if value.is_null() => Ok(false),
        _ => bail!("the annotation {annotation} must be \"true\" or \"false\", in quotes"),
    }
}

/// Whether a manifest has opted out of templating.
pub(crate) fn is_verbatim(manifest: &Map<String, Value>) -> Result<bool> {
    manifest.get("metadata").map_or(Ok(false), |it| switch(VERBATIM, &it["annotations"][VERBATIM]))
}

/// The mark is for the hub, and would mean nothing to an agent.
pub(crate) fn drop_verbatim_mark(manifest: &mut Value) {
    let annotations = manifest.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
    annotations.map(|it| it.remove(VERBATIM));
}

/// One revision of a template.
pub(crate) struct Templated {
    pub(crate) template: Arc<TemplatedAddOn>,
    pub(crate) revision: Arc<Revision>,
    pub(crate) sandbox: Option<Sandbox>,
}

impl From<Templated> for Definition {
    fn from(templated: Templated) -> Self {
        Self::new(templated).written_in(Origin::TemplatedAddOn)
    }
}

impl AddOn for Templated {
    fn options(&self) -> Options {
        let spec = &self.revision.spec.template;
        Options {
            description: self.template.spec.description.clone(),
            // A selector that cannot be read installs and removes nothing; rendering reports it.
            install: install_of(&self.template).unwrap_or_default(),
            health: match spec.health {
                TemplatedHealth::Workloads => Health::Workloads,
                TemplatedHealth::Work => Health::Work,
                TemplatedHealth::Lease => Health::Lease,
                TemplatedHealth::None => Health::None,
            },
            manifest_configs: spec.manifest_configs.clone(),
            configs: vec![deployment_config_type()],
            hosted: true,
            ..Options::new(&self.template.name_any())
        }
    }

    async fn manifests(&self, target: &Target) -> Result<Vec<Value>> {
        install_of(&self.template)?;
        let spec = &self.revision.spec.template;
        let mut values = BTreeMap::from_iter(
            spec.values.iter().map(|(key, value)| (key.as_str(), value.as_str())),
        );
        values.extend(target.variables());
        let variables = json!({
            "addon": {"name": target.addon_name(), "namespace": target.install_namespace, "hosted": target.hosting_cluster.is_some()},
            "cluster": {"name": target.cluster_name(), "labels": target.cluster.labels()},
            "config": target.deployment_config()?,
            "values": values,
        });
        let job = Job { manifests: spec.manifests.clone(), variables: Some(variables) };
        match &self.sandbox {
            Some(sandbox) => sandbox.run(&job).await,
            None => job.run(),
        }
    }

    fn cluster_changed(&self, old: &ManagedCluster, new: &ManagedCluster) -> bool {
        old.labels() != new.labels()
    }

    fn install_namespace(&self, _: &ManagedCluster) -> Option<String> {
        self.revision.spec.template.install_namespace.clone()
    }

    fn applies_deployment_config(&self) -> bool {
        self.revision.spec.applies_deployment_config
    }
}
