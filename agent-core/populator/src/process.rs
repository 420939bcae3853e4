//! The controller's process.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use kubework_manager::controller::{Backoff, Controller, Mirror, Priority, Queue, Watcher};
use kubework_manager::{ClientOptions, LeaderArgs, Manager, ProcessArgs, Source, TlsArgs, flags};
use prometheus_client::metrics::family::Family;

use crate::model::{Kind, Settings};
use crate::observe::{self, Tracker};
use crate::reconcile::Populator;
use crate::targets::{Targets, Uid};

const WORKERS: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// The cluster's kubeconfig [default: KUBECONFIG, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDRESS", default_value = ":8443", value_parser = flags::listen_address)]
    listen: SocketAddr,

    #[command(flatten)]
    settings: Settings,

    #[command(flatten)]
    process: ProcessArgs,

    #[command(flatten)]
    leader: LeaderArgs,

    #[command(flatten)]
    tls: TlsArgs,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: Args) -> anyhow::Result<()> {
    let Args { kubeconfig, listen, settings, process, leader, tls } = args;
    process.log.init();
    let mut manager = Manager::new("work-populator", &process);
    let cluster =
        manager.connect("spoke", Source::new(kubeconfig), ClientOptions::default()).await?;
    manager.serve_diagnostics(listen, &tls)?;
    manager.elect(&cluster, &process.namespace(&cluster), "work-populator-lock", &leader)?;

    let (client, queue) = (cluster.client(), Arc::<Queue<Uid>>::default());
    let (recorder, metrics) = (manager.recorder_beside_objects(&cluster), manager.metrics());
    let claims = Watcher::new(client.clone(), Kind::Claim.within(""));
    let populator = Arc::new(Populator {
        client,
        settings,
        claims: Mirror::new(claims, Targets::new(Arc::clone(&queue), metrics)),
        tracker: Tracker::new(Arc::clone(&queue)),
        recorder,
        clones: metrics.register(
            "populator_clones",
            "Clones that have succeeded",
            Family::default(),
        ),
    });
    let controller = Controller::new(Arc::clone(&queue), metrics, "populator_").workers(WORKERS);

    let cached = Arc::clone(&populator);
    manager.cache("claims", move |listed| {
        let populator = Arc::clone(&cached);
        async move { populator.claims.follow(|| listed.pass()).await }
    });
    manager.controller("populator", |stop| async move {
        let client = &populator.client;
        let wake =
            async { tokio::join!(populator.tracker.follow(client), queue_owners(client, &queue)) };
        tokio::select! {
            _ = wake => {}
            () = controller.run(Arc::clone(&populator), stop) => {}
        }
        Ok(())
    });
    manager.run().await
}

/// Finds what was left by targets that went while no populator ran.
async fn queue_owners(client: &kube::Client, queue: &Queue<Uid>) {
    for failures in 0.. {
        match observe::owners(client).await {
            Ok(owners) => {
                return owners.into_iter().for_each(|uid| queue.add(uid.into(), Priority::Urgent));
            }
            Err(error) => tracing::warn!("cannot look for temporary objects: {error:#}"),
        }
        tokio::time::sleep(Backoff::TRANSIENT.after(failures)).await;
    }
}
