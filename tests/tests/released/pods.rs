//! An upgrade from the release's charts and programs, in real pods.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use kubework_tests::nodes::{Nodes, from_manual};
use kubework_tests::{object, repository};
use serde_json::json;

#[tokio::test]
#[ignore = "needs Docker and the release's tree, which `.ci/released pods` provides"]
async fn an_upgrade_restarts_no_workload() -> Result<()> {
    let release =
        PathBuf::from(env::var_os("KUBEWORK_RELEASED_TREE").context("set KUBEWORK_RELEASED_TREE")?);
    let nodes = Nodes::start().await?;
    let (hub, spoke, docker) = (&nodes.hub, &nodes.spoke, &nodes.docker);
    let (old, new) = (
        docker.build_product(Some(&release.join("programs")), "0.1.0").await?,
        docker.build_product(None, "next").await?,
    );
    for (node, image) in [(hub, &old), (hub, &new), (spoke, &old), (spoke, &new)] {
        node.load(docker, image).await?;
    }
    nodes.install(&release).await?;
    let (mut web, labels) =
        (object("apps/v1", "Deployment", "default", "web"), json!({"app": "web"}));
    let pod = json!({"containers": [{"name": "main", "image": docker.workload_image()}]});
    web["spec"] = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    let apply = |name, input: String| {
        hub.kubectl(["work", "apply", name, "-f", "-", "--cluster=edge-1", "--wait=ready"])
            .stdin(input)
            .succeeds()
    };
    apply("shop", web.to_string()).await?;
    let before = (spoke.get(&web).await?, spoke.list("v1", "Pod", "default").await?);

    let upgrade =
        from_manual("installing", "hub upgrade work-hub")?.replace('\n', " --set image.tag=next\n");
    nodes.shell(&upgrade)?.current_dir(nodes.workplace(repository())?).succeeds().await?;
    hub.rolled_out("kubework-hub", "work-webhook").await?;
    spoke.rolled_out("kubework-agent", "work-agent").await?;
    // Only today's agent notes the generation.
    let shop = object("work.open-cluster-management.io/v1", "ManifestWork", "edge-1", "shop");
    hub.wait_for(&shop, "today's agent", |it| it["status"]["observedGeneration"] == 1).await?;
    apply("later", object("v1", "ConfigMap", "default", "later").to_string()).await?;
    assert_eq!((spoke.get(&web).await?, spoke.list("v1", "Pod", "default").await?), before);
    Ok(())
}
