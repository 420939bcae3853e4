//! Installing a program from its project's official release.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::{Program, run};

/// Who publishes a program.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Project {
    Etcd,
    Helm,
    Kubernetes,
}

/// The files of one release.
struct Release {
    folder: String,
    file: String,
    checksums: String,
    /// The program's path inside `file`, if that is an archive.
    member: Option<String>,
}

impl Release {
    fn of(program: &Program) -> Result<Self> {
        let Program { name, version, project, .. } = program;
        let arch = match (OS, ARCH) {
            ("linux", "x86_64") => "amd64",
            ("linux", "aarch64") => "arm64",
            _ => {
                bail!("Kubernetes releases its servers for Linux alone, and this is {OS} on {ARCH}")
            }
        };
        Ok(match project {
            Project::Kubernetes => Self {
                folder: format!("dl.k8s.io/release/v{version}/bin/linux/{arch}"),
                file: (*name).to_owned(),
                checksums: format!("{name}.sha256"),
                member: None,
            },
            Project::Etcd => Self {
                folder: format!("github.com/etcd-io/etcd/releases/download/v{version}"),
                file: format!("etcd-v{version}-linux-{arch}.tar.gz"),
                checksums: "SHA256SUMS".to_owned(),
                member: Some(format!("etcd-v{version}-linux-{arch}/etcd")),
            },
            Project::Helm => Self {
                folder: "get.helm.sh".to_owned(),
                file: format!("helm-v{version}-linux-{arch}.tar.gz"),
                checksums: format!("helm-v{version}-linux-{arch}.tar.gz.sha256sum"),
                member: Some(format!("linux-{arch}/helm")),
            },
        })
    }
}

/// Downloads `program`, checks it against the published SHA-256, and moves it to `destination`.
pub(super) fn install(
    program: &Program,
    mirror: Option<&str>,
    cache: &Path,
    destination: &Path,
) -> Result<()> {
    let release = Release::of(program)?;
    let scratch = tempfile::tempdir_in(cache)?;
    let download = |file: &str| {
        let url = format!("{}/{}/{file}", mirror.unwrap_or("https:/"), release.folder);
        let path = scratch.path().join(file);
        let mut curl = Command::new("curl");
        curl.args(["--fail", "--silent", "--show-error", "--location", "--retry", "3"]);
        curl.args(["--connect-timeout", "20", "--noproxy", "127.0.0.1", "--output"])
            .arg(&path)
            .arg(&url);
        run(&mut curl).with_context(|| format!("cannot download {url}"))?;
        anyhow::Ok(path)
    };
    let checksums = fs::read_to_string(download(&release.checksums)?)?;
    let expected = checksum_of(&release.file, &checksums)
        .with_context(|| format!("{} has no checksum for {}", release.checksums, release.file))?;
    let mut file = download(&release.file)?;
    let mut hasher = Sha256::new();
    io::copy(&mut File::open(&file)?, &mut hasher)?;
    let actual = hex::encode(hasher.finalize());
    ensure!(
        actual.eq_ignore_ascii_case(expected),
        "the SHA-256 of {} is {actual}, not the published {expected}",
        release.file
    );

    if let Some(member) = &release.member {
        run(Command::new("tar").arg("-xzf").arg(&file).arg("-C").arg(scratch.path()).arg(member))?;
        file = scratch.path().join(member);
    }
    fs::set_permissions(&file, Permissions::from_mode(0o755))?;
    fs::create_dir_all(destination.parent().context("the destination has no folder")?)?;
    Ok(fs::rename(file, destination)?)
}

/// Reads a lone digest, or the output of `sha256sum`.
fn checksum_of<'a>(file: &str, checksums: &'a str) -> Option<&'a str> {
    checksums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let digest = words.next()?;
        words.next().is_none_or(|name| name.trim_start_matches('*') == file).then_some(digest)
    })
}
