//! A real application as an add-on.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kubework_tests::{Tool, condition, eventually_within, object};

use crate::fleet::*;

const PATIENCE: Duration = Duration::from_secs(400);

#[tokio::test]
#[ignore = "needs real applications' manifests in the folder that KUBEWORK_APPS names"]
async fn kube_prometheus_is_installed_upgraded_and_removed_as_an_add_on() -> Result<()> {
    let folder =
        PathBuf::from(std::env::var_os("KUBEWORK_APPS").context("KUBEWORK_APPS is not set")?);
    let fleet = Box::pin(Fleet::start()).await?;
    let (hub, spoke, member) = (&fleet.hub, &fleet.spoke, fleet.join().await?);
    spoke.start_controller_manager().await?;
    let (cluster, addon) = (&member.name, installation(&member.name, "monitoring"));
    let (prometheus, mut uid) =
        (object("monitoring.coreos.com/v1", "Prometheus", "monitoring", "k8s"), None);
    for version in ["0.17.0", "0.18.0"] {
        let archive = folder.join(format!("kube-prometheus-{version}.yaml.gz"));
        let manifests =
            Tool::new(&fleet.sandbox, Ok("gzip")).arg("-dc").arg(archive).succeeds().await?;
        fleet
            .plugin("addon create monitoring --verbatim - --overwrite")
            .stdin(manifests)
            .succeeds()
            .await?;
        fleet.plugin(&format!("addon enable monitoring --cluster {cluster}")).succeeds().await?;
        eventually_within(PATIENCE, version, || async {
            let applied = condition(&hub.get(&addon).await?, "ManifestApplied").clone();
            ensure!(applied["status"] == "True", "{applied}");
            Ok(())
        })
        .await?;
        assert_eq!(
            fleet.plugin(&format!("addon diff monitoring --cluster {cluster}")).succeeds().await?,
            ""
        );
        let live = spoke.get(&prometheus).await?["metadata"]["uid"].clone();
        assert_eq!(*uid.get_or_insert_with(|| live.clone()), live);
    }
    fleet
        .plugin(&format!("addon disable monitoring --cluster {cluster} --wait --timeout 6m"))
        .succeeds()
        .await?;
    let crd = object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "",
        "prometheuses.monitoring.coreos.com",
    );
    spoke.wait_gone(&crd).await?;
    spoke.wait_gone(&object("v1", "Namespace", "", "monitoring")).await
}
