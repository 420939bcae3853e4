//! The command line, which takes the arguments of Open Cluster Management's webhook.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use kubework_manager::{FeatureGates, LeaderArgs, ProcessArgs, TlsArgs};
use kubework_rules::admission::Limits;

use crate::admission::{Enforce, Policy};
use crate::certificates::CertificateArgs;

pub(crate) const CLEAN_UP: &str = "CleanUpCompletedManifestWork";
pub(crate) const DEFAULT_CLUSTER_SET: &str = "DefaultClusterSet";
const NIL_EXECUTOR: &str = "NilExecutorValidating";
/// The last two change nothing here, but Open Cluster Management's operator passes them.
pub(crate) const GATES: [&str; 5] =
    [CLEAN_UP, DEFAULT_CLUSTER_SET, NIL_EXECUTOR, "ManifestWorkReplicaSet", "CloudEventsDrivers"];

/// What the process is there for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Role {
    /// Serve admission and conversion, beside any controllers that the flags turn on
    WebhookServer,
    /// Run only the controllers that the flags turn on
    Controllers,
}

/// Checks and completes ManifestWorks as they are written to the hub.
#[derive(Clone, Debug, Parser)]
#[command(name = "work-webhook", version)]
pub struct Options {
    /// What to run
    #[arg(default_value = "webhook-server")]
    pub(crate) role: Role,

    /// The hub's kubeconfig [default: $KUBECONFIG, or the pod's account]
    #[arg(long, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,

    /// Address that all ports listen on
    #[arg(long, value_name = "IP", default_value = "::")]
    pub(crate) bind_address: IpAddr,

    /// HTTPS port of the webhook
    #[arg(long, default_value_t = 9443)]
    pub(crate) port: u16,

    /// HTTP port of /healthz and /readyz; 0 turns it off
    #[arg(long, value_name = "PORT", default_value_t = 8000, allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(i32).range(..=65535))]
    pub(crate) health_probe_port: i32,

    /// HTTP port of /metrics; 0 turns it off
    #[arg(long, value_name = "PORT", default_value_t = 8080, allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(i32).range(..=65535))]
    pub(crate) metrics_port: i32,

    /// Folder with tls.crt and tls.key [default: $TMPDIR/k8s-webhook-server/serving-certs]
    #[arg(long, value_name = "DIR")]
    certdir: Option<PathBuf>,

    /// Most bytes that a work's manifests may have together
    #[arg(long = "manifestLimit", value_name = "BYTES")]
    #[arg(default_value_t = Limits::default().manifest_bytes)]
    manifest_limit: usize,

    /// What to do about errors that Open Cluster Management's webhook lets through
    #[arg(long, value_name = "MODE", default_value = "deny")]
    enforce: Enforce,

    /// Run the add-ons that TemplatedAddOns define
    #[arg(long)]
    pub(crate) addons: bool,

    /// Install and roll out all add-ons, and run AddOnTemplates; never beside Open Cluster Management's addon-manager
    #[arg(long)]
    pub(crate) addon_manager: bool,

    /// Offer the add-on work-populator, which runs this image
    #[arg(long, value_name = "IMAGE", requires = "addons")]
    pub(crate) populator_image: Option<String>,

    /// Roll ManifestWorkReplicaSets out; never beside Open Cluster Management's controller of them
    #[arg(long)]
    pub(crate) replica_sets: bool,

    /// Schedule Placements; never beside Open Cluster Management's placement controller
    #[arg(long)]
    pub(crate) placement: bool,

    /// Taint the clusters whose heartbeat stops; never beside Open Cluster Management's registration
    #[arg(long)]
    pub(crate) liveness: bool,

    /// Admit as the other flags say, and leave their controllers to another process
    #[arg(long)]
    pub(crate) admission_only: bool,

    #[command(flatten)]
    pub(crate) gates: FeatureGates,

    #[command(flatten)]
    pub(crate) tls: TlsArgs,

    /// The flags that every process has.
    #[command(flatten)]
    pub process: ProcessArgs,

    #[command(flatten)]
    pub(crate) leader: LeaderArgs,

    #[command(flatten)]
    pub(crate) certificates: CertificateArgs,
}

impl Options {
    /// Where to serve an optional port, unless it is turned off.
    pub(crate) fn address(&self, port: i32) -> Option<SocketAddr> {
        let port = u16::try_from(port).ok().filter(|port| *port > 0)?;
        Some((self.bind_address, port).into())
    }

    pub(crate) fn has_fleet_controller(&self) -> bool {
        self.replica_sets || self.placement || self.liveness
    }

    pub(crate) fn certdir(&self) -> PathBuf {
        let usual = || std::env::temp_dir().join("k8s-webhook-server/serving-certs");
        self.certdir.clone().unwrap_or_else(usual)
    }

    pub(crate) fn policy(&self) -> Policy {
        Policy {
            limits: Limits { manifest_bytes: self.manifest_limit },
            enforce: self.enforce,
            reviews_absent_executor: self.gates.enabled(NIL_EXECUTOR),
            runs_replica_sets: self.replica_sets,
            guards_placement: self.placement,
            stamps_taints: self.liveness,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_of_open_cluster_managements_deployment_are_taken() {
        let line = "/work webhook-server --port=9443 --health-probe-port=8000 --metrics-port=-1 \
            --feature-gates=NilExecutorValidating=true --feature-gates=ManifestWorkReplicaSet=true \
            --kubeconfig=/var/run/secrets/hub/kubeconfig --tls-min-version=VersionTLS12 \
            --tls-cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 --manifestLimit=1000";
        let options = Options::try_parse_from(line.split_whitespace()).unwrap();
        assert!(options.policy().reviews_absent_executor);
        assert_eq!(options.policy().limits.manifest_bytes, 1000);
        assert_eq!(options.address(options.health_probe_port), "[::]:8000".parse().ok());
        assert_eq!((options.address(options.metrics_port), options.address(0)), (None, None));
    }
}
