//! `kubectl work addon disable`.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use kube::api::DeleteParams;
use kube::{Api, ResourceExt};
use kubework_api::addon::names::HOSTING_CLUSTER;
use kubework_api::addon::{ClusterManagementAddOn, ManagedClusterAddOn};

use super::WriteArgs;
use crate::addons::{self, AddOnHandle};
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
    #[command(flatten)]
    write: WriteArgs,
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
            let dry_run = self.write.dry_run;
            super::set_opt_out(hub, cluster, name, true, dry_run).await?;
            hub.call(api.delete(name, &DeleteParams { dry_run, ..DeleteParams::background() }))
                .await
                .optional()?;
            Ok((cluster.clone(), enabled))
        };
        let disabled = for_each(&targets.resolve(hub).await?, disable).await;
        for (cluster, enabled) in &disabled {
            let outcome = if enabled.is_some() { "disabled" } else { "was not enabled" };
            terminal::println(&format!("{cluster}/{name} {outcome}{}", self.write.remark()));
        }
        if let Some(deadline) = self.write.timeout().map(|it| Instant::now() + it) {
            for (cluster, enabled) in &disabled {
                let host = enabled.as_ref().and_then(|it| it.annotations().get(HOSTING_CLUSTER));
                let left = deadline.saturating_duration_since(Instant::now());
                addons::await_removal(AddOnHandle { hub, name }, cluster, host, left)
                    .await
                    .context(cluster.clone())?;
            }
        }
        Ok(())
    }
}
