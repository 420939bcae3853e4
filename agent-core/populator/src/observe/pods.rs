//! Who uses a claim, and how far a copier has come.

use anyhow::Result;
use k8s_openapi::api::core::v1::{Pod, Volume, VolumeDevice, VolumeMount};
use kube::api::{Api, LogParams, ObjectMeta};
use serde::Deserialize;

use super::Reader;
use super::tracker::Subject;
use crate::model::{Kind, MetaExt, Role, User};

/// A pod's volumes, without the rest of it.
#[derive(Deserialize)]
pub(super) struct Outline {
    metadata: ObjectMeta,
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: Option<String>,
    volumes: Vec<Volume>,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    ephemeral_containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    volume_mounts: Vec<VolumeMount>,
    volume_devices: Vec<VolumeDevice>,
}

impl Outline {
    /// The claims that it has as volumes, and whether it can write to each.
    pub(super) fn claims(&self) -> impl Iterator<Item = (String, bool)> {
        self.spec.volumes.iter().filter_map(
            |Volume { name, persistent_volume_claim, ephemeral, .. }| match (
                persistent_volume_claim,
                ephemeral,
            ) {
                (Some(it), _) => {
                    Some((it.claim_name.clone(), it.read_only != Some(true) && self.writes(name)))
                }
                (_, Some(_)) => {
                    Some((format!("{}-{name}", self.metadata.name()), self.writes(name)))
                }
                (None, None) => None,
            },
        )
    }

    fn writes(&self, volume: &str) -> bool {
        let Spec { containers, init_containers, ephemeral_containers, .. } = &self.spec;
        [containers, init_containers, ephemeral_containers].into_iter().flatten().any(|it| {
            it.volume_mounts.iter().any(|it| it.name == volume && it.read_only != Some(true))
                || it.volume_devices.iter().any(|it| it.name == volume)
        })
    }

    fn as_user_of(&self, claim: &str) -> Option<User> {
        let can_write = self.claims().filter(|it| it.0 == claim).map(|it| it.1).max()?;
        Some(User {
            name: self.metadata.name().to_owned(),
            node: self.spec.node_name.clone(),
            can_write,
            is_running_copier: self.status.phase == "Running"
                && Role::of(Kind::Pod, &self.metadata) == Some(Role::Copier),
        })
    }
}

pub(super) async fn users(
    reader: &mut Reader<'_>,
    namespace: &str,
    claim: &str,
) -> Result<Vec<User>> {
    let subject = Subject::Mounting(namespace.to_owned(), claim.to_owned());
    let unfinished = ("fieldSelector", "status.phase!=Succeeded,status.phase!=Failed");
    reader
        .select(Kind::Pod, namespace, subject, unfinished, |pod: Outline| pod.as_user_of(claim))
        .await
}

/// From its log, which needs no token in the pod, and which no NetworkPolicy keeps from us.
pub(super) async fn progress(reader: &Reader<'_>, pod: &Pod) -> Option<Result<String, String>> {
    let api = Api::<Pod>::namespaced(reader.client.clone(), pod.metadata.namespace());
    let last_line =
        LogParams { tail_lines: Some(1), limit_bytes: Some(64), ..LogParams::default() };
    match api.logs(pod.metadata.name(), &last_line).await {
        Ok(line) => {
            let percent: f64 = line.trim_end().strip_suffix('%')?.parse().ok()?;
            (0.0..=100.0).contains(&percent).then(|| Ok(format!("{percent:.2}%")))
        }
        // Its container is between two runs, or it has just gone.
        Err(kube::Error::Api(status)) if status.code == 400 || is_about(&status, pod) => None,
        Err(kube::Error::Api(status)) => Some(Err(status.message)),
        Err(error) => Some(Err(error.to_string())),
    }
}

fn is_about(status: &kube::core::Status, pod: &Pod) -> bool {
    status.code == 404 && status.message.contains(pod.metadata.name())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_pod_writes_unless_its_volume_or_every_mount_is_read_only() {
        let can_write = |volume: &Value, list: &str, container: &Value| {
            let pod = json!({"metadata": {"name": "db"}, "spec": {"volumes": [volume], list: [container]}});
            serde_json::from_value::<Outline>(pod)
                .unwrap()
                .as_user_of("db-v")
                .map(|it| it.can_write)
        };
        let claim = |name, read_only| json!({"name": "v", "persistentVolumeClaim": {"claimName": name, "readOnly": read_only}});
        let mount = |read_only| json!({"volumeMounts": [{"name": "v", "mountPath": "/v", "readOnly": read_only}]});
        let device = json!({"volumeDevices": [{"name": "v", "devicePath": "/dev/v"}]});
        for list in ["containers", "initContainers", "ephemeralContainers"] {
            for (volume, container, expected) in [
                (claim("db-v", false), mount(false), Some(true)),
                (claim("db-v", false), device.clone(), Some(true)),
                (json!({"name": "v", "ephemeral": {}}), mount(false), Some(true)),
                (claim("db-v", false), mount(true), Some(false)),
                (claim("db-v", true), mount(false), Some(false)),
                (claim("db-v", true), device.clone(), Some(false)),
                (claim("other", false), mount(false), None),
            ] {
                assert_eq!(can_write(&volume, list, &container), expected, "{volume} {container}");
            }
        }
    }
}
