//! Commands that follow works, while the hub restarts.

use anyhow::Result;
use kubework_tests::{ControlPlane, Options, object, work};
use serde_json::json;

#[tokio::test]
async fn a_watch_and_a_wait_outlast_a_restart_and_miss_nothing() -> Result<()> {
    let plane = ControlPlane::start(Options::default()).await?;
    let hub = &plane.hub;
    let [kept, dropped, added] = ["kept", "dropped", "added"]
        .map(|name| work("default", name, [object("v1", "ConfigMap", "default", name)]));
    hub.create(&kept).await?;
    hub.create(&dropped).await?;
    let reading = json!([{
        "apiGroups": ["work.open-cluster-management.io"], "resources": ["manifestworks"],
        "verbs": ["get", "list", "watch"],
    }]);
    hub.grant("reader", "default", reading).await?;
    let reader = hub.user_kubeconfig("reader", &[])?;
    let start = |line: &str| {
        hub.kubectl(["work"])
            .args(line.split(' '))
            .arg("--cluster=default")
            .kubeconfig(&reader)
            .spawn()
    };
    let (watch, wait) = (start("get --watch")?, start("wait dropped --for=delete --timeout=10m")?);
    watch.wait_for_log("kept").await?;
    wait.wait_for_log("dropped").await?;

    hub.stop()?;
    watch.wait_for_log("still trying").await?;
    wait.wait_for_log("still trying").await?;
    // The second restart makes the hub forget the changes, so that only a new list shows them.
    watch.signal("STOP")?;
    hub.restart().await?;
    hub.delete(&dropped).await?;
    hub.create(&added).await?;
    assert!(wait.wait().await?.success(), "{}", wait.log());
    hub.restart().await?;
    watch.signal("CONT")?;

    watch.wait_for_log("added").await?;
    let log = watch.log();
    let rows = log.lines().skip(1).filter(|line| !line.contains("still trying"));
    let rows = rows.map(|row| (row.split(' ').next().unwrap(), row.contains("Deleted")));
    assert_eq!(
        Vec::from_iter(rows),
        [("dropped", false), ("kept", false), ("dropped", true), ("added", false)],
        "{log}"
    );
    Ok(())
}
