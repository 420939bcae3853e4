//! Making and reading a certificate.

use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use kubework_manager::ServingCertificate;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use x509_parser::extensions::GeneralName;
use x509_parser::pem::parse_x509_pem;

/// Certificates are dated back by this much, for an API server whose clock is behind.
pub(super) const CLOCK_SKEW: Duration = Duration::from_secs(3600);

/// A serving certificate with its key and its CA, all PEM.
///
/// Each has a CA of its own, whose key is thrown away at once: a leaked Secret can sign nothing.
#[derive(Clone, PartialEq)]
pub(super) struct Generation {
    pub(super) ca: String,
    pub(super) certificate: String,
    pub(super) key: String,
    pub(super) not_before: Timestamp,
    pub(super) not_after: Timestamp,
    hosts: Vec<String>,
}

impl Generation {
    pub(super) fn issue(
        hosts: &[String],
        now: Timestamp,
        validity: Duration,
    ) -> anyhow::Result<Self> {
        let params = |name: String, hosts: &[String]| {
            let mut params = CertificateParams::new(hosts)?;
            params.distinguished_name.push(DnType::CommonName, name);
            params.not_before = SystemTime::from(now.checked_sub(CLOCK_SKEW)?).into();
            params.not_after = SystemTime::from(now.checked_add(validity)?).into();
            anyhow::Ok(params)
        };
        let mut ca = params(format!("kubework CA {now}"), &[])?;
        ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;

        let mut server = params("work-webhook".to_owned(), hosts)?;
        server.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        server.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Self::parse(ca.pem(), server.signed_by(&key, &ca)?.pem(), key.serialize_pem())
    }

    /// Fails unless the three belong together.
    pub(super) fn parse(ca: String, certificate: String, key: String) -> anyhow::Result<Self> {
        ServingCertificate::default().set(certificate.as_bytes(), key.as_bytes())?;
        let (ca_pem, pem) =
            (parse_x509_pem(ca.as_bytes())?.1, parse_x509_pem(certificate.as_bytes())?.1);
        let parsed = pem.parse_x509()?;
        anyhow::ensure!(parsed.issuer() == ca_pem.parse_x509()?.subject(), "another CA signed it");
        let names = parsed.subject_alternative_name()?;
        let hosts = names.iter().flat_map(|names| &names.value.general_names).filter_map(host);
        Ok(Self {
            not_before: Timestamp::from_second(parsed.validity().not_before.timestamp())?,
            not_after: Timestamp::from_second(parsed.validity().not_after.timestamp())?,
            hosts: hosts.collect(),
            ca,
            certificate,
            key,
        })
    }

    pub(super) fn covers(&self, hosts: &[String]) -> bool {
        let canonical =
            |host: &String| host.parse().map_or(host.clone(), |ip: IpAddr| ip.to_string());
        hosts.iter().all(|host| self.hosts.contains(&canonical(host)))
    }
}

fn host(name: &GeneralName) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) => Some(name.to_owned()),
        GeneralName::IPAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
            let address = v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from));
            address.ok().map(|address| address.to_string())
        }
        _ => None,
    }
}
