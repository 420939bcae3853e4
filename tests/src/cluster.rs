//! One cluster: its API server and, on request, its controller manager.

use std::collections::HashMap;
use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use kube::{Client, Config};
use parking_lot::Mutex;
use tokio::runtime::{self, Handle};

use crate::objects::Resources;
use crate::pki::new_key;
use crate::users::{config_from, kubeconfig, with_certificate};
use crate::{Authority, Port, Process, Sandbox, audit, object, programs};

/// Where a cluster's programs run.
pub(crate) enum Host {
    Local(Port),
    Container(String, SocketAddr),
}

impl Host {
    fn address(&self) -> SocketAddr {
        match self {
            Self::Local(port) => port.address(),
            Self::Container(_, address) => *address,
        }
    }

    pub(crate) fn command(&self, sandbox: &Sandbox, folder: &Path, program: &Path) -> Command {
        let mut command = sandbox.command(if matches!(self, Self::Local(_)) {
            program
        } else {
            Path::new("docker")
        });
        if let Self::Container(name, _) = self {
            command.args(["exec", "--env=GOGC", "--workdir"]).arg(folder).arg(name).arg(program);
        }
        command.current_dir(folder);
        command
    }
}

/// A real API server with RBAC on. No pod runs, unless it is a [node's](crate::nodes).
pub struct Cluster {
    api_server: Process,
    controller_manager: Mutex<Option<Process>>,
    name: String,
    pub(crate) host: Host,
    admin_kubeconfig: PathBuf,
    admin: Config,
    clients: Mutex<HashMap<runtime::Id, Client>>,
    pub(crate) authority: Authority,
    pub(crate) folder: PathBuf,
    pub(crate) resources: Resources,
    pub(crate) sandbox: Arc<Sandbox>,
}

impl Cluster {
    pub(crate) async fn start(
        sandbox: &Arc<Sandbox>,
        name: &str,
        etcd_url: &str,
        extra_args: &[String],
    ) -> Result<Self> {
        Self::start_on(Host::Local(Port::reserve()?), sandbox, name, etcd_url, extra_args).await
    }

    pub(crate) async fn start_on(
        host: Host,
        sandbox: &Arc<Sandbox>,
        name: &str,
        etcd_url: &str,
        extra_args: &[String],
    ) -> Result<Self> {
        let (folder, address, authority) =
            (sandbox.folder(name)?, host.address(), Authority::new()?);
        let (ca, token_key) = (authority.credentials(), new_key()?);
        authority
            .server_for(&["localhost", &address.ip().to_string(), "10.0.0.1"])?
            .write_to(&folder)?;
        fs::write(folder.join("ca.crt"), &ca.certificate)?;
        fs::write(folder.join("ca.key"), &ca.key)?;
        fs::write(folder.join("tokens.key"), token_key.serialize_pem())?;
        fs::write(folder.join("tokens.pub"), token_key.public_key_pem())?;

        let mut command = host.command(sandbox, &folder, &programs::API_SERVER.find()?);
        command.args(audit::prepare(&folder)?).args([
            &format!("--etcd-servers={etcd_url}"),
            &format!("--etcd-prefix=/{name}"),
            &format!("--secure-port={}", address.port()),
            &format!("--bind-address={}", address.ip()),
            &format!("--advertise-address={}", address.ip()),
            "--tls-cert-file=tls.crt",
            "--tls-private-key-file=tls.key",
            "--client-ca-file=ca.crt",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=tokens.pub",
            "--service-account-signing-key-file=tokens.key",
            "--service-cluster-ip-range=10.0.0.0/16",
            "--allow-privileged",
            "--kubelet-preferred-address-types=InternalIP",
        ]);
        command.args(match host {
            // That plugin refuses pods until a controller manager has made the namespace's default account.
            Host::Local(_) => {
                ["--disable-admission-plugins=ServiceAccount", "--endpoint-reconciler-type=none"]
            }
            Host::Container(..) => [
                "--kubelet-client-certificate=client/tls.crt",
                "--kubelet-client-key=client/tls.key",
            ],
        });
        fs::create_dir(folder.join("client"))?;
        authority.client("kube-apiserver", &[])?.write_to(&folder.join("client"))?;
        // Collecting garbage less often nearly halves the processor time that a start takes.
        command.args(extra_args).env("GOGC", "300");

        let url = format!("https://{address}");
        let user = with_certificate(&authority.client("admin", &["system:masters"])?);
        let admin = kubeconfig(name, &url, &ca.certificate, user);
        let admin_kubeconfig = sandbox.file(&format!("{name}.kubeconfig"), admin)?;
        let cluster = Self {
            api_server: Process::spawn_quiet(sandbox, &format!("the {name} API server"), command)?,
            controller_manager: Mutex::default(),
            name: name.to_owned(),
            host,
            admin: config_from(&admin_kubeconfig).await?,
            admin_kubeconfig,
            clients: Mutex::default(),
            authority,
            folder,
            resources: Resources::default(),
            sandbox: sandbox.clone(),
        };
        cluster.wait_ready().await?;
        Ok(cluster)
    }

    /// `hub` or `spoke`; also the name of the context in its kubeconfigs.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The server's URL, as its kubeconfigs spell it.
    pub fn url(&self) -> String {
        format!("https://{}", self.host.address())
    }

    /// The kubeconfig of `admin`, who may do anything.
    pub fn kubeconfig(&self) -> &Path {
        &self.admin_kubeconfig
    }

    /// The authority that signs the server's certificate, and that it trusts for clients.
    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    /// A client for `admin`. A client dies with the runtime that made it, so each runtime gets its
    /// own: never keep one in a static.
    pub fn client(&self) -> Result<Client> {
        let runtime = Handle::try_current()?.id();
        let mut clients = self.clients.lock();
        if let Some(client) = clients.get(&runtime) {
            return Ok(client.clone());
        }
        let client = Client::try_from(self.admin.clone())?;
        clients.insert(runtime, client.clone());
        Ok(client)
    }

    /// The API server's process, to read its log or to freeze it with a signal.
    pub fn api_server(&self) -> &Process {
        &self.api_server
    }

    /// Kills the API server. Its data and its port stay.
    pub fn stop(&self) -> Result<()> {
        self.api_server.kill()
    }

    /// Starts the API server again, killing it first if it runs, and waits until it is ready.
    pub async fn restart(&self) -> Result<()> {
        self.api_server.respawn()?;
        self.wait_ready().await
    }

    async fn wait_ready(&self) -> Result<()> {
        let default = object("v1", "Namespace", "", "default");
        let ready = || async {
            self.get_text("/readyz").await?;
            self.get(&default).await.map(drop)
        };
        self.api_server.wait_until(&format!("the {} to be ready", self.name), ready).await
    }

    /// Starts kube-controller-manager and waits until it works. With it, owned objects are
    /// collected, namespaces finish deleting, roles aggregate, approved certificate requests are
    /// signed, and workloads get pods (which never run) and a status that overwrites a test's own.
    pub async fn start_controller_manager(&self) -> Result<()> {
        self.start_controllers("*", self.kubeconfig()).await
    }

    /// Starts only the controllers that collect garbage, empty namespaces and make their default
    /// accounts. They act as `user`, whose requests are [recorded](Self::requests_of).
    pub async fn start_collectors(&self, user: &str) -> Result<()> {
        let names = "garbagecollector,namespace,serviceaccount";
        self.start_controllers(names, &self.audited_kubeconfig(user)?).await
    }

    async fn start_controllers(&self, names: &str, kubeconfig: &Path) -> Result<()> {
        let mut command =
            self.host.command(&self.sandbox, &self.folder, &programs::CONTROLLER_MANAGER.find()?);
        command.arg("--kubeconfig").arg(kubeconfig).args([
            &format!("--controllers={names}"),
            "--secure-port=0",
            "--leader-elect=false",
            "--root-ca-file=ca.crt",
            "--cluster-signing-cert-file=ca.crt",
            "--cluster-signing-key-file=ca.key",
            "--service-account-private-key-file=tokens.key",
            "--flex-volume-plugin-dir=volume-plugins",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        ]);
        let name = format!("the {} controller manager", self.name);
        let process = Process::spawn_quiet(&self.sandbox, &name, command)?;
        let account = object("v1", "ServiceAccount", "default", "default");
        process.wait_until(&name, || async { self.get(&account).await.map(drop) }).await?;
        *self.controller_manager.lock() = Some(process);
        Ok(())
    }
}
