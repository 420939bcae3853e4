//! Storing add-ons in the version that their CRDs now name, so that they can be read with no webhook.

use anyhow::Result;
use kube::api::{DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams};
use kube::core::ApiResource;
use kube::{Api, Client, ResourceExt};
use kubework_manager::Manager;
use kubework_manager::controller::Backoff;
use serde_json::json;

const GROUP: &str = "addon.open-cluster-management.io";
const BACKOFF: Backoff =
    Backoff::new(std::time::Duration::from_secs(1), std::time::Duration::from_secs(300));

pub(super) fn attach(hub: Client, manager: &mut Manager) {
    manager.controller("storage versions", |stop| async move {
        let migration = async {
            for failures in 0.. {
                let Err(error) = migrate(&hub).await else { break };
                tracing::warn!(
                    error = format!("{error:#}"),
                    "cannot rewrite the stored add-ons; trying again"
                );
                tokio::time::sleep(BACKOFF.after(failures)).await;
            }
        };
        stop.run_until_cancelled(migration).await;
        stop.cancelled().await;
        Ok(())
    });
}

async fn migrate(hub: &Client) -> Result<()> {
    let crds = Api::<DynamicObject>::all_with(
        hub.clone(),
        &ApiResource::from_gvk(&GroupVersionKind::gvk(
            "apiextensions.k8s.io",
            "v1",
            "CustomResourceDefinition",
        )),
    );
    for kind in ["ClusterManagementAddOn", "ManagedClusterAddOn"] {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v1beta1", kind));
        let name = format!("{}.{GROUP}", resource.plural);
        // The chart grants this only for CRDs of its own.
        let crd = match crds.get(&name).await {
            Err(kube::Error::Api(status)) if matches!(status.code, 403 | 404) => continue,
            crd => crd?,
        };
        let stores_newest = crd.data["spec"]["versions"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|it| it["name"] == "v1beta1" && it["storage"] == true);
        if !stores_newest || crd.data["status"]["storedVersions"] == json!(["v1beta1"]) {
            continue;
        }
        for object in Api::<DynamicObject>::all_with(hub.clone(), &resource)
            .list_metadata(&ListParams::default())
            .await?
        {
            let api = match object.namespace() {
                Some(namespace) => {
                    Api::<DynamicObject>::namespaced_with(hub.clone(), &namespace, &resource)
                }
                None => Api::all_with(hub.clone(), &resource),
            };
            // The server writes an object whose stored form differs, even if nothing in it does.
            match api
                .patch(&object.name_any(), &PatchParams::default(), &Patch::Merge(json!({})))
                .await
            {
                Err(kube::Error::Api(status)) if status.code == 404 => {}
                outcome => drop(outcome?),
            }
        }
        let done =
            json!({"metadata": {"uid": crd.uid()}, "status": {"storedVersions": ["v1beta1"]}});
        crds.patch_status(&name, &PatchParams::default(), &Patch::Merge(done)).await?;
        tracing::info!(crd = name, "its objects are now stored as v1beta1");
    }
    Ok(())
}
