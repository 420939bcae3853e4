//! The options of `AddOn` and `Options` that no other file is about.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use kube::ResourceExt;
use kubework_addon::{
    AddOn, Health, Identity, Install, Options, ProbeResult, Registration, Target, Trigger,
};
use kubework_api::addon::{ManagedClusterAddOn, names};
use kubework_api::cluster::ManagedCluster;
use kubework_tests::{condition, work};
use serde_json::{Value, json};

use crate::fleet::*;

/// An add-on whose every choice goes by a label of the cluster.
#[derive(Clone)]
struct Obedient {
    options: Options,
    /// Something that the manager does not watch.
    outside: Arc<Mutex<(String, Option<Trigger>)>>,
}

fn label<'a>(cluster: &'a ManagedCluster, key: &str) -> Option<&'a str> {
    cluster.labels().get(key).map(String::as_str)
}

impl AddOn for Obedient {
    fn options(&self) -> Options {
        self.options.clone()
    }

    async fn manifests(&self, target: &Target) -> Result<Vec<Value>> {
        let text = format!(
            "{}{}",
            self.outside.lock().unwrap().0,
            label(&target.cluster, "unwatched").unwrap_or_default()
        );
        let agent = annotated(
            deployment("stated", "agent", "example.com/agent:1"),
            names::HOSTED_LOCATION,
            "hosting",
        );
        Ok(vec![settings(&target.install_namespace, "page", &text), agent])
    }

    fn cluster_changed(&self, old: &ManagedCluster, new: &ManagedCluster) -> bool {
        old.labels()
            .iter()
            .filter(|it| it.0 != "unwatched")
            .ne(new.labels().iter().filter(|it| it.0 != "unwatched"))
    }

    fn install_namespace(&self, cluster: &ManagedCluster) -> Option<String> {
        label(cluster, "default-namespace").map(str::to_owned)
    }

    async fn choose_namespace(&self, target: &Target) -> Result<Option<String>> {
        anyhow::ensure!(
            label(&target.cluster, "namespace") != Some("unknown"),
            "it is not known yet"
        );
        Ok(label(&target.cluster, "namespace").map(|it| format!("{it}-{}", target.addon_name())))
    }

    fn installs_on(&self, cluster: &ManagedCluster) -> Option<bool> {
        Some(label(cluster, "wants") == Some(&self.options.name))
    }

    fn hosting_cluster(
        &self,
        _: &ManagedClusterAddOn,
        cluster: Option<&ManagedCluster>,
    ) -> Option<String> {
        label(cluster?, "host").map(str::to_owned)
    }

    fn check_health(&self, target: &Target, _: &[ProbeResult]) -> Result<(), String> {
        label(&target.cluster, "ill").map_or(Ok(()), |why| Err(why.to_owned()))
    }

    fn applies_deployment_config(&self) -> bool {
        true
    }

    fn attached(&self, trigger: Trigger) {
        self.outside.lock().unwrap().1 = Some(trigger);
    }
}

struct Scene<'a> {
    fleet: &'a Fleet,
    code: Obedient,
    name: String,
    cluster: String,
    addon: Value,
}

impl<'a> Scene<'a> {
    async fn new(fleet: &'a Fleet, change: impl FnOnce(&mut Options)) -> Result<Self> {
        let ((name, mut options), cluster) = (new_addon(), kubework_tests::unique("obedient"));
        change(&mut options);
        let code = Obedient { options, outside: Arc::default() };
        fleet.hub.register(&cluster, json!({"wants": name})).await?;
        fleet.run(code.clone()).await?;
        let addon = fleet.hub.wait_exists(&installation(&cluster, &name)).await?;
        wait_text(&fleet.hub, &cluster, &name, "").await?;
        Ok(Self { fleet, code, name, cluster, addon })
    }

    async fn label(&self, changes: Value) -> Result<Value> {
        self.fleet.hub.patch(&managed_cluster(&self.cluster), labels(changes)).await
    }

    async fn wait_work(&self, pointer: &str, expected: &str) -> Result<Value> {
        let has_it = |it: &Value| {
            it["spec"]["workload"]["manifests"].pointer(pointer).is_some_and(|it| it == expected)
        };
        self.fleet.hub.wait_for(&first_work(&self.cluster, &self.name), expected, has_it).await
    }
}

#[tokio::test]
async fn the_code_overrules_a_clusters_namespace_which_overrules_its_default() -> Result<()> {
    let fleet = fleet().await?;
    let scene = Scene::new(&fleet, |_| {}).await?;
    scene.label(json!({"default-namespace": "own"})).await?;
    scene.wait_work("/0/metadata/namespace", "own").await?;
    scene.wait_work("/1/metadata/namespace", "stated").await?;
    let spec = json!({"agentInstallNamespace": "chosen", "proxyConfig": {"httpsProxy": "https://proxy.test"}});
    let config = fleet.hub.create(&deployment_config(&scene.cluster, "own", spec)).await?;
    fleet.hub.patch(&scene.addon, json!({"spec": {"configs": [reference_to(&config)]}})).await?;
    scene.wait_work("/1/metadata/namespace", "chosen").await?;
    let before = scene
        .wait_work("/1/spec/template/spec/containers/0/env/0/value", "https://proxy.test")
        .await?;

    scene.label(json!({"namespace": "unknown"})).await?;
    let why =
        wait_reason(&fleet.hub, &scene.addon, "ManifestApplied", "ManifestWorkApplyFailed").await?;
    assert_eq!(why, "cannot choose its install namespace: it is not known yet");
    assert_eq!(fleet.hub.get(&before).await?["spec"], before["spec"]);
    scene.label(json!({"namespace": "forced"})).await?;
    scene.wait_work("/1/metadata/namespace", &format!("forced-{}", scene.name)).await.map(drop)
}

#[tokio::test]
async fn a_change_that_it_does_not_watch_arrives_by_its_trigger() -> Result<()> {
    let fleet = fleet().await?;
    let scene = Scene::new(&fleet, |_| {}).await?;
    let change = |text: &str| {
        let mut outside = scene.code.outside.lock().unwrap();
        text.clone_into(&mut outside.0);
        outside.1.clone().unwrap()
    };
    change("one").cluster(&scene.cluster);
    scene.wait_work("/0/data/text", "one").await?;
    change("all").everywhere();
    scene.wait_work("/0/data/text", "all").await?;
    scene.label(json!({"unwatched": "1", "watched": "1"})).await?;
    scene.wait_work("/0/data/text", "all1").await.map(drop)
}

#[tokio::test]
async fn its_code_decides_where_it_is_installed_and_hosted_and_whether_it_is_well() -> Result<()> {
    let fleet = fleet().await?;
    let (hub, scene) = (&fleet.hub, Scene::new(&fleet, |it| it.hosted = true).await?);
    hub.report(&hub.get(&first_work(&scene.cluster, &scene.name)).await?, true).await?;
    hub.wait_condition(&scene.addon, "Available", "True").await?;
    scene.label(json!({"ill": "drained"})).await?;
    assert_eq!(wait_reason(hub, &scene.addon, "Available", "ProbeUnavailable").await?, "drained");

    let host = format!("{}-host", scene.cluster);
    scene.label(json!({"host": host})).await?;
    hub.wait_condition(&scene.addon, "HostingClusterValidity", "False").await?;
    hub.register(&host, json!({})).await?;
    let hosted = hub
        .wait_exists(&work(
            &host,
            &format!("addon-{}-deploy-hosting-{}-0", scene.name, scene.cluster),
            [],
        ))
        .await?;
    scene.label(json!({"wants": null})).await?;
    hub.wait_gone(&scene.addon).await?;
    hub.wait_gone(&hosted).await
}

#[tokio::test]
async fn identities_that_fail_leave_the_published_ones() -> Result<()> {
    let fleet = fleet().await?;
    let identities = |target: &Target| {
        let agent = label(&target.cluster, "agent").context("no agent is named")?;
        Ok(vec![Identity::KubeClient(target.subject(agent))])
    };
    let scene =
        Scene::new(&fleet, |it| it.registration = Some(Registration::try_new(identities))).await?;
    scene.label(json!({"agent": "a"})).await?;
    let published = fleet.hub.wait_condition(&scene.addon, "RegistrationApplied", "True").await?;
    scene.label(json!({"agent": null})).await?;
    let failed = fleet.hub.wait_condition(&scene.addon, "RegistrationApplied", "False").await?;
    assert_eq!(
        condition(&failed, "RegistrationApplied")["message"],
        "cannot tell its agent's identities: no agent is named"
    );
    assert_eq!(failed["status"]["registrations"], published["status"]["registrations"]);
    Ok(())
}

#[tokio::test]
async fn it_is_described_installed_everywhere_and_has_its_own_rules_and_no_health() -> Result<()> {
    // Of its own, since it would reach the clusters of all other tests.
    let (fleet, (name, options)) = (Box::pin(Fleet::start()).await?, new_addon());
    let (hub, member) = (&fleet.hub, fleet.join().await?);
    let rule = json!({
        "resourceIdentifier": {"resource": "configmaps", "namespace": "default", "name": "page"},
        "feedbackRules": [{"type": "JSONPaths", "jsonPaths": [{"name": "text", "path": ".data.text"}]}],
    });
    let options = Options {
        description: "Shows a page".into(),
        install: Install::All,
        health: Health::None,
        manifest_configs: vec![serde_json::from_value(rule)?],
        ..options
    };
    fleet.manage(options, |_| Ok(vec![settings("default", "page", "shown")])).await?;
    let addon =
        hub.wait_condition(&installation(&member.name, &name), "ManifestApplied", "True").await?;
    assert_eq!(*condition(&addon, "Available"), Value::Null);
    assert_eq!(
        hub.get(&hub_wide(&name)).await?["spec"]["addOnMeta"]["description"],
        "Shows a page"
    );
    let feedback = "/status/resourceStatus/manifests/0/statusFeedback/values/0/fieldValue/string";
    hub.wait_for(&first_work(&member.name, &name), "feedback", |it| {
        it.pointer(feedback) == Some(&json!("shown"))
    })
    .await
    .map(drop)
}
