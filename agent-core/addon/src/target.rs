//! What an add-on's code is given.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use kube::{Resource, ResourceExt};
use kubework_api::addon::{AddOnDeploymentConfigSpec, ManagedClusterAddOn, names};
use kubework_api::cluster::ManagedCluster;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::Config;

/// An add-on on one cluster: all that its callbacks may depend on.
#[derive(Clone, Debug)]
pub struct Target {
    /// The cluster.
    pub cluster: Arc<ManagedCluster>,
    /// The add-on's record for that cluster.
    pub addon: Arc<ManagedClusterAddOn>,
    /// The configs in use.
    pub configs: Vec<Config>,
    /// The namespace that its agent should run in.
    pub install_namespace: String,
    /// The cluster that runs its agent, in hosted mode.
    pub hosting_cluster: Option<String>,
}

impl Target {
    /// The cluster's name.
    pub fn cluster_name(&self) -> &str {
        self.cluster.metadata.name.as_deref().unwrap_or_default()
    }

    /// The add-on's name.
    pub fn addon_name(&self) -> &str {
        self.addon.metadata.name.as_deref().unwrap_or_default()
    }

    /// The last config of type `K`, if one is in use.
    pub fn config<K: Resource<DynamicType = ()> + DeserializeOwned>(&self) -> Result<Option<K>> {
        let mut configs = self.configs.iter();
        let found =
            configs.rfind(|c| c.type_.group == K::group(&()) && c.type_.resource == K::plural(&()));
        let decode = |config: &Config| {
            K::deserialize(serde_json::to_value(&*config.object)?)
                .with_context(|| format!("cannot read the config {}", config.object.name_any()))
        };
        found.map(decode).transpose()
    }

    /// The AddOnDeploymentConfigs in use, as one: each field, and each variable, is that of the last
    /// config that sets it.
    pub fn deployment_config(&self) -> Result<AddOnDeploymentConfigSpec> {
        let mut fields = Map::new();
        for config in self.configs.iter().filter(|config| config.is_deployment_config()) {
            let mut spec =
                Option::<AddOnDeploymentConfigSpec>::deserialize(&config.object.data["spec"])
                    .with_context(|| {
                        format!("cannot read the config {}", config.object.name_any())
                    })?
                    .unwrap_or_default();
            if spec.agent_install_namespace == names::DEFAULT_INSTALL_NAMESPACE {
                spec.agent_install_namespace.clear();
            }
            if let Value::Object(set) = serde_json::to_value(spec)? {
                fields.extend(set);
            }
        }
        let variables = BTreeMap::from_iter(self.variables()).into_iter();
        let variables = variables.map(|(name, value)| json!({"name": name, "value": value}));
        fields.insert("customizedVariables".into(), variables.collect());
        Ok(serde_json::from_value(fields.into())?)
    }

    /// A customized variable of the AddOnDeploymentConfigs in use; the last that sets it wins.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables().filter(|(key, _)| *key == name).last().map(|(_, value)| value)
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        let configs = self.configs.iter().filter(|config| config.is_deployment_config());
        let variables = configs
            .filter_map(|config| config.object.data["spec"]["customizedVariables"].as_array());
        variables.flatten().filter_map(|variable| {
            Some((variable["name"].as_str()?, variable["value"].as_str().unwrap_or_default()))
        })
    }
}
