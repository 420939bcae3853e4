//! `kubectl work cluster list`.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::ListParams;
use kubework_api::cluster::{CLUSTER_AVAILABLE, ManagedCluster};
use kubework_api::conditions::READY;

use super::identity::ORIGIN_LABEL;
use crate::hub::{CLUSTER_LABEL, Hub, Silence};
use crate::render::data::Format;
use crate::render::table::{self, Table};
use crate::render::terminal;
use serde_json::json;

const OWN_LABELS: [&str; 3] = [CLUSTER_LABEL, ORIGIN_LABEL, "kubernetes.io/metadata.name"];

/// List the clusters, with when each was last seen and how many of its works are ready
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
        let (heartbeats, mut states) = (hub.heartbeats().await?, BTreeMap::new());
        hub.visit_clusters(None, |it| {
            states.extend(state(&it).map(|state| (it.name_any(), state)))
        })
        .await?;
        let mut table =
            Table::new(["NAME", "WORKS", "READY", "STATUS", "LAST-SEEN", "AGE", "LABELS"]);
        let mut rows = Vec::new();
        for mut cluster in clusters {
            let name = cluster.name.unwrap_or_default();
            let (all, ready) = counts.remove(&name).unwrap_or_default();
            let (state, seen) =
                (states.get(&name).copied().unwrap_or("Unknown"), heartbeats.get(&name));
            let age = table::age(cluster.creation_timestamp.as_ref(), Timestamp::now());
            cluster
                .labels
                .get_or_insert_default()
                .retain(|key, _| !OWN_LABELS.contains(&key.as_str()));
            rows.push(json!({"name": name, "works": all, "ready": ready, "status": state, "lastSeen": seen, "creationTimestamp": cluster.creation_timestamp, "labels": cluster.labels}));
            table.push([
                name,
                all.to_string(),
                ready.to_string(),
                state.to_owned(),
                seen.map(|it| table::age(Some(it), Timestamp::now())).unwrap_or_default(),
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

/// `None` for a cluster that has never sent a heartbeat.
fn state(cluster: &ManagedCluster) -> Option<&'static str> {
    let available =
        cluster.condition(CLUSTER_AVAILABLE).filter(|it| it.is_true()).map(|_| "Available");
    available.or(Silence::of(cluster).map(|it| it.word))
}
