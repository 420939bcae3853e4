//! Where a cluster's address and credentials come from.

use std::path::PathBuf;

use anyhow::Context;
use kube::Config;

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
        let (server_url, config) = if self.kubeconfigs.is_empty() {
            let config = Config::incluster()
                .context("no kubeconfig was given, KUBECONFIG is not set, and this is not a pod")?;
            files.add(&config.root_cert_file);
            (config.cluster_url.to_string().trim_end_matches('/').to_owned(), config)
        } else {
            let names: Vec<_> = self.kubeconfigs.iter().map(|p| p.display().to_string()).collect();
            self.read_kubeconfigs(files).with_context(|| format!("in {}", names.join(", ")))?
        };
        let user = &config.auth_info;
        files.add(
            [&user.client_certificate, &user.client_key, &user.token_file].into_iter().flatten(),
        );
        Ok((server_url, config))
    }

    fn read_kubeconfigs(&self, files: &mut Snapshot) -> anyhow::Result<(String, Config)> {
        files.add(&self.kubeconfigs);
        // Like kubectl, skip a list's missing files, unless all are missing.
        let any_exists = self.kubeconfigs.iter().any(|path| path.exists());
        let merged = kubework_kubeconfig::read(&Vec::from_iter(
            self.kubeconfigs.iter().filter(|path| !any_exists || path.exists()).cloned(),
        ))?;
        let current = merged.current_context.as_deref().context("current-context is not set")?;
        let context = merged
            .contexts
            .iter()
            .find(|context| context.name == current)
            .and_then(|named| named.context.as_ref());
        let context = context.with_context(|| format!("there is no context {current:?}"))?;
        let cluster = merged
            .clusters
            .iter()
            .find(|it| it.name == context.cluster)
            .and_then(|named| named.cluster.as_ref());
        let cluster =
            cluster.with_context(|| format!("there is no cluster {:?}", context.cluster))?;
        let user = merged
            .auth_infos
            .iter()
            .find(|it| Some(&it.name) == context.user.as_ref())
            .and_then(|named| named.auth_info.clone());
        files.add(&cluster.certificate_authority);
        let config = kubework_kubeconfig::config(
            cluster,
            user.unwrap_or_default(),
            context.namespace.as_deref(),
        )?;
        Ok((cluster.server.clone().unwrap_or_default(), config))
    }
}
