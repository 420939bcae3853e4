//! `kubectl work get`.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use futures::StreamExt;
use kube::api::ListParams;
use kube::runtime::watcher;

use super::Globals;
use crate::hub::{self, Change, Hub, Work, WorkId, names};
use crate::render::listing::{Listing, Output};
use crate::render::terminal;

/// List works
#[derive(clap::Args)]
#[command(
    visible_alias = "list",
    after_help = "\
Examples:
  kubectl work get --cluster edge-1
  kubectl work get shop -A -o wide --watch
  kubectl work get -A -l team=web -o 'jsonpath={.items[*].metadata.name}'"
)]
pub struct Args {
    /// Only the works of these names
    #[arg(value_name = "WORK", value_parser = names::work)]
    names: Vec<String>,
    /// Look on every cluster
    #[arg(short = 'A', long, alias = "all-namespaces")]
    all_clusters: bool,
    /// Only the works with these labels
    #[arg(short = 'l', long, conflicts_with = "names")]
    selector: Option<String>,
    /// After the list, print each change
    #[arg(short, long)]
    watch: bool,
    /// wide, yaml, json, name or jsonpath=TEMPLATE
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
    /// Leave out the table's header
    #[arg(long)]
    no_headers: bool,
    /// How many works to fetch in one request
    #[arg(long, default_value_t = 500, value_name = "COUNT", hide_short_help = true)]
    chunk_size: u32,
}

impl Args {
    pub(super) async fn run(self, globals: &Globals) -> Result<()> {
        let hub = globals.connection.connect().await?;
        let clusters =
            if self.all_clusters { Vec::new() } else { globals.targets.resolve(&hub).await? };
        let output = self.output.clone().unwrap_or_default();
        let mut listing = Listing::new(output, clusters.len() != 1, !self.no_headers);
        if self.watch {
            return self.watch(&hub, &clusters, &mut listing).await;
        }
        let works = if self.all_clusters {
            self.list(&hub, None).await?
        } else if self.names.is_empty() {
            hub::for_each(&clusters, async |cluster| self.list(&hub, Some(cluster)).await)
                .await
                .concat()
        } else {
            let ids = WorkId::each(&clusters, &self.names);
            hub::for_each(&ids, async |id| hub.get(id).await).await
        };
        if works.is_empty() && terminal::has_failed() {
            return Ok(());
        }
        if works.is_empty() && listing.is_table() {
            let place =
                if self.all_clusters { "any cluster".to_owned() } else { clusters.join(", ") };
            terminal::note(&format!("No works found on {place}."));
            return Ok(());
        }
        let text = match &works[..] {
            [work] if self.names.len() == 1 && clusters.len() == 1 => listing.one(work)?,
            _ => listing.many(&works)?,
        };
        terminal::print(&text);
        Ok(())
    }

    fn wants(&self, work: &Work) -> bool {
        self.names.is_empty() || self.names.contains(&work.id().name)
    }

    /// With one name, the server can do the choosing.
    fn field_selector(&self) -> Option<String> {
        let [name] = &self.names[..] else { return None };
        Some(format!("metadata.name={name}"))
    }

    async fn list(&self, hub: &Hub, cluster: Option<&str>) -> Result<Vec<Work>> {
        let params = ListParams {
            label_selector: self.selector.clone(),
            field_selector: self.field_selector(),
            limit: Some(self.chunk_size),
            ..ListParams::default()
        };
        let mut works = hub.list(&hub.works(cluster), params).await?;
        works.retain(|work| self.wants(work));
        for name in &self.names {
            ensure!(
                works.iter().any(|work| work.id().name == *name),
                "no cluster has a work {name:?}"
            );
        }
        Ok(works)
    }

    async fn watch(&self, hub: &Hub, clusters: &[String], listing: &mut Listing) -> Result<()> {
        let config = watcher::Config {
            label_selector: self.selector.clone(),
            field_selector: self.field_selector(),
            page_size: Some(self.chunk_size),
            ..watcher::Config::default()
        };
        let scopes = if self.all_clusters {
            vec![None]
        } else {
            clusters.iter().map(|c| Some(c.as_str())).collect()
        };
        let mut changes = futures::stream::select_all(
            scopes.into_iter().map(|scope| hub.watch(scope, config.clone())),
        );
        // A list after a gap in the watch repeats what was shown.
        let mut shown = BTreeMap::new();
        while !terminal::stdout_is_closed()
            && let Some(change) = changes.next().await
        {
            let (mut works, gone) = match change? {
                Change::Listed(works) => (works, false),
                Change::Updated(work) => (vec![*work], false),
                Change::Deleted(work) => (vec![*work], true),
            };
            works.retain(|work| {
                let version = &work.metadata.resource_version;
                let before = if gone {
                    shown.remove(&work.id()).and(None)
                } else {
                    shown.insert(work.id(), version.clone())
                };
                self.wants(work) && before.as_ref() != Some(version)
            });
            terminal::print(&listing.changed(&works, gone)?);
        }
        Ok(())
    }
}
