//! Where a context's server is, and how to trust it.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Config;
use kube::config::{AuthInfo, Cluster};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::proxy;

/// The settings for one cluster and user. A credential plugin has yet to be run.
pub fn config(cluster: &Cluster, mut user: AuthInfo, namespace: Option<&str>) -> Result<Config> {
    let server = cluster.server.as_deref().context("the cluster has no server")?;
    let authorities = match (&cluster.certificate_authority_data, &cluster.certificate_authority) {
        (Some(data), _) => Some(
            BASE64_STANDARD
                .decode(data.replace(['\n', '\r'], ""))
                .context("certificate-authority-data is not base64")?,
        ),
        (None, Some(path)) => Some(
            std::fs::read(path)
                .with_context(|| format!("cannot read the certificate authority {path}"))?,
        ),
        (None, None) => None,
    };
    let is_insecure = cluster.insecure_skip_tls_verify == Some(true);
    let url = match server.contains("://") {
        true => server.to_owned(),
        false => format!("http://{server}"),
    };
    let url: http::Uri = url.parse().with_context(|| format!("the server {server:?} is no URL"))?;
    ensure!(
        matches!(url.scheme_str(), Some("https" | "http")),
        "the server {server:?} must start with https://"
    );

    // As kubectl does, so that no credential travels in the clear.
    if url.scheme_str() == Some("http") {
        user = AuthInfo {
            impersonate: user.impersonate,
            impersonate_groups: user.impersonate_groups,
            ..AuthInfo::default()
        };
    }

    let mut config = Config::new(url);
    if let Some(bundle) = authorities {
        let all = CertificateDer::pem_slice_iter(&bundle)
            .map(|it| it.map(|der| der.to_vec()))
            .collect::<Result<Vec<_>, _>>();
        config.root_cert = Some(
            all.ok()
                .filter(|all| !all.is_empty())
                .context("the certificate authority holds no PEM certificate")?,
        );
    }
    config.proxy_url = proxy::choose(cluster.proxy_url.as_deref(), &config.cluster_url, |name| {
        std::env::var(name).ok()
    })?;
    if let Some(exec) = user.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some(cluster.try_into()?);
    }
    config.default_namespace = namespace.unwrap_or("default").to_owned();
    (config.accept_invalid_certs, config.auth_info) = (is_insecure, user);
    config.tls_server_name.clone_from(&cluster.tls_server_name);
    Ok(config)
}
