//! Approving and signing the certificate requests of add-ons' agents.

use anyhow::{Context, Result, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::certificates::v1::{
    CertificateSigningRequest, CertificateSigningRequestCondition,
};
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::deploy::Installation;
use super::hub::{Hub, RESYNC, requester_of};
use super::key::Key;
use super::write;

pub(super) async fn reconcile(hub: &Hub, name: &str) -> Result<()> {
    let Some(request) = hub.requests.get("", name) else { return Ok(()) };
    let status = request.status.clone().unwrap_or_default();
    let mut conditions = status.conditions.unwrap_or_default();
    let has = |type_| conditions.iter().any(|condition| condition.type_ == type_);
    if status.certificate.is_some() || has("Denied") || has("Failed") {
        return Ok(());
    }
    let Some(mut installation) = installation_of(hub, &request) else { return Ok(()) };
    let mut scratch = installation.addon.status.clone().unwrap_or_default();
    let prepared = installation.inputs(&mut scratch).await?.prepared;
    let Some(registration) = &installation.definition.options.registration else { return Ok(()) };
    let target = registration.vouch(prepared?.target)?;
    let api = Api::<CertificateSigningRequest>::all(hub.client.clone());

    if has("Approved") {
        let mut own_signers =
            target.registrations().iter().filter_map(|published| published.custom_signer.as_ref());
        if let Some(sign) = &registration.sign
            && own_signers.any(|own| own.signer_name == request.spec.signer_name)
        {
            let certificate = sign((target, (*request).clone())).await.context("cannot sign")?;
            ensure!(!certificate.is_empty(), "the add-on's signer gave no certificate");
            write::patch_status(
                &api,
                &*request,
                json!({}),
                json!({"certificate": ByteString(certificate.into())}),
            )
            .await?;
            tracing::info!(request = name, "signed a certificate request");
        }
    } else if let Some(check) = &registration.approve {
        if let Err(error) = check((target, (*request).clone())).await {
            tracing::info!(
                request = name,
                why = format!("{error:#}"),
                "leaving a certificate request for a person"
            );
            hub.queue.add_after(Key::Certificate(name.to_owned()), RESYNC);
            return Ok(());
        }
        conditions.push(CertificateSigningRequestCondition {
            type_: "Approved".into(),
            status: "True".into(),
            reason: Some("AutoApprovedByHubCSRApprovingController".into()),
            message: Some("it passed the add-on's check".into()),
            ..Default::default()
        });
        let patch = json!({"metadata": {"resourceVersion": request.metadata.resource_version}, "status": {"conditions": conditions}});
        api.patch_approval(name, &PatchParams::default(), &Patch::Merge(patch))
            .await
            .context("cannot approve")?;
        tracing::info!(request = name, "approved a certificate request");
    }
    Ok(())
}

fn installation_of<'a>(
    hub: &'a Hub,
    request: &CertificateSigningRequest,
) -> Option<Installation<'a>> {
    let (name, cluster) = requester_of(request)?;
    Some(Installation {
        hub,
        api: Api::namespaced(hub.client.clone(), cluster),
        definition: hub.definition(name)?,
        cluster: hub.clusters.get("", cluster),
        hub_wide: hub.hub_wide.get("", name),
        addon: hub.addons.get(cluster, name)?,
    })
}
