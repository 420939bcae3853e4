//! Clusters with a real node: one container that runs the control plane, containerd, the kubelet and kube-proxy.

mod docker;
mod images;

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

pub use self::docker::Docker;
use crate::cluster::Host;
use crate::programs::{
    API_SERVER, CONTROLLER_MANAGER, ETCD, KUBE_PROXY, KUBELET, Program, SCHEDULER,
};
use crate::{Cluster, Process, Sandbox, Tool, eventually, object, work};

const PROGRAMS: [Program; 6] =
    [API_SERVER, CONTROLLER_MANAGER, ETCD, KUBE_PROXY, KUBELET, SCHEDULER];
const NODE: &str = "node";

/// A hub and a spoke with one node each, on a Docker network that no packet leaves.
pub struct Nodes {
    /// The cluster that holds the works.
    pub hub: Node,
    /// The cluster that they are applied to.
    pub spoke: Node,
    /// All that was made in Docker, which goes when this is dropped or the process ends.
    pub docker: Docker,
    /// The folder that both nodes see too.
    pub sandbox: Arc<Sandbox>,
}

impl Nodes {
    /// Starts both, with no CRDs, and gives them the product's image and that of [`Docker::workload_image`].
    pub async fn start() -> Result<Self> {
        let sandbox = Arc::new(Sandbox::new()?);
        let docker = Docker::start(&sandbox).await?;
        docker.make_base_images().await?;
        let (hub, spoke, product) = tokio::try_join!(
            Box::pin(Node::start(&docker, "hub")),
            Box::pin(Node::start(&docker, "spoke")),
            docker.build_product(None, env!("CARGO_PKG_VERSION")),
        )?;
        tokio::try_join!(hub.load(&docker, &product), spoke.load(&docker, &product))?;
        Ok(Self { hub, spoke, docker, sandbox })
    }

    /// A kubeconfig with the contexts `hub` and `spoke`, as `KUBECONFIG` takes it.
    pub fn kubeconfigs(&self) -> Result<PathBuf> {
        Ok(std::env::join_paths([self.hub.kubeconfig(), self.spoke.kubeconfig()])?.into())
    }

    /// Runs shell commands as the manual gives them, with kubectl, the plugin, Helm and `$IMAGE`.
    pub fn shell(&self, script: &str) -> Result<Tool> {
        let shell = Tool::new(&self.sandbox, Ok("bash"))
            .with_plugin()
            .with_program(&crate::programs::HELM_4);
        Ok(shell
            .kubeconfig(self.kubeconfigs()?)
            .env("IMAGE", self.docker.image("kubework"))
            .args(["-euo", "pipefail", "-c", script]))
    }

    /// A folder to run the manual's commands in, which has the charts and takes the files that they write.
    pub fn workplace(&self, checkout: &Path) -> Result<PathBuf> {
        let folder = self.sandbox.folder("workplace")?;
        std::os::unix::fs::symlink(checkout.join("charts"), folder.join("charts"))?;
        Ok(folder)
    }

    /// Follows docs/installing.md with the charts of `checkout`, and gives the folder that it did so in.
    pub async fn install(&self, checkout: &Path) -> Result<PathBuf> {
        let folder = self.workplace(checkout)?;
        self.shell(&from_manual("installing", "helm --kube-context hub install work-hub")?)?
            .current_dir(&folder)
            .succeeds()
            .await?;
        self.hub.rolled_out("kubework-hub", "work-webhook").await?;
        self.spoke.rolled_out("kubework-agent", "work-agent").await?;
        // kube-proxy learns of ready pods a moment later, and refuses their Service's connections until then.
        let probe = work("edge-1", "probe", [object("v1", "ConfigMap", "default", "probe")]);
        eventually("the webhook's Service to answer", || self.hub.dry_run(&probe)).await?;
        Ok(folder)
    }
}

/// The block of shell commands in a page of the manual that has these words.
pub fn from_manual(page: &str, words: &str) -> Result<String> {
    let text = std::fs::read_to_string(crate::repository().join(format!("docs/{page}.md")))?;
    let mut blocks = text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    Ok(blocks
        .find(|block| block.contains(words))
        .with_context(|| format!("docs/{page}.md has no {words:?}"))?
        .to_owned())
}

/// A cluster in a container; also its [`Cluster`].
pub struct Node {
    cluster: Cluster,
    container: String,
    /// Its address on the Docker network.
    pub address: IpAddr,
    pause_image: String,
    processes: Mutex<Vec<Process>>,
}

impl Node {
    async fn start(docker: &Docker, name: &str) -> Result<Self> {
        let programs = PROGRAMS.iter().map(Program::find).collect::<Result<Vec<_>>>()?;
        let (container, address) = docker.run_node(name, &programs).await?;
        let (sandbox, host) =
            (&docker.sandbox, Host::Container(container.clone(), SocketAddr::new(address, 6443)));
        let mut etcd = host.command(sandbox, sandbox.path(), &ETCD.find()?);
        etcd.args(["--data-dir=/var/lib/etcd", "--unsafe-no-fsync"]);
        let etcd = Process::spawn_quiet(sandbox, "etcd", etcd)?;
        let cluster = Cluster::start_on(host, sandbox, name, "http://127.0.0.1:2379", &[]).await?;
        let node = Self {
            cluster,
            container,
            address,
            pause_image: docker.workload_image(),
            processes: vec![etcd].into(),
        };
        node.prepare().await?;
        node.spawn("containerd", node.command(Path::new("containerd")))?;
        node.load(docker, &node.pause_image).await?;
        for (program, args) in [
            (SCHEDULER, &["--leader-elect=false", "--secure-port=0"][..]),
            (
                KUBELET,
                &[
                    "--config=/etc/kubelet.yaml",
                    &format!("--hostname-override={NODE}"),
                    &format!("--node-ip={address}"),
                ],
            ),
            // Connection tracking is the host's to set.
            (
                KUBE_PROXY,
                &[
                    &format!("--hostname-override={NODE}"),
                    "--oom-score-adj=0",
                    "--conntrack-max-per-core=0",
                    "--conntrack-tcp-timeout-established=0",
                    "--conntrack-tcp-timeout-close-wait=0",
                ],
            ),
        ] {
            let path = program.find()?;
            let mut command = node.command(&path);
            command.arg("--kubeconfig").arg(node.kubeconfig()).args(args);
            node.spawn(&path.file_name().unwrap_or_default().to_string_lossy(), command)?;
        }
        node.start_controller_manager().await?;
        node.wait_condition(&object("v1", "Node", "", NODE), "Ready", "True")
            .await
            .with_context(|| node.logs())?;
        Ok(node)
    }

    fn command(&self, program: &Path) -> Command {
        self.host.command(&self.sandbox, &self.folder, program)
    }

    fn spawn(&self, name: &str, command: Command) -> Result<()> {
        self.processes.lock().push(Process::spawn_quiet(&self.sandbox, name, command)?);
        Ok(())
    }

    async fn prepare(&self) -> Result<()> {
        let script = self.sandbox.file("prepare.sh", include_str!("prepare.sh"))?;
        self.exec(&format!(
            "cd '{}' && sh '{}' {}",
            self.folder.display(),
            script.display(),
            self.pause_image
        ))
        .succeeds()
        .await
        .map(drop)
    }

    /// The last lines of each of its programs' logs.
    pub fn logs(&self) -> String {
        let tail = |it: &Process| {
            Vec::from_iter(it.log().lines().rev().take(12).map(|line| format!("{line:.300}\n")))
                .into_iter()
                .rev()
                .collect::<String>()
        };
        self.processes.lock().iter().map(tail).collect()
    }

    /// A shell command on the node, from where pods and Services can be reached.
    pub fn exec(&self, script: &str) -> Tool {
        docker::command(&self.sandbox).args(["exec", &self.container, "sh", "-ec", script])
    }

    /// Copies an image from Docker into the node.
    pub async fn load(&self, docker: &Docker, image: &str) -> Result<()> {
        let archive = self.sandbox.folder("image")?.join("image.tar");
        docker::command(&docker.sandbox)
            .args(["save", image, "--output"])
            .arg(&archive)
            .succeeds()
            .await?;
        let import = format!("ctr --namespace k8s.io images import '{}'", archive.display());
        eventually("containerd to take an image", || self.exec(&import).succeeds()).await?;
        Ok(std::fs::remove_file(archive)?)
    }

    /// Ends the node and all its pods as a power cut would, and starts it again.
    pub async fn reboot(&self) -> Result<()> {
        docker::command(&self.sandbox)
            .args(["restart", "-t", "0", &self.container])
            .succeeds()
            .await?;
        self.prepare().await?;
        let processes = std::mem::take(&mut *self.processes.lock());
        let ([etcd, containerd], rest) =
            processes.split_first_chunk().context("the node has no etcd")?;
        etcd.respawn()?;
        containerd.respawn()?;
        self.cluster.restart().await?;
        // The kubelet exits if its runtime does not answer at once.
        containerd
            .wait_until("containerd to answer", async || {
                self.exec("ctr version").succeeds().await.map(drop)
            })
            .await?;
        rest.iter().try_for_each(Process::respawn)?;
        *self.processes.lock() = processes;
        self.start_controller_manager().await
    }

    /// Waits until a Deployment has only pods of its present template, and all of them ready.
    pub async fn rolled_out(&self, namespace: &str, name: &str) -> Result<()> {
        let what = format!("{name} to roll out");
        let outcome = eventually(&what, async || {
            let deployment = self.get(&object("apps/v1", "Deployment", namespace, name)).await?;
            let health = kubework_rules::health::assess(&deployment);
            ensure!(health == kubework_rules::health::Health::Ready, "{health:?}");
            Ok(())
        });
        let Err(error) = outcome.await else { return Ok(()) };
        let told = self.kubectl(["describe", "pods", "--namespace", namespace]).run().await?;
        Err(error.context(format!("{}\n{}", told.stdout, self.logs())))
    }
}

impl std::ops::Deref for Node {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}
