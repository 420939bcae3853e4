//! The shared hub, and one test's namespace and clusters on it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kubework_api::fleet::names::work_name;
use kubework_tests::fleet::{CLUSTERS, WORKS};
use kubework_tests::kubelet::{LOOPBACK_SERVICES, Pod, Service};
use kubework_tests::programs::HELM_4;
use kubework_tests::{
    Agent, Cluster, ControlPlane, InUse, Options, Port, Shared, Tool, condition, consistently,
    eventually, fleet, object,
};
use serde_json::{Value, json};

const NAMESPACE: &str = "kubework-hub";
/// Far longer than a controller takes to do what it should not.
pub const A_WHILE: Duration = Duration::from_secs(2);

pub struct Installed {
    pub plane: ControlPlane,
    pub controllers: Pod,
    _rest: (Pod, Service, Port),
}

async fn install() -> Result<Installed> {
    let plane = ControlPlane::start(Options {
        api_server_args: vec![LOOPBACK_SERVICES.to_owned()],
        ..Options::default()
    })
    .await?;
    let (hub, port) = (&plane.hub, Port::reserve()?);
    if std::env::var("KUBEWORK_CRDS").is_ok_and(|it| it == "stock") {
        hub.install_fleet_crds().await?;
    }
    let values = format!(
        "--set=service.port={port},admission.timeoutSeconds=30,replicaSets.enabled=true,placement.enabled=true,liveness.enabled=true"
    );
    hub.helm(
        &HELM_4,
        ["install", "work-hub", "charts/work-hub", "--create-namespace", "-n", NAMESPACE, &values],
    )
    .succeeds()
    .await?;
    // Roles come into force in the order of their creation.
    for namespace in ["", "default"] {
        hub.grant(
            "later",
            namespace,
            json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]),
        )
        .await?;
    }
    let (service, webhook) = (
        hub.route_service(NAMESPACE, "work-webhook").await?,
        hub.run_pod(NAMESPACE, "work-webhook").await?,
    );
    service.add(&webhook)?;
    eventually("admission", async || {
        let answer = format!(
            "{:?}",
            hub.dry_run(&fleet::placement("default", &"x".repeat(64), json!({}))).await
        );
        ensure!(answer.contains("name-too-long"), "{answer}");
        hub.dry_run(&kubework_tests::work("default", "w", [settings(0)])).await
    })
    .await?;
    hub.start_collectors("collector").await?;
    let controllers = hub.run_pod(NAMESPACE, "work-controllers").await?;
    hub.wait_exists(&object(
        "cluster.open-cluster-management.io/v1beta2",
        "ManagedClusterSet",
        "",
        "global",
    ))
    .await?;
    Ok(Installed { plane, controllers, _rest: (webhook, service, port) })
}

/// The one manifest of most tests' sets.
pub fn settings(version: u32) -> Value {
    let mut settings = object("v1", "ConfigMap", "default", "settings");
    settings["data"] = json!({"version": version.to_string()});
    settings
}

pub fn version_of(work: &Value) -> Option<u32> {
    work["spec"]["workload"]["manifests"][0]["data"]["version"].as_str()?.parse().ok()
}

/// A namespace for the set `shop`. Its clusters are named by letters, and `a` is their canary.
pub struct Scene {
    pub plane: &'static ControlPlane,
    pub hub: &'static Cluster,
    pub namespace: String,
    in_use: InUse<'static, Installed>,
}

impl Scene {
    pub async fn new(clusters: &str) -> Result<Self> {
        static INSTALLED: Shared<Installed> = Shared::new();
        let in_use = INSTALLED.get(install()).await?;
        let plane = &in_use.fixture().plane;
        let scene =
            Self { namespace: plane.hub.namespace("apps").await?, plane, hub: &plane.hub, in_use };
        for letter in clusters.chars() {
            scene.register(letter).await?;
        }
        Ok(scene)
    }

    pub async fn register(&self, letter: char) -> Result<()> {
        let labels =
            json!({"fleet": self.namespace, "ring": if letter == 'a' { "0" } else { "1" }});
        self.hub.register(&self.cluster(letter), labels).await.map(drop)
    }

    /// Starts a real agent with the identity that `cluster add` gives it, for a spoke of its own or the shared one.
    pub async fn agent(&self, letter: char, spoke: &Cluster) -> Result<Agent> {
        let name = self.cluster(letter);
        let kubeconfig = self.hub.kubectl(["work", "cluster", "add", &name]).succeeds().await?;
        let agent = self
            .plane
            .agent(&name)
            .hub_kubeconfig(self.plane.sandbox.file("hub.kubeconfig", kubeconfig)?);
        agent.spoke_kubeconfig(spoke.kubeconfig()).args(["--heartbeat"]).start().await
    }

    pub async fn another_spoke(&self) -> Result<Cluster> {
        let spoke = self.plane.another_cluster().await?;
        spoke
            .install_crd(&kubework_tests::crd_under_test(
                kubework_api::crd::applied_manifest_work(),
            )?)
            .await?;
        Ok(spoke)
    }

    pub fn cluster(&self, letter: char) -> String {
        format!("{}-{letter}", self.namespace)
    }

    pub fn record(&self, letter: char) -> Value {
        object(CLUSTERS, "ManagedCluster", "", &self.cluster(letter))
    }

    pub async fn label(&self, letter: char, labels: Value) -> Result<()> {
        self.hub
            .patch(&self.record(letter), json!({"metadata": {"labels": labels}}))
            .await
            .map(drop)
    }

    /// Has the hub taint the cluster or lift its taint, as after a heartbeat.
    pub async fn set_available(&self, letter: char, status: &str) -> Result<()> {
        let available = json!({"type": "ManagedClusterConditionAvailable", "status": status, "reason": "Test", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        self.hub.patch_status(&self.record(letter), json!({"conditions": [available]})).await?;
        self.hub
            .wait_for(&self.record(letter), "its taint", |it| {
                it["spec"]["taints"][0].is_null() == (status == "True")
            })
            .await
            .map(drop)
    }

    pub fn set(&self) -> Value {
        fleet::replica_set(&self.namespace, "shop", [], json!({}))
    }

    pub fn work(&self, letter: char) -> Value {
        object(WORKS, "ManifestWork", &self.cluster(letter), &work_name(&self.namespace, "shop"))
    }

    /// `kubectl work rollout VERB NAMESPACE/shop FLAGS`. `FLEET` stands for the flag that selects the scene's clusters.
    pub fn rollout(&self, line: &str) -> Tool {
        let line = line.replace("FLEET", &format!("--cluster-selector=fleet={}", self.namespace));
        let (verb, flags) = line.split_once(' ').unwrap_or((&line, ""));
        self.hub
            .kubectl(["work", "rollout", verb, &format!("{}/shop", self.namespace)])
            .args(flags.split_whitespace())
    }

    pub async fn apply(&self, version: u32, flags: &str) -> Result<String> {
        self.rollout(&format!("apply -f - {flags}"))
            .stdin(settings(version).to_string())
            .succeeds()
            .await
    }

    /// Waits until the cluster has the version, and gives its work.
    pub async fn gets(&self, letter: char, version: u32) -> Result<Value> {
        self.hub
            .wait_for(&self.work(letter), &format!("version {version}"), |it| {
                version_of(it) == Some(version)
            })
            .await
    }

    /// Each of these in turn gets the version, and succeeds.
    pub async fn succeed(&self, clusters: &str, version: u32) -> Result<()> {
        for letter in clusters.chars() {
            self.hub.report(&self.gets(letter, version).await?, true).await?;
        }
        Ok(())
    }

    /// A digit for each cluster from `a` on, or a dash for one with no work.
    pub async fn stays(&self, versions: &str) -> Result<()> {
        consistently(A_WHILE, versions, async || {
            for (letter, expected) in ('a'..).zip(versions.chars()) {
                let found = self.hub.find(&self.work(letter)).await?.as_ref().and_then(version_of);
                ensure!(found == expected.to_digit(10), "{letter} has {found:?}");
            }
            Ok(())
        })
        .await
    }

    /// Waits for this reason of the set's `Ready`, and gives its message.
    pub async fn stage(&self, reason: &str) -> Result<String> {
        let is_there = |set: &Value| {
            let ready = condition(set, "Ready");
            ready["reason"] == reason
                && ready["observedGeneration"] == set["metadata"]["generation"]
        };
        let set = self.hub.wait_for(&self.set(), reason, is_there).await?;
        Ok(condition(&set, "Ready")["message"].as_str().context("no message")?.to_owned())
    }

    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        self.plane.sandbox.file(name, contents)
    }

    /// The text with this scene's names and revisions made plain.
    pub fn plain(&self, text: &str) -> String {
        text.replace(&self.namespace, "apps")
    }

    pub fn assert_nothing_forbidden(&self) {
        let log = self.in_use.controllers.log();
        assert!(!log.contains("forbidden"), "{log}");
    }
}
