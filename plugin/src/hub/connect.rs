//! From kubectl's global flags to a client.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::ValueHint;
use http::header::{HeaderValue, USER_AGENT, WARNING};
use kube::client::ClientBuilder;
use kube::config::{self, KubeConfigOptions, Kubeconfig};
use tower::util::MapResponseLayer;

use super::{Hub, HubError, names};
use crate::render::terminal;

/// The flags that choose the hub and the identity, as in kubectl.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionArgs {
    /// The kubeconfig file, instead of those in KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context of the hub
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    as_user: Option<String>,
    /// How long one request may take; 0 means for ever
    #[arg(long, global = true, value_name = "DURATION", default_value = "1m", value_parser = names::duration)]
    request_timeout: Duration,
    /// A group to impersonate
    #[arg(long, global = true, hide_short_help = true, value_name = "GROUP", requires = "as_user")]
    as_group: Vec<String>,
    /// The UID to impersonate
    #[arg(long, global = true, hide_short_help = true, value_name = "UID", requires = "as_user")]
    as_uid: Option<String>,
    /// The kubeconfig user
    #[arg(long, global = true, hide_short_help = true, value_name = "NAME")]
    user: Option<String>,
    /// The hub's address
    #[arg(short, long, global = true, hide_short_help = true, value_name = "URL")]
    server: Option<String>,
    /// A bearer token
    #[arg(long, global = true, hide_short_help = true)]
    token: Option<String>,
    /// The certificate of the hub's authority
    #[arg(long, global = true, hide_short_help = true, value_name = "FILE")]
    certificate_authority: Option<String>,
    /// A client certificate
    #[arg(long, global = true, hide_short_help = true, value_name = "FILE")]
    client_certificate: Option<String>,
    /// The client certificate's key
    #[arg(long, global = true, hide_short_help = true, value_name = "FILE")]
    client_key: Option<String>,
    /// The name to expect in the hub's certificate
    #[arg(long, global = true, hide_short_help = true, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// Do not check the hub's certificate
    #[arg(long, global = true, hide_short_help = true, value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    insecure_skip_tls_verify: Option<bool>,
}

impl ConnectionArgs {
    /// Makes the client. Nothing is sent yet.
    pub async fn connect(&self) -> Result<Hub> {
        let mut config = self.config().await?;
        self.override_identity(&mut config.auth_info);
        let agent = concat!("kubectl-work/", env!("CARGO_PKG_VERSION"));
        config.headers.push((USER_AGENT, HeaderValue::from_static(agent)));
        let client = ClientBuilder::try_from(config.clone())
            .map_err(|error| HubError::new(error, config.cluster_url.to_string()))?
            .with_layer(&MapResponseLayer::new(print_warnings))
            .build();
        let timeout = Some(self.request_timeout).filter(|timeout| !timeout.is_zero());
        Ok(Hub { client, config, timeout })
    }

    async fn config(&self) -> Result<kube::Config> {
        let mut kubeconfig = self.merged_files()?;
        let name = self.context.clone().or(kubeconfig.current_context.clone());
        let mut context = match name.filter(|name| !name.is_empty()) {
            Some(name) => {
                let named = kubeconfig.contexts.iter().find(|named| named.name == name);
                named.and_then(|named| named.context.clone()).with_context(|| {
                    format!(
                        "the kubeconfig has no context {name:?}; see `kubectl config get-contexts`"
                    )
                })?
            }
            None if self.server.is_some() => config::Context::default(),
            None => {
                let advice =
                    "no hub is configured; set KUBECONFIG, or pass --kubeconfig or --context";
                return kube::Config::incluster().map_err(|_| anyhow!(advice));
            }
        };
        if let Some(user) = &self.user {
            kubeconfig.auth_infos.iter().find(|named| named.name == *user).with_context(|| {
                format!("the kubeconfig has no user {user:?}; see `kubectl config get-users`")
            })?;
            context.user = Some(user.clone());
        }
        // The flags go in before loading, for the proxy and credential plugins depend on the server.
        let mut cluster =
            kubeconfig.clusters.into_iter().find(|c| c.name == context.cluster).unwrap_or_default();
        self.override_cluster(cluster.cluster.get_or_insert_default());
        cluster.name.clone_from(&context.cluster);
        kubeconfig.clusters = vec![cluster];
        kubeconfig.contexts =
            vec![config::NamedContext { context: Some(context), ..Default::default() }];
        kubeconfig.current_context = Some(String::new());
        kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default())
            .await
            .map_err(|error| anyhow!("the kubeconfig is unusable: {error}"))
    }

    /// As in kubectl, the first file to set something wins, and only `--kubeconfig` must exist.
    fn merged_files(&self) -> Result<Kubeconfig> {
        let listed = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
        let mut paths: Vec<PathBuf> = match (&self.kubeconfig, listed) {
            (Some(path), _) => vec![path.clone()],
            (None, Some(list)) => std::env::split_paths(&list).collect(),
            (None, None) => {
                Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config")))
            }
        };
        paths.retain(|path| self.kubeconfig.is_some() || path.exists());
        paths.iter().try_fold(Kubeconfig::default(), |mut merged, path| {
            merged.current_context.take_if(|name| name.is_empty());
            Kubeconfig::read_from(path).and_then(|next| merged.merge(next)).map_err(|error| {
                // Further lines would quote the file, credentials and all.
                let error = error.to_string();
                anyhow!("{}: {}", path.display(), error.lines().next().unwrap_or_default())
            })
        })
    }

    fn override_cluster(&self, cluster: &mut config::Cluster) {
        cluster.server = self.server.clone().or(cluster.server.take());
        cluster.tls_server_name = self.tls_server_name.clone().or(cluster.tls_server_name.take());
        if self.certificate_authority.is_some() || self.insecure_skip_tls_verify == Some(true) {
            cluster.certificate_authority.clone_from(&self.certificate_authority);
            cluster.certificate_authority_data = None;
            cluster.insecure_skip_tls_verify = None;
        }
        cluster.insecure_skip_tls_verify =
            self.insecure_skip_tls_verify.or(cluster.insecure_skip_tls_verify);
    }

    fn override_identity(&self, user: &mut config::AuthInfo) {
        if let Some(token) = &self.token {
            user.token = Some(token.as_str().into());
            (user.token_file, user.exec, user.auth_provider) = (None, None, None);
        }
        if self.client_certificate.is_some() {
            (user.client_certificate, user.client_certificate_data) =
                (self.client_certificate.clone(), None);
        }
        if self.client_key.is_some() {
            (user.client_key, user.client_key_data) = (self.client_key.clone(), None);
        }
        if self.as_user.is_some() {
            user.impersonate.clone_from(&self.as_user);
            user.impersonate_uid.clone_from(&self.as_uid);
            user.impersonate_groups = Some(self.as_group.clone());
        }
    }
}

fn print_warnings<B>(response: http::Response<B>) -> http::Response<B> {
    for header in response.headers().get_all(WARNING) {
        if let Some(text) = kubework_api::warning::text(header.as_bytes()) {
            terminal::warn(&text);
        }
    }
    response
}
