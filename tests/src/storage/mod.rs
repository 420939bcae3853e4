//! Stand-ins for a CSI driver, the snapshot controller and the pods of a clone. Volumes are folders in
//! the sandbox, or files where they are devices.

mod driver;
mod pods;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{Cluster, object, unique};

/// The API version of snapshots.
pub const SNAPSHOTS: &str = "snapshot.storage.k8s.io/v1";
const POLL: Duration = Duration::from_millis(100);

/// What goes on unless a test holds it back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    /// Making volumes. While it is held back, their claims get a Warning.
    Provisioning,
    /// Taking snapshots.
    Snapshotting,
    /// Growing volumes.
    Expanding,
    /// Running the populator's pods, as processes.
    RunningPods,
}

/// One driver, for the claims of some namespaces.
pub struct Storage<'a> {
    cluster: &'a Cluster,
    /// Its name as a provisioner.
    pub driver: String,
    namespaces: Vec<String>,
    folder: PathBuf,
    held: Mutex<Vec<Activity>>,
}

impl<'a> Storage<'a> {
    /// A driver that does nothing until it [runs](Self::during).
    pub fn new(cluster: &'a Cluster, namespaces: &[&str]) -> Result<Self> {
        Ok(Self {
            cluster,
            driver: unique("folders") + ".example.com",
            namespaces: namespaces.iter().map(|it| it.to_string()).collect(),
            folder: cluster.sandbox.folder("volumes")?,
            held: Mutex::default(),
        })
    }

    /// Creates a class of this driver that can expand, with other fields laid over it, and gives its name.
    /// With the parameter `eager`, it makes an empty volume for a claim whose data source it does not know.
    pub async fn class(&self, fields: Value) -> Result<String> {
        let name = unique("class");
        let mut class = object("storage.k8s.io/v1", "StorageClass", "", &name);
        (class["provisioner"], class["allowVolumeExpansion"]) = (json!(self.driver), json!(true));
        json_patch::merge(&mut class, &fields);
        self.cluster.create(&class).await.map(|_| name)
    }

    /// Creates a VolumeSnapshotClass of this driver.
    pub async fn snapshot_class(&self) -> Result<Value> {
        let mut class = object(SNAPSHOTS, "VolumeSnapshotClass", "", &unique("class"));
        class["driver"] = json!(self.driver);
        self.cluster.create(&class).await
    }

    /// Holds these back from now on, and no others.
    pub fn hold(&self, activities: &[Activity]) {
        *self.held.lock() = activities.to_vec();
    }

    fn does(&self, activity: Activity) -> bool {
        !self.held.lock().contains(&activity)
    }

    /// Where a bound claim's data lies.
    pub fn path_of(&self, claim: &Value) -> PathBuf {
        self.folder.join(text(&claim["spec"]["volumeName"]))
    }

    /// Its volumes.
    pub async fn volumes(&self) -> Result<Vec<Value>> {
        let mut all = self.cluster.list("v1", "PersistentVolume", "").await?;
        all.retain(|it| it["metadata"]["annotations"][driver::PROVISIONED_BY] == *self.driver);
        Ok(all)
    }

    /// Runs for as long as `test` does.
    pub async fn during<T>(&self, test: impl Future<Output = Result<T>>) -> Result<T> {
        let mut last_error = None;
        let run = async {
            loop {
                // Objects change and go under its hands, so it tries again as a controller would.
                last_error = self.round().await.err().or(last_error.take());
                tokio::time::sleep(POLL).await;
            }
        };
        let outcome =
            tokio::select! { outcome = Box::pin(test) => outcome, never = Box::pin(run) => never };
        match (outcome, last_error) {
            (Err(error), Some(own)) => bail!("{error:#}\nthe driver's last error: {own:#}"),
            (outcome, _) => outcome,
        }
    }

    async fn round(&self) -> Result<()> {
        for namespace in &self.namespaces {
            for claim in self.cluster.list("v1", "PersistentVolumeClaim", namespace).await? {
                self.provision(&claim).await?;
                self.expand(&claim).await?;
            }
            // Their CRD may be missing.
            for snapshot in
                self.cluster.list(SNAPSHOTS, "VolumeSnapshot", namespace).await.unwrap_or_default()
            {
                self.take(&snapshot).await?;
            }
            if self.does(Activity::RunningPods) {
                for pod in self.cluster.list("v1", "Pod", namespace).await? {
                    self.run_pod(&pod).await?;
                }
            }
        }
        self.reclaim().await
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A claim for one node.
pub fn claim(namespace: &str, name: &str, class: &str, size: &str) -> Value {
    let mut claim = object("v1", "PersistentVolumeClaim", namespace, name);
    claim["spec"] = json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
    claim
}

/// A [`claim`] that is to be filled by a VolumeCloneSource.
pub fn target(namespace: &str, name: &str, class: &str, size: &str, clone_source: &str) -> Value {
    let mut claim = claim(namespace, name, class, size);
    claim["spec"]["dataSourceRef"] =
        json!({"apiGroup": "cdi.kubevirt.io", "kind": "VolumeCloneSource", "name": clone_source});
    claim
}

/// A VolumeCloneSource for a claim or a snapshot, with its name and namespace.
pub fn clone_source(source: &Value) -> Value {
    let [namespace, name] = ["namespace", "name"].map(|key| text(&source["metadata"][key]));
    let mut it = object("cdi.kubevirt.io/v1beta1", "VolumeCloneSource", namespace, name);
    it["spec"] = json!({"source": {"kind": source["kind"], "name": name}});
    it
}

/// A CRD that takes any fields.
pub fn minimal_crd(api_version: &str, kind: &str, plural: &str, scope: &str) -> Value {
    let (group, version) = api_version.split_once('/').unwrap_or_default();
    let mut crd = object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "",
        &format!("{plural}.{group}"),
    );
    crd["metadata"]["annotations"] =
        json!({"api-approved.kubernetes.io": "unapproved, a stand-in"});
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let versions = json!([{"name": version, "served": true, "storage": true, "schema": schema}]);
    crd["spec"] = json!({"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions});
    crd
}

/// Installs stand-ins for the CRDs of snapshots and of ReferenceGrants.
pub async fn install_crds(cluster: &Cluster) -> Result<()> {
    for (api_version, kind, plural, scope) in [
        (SNAPSHOTS, "VolumeSnapshot", "volumesnapshots", "Namespaced"),
        (SNAPSHOTS, "VolumeSnapshotClass", "volumesnapshotclasses", "Cluster"),
        (SNAPSHOTS, "VolumeSnapshotContent", "volumesnapshotcontents", "Cluster"),
        ("gateway.networking.k8s.io/v1beta1", "ReferenceGrant", "referencegrants", "Namespaced"),
    ] {
        cluster.install_crd(&minimal_crd(api_version, kind, plural, scope)).await?;
    }
    Ok(())
}
