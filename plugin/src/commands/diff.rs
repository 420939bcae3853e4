//! `kubectl work diff`.

use std::collections::BTreeMap;
use std::io;
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::Globals;
use crate::author::{AuthorArgs, Draft, IfExists, Target};
use crate::hub::{self, Hub, HubError, Work};
use crate::render::{diff, terminal};
use crate::state::changes;

/// Show what `apply` would create, change, delete or release
#[derive(clap::Args)]
#[command(after_help = "\
It exits with 0 if nothing would change, 1 if something would, and 2 on an error.
The values of Secrets are masked.

Examples:
  kubectl work diff shop -f manifests/ --cluster edge-1")]
pub struct Args {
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
            let mut neighbours = hub.neighbours(&id.cluster, &[(*id).clone()]).await?;
            let others =
                previews.iter().filter(|(other, _)| other.cluster == id.cluster && *other != id);
            others.for_each(|(_, (_, new))| neighbours.expect(new));
            let (old, new) = &previews[id];
            let changes = changes::between(old.as_ref(), new, &neighbours);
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
