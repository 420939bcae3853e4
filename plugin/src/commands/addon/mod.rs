//! `kubectl work addon`.

mod create;
mod definition;
mod disable;
mod enable;
pub(super) mod list;
mod preview;
mod selector;
mod site;

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow};
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, ResourceExt};
use kubework_api::addon::names::DISABLED_ADDONS;
use kubework_api::cluster::ManagedCluster;
use serde_json::json;

use super::Globals;
use crate::hub::{FIELD_MANAGER, Hub, HubError, Optional, names, retry_on_conflict};

/// Define add-ons, and choose the clusters that have them
#[derive(clap::Subcommand)]
pub enum Command {
    Create(create::Args),
    Diff(preview::DiffArgs),
    Render(preview::RenderArgs),
    List(list::Args),
    Enable(enable::Args),
    Disable(disable::Args),
}

/// The flags of a command that changes an add-on.
#[derive(clap::Args)]
struct WriteArgs {
    /// Write nothing, and have the hub check the change
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    /// Wait until the clusters have the change and are well, and fail if one cannot
    #[arg(long, value_name = "GOAL", num_args = 0..=1, require_equals = true, default_missing_value = "ready")]
    #[arg(value_parser = ["ready", "true", "false"], hide_possible_values = true)]
    wait: Option<String>,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = names::duration)]
    timeout: Duration,
}

impl WriteArgs {
    fn params(&self) -> PostParams {
        PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), dry_run: self.dry_run }
    }

    fn timeout(&self) -> Option<Duration> {
        self.wait.as_ref().filter(|it| *it != "false").map(|_| self.timeout)
    }

    fn remark(&self) -> &'static str {
        if self.dry_run { " (server dry run)" } else { "" }
    }
}

impl Command {
    pub(super) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let (hub, targets) = (globals.connection.connect().await?, &globals.targets);
        let outcome = match self {
            Self::Create(args) => args.run(&hub, targets).await,
            Self::Diff(args) => return args.run(&hub, targets).await.map_err(explain),
            Self::Render(args) => args.run(&hub, targets).await,
            Self::List(args) => args.run(&hub, targets).await,
            Self::Enable(args) => args.run(&hub, targets).await,
            Self::Disable(args) => args.run(&hub, targets).await,
        };
        outcome.map(|()| ExitCode::SUCCESS).map_err(explain)
    }
}

pub(super) fn explain(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(HubError::NotServed(server)) => {
            anyhow!(
                "the hub at {server} has no add-on API; upgrade its work-hub chart with --set addons.enabled=true"
            )
        }
        _ => error,
    }
}

/// An add-on's name is a DNS label, as a cluster's is.
fn name(text: &str) -> Result<String, String> {
    names::cluster(text)
        .map_err(|_| "use at most 63 lower-case letters, digits and inner dashes".to_owned())
}

/// `NAME=VALUE` or `NAME-`, with a name that a template can use.
fn variable(text: &str) -> Result<(String, Option<String>), String> {
    let (name, value) = names::entry(text)?;
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    match name.bytes().next() {
        Some(first) if is_word && !first.is_ascii_digit() => Ok((name, value)),
        _ => Err(format!("{name:?} cannot name a value: use letters, digits and underscores")),
    }
}

/// Says on a cluster whether install strategies must keep `addon` off it.
async fn set_opt_out(
    hub: &Hub,
    cluster: &str,
    addon: &str,
    opts_out: bool,
    dry_run: bool,
) -> Result<()> {
    let api = Api::<ManagedCluster>::all(hub.client());
    retry_on_conflict(async || {
        let Some(record) = hub.call(api.get_metadata(cluster)).await.optional()? else { return Ok(()) };
        let listed = record.annotations().get(DISABLED_ADDONS).map_or("", String::as_str);
        let mut disabled: BTreeSet<_> = listed.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
        let has_changed = if opts_out { disabled.insert(addon) } else { disabled.remove(addon) };
        if has_changed {
            let list = Some(Vec::from_iter(disabled).join(",")).filter(|list| !list.is_empty());
            let metadata = json!({"resourceVersion": record.resource_version(), "annotations": {DISABLED_ADDONS: list}});
            let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), dry_run, ..PatchParams::default() };
            hub.call(api.patch_metadata(cluster, &params, &Patch::Merge(json!({"metadata": metadata})))).await?;
        }
        Ok(())
    })
    .await
}
