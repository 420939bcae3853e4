//! The shared control plane, and ways to run the plugin as a person would type it.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use kubework_tests::{
    Agent, ControlPlane, InUse, Options, Sandbox, Shared, Tool, Webhook, object, programs,
};
use serde_json::{Value, json};

/// Compares a transcript with its snapshot, without the random names and the ages.
macro_rules! assert_transcript {
    ($transcript:expr) => {{
        let transcript = $transcript;
        insta::with_settings!({
            filters => vec![
                (r"\b(edge|east|west|space)-[a-z]{7}\b", "$1-xxxxxxx"),
                (r"\b(\d+m)?\d+[sm]\b( +|(?m:$))", "[age] "),
                (r"AGE +", "AGE   "),
                (r"! WARNING: Kubernetes configuration file .*\n", ""),
                (r"\[age\] [0-9a-f]{7}\b", "[age] [revision]"),
                (r"(?m) +$", ""),
            ],
            omit_expression => true,
        }, { insta::assert_snapshot!(transcript) })
    }};
}
pub(crate) use assert_transcript;

static PLANE: Shared<(ControlPlane, Webhook)> = Shared::new();

/// One test's cluster on the shared hub, and its namespace on the spoke. No agent runs for it yet.
pub struct Site {
    pub plane: &'static ControlPlane,
    pub cluster: String,
    pub space: String,
    _in_use: InUse<'static, (ControlPlane, Webhook)>,
}

impl Site {
    pub async fn new() -> Result<Self> {
        let start = async {
            let plane = ControlPlane::start(Options::default()).await?;
            let webhook = plane.webhook().start().await?;
            Ok((plane, webhook))
        };
        let in_use = PLANE.get(start).await?;
        let plane = &in_use.fixture().0;
        let (cluster, space) =
            (cluster_on(&plane.hub, "edge").await?, plane.spoke.namespace("space").await?);
        Ok(Self { plane, cluster, space, _in_use: in_use })
    }

    pub async fn another_cluster(&self, prefix: &str) -> Result<String> {
        cluster_on(&self.plane.hub, prefix).await
    }

    /// Starts this cluster's agent.
    pub async fn agent(&self) -> Result<Agent> {
        self.agent_as(self.plane.hub.kubeconfig()).await
    }

    /// Starts it with this kubeconfig for the hub. All tests share the spoke and reuse work names, so
    /// each spells the hub's URL in its own way, which keeps their records apart.
    pub async fn agent_as(&self, kubeconfig: &Path) -> Result<Agent> {
        let (url, text) = (self.plane.hub.url(), std::fs::read_to_string(kubeconfig)?);
        ensure!(text.contains(&url), "the kubeconfig does not name {url}");
        let own = text.replace(&url, &format!("{url}/#{}", self.cluster));
        let own = self.plane.sandbox.file("hub.kubeconfig", own)?;
        self.plane.agent(&self.cluster).hub_kubeconfig(own).start().await
    }

    /// `kubectl work LINE`, for no cluster in particular.
    pub fn anywhere(&self, line: &str) -> Tool {
        self.plane.hub.kubectl(["work"]).args(words(line))
    }

    /// `kubectl work LINE`, for this cluster.
    pub fn work(&self, line: &str) -> Tool {
        self.anywhere(line).args(["--cluster", &self.cluster])
    }

    /// Runs each line for this cluster, with `input` on stdin, and shows what came of it.
    pub async fn transcript(&self, input: &str, lines: &[&str]) -> Result<String> {
        let mut text = String::new();
        for line in lines {
            text += &transcribe(line, self.work(line).stdin(input)).await?;
        }
        Ok(text)
    }

    /// The identity of a work of this cluster.
    pub fn id(&self, name: &str) -> Value {
        object("work.open-cluster-management.io/v1", "ManifestWork", &self.cluster, name)
    }

    /// The work as the hub stores it.
    pub async fn stored(&self, name: &str) -> Result<Value> {
        self.plane.hub.get(&self.id(name)).await
    }

    /// A ConfigMap in this test's namespace on the spoke.
    pub fn config_map(&self, name: &str) -> Value {
        object("v1", "ConfigMap", &self.space, name)
    }

    /// Makes a work of the ConfigMaps with these names.
    pub async fn create(&self, name_and_flags: &str, config_maps: &[&str]) -> Result<String> {
        let input: Value = config_maps.iter().map(|name| self.config_map(name)).collect();
        self.work(&format!("create {name_and_flags} -f -"))
            .stdin(input.to_string())
            .succeeds()
            .await
    }
}

/// A namespace that is marked as a cluster's.
async fn cluster_on(hub: &kubework_tests::Cluster, prefix: &str) -> Result<String> {
    let name = hub.namespace(prefix).await?;
    let labels = json!({kubectl_work::hub::CLUSTER_LABEL: name});
    hub.patch(&object("v1", "Namespace", "", &name), json!({"metadata": {"labels": labels}}))
        .await?;
    Ok(name)
}

/// `kubectl work LINE` with no kubeconfig.
pub fn offline(sandbox: &Arc<Sandbox>, line: &str) -> Tool {
    Tool::new(sandbox, programs::KUBECTL.find()).with_plugin().arg("work").args(words(line))
}

/// The command, its stdout, its stderr behind `!`, and its exit code unless that is 0.
pub async fn transcribe(line: &str, tool: Tool) -> Result<String> {
    let outcome = tool.run().await?;
    let stderr = outcome.stderr.lines().filter(|line| !tells_of_progress(line));
    let stderr: String = stderr.map(|line| format!("! {line}\n")).collect();
    let code = if outcome.code == 0 { String::new() } else { format!("exit {}\n", outcome.code) };
    Ok(format!("$ kubectl work {line}\n{}{stderr}{code}\n", outcome.stdout))
}

/// A wait says what it is waiting for only if that takes over a second.
fn tells_of_progress(line: &str) -> bool {
    let Some((work, words)) = line.split_once(": ") else { return false };
    let is_a_fate = words.starts_with("the agent will ") || words.contains(" stays (");
    work.contains('/') && !work.contains(' ') && !is_a_fate
}

/// A condition of generation 1, as an agent would write it.
pub fn reported(name: &str, status: &str, reason: &str, message: &str) -> Value {
    json!({
        "type": name, "status": status, "reason": reason, "message": message,
        "observedGeneration": 1, "lastTransitionTime": jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
    })
}

pub async fn finish(site: &Site, job: &Value, succeeded: bool) -> Result<()> {
    site.plane.spoke.wait_exists(job).await?;
    let time = "2026-01-01T00:00:00Z";
    let holds = |name: &str| json!({"type": name, "status": "True", "reason": "Test", "message": "by the test"});
    let status = if succeeded {
        json!({"startTime": time, "completionTime": time, "succeeded": 1, "conditions": [holds("SuccessCriteriaMet"), holds("Complete")]})
    } else {
        json!({"startTime": time, "failed": 1, "conditions": [holds("FailureTarget"), holds("Failed")]})
    };
    site.plane.spoke.patch_status(job, status).await.map(drop)
}

pub async fn run_one_replica(site: &Site, deployment: &Value) -> Result<()> {
    let live = site.plane.spoke.wait_exists(deployment).await?;
    let status = json!({
        "observedGeneration": live["metadata"]["generation"],
        "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
        "conditions": [{"type": "Available", "status": "True"}],
    });
    site.plane.spoke.patch_status(deployment, status).await.map(drop)
}

/// Splits on spaces, except between single quotes.
fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split('\'').enumerate().flat_map(|(index, part)| match index % 2 {
        0 => part.split_whitespace().collect(),
        _ => vec![part],
    })
}
