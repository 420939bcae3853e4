//! Throwaway certificates.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, PKCS_ECDSA_P256_SHA256,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;

use crate::unique;

/// A certificate and its key, both in PEM.
#[derive(Clone)]
pub struct Credentials {
    /// The certificate.
    pub certificate: String,
    /// The private key.
    pub key: String,
}

impl Credentials {
    /// For a server that speaks HTTP/2 and HTTP/1.1.
    pub fn server_config(&self) -> Result<Arc<rustls::ServerConfig>> {
        self.server_config_trusting(None)
    }

    /// The same, asking clients for a certificate from `authority`. They need not show any.
    pub(crate) fn server_config_trusting(
        &self,
        authority: Option<&Authority>,
    ) -> Result<Arc<rustls::ServerConfig>> {
        let chain = vec![CertificateDer::from_pem_slice(self.certificate.as_bytes())?];
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes())?;
        #[expect(deprecated, reason = "ring is the only provider in this workspace")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = match authority {
            Some(authority) => {
                let mut roots = rustls::RootCertStore::empty();
                roots.add(authority.0.der().clone())?;
                WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider))
                    .allow_unauthenticated()
                    .build()?
            }
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let builder = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?;
        let mut config =
            builder.with_client_cert_verifier(verifier).with_single_cert(chain, key)?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(config))
    }

    /// Writes `tls.crt` and `tls.key` into `folder`.
    pub fn write_to(&self, folder: &Path) -> Result<()> {
        fs::write(folder.join("tls.key"), &self.key)?;
        Ok(fs::write(folder.join("tls.crt"), &self.certificate)?)
    }
}

/// A certificate authority.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    /// Creates a self-signed authority.
    pub fn new() -> Result<Self> {
        let mut params = named(&unique("kubework-test-ca"), &[])?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Ok(Self(CertifiedIssuer::self_signed(params, new_key()?)?))
    }

    /// The authority's own certificate and key.
    pub fn credentials(&self) -> Credentials {
        Credentials { certificate: self.0.pem(), key: self.0.key().serialize_pem() }
    }

    /// Issues a certificate for a server on loopback.
    pub fn server(&self) -> Result<Credentials> {
        self.server_for(&["localhost", "127.0.0.1"])
    }

    /// Issues a certificate for a server with these names or addresses.
    pub fn server_for(&self, hosts: &[&str]) -> Result<Credentials> {
        self.issue(named("server", hosts)?, ExtendedKeyUsagePurpose::ServerAuth)
    }

    /// Issues a certificate that Kubernetes reads as `user`, in at most two groups.
    pub fn client(&self, user: &str, groups: &[&str]) -> Result<Credentials> {
        // rcgen holds one value for each key, and has two keys that mean "organization".
        let keys = [DnType::OrganizationName, DnType::CustomDnType(vec![2, 5, 4, 10])];
        ensure!(groups.len() <= keys.len(), "a test certificate holds two groups at most");
        let mut params = named(user, &[])?;
        for (key, group) in keys.into_iter().zip(groups) {
            params.distinguished_name.push(key, *group);
        }
        self.issue(params, ExtendedKeyUsagePurpose::ClientAuth)
    }

    fn issue(
        &self,
        mut params: CertificateParams,
        usage: ExtendedKeyUsagePurpose,
    ) -> Result<Credentials> {
        params.extended_key_usages = vec![usage];
        let key = new_key()?;
        Ok(Credentials {
            certificate: params.signed_by(&key, &self.0)?.pem(),
            key: key.serialize_pem(),
        })
    }
}

/// An API server verifies a client's certificate at every request. With rcgen's default curve,
/// P-384, that would be a fifth of its work.
pub(crate) fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?)
}

fn named(common_name: &str, hosts: &[&str]) -> Result<CertificateParams> {
    let mut params =
        CertificateParams::new(Vec::from_iter(hosts.iter().map(|&host| host.to_owned())))?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    Ok(params)
}
