//! What the scheduler and a kubelet do for one of the populator's pods.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Storage, text};
use crate::{Tool, binary, object};

const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

impl Storage<'_> {
    /// Runs it once, as soon as its claims are bound.
    pub(super) async fn run_pod(&self, pod: &Value) -> Result<()> {
        let container = &pod["spec"]["containers"][0];
        if container["command"] != json!(["/work-populator"])
            || pod["status"]["containerStatuses"].is_array()
        {
            return Ok(());
        }
        let mut args = Vec::from_iter(
            container["args"].as_array().into_iter().flatten().map(|it| text(it).to_owned()),
        );
        for volume in pod["spec"]["volumes"].as_array().into_iter().flatten() {
            let name = text(&volume["persistentVolumeClaim"]["claimName"]);
            let claim =
                object("v1", "PersistentVolumeClaim", text(&pod["metadata"]["namespace"]), name);
            let claim = self.cluster.get(&claim).await?;
            if claim["status"]["phase"] != "Bound" {
                if claim["metadata"]["annotations"][SELECTED_NODE].is_null() {
                    self.cluster
                        .patch(&claim, json!({"metadata": {"annotations": {SELECTED_NODE: "any"}}}))
                        .await?;
                }
                return Ok(());
            }
            if claim["status"]["conditions"].is_array() {
                let resized =
                    json!({"conditions": null, "capacity": claim["spec"]["resources"]["requests"]});
                self.cluster.patch_status(&claim, resized).await?;
            }
            for arg in
                args.iter_mut().filter(|it| **it == format!("/volumes/{}", text(&volume["name"])))
            {
                *arg = self.path_of(&claim).display().to_string();
            }
        }
        let outcome =
            Tool::new(&self.cluster.sandbox, binary("work-populator")).args(args).run().await?;
        let end = json!({"terminated": {"exitCode": outcome.code, "message": outcome.stdout + &outcome.stderr}});
        let status = json!({"name": container["name"], "image": "", "imageID": "", "ready": false, "restartCount": 0, "state": end});
        let phase = if outcome.code == 0 { "Succeeded" } else { "Failed" };
        self.cluster
            .patch_status(pod, json!({"phase": phase, "containerStatuses": [status]}))
            .await
            .map(drop)
    }
}
