//! Describing a process.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use axum::Router;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::RwLock;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::cache::Cache;
use crate::client::Surroundings;
use crate::election::Elector;
use crate::events::Filing;
use crate::files::Snapshot;
use crate::serve::{Security, Server, Timeouts, diagnostics};
use crate::{
    Check, ClientOptions, Cluster, LeaderArgs, Metrics, ProcessArgs, Recorder, ServingCertificate,
    Source, TlsArgs, events,
};

type Start = Box<dyn FnOnce(CancellationToken) -> BoxFuture<'static, anyhow::Result<()>> + Send>;

/// A named future that has not been started.
pub(crate) struct Job {
    pub(crate) name: String,
    pub(crate) start: Start,
}

impl Job {
    fn new<F>(name: &str, start: impl FnOnce(CancellationToken) -> F + Send + 'static) -> Self
    where
        F: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        Self { name: name.to_owned(), start: Box::new(|stop| start(stop).boxed()) }
    }
}

/// Collects the parts of a process, and then [runs](Self::run) them.
///
/// Tasks and controllers each get a token that is cancelled when they should finish what
/// they are doing and return. If one fails or panics, the whole process stops with that error.
pub struct Manager {
    pub(crate) process: ProcessArgs,
    pub(crate) surroundings: Surroundings,
    pub(crate) metrics: Metrics,
    pub(crate) checks: Arc<RwLock<Vec<Check>>>,
    pub(crate) fatal_files: Snapshot,
    pub(crate) diagnostics: Vec<Server>,
    pub(crate) webhooks: Vec<Server>,
    pub(crate) tasks: Vec<Job>,
    pub(crate) caches: Vec<Cache>,
    pub(crate) elector: Option<Elector>,
    pub(crate) controllers: Vec<Job>,
    identity: String,
}

impl Manager {
    /// A manager for `program`, the name that appears in its User-Agent and its Events.
    pub fn new(program: &str, process: &ProcessArgs) -> Self {
        let surroundings = Surroundings { program: program.to_owned(), ..Surroundings::default() };
        let metrics = Metrics::default();
        let help = "Requests to API servers; the code is 0 when no response came";
        metrics.register("api_requests", help, surroundings.counts.clone());
        Self {
            process: process.clone(),
            surroundings,
            metrics,
            checks: Arc::default(),
            fatal_files: Snapshot::of(&process.terminate_on_files),
            diagnostics: Vec::new(),
            webhooks: Vec::new(),
            tasks: Vec::new(),
            caches: Vec::new(),
            elector: None,
            controllers: Vec::new(),
            identity: identity(program),
        }
    }

    /// The registry behind `/metrics`.
    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    /// A token that stops the process as SIGTERM does when it is cancelled, and that SIGTERM cancels.
    pub fn shutdown_token(&self) -> CancellationToken {
        self.surroundings.stop.clone()
    }

    /// Makes the clients for a cluster, without contacting it. `name` labels its metrics and logs.
    pub fn connect(
        &self,
        name: &'static str,
        source: Source,
        options: ClientOptions,
    ) -> impl Future<Output = anyhow::Result<Cluster>> + Send + use<> {
        Cluster::connect(name, source, options, self.surroundings.clone())
    }

    /// Adds a check that `/readyz` waits for.
    pub fn readiness_check(&self, name: &str) -> Check {
        let check = Check::new(name);
        self.checks.write().push(check.clone());
        check
    }

    /// Serves `/healthz` and `/readyz` over plain HTTP.
    pub fn serve_probes(&mut self, address: SocketAddr) {
        let router = diagnostics::probes(self.checks.clone());
        self.diagnostics.push(self.server("probes", address, router, Security::Plain));
    }

    /// Serves `/metrics` over plain HTTP.
    pub fn serve_metrics(&mut self, address: SocketAddr) {
        let router = diagnostics::metrics(self.metrics.clone());
        self.diagnostics.push(self.server("metrics", address, router, Security::Plain));
    }

    /// Serves the probes and the metrics on one port, over both plain HTTP and self-signed HTTPS.
    pub fn serve_diagnostics(&mut self, address: SocketAddr, tls: &TlsArgs) -> anyhow::Result<()> {
        let security = Security::Either(acceptor(tls, &ServingCertificate::self_signed()?)?);
        let router = diagnostics::probes(self.checks.clone())
            .merge(diagnostics::metrics(self.metrics.clone()));
        self.diagnostics.push(self.server("probes and metrics", address, router, security));
        Ok(())
    }

    /// Serves `router` over TLS on every replica. The process is ready once there is a certificate.
    pub fn serve_webhook(
        &mut self,
        address: SocketAddr,
        router: Router,
        certificate: &ServingCertificate,
        tls: &TlsArgs,
    ) -> anyhow::Result<()> {
        let security = Security::Tls(acceptor(tls, certificate)?);
        self.checks.write().push(certificate.present.clone());
        self.webhooks.push(self.server("the webhook", address, router, security));
        Ok(())
    }

    /// Loads `tls.crt` and `tls.key` from `dir`, and again whenever they change.
    pub fn certificate_from_dir(&mut self, dir: &Path) -> anyhow::Result<ServingCertificate> {
        let (certificate, follow) = ServingCertificate::from_dir(dir)?;
        self.task("certificate", |stop| async move {
            stop.run_until_cancelled(follow).await;
            Ok(())
        });
        Ok(certificate)
    }

    /// A recorder of Events in `namespace` of `cluster`.
    pub fn recorder(&mut self, cluster: &Cluster, namespace: &str) -> Recorder {
        self.record(cluster, namespace, Filing::Together)
    }

    /// A recorder of Events in the namespaces of their objects, where `kubectl describe` finds them.
    pub fn recorder_beside_objects(&mut self, cluster: &Cluster) -> Recorder {
        self.record(cluster, "default", Filing::BesideTheirObjects)
    }

    fn record(&mut self, cluster: &Cluster, namespace: &str, filing: Filing) -> Recorder {
        let (client, program) = (cluster.direct_client(), &self.surroundings.program);
        let (writer, recorder) =
            events::Writer::new(client, namespace, filing, program, &self.identity);
        self.task("events", |stop| writer.run(stop).map(Ok));
        recorder
    }

    /// Runs a future on every replica, from when the servers listen until the controllers and the
    /// webhook have stopped.
    pub fn task<F>(&mut self, name: &str, run: impl FnOnce(CancellationToken) -> F + Send + 'static)
    where
        F: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        self.tasks.push(Job::new(name, run));
    }

    /// A [task](Self::task) that lists, passes its check, and then watches until it is dropped. The
    /// election and the controllers wait for that check; readiness does not.
    ///
    /// When the replica is elected, `follow` is dropped and called again, and the controllers wait
    /// for the new list. A standby's watch may have fallen behind the former leader's, and acting on
    /// it would undo that leader's work.
    pub fn cache<F>(&mut self, name: &str, follow: impl Fn(Check) -> F + Send + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (cache, task) = Cache::new(follow);
        self.caches.push(cache);
        self.task(
            name,
            |stop| async move { stop.run_until_cancelled(task).await.unwrap_or(Ok(())) },
        );
    }

    /// Holds the controllers back until this replica has the Lease, unless `args` turn that off.
    ///
    /// It needs get, watch, create and update on the Lease.
    pub fn elect(
        &mut self,
        cluster: &Cluster,
        namespace: &str,
        lease: &str,
        args: &LeaderArgs,
    ) -> anyhow::Result<()> {
        if !args.disable_leader_election {
            args.check()?;
            self.elector = Some(Elector {
                api: kube::Api::namespaced(cluster.direct_client(), namespace),
                name: lease.to_owned(),
                identity: self.identity.clone(),
                timing: args.clone(),
                fence: self.surroundings.fence.clone(),
            });
        }
        Ok(())
    }

    /// Runs a future on the leader alone. If the Lease is lost, the future is dropped at once and
    /// the process stops with an error.
    pub fn controller<F>(
        &mut self,
        name: &str,
        run: impl FnOnce(CancellationToken) -> F + Send + 'static,
    ) where
        F: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        self.controllers.push(Job::new(name, run));
    }

    fn server(
        &self,
        name: &'static str,
        address: SocketAddr,
        router: Router,
        security: Security,
    ) -> Server {
        // Until a router is given its state, it boxes a handler anew for each request.
        let router = router.with_state(());
        let (timeouts, retiring) = (Timeouts::default(), self.shutdown_token());
        Server { name, address, router, security, timeouts, retiring }
    }
}

/// A pod's name is enough, and lets a restarted container resume its own Lease without waiting.
fn identity(program: &str) -> String {
    let pod = std::env::var("POD_NAME").ok().filter(|name| !name.is_empty());
    pod.unwrap_or_else(|| format!("{program}_{:016x}", fastrand::u64(..)))
}

fn acceptor(tls: &TlsArgs, certificate: &ServingCertificate) -> anyhow::Result<TlsAcceptor> {
    Ok(Arc::new(tls.server_config(certificate)?).into())
}
