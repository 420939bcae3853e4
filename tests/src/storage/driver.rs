//! Provisioning, expanding, snapshotting and reclaiming.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use kubework_rules::quantity;
use serde_json::{Value, json};

use super::{Activity, SNAPSHOTS, Storage, text};
use crate::{Tool, object};

pub(super) const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

fn bytes(size: &Value) -> u64 {
    (quantity::parse(text(size)).unwrap_or_default() / 1_000_000_000) as u64
}

impl Storage<'_> {
    /// As the external provisioner does, it waits for the binder to ask, and binds the volume in advance.
    pub(super) async fn provision(&self, claim: &Value) -> Result<()> {
        let (metadata, spec) = (&claim["metadata"], &claim["spec"]);
        let name = format!("pvc-{}", text(&metadata["uid"]));
        let mut volume = object("v1", "PersistentVolume", "", &name);
        if metadata["annotations"]["volume.kubernetes.io/storage-provisioner"] != *self.driver
            || spec["volumeName"].is_string()
            || self.folder.join(&name).exists()
        {
            return Ok(());
        }
        let class =
            object("storage.k8s.io/v1", "StorageClass", "", text(&spec["storageClassName"]));
        let (class, namespace) = (self.cluster.get(&class).await?, text(&metadata["namespace"]));
        let source = text(&spec["dataSourceRef"]["name"]);
        let from = match text(&spec["dataSourceRef"]["kind"]) {
            "" => None,
            "PersistentVolumeClaim" => Some(
                self.path_of(
                    &self
                        .cluster
                        .get(&object("v1", "PersistentVolumeClaim", namespace, source))
                        .await?,
                ),
            ),
            "VolumeSnapshot" => {
                let snapshot = self
                    .cluster
                    .get(&object(SNAPSHOTS, "VolumeSnapshot", namespace, source))
                    .await?;
                Some(self.folder.with_file_name(text(&snapshot["metadata"]["uid"])))
            }
            _ if class["parameters"]["eager"].is_string() => None,
            _ => return Ok(()),
        };
        let claim_ref = json!({"apiVersion": "v1", "kind": claim["kind"], "namespace": namespace, "name": metadata["name"], "uid": metadata["uid"]});
        if !self.does(Activity::Provisioning) {
            let mut event = object("v1", "Event", namespace, &name);
            let fields = json!({"involvedObject": claim_ref, "type": "Warning", "reason": "ProvisioningFailed", "message": "the driver is late"});
            json_patch::merge(&mut event, &fields);
            return self.cluster.apply(&event).await.map(drop);
        }
        let (path, size) = (self.folder.join(&name), &spec["resources"]["requests"]["storage"]);
        match from {
            Some(from) => self.copy(&from, &path).await?,
            None if spec["volumeMode"] == "Block" => {
                fs::File::create(&path)?.set_len(bytes(size))?
            }
            None => fs::create_dir(&path)?,
        }
        volume["metadata"]["annotations"] = json!({PROVISIONED_BY: self.driver});
        volume["spec"] = json!({
            "capacity": {"storage": size}, "hostPath": {"path": path}, "claimRef": claim_ref,
            "accessModes": spec["accessModes"], "volumeMode": spec["volumeMode"],
            "storageClassName": spec["storageClassName"], "persistentVolumeReclaimPolicy": class["reclaimPolicy"],
        });
        self.cluster.create(&volume).await.map(drop)
    }

    /// Grows the volume, and leaves its filesystem to the next pod.
    pub(super) async fn expand(&self, claim: &Value) -> Result<()> {
        let (status, wanted) =
            (&claim["status"], &claim["spec"]["resources"]["requests"]["storage"]);
        if self.does(Activity::Expanding)
            && status["phase"] == "Bound"
            && status["conditions"].is_null()
            && bytes(wanted) > bytes(&status["capacity"]["storage"])
        {
            let volume = object("v1", "PersistentVolume", "", text(&claim["spec"]["volumeName"]));
            self.cluster.patch(&volume, json!({"spec": {"capacity": {"storage": wanted}}})).await?;
            let pending =
                json!({"conditions": [{"type": "FileSystemResizePending", "status": "True"}]});
            self.cluster.patch_status(claim, pending).await?;
        }
        Ok(())
    }

    pub(super) async fn take(&self, snapshot: &Value) -> Result<()> {
        if !self.does(Activity::Snapshotting) || snapshot["status"]["readyToUse"] == true {
            return Ok(());
        }
        let [namespace, uid] = ["namespace", "uid"].map(|key| text(&snapshot["metadata"][key]));
        let source = snapshot["spec"]["source"]["persistentVolumeClaimName"]
            .as_str()
            .context("no source")?;
        let claim =
            self.cluster.get(&object("v1", "PersistentVolumeClaim", namespace, source)).await?;
        self.copy(&self.path_of(&claim), &self.folder.with_file_name(uid)).await?;
        let mut content = object(SNAPSHOTS, "VolumeSnapshotContent", "", uid);
        content["spec"] =
            json!({"driver": self.driver, "sourceVolumeMode": claim["spec"]["volumeMode"]});
        self.cluster.apply(&content).await?;
        let size = &claim["status"]["capacity"]["storage"];
        let status =
            json!({"readyToUse": true, "restoreSize": size, "boundVolumeSnapshotContentName": uid});
        self.cluster.patch(snapshot, json!({"status": status})).await.map(drop)
    }

    pub(super) async fn reclaim(&self) -> Result<()> {
        for volume in self.volumes().await? {
            if volume["status"]["phase"] == "Released"
                && volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
            {
                self.cluster.delete(&volume).await?;
            }
        }
        Ok(())
    }

    async fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        Tool::new(&self.cluster.sandbox, Ok("cp"))
            .arg("-aT")
            .args([from, to])
            .succeeds()
            .await
            .map(drop)
    }
}
