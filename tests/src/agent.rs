//! Running the agent.

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::ops::Deref;
use std::path::PathBuf;

use anyhow::Result;

use crate::broker::Broker;
use crate::{ControlPlane, Port, Process, binary, http_get};

/// How to run an agent. By default it is the administrator of both clusters, does not stand for
/// election, and has its cluster's name as its id, so agents on one spoke leave each other alone.
#[must_use]
pub struct AgentBuilder<'a> {
    plane: &'a ControlPlane,
    cluster: String,
    id: String,
    hub_kubeconfig: PathBuf,
    spoke_kubeconfig: PathBuf,
    elected: bool,
    program: Option<PathBuf>,
    args: Vec<OsString>,
    env: Vec<(String, String)>,
}

impl ControlPlane {
    /// Prepares an agent for the works in the hub's namespace `cluster`.
    ///
    /// Any other agent runs through [`crate::Sandbox::command`] and [`Process::spawn`].
    pub fn agent(&self, cluster: &str) -> AgentBuilder<'_> {
        AgentBuilder {
            plane: self,
            cluster: cluster.to_owned(),
            id: cluster.to_owned(),
            hub_kubeconfig: self.hub.kubeconfig().into(),
            spoke_kubeconfig: self.spoke.kubeconfig().into(),
            elected: false,
            program: None,
            args: Vec::new(),
            env: Vec::new(),
        }
    }
}

impl AgentBuilder<'_> {
    /// Sets `--agent-id`.
    pub fn id(self, id: &str) -> Self {
        Self { id: id.to_owned(), ..self }
    }

    /// Sets `--workload-source-config`.
    pub fn hub_kubeconfig(self, path: impl Into<PathBuf>) -> Self {
        Self { hub_kubeconfig: path.into(), ..self }
    }

    /// Takes works from a broker.
    pub fn broker(self, broker: &Broker) -> Self {
        self.hub_kubeconfig(broker.config()).args(["--workload-source-driver=grpc"])
    }

    /// Sets `--kubeconfig`.
    pub fn spoke_kubeconfig(self, path: impl Into<PathBuf>) -> Self {
        Self { spoke_kubeconfig: path.into(), ..self }
    }

    /// Leaves out `--disable-leader-election`.
    pub fn with_leader_election(self) -> Self {
        Self { elected: true, ..self }
    }

    /// Runs another build of `work-agent`.
    pub fn program(self, path: impl Into<PathBuf>) -> Self {
        Self { program: Some(path.into()), ..self }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Starts the agent without waiting for it.
    pub fn spawn(self) -> Result<Agent> {
        let (sandbox, port) = (&self.plane.sandbox, Port::reserve()?);
        let mut command = sandbox.command(self.program.map_or_else(|| binary("work-agent"), Ok)?);
        command.args(["--spoke-cluster-name", &self.cluster, "--agent-id", &self.id]);
        command.arg("--workload-source-config").arg(self.hub_kubeconfig);
        command.arg("--kubeconfig").arg(self.spoke_kubeconfig);
        command.arg("--listen").arg(port.address().to_string());
        command.args((!self.elected).then_some("--disable-leader-election"));
        command.args(self.args).envs(self.env);
        let name = format!("the agent of {}", self.cluster);
        Ok(Agent { process: Process::spawn(sandbox, &name, command)?, port })
    }

    /// Starts the agent and waits until it is ready.
    pub async fn start(self) -> Result<Agent> {
        let agent = self.spawn()?;
        agent.wait_ready().await?;
        Ok(agent)
    }
}

/// A running `work-agent`; also its [`Process`].
pub struct Agent {
    process: Process,
    port: Port,
}

impl Agent {
    /// Where it serves its probes and metrics.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// Waits until `/readyz` passes.
    pub async fn wait_ready(&self) -> Result<()> {
        self.process.wait_for_probe(self.address(), "/readyz").await
    }

    /// Starts it again, killing it first if it runs, and waits until it is ready.
    pub async fn restart(&self) -> Result<()> {
        self.process.respawn()?;
        self.wait_ready().await
    }

    /// The text of `/metrics`.
    pub async fn metrics(&self) -> Result<String> {
        Ok(http_get(self.address(), "/metrics").await?.1)
    }
}

impl Deref for Agent {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
