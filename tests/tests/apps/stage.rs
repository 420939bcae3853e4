//! A hub and a spoke for one application, and the checks that every application must pass.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use kubework_tests::broker::Broker;
use kubework_tests::{
    Agent, AgentBuilder, ControlPlane, Options, Tool, Webhook, consistently, eventually, object,
};
use serde_json::Value;

use crate::census::{self, Census, only_in};

const AGENT: &str = "agent";
/// Several of the agent's sync intervals, so that a loop which each poll sets off would show.
const QUIET: Duration = Duration::from_secs(5);

/// Each application has clusters of its own, since its objects are cluster-wide.
pub struct Stage {
    pub plane: ControlPlane,
    cluster: String,
    /// The spoke before any work.
    pristine: Census,
    _programs: (Agent, Webhook, Option<Broker>),
}

impl Stage {
    pub async fn start() -> Result<Self> {
        Self::start_with(false).await
    }

    pub async fn over_a_broker() -> Result<Self> {
        Self::start_with(true).await
    }

    async fn start_with(has_broker: bool) -> Result<Self> {
        let options = Options { spoke_controllers: true, ..Options::default() };
        let plane = ControlPlane::start(options).await?;
        let (webhook, cluster) =
            (plane.webhook().start().await?, plane.hub.namespace("edge").await?);
        let agent = (plane.agent(&cluster))
            .hub_kubeconfig(plane.hub.audited_kubeconfig(AGENT)?)
            .spoke_kubeconfig(plane.spoke.audited_kubeconfig(AGENT)?)
            .args(["--status-sync-interval=1s"]);
        let broker = if has_broker { Some(Broker::start(&plane, &cluster).await?) } else { None };
        let agent = broker.iter().fold(agent, AgentBuilder::broker).start().await?;
        // The controllers have only just started to fill the namespaces in.
        for namespace in plane.spoke.list("v1", "Namespace", "").await? {
            let name = namespace["metadata"]["name"].as_str().unwrap_or_default();
            for (kind, id) in [("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")] {
                plane.spoke.wait_exists(&object("v1", kind, name, id)).await?;
            }
        }
        let pristine = census::take(&plane.spoke).await?;
        Ok(Self { plane, cluster, pristine, _programs: (agent, webhook, broker) })
    }

    /// The manifests in `NAME.yaml.gz`.
    pub async fn manifests(&self, name: &str) -> Result<String> {
        let folder = std::env::var_os("KUBEWORK_APPS").context("KUBEWORK_APPS is not set")?;
        let file = PathBuf::from(folder).join(format!("{name}.yaml.gz"));
        Tool::new(&self.plane.sandbox, Ok("gzip")).arg("-dc").arg(file).succeeds().await
    }

    /// `kubectl work ARGS` for the spoke.
    pub fn plugin(&self, args: &[&str]) -> Tool {
        self.plane.hub.kubectl(["work"]).args(args).args(["--cluster", &self.cluster])
    }

    /// The identity of a work.
    pub fn work(&self, name: &str) -> Value {
        object("work.open-cluster-management.io/v1", "ManifestWork", &self.cluster, name)
    }

    /// The agent's writes to both clusters so far, as verb and URI.
    pub fn writes(&self) -> Result<Vec<String>> {
        let requests = [self.plane.hub.requests_of(AGENT)?, self.plane.spoke.requests_of(AGENT)?];
        let writes = requests.iter().flatten().filter(|it| it.is_write());
        Ok(writes.map(|it| format!("{} {}", it.verb, it.uri)).collect())
    }

    /// Waits until the agent has stopped writing.
    pub async fn settle(&self) -> Result<()> {
        eventually("the agent to stop writing", || async {
            let before = self.writes()?.len();
            consistently(QUIET, "no write", || async {
                let writes = self.writes()?;
                ensure!(writes.len() == before, "{writes:#?}");
                Ok(())
            })
            .await
        })
        .await
    }

    /// Deletes the works, checks what became of each object against the preview, and gives that.
    pub async fn delete_as_previewed(&self, works: &[&str]) -> Result<String> {
        let before = census::take(&self.plane.spoke).await?;
        let preview = self.plugin(&["delete", "--dry-run"]).args(works).succeeds().await?;
        self.plugin(&["delete"]).args(works).succeeds().await?;
        let after = census::take(&self.plane.spoke).await?;
        for line in preview.lines() {
            let (id, stays) = match Vec::from_iter(line.split([' ', ',']))[..] {
                [_, id, "would", "be", fate @ ("kept" | "deleted"), ..] => (id, fate == "kept"),
                _ => bail!("cannot read {line:?}"),
            };
            ensure!(
                before.contains_key(id) || id.contains("job.batch/"),
                "the spoke has no such object: {line}"
            );
            ensure!(after.contains_key(id) == stays, "it did not come true: {line}");
        }
        Ok(preview)
    }

    /// Waits until the spoke has exactly the objects that it had before any work.
    pub async fn wait_pristine(&self) -> Result<()> {
        eventually("the spoke to be as it was", || async {
            let now = census::take(&self.plane.spoke).await?;
            let (left, lost) = (only_in(&now, &self.pristine), only_in(&self.pristine, &now));
            ensure!(left.is_empty() && lost.is_empty(), "left: {left:?}; lost: {lost:?}");
            Ok(())
        })
        .await
    }
}
