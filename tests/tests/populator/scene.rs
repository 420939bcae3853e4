//! A cluster with the populator, and what each test has to itself.

use std::fs;
use std::ops::Deref;

use anyhow::{Result, ensure};
use kubework_api::volume_clone::{ERROR, PHASE, WAITING};
use kubework_tests::kubelet::Pod;
use kubework_tests::programs::HELM_4;
use kubework_tests::storage::{self, SNAPSHOTS, Storage};
use kubework_tests::{Cluster, ControlPlane, InUse, Options, Shared, eventually, object, unique};
use serde_json::{Value, json};

pub const NAMESPACE: &str = "kubework-populator";
pub const DATA: &str = "golden data";

pub struct Installed {
    pub plane: ControlPlane,
    pub populator: Pod,
}

impl Installed {
    pub async fn start() -> Result<Self> {
        let plane =
            ControlPlane::start(Options { spoke_controllers: true, ..Options::default() }).await?;
        let mut namespace = object("v1", "Namespace", "", NAMESPACE);
        namespace["metadata"]["labels"] =
            json!({"pod-security.kubernetes.io/enforce": "restricted"});
        plane.spoke.create(&namespace).await?;
        let install =
            ["install", "work-populator", "charts/work-populator", "--namespace", NAMESPACE];
        plane.spoke.helm(&HELM_4, install).succeeds().await?;
        let populator = plane.spoke.run_pod(NAMESPACE, "work-populator").await?;
        Ok(Self { plane, populator })
    }
}

pub async fn installed() -> Result<InUse<'static, Installed>> {
    static INSTALLED: Shared<Installed> = Shared::new();
    let start = async {
        let installed = Installed::start().await?;
        storage::install_crds(&installed.plane.spoke).await?;
        Ok(installed)
    };
    INSTALLED.get(start).await
}

/// Two namespaces under baseline Pod Security, and a driver for them; also their [`Cluster`].
pub struct Scene<'a> {
    cluster: &'a Cluster,
    pub storage: Storage<'a>,
    pub here: String,
    pub there: String,
}

impl Deref for Scene<'_> {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.cluster
    }
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> &'a str {
    object["metadata"]["annotations"][key].as_str().unwrap_or_default()
}

pub fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][key] = value.into();
    object
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// A class's fields.
pub fn strategy(name: &str) -> Value {
    annotated(json!({}), "cdi.kubevirt.io/clone-strategy", name)
}

impl<'a> Scene<'a> {
    pub async fn new(cluster: &'a Cluster) -> Result<Self> {
        let (here, there) = (cluster.namespace("here").await?, cluster.namespace("there").await?);
        let scene =
            Self { cluster, storage: Storage::new(cluster, &[&here, &there])?, here, there };
        scene.enforce("baseline").await?;
        Ok(scene)
    }

    pub async fn enforce(&self, level: &str) -> Result<()> {
        for namespace in [&self.here, &self.there] {
            let labels =
                json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}});
            self.patch(&object("v1", "Namespace", "", namespace), labels).await?;
        }
        Ok(())
    }

    /// A bound claim of 1 MiB that holds [`DATA`], and its VolumeCloneSource.
    pub async fn source(&self, namespace: &str, class: &str) -> Result<Value> {
        let source =
            self.filled(&storage::claim(namespace, &unique("golden"), class, "1Mi")).await?;
        self.create(&storage::clone_source(&source)).await?;
        Ok(source)
    }

    pub async fn filled(&self, claim: &Value) -> Result<Value> {
        self.create(&annotated(claim.clone(), "volume.kubernetes.io/selected-node", "any")).await?;
        let claim = self.wait_for(claim, "a volume", |it| it["status"]["phase"] == "Bound").await?;
        fs::write(self.data_of(&claim), DATA)?;
        Ok(claim)
    }

    fn data_of(&self, claim: &Value) -> std::path::PathBuf {
        let path = self.storage.path_of(claim);
        if path.is_dir() { path.join("disk.img") } else { path }
    }

    /// A snapshot of a claim, and its VolumeCloneSource.
    pub async fn snapshot(&self, claim: &Value) -> Result<Value> {
        let mut snapshot = object(SNAPSHOTS, "VolumeSnapshot", &self.here, &unique("snapshot"));
        snapshot["spec"] = json!({"source": {"persistentVolumeClaimName": name(claim)}});
        self.create(&storage::clone_source(&snapshot)).await?;
        self.create(&snapshot).await
    }

    pub fn target(&self, class: &str, size: &str, source: &Value) -> Value {
        storage::target(&self.here, &unique("target"), class, size, name(source))
    }

    pub fn grant(&self) -> Value {
        let mut grant =
            object("gateway.networking.k8s.io/v1beta1", "ReferenceGrant", &self.there, "clones");
        let from = json!([{"group": "", "kind": "PersistentVolumeClaim", "namespace": self.here}]);
        grant["spec"] = json!({"from": from, "to": [{"group": "cdi.kubevirt.io", "kind": "VolumeCloneSource"}]});
        grant
    }

    pub async fn reaches(&self, target: &Value, phase: &str, words: &str) -> Result<Value> {
        let says =
            |it: &Value| [ERROR, WAITING].iter().any(|key| annotation(it, key).contains(words));
        self.wait_for(target, &format!("{phase}: {words}"), |it| {
            annotation(it, PHASE) == phase && says(it)
        })
        .await
    }

    pub async fn holds_the_clone(&self, target: &Value) -> Result<Value> {
        let is_done = |it: &Value| {
            annotation(it, PHASE) == "Succeeded"
                && !it["metadata"]["finalizers"].to_string().contains("cdi")
        };
        let target = self.wait_for(target, "the clone", is_done).await?;
        ensure!(
            target["status"]["phase"] == "Bound" && annotation(&target, ERROR).is_empty(),
            "{target}"
        );
        ensure!(fs::read(self.data_of(&target))?.starts_with(DATA.as_bytes()));
        Ok(target)
    }

    pub async fn temporary(&self) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        for namespace in [&self.here, &self.there] {
            all.extend(self.list("v1", "PersistentVolumeClaim", namespace).await?);
            all.extend(self.list("v1", "Pod", namespace).await?);
            all.extend(self.list(SNAPSHOTS, "VolumeSnapshot", namespace).await.unwrap_or_default());
        }
        all.retain(|it| it["metadata"]["labels"]["cdi.kubevirt.io/OwnedByUID"].is_string());
        Ok(all)
    }

    pub async fn copier(&self) -> Result<Value> {
        eventually("a copier", async || {
            let found =
                self.temporary().await?.into_iter().find(|it| name(it).starts_with("copy-"));
            found.ok_or_else(|| anyhow::anyhow!("none"))
        })
        .await
    }

    /// Waits until there is no temporary object, and just this many volumes.
    pub async fn is_clean(&self, volumes: usize) -> Result<()> {
        eventually("nothing to be left", async || {
            let (temporary, left) = (self.temporary().await?, self.storage.volumes().await?);
            ensure!(temporary.is_empty() && left.len() == volumes, "{temporary:?} {left:?}");
            Ok(())
        })
        .await
    }

    pub async fn has_event(&self, target: &Value, reason: &str) -> Result<()> {
        eventually(reason, async || {
            let mut events = self.list("v1", "Event", &self.here).await?;
            events.retain(|it| it["involvedObject"]["name"] == name(target));
            ensure!(events.iter().any(|it| it["reason"] == reason), "{events:?}");
            Ok(())
        })
        .await
    }
}
