//! The hub's program: admission, conversion and certificates, and the hub's controllers.

mod addons;
mod admission;
mod certificates;
mod controllers;
mod conversion;
mod options;

use anyhow::ensure;
use kubework_addon::template::Sandbox;
use kubework_manager::{ClientOptions, Cluster, Manager, Source};

pub use options::Options;

use self::options::Role;

/// Runs the process until it is told to stop. Add-ons' templates are parsed and rendered in it, so
/// one of them can exhaust its memory or stack; [`run_sandboxed`] rules that out.
pub async fn run(options: Options) -> anyhow::Result<()> {
    run_with(options, None).await
}

/// Runs the process until it is told to stop, with add-ons' templates in child processes.
pub async fn run_sandboxed(options: Options, sandbox: Sandbox) -> anyhow::Result<()> {
    run_with(options, Some(sandbox)).await
}

async fn run_with(options: Options, sandbox: Option<Sandbox>) -> anyhow::Result<()> {
    options.gates.warn_of_unknown(&options::GATES);
    ensure!(
        options.role == Role::WebhookServer || controllers::are_wanted(&options),
        "there is no controller to run: pass --addons, --replica-sets, --placement, --liveness or --feature-gates={}=true",
        options::CLEAN_UP
    );
    let mut manager = Manager::new("work-webhook", &options.process);
    let source = Source::new(options.kubeconfig.clone());
    let hub = manager.connect("hub", source, ClientOptions::default()).await?;

    if let Some(address) = options.address(options.health_probe_port) {
        manager.serve_probes(address);
    }
    if let Some(address) = options.address(options.metrics_port) {
        manager.serve_metrics(address);
    }
    if options.role == Role::WebhookServer {
        serve_webhooks(&options, sandbox.clone(), &hub, &mut manager)?;
    }
    if controllers::are_wanted(&options) {
        controllers::attach(&options, sandbox, &hub, &mut manager)?;
    }
    manager.run().await
}

fn serve_webhooks(
    options: &Options,
    sandbox: Option<Sandbox>,
    hub: &Cluster,
    manager: &mut Manager,
) -> anyhow::Result<()> {
    let routes = admission::routes(options.policy(), hub.direct_client(), manager.metrics())
        .merge(conversion::routes())
        .merge(addons::routes(options.policy(), sandbox, hub.direct_client()));
    let namespace = options.process.namespace(hub);
    let certificate = match options.certificates.manage(manager, hub, &namespace)? {
        Some(self_managed) => self_managed,
        None => manager.certificate_from_dir(&options.certdir())?,
    };
    let address = (options.bind_address, options.port).into();
    manager.serve_webhook(address, routes, &certificate, &options.tls)
}
