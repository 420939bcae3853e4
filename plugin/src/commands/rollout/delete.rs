//! `kubectl work rollout delete`.

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use kube::ResourceExt;
use kube::api::{DeleteParams, Preconditions};
use kubework_api::fleet::names::{REVISION_LABEL, WORK_PLACEMENT_LABEL};
use kubework_api::fleet::options::PAUSED;
use kubework_api::names::REPLICA_SET_LABEL;
use serde_json::json;

use super::SetArg;
use crate::fleet::{Set, SetHandle, await_options};
use crate::follow::{TimeoutArgs, follow};
use crate::hub::{self, Optional, WorkId};
use crate::render::terminal;
use crate::state::goal::Goal;

/// Delete a set and, on every cluster at once, its works
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl work rollout delete shop
  kubectl work rollout delete shop --keep-works")]
pub struct Args {
    #[command(flatten)]
    pub set: SetArg,
    /// Leave the works, as ordinary ones
    #[arg(long)]
    keep_works: bool,
    /// Whether to wait until the works are gone
    #[arg(long, value_name = "BOOL", default_value_t = true, action = clap::ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    wait: bool,
    #[command(flatten)]
    timeout: TimeoutArgs,
}

impl Args {
    pub async fn run(&self, handle: &SetHandle<'_>) -> Result<()> {
        let set = if self.keep_works { release(handle).await? } else { handle.get().await? };
        let mut works = handle.whole_works(false).await?;
        ensure!(
            works.is_empty() || !self.keep_works,
            "the set has new works, and is left paused; run the command again"
        );
        let same = DeleteParams::default()
            .preconditions(Preconditions { uid: set.uid(), resource_version: None });
        handle.hub.call(handle.api::<Set>().delete(&handle.name, &same)).await.optional()?;
        if self.wait {
            // Until then, a roll-out can make more works.
            let mut changes =
                handle.hub.watch_one(handle.api::<Set>(), &handle.name).try_filter(|it| {
                    std::future::ready(it.as_ref().is_none_or(|it| it.uid() != set.uid()))
                });
            let gone = tokio::time::timeout(self.timeout.limit(), changes.try_next()).await;
            gone.ok().context("the set is still being deleted; its controller may not run, or in the foreground it waits for its works")??;
            works.extend(handle.whole_works(false).await?);
            follow(handle.hub, works, &Goal::Deleted, self.timeout, terminal::println).await;
        }
        if !terminal::has_failed() {
            terminal::println(&format!(
                "{handle} {}",
                if self.wait { "deleted" } else { "deleting" }
            ));
        }
        Ok(())
    }
}

/// Takes the set's labels off its works. Unless it is paused first, it makes them again.
async fn release(handle: &SetHandle<'_>) -> Result<Set> {
    let set = await_options(
        handle,
        &handle.annotate(&handle.get_ours().await?, PAUSED, Some("true")).await?,
    )
    .await?;
    let works = Vec::from_iter(
        handle
            .works()
            .await?
            .iter()
            .map(|it| WorkId::new(&it.namespace().unwrap_or_default(), &it.name_any())),
    );
    let patch = json!({"metadata": {"labels": {REPLICA_SET_LABEL: null, WORK_PLACEMENT_LABEL: null, REVISION_LABEL: null}}});
    let released =
        hub::for_each(&works, async |id| Ok(handle.hub.patch(id, &patch).await.map(|_| id)?)).await;
    released.iter().for_each(|id| terminal::println(&format!("{id} kept")));
    ensure!(released.len() == works.len(), "the set is left paused; run the command again");
    Ok(set)
}
