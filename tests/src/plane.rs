//! A hub and a spoke on one etcd.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Result, ensure};
use kubework_api::crd;

use crate::{Cluster, Port, Process, Sandbox, crd_under_test, programs};

/// What a control plane has besides its API servers.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Runs kube-controller-manager on the hub: see [`Cluster::start_controller_manager`].
    pub hub_controllers: bool,
    /// Runs kube-controller-manager on the spoke.
    pub spoke_controllers: bool,
    /// Leaves out the CRDs of ManifestWork (hub) and AppliedManifestWork (spoke).
    pub without_crds: bool,
    /// More arguments for both API servers.
    pub api_server_args: Vec<String>,
}

/// Two real clusters without nodes. Everything they started ends when this is dropped, or when
/// the process ends.
pub struct ControlPlane {
    /// The cluster that holds the works.
    pub hub: Cluster,
    /// The cluster that the works are applied to.
    pub spoke: Cluster,
    etcd: Etcd,
    /// The folder and process group that hold it all.
    pub sandbox: Arc<Sandbox>,
}

impl ControlPlane {
    /// Starts both clusters and waits until they serve their CRDs.
    pub async fn start(options: Options) -> Result<Self> {
        let sandbox = Arc::new(Sandbox::new()?);
        let etcd = Etcd::start(&sandbox).await?;
        let start = async |name, controllers, crd| {
            let cluster =
                Cluster::start(&sandbox, name, &etcd.url, &options.api_server_args).await?;
            if !options.without_crds {
                cluster.install_crd(&crd_under_test(crd)?).await?;
            }
            if controllers {
                cluster.start_controller_manager().await?;
            }
            anyhow::Ok(cluster)
        };
        // Boxed, since every test's stack would otherwise have to hold both.
        let (hub, spoke) = tokio::try_join!(
            Box::pin(start("hub", options.hub_controllers, crd::manifest_work())),
            Box::pin(start("spoke", options.spoke_controllers, crd::applied_manifest_work())),
        )?;
        Ok(Self { hub, spoke, etcd, sandbox })
    }

    /// Copies etcd's data, which is that of every cluster.
    pub fn back_up(&self) -> Result<PathBuf> {
        let backup = self.sandbox.folder("backup")?;
        self.etcd.process.signal("STOP")?;
        let copied = copy(&self.etcd.data, &backup);
        self.etcd.process.signal("CONT")?;
        copied.map(|()| backup)
    }

    /// Takes etcd back to a backup, resource versions included, and starts both API servers again.
    pub async fn restore(&self, backup: &Path) -> Result<()> {
        self.hub.stop()?;
        self.spoke.stop()?;
        self.etcd.process.kill()?;
        fs::remove_dir_all(&self.etcd.data)?;
        copy(backup, &self.etcd.data)?;
        self.etcd.process.respawn()?;
        tokio::try_join!(self.hub.restart(), self.spoke.restart()).map(drop)
    }

    /// Starts one more cluster, with no CRDs: a second hub or a second spoke.
    pub async fn another_cluster(&self) -> Result<Cluster> {
        Cluster::start(&self.sandbox, &crate::unique("cluster"), &self.etcd.url, &[]).await
    }
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    let status = Command::new("cp")
        .args(["--archive", "--no-target-directory"])
        .args([from, to])
        .status()?;
    ensure!(status.success(), "cannot copy {}", from.display());
    Ok(())
}

struct Etcd {
    url: String,
    data: PathBuf,
    process: Process,
    _ports: [Port; 2],
}

impl Etcd {
    async fn start(sandbox: &Sandbox) -> Result<Self> {
        let ports = [Port::reserve()?, Port::reserve()?];
        let [url, peer_url] = ports.each_ref().map(|port| format!("http://{}", port.address()));
        let mut command = sandbox.command(programs::ETCD.find()?);
        let data = sandbox.folder("etcd")?;
        command.arg("--data-dir").arg(&data).args([
            &format!("--listen-client-urls={url}"),
            &format!("--advertise-client-urls={url}"),
            &format!("--listen-peer-urls={peer_url}"),
            &format!("--initial-advertise-peer-urls={peer_url}"),
            &format!("--initial-cluster=default={peer_url}"),
            "--unsafe-no-fsync",
        ]);
        // etcd 3.4 refuses to run on Arm without this; other versions ignore it.
        if cfg!(target_arch = "aarch64") {
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        let process = Process::spawn_quiet(sandbox, "etcd", command)?;
        process.wait_for_probe(ports[0].address(), "/health").await?;
        Ok(Self { url, data, process, _ports: ports })
    }
}
