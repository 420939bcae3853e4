//! A control plane with works on it, and a live view of those works.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::StreamExt;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use kubework_api::conditions::{APPLIED, AVAILABLE};
use kubework_api::{Condition, ManifestWork};
use kubework_tests::broker::Broker;
use kubework_tests::{AuditedRequest, Cluster, ControlPlane, Options, Port, Process, object};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::Settings;
use crate::program::Program;
use crate::table::Measurement;
use crate::workload::{self, CLUSTER, NAMESPACE};

const USER: &str = "measured-agent";

/// What the benchmark waits for in one work.
#[derive(Clone, Copy, Default)]
pub struct WorkState {
    /// Applied and Available, for the current generation.
    pub is_converged: bool,
    pub has_ready_replicas: bool,
}

#[derive(Default)]
pub struct View {
    pub works: HashMap<String, WorkState>,
    pub converged: usize,
}

/// Where each cluster's audit log ended.
#[derive(Clone, Copy)]
pub struct Marks([u64; 2]);

pub struct Fleet {
    pub plane: ControlPlane,
    pub size: usize,
    view: watch::Receiver<View>,
    watching: JoinHandle<()>,
    patience: Duration,
    agent_port: Port,
    broker: Option<Broker>,
}

impl Fleet {
    /// Starts a control plane that holds `size` works, and no agent yet.
    pub async fn start(size: usize, settings: &Settings) -> Result<Self> {
        Self::start_with(size, Options::default(), settings).await
    }

    /// Starts one with no works, whose spoke has a controller manager to finish deleting Namespaces.
    pub async fn with_controllers(settings: &Settings) -> Result<Self> {
        Self::start_with(0, Options { spoke_controllers: true, ..Options::default() }, settings)
            .await
    }

    async fn start_with(size: usize, options: Options, settings: &Settings) -> Result<Self> {
        // A rotated audit log would lose requests.
        let api_server_args = vec!["--audit-log-maxsize=1000000".to_owned()];
        let plane = ControlPlane::start(Options { api_server_args, ..options }).await?;
        plane.hub.create(&object("v1", "Namespace", "", CLUSTER)).await?;
        plane.spoke.create(&object("v1", "Namespace", "", NAMESPACE)).await?;
        let (sender, view) = watch::channel(View::default());
        let watching = tokio::spawn(follow(Api::namespaced(plane.hub.client()?, CLUSTER), sender));
        let (patience, agent_port) = (settings.patience, Port::reserve()?);
        let mut fleet = Self { plane, size, view, watching, patience, agent_port, broker: None };
        let create = async |number| {
            fleet.plane.hub.create(&workload::work(NAMESPACE, &workload::name(number))).await
        };
        workload::for_each(size, create).await?;
        fleet.time_until(Instant::now(), |view| view.works.len() == size).await;
        if settings.grpc {
            fleet.broker = Some(Broker::start(&fleet.plane, CLUSTER).await?);
        }
        Ok(fleet)
    }

    pub fn start_agent(&self, agent: &Program) -> Result<Process> {
        let ControlPlane { hub, spoke, sandbox, .. } = &self.plane;
        let mut command = agent.command(sandbox)?;
        command.args(["--spoke-cluster-name", CLUSTER, "--disable-leader-election"]);
        command.arg("--workload-source-config");
        match &self.broker {
            Some(broker) => command.arg(broker.config()).args([
                "--workload-source-driver=grpc",
                "--cloudevents-client-id",
                USER,
            ]),
            None => command.arg(hub.audited_kubeconfig(USER)?),
        };
        command.arg("--kubeconfig").arg(spoke.audited_kubeconfig(USER)?);
        command.arg("--listen").arg(self.agent_port.address().to_string());
        command.args(["--namespace", "default"]);
        Process::spawn(sandbox, &agent.label, command)
    }

    /// Starts the agent, and waits until it watches its works.
    pub async fn running_agent(&self, program: &Program) -> Result<Process> {
        let marks = self.marks()?;
        let agent = self.start_agent(program)?;
        self.wait_watching(&agent, marks).await?;
        Ok(agent)
    }

    pub async fn wait_watching(&self, agent: &Process, since: Marks) -> Result<()> {
        let is_watching = || async {
            let requests = self.requests_since(since)?;
            let mut watches = requests.iter().filter(|request| request.verb == "watch");
            ensure!(watches.any(|watch| watch.resource == "manifestworks"), "it has no such watch");
            Ok(())
        };
        agent.wait_until("the agent to watch its works", is_watching).await
    }

    /// When the next change to any work is seen.
    pub fn next_change(&self) -> impl Future<Output = Instant> + use<> {
        let mut view = self.view.clone();
        view.mark_unchanged();
        async move {
            view.changed().await.ok();
            Instant::now()
        }
    }

    /// The time from `start` until the view satisfies `holds`.
    pub async fn time_until(
        &self,
        start: Instant,
        holds: impl FnMut(&View) -> bool,
    ) -> Measurement {
        let mut view = self.view.clone();
        self.time(start, async { drop(view.wait_for(holds).await) }).await
    }

    /// The time from `start` until `done`, within the benchmark's patience.
    pub async fn time(&self, start: Instant, done: impl Future<Output = ()>) -> Measurement {
        match tokio::time::timeout_at((start + self.patience).into(), done).await {
            Ok(()) => Measurement::Time(start.elapsed()),
            Err(_) => Measurement::Over(self.patience),
        }
    }

    pub fn marks(&self) -> Result<Marks> {
        Ok(Marks([self.plane.hub.audit_mark()?, self.plane.spoke.audit_mark()?]))
    }

    /// The agent's requests to both clusters, without leases and events.
    pub fn requests_since(&self, marks: Marks) -> Result<Vec<AuditedRequest>> {
        let clusters: [&Cluster; 2] = [&self.plane.hub, &self.plane.spoke];
        let mut requests = Vec::new();
        for (cluster, mark) in clusters.into_iter().zip(marks.0) {
            requests.extend(cluster.requests_since(USER, mark)?);
        }
        requests.retain(|request| !matches!(request.resource.as_str(), "leases" | "events"));
        Ok(requests)
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.watching.abort();
    }
}

async fn follow(works: Api<ManifestWork>, view: watch::Sender<View>) {
    let mut events = watcher(works, watcher::Config::default()).default_backoff().boxed();
    let mut relisted = HashMap::new();
    while let Some(event) = events.next().await {
        match event {
            Ok(watcher::Event::Apply(work)) => {
                view.send_modify(|view| view.set(work.name_any(), Some(state_of(&work))))
            }
            Ok(watcher::Event::Delete(work)) => {
                view.send_modify(|view| view.set(work.name_any(), None))
            }
            Ok(watcher::Event::Init) => relisted.clear(),
            Ok(watcher::Event::InitApply(work)) => {
                relisted.insert(work.name_any(), state_of(&work));
            }
            Ok(watcher::Event::InitDone) => {
                let converged = relisted.values().filter(|state| state.is_converged).count();
                view.send_replace(View { works: std::mem::take(&mut relisted), converged });
            }
            Err(error) => eprintln!("  the benchmark's own watch restarts: {error}"),
        }
    }
}

impl View {
    pub fn state(&self, name: &str) -> WorkState {
        self.works.get(name).copied().unwrap_or_default()
    }

    fn set(&mut self, name: String, state: Option<WorkState>) {
        self.converged -= usize::from(self.works.remove(&name).is_some_and(|old| old.is_converged));
        self.converged += usize::from(state.is_some_and(|new| new.is_converged));
        self.works.extend(state.map(|state| (name, state)));
    }
}

fn state_of(work: &ManifestWork) -> WorkState {
    let manifests = work.status.iter().flat_map(|status| &status.resource_status.manifests);
    let mut values = manifests.flat_map(|manifest| &manifest.status_feedback.values);
    WorkState {
        is_converged: [APPLIED, AVAILABLE]
            .iter()
            .all(|type_| work.current_condition(type_).is_some_and(Condition::is_true)),
        has_ready_replicas: values.any(|value| value.name == "ReadyReplicas"),
    }
}
