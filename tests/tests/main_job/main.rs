//! The main job, through the real kubectl, the plugin, the webhook and the agent.
#![cfg(test)]

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kubework_tests::{
    ControlPlane, DEADLINE, Options, Process, Sandbox, eventually_within, object, repository, work,
};
use serde_json::json;

#[tokio::test]
async fn a_work_is_created_edited_pruned_reported_on_and_deleted() -> Result<()> {
    let plane = ControlPlane::start(Options::default()).await?;
    let (hub, spoke, _webhook) = (&plane.hub, &plane.spoke, plane.webhook().start().await?);
    let identity = plane.sandbox.path().join("agent.kubeconfig");
    hub.kubectl(["work", "cluster", "add", "edge", "--output-file"])
        .arg(&identity)
        .succeeds()
        .await?;
    let _agent = plane.agent("edge").hub_kubeconfig(identity).start().await?;
    let kubectl_work =
        |line: &str| hub.kubectl(["work"]).args(line.split(' ')).args(["--cluster", "edge"]);

    let settings = |greeting: &str| {
        let mut settings = object("v1", "ConfigMap", "default", "settings");
        settings["data"] = json!({"greeting": greeting});
        settings
    };
    let (extra, mut web) = (
        object("v1", "Secret", "default", "extra"),
        object("apps/v1", "Deployment", "default", "web"),
    );
    let pod = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "nginx"}]}});
    web["spec"] = json!({"selector": {"matchLabels": {"app": "web"}}, "template": pod});

    let create = kubectl_work("create shop -f - --feedback deploy/web --wait");
    let created = create.stdin(format!("{}{extra}{web}", settings("hello"))).succeeds().await?;
    assert_eq!(created, "edge/shop created\nedge/shop available\n");
    assert_eq!(spoke.get(&settings("")).await?["data"]["greeting"], "hello");
    assert!(spoke.exists(&extra).await? && !hub.exists(&extra).await?);

    kubectl_work("apply shop -f - --wait")
        .stdin(format!("{}{web}", settings("hej")))
        .succeeds()
        .await?;
    assert_eq!(spoke.get(&settings("")).await?["data"]["greeting"], "hej");
    spoke.wait_gone(&extra).await?;

    spoke.patch_status(&web, json!({"replicas": 1, "readyReplicas": 1})).await?;
    kubectl_work("wait shop --for=feedback=deploy/web:ReadyReplicas=1").succeeds().await?;
    assert!(kubectl_work("describe shop").succeeds().await?.contains("ReadyReplicas"));
    assert!(kubectl_work("get").succeeds().await?.lines().nth(1).unwrap().starts_with("shop "));

    let empty = work("edge", "shop", []).to_string();
    let refusal = hub.kubectl(["apply", "-f", "-"]).stdin(empty).fails().await?;
    assert!(
        refusal.contains("denied the request") && refusal.contains("no manifests"),
        "{refusal}"
    );

    kubectl_work("delete shop").succeeds().await?;
    assert!(!spoke.exists(&web).await? && !spoke.exists(&settings("")).await?);
    assert!(
        spoke
            .list("work.open-cluster-management.io/v1", "AppliedManifestWork", "")
            .await?
            .is_empty()
    );
    Ok(())
}

/// A demo may have programs to build and install, and then waits for many things in turn.
const WHOLE_DEMO: Duration = DEADLINE.saturating_mul(5);

/// Runs the demo with the developer's own environment, from which it finds cargo and its cache.
fn demo(sandbox: &Sandbox, args: &[&str]) -> Result<Process> {
    let mut command = sandbox.command(kubework_tests::example("demo")?);
    command.args(args).envs(std::env::vars_os()).env("TMPDIR", sandbox.folder("temporary files")?);
    Process::spawn(sandbox, "the demo", command)
}

#[tokio::test]
async fn the_demo_shows_every_step_and_exits() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let demo = demo(&sandbox, &[])?;
    let ended = eventually_within(WHOLE_DEMO, "the demo to end", || async {
        demo.exit_status()?.context("it runs")
    });
    assert!(ended.await?.success());
    let mut rest = demo.log();
    for shown in [
        "no pod runs here",
        "edge-1/shop available",
        "[orphan-rule-misspelt]",
        "Replicas",
        "web    2",
        "edge-1/shop orphaned",
        "service/web",
    ] {
        rest = rest.split_once(shown).unwrap_or_else(|| panic!("no {shown:?}")).1.to_owned();
    }
    Ok(())
}

#[tokio::test]
async fn the_kept_demo_can_be_used_as_it_says_and_cleans_up_when_stopped() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let demo = demo(&sandbox, &["--keep"])?;
    let told = || async {
        ensure!(demo.log().contains("Ctrl-C stops it") || demo.exit_status()?.is_some());
        Ok(())
    };
    eventually_within(WHOLE_DEMO, "the instructions", told).await?;
    let log = demo.log();
    let (script, logs) =
        log.split_once("In another terminal:").unwrap().1.split_once("Logs: ").unwrap();
    let mut shell = sandbox.command("sh");
    let followed = shell.args(["-ec", script]).current_dir(repository()).output()?;
    assert!(
        followed.status.success()
            && String::from_utf8(followed.stdout.clone())?.contains("service/web"),
        "{followed:?}"
    );

    let agent_log = Path::new(logs.split_once(" (agent)").unwrap().0);
    assert!(!fs::read(agent_log)?.is_empty());
    assert!(demo.stop().await?.success());
    assert!(!agent_log.exists());
    Ok(())
}
