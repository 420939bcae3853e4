//! Finding programs, and installing them from a loopback copy of the official releases.

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use http::{StatusCode, Uri};
use kubework_tests::Sandbox;
use kubework_tests::programs::{ETCD, Finder, HELM_3, HELM_4, KUBECTL, Program};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

const ARCH: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

struct Releases {
    sandbox: Sandbox,
    finder: Finder,
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    requests: Arc<Mutex<usize>>,
}

impl Releases {
    async fn serve() -> Result<Self> {
        let (sandbox, listener) = (Sandbox::new()?, TcpListener::bind("127.0.0.1:0").await?);
        let mirror = Some(format!("http://{}", listener.local_addr()?));
        let finder = Finder { folders: vec![], cache: sandbox.path().join("a cache"), mirror };
        let releases = Self { sandbox, finder, files: Arc::default(), requests: Arc::default() };
        let (files, requests) = (releases.files.clone(), releases.requests.clone());
        let router = axum::Router::new().fallback(move |uri: Uri| async move {
            *requests.lock() += 1;
            files.lock().get(&uri.path()[1..]).cloned().ok_or(StatusCode::NOT_FOUND)
        });
        tokio::spawn(async { axum::serve(listener, router).await });
        Ok(releases)
    }

    fn publish(&self, path: &str, contents: impl Into<Vec<u8>>) {
        self.files.lock().insert(path.to_owned(), contents.into());
    }

    fn publish_kubectl(&self, contents: &str, checksum_of: &str) {
        let path = format!("dl.k8s.io/release/v1.34.3/bin/linux/{ARCH}/kubectl");
        self.publish(&path, contents);
        self.publish(&format!("{path}.sha256"), sha256(checksum_of));
    }

    fn archive(&self, member: &str, contents: &str) -> Result<Vec<u8>> {
        let folder = self.sandbox.folder("archive")?;
        script(&folder.join(member), contents)?;
        Ok(Command::new("tar").args(["-czf", "-", member]).current_dir(folder).output()?.stdout)
    }

    async fn find(&self, program: Program) -> Result<PathBuf> {
        let finder = self.finder.clone();
        tokio::task::spawn_blocking(move || finder.find(&program)).await?
    }
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Written by another process: a file that this one has open for writing while it forks for
/// another test cannot be executed for a moment.
fn script(path: &Path, body: &str) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap())?;
    let write = r#"printf '#!/bin/sh\n%s' "$1" > "$0""#;
    assert!(Command::new("sh").args(["-c", write]).arg(path).arg(body).status()?.success());
    Ok(fs::set_permissions(path, Permissions::from_mode(0o755))?)
}

#[tokio::test]
async fn a_release_is_downloaded_once_however_many_ask() -> Result<()> {
    let releases = Releases::serve().await?;
    releases.publish_kubectl("the program", "the program");
    let paths = futures::future::try_join_all([KUBECTL; 4].map(|p| releases.find(p))).await?;
    assert!(paths.iter().all(|path| fs::read_to_string(path).unwrap() == "the program"));
    assert_eq!(*releases.requests.lock(), 2);
    Ok(())
}

#[tokio::test]
async fn programs_are_taken_out_of_their_archives() -> Result<()> {
    let releases = Releases::serve().await?;
    let (folder, name) =
        ("github.com/etcd-io/etcd/releases/download/v3.4.16", format!("etcd-v3.4.16-linux-{ARCH}"));
    let etcd = releases.archive(&format!("{name}/etcd"), "echo etcd")?;
    let checksums = format!("{}  another.zip\n{}  {name}.tar.gz\n", sha256(""), sha256(&etcd));
    releases.publish(&format!("{folder}/SHA256SUMS"), checksums);
    releases.publish(&format!("{folder}/{name}.tar.gz"), etcd);
    let name = format!("helm-v4.2.0-linux-{ARCH}.tar.gz");
    let helm = releases.archive(&format!("linux-{ARCH}/helm"), "echo helm")?;
    releases
        .publish(&format!("get.helm.sh/{name}.sha256sum"), format!("{}  {name}\n", sha256(&helm)));
    releases.publish(&format!("get.helm.sh/{name}"), helm);

    assert_eq!(Command::new(releases.find(ETCD).await?).output()?.stdout, b"etcd\n");
    assert_eq!(Command::new(releases.find(HELM_4).await?).output()?.stdout, b"helm\n");
    Ok(())
}

#[tokio::test]
async fn a_missing_or_damaged_download_fails_and_is_not_kept() -> Result<()> {
    let releases = Releases::serve().await?;
    let error = format!("{:#}", releases.find(KUBECTL).await.unwrap_err());
    assert!(error.contains("cannot install kubectl 1.34.3") && error.contains("404"), "{error}");

    releases.publish_kubectl("the prog", "the program");
    let error = format!("{:#}", releases.find(KUBECTL).await.unwrap_err());
    assert!(error.contains("not the published"), "{error}");
    let kept =
        Vec::from_iter(fs::read_dir(&releases.finder.cache)?.map(|e| e.unwrap().file_name()));
    assert_eq!(kept, ["lock"]);

    releases.publish_kubectl("the program", "the program");
    assert_eq!(fs::read_to_string(releases.find(KUBECTL).await?)?, "the program");
    Ok(())
}

#[tokio::test]
async fn a_program_that_is_there_is_used_and_helm_by_its_major_version() -> Result<()> {
    let mut releases = Releases::serve().await?;
    let [first, second] = ["first", "second"].map(|name| releases.sandbox.path().join(name));
    for (folder, version) in [(&first, "v4.0.1"), (&second, "v3.9.0")] {
        script(&folder.join("kubectl"), "")?;
        script(&folder.join("helm"), &format!("echo {version}"))?;
    }
    releases.finder.folders = vec![first.clone(), second.clone()];
    assert_eq!(releases.find(KUBECTL).await?, first.join("kubectl"));
    assert_eq!(releases.find(HELM_4).await?, first.join("helm"));
    assert_eq!(releases.find(HELM_3).await?, second.join("helm"));
    assert_eq!(*releases.requests.lock(), 0);
    Ok(())
}

#[tokio::test]
async fn a_conda_client_is_preferred_and_asked_for_the_pinned_version() -> Result<()> {
    let mut releases = Releases::serve().await?;
    let folder = releases.sandbox.folder("bin")?;
    let install = r#"mkdir -p "$8/bin"; echo "$6 $9" > "$8/bin/etcd"; chmod +x "$8/bin/etcd""#;
    script(&folder.join("mamba"), install)?;
    releases.finder.folders = vec![folder];
    assert_eq!(fs::read_to_string(releases.find(ETCD).await?)?, "conda-forge etcd=3.4.16\n");
    assert_eq!(*releases.requests.lock(), 0);
    Ok(())
}
