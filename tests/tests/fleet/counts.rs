//! The requests that a set costs its hub.

use anyhow::{Result, ensure};
use kubework_tests::fleet::{self, WORKS};
use kubework_tests::{ControlPlane, Options, eventually};
use serde_json::json;

use crate::scene::{settings, version_of};

const CLUSTERS: usize = 5;
const CONTROLLER: &str = "controller";

#[tokio::test]
async fn a_revision_takes_one_write_for_each_cluster_and_no_list() -> Result<()> {
    let plane = ControlPlane::start(Options::default()).await?;
    let hub = &plane.hub;
    hub.install_fleet_crds().await?;
    for number in 0..CLUSTERS {
        hub.register(&format!("c{number}"), json!({"env": "prod", "ring": number.to_string()}))
            .await?;
    }
    hub.create(&fleet::binding("default", "global")).await?;
    hub.create(&fleet::placement("default", "shop", json!({"env": "prod"}))).await?;
    let _controller = plane
        .webhook()
        .kubeconfig(hub.audited_kubeconfig(CONTROLLER)?)
        .args(fleet::FLAGS)
        .args(["--disable-leader-election"])
        .spawn()?;
    let roll_out = async |version| {
        let at_once = json!({"type": "All"});
        hub.apply(&fleet::replica_set("default", "shop", [settings(version)], at_once)).await?;
        eventually("every work to have it", async || {
            let works = hub.list(WORKS, "ManifestWork", "").await?;
            let versions = Vec::from_iter(works.iter().map(version_of));
            ensure!(versions == [Some(version); CLUSTERS], "{versions:?}");
            Ok(())
        })
        .await
    };
    roll_out(1).await?;
    let mark = hub.audit_mark()?;
    roll_out(2).await?;
    eventually("the audit log to have the writes", async || {
        let requests = hub.requests_since(CONTROLLER, mark)?;
        let count = |verb: &str, resource: &str| {
            requests.iter().filter(|it| it.verb == verb && it.resource == resource).count()
        };
        // The Placement has a page for its canary, and one for the rest.
        let counts = [
            count("patch", "manifestworks"),
            count("get", "placementdecisions"),
            count("list", "placementdecisions"),
        ];
        ensure!(counts == [CLUSTERS, 2, 0], "{counts:?}");
        Ok(())
    })
    .await
}
