//! Running the hub process, and registering it with the hub's API server.

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{
    Cluster, ControlPlane, Port, Process, binary, eventually, http_get, object, unique, work,
};

/// The kind of each configuration, and the verb in its route.
const CONFIGURATIONS: [(&str, &str); 2] =
    [("MutatingWebhookConfiguration", "mutate"), ("ValidatingWebhookConfiguration", "validate")];

/// Marks the dry runs that find out whether the API server has loaded a configuration.
const PROBE_LABEL: &str = "test.kubework.dev/probe";

/// How to run `work-webhook`. By default it is the hub's administrator and sees every work.
#[must_use]
pub struct WebhookBuilder<'a> {
    plane: &'a ControlPlane,
    kubeconfig: PathBuf,
    namespace: Option<String>,
    program: Option<PathBuf>,
    args: Vec<OsString>,
}

impl ControlPlane {
    /// Prepares a hub process.
    pub fn webhook(&self) -> WebhookBuilder<'_> {
        let kubeconfig = self.hub.kubeconfig().into();
        WebhookBuilder { plane: self, kubeconfig, namespace: None, program: None, args: Vec::new() }
    }
}

impl WebhookBuilder<'_> {
    /// Sets `--kubeconfig`.
    pub fn kubeconfig(self, path: impl Into<PathBuf>) -> Self {
        Self { kubeconfig: path.into(), ..self }
    }

    /// Registers it for one namespace, so that webhooks with different flags can share a hub.
    pub fn only_namespace(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()), ..self }
    }

    /// Runs another build of `work-webhook`.
    pub fn program(self, path: impl Into<PathBuf>) -> Self {
        Self { program: Some(path.into()), ..self }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Starts the process with a certificate from the hub's authority. It is not waited for, and
    /// not registered.
    pub fn spawn(self) -> Result<Webhook> {
        let ControlPlane { sandbox, hub, .. } = self.plane;
        let (port, probes, metrics) = (Port::reserve()?, Port::reserve()?, Port::reserve()?);
        let certdir = sandbox.folder("certdir")?;
        hub.authority.server()?.write_to(&certdir)?;
        let mut command = sandbox.command(self.program.map_or_else(|| binary("work-webhook"), Ok)?);
        command.arg("--certdir").arg(&certdir).arg("--kubeconfig").arg(self.kubeconfig).args([
            "--bind-address=127.0.0.1",
            &format!("--port={port}"),
            &format!("--health-probe-port={probes}"),
            &format!("--metrics-port={metrics}"),
        ]);
        command.args(self.args);
        Ok(Webhook {
            process: Process::spawn(sandbox, "the webhook", command)?,
            name: unique("kubework"),
            namespace: self.namespace,
            ca: hub.authority.credentials().certificate,
            certdir,
            port,
            probes,
            metrics,
        })
    }

    /// Starts and registers the webhook, and waits until the API server calls it.
    pub async fn start(self) -> Result<Webhook> {
        let hub = &self.plane.hub;
        let webhook = self.spawn()?;
        webhook.wait_ready().await?;
        webhook.register(hub).await?;
        Ok(webhook)
    }
}

/// A running `work-webhook`; also its [`Process`]. Dropping it leaves it registered, and failing
/// closed: see [`Self::unregister`] and [`WebhookBuilder::only_namespace`].
pub struct Webhook {
    process: Process,
    name: String,
    namespace: Option<String>,
    ca: String,
    certdir: PathBuf,
    port: Port,
    probes: Port,
    metrics: Port,
}

impl Webhook {
    /// Where it serves TLS.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// Where it serves its probes.
    pub fn probe_address(&self) -> SocketAddr {
        self.probes.address()
    }

    /// Where it serves its metrics.
    pub fn metrics_address(&self) -> SocketAddr {
        self.metrics.address()
    }

    /// The folder of its `tls.crt` and `tls.key`.
    pub fn certdir(&self) -> &Path {
        &self.certdir
    }

    /// The `clientConfig` with which an API server reaches one of its routes.
    pub fn client_config(&self, path: &str) -> Value {
        json!({"url": format!("https://{}{path}", self.address()), "caBundle": BASE64_STANDARD.encode(&self.ca)})
    }

    /// Waits until `/readyz` passes.
    pub async fn wait_ready(&self) -> Result<()> {
        self.process.wait_for_probe(self.probe_address(), "/readyz").await
    }

    /// Starts it again, killing it first if it runs, and waits until it is ready.
    pub async fn restart(&self) -> Result<()> {
        self.process.respawn()?;
        self.wait_ready().await
    }

    /// The text of `/metrics`.
    pub async fn metrics(&self) -> Result<String> {
        Ok(http_get(self.metrics_address(), "/metrics").await?.1)
    }

    /// Registers both routes, and waits until the API server calls them.
    pub async fn register(&self, hub: &Cluster) -> Result<()> {
        for (kind, verb) in CONFIGURATIONS {
            let route = format!("/{verb}-work-open-cluster-management-io-v1-manifestwork");
            // A route that allows a request leaves no trace, so a second entry shows when the
            // configuration is loaded: it sends the probe to a route that does not exist.
            let mut probe = self.entry(&self.probe_name(verb), "/absent");
            probe["objectSelector"] = json!({"matchLabels": {PROBE_LABEL: self.probe_name(verb)}});
            let mut configuration = self.configuration(kind);
            configuration["webhooks"] =
                json!([probe, self.entry(&format!("{verb}.kubework.dev"), &route)]);
            hub.apply(&configuration).await?;
            self.wait_loaded(hub, verb, true).await?;
        }
        Ok(())
    }

    /// Removes both configurations, and waits until the API server has stopped calling them.
    pub async fn unregister(&self, hub: &Cluster) -> Result<()> {
        for (kind, verb) in CONFIGURATIONS {
            hub.delete(&self.configuration(kind)).await?;
            self.wait_loaded(hub, verb, false).await?;
        }
        Ok(())
    }

    fn configuration(&self, kind: &str) -> Value {
        object("admissionregistration.k8s.io/v1", kind, "", &self.name)
    }

    fn probe_name(&self, verb: &str) -> String {
        format!("{verb}.{}.probe", self.name)
    }

    fn entry(&self, name: &str, path: &str) -> Value {
        let mut entry = json!({
            "name": name,
            "clientConfig": self.client_config(path),
            "rules": [{
                "apiGroups": ["work.open-cluster-management.io"],
                "apiVersions": ["v1"],
                "resources": ["manifestworks"],
                "operations": ["CREATE", "UPDATE"],
            }],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
            "timeoutSeconds": 30,
        });
        if let Some(namespace) = &self.namespace {
            entry["namespaceSelector"] =
                json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
        }
        entry
    }

    async fn wait_loaded(&self, hub: &Cluster, verb: &str, wanted: bool) -> Result<()> {
        let name = self.probe_name(verb);
        let namespace = self.namespace.as_deref().unwrap_or("default");
        let mut probe =
            work(namespace, &self.name, [object("v1", "ConfigMap", "default", "probe")]);
        probe["metadata"]["labels"] = json!({PROBE_LABEL: name});
        eventually(&format!("the API server to notice the {verb} configuration"), || async {
            let answer = hub.dry_run(&probe).await;
            if answer.as_ref().is_err_and(|error| format!("{error:#}").contains(&name)) != wanted {
                bail!("{answer:?}");
            }
            Ok(())
        })
        .await
    }
}

impl Deref for Webhook {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
