//! The suite's hub, its clusters, and add-ons that run inside a test.

use std::ops::Deref;

use anyhow::Result;
use clap::Parser;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kubework_addon::{AddOn, AddOnManager, Health, Options, Target};
use kubework_api::addon::conversion::{V1ALPHA1, V1BETA1};
use kubework_api::addon::crd;
use kubework_manager::{Manager, ProcessArgs};
use kubework_tests::kubelet::{LOOPBACK_SERVICES, Pod, Service};
use kubework_tests::programs::HELM_4;
use kubework_tests::{
    Agent, Cluster, ControlPlane, InUse, Port, Shared, Tool, client_for, condition, crd_under_test,
    eventually, object, unique, work,
};
use serde_json::{Value, json};

pub const HUB_NAMESPACE: &str = "kubework-hub";
/// The add-on, and its cluster, that were stored before the hub process ever ran.
pub const EARLY: &str = "early";

pub struct Fleet {
    pub plane: ControlPlane,
    pub webhook: Pod,
    pub controllers: Pod,
    /// What reading the early add-on as `v1beta1` gave while no pod was ready.
    pub early_read: Result<Value>,
    _service: (Service, Port),
}

impl Deref for Fleet {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.plane
    }
}

pub async fn fleet() -> Result<InUse<'static, Fleet>> {
    static FLEET: Shared<Fleet> = Shared::new();
    FLEET.get(Fleet::start()).await
}

/// A fleet of its own, since the other tests show that add-ons need no garbage collector.
pub async fn fleet_with_collector() -> Result<InUse<'static, Fleet>> {
    static FLEET: Shared<Fleet> = Shared::new();
    let start = async {
        let fleet = Box::pin(Fleet::start()).await?;
        fleet.hub.start_controller_manager().await?;
        Ok(fleet)
    };
    FLEET.get(start).await
}

/// A fleet whose hub schedules Placements, and is the manager of all add-ons.
pub async fn managing_fleet() -> Result<InUse<'static, Fleet>> {
    static FLEET: Shared<Fleet> = Shared::new();
    let values = ",placement.enabled=true,addons.manager=true,addons.registration=true";
    FLEET.get(Fleet::start_with(values)).await
}

impl Fleet {
    pub async fn start() -> Result<Self> {
        Self::start_with("").await
    }

    async fn start_with(more_values: &str) -> Result<Self> {
        let api_server_args = vec![LOOPBACK_SERVICES.to_owned()];
        let plane =
            ControlPlane::start(kubework_tests::Options { api_server_args, ..Default::default() })
                .await?;
        let (hub, port) = (&plane.hub, Port::reserve()?);
        let values = format!("--set=service.port={port},admission.timeoutSeconds=30");
        let install = [
            "install",
            "work-hub",
            "charts/work-hub",
            "--create-namespace",
            "-n",
            HUB_NAMESPACE,
            &values,
        ];
        hub.helm(&HELM_4, install).succeeds().await?;
        let switch_on = "upgrade work-hub charts/work-hub -n kubework-hub --reuse-values --set addons.enabled=true,featureGates.CleanUpCompletedManifestWork=true";
        hub.helm(&HELM_4, format!("{switch_on}{more_values}").split(' ')).succeeds().await?;
        let all = crd::all().into_iter().chain(crd::for_rollouts());
        for ours in all.filter(|crd| crd["spec"]["group"] != "kubework.dev") {
            let tested = crd_under_test(serde_json::from_value::<CustomResourceDefinition>(ours)?)?;
            hub.patch(&tested, json!({"spec": {"versions": tested["spec"]["versions"]}})).await?;
        }

        hub.create(&object("v1", "Namespace", "", EARLY)).await?;
        let mut early = with_spec(object(V1ALPHA1, "ManagedClusterAddOn", EARLY, EARLY), json!({}));
        early["spec"]["installNamespace"] = "chosen-early".into();
        eventually("add-ons to be served", || hub.apply(&early)).await?;
        let newer = installation(EARLY, EARLY);
        eventually("v1beta1 to be served", || hub.path_of(&newer)).await?;
        let early_read = hub.get(&newer).await;

        let service = hub.route_service(HUB_NAMESPACE, "work-webhook").await?;
        let controllers = hub.run_pod(HUB_NAMESPACE, "work-controllers").await?;
        let webhook = hub.run_pod(HUB_NAMESPACE, "work-webhook").await?;
        service.add(&webhook)?;
        let admissible = work("default", "probe", [settings("default", "probe", "")]);
        eventually("the webhook to answer", || hub.dry_run(&admissible)).await?;
        eventually("conversion to work", || hub.get(&newer)).await?;
        Ok(Self { plane, webhook, controllers, early_read, _service: (service, port) })
    }

    /// Registers a cluster with the plugin, and runs its agent. The spoke gets a namespace of its name.
    pub async fn join(&self) -> Result<Member> {
        let (name, kubeconfig) =
            (unique("cluster"), self.sandbox.folder("member")?.join("hub.kubeconfig"));
        self.hub
            .kubectl(["work", "cluster", "add", &name, "--output-file"])
            .arg(&kubeconfig)
            .succeeds()
            .await?;
        self.spoke.create(&object("v1", "Namespace", "", &name)).await?;
        let agent = self
            .agent(&name)
            .hub_kubeconfig(kubeconfig)
            .args(["--status-sync-interval=1s"])
            .start()
            .await?;
        Ok(Member { record: managed_cluster(&name), name, agent })
    }

    /// Runs an add-on's manager until the test ends, as a user of the add-on's name.
    pub async fn manage(
        &self,
        options: Options,
        render: impl Fn(&Target) -> Result<Vec<Value>> + Send + Sync + 'static,
    ) -> Result<()> {
        let client = client_for(&self.hub.audited_kubeconfig(&options.name)?).await?;
        manage_through(client, options, render)
    }

    /// [`Self::manage`], for an add-on with code of its own.
    pub async fn run(&self, addon: impl AddOn) -> Result<()> {
        let client = client_for(&self.hub.audited_kubeconfig(&addon.options().name)?).await?;
        run_through(client, addon)
    }

    /// `kubectl work` with these words.
    pub fn plugin(&self, line: &str) -> Tool {
        self.hub.kubectl(["work"]).args(line.split(' '))
    }

    /// Deletes with `--cascade=orphan`, and waits until the object is gone.
    pub async fn delete_orphaning(&self, object: &Value) -> Result<()> {
        // The collector spares only the dependents that it has seen. Once it has taken a newer
        // object of their kind, it has.
        let bait = unique("bait");
        let manifests = [settings("default", &bait, "")];
        for mut bait in [work("default", &bait, manifests), with_spec(hub_wide(&bait), json!({}))] {
            bait["metadata"]["ownerReferences"] =
                json!([{"apiVersion": "v1", "kind": "Namespace", "name": "absent", "uid": "0"}]);
            self.hub.create(&bait).await?;
            self.hub.wait_gone(&bait).await?;
        }
        let delete = self.hub.kubectl(["delete", "-f-", "--cascade=orphan", "--wait=false"]);
        delete.stdin(object.to_string()).succeeds().await?;
        self.hub.wait_gone(object).await
    }

    pub async fn enable(&self, member: &Member, addon: &str) -> Result<Value> {
        self.hub.create(&with_spec(installation(&member.name, addon), json!({}))).await
    }
}

/// [`Fleet::manage`], with any client.
pub fn manage_through(
    client: kube::Client,
    options: Options,
    render: impl Fn(&Target) -> Result<Vec<Value>> + Send + Sync + 'static,
) -> Result<()> {
    run_through(client, Scripted { options, render })
}

fn run_through(client: kube::Client, addon: impl AddOn) -> Result<()> {
    #[derive(Parser)]
    struct Defaults {
        #[command(flatten)]
        process: ProcessArgs,
    }
    let mut manager = Manager::new("test-addon", &Defaults::parse_from([""]).process);
    AddOnManager::new(client).manifest_limit(2000).with(addon)?.attach(&mut manager);
    tokio::spawn(async {
        // A manager takes Ctrl-C for itself, and it should still end the suite.
        tokio::select! {
            biased;
            _ = tokio::signal::ctrl_c() => std::process::exit(130),
            outcome = manager.run() => outcome.unwrap(),
        }
    });
    Ok(())
}

pub struct Member {
    pub name: String,
    /// Its ManagedCluster.
    pub record: Value,
    pub agent: Agent,
}

impl Member {
    pub fn work(&self, name: &str) -> Value {
        work(&self.name, name, [])
    }
}

struct Scripted<F> {
    options: Options,
    render: F,
}

impl<F: Fn(&Target) -> Result<Vec<Value>> + Send + Sync + 'static> AddOn for Scripted<F> {
    fn options(&self) -> Options {
        self.options.clone()
    }

    async fn manifests(&self, target: &Target) -> Result<Vec<Value>> {
        (self.render)(target)
    }
}

/// A new name, and an add-on of that name that is available once its objects exist.
pub fn new_addon() -> (String, Options) {
    let name = unique("addon");
    (name.clone(), Options { health: Health::Work, ..Options::new(&name) })
}

pub fn managed_cluster(name: &str) -> Value {
    with_spec(
        object("cluster.open-cluster-management.io/v1", "ManagedCluster", "", name),
        json!({}),
    )
}

pub fn installation(cluster: &str, addon: &str) -> Value {
    object(V1BETA1, "ManagedClusterAddOn", cluster, addon)
}

pub fn hub_wide(addon: &str) -> Value {
    object(V1BETA1, "ClusterManagementAddOn", "", addon)
}

pub fn deployment_config(namespace: &str, name: &str, spec: Value) -> Value {
    with_spec(object(V1BETA1, "AddOnDeploymentConfig", namespace, name), spec)
}

/// The spec of an AddOnDeploymentConfig that sets the variable `text`.
pub fn text_variable(text: &str) -> Value {
    json!({"customizedVariables": [{"name": "text", "value": text}]})
}

/// How an add-on names this config.
pub fn reference_to(config: &Value) -> Value {
    let resource = format!("{}s", config["kind"].as_str().unwrap().to_lowercase());
    let mut reference = json!({"group": "addon.open-cluster-management.io", "resource": resource, "name": config["metadata"]["name"]});
    if let Some(namespace) = config["metadata"]["namespace"].as_str().filter(|it| !it.is_empty()) {
        reference["namespace"] = namespace.into();
    }
    reference
}

pub fn first_work(cluster: &str, addon: &str) -> Value {
    work(cluster, &format!("addon-{addon}-deploy-0"), [])
}

/// Waits until the first manifest of an add-on's first work is [`settings`] with this text.
pub async fn wait_text(hub: &Cluster, cluster: &str, addon: &str, text: &str) -> Result<Value> {
    let has_it = |it: &Value| it["spec"]["workload"]["manifests"][0]["data"]["text"] == text;
    hub.wait_for(&first_work(cluster, addon), text, has_it).await
}

pub fn deployment(namespace: &str, name: &str, image: &str) -> Value {
    let pod = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main", "image": image}]}});
    with_spec(
        object("apps/v1", "Deployment", namespace, name),
        json!({"selector": {"matchLabels": {"app": name}}, "template": pod}),
    )
}

pub fn with_spec(mut object: Value, spec: Value) -> Value {
    object["spec"] = spec;
    object
}

pub fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][key] = value.into();
    object
}

pub fn settings(namespace: &str, name: &str, text: &str) -> Value {
    let mut settings = object("v1", "ConfigMap", namespace, name);
    settings["data"] = json!({"text": text});
    settings
}

pub fn labels(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

/// Waits for a condition's reason, and returns its message.
pub async fn wait_reason(
    hub: &Cluster,
    addon: &Value,
    type_: &str,
    reason: &str,
) -> Result<String> {
    let addon =
        hub.wait_for(addon, reason, |addon| condition(addon, type_)["reason"] == reason).await?;
    Ok(condition(&addon, type_)["message"].as_str().unwrap().to_owned())
}

/// Plays the Deployment controller, which this spoke lacks.
pub async fn set_ready_replicas(
    spoke: &Cluster,
    namespace: &str,
    name: &str,
    ready: u32,
) -> Result<()> {
    let deployment = spoke.wait_exists(&object("apps/v1", "Deployment", namespace, name)).await?;
    let generation = &deployment["metadata"]["generation"];
    let status = json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": ready, "availableReplicas": ready});
    spoke.patch_status(&deployment, status).await.map(drop)
}
