//! `kubectl work addon enable`.

use anyhow::{Result, ensure};
use kube::{Api, Resource, ResourceExt};
use kubework_api::addon::names::{AUTOMATIC, HOSTING_CLUSTER, INSTALL_NAMESPACE};
use kubework_api::addon::{
    AddOnConfig, AddOnDeploymentConfig, ClusterManagementAddOn, ConfigName, ConfigType,
    ManagedClusterAddOn, TemplatedAddOn, Variable,
};
use kubework_api::cluster::ManagedCluster;

use super::WriteArgs;
use crate::addons::{self, AddOnHandle};
use crate::hub::{Hub, HubError, Optional, TargetArgs, for_each, names, retry_on_conflict};
use crate::render::terminal;

/// Put an add-on on clusters, or change its settings there
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl work addon enable greeter --clusters edge-1,edge-2
  kubectl work addon enable greeter --cluster edge-1 --set greeting=Hej --wait")]
pub struct Args {
    /// The add-on's name
    #[arg(value_name = "ADDON", value_parser = super::name)]
    name: String,
    /// A value for these clusters, kept in a config of each one's own; NAME- removes one
    #[arg(long, value_name = "NAME=VALUE", value_parser = super::variable)]
    set: Vec<(String, Option<String>)>,
    /// Use this AddOnDeploymentConfig
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = names::namespaced, conflicts_with = "set")]
    config: Option<(String, String)>,
    /// The namespace that its agent runs in
    #[arg(long, value_name = "NAMESPACE", value_parser = names::cluster)]
    install_namespace: Option<String>,
    /// Run its agent on this other cluster
    #[arg(long, value_name = "CLUSTER", value_parser = names::cluster)]
    hosting_cluster: Option<String>,
    #[command(flatten)]
    write: WriteArgs,
}

impl Args {
    pub(super) async fn run(self, hub: &Hub, targets: &TargetArgs) -> Result<()> {
        ensure!(
            self.is_defined(hub).await?,
            "the hub has no add-on {}; see `kubectl work addon list`",
            self.name
        );
        if let Some((namespace, name)) = &self.config {
            hub.call(
                Api::<AddOnDeploymentConfig>::namespaced(hub.client(), namespace)
                    .get_metadata(name),
            )
            .await?;
        }
        let enable = async |cluster: &String| {
            let registered = hub
                .call(Api::<ManagedCluster>::all(hub.client()).get_metadata(cluster))
                .await
                .optional()?;
            registered.ok_or_else(|| HubError::NoCluster(cluster.clone()))?;
            let addon = retry_on_conflict(async || self.write_addon(hub, cluster).await).await?;
            if !self.set.is_empty() {
                retry_on_conflict(async || self.write_values(hub, cluster, &addon).await).await?;
            }
            super::set_opt_out(hub, cluster, &self.name, false, self.write.dry_run).await?;
            Ok(cluster.clone())
        };
        let enabled = for_each(&targets.resolve(hub).await?, enable).await;
        for cluster in &enabled {
            terminal::println(&format!("{cluster}/{} enabled{}", self.name, self.write.remark()));
        }
        match self.write.timeout().filter(|_| !enabled.is_empty()) {
            Some(timeout) => {
                addons::follow(
                    AddOnHandle { hub, name: &self.name },
                    Some(&enabled),
                    timeout,
                    |_| Ok(()),
                )
                .await
            }
            None => Ok(()),
        }
    }

    /// A template that was created a moment ago may not have its ClusterManagementAddOn yet.
    async fn is_defined(&self, hub: &Hub) -> Result<bool> {
        let hub_wide = hub
            .call(Api::<ClusterManagementAddOn>::all(hub.client()).get_metadata(&self.name))
            .await;
        Ok(hub_wide.optional()?.is_some()
            || hub
                .call(Api::<TemplatedAddOn>::all(hub.client()).get_metadata(&self.name))
                .await
                .is_ok())
    }

    fn own_config_name(&self) -> String {
        format!("addon-{}", self.name)
    }

    async fn write_addon(&self, hub: &Hub, cluster: &str) -> Result<ManagedClusterAddOn> {
        let (api, name) =
            (Api::<ManagedClusterAddOn>::namespaced(hub.client(), cluster), &self.name);
        let old = hub.call(api.get(name)).await.optional()?;
        let mut addon =
            old.clone().unwrap_or_else(|| ManagedClusterAddOn::new(name, Default::default()));
        ensure!(
            addon.metadata.deletion_timestamp.is_none(),
            "{name} is still being removed from {cluster}; see `kubectl work addon list`"
        );
        // Asked for by name, it no longer comes and goes with an install strategy.
        addon.annotations_mut().remove(AUTOMATIC);
        for (key, value) in
            [(INSTALL_NAMESPACE, &self.install_namespace), (HOSTING_CLUSTER, &self.hosting_cluster)]
        {
            addon.annotations_mut().extend(value.clone().map(|value| (key.to_owned(), value)));
        }
        let own = (!self.set.is_empty()).then(|| (cluster.to_owned(), self.own_config_name()));
        if let Some((namespace, name)) = self.config.clone().or(own) {
            let type_ = ConfigType {
                group: AddOnDeploymentConfig::group(&()).into(),
                resource: AddOnDeploymentConfig::plural(&()).into(),
            };
            let config = AddOnConfig { type_, at: ConfigName { namespace, name } };
            // Values add to the configs that are there, and win by coming last.
            addon.spec.configs.retain(|old| {
                *old != config && (self.config.is_none() || old.type_ != config.type_)
            });
            addon.spec.configs.push(config);
        }
        Ok(match old {
            Some(_) => hub.call(api.replace(name, &self.write.params(), &addon)).await?,
            None => hub.call(api.create(&self.write.params(), &addon)).await?,
        })
    }

    /// The add-on renders nothing until this config exists, and owns it so that both go together.
    async fn write_values(
        &self,
        hub: &Hub,
        cluster: &str,
        addon: &ManagedClusterAddOn,
    ) -> Result<()> {
        let (api, name) = (
            Api::<AddOnDeploymentConfig>::namespaced(hub.client(), cluster),
            self.own_config_name(),
        );
        let old = hub.call(api.get(&name)).await.optional()?;
        let mut config =
            old.clone().unwrap_or_else(|| AddOnDeploymentConfig::new(&name, Default::default()));
        let is_left_over = config.owner_references().iter().any(|owner| {
            owner.name == self.name && Some(&owner.uid) != addon.metadata.uid.as_ref()
        });
        if old.is_none() || is_left_over {
            config.spec = Default::default();
            config.metadata.owner_references = addon.owner_ref(&()).map(|owner| vec![owner]);
        }
        let variables = &mut config.spec.customized_variables;
        for (name, value) in self.set.clone() {
            variables.retain(|variable| variable.name != name);
            variables.extend(value.map(|value| Variable { name, value }));
        }
        variables.sort_by(|a, b| a.name.cmp(&b.name));
        match old {
            Some(_) => hub.call(api.replace(&name, &self.write.params(), &config)).await?,
            None => hub.call(api.create(&self.write.params(), &config)).await?,
        };
        Ok(())
    }
}
