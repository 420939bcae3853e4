//! Finding etcd, Kubernetes and Helm, and installing them once if they are missing.

mod release;

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result, ensure};
use release::Project;

const KUBERNETES: &str = "1.34.3";

/// The store behind both API servers.
pub const ETCD: Program = Program::new("etcd", Project::Etcd, "etcd", "3.4.16");
/// kube-apiserver.
pub const API_SERVER: Program = Program::kubernetes("kube-apiserver", "kubernetes-server");
/// kube-controller-manager.
pub const CONTROLLER_MANAGER: Program =
    Program::kubernetes("kube-controller-manager", "kubernetes-server");
/// kube-scheduler.
pub const SCHEDULER: Program = Program::kubernetes("kube-scheduler", "kubernetes-server");
/// The kubelet, which only ever runs in a container.
pub const KUBELET: Program = Program::kubernetes("kubelet", "kubernetes-node");
/// kube-proxy, likewise.
pub const KUBE_PROXY: Program = Program::kubernetes("kube-proxy", "kubernetes-node");
/// kubectl.
pub const KUBECTL: Program = Program::kubernetes("kubectl", "kubernetes-client");
/// Helm 3.
pub const HELM_3: Program = Program::new("helm", Project::Helm, "kubernetes-helm", "3.15.1");
/// Helm 4.
pub const HELM_4: Program = Program::new("helm", Project::Helm, "kubernetes-helm", "4.2.0");

/// A program that the tests need, and the version to install if it is missing.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    name: &'static str,
    project: Project,
    conda_package: &'static str,
    version: &'static str,
}

impl Program {
    const fn new(
        name: &'static str,
        project: Project,
        conda_package: &'static str,
        version: &'static str,
    ) -> Self {
        Self { name, project, conda_package, version }
    }

    const fn kubernetes(name: &'static str, conda_package: &'static str) -> Self {
        Self::new(name, Project::Kubernetes, conda_package, KUBERNETES)
    }

    /// The program's path, by [`Finder::from_env`].
    pub fn find(&self) -> Result<PathBuf> {
        Finder::from_env()?.find(self)
    }

    /// Any version that is already there will do, but Helm 3 is no stand-in for Helm 4.
    fn accepts(&self, path: &Path) -> bool {
        let has_our_major = || {
            let major = self.version.split('.').next().unwrap_or_default();
            let answer = Command::new(path).args(["version", "--short"]).output();
            answer.is_ok_and(|answer| answer.stdout.starts_with(format!("v{major}.").as_bytes()))
        };
        is_executable(path) && (self.project != Project::Helm || has_our_major())
    }
}

/// Where programs are looked for, and where they come from.
#[derive(Clone, Debug)]
pub struct Finder {
    /// The folders to search, in order, for a program and then for a conda client.
    pub folders: Vec<PathBuf>,
    /// The folder that programs are installed into.
    pub cache: PathBuf,
    /// A URL that stands in for `https:/` in the addresses of official releases.
    pub mirror: Option<String>,
}

impl Finder {
    /// Searches `KUBEBUILDER_ASSETS` and `PATH`; installs into `KUBEWORK_CACHE`, or else `kubework`
    /// in the user's cache folder; and takes the mirror from `KUBEWORK_RELEASE_MIRROR`.
    pub fn from_env() -> Result<Self> {
        let path_in = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let user_cache =
            path_in("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let cache = path_in("KUBEWORK_CACHE").or_else(|| Some(user_cache?.join("kubework")));
        let path = env::var_os("PATH").unwrap_or_default();
        Ok(Self {
            folders: path_in("KUBEBUILDER_ASSETS")
                .into_iter()
                .chain(env::split_paths(&path))
                .collect(),
            cache: cache.context("there is no home folder; set KUBEWORK_CACHE")?,
            mirror: env::var("KUBEWORK_RELEASE_MIRROR").ok(),
        })
    }

    /// The absolute path of a program that is already there, or else of its pinned version in the
    /// cache: from conda-forge if there is a conda client, otherwise from its official release.
    pub fn find(&self, program: &Program) -> Result<PathBuf> {
        let mut present = self.folders.iter().map(|folder| folder.join(program.name));
        let path = match present.find(|path| program.accepts(path)) {
            Some(path) => path,
            None => self.cached(program).with_context(|| {
                let Program { name, version, .. } = program;
                format!("cannot install {name} {version}; put it on PATH or in KUBEBUILDER_ASSETS")
            })?,
        };
        Ok(std::path::absolute(path)?)
    }

    fn cached(&self, program: &Program) -> Result<PathBuf> {
        let prefix = self.cache.join(format!("{}-{}", program.name, program.version));
        let (path, complete) = (prefix.join("bin").join(program.name), prefix.join("complete"));
        let is_installed = || complete.exists() && is_executable(&path);
        if is_installed() {
            return Ok(path);
        }
        fs::create_dir_all(&self.cache)?;
        let lock = File::create(self.cache.join("lock"))?;
        lock.lock()?;
        if !is_installed() {
            eprintln!(
                "Installing {} {} into {}",
                program.name,
                program.version,
                self.cache.display()
            );
            match fs::remove_dir_all(&prefix) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
                _ => self.install(program, &prefix, &path)?,
            }
            ensure!(is_executable(&path), "the installation holds no {}", path.display());
            File::create(complete)?;
        }
        Ok(path)
    }

    fn install(&self, program: &Program, prefix: &Path, path: &Path) -> Result<()> {
        let clients = ["micromamba", "mamba", "conda"].into_iter();
        let mut clients =
            clients.flat_map(|name| self.folders.iter().map(move |folder| folder.join(name)));
        match clients.find(|client| is_executable(client)) {
            Some(client) => run(Command::new(client)
                .args([
                    "create",
                    "--yes",
                    "--quiet",
                    "--override-channels",
                    "--channel",
                    "conda-forge",
                    "--prefix",
                ])
                .arg(prefix)
                .arg(format!("{}={}", program.conda_package, program.version))),
            None => release::install(program, self.mirror.as_deref(), &self.cache, path),
        }
    }
}

fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed ({}): {}", output.status, stderr.trim());
    Ok(())
}
