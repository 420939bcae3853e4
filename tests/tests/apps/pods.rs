//! A stand-in for the nodes: every pod runs, and a Job's succeeds.

use std::time::Duration;

use anyhow::Result;
use kubework_tests::Cluster;
use serde_json::json;

const PERIOD: Duration = Duration::from_millis(250);

/// Runs `task`, and the pods meanwhile.
pub async fn running<T>(spoke: &Cluster, task: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        outcome = task => outcome,
        never = run(spoke) => never,
    }
}

async fn run<T>(spoke: &Cluster) -> Result<T> {
    loop {
        for pod in spoke
            .list("v1", "Pod", "")
            .await?
            .iter()
            .filter(|it| it["status"]["phase"] == "Pending")
        {
            let status = match pod["metadata"]["ownerReferences"][0]["kind"] == "Job" {
                true => json!({"phase": "Succeeded"}),
                false => {
                    json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}]})
                }
            };
            // It may have gone since the list.
            let _ = spoke.patch_status(pod, status).await;
        }
        tokio::time::sleep(PERIOD).await;
    }
}
