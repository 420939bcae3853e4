use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use kubework_addon::csr::{self, Signer};
use kubework_addon::{Identity, Options, Permissions, Registration};
use kubework_api::addon::names::{KUBE_CLIENT_SIGNER, NAME_LABEL};
use kubework_api::cluster::CLUSTER_NAME_LABEL;
use kubework_tests::{consistently, object, unique};
use rcgen::{CertificateParams, DnType, KeyPair};
use serde_json::{Value, json};

use crate::fleet::*;

pub const OWN_SIGNER: &str = "example.com/agents";

/// Asks for the add-on's usual subject as a registration agent of the cluster `asker`.
pub async fn request(
    fleet: &Fleet,
    addon: &Value,
    asker: &str,
    signer: &str,
    key: &KeyPair,
) -> Result<Value> {
    let subject = &addon["status"]["registrations"][0]["kubeClient"]["subject"];
    let mut params = CertificateParams::default();
    let keys =
        [DnType::CommonName, DnType::OrganizationName, DnType::CustomDnType(vec![2, 5, 4, 10])];
    for (key, value) in
        keys.into_iter().zip([&subject["user"], &subject["groups"][0], &subject["groups"][1]])
    {
        params.distinguished_name.push(key, value.as_str().unwrap());
    }
    let pem = BASE64_STANDARD.encode(params.serialize_request(key)?.pem()?);
    let spec = json!({"request": pem, "signerName": signer, "usages": ["digital signature", "client auth"]});
    let mut request = with_spec(
        object("certificates.k8s.io/v1", "CertificateSigningRequest", "", &unique("addon")),
        spec,
    );
    request["metadata"]["labels"] = json!({NAME_LABEL: addon["metadata"]["name"], CLUSTER_NAME_LABEL: addon["metadata"]["namespace"]});
    let kubeconfig = fleet.hub.user_kubeconfig(
        &format!("system:open-cluster-management:{asker}:agent"),
        &["system:masters"],
    )?;
    fleet
        .hub
        .kubectl(["create", "-f", "-"])
        .kubeconfig(kubeconfig)
        .stdin(request.to_string())
        .succeeds()
        .await?;
    Ok(request)
}

async fn stays_pending(fleet: &Fleet, request: &Value) -> Result<()> {
    consistently(Duration::from_secs(1), "no verdict", || async {
        let status = &fleet.hub.get(request).await?["status"];
        ensure!(*status == json!({}), "{status}");
        Ok(())
    })
    .await
}

/// An add-on with both kinds of identity. Its signer uses the hub's own CA, so that the API server
/// can say whom it sees in a certificate.
fn registration(fleet: &Fleet) -> Result<Registration> {
    let ca = fleet.hub.authority().credentials();
    let signer = Arc::new(Signer::new(&ca.certificate, &ca.key, Duration::from_secs(3600))?);
    let registration = Registration::new(|target| {
        vec![
            Identity::KubeClient(target.subject("agent")),
            Identity::Custom(OWN_SIGNER.into(), target.subject("agent")),
        ]
    });
    Ok(registration.sign(move |_, request| std::future::ready(signer.sign(&request))))
}

async fn registered(fleet: &Fleet, registration: Registration) -> Result<(String, Value)> {
    let ((name, options), cluster) = (new_addon(), fleet.hub.namespace("registered").await?);
    fleet.hub.create(&managed_cluster(&cluster)).await?;
    fleet.manage(Options { registration: Some(registration), ..options }, |_| Ok(vec![])).await?;
    let addon = fleet.hub.create(&with_spec(installation(&cluster, &name), json!({}))).await?;
    Ok((cluster, fleet.hub.wait_condition(&addon, "RegistrationApplied", "True").await?))
}

#[tokio::test]
async fn a_clusters_own_request_is_approved_and_signed_and_anothers_is_not() -> Result<()> {
    let (fleet, key) = (fleet().await?, KeyPair::generate()?);
    let (cluster, addon) = registered(&fleet, registration(&fleet)?.approve(csr::verify)).await?;
    assert_eq!(addon["status"]["namespace"], "open-cluster-management-agent-addon");
    assert_eq!(addon["status"]["registrations"][1]["customSigner"]["signerName"], OWN_SIGNER);

    let foreign = request(&fleet, &addon, &format!("{cluster}2"), KUBE_CLIENT_SIGNER, &key).await?;
    let for_the_hub = request(&fleet, &addon, &cluster, KUBE_CLIENT_SIGNER, &key).await?;
    let custom = request(&fleet, &addon, &cluster, OWN_SIGNER, &key).await?;
    fleet.hub.wait_condition(&for_the_hub, "Approved", "True").await?;
    let signed = fleet
        .hub
        .wait_for(&custom, "a certificate", |request| request["status"]["certificate"].is_string())
        .await?;
    stays_pending(&fleet, &foreign).await?;
    assert_eq!(fleet.hub.get(&for_the_hub).await?["status"]["certificate"], Value::Null);

    let user = json!({"client-certificate-data": signed["status"]["certificate"], "client-key-data": BASE64_STANDARD.encode(key.serialize_pem())});
    let whoami = fleet
        .hub
        .kubectl(["auth", "whoami", "-o", "json"])
        .kubeconfig(fleet.hub.kubeconfig_with(user)?);
    let seen = &whoami.succeeds().await?.parse::<Value>()?["status"]["userInfo"];
    let subject = &addon["status"]["registrations"][1]["customSigner"]["subject"];
    assert_eq!(seen["username"], subject["user"]);
    assert_eq!(
        seen["groups"],
        json!([subject["groups"][0], subject["groups"][1], "system:authenticated"])
    );
    Ok(())
}

#[tokio::test]
async fn without_a_check_a_person_approves() -> Result<()> {
    let fleet = fleet().await?;
    let (cluster, addon) = registered(&fleet, registration(&fleet)?).await?;
    let request = request(&fleet, &addon, &cluster, OWN_SIGNER, &KeyPair::generate()?).await?;
    stays_pending(&fleet, &request).await?;
    let approval = json!({"status": {"conditions": [{"type": "Approved", "status": "True"}]}});
    fleet
        .hub
        .request(
            Method::PATCH,
            &format!("{}/approval", fleet.hub.path_of(&request).await?),
            &approval,
        )
        .await?;
    fleet
        .hub
        .wait_for(&request, "a certificate", |request| request["status"]["certificate"].is_string())
        .await
        .map(drop)
}

#[tokio::test]
async fn permissions_are_retried_until_they_are_granted_and_then_left_alone() -> Result<()> {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let fleet = fleet().await?;
    let registration = Registration::kube_client("agent").permissions(|target| async move {
        ensure!(CALLS.fetch_add(1, Ordering::SeqCst) >= 2, "not yet");
        assert_eq!(
            target.registrations()[0].kube_client.as_ref().unwrap().subject,
            target.subject("agent")
        );
        Ok(Permissions::Granted)
    });
    let (_, addon) = registered(&fleet, registration).await?;
    fleet.hub.patch_status(&addon, json!({"namespace": "edited"})).await?;
    fleet
        .hub
        .wait_for(&addon, "another reconcile", |addon| addon["status"]["namespace"] != "edited")
        .await?;
    assert_eq!(CALLS.load(Ordering::SeqCst), 3);
    Ok(())
}
