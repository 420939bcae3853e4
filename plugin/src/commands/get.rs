//! `kubectl work get`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::TryStreamExt;
use kube::api::ListParams;
use kube::runtime::watcher;

use super::Globals;
use crate::hub::{self, Change, Hub, Work, WorkId, names};
use crate::render::listing::{Listing, Output, Shape};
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
        let mut found = BTreeSet::new();
        let add = |work: Work| {
            if self.wants(&work) {
                listing.add(&work, false);
                found.insert(work.id().name);
            }
        };
        if self.all_clusters {
            hub.visit(&hub.works(None), self.list_params(), add).await?;
            for name in self.names.iter().filter(|name| !found.contains(*name)) {
                terminal::fail(&format!("no cluster has a work {name:?}"));
            }
        } else if self.names.is_empty() {
            let list = async |cluster: &String| {
                Ok(hub.list(&hub.works(Some(cluster)), self.list_params()).await?)
            };
            hub::for_each(&clusters, list).await.into_iter().flatten().for_each(add);
        } else {
            let ids = WorkId::each(&clusters, &self.names);
            hub::for_each(&ids, async |id| hub.get(id).await).await.into_iter().for_each(add);
        }
        if found.is_empty() && terminal::has_failed() {
            return Ok(());
        }
        if found.is_empty() && listing.is_table() {
            let place =
                if self.all_clusters { "any cluster".to_owned() } else { clusters.join(", ") };
            terminal::note(&format!("No works found on {place}."));
            return Ok(());
        }
        let is_single = self.names.len() == 1 && clusters.len() == 1;
        terminal::print(&listing.render(if is_single { Shape::Single } else { Shape::List })?);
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

    fn list_params(&self) -> ListParams {
        ListParams {
            label_selector: self.selector.clone(),
            field_selector: self.field_selector(),
            limit: Some(self.chunk_size),
            ..ListParams::default()
        }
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
        let mut news = futures::stream::select_all(scopes.into_iter().map(|scope| {
            let mut shown = Shown::default();
            hub.watch(scope, config.clone()).map_ok(move |change| shown.news(change))
        }));
        while !terminal::stdout_is_closed()
            && let Some(mut news) = news.try_next().await?
        {
            news.retain(|(work, _)| self.wants(work));
            if !news.is_empty() {
                news.iter().for_each(|(work, gone)| listing.add(work, *gone));
                terminal::print(&listing.render(Shape::Stream)?);
            }
        }
        Ok(())
    }
}

/// The last form of each work that one watch has reported.
#[derive(Default)]
struct Shown(BTreeMap<WorkId, Work>);

impl Shown {
    /// The works to print, and whether each is gone. A list after a gap in the watch repeats what
    /// was shown, and lacks what was deleted meanwhile.
    fn news(&mut self, change: Change) -> Vec<(Work, bool)> {
        let (gone, present) = match change {
            Change::Listed(works) => {
                let uids = BTreeSet::from_iter(works.iter().map(|work| &work.metadata.uid));
                let gone = self.0.extract_if(.., |_, work| !uids.contains(&work.metadata.uid));
                (gone.map(|(_, work)| work).collect(), works)
            }
            Change::Updated(work) => (vec![], vec![*work]),
            Change::Deleted(work) => {
                self.0.remove(&work.id());
                (vec![*work], vec![])
            }
        };
        let changed = present.into_iter().filter(|work| {
            let before = self.0.insert(work.id(), work.clone());
            before.is_none_or(|old| old.metadata.resource_version != work.metadata.resource_version)
        });
        gone.into_iter().map(|work| (work, true)).chain(changed.map(|work| (work, false))).collect()
    }
}
