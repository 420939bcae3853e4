//! What the hub holds for a managed cluster: a namespace, and an identity for its agent.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use kube::api::{DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::{Api, Resource};
use kubework_api::cluster::{LEASE, ManagedCluster};
use kubework_rules::admission::CLUSTER_ACCOUNT;
use serde_json::{Value, json};

use crate::hub::{FIELD_MANAGER, Hub, HubError, Optional, Work};

/// On a namespace or ManagedCluster that `cluster add` has seen: [`CREATED`] or [`ADOPTED`].
pub const ORIGIN_LABEL: &str = "kubework.dev/cluster-origin";
/// `cluster add` made it, so `cluster remove` deletes it.
pub const CREATED: &str = "created";
/// It was there before, and stays.
pub const ADOPTED: &str = "adopted";
/// An API server's ten seconds, and some for it to learn that the account has gone.
const TOKEN_CACHE: Duration = Duration::from_secs(12);

/// Lets the agent read its cluster's works, keep their status and finalizer, and renew its token. Admission refuses
/// this account any other change, which RBAC cannot express.
pub async fn grant(hub: &Hub, cluster: &str) -> Result<()> {
    let groups = [Work::group(&())];
    let rules = json!([
        {"apiGroups": groups, "resources": ["manifestworks"], "verbs": ["get", "list", "watch", "patch"]},
        {"apiGroups": groups, "resources": ["manifestworks/status"], "verbs": ["patch", "update"]},
        {"apiGroups": [""], "resources": ["serviceaccounts/token"], "resourceNames": [CLUSTER_ACCOUNT], "verbs": ["create"]},
    ]);
    let binding = json!({
        "roleRef": {"apiGroup": Role::group(&()), "kind": "Role", "name": CLUSTER_ACCOUNT},
        "subjects": [{"kind": "ServiceAccount", "namespace": cluster, "name": CLUSTER_ACCOUNT}],
    });
    apply::<ServiceAccount>(hub, cluster, json!({"automountServiceAccountToken": false})).await?;
    apply::<Role>(hub, cluster, json!({"rules": rules})).await?;
    apply::<RoleBinding>(hub, cluster, binding).await
}

/// Lets the agent renew its cluster's Lease, and write its ManagedCluster's status. Without the right to grant that,
/// it says `false`.
pub async fn grant_heartbeat(hub: &Hub, cluster: &str) -> Result<bool> {
    let groups = [ManagedCluster::group(&())];
    let lease = json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "resourceNames": [LEASE], "verbs": ["patch"]}]);
    let record = json!([
        {"apiGroups": groups, "resources": ["managedclusters"], "resourceNames": [cluster], "verbs": ["get"]},
        {"apiGroups": groups, "resources": ["managedclusters/status"], "resourceNames": [cluster], "verbs": ["update"]},
    ]);
    let (version, subjects) = (
        Role::api_version(&()),
        json!([{"kind": "ServiceAccount", "namespace": cluster, "name": CLUSTER_ACCOUNT}]),
    );
    for ((kind, namespace, name), rules) in
        heartbeat_roles(cluster).into_iter().zip([lease, record])
    {
        let role = json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "rules": rules});
        let role_ref = json!({"apiGroup": Role::group(&()), "kind": kind, "name": name});
        let binding = json!({"apiVersion": version, "kind": format!("{kind}Binding"), "metadata": {"name": name}, "roleRef": role_ref, "subjects": subjects});
        for object in [role, binding] {
            match hub.apply(namespace, &object).await {
                Err(HubError::Forbidden(_)) => return Ok(false),
                Err(HubError::Other(why)) if why.contains("not currently held") => {
                    return Ok(false);
                }
                outcome => outcome?,
            };
        }
    }
    Ok(true)
}

/// The kind, namespace and name of each. Their bindings are named alike.
fn heartbeat_roles(cluster: &str) -> [(&'static str, Option<&str>, String); 2] {
    [
        ("Role", Some(cluster), "kubework-heartbeat".to_owned()),
        ("ClusterRole", None, format!("kubework:heartbeat:{cluster}")),
    ]
}

/// Deletes the identity, and returns once all its tokens are void. The binding goes first, since the API
/// server trusts a token that it has just seen for some seconds more. If a new binding came in that time, such a
/// token could ask for one of the new account.
pub async fn revoke(hub: &Hub, cluster: &str) -> Result<()> {
    let apis = [
        api::<RoleBinding>(hub, cluster),
        api::<ServiceAccount>(hub, cluster),
        api::<Role>(hub, cluster),
    ];
    let mut existed = false;
    for api in apis {
        existed |= hub
            .call(api.delete(CLUSTER_ACCOUNT, &DeleteParams::default()))
            .await
            .optional()?
            .is_some();
    }
    for (role, namespace, name) in heartbeat_roles(cluster) {
        for kind in [&format!("{role}Binding"), role] {
            let api = hub.dynamic(&GroupVersionKind::gvk(&Role::group(&()), "v1", kind), namespace);
            // Whoever could not grant it has nothing to take back, and it is void without the account.
            match hub.call(api.delete(&name, &DeleteParams::default())).await.optional() {
                Err(HubError::Forbidden(_)) => {}
                outcome => drop(outcome?),
            }
        }
    }
    if existed {
        tokio::time::sleep(TOKEN_CACHE).await;
    }
    Ok(())
}

async fn apply<K: Resource<DynamicType = ()>>(
    hub: &Hub,
    cluster: &str,
    mut object: Value,
) -> Result<()> {
    object["apiVersion"] = K::api_version(&()).into();
    object["kind"] = K::kind(&()).into();
    object["metadata"] = json!({"name": CLUSTER_ACCOUNT});
    let params = PatchParams::apply(FIELD_MANAGER).force();
    hub.call(api::<K>(hub, cluster).patch(CLUSTER_ACCOUNT, &params, &Patch::Apply(object))).await?;
    Ok(())
}

fn api<K: Resource<DynamicType = ()>>(hub: &Hub, cluster: &str) -> Api<DynamicObject> {
    hub.dynamic(
        &GroupVersionKind::gvk(&K::group(&()), &K::version(&()), &K::kind(&())),
        Some(cluster),
    )
}

/// The hub's namespaces.
pub fn namespaces(hub: &Hub) -> Api<DynamicObject> {
    hub.dynamic(&GroupVersionKind::gvk("", "v1", "Namespace"), None)
}
