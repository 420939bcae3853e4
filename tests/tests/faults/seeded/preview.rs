//! What the real plugin says that a command will do.

use anyhow::{Context, Result, ensure};
use kubework_tests::{Cluster, Tool};

use super::model::Write;
use super::snapshot::{Snapshot, text};
use super::universe::{self, Id};

/// The predictions that have no condition.
pub struct Preview {
    /// Each object, whether it stays, and the line that says so.
    claims: Vec<(Id, bool, String)>,
}

impl Preview {
    /// Previews the writes, which delete works or replace one, and then makes them.
    pub async fn ask_and_run(hub: &Cluster, cluster: &str, writes: &[Write]) -> Result<Self> {
        let plugin = |verb| -> Tool { hub.kubectl(["work", verb, "--cluster", cluster]) };
        let output = if let [Write::PutWork(work)] = writes {
            let diff = plugin("diff").args(["--validate=false", "-f", "-"]);
            let diff = diff.stdin(work.to_string()).run().await?;
            ensure!(diff.code == 1, "{diff}");
            hub.apply(work).await?;
            diff.stdout
        } else {
            let names = Vec::from_iter(writes.iter().filter_map(|write| match write {
                Write::DeleteWork(work) => Some(text(&work["metadata"]["name"])),
                _ => None,
            }));
            let dry_run = plugin("delete").args(&names).arg("--dry-run").succeeds().await?;
            plugin("delete").args(&names).arg("--wait=false").succeeds().await?;
            dry_run
        };
        Self::read(&output)
    }

    fn read(output: &str) -> Result<Self> {
        let mut claims = Vec::new();
        for line in output.lines().filter(|it| !it.contains("unless") && !it.contains("may go")) {
            let words = line.split_once(": ").map_or("", |(_, words)| words);
            let (object, stays) = match Vec::from_iter(words.split([' ', ',']))[..] {
                ["release", object, ..] | [object, "would", "be", "kept", ..] => (object, true),
                ["delete", object, ..] | [object, "would", "be", "deleted", ..] => (object, false),
                _ => continue,
            };
            let id = universe::all().find(|id| object.rsplit('/').next() == Some(id.name));
            claims.push((id.with_context(|| line.to_owned())?, stays, line.to_owned()));
        }
        Ok(Self { claims })
    }

    /// Gives how many objects stayed as foretold, and how many went.
    pub fn check(&self, before: &Snapshot, after: &Snapshot) -> Result<[usize; 2]> {
        let mut counts = [0, 0];
        for (id, stays, line) in self.claims.iter().filter(|(id, ..)| before.uid(*id).is_some()) {
            let has_stayed = before.uid(*id) == after.uid(*id);
            ensure!(has_stayed == *stays, "the plugin was wrong: {line}");
            counts[usize::from(!stays)] += 1;
        }
        Ok(counts)
    }
}
