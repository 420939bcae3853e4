//! A file from an https URL.

use std::io::Read;
use std::time::Duration;

use anyhow::{Result, ensure};
use ureq::tls::{RootCerts, TlsConfig};

const TIMEOUT: Duration = Duration::from_secs(120);

pub fn is_url(name: &str) -> bool {
    ["http://", "https://"].iter().any(|scheme| name.starts_with(scheme))
}

/// The URL without the parts that may hold a credential.
pub fn name_of(url: &str) -> String {
    let (scheme, rest) =
        url.split(['?', '#']).next().and_then(|it| it.split_once("://")).unwrap_or_default();
    let host_end = rest.find('/').unwrap_or(rest.len());
    format!("{scheme}://{}", &rest[rest[..host_end].rfind('@').map_or(0, |at| at + 1)..])
}

/// The body. Redirects are followed, but never to plain HTTP.
pub fn open(url: &str) -> Result<impl Read + use<>> {
    ensure!(
        url.starts_with("https://"),
        "anyone on the way could change what plain http gives; use https, or download the file"
    );
    #[expect(deprecated, reason = "ring is the only provider in this workspace")]
    let provider = rustls::crypto::ring::default_provider().into();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(provider);
    let config = ureq::config::Config::builder()
        .https_only(true)
        .timeout_global(Some(TIMEOUT))
        .tls_config(tls.build());
    Ok(config.build().new_agent().get(url).call()?.into_body().into_reader())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_holds_no_credential() {
        assert_eq!(
            super::name_of("https://me:hunter@example.com/a@1/b.yaml?token=hunter"),
            "https://example.com/a@1/b.yaml"
        );
    }
}
