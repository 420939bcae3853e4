//! `kubectl work rollout history` and `undo`.

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use kube::api::ListParams;
use kubework_api::fleet::WorkRevision;
use kubework_api::fleet::names::{OWNER_SET_LABEL, REVISION_LABEL};
use kubework_api::fleet::options::{self, SetOptions};
use serde_json::json;

use super::{SetArg, WaitArgs};
use crate::author::hooks_to_run;
use crate::fleet::{Set, SetHandle, revision_of};
use crate::hub::{self, HubError};
use crate::render::data::Format;
use crate::render::table::{self, Table};
use crate::render::terminal;
use crate::state::{changes, objects};

/// List a set's revisions, and how many clusters have each
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  kubectl work rollout history shop")]
pub struct HistoryArgs {
    #[command(flatten)]
    pub set: SetArg,
    /// A list for programs
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

/// Put an earlier revision back; it rolls out as any other does
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl work rollout undo shop --wait
  kubectl work rollout undo shop --to-revision 3")]
pub struct UndoArgs {
    #[command(flatten)]
    pub set: SetArg,
    /// Its number or its name in `rollout history` [default: the one before the present]
    #[arg(long, value_name = "REVISION")]
    pub to_revision: Option<String>,
    /// Go ahead although that revision's Helm hooks, those of an install too, then run again
    #[arg(long)]
    run_hooks: bool,
    #[command(flatten)]
    pub(super) wait: WaitArgs,
}

impl HistoryArgs {
    pub async fn run(&self, handle: &SetHandle<'_>) -> Result<()> {
        let (present, works) = (revision_of(&handle.get_ours().await?), handle.works().await?);
        let mut entries = Vec::new();
        for it in revisions(handle).await? {
            let having = works.iter().filter(|work| {
                work.metadata.deletion_timestamp.is_none()
                    && work.labels().get(REVISION_LABEL).is_some_and(|own| own == name(&it))
            });
            entries.push(Entry {
                number: it.spec.number,
                revision: name(&it).to_owned(),
                clusters: std::collections::BTreeSet::from_iter(having.map(ResourceExt::namespace))
                    .len(),
                creation_timestamp: it.creation_timestamp(),
                current: name(&it) == present,
            });
        }
        self.print(&entries)
    }

    pub fn print(&self, entries: &[Entry]) -> Result<()> {
        let mut table = Table::new(["NUMBER", "REVISION", "CLUSTERS", "AGE", "CURRENT"]);
        for it in entries {
            let age = table::age(it.creation_timestamp.as_ref(), Timestamp::now());
            let current = if it.current { "yes" } else { "" };
            table.push([
                &*it.number.to_string(),
                &it.revision,
                &it.clusters.to_string(),
                &age,
                current,
            ]);
        }
        terminal::print(
            &self.output.map_or_else(|| Ok(table.render()), |it| it.one(&json!(entries)))?,
        );
        Ok(())
    }
}

/// One line of a history.
#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub number: i64,
    pub revision: String,
    pub clusters: usize,
    pub creation_timestamp: Option<Time>,
    pub current: bool,
}

impl UndoArgs {
    pub async fn run(&self, handle: &SetHandle<'_>) -> Result<()> {
        let (read, all) = (handle.get_ours().await?, revisions(handle).await?);
        let was = revision_of(&read);
        let earlier = match &self.to_revision {
            Some(wanted) => {
                all.iter().find(|it| name(it) == wanted || it.spec.number.to_string() == *wanted)
            }
            None => all.iter().rfind(|it| name(it) != was),
        };
        let earlier =
            earlier.context("the set has no such revision; see `kubectl work rollout history`")?;
        let (now, then) = (
            handle.content(&read).await?.as_work(&handle.name),
            handle.content(&rolled_back(read.clone(), earlier)).await?.as_work(&handle.name)?,
        );
        let now = now.unwrap_or_else(|_| json!({}).into());
        let hooks = hooks_to_run(&now, &then);
        ensure!(
            hooks.is_empty() || self.run_hooks,
            "these hooks of that revision would run again: {}; --run-hooks goes ahead, and `rollout apply` of the older chart runs its upgrade hooks instead",
            objects::list(hooks)
        );
        let set = hub::retry_on_conflict(async || {
            let set = handle.get().await?;
            if (set.uid(), &revision_of(&set)) != (read.uid(), &was) {
                bail!("someone has changed the set meanwhile; see `kubectl work rollout history`");
            }
            Ok(handle.store(&rolled_back(set, earlier), false).await?)
        });
        let set = set.await?;
        terminal::println(&format!(
            "{handle} {} (revision {})",
            if name(earlier) == was { "unchanged" } else { "rolled back" },
            revision_of(&set)
        ));
        super::tell_of_removals(
            handle,
            changes::removals(&now, &then, &Default::default()).iter().map(|(_, it)| it),
        );
        if SetOptions::parse(set.annotations()).is_ok_and(|it| it.paused) {
            terminal::warn(
                "the set is paused, so no work changes until `kubectl work rollout resume`",
            );
        }
        self.wait.run(handle, &set, terminal::println).await
    }
}

fn rolled_back(mut set: Set, to: &WorkRevision) -> Set {
    set.spec.manifest_work_template = to.spec.template.clone();
    set.annotations_mut().retain(|key, _| !options::is_revised(key));
    set.annotations_mut().extend(to.spec.options.clone());
    set
}

/// Oldest first.
async fn revisions(handle: &SetHandle<'_>) -> Result<Vec<WorkRevision>> {
    let own = ListParams::default().labels(&format!("{OWNER_SET_LABEL}={}", handle.name));
    let mut all = match handle.hub.list(&handle.api::<WorkRevision>(), own).await {
        Err(HubError::NotServed(_)) => bail!(
            "the hub keeps no revisions; replicaSets.enabled in the work-hub chart installs their CRD"
        ),
        listed => listed?,
    };
    all.sort_by_key(|it| it.spec.number);
    Ok(all)
}

fn name(revision: &WorkRevision) -> &str {
    revision.labels().get(REVISION_LABEL).map_or("", String::as_str)
}
