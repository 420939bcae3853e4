//! Real applications: installed, upgraded, left alone and deleted, through an agent or by kubectl.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use futures::FutureExt;
use kubework_tests::{Tool, object};
use tokio::time::sleep;

use crate::agent::SETTLING;
use crate::fleet::Fleet;
use crate::program::Program;
use crate::table::Column;
use crate::table::Measurement::{Bytes, Count, Time};
use crate::workload::CLUSTER;
use crate::{Settings, usage};

const STEPS: [&str; 2] = ["Install", "Upgrade"];
/// kubectl needs one run for CRDs, and another for their objects.
const KUBECTL_RUNS: usize = 3;

pub struct Application {
    pub name: String,
    /// Oldest first.
    releases: Vec<PathBuf>,
}

/// The applications in a folder of `NAME-VERSION.yaml.gz`.
pub fn all_in(folder: &Path) -> Result<Vec<Application>> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for file in folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))? {
        let path = file?.path();
        let release = path.file_name().and_then(|it| it.to_str()?.strip_suffix(".yaml.gz"));
        if let Some((name, _)) = release.and_then(|it| it.rsplit_once('-')) {
            by_name.entry(name.to_owned()).or_default().push(path);
        }
    }
    by_name.values_mut().for_each(|releases| releases.sort());
    Ok(by_name.into_iter().map(|(name, releases)| Application { name, releases }).collect())
}

impl Application {
    /// The namespace that its manifests need and do not make.
    fn namespace(&self) -> Option<&str> {
        match self.name.as_str() {
            "argocd" | "cert-manager" => Some(&self.name),
            "longhorn-chart" => Some("longhorn-system"),
            _ => None,
        }
    }

    /// A spoke with that namespace, and each release's manifests.
    async fn set_up(&self, settings: &Settings) -> Result<(Fleet, Vec<String>)> {
        let (fleet, mut releases) = (Fleet::with_controllers(settings).await?, Vec::new());
        if let Some(name) = self.namespace() {
            fleet.plane.spoke.create(&object("v1", "Namespace", "", name)).await?;
        }
        for file in &self.releases {
            releases.push(
                Tool::new(&fleet.plane.sandbox, Ok("gzip")).arg("-dc").arg(file).succeeds().await?,
            );
        }
        Ok((fleet, releases))
    }

    pub async fn through(&self, program: &Program, settings: &Settings) -> Result<Column> {
        let ((fleet, releases), mut column) = (self.set_up(settings).await?, Column::default());
        let agent = fleet.running_agent(program).await?;
        let plugin = |verb| fleet.plane.hub.kubectl(["work", verb, "app", "--cluster", CLUSTER]);
        let target = self.namespace().map(|it| format!("--target-namespace={it}"));
        sleep(SETTLING).await;
        for (step, manifests) in STEPS.iter().zip(&releases) {
            let (before, sent, start) =
                (usage::cpu_time(agent.id())?, tokio::spawn(fleet.next_change()), Instant::now());
            if !passes(
                plugin("apply")
                    .args(["-f", "-", "--wait", "--no-hooks"])
                    .args(&target)
                    .stdin(manifests),
            )
            .await
            {
                break;
            }
            column.add(step, Time(start.elapsed()));
            let sent = sent.now_or_never().transpose()?;
            column.add(
                &format!("{step}, from the work's arrival"),
                sent.map(|it| Time(it.elapsed())),
            );
            sleep(SETTLING).await;
            column.add(
                &format!("{step}: CPU"),
                Time(usage::cpu_time(agent.id())?.saturating_sub(before)),
            );
        }
        let marks = fleet.marks()?;
        sleep(settings.idle_window).await;
        let writes = fleet.requests_since(marks)?.iter().filter(|it| it.is_write()).count();
        column.add(
            "Idle writes a minute",
            Count(writes as f64 * 60.0 / settings.idle_window.as_secs_f64()),
        );
        let start = Instant::now();
        column.add("Delete", passes(plugin("delete")).await.then(|| Time(start.elapsed())));
        column.add("Peak memory", Bytes(usage::peak_memory(agent.id())?));
        Ok(column)
    }

    pub async fn by_kubectl(&self, settings: &Settings) -> Result<Column> {
        let ((fleet, releases), mut column) = (self.set_up(settings).await?, Column::default());
        // Argo CD's manifests alone name no namespace, and cert-manager's name two.
        let namespace =
            self.namespace().filter(|it| *it == "argocd").map(|it| format!("--namespace={it}"));
        let kubectl = |args: [&str; 2], manifests: &str| {
            fleet.plane.spoke.kubectl(args).args(["-f", "-"]).args(&namespace).stdin(manifests)
        };
        sleep(SETTLING).await;
        for (step, manifests) in STEPS.iter().zip(&releases) {
            let start = Instant::now();
            for _ in 0..KUBECTL_RUNS {
                if passes(kubectl(["apply", "--server-side"], manifests)).await {
                    column.add(step, Time(start.elapsed()));
                    break;
                }
            }
            // A hook's Job cannot be changed, and no pod runs here to finish it.
            fleet
                .plane
                .spoke
                .kubectl(["delete", "jobs", "--all", "--all-namespaces"])
                .succeeds()
                .await?;
            sleep(SETTLING).await;
        }
        let (last, start) = (releases.last().context("no release")?, Instant::now());
        let is_deleted = passes(kubectl(["delete", "--ignore-not-found"], last)).await;
        column.add("Delete", is_deleted.then(|| Time(start.elapsed())));
        Ok(column)
    }
}

/// A program that cannot do a step gets no figure for it.
async fn passes(command: Tool) -> bool {
    let shown = |error: &anyhow::Error| eprintln!("  failed: {:.200}", error.to_string());
    command.succeeds().await.inspect_err(shown).is_ok()
}
