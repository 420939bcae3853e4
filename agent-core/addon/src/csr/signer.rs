//! Issuing certificates from a CA's key.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use rcgen::{
    CertificateParams, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PublicKeyData, SigningKey, SubjectPublicKeyInfo,
};
use sha2::{Digest, Sha256};
use time::OffsetDateTime;
use x509_parser::parse_x509_certificate;
use x509_parser::prelude::GeneralName;

use super::{alternative_names, der_of, parse};

/// A certificate starts this much early, for clusters whose clocks are behind.
const CLOCK_SKEW: Duration = Duration::from_secs(300);

/// A certificate authority behind an add-on's own signer.
pub struct Signer {
    issuer: Issuer<'static, KeyPair>,
    expires: OffsetDateTime,
    lifetime: Duration,
}

impl Signer {
    /// Reads a CA's certificate and its PKCS #8 key, both in PEM. What it issues lasts for
    /// `lifetime`, or less if the request asks for less or the CA expires sooner.
    pub fn new(certificate: &str, key: &str, lifetime: Duration) -> Result<Self> {
        let key = KeyPair::from_pem(key).context("the CA's key is not a PKCS #8 key in PEM")?;
        let der = der_of(certificate.as_bytes()).context("cannot read the CA's certificate")?;
        let (_, ca) = parse_x509_certificate(&der).context("cannot read the CA's certificate")?;
        ensure!(
            *ca.public_key().subject_public_key.data == *key.der_bytes(),
            "the CA's key does not belong to its certificate"
        );
        let expires = ca.validity().not_after.to_datetime();
        Ok(Self { issuer: Issuer::from_ca_cert_pem(certificate, key)?, expires, lifetime })
    }

    /// Issues a certificate, in PEM, with the request's subject, key and DNS names, for the client
    /// and server uses that it lists. It is never a CA, whatever the request says.
    pub fn sign(&self, request: &CertificateSigningRequest) -> Result<String> {
        let (spec, now) = (&request.spec, OffsetDateTime::now_utc());
        ensure!(now < self.expires, "the CA expired at {}", self.expires);
        let der = der_of(&spec.request.0)?;
        let parsed = parse(&der)?;
        let hosts = alternative_names(&parsed).filter_map(|name| match name {
            GeneralName::DNSName(host) => Some((*host).to_owned()),
            _ => None,
        });
        let mut params = CertificateParams::new(Vec::from_iter(hosts))?;
        let asked = spec
            .expiration_seconds
            .map_or(self.lifetime, |seconds| Duration::from_secs(seconds.unsigned_abs().into()));
        params.not_before = now - CLOCK_SKEW;
        params.not_after = now + asked.min(self.lifetime).min((self.expires - now).unsigned_abs());
        params.serial_number = Some(
            Sha256::new().chain_update(&der).chain_update(now.to_string()).finalize()[..16]
                .to_vec()
                .into(),
        );
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        for usage in spec.usages.iter().flatten() {
            match usage.as_str() {
                "key encipherment" => params.key_usages.push(KeyUsagePurpose::KeyEncipherment),
                "client auth" => {
                    params.insert_extended_key_usage(ExtendedKeyUsagePurpose::ClientAuth)
                }
                "server auth" => {
                    params.insert_extended_key_usage(ExtendedKeyUsagePurpose::ServerAuth)
                }
                _ => {}
            }
        }
        ensure!(
            !params.extended_key_usages.is_empty(),
            "the request is for neither client nor server use"
        );
        let info = &parsed.certification_request_info;
        let draft = params
            .signed_by(&SubjectPublicKeyInfo::from_der(info.subject_pki.raw)?, &self.issuer)?;
        let body = BASE64_STANDARD.encode(self.with_subject(draft.der(), info.subject.as_raw())?);
        let lines =
            Vec::from_iter(body.as_bytes().chunks(64).map(String::from_utf8_lossy)).join("\n");
        Ok(format!("-----BEGIN CERTIFICATE-----\n{lines}\n-----END CERTIFICATE-----\n"))
    }

    /// rcgen's names hold one organization, and a Kubernetes user has one for each group. So the
    /// request's own subject replaces the draft's, and the result is signed again.
    fn with_subject(&self, draft: &[u8], subject: &[u8]) -> Result<Vec<u8>> {
        let certificate = Element::first_of(draft)?;
        let body = Element::first_of(certificate.contents)?;
        let algorithm = Element::first_of(body.rest)?;
        // The subject follows the version, the serial number, the algorithm, the issuer and the validity.
        let from_subject = (0..5)
            .try_fold(body.contents, |rest, _| Element::first_of(rest).map(|field| field.rest))?;
        let before = &body.contents[..body.contents.len() - from_subject.len()];
        let body = encode(SEQUENCE, &[before, subject, Element::first_of(from_subject)?.rest]);
        let signature = encode(BIT_STRING, &[&[0], &self.issuer.key().sign(&body)?]);
        Ok(encode(SEQUENCE, &[&body, &encode(SEQUENCE, &[algorithm.contents]), &signature]))
    }
}

const BIT_STRING: u8 = 0x03;
const SEQUENCE: u8 = 0x30;

/// One DER element, and what follows it.
struct Element<'a> {
    contents: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Element<'a> {
    fn first_of(der: &'a [u8]) -> Result<Self> {
        use x509_parser::asn1_rs::{Any, FromDer};
        let (rest, element) = Any::from_der(der)?;
        Ok(Self { contents: element.data, rest })
    }
}

fn encode(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let contents = parts.concat();
    let mut length =
        Vec::from_iter(contents.len().to_be_bytes().into_iter().skip_while(|&byte| byte == 0));
    if contents.is_empty() {
        length.push(0);
    } else if contents.len() >= 0x80 {
        length.insert(0, 0x80 | length.len() as u8);
    }
    [&[tag][..], &length, &contents].concat()
}
