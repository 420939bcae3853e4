//! The kubeconfig with which a cluster's agent reaches the hub.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kubework_rules::admission::CLUSTER_ACCOUNT;
use serde_json::{Value, json};

use crate::hub::Hub;
use crate::render::terminal;

#[derive(clap::Args)]
pub struct AddressArgs {
    /// The hub's address as the cluster reaches it [default: the one in your kubeconfig]
    #[arg(long, value_name = "URL", value_parser = https_url)]
    hub_url: Option<String>,
    /// The authority of the certificate there, or `public` [default: the hub's own]
    #[arg(long, value_name = "FILE", requires = "hub_url", value_hint = clap::ValueHint::FilePath)]
    hub_ca: Option<PathBuf>,
    /// The name in that certificate, if it is not the address's
    #[arg(long, value_name = "NAME", requires = "hub_url")]
    hub_tls_server_name: Option<String>,
}

fn https_url(text: &str) -> Result<String, &'static str> {
    let url = text.parse::<http::Uri>().ok().filter(|url| url.scheme_str() == Some("https"));
    url.map(|_| text.to_owned()).ok_or("expected a URL such as https://hub.example.com:6443")
}

impl AddressArgs {
    /// The kubeconfig's entry for the hub. Your own way there may lead through a proxy with a certificate of its own.
    pub async fn cluster(&self, hub: &Hub) -> Result<Value> {
        let (config, server) = (hub.config(), self.hub_url.clone().unwrap_or_else(|| hub.server()));
        let is_own_way = server.trim_end_matches('/') == hub.server();
        if self.hub_url.is_none()
            && matches!(config.cluster_url.host(), Some("127.0.0.1" | "localhost" | "[::1]"))
        {
            terminal::warn(
                "the hub's address is a loopback one, which a pod cannot reach; give another with --hub-url",
            );
        }
        let mut cluster = json!({"server": server});
        if let Some(name) = self
            .hub_tls_server_name
            .as_ref()
            .or(config.tls_server_name.as_ref().filter(|_| is_own_way))
        {
            cluster["tls-server-name"] = name.as_str().into();
        }
        let bundle = match &self.hub_ca {
            Some(word) if word.as_os_str() == "public" => return Ok(cluster),
            Some(path) => {
                let bundle = std::fs::read_to_string(path)
                    .with_context(|| format!("cannot read {}", path.display()))?;
                ensure!(
                    bundle.contains("BEGIN CERTIFICATE") && !bundle.contains("PRIVATE KEY"),
                    "{} must hold PEM certificates, and no key",
                    path.display()
                );
                Some(bundle)
            }
            None if is_own_way => None,
            None => root_authority(hub).await,
        };
        let own = || -> Option<String> {
            config
                .root_cert
                .as_ref()
                .filter(|_| !config.accept_invalid_certs)
                .map(|all| all.iter().map(|der| pem(der)).collect())
        };
        let words = |pem: &str| String::from_iter(pem.split_whitespace());
        if self.hub_ca.is_none()
            && bundle.as_deref().is_some_and(|it| Some(words(it)) != own().as_deref().map(words))
        {
            terminal::warn(
                "the agent will trust the hub's own authority, which your kubeconfig does not; if that address has another certificate, give --hub-ca FILE or public",
            );
        }
        if let Some(bundle) = bundle.or_else(own) {
            cluster["certificate-authority-data"] = BASE64_STANDARD.encode(bundle).into();
        } else if config.accept_invalid_certs {
            terminal::warn(
                "your kubeconfig does not check the hub's certificate, so the agent's will not either",
            );
            cluster["insecure-skip-tls-verify"] = true.into();
        }
        Ok(cluster)
    }
}

/// What the hub gives its own pods to trust it by.
async fn root_authority(hub: &Hub) -> Option<String> {
    let published = hub
        .call(Api::<ConfigMap>::namespaced(hub.client(), "kube-public").get("kube-root-ca.crt"))
        .await;
    let bundle = published.ok().and_then(|it| it.data?.remove("ca.crt"));
    if bundle.is_none() {
        terminal::warn(
            "the hub's own authority cannot be read, so the agent trusts what your kubeconfig does; if that is a proxy's, give --hub-ca",
        );
    }
    bundle
}

pub fn of(cluster: &Value, namespace: &str, token: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "hub", "cluster": cluster}],
        "users": [{"name": CLUSTER_ACCOUNT, "user": {"token": token}}],
        "contexts": [{"name": "hub", "context": {"cluster": "hub", "user": CLUSTER_ACCOUNT, "namespace": namespace}}],
        "current-context": "hub",
    })
}

fn pem(der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}
