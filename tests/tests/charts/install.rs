//! Installing the charts as docs/installing.md does, and starting their pods.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use kubework_tests::kubelet::{LOOPBACK_SERVICES, Pod, Service};
use kubework_tests::programs::{HELM_4, Program};
use kubework_tests::{
    Cluster, ControlPlane, InUse, Options, Port, Sandbox, Shared, eventually, object, unique, work,
};
use serde_json::{Value, json};

pub const HUB_NAMESPACE: &str = "kubework-hub";

/// A control plane whose hub has the chart, with `--enforce=warn`, and two running replicas.
pub struct Installed {
    pub plane: ControlPlane,
    _hub: Hub,
}

/// One [`Installed`] for the tests that leave the hub's release alone.
pub async fn installed() -> Result<InUse<'static, Installed>> {
    static INSTALLED: Shared<Installed> = Shared::new();
    let install = async {
        let plane = bare_plane().await?;
        let hub = Hub::install(&plane.hub, &HELM_4, &["--set=admission.enforce=warn"]).await?;
        Ok(Installed { plane, _hub: hub })
    };
    INSTALLED.get(install).await
}

pub async fn bare_plane() -> Result<ControlPlane> {
    let api_server_args = vec![LOOPBACK_SERVICES.to_owned()];
    ControlPlane::start(Options { without_crds: true, api_server_args, ..Options::default() }).await
}

/// Makes a namespace that admits only pods of the restricted Pod Security level.
pub async fn restricted_namespace(cluster: &Cluster, name: &str) -> Result<()> {
    let mut namespace = object("v1", "Namespace", "", name);
    namespace["metadata"]["labels"] = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    cluster.apply(&namespace).await.map(drop)
}

/// The hub chart's release, with its pods and its Service.
pub struct Hub {
    pub pods: Vec<Pod>,
    service: Service,
    port: Port,
}

impl Hub {
    pub async fn install(cluster: &Cluster, helm: &Program, values: &[&str]) -> Result<Self> {
        restricted_namespace(cluster, HUB_NAMESPACE).await?;
        let port = Port::reserve()?;
        release_hub(cluster, helm, "install", &port, values).await?;
        let service = cluster.route_service(HUB_NAMESPACE, "work-webhook").await?;
        // Together, so that they race to make the first certificate.
        let start = || cluster.run_pod(HUB_NAMESPACE, "work-webhook");
        let pods = futures::future::try_join_all([start(), start()]).await?;
        pods.iter().try_for_each(|pod| service.add(pod))?;
        wait_for_admission(cluster).await?;
        Ok(Self { pods, service, port })
    }

    /// Upgrades the release, and replaces the pods one at a time.
    pub async fn upgrade(
        &mut self,
        cluster: &Cluster,
        helm: &Program,
        values: &[&str],
    ) -> Result<()> {
        release_hub(cluster, helm, "upgrade", &self.port, values).await?;
        for pod in &mut self.pods {
            let new = cluster.run_pod(HUB_NAMESPACE, "work-webhook").await?;
            self.service.add(&new)?;
            let old = std::mem::replace(pod, new);
            ensure!(old.stop().await?.success(), "{}", old.log());
        }
        Ok(())
    }
}

async fn release_hub(
    cluster: &Cluster,
    helm: &Program,
    verb: &str,
    port: &Port,
    values: &[&str],
) -> Result<()> {
    let command = cluster.helm(helm, [verb, "work-hub", "charts/work-hub", "-n", HUB_NAMESPACE]);
    // Port 443 is not ours to take, and the suite shares its processors.
    let fitted = format!("--set=service.port={port},admission.timeoutSeconds=30,shutdownDelay=2s");
    command.arg(fitted).args(values).succeeds().await?;
    wait_for_roles(cluster).await
}

/// Waits until the roles and bindings that exist are in force, as they are once later ones are.
async fn wait_for_roles(cluster: &Cluster) -> Result<()> {
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    for namespace in ["", "default"] {
        cluster.grant(&unique("later"), namespace, rules.clone()).await?;
    }
    Ok(())
}

/// Waits until the API server asks the webhook, which denies a work that has no manifests.
pub async fn wait_for_admission(hub: &Cluster) -> Result<()> {
    eventually("the webhook to be called", || async {
        let answer = format!("{:?}", hub.dry_run(&work("default", "empty", [])).await);
        ensure!(answer.contains("validate.kubework.dev") && answer.contains("denied"), "{answer}");
        Ok(())
    })
    .await
}

/// A managed cluster: its namespace on the hub, and the namespace of its agent's release.
pub struct Member {
    pub name: String,
    pub hub_kubeconfig: PathBuf,
}

impl Member {
    pub async fn add(hub: &Cluster, sandbox: &Arc<Sandbox>) -> Result<Self> {
        let name = unique("cluster");
        let kubeconfig = hub.kubectl(["work", "cluster", "add", &name]).succeeds().await?;
        wait_for_roles(hub).await?;
        Ok(Self { name, hub_kubeconfig: sandbox.file("hub.kubeconfig", kubeconfig)? })
    }

    /// Installs or upgrades the agent's chart on `host`, and returns its notes.
    pub async fn release(&self, host: &Cluster, helm: &Program, values: &[&str]) -> Result<String> {
        // Of two releases that find no CRD at the same moment, one would fail to create it.
        static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        restricted_namespace(host, &self.name).await?;
        let _turn = ONE_AT_A_TIME.lock().await;
        let notes = host
            .helm(
                helm,
                ["upgrade", "--install", "work-agent", "charts/work-agent", "-n", &self.name],
            )
            .arg(format!("--set-string=clusterName={}", self.name))
            .arg(format!("--set-file=hub.kubeconfig={}", self.hub_kubeconfig.display()))
            .args(values)
            .succeeds()
            .await?;
        wait_for_roles(host).await?;
        Ok(notes)
    }

    pub async fn run_agent(&self, host: &Cluster) -> Result<Pod> {
        host.run_pod(&self.name, "work-agent").await
    }

    /// Sends a work with one new ConfigMap, and waits until it is on the spoke. Returns both.
    pub async fn deliver(&self, plane: &ControlPlane) -> Result<(Value, Value)> {
        let settings = object("v1", "ConfigMap", "default", &unique("settings"));
        let sent = plane.hub.create(&work(&self.name, &unique("work"), [settings.clone()])).await?;
        plane.hub.wait_condition(&sent, "Available", "True").await?;
        Ok((sent, plane.spoke.get(&settings).await?))
    }
}

pub fn crd(plural: &str) -> Value {
    let name = format!("{plural}.work.open-cluster-management.io");
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", &name)
}

/// Fails if a pod was refused anything, even where it found another way.
pub fn assert_nothing_forbidden(pod: &Pod) {
    assert!(!pod.log().contains("forbidden"), "{}", pod.log());
}
