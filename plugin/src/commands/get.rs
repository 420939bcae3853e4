//! `kubectl work get`.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::TryStreamExt;
use kube::ResourceExt;
use kube::api::ListParams;
use kube::runtime::watcher;

use super::Globals;
use crate::hub::{self, Change, Hub, Work, WorkId, names};
use crate::render::listing::{Listing, Output, Shape};
use crate::render::terminal;

const SILENCES_LAST: Duration = Duration::from_secs(5);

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
        listing.heed(hub.silences(&clusters).await?);
        if self.watch {
            return self.watch(&hub, &clusters, &mut listing).await;
        }
        let mut rows = BTreeMap::new();
        let add = |work: Work| {
            rows.extend(self.wants(&work).then(|| (work.id(), listing.entry(&work, false))))
        };
        if self.all_clusters {
            match &self.names[..] {
                [name] => hub.visit_namesakes(name, add).await?,
                _ => hub.visit_works(None, self.list_params(), add).await?,
            }
            for name in self.names.iter().filter(|name| rows.keys().all(|id| id.name != **name)) {
                terminal::fail(&format!("no cluster has a work {name:?}"));
            }
        } else if self.names.is_empty() {
            let add = RefCell::new(add);
            let list = async |cluster: &String| {
                Ok(hub
                    .visit_works(Some(cluster), self.list_params(), |work| add.borrow_mut()(work))
                    .await?)
            };
            hub::for_each(&clusters, list).await;
        } else {
            let ids = WorkId::each(&clusters, &self.names);
            hub::for_each(&ids, async |id| hub.get(id).await).await.into_iter().for_each(add);
        }
        if rows.is_empty() && terminal::has_failed() {
            return Ok(());
        }
        if rows.is_empty() && listing.is_table() {
            let place =
                if self.all_clusters { "any cluster".to_owned() } else { clusters.join(", ") };
            terminal::note(&format!("No works found on {place}."));
            return Ok(());
        }
        rows.into_values().for_each(|entry| listing.take(entry));
        let is_single = self.names.len() == 1 && clusters.len() == 1;
        terminal::print(&listing.render(if is_single { Shape::Single } else { Shape::List })?);
        Ok(())
    }

    fn wants(&self, work: &Work) -> bool {
        self.names.is_empty() || self.names.contains(&work.id().name)
    }

    fn list_params(&self) -> ListParams {
        ListParams {
            label_selector: self.selector.clone(),
            limit: Some(self.chunk_size),
            ..ListParams::default()
        }
    }

    async fn watch(&self, hub: &Hub, clusters: &[String], listing: &mut Listing) -> Result<()> {
        // With one name, the server can do the choosing.
        let selections = if let [name] = &self.names[..] {
            hub::selections(name).into()
        } else {
            vec![self.list_params()]
        };
        let config =
            |ListParams { label_selector, field_selector, .. }: ListParams| watcher::Config {
                label_selector,
                field_selector,
                page_size: Some(self.chunk_size),
                ..watcher::Config::default()
            };
        let scopes = if self.all_clusters {
            vec![None]
        } else {
            clusters.iter().map(|c| Some(c.as_str())).collect()
        };
        let watches = scopes
            .into_iter()
            .flat_map(|scope| selections.iter().map(move |it| (scope, it.clone())));
        let mut news = futures::stream::select_all(watches.map(|(scope, selection)| {
            // The watch by name leaves a work that has parts to the one by label.
            let (mut shown, is_by_name) = (Shown::default(), selection.field_selector.is_some());
            hub.watch(scope, config(selection)).map_ok(move |change| {
                let mut news = shown.news(change);
                news.retain(|(work, _)| !(is_by_name && work.may_have_parts()));
                news
            })
        }));
        let mut looked = Instant::now();
        while !terminal::stdout_is_closed()
            && let Some(mut news) = news.try_next().await?
        {
            news.retain(|(work, _)| self.wants(work));
            if !news.is_empty() {
                // A cluster that returns writes its works' status at once, so this is when to look again.
                if looked.elapsed() > SILENCES_LAST
                    && let Ok(silences) = hub.silences(clusters).await
                {
                    listing.heed(silences);
                    looked = Instant::now();
                }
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
        let touched = match &change {
            Change::Listed(works) => works.iter().collect(),
            Change::Updated(work) | Change::Deleted(work) => vec![&**work],
        };
        let is_news = |work: &&Work| {
            self.0
                .get(&work.id())
                .is_none_or(|old| old.resource_version() != work.resource_version())
        };
        let mut changed = BTreeSet::from_iter(touched.into_iter().filter(is_news).map(Work::whole));
        let gone = BTreeMap::from_iter(
            change.apply_to(&mut self.0).into_iter().map(|it| (it.whole(), it)),
        );
        changed.extend(gone.keys().cloned());
        let one = |id: WorkId| {
            let after = WorkId { name: format!("{}.part-~", id.name), ..id.clone() };
            let parts = self.0.range(&id..&after).map(|(_, it)| it).filter(|it| it.whole() == id);
            let now = Work::join(parts.cloned().collect());
            let is_gone = |last: &&Work| {
                now.as_ref().is_none_or(|now| last.id() == id && now.uid().is_some())
            };
            let last =
                gone.get(&id).filter(is_gone).and_then(|last| Work::join(vec![last.clone()]));
            [last.map(|it| (it, true)), now.map(|it| (it, false))]
        };
        let mut news = Vec::from_iter(changed.into_iter().flat_map(one).flatten());
        news.sort_by_key(|(_, is_gone)| !is_gone);
        news
    }
}
