//! The hub process: admission, conversion, certificates and TTL clean-up.

mod addons;
mod admission;
mod certificates;
mod conversion;
mod options;
mod ttl;

use kubework_addon::AddOnManager;
use kubework_manager::{ClientOptions, Manager, Source};

pub use options::Options;

/// The Lease that the leader among the replicas holds.
const LEASE: &str = "work-webhook-lock";

/// Runs the process until it is told to stop.
pub async fn run(options: Options) -> anyhow::Result<()> {
    options.gates.warn_of_unknown(&options::GATES);
    let mut manager = Manager::new("work-webhook", &options.process);
    let source = Source::new(options.kubeconfig.clone());
    let hub = manager.connect("hub", source, ClientOptions::default()).await?;

    if let Some(address) = options.address(options.health_probe_port) {
        manager.serve_probes(address);
    }
    if let Some(address) = options.address(options.metrics_port) {
        manager.serve_metrics(address);
    }

    let routes = admission::routes(options.policy(), hub.direct_client(), manager.metrics())
        .merge(conversion::routes())
        .merge(addons::routes(options.policy(), hub.direct_client()));
    let namespace = options.process.namespace(&hub);
    let certificate = match options.certificates.manage(&mut manager, &hub, &namespace)? {
        Some(self_managed) => self_managed,
        None => manager.certificate_from_dir(&options.certdir())?,
    };
    let address = (options.bind_address, options.port).into();
    manager.serve_webhook(address, routes, &certificate, &options.tls)?;

    if options.gates.enabled(options::CLEAN_UP) {
        let clean_up = ttl::CleanUp::new(hub.client(), manager.metrics());
        manager.controller("TTL clean-up", |stop| clean_up.run(stop));
    }
    if options.addons {
        let limit = options.policy().limits.manifest_bytes;
        let addons = AddOnManager::new(hub.client()).with_templates().manifest_limit(limit);
        addons.events(manager.recorder(&hub, &namespace)).attach(&mut manager);
    }
    if options.addons || options.gates.enabled(options::CLEAN_UP) {
        manager.elect(&hub, &namespace, LEASE, &options.leader)?;
    }
    manager.run().await
}
