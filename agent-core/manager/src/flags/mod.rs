//! Flags that every process shares, spelled as Open Cluster Management spells them.

mod duration;
mod gates;
mod log;
mod tls;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args};

pub use duration::{DurationError, go_duration};
pub use gates::FeatureGates;
pub use log::LogArgs;
pub use tls::TlsArgs;

use crate::Cluster;

/// How the process logs, where it keeps its own objects, and how it stops.
#[derive(Args, Clone, Debug)]
pub struct ProcessArgs {
    /// The logging flags.
    #[command(flatten)]
    pub log: LogArgs,

    /// Namespace of this process's Lease and Events [default: the pod's or the kubeconfig's]
    #[arg(long, env = "POD_NAMESPACE", value_name = "NAME")]
    pub namespace: Option<String>,

    /// Stop cleanly when one of these files changes, so that the pod restarts
    #[arg(long, value_name = "FILE", value_delimiter = ',')]
    pub terminate_on_files: Vec<PathBuf>,

    /// How long to keep serving after SIGTERM, while Services stop routing here
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = go_duration)]
    pub shutdown_delay: Duration,

    /// How long requests and reconciles may take to finish after SIGTERM
    #[arg(long, value_name = "DURATION", default_value = "20s", value_parser = go_duration)]
    pub shutdown_timeout: Duration,
}

impl ProcessArgs {
    /// The namespace of the process's Lease and Events on `home`, the cluster that it runs on.
    pub fn namespace(&self, home: &Cluster) -> String {
        let given = self.namespace.as_deref().filter(|name| !name.is_empty());
        given.unwrap_or(home.default_namespace()).to_owned()
    }
}

/// Whether and how replicas elect a leader.
#[derive(Args, Clone, Debug)]
pub struct LeaderArgs {
    /// Run the controllers without a Lease; only safe with one replica
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1)]
    #[arg(require_equals = true, default_value = "false", default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub disable_leader_election: bool,

    /// How long a Lease must go unrenewed before another replica takes it
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = go_duration)]
    pub leader_election_lease_duration: Duration,

    /// How long a leader goes on without a renewal before it stops writing
    #[arg(long, value_name = "DURATION", default_value = "45s", value_parser = go_duration)]
    pub leader_election_renew_deadline: Duration,

    /// How often the Lease is renewed
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = go_duration)]
    pub leader_election_retry_period: Duration,
}

impl LeaderArgs {
    /// Refuses timings under which two replicas could lead at once, or none for long.
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        let lease = self.leader_election_lease_duration;
        let renew = self.leader_election_renew_deadline;
        let retry = self.leader_election_retry_period;
        ensure!(!retry.is_zero(), "--leader-election-retry-period must be more than zero");
        ensure!(
            retry < renew,
            "--leader-election-retry-period ({retry:?}) must be shorter than \
             --leader-election-renew-deadline ({renew:?})"
        );
        ensure!(
            renew < lease,
            "--leader-election-renew-deadline ({renew:?}) must be shorter than \
             --leader-election-lease-duration ({lease:?})"
        );
        Ok(())
    }
}

/// Parses `HOST:PORT` as Go programs take it: an empty host means every address.
pub fn listen_address(text: &str) -> anyhow::Result<SocketAddr> {
    let address = match text.rsplit_once(':') {
        Some(("", port)) => port.parse().map(|port| (Ipv6Addr::UNSPECIFIED, port).into()).ok(),
        Some(("localhost", port)) => {
            port.parse().map(|port| (Ipv4Addr::LOCALHOST, port).into()).ok()
        }
        _ => text.parse().ok(),
    };
    address.context("expected an address such as :8443, 127.0.0.1:8443 or [::1]:8443")
}

#[cfg(test)]
mod tests;
