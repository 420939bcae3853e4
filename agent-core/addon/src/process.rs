//! A whole process around one add-on.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Parser;
use kubework_manager::{ClientOptions, LeaderArgs, Manager, ProcessArgs, Source, TlsArgs, flags};

use crate::{AddOn, AddOnManager};

/// Deploys an add-on to the clusters of a hub.
#[derive(Parser)]
struct Args {
    /// The hub's kubeconfig [default: KUBECONFIG, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDRESS", default_value = ":8443", value_parser = flags::listen_address)]
    listen: SocketAddr,

    #[command(flatten)]
    process: ProcessArgs,

    #[command(flatten)]
    leader: LeaderArgs,

    #[command(flatten)]
    tls: TlsArgs,
}

/// Manages one add-on until SIGTERM, with flags, logs, probes and leader election: all of a `main`.
pub async fn run(addon: impl AddOn) -> anyhow::Result<()> {
    let Args { kubeconfig, listen, process, leader, tls } = Args::parse();
    process.log.init();
    let program = format!("{}-addon-manager", addon.options().name);
    let mut manager = Manager::new(&program, &process);
    let hub = manager.connect("hub", Source::new(kubeconfig), ClientOptions::default()).await?;
    manager.serve_diagnostics(listen, &tls)?;
    let namespace = process.namespace(&hub);
    manager.elect(&hub, &namespace, &format!("{program}-lock"), &leader)?;
    let events = manager.recorder(&hub, &namespace);
    AddOnManager::new(hub.client()).with(addon)?.events(events).attach(&mut manager);
    manager.run().await
}
