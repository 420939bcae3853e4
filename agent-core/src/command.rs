//! The `work-agent` program: its flags, and the process that they describe.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use clap::{Parser, ValueEnum};
use kubework_manager::flags::{go_duration, listen_address};
use kubework_manager::{
    ClientOptions, Cluster, FeatureGates, LeaderArgs, Manager, ProcessArgs, RateLimit, Source,
    TlsArgs,
};
use kubework_rules::{admission, feedback};

use crate::heartbeat::{self, Heartbeat};
use crate::identity::Identity;
use crate::source::EventSource;
use crate::{Agent, Settings, agent};

/// Open Cluster Management's agent has the same, so the two never lead together.
const LEASE: &str = "work-agent-lock";
const RAW_FEEDBACK_GATE: &str = "RawFeedbackJsonString";
/// Executors' permissions are always cached and watched, so this gate changes nothing.
const EXECUTOR_CACHE_GATE: &str = "ExecutorValidatingCaches";

/// Applies a cluster's ManifestWorks from its hub, and reports their status.
#[derive(Debug, Parser)]
#[command(name = "work-agent", version, args_override_self = true)]
pub struct Command {
    /// Accepted, since Open Cluster Management's Deployment starts `/work agent`
    #[arg(value_parser = ["/work", "agent"], hide = true)]
    words: Vec<String>,

    /// This cluster's name, which is its namespace on the hub
    #[arg(long, alias = "cluster-name", value_name = "NAME", value_parser = cluster_name)]
    spoke_cluster_name: String,

    /// The hub's kubeconfig, or the config file of its gRPC broker
    #[arg(
        long,
        alias = "hub-kubeconfig",
        value_name = "FILE",
        default_value = "/spoke/hub-kubeconfig/kubeconfig"
    )]
    workload_source_config: PathBuf,

    /// An existing Secret in the agent's namespace, to keep the renewed hub token in across restarts
    #[arg(long, value_name = "NAME")]
    hub_token_secret: Option<String>,

    /// Tell the hub that the cluster is alive, and its version, capacity and claims; never beside a registration agent
    #[arg(long)]
    heartbeat: bool,

    /// Where works come from
    #[arg(long, value_name = "DRIVER", default_value = "kube", value_enum)]
    workload_source_driver: Driver,

    /// The source of the events that go to a broker [default: CLUSTER-work-agent]
    #[arg(long, value_name = "ID")]
    cloudevents_client_id: Option<String>,

    /// The most bytes of manifests in a work from a broker
    #[arg(long, value_name = "BYTES", default_value_t = admission::Limits::default().manifest_bytes)]
    manifest_limit: usize,

    /// The cluster that the agent runs on [default: KUBECONFIG, else the pod's]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The cluster to manage, if it is not the one that the agent runs on
    #[arg(long, value_name = "FILE")]
    spoke_kubeconfig: Option<PathBuf>,

    /// Marks the records that this agent may evict; keep it when the hub changes [default: the hub's hash]
    #[arg(long, value_name = "ID")]
    agent_id: Option<String>,

    /// How often restless feedback is reported, and objects that cannot be watched are polled
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = go_duration)]
    status_sync_interval: Duration,

    /// How long objects outlive a work that vanished from the hub; 876000h or more is for ever
    #[arg(long, value_name = "DURATION", default_value = "60m", value_parser = go_duration)]
    appliedmanifestwork_eviction_grace_period: Duration,

    /// The longest JsonRaw feedback value, in bytes; 1024 holds on a hub that refuses more
    #[arg(long, value_name = "BYTES", default_value_t = kubework_api::MAX_JSON_RAW_LENGTH)]
    max_json_raw_length: usize,

    /// How many works are reconciled at once
    #[arg(long, value_name = "COUNT", default_value = "16")]
    workload_agent_workers: NonZeroUsize,

    /// Requests a second to the managed cluster [default: as many as it takes]
    #[arg(long, value_name = "RATE")]
    kube_api_qps: Option<f64>,

    /// Requests at once above that rate
    #[arg(long, value_name = "COUNT")]
    kube_api_burst: Option<u32>,

    /// Requests a second to the hub [default: as many as it takes]
    #[arg(long, value_name = "RATE")]
    hub_kube_api_qps: Option<f64>,

    /// Requests at once above that rate
    #[arg(long, value_name = "COUNT")]
    hub_kube_api_burst: Option<u32>,

    /// Where /healthz, /readyz and /metrics are served, over both HTTP and HTTPS
    #[arg(long, value_name = "ADDRESS", default_value = ":8443", value_parser = listen_address)]
    listen: SocketAddr,

    /// Accepted for Open Cluster Management's sake; they change nothing
    #[arg(long = "hub-kubeconfig-dir", alias = "cloudevents-client-codecs", hide = true)]
    unused: Vec<String>,

    #[command(flatten)]
    gates: FeatureGates,
    #[command(flatten)]
    leader: LeaderArgs,
    #[command(flatten)]
    tls: TlsArgs,
    #[command(flatten)]
    process: ProcessArgs,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Driver {
    /// The hub's Kubernetes API
    Kube,
    /// A CloudEvents broker
    Grpc,
}

enum Hub {
    Api(Cluster),
    Broker(Arc<kubework_cloudevents::Client>),
}

impl Command {
    /// Runs the agent until it is told to stop.
    pub async fn run(self) -> anyhow::Result<()> {
        self.process.log.init();
        self.gates.warn_of_unknown(&[RAW_FEEDBACK_GATE, EXECUTOR_CACHE_GATE]);
        ensure!(
            !self.status_sync_interval.is_zero(),
            "--status-sync-interval must be more than zero"
        );
        let mut manager = Manager::new("work-agent", &self.process);
        let limited = |qps, burst| ClientOptions {
            rate_limit: RateLimit::from_flags(qps, burst),
            ..ClientOptions::default()
        };

        let (cluster, config) = (self.spoke_cluster_name, self.workload_source_config);
        let hub = match self.workload_source_driver {
            Driver::Kube => {
                let options = limited(self.hub_kube_api_qps, self.hub_kube_api_burst);
                Hub::Api(manager.connect("hub", Source::new(Some(config)), options).await?)
            }
            Driver::Grpc => {
                let id = self.cloudevents_client_id.filter(|id| !id.is_empty());
                let id = id.unwrap_or_else(|| format!("{cluster}-work-agent"));
                Hub::Broker(kubework_cloudevents::Client::grpc(config, &cluster, &id)?.into())
            }
        };
        let spoke_options = limited(self.kube_api_qps, self.kube_api_burst);
        let is_hosted = self.spoke_kubeconfig.is_some();
        let spoke_source = Source::new(self.spoke_kubeconfig.or(self.kubeconfig.clone()));
        let spoke = manager.connect("spoke", spoke_source, spoke_options).await?;
        let home = match is_hosted {
            true => {
                manager
                    .connect("host", Source::new(self.kubeconfig), ClientOptions::default())
                    .await?
            }
            false => spoke.clone(),
        };
        let namespace = self.process.namespace(&home);
        manager.serve_diagnostics(self.listen, &self.tls)?;
        manager.elect(&home, &namespace, LEASE, &self.leader)?;

        let url = match &hub {
            Hub::Api(hub) => hub.server_url(),
            Hub::Broker(broker) => broker.url(),
        };
        let hub_hash = kubework_api::hub_hash(url);
        let settings = Settings {
            cluster: cluster.clone(),
            agent_id: self.agent_id.filter(|id| !id.is_empty()).unwrap_or_else(|| hub_hash.clone()),
            hub_hash,
            status_sync_interval: self.status_sync_interval,
            eviction_grace_period: self.appliedmanifestwork_eviction_grace_period,
            feedback: feedback::Limits {
                raw_json: self.gates.enabled(RAW_FEEDBACK_GATE),
                max_raw_length: self.max_json_raw_length,
            },
            workers: self.workload_agent_workers.get(),
        };
        tracing::info!(
            cluster = settings.cluster,
            hub = url,
            agent_id = settings.agent_id,
            "serving the cluster"
        );
        let events = manager.recorder(&home, &namespace);
        match hub {
            Hub::Api(hub) => {
                if self.heartbeat {
                    Heartbeat::new(&cluster, &hub, &spoke).register(&mut manager);
                }
                Identity {
                    hub: hub.clone(),
                    cluster,
                    home: (home, namespace),
                    secret: self.hub_token_secret,
                    events: events.clone(),
                }
                .register(&mut manager);
                Agent { settings, hub: hub.client(), spoke: spoke.client(), events: Some(events) }
                    .register(&mut manager);
            }
            Hub::Broker(broker) => {
                let answering = Arc::clone(&broker);
                manager.controller("broker", |stop| async move {
                    stop.run_until_cancelled(answering.answer()).await;
                    Ok(())
                });
                let hub_hash = settings.hub_hash.clone();
                let limits = admission::Limits { manifest_bytes: self.manifest_limit };
                let notices = Vec::from_iter(self.heartbeat.then(heartbeat::without_api));
                let source = |works, records| EventSource {
                    broker,
                    cluster,
                    hub_hash,
                    limits,
                    notices,
                    works,
                    records,
                };
                agent::register(&mut manager, settings, spoke.client(), Some(events), source);
            }
        }
        manager.run().await
    }
}

/// An empty name would make the agent take every cluster's works for its own.
fn cluster_name(name: &str) -> Result<String, &'static str> {
    kubework_api::names::is_dns_label(name)
        .then(|| name.to_owned())
        .ok_or("it must be a namespace's name: up to 63 lower-case letters, digits and dashes")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Command, String> {
        Command::try_parse_from(["work-agent"].into_iter().chain(line.split_whitespace()))
            .map_err(|e| e.to_string())
    }

    #[test]
    fn the_klusterlets_arguments_parse() {
        let command = parse(
            "/work agent --spoke-cluster-name=c1 --workload-source-driver=kube --agent-id=abc \
             --workload-source-config=/spoke/hub-kubeconfig/kubeconfig --feature-gates=RawFeedbackJsonString=true \
             --feature-gates=ExecutorValidatingCaches=false --spoke-kubeconfig=/spoke/config/kubeconfig \
             --terminate-on-files=/a --terminate-on-files=/b --status-sync-interval=1m0s --kube-api-qps=50 \
             --kube-api-burst=100 --hub-kube-api-qps=7.5 --hub-kube-api-burst=9 --tls-min-version=VersionTLS12 \
             --appliedmanifestwork-eviction-grace-period=1h30m",
        )
        .unwrap();
        assert_eq!(command.appliedmanifestwork_eviction_grace_period, Duration::from_secs(5400));
        assert!(command.gates.enabled(RAW_FEEDBACK_GATE));
        assert_eq!(command.process.terminate_on_files.len(), 2);
    }

    #[test]
    fn unsupported_values_are_refused_with_the_cause() {
        let error = parse("--spoke-cluster-name=c1 --workload-source-driver=mqtt").unwrap_err();
        assert!(error.contains("'mqtt'") && error.contains("kube, grpc"), "{error}");
        assert!(parse("--spoke-cluster-name=").unwrap_err().contains("a namespace's name"));
    }
}
