//! The images of the node, of a workload and of the product, made with no registry.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::docker::{Docker, LABEL, command};
use crate::programs::Finder;
use crate::{binary, repository};

const PACKAGES: &str = "busybox-static,ca-certificates,conntrack,containerd,containernetworking-plugins,iproute2,iptables,mount,runc";

impl Docker {
    /// Busybox alone, which sleeps unless it is told otherwise, and so is the pods' sandbox image too.
    pub fn workload_image(&self) -> String {
        self.image("busybox") + ":1"
    }

    pub(super) async fn make_base_images(&self) -> Result<()> {
        let label = format!("--change=LABEL {LABEL}={}", self.run);
        command(&self.sandbox)
            .args(["import", &label])
            .arg(debian()?)
            .arg(self.image("node"))
            .succeeds()
            .await?;
        let recipe = format!(
            "FROM {} AS node\nRUN mkdir -p /image/bin && cp /bin/busybox /image/bin && chroot /image /bin/busybox --install -s /bin\n\
             FROM scratch\nCOPY --from=node /image /\nCMD [\"/bin/sleep\", \"2147483647\"]",
            self.image("node")
        );
        self.build(&self.workload_image()).arg("-").stdin(recipe).succeeds().await.map(drop)
    }

    /// Builds the Containerfile around the programs in a folder, or else today's, and gives the image.
    pub async fn build_product(&self, programs: Option<&Path>, tag: &str) -> Result<String> {
        let (context, image) =
            (self.sandbox.folder("context")?, format!("{}:{tag}", self.image("kubework")));
        for folder in ["image", "programs"] {
            fs::create_dir(context.join(folder))?;
        }
        for file in ["Containerfile", "LICENSE", "image/make-root"] {
            fs::copy(repository().join(file), context.join(file))?;
        }
        for name in ["work-agent", "work-populator", "work-webhook"] {
            // An earlier release may lack one, and then never runs it.
            let given = programs
                .map(|folder| folder.join(name))
                .filter(|it| it.exists() || name != "work-populator");
            fs::copy(given.map_or_else(|| binary(name), Ok)?, context.join("programs").join(name))?;
        }
        let builder = format!("--build-arg=BUILDER={}", self.image("node"));
        self.build(&image)
            .args(["--file=Containerfile", &builder, "--build-arg=PROGRAMS=programs", "."])
            .current_dir(&context)
            .succeeds()
            .await?;
        Ok(image)
    }

    fn build(&self, image: &str) -> crate::Tool {
        command(&self.sandbox).args(["build", "--network=none", "--force-rm", "--tag", image])
    }
}

/// A Debian system with the node's packages, as an archive in the cache.
fn debian() -> Result<PathBuf> {
    let cache = Finder::from_env()?.cache;
    let archive = cache.join("node-bookworm.tar");
    fs::create_dir_all(&cache)?;
    let lock = fs::File::create(cache.join("node.lock"))?;
    lock.lock()?;
    if !archive.exists() {
        eprintln!("Making the node's system in {}", archive.display());
        let install =
            "command -v mmdebstrap || { apt-get update && apt-get install --yes mmdebstrap; }";
        let installed = Command::new("sh").args(["-c", install]).output()?;
        ensure!(
            installed.status.success(),
            "install mmdebstrap: {}",
            String::from_utf8_lossy(&installed.stderr)
        );
        let partial = cache.join("node-partial.tar");
        let mut make = Command::new("mmdebstrap");
        let made = make
            .args(["--variant=essential", "--include", PACKAGES, "bookworm"])
            .arg(&partial)
            .output()
            .context("cannot run mmdebstrap")?;
        ensure!(
            made.status.success(),
            "mmdebstrap failed: {}",
            String::from_utf8_lossy(&made.stderr)
        );
        fs::rename(partial, &archive)?;
    }
    Ok(archive)
}
