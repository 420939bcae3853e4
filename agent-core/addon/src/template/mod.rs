//! The add-on behind a [`TemplatedAddOn`].
//!
//! Manifests are parsed before they are rendered, and each string is a template of its own. A value
//! can therefore change the string that it lands in, and never the shape of the object around it.

mod child;
mod engine;
mod limits;
mod sandbox;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use kube::ResourceExt;
use kube::core::Selector;
use kubework_api::addon::{TemplatedAddOn, TemplatedHealth};
use kubework_api::cluster::ManagedCluster;
use serde_json::{Value, json};

pub(crate) use self::child::LimitExceeded;
use self::engine::Job;
pub use self::sandbox::Sandbox;
use crate::addon::check_name;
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
    Ok(Job { manifests: template.spec.manifests.clone(), variables: None })
}

fn install_of(template: &TemplatedAddOn) -> Result<Install> {
    let selector = template.spec.cluster_selector.clone().map(Selector::try_from).transpose();
    Ok(selector.context("spec.clusterSelector")?.map_or(Install::Manual, Install::Selector))
}

pub(crate) struct Templated {
    pub(crate) template: Arc<TemplatedAddOn>,
    pub(crate) sandbox: Option<Sandbox>,
}

impl AddOn for Templated {
    fn options(&self) -> Options {
        let spec = &self.template.spec;
        Options {
            description: spec.description.clone(),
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
        let mut values = BTreeMap::from_iter(
            self.template.spec.values.iter().map(|(key, value)| (key.as_str(), value.as_str())),
        );
        values.extend(target.variables());
        let variables = json!({
            "addon": {"name": target.addon_name(), "namespace": target.install_namespace, "hosted": target.hosting_cluster.is_some()},
            "cluster": {"name": target.cluster_name(), "labels": target.cluster.labels()},
            "config": target.deployment_config()?,
            "values": values,
        });
        let job =
            Job { manifests: self.template.spec.manifests.clone(), variables: Some(variables) };
        match &self.sandbox {
            Some(sandbox) => sandbox.run(&job).await,
            None => job.run(),
        }
    }

    fn cluster_changed(&self, old: &ManagedCluster, new: &ManagedCluster) -> bool {
        old.labels() != new.labels()
    }

    fn install_namespace(&self, _: &ManagedCluster) -> Option<String> {
        self.template.spec.install_namespace.clone()
    }
}
