//! `kubectl work cluster list`.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use kube::api::ListParams;
use kubework_api::conditions::READY;

use super::identity::ORIGIN_LABEL;
use crate::hub::{CLUSTER_LABEL, Hub};
use crate::render::data::Format;
use crate::render::table::{self, Table};
use crate::render::terminal;
use serde_json::json;

const OWN_LABELS: [&str; 3] = [CLUSTER_LABEL, ORIGIN_LABEL, "kubernetes.io/metadata.name"];

/// List the clusters, with how many of their works are ready
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl work cluster list -l env=prod")]
pub struct Args {
    /// Only the clusters with these labels
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// Print only the names, or a list for programs
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    Name,
    Json,
    Yaml,
}

impl Args {
    pub(super) async fn run(self, hub: &Hub) -> Result<()> {
        let clusters = hub.clusters(self.selector.as_deref().unwrap_or_default()).await?;
        let format = match self.output {
            Some(Output::Json) => Some(Format::Json),
            Some(Output::Yaml) => Some(Format::Yaml),
            Some(Output::Name) | None => None,
        };
        if clusters.is_empty() && format.is_none() {
            terminal::note("No clusters found; `kubectl work cluster add` registers one.");
            return Ok(());
        }
        if self.output == Some(Output::Name) {
            clusters
                .iter()
                .flat_map(|cluster| &cluster.name)
                .for_each(|name| terminal::println(name));
            return Ok(());
        }
        let mut counts = BTreeMap::<String, (usize, usize)>::new();
        hub.visit_works(None, ListParams::default(), |work| {
            let (all, ready) = counts.entry(work.id().cluster).or_default();
            *all += 1;
            *ready +=
                usize::from(work.current_condition(READY).is_some_and(|ready| ready.is_true()));
        })
        .await?;
        let mut table = Table::new(["NAME", "WORKS", "READY", "AGE", "LABELS"]);
        let mut rows = Vec::new();
        for mut cluster in clusters {
            let name = cluster.name.unwrap_or_default();
            let (all, ready) = counts.remove(&name).unwrap_or_default();
            let age = table::age(cluster.creation_timestamp.as_ref(), Timestamp::now());
            cluster
                .labels
                .get_or_insert_default()
                .retain(|key, _| !OWN_LABELS.contains(&key.as_str()));
            rows.push(json!({"name": name, "works": all, "ready": ready, "creationTimestamp": cluster.creation_timestamp, "labels": cluster.labels}));
            table.push([
                name,
                all.to_string(),
                ready.to_string(),
                age,
                table::labels(cluster.labels.as_ref()),
            ]);
        }
        terminal::print(
            &format.map_or_else(|| Ok(table.render()), |format| format.one(&rows.into()))?,
        );
        Ok(())
    }
}
