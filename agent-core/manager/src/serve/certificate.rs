//! The certificate that a TLS server presents.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use parking_lot::RwLock;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use crate::Check;
use crate::files::Snapshot;

/// A certificate that can be replaced while the server runs. Clones share it.
///
/// The default holds none: its server is not ready, and fails handshakes, until one is set.
#[derive(Clone, Debug)]
pub struct ServingCertificate {
    current: Arc<RwLock<Option<Arc<CertifiedKey>>>>,
    pub(crate) present: Check,
}

impl Default for ServingCertificate {
    fn default() -> Self {
        Self { current: Arc::default(), present: Check::new("certificate") }
    }
}

impl ServingCertificate {
    /// Serves this chain and key from the next handshake on. On an error nothing changes.
    pub fn set(&self, chain_pem: &[u8], key_pem: &[u8]) -> anyhow::Result<()> {
        let chain = CertificateDer::pem_slice_iter(without_bom(chain_pem));
        let chain: Vec<_> =
            chain.collect::<Result<_, _>>().context("the certificate is not PEM")?;
        ensure!(!chain.is_empty(), "there is no PEM certificate");
        let key = PrivateKeyDer::from_pem_slice(without_bom(key_pem));
        let key = key.context("there is no PEM private key")?;
        let pair = CertifiedKey::from_der(chain, key, &crate::serve::crypto())
            .context("the certificate and the key are not a usable pair")?;
        *self.current.write() = Some(Arc::new(pair));
        self.present.pass();
        Ok(())
    }

    /// For a port whose clients, like the kubelet's probes, verify nothing.
    pub(crate) fn self_signed() -> anyhow::Result<Self> {
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
        let certificate = Self::default();
        certificate.set(made.cert.pem().as_bytes(), made.signing_key.serialize_pem().as_bytes())?;
        Ok(certificate)
    }

    /// Loads `tls.crt` and `tls.key`, and returns with it a future that keeps it current.
    pub(crate) fn from_dir(dir: &Path) -> anyhow::Result<(Self, impl Future<Output = ()> + use<>)> {
        let paths = [dir.join("tls.crt"), dir.join("tls.key")];
        let mut files = Snapshot::of(&paths);
        let certificate = Self::default();
        certificate.load(&paths)?;
        let served = certificate.clone();
        let follow = async move {
            loop {
                files.changed().await;
                match served.load(&paths) {
                    Ok(()) => tracing::info!("reloaded the serving certificate"),
                    Err(error) => {
                        let error = format!("{error:#}");
                        tracing::warn!(error, "keeping the previous serving certificate");
                    }
                }
            }
        };
        Ok((certificate, follow))
    }

    fn load(&self, [chain, key]: &[PathBuf; 2]) -> anyhow::Result<()> {
        let read = |path: &Path| {
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let (chain_pem, key_pem) = (read(chain)?, read(key)?);
        ensure_unexpired(&chain_pem)
            .and_then(|()| self.set(&chain_pem, &key_pem))
            .with_context(|| format!("cannot use {} and {}", chain.display(), key.display()))
    }
}

/// One that is not valid yet passes: its issuer's clock may be a little ahead of ours.
fn ensure_unexpired(chain_pem: &[u8]) -> anyhow::Result<()> {
    let leaf = CertificateDer::from_pem_slice(without_bom(chain_pem));
    let leaf = leaf.context("there is no PEM certificate")?;
    let end = x509_parser::parse_x509_certificate(&leaf)?.1.validity().not_after;
    ensure!(end.timestamp() > jiff::Timestamp::now().as_second(), "it expired on {end}");
    Ok(())
}

fn without_bom(pem: &[u8]) -> &[u8] {
    pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem)
}

impl ResolvesServerCert for ServingCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.current.read().clone()
    }
}
