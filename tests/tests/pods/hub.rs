//! The hub chart's pods, behind their Service.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use kubework_tests::nodes::{Node, Nodes, from_manual};
use kubework_tests::{eventually, object, work};
use serde_json::json;

use crate::workloads::{plugin, serves};

const NAMESPACE: &str = "kubework-hub";

pub async fn no_admission_fails_during_an_upgrade_or_a_rotation(
    nodes: &Nodes,
    folder: &Path,
) -> Result<()> {
    let hub = &nodes.hub;
    let admissible = work("edge-1", "probe", [object("v1", "ConfigMap", "default", "probe")]);
    let admitting = async {
        loop {
            hub.dry_run(&admissible).await?;
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    };
    let changes = async {
        let values = "--set addons.enabled=true,certificates.selfManaged.overlap=5s";
        let upgrade = from_manual("installing", "hub upgrade work-hub")?.replacen(
            '\n',
            &format!(" {values}\n"),
            1,
        );
        nodes.shell(&upgrade)?.current_dir(folder).succeeds().await?;
        for deployment in ["work-webhook", "work-controllers"] {
            hub.rolled_out(NAMESPACE, deployment).await?;
        }
        eventually("the old pods to have gone", async || {
            ensure!(hub.list("v1", "Pod", NAMESPACE).await?.len() == 4);
            Ok(())
        })
        .await?;

        let configuration = hub
            .list("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "")
            .await?
            .remove(0);
        let bundle = |it: &serde_json::Value| {
            it["webhooks"][0]["clientConfig"]["caBundle"].as_str().unwrap_or_default().to_owned()
        };
        let old = bundle(&configuration);
        nodes
            .shell(&from_manual("operating", "patch secret work-webhook-certificates")?)?
            .succeeds()
            .await?;
        let has_only_the_new =
            |it: &serde_json::Value| bundle(it) != old && bundle(it).len() < old.len() * 3 / 2;
        hub.wait_for(&configuration, "the new authority alone", has_only_the_new).await.map(drop)
    };
    tokio::select! { outcome = changes => outcome, failure = admitting => failure }
}

pub async fn uninstalling_harms_nothing(nodes: &Nodes, folder: &Path) -> Result<()> {
    let hub = &nodes.hub;
    let mut addon = object(
        "addon.open-cluster-management.io/v1alpha1",
        "ManagedClusterAddOn",
        "edge-1",
        "left",
    );
    addon["spec"] = json!({});
    hub.create(&addon).await?;
    plugin(nodes, "wait shop --for=ready").succeeds().await?;
    nodes
        .shell(&from_manual("installing", "uninstall work-agent")?)?
        .current_dir(folder)
        .succeeds()
        .await?;
    eventually("the pods to have gone", async || {
        ensure!(hub.list("v1", "Pod", NAMESPACE).await?.is_empty());
        Ok(())
    })
    .await?;

    // With its caches empty, the API server must still list what the garbage collector asks for.
    hub.reboot().await?;
    eventually("add-ons to be listed", || {
        hub.list("addon.open-cluster-management.io/v1beta1", "ManagedClusterAddOn", "edge-1")
    })
    .await?;
    assert!(hub.exists(&crate::workloads::work("shop")).await?);
    serves(&nodes.spoke, "four").await
}

/// Installs both sides again, by what the charts' notes and `cluster add` print.
pub async fn the_printed_commands_work(nodes: &Nodes, folder: &Path) -> Result<()> {
    let printed = |text: &str, tool: &str| {
        Vec::from_iter(
            text.lines().filter(|line| line.starts_with(&format!("  {tool} "))).map(str::to_owned),
        )
    };
    let on = |first: &Node, script: &str| {
        let contexts = std::env::join_paths([first.kubeconfig(), nodes.hub.kubeconfig()])?;
        anyhow::Ok(
            nodes
                .shell(&script.replace("HUB", "hub").replace("NAME", "edge-1"))?
                .kubeconfig(contexts)
                .current_dir(folder),
        )
    };
    let install = r#"helm install work-hub charts/work-hub --namespace kubework-hub --set image.repository="$IMAGE""#;
    let notes = on(&nodes.hub, install)?.succeeds().await?;
    let added = on(&nodes.hub, &printed(&notes, "kubectl").join("\n"))?
        .run()
        .await
        .with_context(|| nodes.hub.logs())?;
    let [helm] = &printed(&added.stderr, "helm")[..] else { panic!("{added}") };

    // Without the kubeconfig, the agent's notes say how to give it.
    let notes = on(&nodes.spoke, helm.split(" --set-file").next().unwrap())?.succeeds().await?;
    let mut commands = printed(&notes, "kubectl");
    commands.rotate_left(1);
    on(&nodes.spoke, &commands.join("\n"))?.succeeds().await?;
    plugin(nodes, "delete shop").succeeds().await?;
    nodes.spoke.wait_gone(&object("apps/v1", "Deployment", "default", "web")).await
}
