//! TLS flags, and the server configuration that they describe.

use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use clap::Args;
use rustls::version::{TLS12, TLS13};
use rustls::{ServerConfig, SupportedCipherSuite};

use crate::ServingCertificate;

/// Which TLS versions and cipher suites are served.
#[derive(Args, Clone, Debug, Default)]
pub struct TlsArgs {
    /// Oldest TLS version to serve: VersionTLS12 or VersionTLS13
    #[arg(long, value_name = "VERSION", default_value = "VersionTLS12", value_parser = version)]
    tls_min_version: Version,

    /// TLS 1.2 cipher suites to serve, by their IANA names [default: all with ECDHE and AEAD]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    tls_cipher_suites: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Version {
    #[default]
    Tls12,
    Tls13,
}

fn version(text: &str) -> anyhow::Result<Version> {
    match text {
        // A floor below 1.2 is met by serving 1.2 and up.
        "" | "VersionTLS10" | "VersionTLS11" | "VersionTLS12" => Ok(Version::Tls12),
        "TLSv1.0" | "TLSv1.1" | "TLSv1.2" => Ok(Version::Tls12),
        "VersionTLS13" | "TLSv1.3" => Ok(Version::Tls13),
        _ => bail!("expected VersionTLS12 or VersionTLS13"),
    }
}

impl TlsArgs {
    pub(crate) fn server_config(
        &self,
        certificate: &ServingCertificate,
    ) -> anyhow::Result<ServerConfig> {
        let mut provider = crate::serve::crypto();
        provider.cipher_suites = self.cipher_suites(provider.cipher_suites)?;
        let versions: &[_] = match self.tls_min_version {
            Version::Tls12 => &[&TLS13, &TLS12],
            Version::Tls13 => &[&TLS13],
        };
        let mut config = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_protocol_versions(versions)
            .context("the TLS flags leave nothing to serve")?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(certificate.clone()));
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(config)
    }

    /// As in Go, the list governs TLS 1.2 alone. Cluster-wide profiles name suites that rustls
    /// leaves out as weak, so those are skipped rather than refused.
    pub(super) fn cipher_suites(
        &self,
        mut suites: Vec<SupportedCipherSuite>,
    ) -> anyhow::Result<Vec<SupportedCipherSuite>> {
        let wanted = self.tls_cipher_suites.iter().map(|name| name.trim());
        let wanted: Vec<_> = wanted.filter(|name| !name.is_empty()).collect();
        if wanted.is_empty() || self.tls_min_version == Version::Tls13 {
            return Ok(suites);
        }
        let offered: Vec<_> = suites.iter().filter(|s| s.tls13().is_none()).map(name_of).collect();
        for name in wanted.iter().filter(|name| !suites.iter().any(|s| is_named(s, name))) {
            tracing::warn!(suite = name, "skipping a cipher suite that is not supported");
        }
        let is_wanted = |suite: &_| wanted.iter().any(|name| is_named(suite, name));
        ensure!(
            suites.iter().any(is_wanted),
            "--tls-cipher-suites names no supported suite; choose from {}",
            offered.join(", ")
        );
        suites.retain(|suite| suite.tls13().is_some() || is_wanted(suite));
        Ok(suites)
    }
}

fn name_of(suite: &SupportedCipherSuite) -> String {
    suite.suite().as_str().unwrap_or_default().replace("TLS13_", "TLS_")
}

/// Go also knows the ChaCha20 suites without their `_SHA256`.
fn is_named(suite: &SupportedCipherSuite, name: &str) -> bool {
    let own = name_of(suite);
    own == name || (name.ends_with("POLY1305") && own.strip_suffix("_SHA256") == Some(name))
}
