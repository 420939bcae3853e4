//! One run's share of a Docker engine.

use std::net::IpAddr;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::sandbox::shell;
use crate::{Sandbox, Tool, unique};

pub(super) const LABEL: &str = "dev.kubework.run";

/// Its input ends when its owner drops it or dies, even by SIGKILL.
const JANITOR: &str = r#"trap '' HUP INT TERM; read -r _
docker ps --all --quiet --filter "label=$1" | xargs -r docker rm --force --volumes
docker network ls --quiet --filter "label=$1" | xargs -r docker network rm
docker images --format '{{.Repository}}:{{.Tag}}' --filter "reference=$2/*" | xargs -r docker rmi --force
docker image prune --force --filter "label=$1""#;

/// An internal network, and the containers and images that carry this run's name.
pub struct Docker {
    pub(super) run: String,
    pub(super) sandbox: Arc<Sandbox>,
    janitor: Child,
}

pub(super) fn command(sandbox: &Arc<Sandbox>) -> Tool {
    Tool::new(sandbox, Ok("docker"))
}

impl Docker {
    pub(super) async fn start(sandbox: &Arc<Sandbox>) -> Result<Self> {
        command(sandbox)
            .arg("info")
            .succeeds()
            .await
            .context("real nodes need a Docker engine on this machine")?;
        let run = unique("kubework");
        let mut janitor = shell(JANITOR);
        janitor
            .args([format!("{LABEL}={run}"), format!("localhost/{run}")])
            .stdin(Stdio::piped())
            .stdout(Stdio::null());
        let docker = Self { janitor: janitor.spawn()?, run, sandbox: sandbox.clone() };
        command(sandbox)
            .args(["network", "create", "--internal", &docker.label(), &docker.run])
            .succeeds()
            .await?;
        Ok(docker)
    }

    fn label(&self) -> String {
        format!("--label={LABEL}={}", self.run)
    }

    /// The repository of one of this run's images.
    pub fn image(&self, name: &str) -> String {
        format!("localhost/{}/{name}", self.run)
    }

    /// Starts a container that sees the sandbox and these programs where the host has them.
    pub(super) async fn run_node(
        &self,
        name: &str,
        programs: &[PathBuf],
    ) -> Result<(String, IpAddr)> {
        let (container, folder) = (format!("{}-{name}", self.run), self.sandbox.path().display());
        let mounts = programs.iter().map(|path| format!("--volume={0}:{0}:ro", path.display()));
        command(&self.sandbox)
            .args(["run", "--detach", &self.label(), "--name", &container, "--network", &self.run])
            // What running containers inside takes. It is less than --privileged, and gives none of the host's devices.
            .args([
                "--cap-add=SYS_ADMIN",
                "--cap-add=NET_ADMIN",
                "--cap-add=SYS_PTRACE",
                "--cgroupns=private",
            ])
            .args(["--security-opt=seccomp=unconfined", "--security-opt=apparmor=unconfined"])
            // Overlays do not nest, so containerd's folder is a volume.
            .args(["--volume=/var/lib", &format!("--volume={folder}:{folder}")])
            .args(mounts)
            .args([&self.image("node"), "sh", "-c", "while :; do sleep 3600 & wait; done"])
            .succeeds()
            .await?;
        let format = "--format={{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}";
        let address =
            command(&self.sandbox).args(["inspect", format, &container]).succeeds().await?;
        Ok((container, address.trim().parse()?))
    }
}

impl Drop for Docker {
    fn drop(&mut self) {
        // Waiting closes the janitor's input, which sets the clean-up off.
        let _ = self.janitor.wait();
    }
}
