//! What a cluster's identity may do on the hub, with admission at its most lenient.

use anyhow::Result;
use kube::api::{Api, Patch, PatchParams};
use kubework_api::ManifestWork;
use kubework_api::names::WORK_FINALIZER;
use kubework_tests::{client_for, object, work};
use serde_json::json;

use crate::install::{Member, installed};

#[tokio::test]
async fn a_cluster_reads_only_its_own_works_and_writes_only_status_and_its_finalizer() -> Result<()>
{
    let installed = installed().await?;
    let (hub, sandbox) = (&installed.plane.hub, &installed.plane.sandbox);
    let (own, other) = tokio::try_join!(Member::add(hub, sandbox), Member::add(hub, sandbox))?;
    let settings = |name| object("v1", "ConfigMap", "default", name);
    for member in [&own, &other] {
        hub.create(&work(&member.name, "app", [settings("a")])).await?;
    }
    let kubectl = |namespace: &str, line: &str| {
        hub.kubectl(line.split(' ')).args(["-n", namespace]).kubeconfig(&own.hub_kubeconfig)
    };
    let patch = |patch: serde_json::Value| {
        kubectl(&own.name, "patch manifestwork app --type=merge").arg(format!("--patch={patch}"))
    };

    patch(json!({"metadata": {"finalizers": [WORK_FINALIZER]}})).succeeds().await?;
    // kubectl would first read the status subresource, which the agent never does.
    let works = Api::<ManifestWork>::namespaced(client_for(&own.hub_kubeconfig).await?, &own.name);
    let status = Patch::Merge(json!({"status": {"conditions": []}}));
    works.patch_status("app", &PatchParams::default(), &status).await?;

    for (namespace, line) in [
        (&other.name, "get manifestwork app"),
        (&own.name, "get manifestworks --all-namespaces"),
        (&own.name, "delete manifestwork app"),
        (&own.name, "get secrets"),
    ] {
        let refusal = kubectl(namespace, line).fails().await?;
        assert!(refusal.contains("Forbidden"), "{line}: {refusal}");
    }
    for change in [
        json!({"spec": {"workload": {"manifests": [settings("b")]}}}),
        json!({"metadata": {"labels": {"a": "b"}}}),
        json!({"metadata": {"annotations": {"a": "b"}}}),
        json!({"metadata": {"finalizers": [WORK_FINALIZER, "example.com/forever"]}}),
    ] {
        let refusal = patch(change.clone()).fails().await?;
        assert!(refusal.contains("kubework.dev\" denied"), "{change}: {refusal}");
    }
    Ok(())
}
