use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use k8s_openapi::ByteString;
use k8s_openapi::api::certificates::v1::CertificateSigningRequestSpec;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair};
use x509_parser::parse_x509_certificate;

use super::*;
use crate::Registration;
use crate::fixtures::target;

fn request(
    edit: impl FnOnce(&mut CertificateParams, &mut CertificateSigningRequestSpec),
) -> CertificateSigningRequest {
    let Subject { user, groups, .. } = target().subject("agent");
    let mut params =
        CertificateParams::new(["logs.addon.open-cluster-management.io".to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, user);
    params.distinguished_name.push(DnType::OrganizationName, &groups[0]);
    params.distinguished_name.push(DnType::CustomDnType(vec![2, 5, 4, 10]), &groups[1]);
    let mut spec = CertificateSigningRequestSpec {
        username: Some("system:open-cluster-management:east:x1".into()),
        signer_name: names::KUBE_CLIENT_SIGNER.into(),
        usages: Some(ALLOWED_USAGES.map(String::from).into()),
        ..Default::default()
    };
    edit(&mut params, &mut spec);
    spec.request = ByteString(
        params.serialize_request(&KeyPair::generate().unwrap()).unwrap().pem().unwrap().into(),
    );
    CertificateSigningRequest { spec, ..Default::default() }
}

fn refusal(request: CertificateSigningRequest) -> String {
    let mut target = target();
    let registrations = Registration::kube_client("agent").publish(&target, &[]).unwrap();
    Arc::make_mut(&mut target.addon).status.get_or_insert_default().registrations = registrations;
    verify(target, request)
        .now_or_never()
        .unwrap()
        .err()
        .map(|error| error.to_string())
        .unwrap_or_default()
}

#[test]
fn only_the_cluster_itself_may_ask() {
    let asked_by = |user: &str| refusal(request(|_, spec| spec.username = Some(user.into())));
    assert_eq!(asked_by("system:open-cluster-management:east:x1"), "");
    assert_eq!(asked_by("system:serviceaccount:east:kubework-agent"), "");
    for other in [
        "system:open-cluster-management:east2:x1",
        "system:open-cluster-management:east:a:b",
        "system:serviceaccount:east:default",
    ] {
        assert!(asked_by(other).starts_with("the requester"), "{other}");
    }
}

#[test]
fn the_signer_the_usages_and_the_subject_must_be_the_published_ones() {
    for (request, cause) in [
        (
            request(|_, spec| spec.signer_name = "example.com/other".into()),
            "no identity with the signer",
        ),
        (
            request(|_, spec| spec.usages.get_or_insert_default().push("server auth".into())),
            "the usages",
        ),
        (request(|_, spec| spec.usages = None), "the usages"),
        (request(|p, _| p.distinguished_name.push(DnType::CommonName, "someone")), "the subject"),
        (
            request(|p, _| p.distinguished_name.push(DnType::OrganizationName, "another-group")),
            "the subject",
        ),
        (request(|p, _| p.distinguished_name.push(DnType::CountryName, "XX")), "the subject"),
        (
            request(|p, _| {
                p.subject_alt_names.push(rcgen::SanType::DnsName("example.com".try_into().unwrap()))
            }),
            "further name",
        ),
    ] {
        let refusal = refusal(request);
        assert!(refusal.contains(cause), "{cause}: {refusal}");
    }
}

#[test]
fn an_issued_certificate_keeps_every_group_and_is_signed_by_the_ca() {
    let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::default());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let ca = params.self_signed(&key).unwrap();
    let signer = Signer::new(&ca.pem(), &key.serialize_pem(), Duration::from_secs(86_400)).unwrap();
    let pem = signer.sign(&request(|_, spec| spec.expiration_seconds = Some(600))).unwrap();

    let der = der_of(pem.as_bytes()).unwrap();
    let [issued, ca] = [&der[..], ca.der()].map(|der| parse_x509_certificate(der).unwrap().1);
    issued.verify_signature(Some(ca.public_key())).unwrap();
    assert!(is_subject(issued.subject(), &target().subject("agent")) && !issued.is_ca());
    let usage = issued.extended_key_usage().unwrap().unwrap().value;
    assert!(usage.client_auth && !usage.server_auth);
    assert_eq!(
        issued.validity().not_after.timestamp() - issued.validity().not_before.timestamp(),
        900
    );
}

#[test]
fn a_ca_with_another_key_is_refused() {
    let [key, other] = [(); 2].map(|()| KeyPair::generate().unwrap());
    let ca = CertificateParams::default().self_signed(&key).unwrap();
    let error = Signer::new(&ca.pem(), &other.serialize_pem(), Duration::MAX).err().unwrap();
    assert_eq!(error.to_string(), "the CA's key does not belong to its certificate");
}
