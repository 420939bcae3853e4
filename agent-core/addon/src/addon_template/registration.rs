//! The hub's part in the identities that an AddOnTemplate asks for.

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::{RoleBinding, RoleRef};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use kubework_api::addon::{HubPermission, Subject, TemplateRegistration, TemplateSigner, names};
use kubework_api::cluster::CLUSTER_NAME_LABEL;
use serde_json::json;

use crate::{Identity, Permissions, Registration, Target, csr};

/// Holds a ManagedClusterAddOn until its RoleBindings are deleted. Not all are in its namespace, so it cannot own them.
pub(crate) const FINALIZER: &str = "kubework.dev/hub-permissions";
/// Marks the RoleBindings that are made here.
const LABEL: &str = FINALIZER;
const LIFETIME: Duration = Duration::from_secs(24 * 3600);

pub(super) fn of(
    addon: &str,
    stated: &[TemplateRegistration],
    hub: &Client,
) -> Option<Registration> {
    let (mut signers, mut permissions, mut has_client) = (Vec::new(), Vec::new(), false);
    for registration in stated {
        match registration {
            TemplateRegistration::KubeClient { kube_client } => {
                has_client = true;
                permissions.extend(kube_client.hub_permissions.clone());
            }
            TemplateRegistration::CustomSigner { custom_signer } => {
                signers.push(custom_signer.clone())
            }
            _ => {}
        }
    }
    let (agent, published) = (format!("{addon}-agent"), signers.clone());
    let identities = move |target: &Target| {
        let usual = target.subject(&agent);
        let custom = published
            .iter()
            .map(|it| Identity::Custom(it.signer_name.clone(), subject(it, &usual)));
        has_client.then(|| Identity::KubeClient(usual.clone())).into_iter().chain(custom).collect()
    };
    let (signing, granting) = (hub.clone(), hub.clone());
    let mut registration = Registration::new(identities)
        .approve(csr::verify)
        .sign(move |_, request| sign(signing.clone(), signers.clone(), request));
    if !permissions.is_empty() {
        registration = registration
            .permissions(move |target| grant(granting.clone(), permissions.clone(), target));
    }
    (!stated.is_empty()).then_some(registration)
}

fn subject(signer: &TemplateSigner, usual: &Subject) -> Subject {
    signer.subject.clone().map_or_else(
        || usual.clone(),
        |it| Subject { user: it.user, groups: it.groups, organization_units: it.organization_unit },
    )
}

async fn sign(
    hub: Client,
    signers: Vec<TemplateSigner>,
    request: CertificateSigningRequest,
) -> Result<String> {
    let signer = signers.iter().find(|it| it.signer_name == request.spec.signer_name);
    let at = &signer.context("the template has no such signer")?.signing_ca;
    let namespace = if at.namespace.is_empty() { hub.default_namespace() } else { &at.namespace };
    let issue = async {
        let data = Api::<Secret>::namespaced(hub.clone(), namespace).get(&at.name).await?.data;
        let field = |key: &str| {
            let bytes = data.as_ref().and_then(|it| it.get(key));
            anyhow::Ok(str::from_utf8(&bytes.with_context(|| format!("it has no {key}"))?.0)?)
        };
        csr::Signer::new(field("tls.crt")?, field("tls.key")?, LIFETIME)?.sign(&request)
    };
    issue.await.with_context(|| format!("with the Secret {namespace}/{}", at.name))
}

/// Binds the group of this cluster's agents, never a subject from the status, which the cluster can write.
async fn grant(
    hub: Client,
    permissions: Vec<HubPermission>,
    target: Target,
) -> Result<Permissions> {
    let (addon, cluster) = (target.addon_name(), target.cluster_name());
    let mut wanted = Vec::new();
    for permission in permissions {
        let (namespace, role) = match permission {
            HubPermission::CurrentCluster { current_cluster } => {
                let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": current_cluster.cluster_role_name});
                (cluster.to_owned(), serde_json::from_value::<RoleRef>(role)?)
            }
            HubPermission::SingleNamespace { single_namespace } => {
                (single_namespace.namespace, single_namespace.role_ref)
            }
            _ => continue,
        };
        let name =
            format!("kubework:addon:{addon}:{cluster}:{}:{}", role.kind.to_lowercase(), role.name);
        let binding = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": {"name": name, "labels": {LABEL: "", names::NAME_LABEL: addon, CLUSTER_NAME_LABEL: cluster}},
            "roleRef": role,
            "subjects": [{"kind": "Group", "name": target.subject("").groups.first()}],
        });
        Api::<RoleBinding>::namespaced(hub.clone(), &namespace)
            .patch(&name, &PatchParams::apply("work-controllers").force(), &Patch::Apply(binding))
            .await
            .with_context(|| {
                format!("cannot bind the {} {} in {namespace}", role.kind, role.name)
            })?;
        wanted.push((namespace, name));
    }
    revoke(&hub, addon, cluster, &wanted).await?;
    Ok(Permissions::Granted)
}

/// Deletes the RoleBindings of an add-on on a cluster, but for those `kept`.
pub(crate) async fn revoke(
    hub: &Client,
    addon: &str,
    cluster: &str,
    kept: &[(String, String)],
) -> Result<()> {
    let own = format!("{LABEL},{}={addon},{CLUSTER_NAME_LABEL}={cluster}", names::NAME_LABEL);
    let all = Api::<RoleBinding>::all(hub.clone());
    let listed = all.list_metadata(&ListParams::default().labels(&own)).await;
    for binding in listed.context("cannot list its RoleBindings")? {
        let at = (binding.namespace().unwrap_or_default(), binding.name_any());
        if !kept.contains(&at) {
            let api = Api::<RoleBinding>::namespaced(hub.clone(), &at.0);
            api.delete(&at.1, &DeleteParams::default())
                .await
                .context("cannot delete a RoleBinding")?;
        }
    }
    Ok(())
}
