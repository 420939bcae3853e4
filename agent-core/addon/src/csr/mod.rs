//! A ready-made check and a ready-made signer for the certificate requests of add-ons' agents.

mod signer;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use kubework_api::addon::{Subject, names};
use kubework_rules::admission::CLUSTER_ACCOUNT;
use x509_parser::oid_registry::{
    OID_X509_COMMON_NAME, OID_X509_ORGANIZATION_NAME, OID_X509_ORGANIZATIONAL_UNIT,
};
use x509_parser::pem::parse_x509_pem;
use x509_parser::prelude::{
    FromDer, GeneralName, ParsedExtension, X509CertificationRequest, X509Name,
};

pub use signer::Signer;

use crate::Target;

const CLIENT_AUTH: &str = "client auth";
const ALLOWED_USAGES: [&str; 3] = [CLIENT_AUTH, "digital signature", "key encipherment"];

/// Passes a request that the target's own cluster made, for client use, with the signer and the
/// exact subject of an identity that the add-on has published for that cluster.
pub async fn verify(target: Target, request: CertificateSigningRequest) -> Result<()> {
    let (spec, cluster) = (&request.spec, target.cluster_name());
    let requester = spec.username.as_deref().unwrap_or_default();
    ensure!(
        speaks_for(requester, cluster),
        "the requester {requester:?} is not the cluster {cluster}"
    );

    let usages = spec.usages.as_deref().unwrap_or_default();
    let is_for_client = usages.iter().any(|usage| usage == CLIENT_AUTH)
        && usages.iter().all(|usage| ALLOWED_USAGES.contains(&usage.as_str()));
    ensure!(is_for_client, "the usages {usages:?} are not those of a client");

    let mut published = target
        .registrations()
        .iter()
        .filter_map(|registration| match (&registration.kube_client, &registration.custom_signer) {
            (Some(client), _) if spec.signer_name == names::KUBE_CLIENT_SIGNER => {
                Some(&client.subject)
            }
            (_, Some(custom)) if spec.signer_name == custom.signer_name => Some(&custom.subject),
            _ => None,
        })
        .peekable();
    ensure!(
        published.peek().is_some(),
        "the add-on has no identity with the signer {}",
        spec.signer_name
    );

    let der = der_of(&spec.request.0)?;
    let parsed = parse(&der)?;
    let asked = &parsed.certification_request_info.subject;
    ensure!(
        published.any(|subject| is_subject(asked, subject)),
        "the subject {asked} is not one that the add-on has published"
    );

    // Open Cluster Management's registration agent asks for this name in every request.
    let own_host = format!("{}.{}", target.addon_name(), names::GROUP);
    for name in alternative_names(&parsed) {
        ensure!(
            *name == GeneralName::DNSName(&own_host),
            "the request asks for the further name {name}"
        );
    }
    Ok(())
}

/// Whether `user` is the cluster's registration agent or its kubework agent.
fn speaks_for(user: &str, cluster: &str) -> bool {
    // An add-on's own user has the same start for a cluster that is named "cluster", and more colons.
    let agent = user.strip_prefix(&format!("system:open-cluster-management:{cluster}:"));
    agent.is_some_and(|agent| !agent.is_empty() && !agent.contains(':'))
        || user == format!("system:serviceaccount:{cluster}:{CLUSTER_ACCOUNT}")
}

fn is_subject(asked: &X509Name, subject: &Subject) -> bool {
    let mut allowed =
        BTreeSet::from([(OID_X509_COMMON_NAME.to_id_string(), subject.user.as_str())]);
    allowed.extend(
        subject
            .groups
            .iter()
            .map(|group| (OID_X509_ORGANIZATION_NAME.to_id_string(), group.as_str())),
    );
    allowed.extend(
        subject
            .organization_units
            .iter()
            .map(|unit| (OID_X509_ORGANIZATIONAL_UNIT.to_id_string(), unit.as_str())),
    );
    let attributes = asked
        .iter_attributes()
        .map(|attribute| Some((attribute.attr_type().to_id_string(), attribute.as_str().ok()?)));
    attributes.collect::<Option<BTreeSet<_>>>().is_some_and(|mut asked| {
        // Older agents add this group, which every user has anyway.
        let everyone = (OID_X509_ORGANIZATION_NAME.to_id_string(), "system:authenticated");
        asked.remove(&everyone);
        allowed.remove(&everyone);
        asked == allowed
    })
}

fn der_of(pem: &[u8]) -> Result<Vec<u8>> {
    Ok(parse_x509_pem(pem).ok().context("this is not PEM")?.1.contents)
}

fn parse(der: &[u8]) -> Result<X509CertificationRequest<'_>> {
    Ok(X509CertificationRequest::from_der(der).context("this is no certificate request")?.1)
}

fn alternative_names<'a>(
    request: &'a X509CertificationRequest<'a>,
) -> impl Iterator<Item = &'a GeneralName<'a>> {
    request.requested_extensions().into_iter().flatten().flat_map(|extension| match extension {
        ParsedExtension::SubjectAlternativeName(names) => names.general_names.as_slice(),
        _ => &[],
    })
}
