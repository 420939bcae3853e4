//! From kubectl's global flags to a client.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::ValueHint;
use http::header::{HeaderValue, USER_AGENT};
use kube::config::{self, Kubeconfig};

use super::{Hub, names, transport};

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
        let mut config = self.config()?;
        let agent = concat!("kubectl-work/", env!("CARGO_PKG_VERSION"));
        config.headers.push((USER_AGENT, HeaderValue::from_static(agent)));
        let client = transport::client(&config).context("cannot log in to the hub")?;
        let timeout = Some(self.request_timeout).filter(|timeout| !timeout.is_zero());
        Ok(Hub { client, config, timeout })
    }

    fn config(&self) -> Result<kube::Config> {
        let kubeconfig = self.merged_files()?;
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
                let mut config = kube::Config::incluster().map_err(|_| anyhow!(advice))?;
                self.override_identity(&mut config.auth_info);
                return Ok(config);
            }
        };
        if let Some(user) = &self.user {
            kubeconfig.auth_infos.iter().find(|named| named.name == *user).with_context(|| {
                format!("the kubeconfig has no user {user:?}; see `kubectl config get-users`")
            })?;
            context.user = Some(user.clone());
        }
        let mut cluster = kubeconfig
            .clusters
            .into_iter()
            .find(|it| it.name == context.cluster)
            .and_then(|it| it.cluster)
            .unwrap_or_default();
        let mut user = kubeconfig
            .auth_infos
            .into_iter()
            .find(|it| Some(&it.name) == context.user.as_ref())
            .and_then(|it| it.auth_info)
            .unwrap_or_default();
        self.override_cluster(&mut cluster);
        self.override_identity(&mut user);
        kubework_kubeconfig::config(&cluster, user, context.namespace.as_deref())
            .context("the kubeconfig is unusable")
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
        kubework_kubeconfig::read(&paths)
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
