//! `kubectl work addon disable`.

use anyhow::{Result, ensure};
use kube::Api;
use kube::api::DeleteParams;
use kubework_api::addon::{ClusterManagementAddOn, ManagedClusterAddOn};

use crate::hub::{Hub, Optional, TargetArgs, for_each};
use crate::render::terminal;

/// Remove an add-on from clusters, and keep its install strategy from bringing it back
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl work addon disable greeter --cluster edge-1")]
pub struct Args {
    /// The add-on's name
    #[arg(value_name = "ADDON", value_parser = super::name)]
    name: String,
}

impl Args {
    pub(super) async fn run(self, hub: &Hub, targets: &TargetArgs) -> Result<()> {
        let name = &self.name;
        let defined = hub
            .call(Api::<ClusterManagementAddOn>::all(hub.client()).get_metadata(name))
            .await
            .optional()?;
        let disable = async |cluster: &String| {
            let api = Api::<ManagedClusterAddOn>::namespaced(hub.client(), cluster);
            let enabled = hub.call(api.get_metadata(name)).await.optional()?;
            ensure!(
                enabled.is_some() || defined.is_some(),
                "the hub has no add-on {name}; see `kubectl work addon list`"
            );
            super::set_opt_out(hub, cluster, name, true).await?;
            hub.call(api.delete(name, &DeleteParams::background())).await.optional()?;
            Ok(format!(
                "{cluster}/{name} {}",
                if enabled.is_some() { "disabled" } else { "was not enabled" }
            ))
        };
        for_each(&targets.resolve(hub).await?, disable)
            .await
            .iter()
            .for_each(|line| terminal::println(line));
        Ok(())
    }
}
