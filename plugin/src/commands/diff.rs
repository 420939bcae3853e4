//! `kubectl work diff`.

use std::collections::BTreeMap;
use std::io;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use kubework_api::dry_run::Effect;

use super::Globals;
use crate::author::{AuthorArgs, Draft, IfExists, Target};
use crate::hub::{self, Hub, HubError, Work, names};
use crate::render::{diff, terminal};
use crate::state::changes::{self, Change};
use crate::state::live;

/// Show what `apply` would create, change, delete or release
#[derive(clap::Args)]
#[command(after_help = "\
It exits with 0 if nothing would change, 1 if something would, and 2 on an error.
With --live, an object that the cluster would refuse is an error. The values of Secrets are masked.

Examples:
  kubectl work diff shop -f manifests/ --cluster edge-1
  kubectl work diff shop -f manifests/ --cluster edge-1 --live")]
pub struct Args {
    /// Compare with the cluster itself, in a dry run through its agent
    #[arg(long)]
    live: bool,
    /// How long to wait for each agent
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = names::duration, requires = "live")]
    timeout: Duration,
    #[command(flatten)]
    author: AuthorArgs,
}

impl Args {
    pub(super) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let draft = self.author.read(IfExists::Update)?;
        let hub = globals.connection.connect().await?;
        let targets = draft.targets(&globals.targets, Some(&hub)).await?;
        let colour = terminal::has_colour(&io::stdout());
        let previews = hub::for_each(&targets, async |target| {
            let (old, new) = preview(&hub, &draft, target).await?;
            if let Some(fault) = old.iter().chain([&new]).find_map(Work::fault) {
                bail!(
                    "the work cannot be decoded, so there is no telling what would change: {fault}"
                );
            }
            Ok((&target.id, (old, new)))
        });
        let previews = BTreeMap::from_iter(previews.await);
        let ids =
            Vec::from_iter(targets.iter().map(|it| &it.id).filter(|id| previews.contains_key(id)));
        let diffs = hub::for_each(&ids, async |id| {
            let others =
                previews.iter().filter(|(other, _)| other.cluster == id.cluster && *other != id);
            let (others, (old, new)) =
                (Vec::from_iter(others.map(|(_, (_, new))| new)), &previews[id]);
            let changes = if self.live {
                on_the_cluster(&hub, new, &others, self.timeout).await?
            } else {
                let mut neighbours = hub.neighbours(&id.cluster, &[(*id).clone()]).await?;
                others.iter().for_each(|other| neighbours.expect(other));
                changes::between(old.as_ref(), new, &neighbours)
            };
            changes
                .iter()
                .map(|change| diff::render(id, change, colour))
                .collect::<Result<String>>()
        });
        let text = diffs.await.concat();
        terminal::print_styled(&text);
        Ok(ExitCode::from(u8::from(!text.is_empty())))
    }
}

async fn on_the_cluster(
    hub: &Hub,
    work: &Work,
    others: &[&Work],
    timeout: Duration,
) -> Result<Vec<Change>> {
    let report = hub.dry_run(work, timeout).await?;
    if let Some(why) = report.delay.as_ref().filter(|_| !report.entries.is_empty()) {
        terminal::warn(&format!("{work}: these changes would wait, since {why}"));
    }
    for (effect, what) in
        [(Effect::Refuse, "would be refused"), (Effect::Unknown, "cannot be judged")]
    {
        let count = report.entries.iter().filter(|entry| entry.effect == effect).count();
        if count > 0 {
            terminal::fail(&format!("{work}: {count} of its objects {what}"));
        }
    }
    Ok(live::changes(work, &report.entries, others))
}

/// The work now and after a dry run, so that the hub's defaults are no difference. Someone who may
/// only read gets the defaults that are known here.
async fn preview(hub: &Hub, draft: &Draft, target: &Target<'_>) -> Result<(Option<Work>, Work)> {
    match draft.store_afresh(hub, target, true).await {
        Err(error) if matches!(error.downcast_ref(), Some(HubError::Forbidden(_))) => {
            let old = hub.find(&target.id).await?;
            let mut new = draft.compose(target, old.as_ref())?.json().clone();
            kubework_rules::admission::default(&mut new);
            Ok((old, new.into()))
        }
        outcome => outcome,
    }
}
