//! The temporary objects, as they are created.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use k8s_openapi::api::storage::v1::StorageClass;
use kubework_api::volume_clone::{SNAPSHOT_GROUP, SourceReference};
use serde_json::{Value, json};

use super::Job;
use crate::model::{
    ClaimExt, MetaExt, Role, Size, Snapshot, SnapshotClass, SnapshotContent, VolumeMode,
};
use crate::names;

/// What it takes to keep owners, modes, device files and file capabilities. Baseline Pod Security allows all.
const COPIER_CAPABILITIES: [&str; 6] =
    ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "MKNOD", "SETFCAP"];

impl Job<'_> {
    /// All that decides what the temporary objects hold. Any of it can be edited while they exist.
    pub(super) fn purpose(&self) -> String {
        let SourceReference { kind, name, .. } = &self.spec.source;
        let node = self.seen.target.selected_node().map(|node| format!(", on {node}"));
        let holes = if self.spec.preallocation == Some(true) { ", preallocated" } else { "" };
        format!("{} of {kind} {name}{}{holes}", self.strategy, node.unwrap_or_default())
    }

    fn object(&self, api_version: &str, kind: &str, role: Role, spec: Value) -> Value {
        let uid = self.seen.target.metadata.uid();
        let metadata = json!({
            "namespace": self.namespace,
            "name": role.name(uid),
            "labels": {names::OWNER: uid},
            "annotations": {names::PURPOSE: self.purpose()},
        });
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    }

    fn claim(&self, role: Role, mut spec: Value, from: Value, size: Option<Size<'_>>) -> Value {
        let size = size.or(self.seen.target.request()).map(|it| it.text);
        spec["resources"] = json!({"requests": {"storage": size}});
        (spec["dataSource"], spec["dataSourceRef"]) = (from, Value::Null);
        let mut claim = self.object("v1", "PersistentVolumeClaim", role, spec);
        claim["metadata"]["labels"]["velero.io/exclude-from-backup"] = "true".into();
        claim
    }

    /// A claim like the target, that starts with what `from` holds.
    pub(super) fn clone_claim(&self, from: Value, size: Option<Size<'_>>) -> Value {
        let mut claim = self.claim(Role::Clone, json!(self.seen.target.spec), from, size);
        if let Some(node) = self.seen.target.selected_node() {
            claim["metadata"]["annotations"][names::SELECTED_NODE] = node.into();
        }
        claim
    }

    pub(super) fn restored_claim(
        &self,
        snapshot: &Snapshot,
        content: &SnapshotContent,
        class: &StorageClass,
    ) -> Value {
        let spec = json!({
            "storageClassName": class.metadata.name,
            "accessModes": ["ReadWriteOnce"],
            "volumeMode": content.spec.source_volume_mode.unwrap_or(self.seen.target.mode()),
        });
        self.claim(Role::Restored, spec, Self::reference_to(snapshot), snapshot.restore_size())
    }

    pub(super) fn reference_to(snapshot: &Snapshot) -> Value {
        json!({"apiGroup": SNAPSHOT_GROUP, "kind": "VolumeSnapshot", "name": snapshot.metadata.name})
    }

    pub(super) fn snapshot_of_source(&self, class: &SnapshotClass) -> Value {
        let source = json!({"persistentVolumeClaimName": self.spec.source.name});
        let spec = json!({"volumeSnapshotClassName": class.metadata.name, "source": source});
        self.object(&format!("{SNAPSHOT_GROUP}/v1"), "VolumeSnapshot", Role::Snapshot, spec)
    }

    /// A pod that ends as soon as it has started.
    pub(super) fn prep_pod(
        &self,
        claim: &PersistentVolumeClaim,
        source: Option<&PersistentVolumeClaim>,
    ) -> Value {
        let user =
            json!({"runAsNonRoot": true, "runAsUser": 65532, "capabilities": {"drop": ["ALL"]}});
        let claims = source.map(|it| ("source", it)).into_iter().chain([("target", claim)]);
        self.pod(Role::Prep, &["--version"], user, &Vec::from_iter(claims))
    }

    pub(super) fn copier(
        &self,
        source: &PersistentVolumeClaim,
        clone: &PersistentVolumeClaim,
    ) -> Value {
        let mut args = vec!["copy", "/volumes/source", "/volumes/target"];
        args.extend(self.spec.preallocation.filter(|it| *it).map(|_| "--preallocate"));
        let user = json!({"runAsUser": 0, "runAsGroup": 0, "capabilities": {"drop": ["ALL"], "add": COPIER_CAPABILITIES}});
        self.pod(Role::Copier, &args, user, &[("source", source), ("target", clone)])
    }

    /// It has no `fsGroup`, for which the kubelet would change the owners of the source's files.
    fn pod(
        &self,
        role: Role,
        args: &[&str],
        mut security: Value,
        claims: &[(&str, &PersistentVolumeClaim)],
    ) -> Value {
        let (mut volumes, mut mounts, mut devices) = (Vec::new(), Vec::new(), Vec::new());
        for &(name, claim) in claims {
            let (path, read_only) = (format!("/volumes/{name}"), name == "source");
            volumes.push(json!({"name": name, "persistentVolumeClaim": {"claimName": claim.metadata.name, "readOnly": read_only}}));
            match claim.mode() {
                VolumeMode::Filesystem => {
                    mounts.push(json!({"name": name, "mountPath": path, "readOnly": read_only}))
                }
                VolumeMode::Block => devices.push(json!({"name": name, "devicePath": path})),
            }
        }
        (security["allowPrivilegeEscalation"], security["readOnlyRootFilesystem"]) =
            (false.into(), true.into());
        let container = json!({
            "name": "populator",
            "image": self.settings.image,
            "imagePullPolicy": self.settings.image_pull_policy,
            "command": ["/work-populator"],
            "args": args,
            "volumeMounts": mounts,
            "volumeDevices": devices,
            // A quota may demand all four. The memory is for pages that have yet to be written.
            "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"cpu": "2", "memory": "512Mi"}},
            "securityContext": security,
            "terminationMessagePolicy": "FallbackToLogsOnError",
        });
        let secrets = self.settings.image_pull_secrets.iter().map(|name| json!({"name": name}));
        let mut spec = json!({
            "containers": [container],
            "volumes": volumes,
            // One that restarted would hold the source while it failed.
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "imagePullSecrets": Vec::from_iter(secrets),
            "priorityClassName": self.spec.priority_class_name,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
        });
        // A volume that is attached to one node can be shared there.
        if let Some(node) = self.source_users().find_map(|user| user.node.as_deref()) {
            spec["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] =
                json!([{"weight": 100, "preference": only(node)}]);
        }
        // The scheduler chose that node for the claim's own pod, taints and all.
        if let Some(node) = self.seen.target.selected_node() {
            spec["tolerations"] = json!([{"operator": "Exists"}]);
            spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
                json!({"nodeSelectorTerms": [only(node)]});
        }
        let mut pod = self.object("v1", "Pod", role, spec);
        let is_temporary = |uid: &&str| {
            self.seen.temporary.claims.iter().any(|it| it.claim.metadata.uid() == *uid)
        };
        let temporary = claims.iter().map(|(_, claim)| claim.metadata.uid()).filter(is_temporary);
        let annotations = &mut pod["metadata"]["annotations"];
        annotations[names::MOUNTS] = Vec::from_iter(temporary).join(" ").into();
        // A sidecar would never end.
        (annotations["sidecar.istio.io/inject"], annotations["linkerd.io/inject"]) =
            ("false".into(), "disabled".into());
        pod
    }
}

fn only(node: &str) -> Value {
    json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]})
}
