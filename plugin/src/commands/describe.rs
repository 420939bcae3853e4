//! `kubectl work describe`.

use anyhow::Result;
use jiff::Timestamp;

use super::Globals;
use crate::hub::{self, WorkId, names};
use crate::render::data::Format;
use crate::render::{description, terminal};

/// Show a work's objects, what deleting it would do, and what stands in its way
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl work describe shop --cluster edge-1")]
pub struct Args {
    /// The works' names
    #[arg(value_name = "WORK", required = true, value_parser = names::work)]
    names: Vec<String>,
    /// A list of the same facts, for programs
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Args {
    pub(super) async fn run(self, globals: &Globals) -> Result<()> {
        let hub = globals.connection.connect().await?;
        let ids = globals.targets.works(&hub, &self.names).await?;
        let mut clusters = Vec::from_iter(ids.iter().map(|it| it.cluster.clone()));
        clusters.dedup();
        let silences = hub.silences(&clusters).await?;
        let read = async |id: &WorkId| {
            anyhow::Ok((
                hub.get(id).await?,
                hub.neighbours(&id.cluster, std::slice::from_ref(id)).await?,
            ))
        };
        if let Some(format) = self.output {
            let all = hub::for_each(&ids, async |id| {
                read(id).await.map(|(work, others)| {
                    description::json(&work, &others, silences.get(&id.cluster))
                })
            });
            terminal::print(&format.one(&all.await.into())?);
        } else {
            let all = hub::for_each(&ids, async |id| {
                read(id).await.map(|(work, others)| {
                    description::describe_under(
                        &work,
                        &others,
                        silences.get(&id.cluster),
                        Timestamp::now(),
                    )
                })
            });
            terminal::print(&all.await.join("\n\n"));
        }
        Ok(())
    }
}
