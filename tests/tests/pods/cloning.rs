//! The populator as an add-on, and a copy on a real kubelet.

use std::path::Path;

use anyhow::{Result, ensure};
use kubework_tests::nodes::{Nodes, from_manual};
use kubework_tests::storage::{self, Activity, Storage};
use kubework_tests::{eventually, object, repository};
use serde_json::{Value, json};

use crate::workloads::plugin;

const WRITE: &str = "mkdir -p tables/empty; seq 100000 >tables/rows; ln tables/rows again; ln -s tables/rows link; mknod null c 1 3
    echo end | dd of=sparse bs=1M seek=500; chown -hR 70:71 tables link .; chmod 6750 tables/rows; chmod 700 .";
const DESCRIBE: &str = "find . | sort | xargs stat -c '%N %F %u:%g %a %h %Y'; stat -c '%s %b' sparse; md5sum sparse again";

/// Runs a script in a claim, and gives what it printed.
async fn run(nodes: &Nodes, name: &str, claim: &str, script: &str) -> Result<String> {
    let mut pod = object("v1", "Pod", "default", name);
    let mounts = json!([{"name": "data", "mountPath": "/data"}]);
    let container = json!({"name": "main", "image": nodes.docker.workload_image(), "command": ["sh", "-ec", script], "workingDir": "/data", "volumeMounts": mounts});
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]);
    pod["spec"] = json!({"restartPolicy": "Never", "containers": [container], "volumes": volumes});
    nodes.spoke.create(&pod).await?;
    nodes.spoke.wait_for(&pod, "its end", |it| it["status"]["phase"] == "Succeeded").await?;
    nodes.spoke.kubectl(["logs", name]).succeeds().await
}

pub async fn a_volume_that_a_pod_wrote_is_cloned(nodes: &Nodes, folder: &Path) -> Result<()> {
    let (spoke, storage) = (&nodes.spoke, Storage::new(&nodes.spoke, &["default"])?);
    // The node runs them.
    storage.hold(&[Activity::RunningPods]);
    std::os::unix::fs::symlink(repository().join("examples"), folder.join("examples"))?;
    let manual =
        |words| anyhow::Ok(nodes.shell(&from_manual("volumes", words)?)?.current_dir(folder));
    let test = async {
        // The cluster was added while add-ons were off.
        nodes.hub.kubectl(["work", "cluster", "add", "edge-1"]).succeeds().await?;
        nodes
            .hub
            .wait_exists(&object(
                "addon.open-cluster-management.io/v1beta1",
                "ClusterManagementAddOn",
                "",
                "work-populator",
            ))
            .await?;
        manual("addon enable work-populator")?.succeeds().await?;
        spoke.rolled_out("kubework-populator", "work-populator").await?;
        let default =
            json!({"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}});
        let class = storage
            .class(json!({"metadata": default, "volumeBindingMode": "WaitForFirstConsumer"}))
            .await?;
        spoke.create(&storage::claim("default", "golden", &class, "1Gi")).await?;
        let written =
            run(nodes, "writer", "golden", &format!("{{ {WRITE}; }} >/dev/null 2>&1; {DESCRIBE}"))
                .await?;

        manual("examples/clone")?.succeeds().await?;
        assert!(
            written.contains("regular file 70:71 6750 2") && written.contains("524288004 8\n"),
            "{written}"
        );
        assert_eq!(run(nodes, "reader", "test-data", DESCRIBE).await?, written);
        assert_eq!(run(nodes, "witness", "golden", DESCRIBE).await?, written);

        spoke.kubectl(["delete", "pods", "writer", "reader", "witness"]).succeeds().await?;
        plugin(nodes, "delete test-data").succeeds().await?;
        plugin(nodes, "addon disable work-populator").succeeds().await?;
        spoke.wait_gone(&object("v1", "Namespace", "", "kubework-populator")).await?;
        let crd: Value = json!(kubework_api::crd::volume_clone_source());
        assert!(spoke.exists(&crd).await?);
        eventually("only the source's volume to be left", async || {
            ensure!(storage.volumes().await?.len() == 1);
            Ok(())
        })
        .await
    };
    storage.during(test).await
}
