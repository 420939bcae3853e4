//! The clean-up of complete works.

use std::time::Duration;

use anyhow::ensure;
use jiff::{SignedDuration, Timestamp};
use kubework_api::names::REPLICA_SET_LABEL;
use kubework_tests::consistently;

use super::*;

const GATE: &str = "--feature-gates=CleanUpCompletedManifestWork=true";

impl Hub {
    /// Stores a work that completed a minute ago.
    async fn complete_work(&self, name: &str, ttl: i64, labels: Value) -> Result<Value> {
        let mut work = self.work(json!({"deleteOption": {"ttlSecondsAfterFinished": ttl}}));
        work["metadata"]["name"] = name.into();
        work["metadata"]["labels"] = labels;
        self.plane.hub.create(&work).await?;
        let since = Timestamp::now().checked_sub(SignedDuration::from_mins(1))?;
        let complete = json!({
            "type": "Complete", "status": "True", "reason": "ConditionRulesAggregated",
            "message": "", "observedGeneration": 1, "lastTransitionTime": format!("{since:.0}"),
        });
        self.plane.hub.patch_status(&work, json!({"conditions": [complete]})).await
    }
}

/// One test, since a clean-up sees the works of every namespace.
#[tokio::test]
async fn the_leader_deletes_complete_works_when_their_ttl_ends() -> Result<()> {
    let hub = Hub::unregistered(&[]).await?;
    let api = &hub.plane.hub;
    let overdue = hub.complete_work("overdue", 0, json!({})).await?;
    let patient = hub.complete_work("patient", 3600, json!({})).await?;
    let of_a_set = hub.complete_work("of-a-set", 0, json!({REPLICA_SET_LABEL: "a.b"})).await?;
    let replica = || hub.plane.webhook().args([GATE, "--namespace", &hub.cluster]);

    // It may delete works but cannot take the Lease. It is ready regardless, and leaves them
    // alone, as does the process without the gate.
    let on_works = json!([{"apiGroups": ["work.open-cluster-management.io"],
                           "resources": ["manifestworks"], "verbs": ["list", "watch", "delete"]}]);
    api.grant("follower", "", on_works).await?;
    let follower = replica().kubeconfig(api.user_kubeconfig("follower", &[])?).spawn()?;
    follower.wait_ready().await?;
    consistently(Duration::from_secs(2), "the work to stay", || async {
        ensure!(api.exists(&overdue).await?, "it was deleted");
        Ok(())
    })
    .await?;

    let _leader = replica().spawn()?;
    api.wait_gone(&overdue).await?;
    let soon = hub.complete_work("soon", 62, json!({})).await?;
    api.wait_gone(&soon).await?;
    let completed: Timestamp =
        serde_json::from_value(soon["status"]["conditions"][0]["lastTransitionTime"].clone())?;
    assert!(completed.duration_until(Timestamp::now()) >= SignedDuration::from_secs(62));
    assert!(api.exists(&patient).await? && api.exists(&of_a_set).await?);
    Ok(())
}
