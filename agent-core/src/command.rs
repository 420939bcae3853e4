//! The `work-agent` program: its flags, and the process that they describe.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use clap::Parser;
use kubework_manager::flags::{go_duration, listen_address};
use kubework_manager::{
    ClientOptions, FeatureGates, LeaderArgs, Manager, ProcessArgs, RateLimit, Source, TlsArgs,
};
use kubework_rules::feedback;

use crate::heartbeat::Heartbeat;
use crate::identity::Identity;
use crate::{Agent, Settings};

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

    /// The hub's kubeconfig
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
    #[arg(long, value_name = "DRIVER", default_value = "kube", value_parser = source_driver)]
    workload_source_driver: String,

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

    /// The longest JsonRaw feedback value, in bytes; the CRD allows no more than 1024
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

    /// Accepted for Open Cluster Management's sake; they concern its other drivers and agents
    #[arg(long = "hub-kubeconfig-dir", aliases = ["cloudevents-client-id", "cloudevents-client-codecs"], hide = true)]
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

        let hub_options = limited(self.hub_kube_api_qps, self.hub_kube_api_burst);
        let hub = manager
            .connect("hub", Source::new(Some(self.workload_source_config)), hub_options)
            .await?;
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

        let hub_hash = kubework_api::hub_hash(hub.server_url());
        let settings = Settings {
            cluster: self.spoke_cluster_name,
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
            hub = hub.server_url(),
            agent_id = settings.agent_id,
            "serving the cluster"
        );
        if self.heartbeat {
            Heartbeat::new(&settings.cluster, &hub, &spoke).register(&mut manager);
        }
        let (events, cluster) = (manager.recorder(&home, &namespace), settings.cluster.clone());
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
        manager.run().await
    }
}

/// An empty name would make the agent take every cluster's works for its own.
fn cluster_name(name: &str) -> Result<String, &'static str> {
    kubework_api::names::is_dns_label(name)
        .then(|| name.to_owned())
        .ok_or("it must be a namespace's name: up to 63 lower-case letters, digits and dashes")
}

fn source_driver(driver: &str) -> Result<String, &'static str> {
    (driver == "kube")
        .then(|| driver.to_owned())
        .ok_or("only kube is supported: this agent reads works from a hub's Kubernetes API")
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
        let error = parse("--spoke-cluster-name=c1 --workload-source-driver=grpc").unwrap_err();
        assert!(error.contains("'grpc'") && error.contains("only kube is supported"), "{error}");
        assert!(parse("--spoke-cluster-name=").unwrap_err().contains("a namespace's name"));
    }
}
