//! Where a cluster's address and credentials come from.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use kube::Config;
use kube::config::Kubeconfig;

use crate::files::Snapshot;

/// A kubeconfig, or the pod's service account.
#[derive(Clone, Debug)]
pub struct Source {
    /// Empty for the pod.
    kubeconfigs: Vec<PathBuf>,
}

impl Source {
    /// The given kubeconfig; failing that those in `KUBECONFIG`; failing that the pod.
    pub fn new(kubeconfig: Option<PathBuf>) -> Self {
        let named = |path: &PathBuf| !path.as_os_str().is_empty();
        let kubeconfigs = match kubeconfig.filter(named) {
            Some(path) => vec![path],
            None => {
                let list = std::env::var_os("KUBECONFIG").unwrap_or_default();
                std::env::split_paths(&list).filter(named).collect()
            }
        };
        Self { kubeconfigs }
    }

    /// The server's URL as spelled and the configuration, noting in `files` all that they rest on.
    pub(super) fn read(&self, files: &mut Snapshot) -> anyhow::Result<(String, Config)> {
        let (server_url, mut config) = if self.kubeconfigs.is_empty() {
            let config = Config::incluster()
                .context("no kubeconfig was given, KUBECONFIG is not set, and this is not a pod")?;
            files.add(&config.root_cert_file);
            (config.cluster_url.to_string().trim_end_matches('/').to_owned(), config)
        } else {
            let names: Vec<_> = self.kubeconfigs.iter().map(|p| p.display().to_string()).collect();
            self.read_kubeconfigs(files).with_context(|| format!("in {}", names.join(", ")))?
        };
        let user = &mut config.auth_info;
        files.add(
            [&user.client_certificate, &user.client_key, &user.token_file].into_iter().flatten(),
        );
        // kube would keep a trailing newline, and notice a new token only after a minute.
        if let Some(path) = user.token_file.take() {
            user.token = Some(read_token(path.as_ref())?.into());
        }
        Ok((server_url, config))
    }

    fn read_kubeconfigs(&self, files: &mut Snapshot) -> anyhow::Result<(String, Config)> {
        files.add(&self.kubeconfigs);
        // Like kubectl, skip a list's missing files, unless all are missing.
        let any_exists = self.kubeconfigs.iter().any(|path| path.exists());
        let mut merged = Kubeconfig::default();
        for path in self.kubeconfigs.iter().filter(|path| !any_exists || path.exists()) {
            merged = merged.merge(Kubeconfig::read_from(path).map_err(without_excerpt)?)?;
        }
        let current = merged.current_context.as_deref().context("current-context is not set")?;
        let context = merged.contexts.iter().find(|context| context.name == current);
        let context = context.and_then(|named| named.context.as_ref());
        let name = &context.with_context(|| format!("there is no context {current:?}"))?.cluster;
        let cluster = merged.clusters.iter().find(|cluster| &cluster.name == name);
        let cluster = cluster.and_then(|named| named.cluster.as_ref());
        let cluster = cluster.with_context(|| format!("there is no cluster {name:?}"))?;
        let server_url = cluster.server.clone().context("the cluster has no server")?;
        ensure!(
            server_url.starts_with("https://") || server_url.starts_with("http://"),
            "the server {server_url:?} must start with https://"
        );
        files.add(&cluster.certificate_authority);
        Ok((server_url, Config::try_from(merged)?))
    }
}

/// A YAML error quotes the lines around it, which here may hold a key or a token.
fn without_excerpt(error: kube::config::KubeconfigError) -> anyhow::Error {
    anyhow::anyhow!("{}", error.to_string().lines().next().unwrap_or_default())
}

fn read_token(path: &Path) -> anyhow::Result<String> {
    let token = std::fs::read_to_string(path)
        .with_context(|| format!("cannot read the token file {}", path.display()))?;
    let token = token.trim_start_matches('\u{feff}').trim();
    ensure!(!token.is_empty(), "the token file {} is empty", path.display());
    Ok(token.to_owned())
}
