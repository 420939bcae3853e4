//! An object is as its manifest states, whatever came before.

use anyhow::Result;
use http::Method;
use kubework_tests::{object, unique};
use serde_json::{Value, json};

use crate::scene::*;

const STRATEGIES: [&str; 2] = ["Update", "ServerSideApply"];
const APP: &str = "/spec/template/spec/containers/0";

/// A CRD of widgets whose versions have these fields in their spec. The last is stored.
fn typed_crd(crd: &Value, versions: &[(&str, &[&str])]) -> Value {
    let version = |(at, (name, fields)): (usize, &(&str, &[&str]))| {
        let any = json!({"x-kubernetes-preserve-unknown-fields": true});
        let spec = json!({"type": "object", "properties": Value::from_iter(fields.iter().map(|it| (*it, any.clone())))});
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
        json!({"name": name, "served": true, "storage": at + 1 == versions.len(), "schema": schema})
    };
    with(
        crd,
        json!({"spec": {"versions": Value::from_iter(versions.iter().enumerate().map(version))}}),
    )
}

fn with_app(deployment: &Value, fields: Value) -> Value {
    let app = with(deployment.pointer(APP).unwrap(), fields);
    with(deployment, json!({"spec": {"template": {"spec": {"containers": [app]}}}}))
}

#[tokio::test]
async fn a_field_arrives_when_its_crd_has_it_in_the_same_edit_or_later() -> Result<()> {
    let scene = Scene::start().await?;
    let (crd, group) = widget_crd(&["v1"]);
    let widget = |spec| scene.object(&format!("{group}/v1"), "Widget", "w", json!({"spec": spec}));
    let fields = ["a", "b", "c", "d", "e"];
    let work = scene.work(&[]);
    for count in 1..fields.len() {
        let stated = widget(Value::from_iter(fields[..count].iter().map(|it| (*it, 1))));
        scene
            .deliver(&with_manifests(
                &work,
                &[&typed_crd(&crd, &[("v1", &fields[..count])]), &stated],
            ))
            .await?;
        assert_eq!(scene.field(&stated, "/spec").await?, stated["spec"]);
    }

    // Now the CRD is someone else's, and changes while the agent is down.
    let early = widget(json!({"e": 1}));
    scene.deliver(&orphaning(&with_manifests(&work, &[&early]), &[&crd])).await?;
    scene.wait_saying(&work, "AppliedWithWarnings", &["unknown field \"spec.e\""]).await?;
    scene.agent().kill()?;
    scene.spoke.apply(&typed_crd(&crd, &[("v1", &fields)])).await?;
    scene.agent().restart().await?;
    scene.wait_field(&early, "/spec/e", json!(1)).await?;
    let is_clear = |live: &Value| verdict(live, "AppliedWithWarnings") == " ";
    scene.hub.wait_for(&work, "no warning", is_clear).await.map(drop)
}

#[tokio::test]
async fn a_field_that_was_stated_goes_whoever_is_said_to_own_it() -> Result<()> {
    let scene = Scene::start().await?;
    for (number, strategy) in STRATEGIES.iter().flat_map(|it| [it; 3]).enumerate() {
        let env = |names: &[&str]| {
            Value::from_iter(names.iter().map(|name| json!({"name": name, "value": "1"})))
        };
        let plain = scene.deployment(&format!("web-{number}"));
        let both = with_app(
            &plain,
            json!({"env": env(&["A", "B"]), "livenessProbe": {"tcpSocket": {"port": 80}}}),
        );
        let collection =
            format!("/apis/apps/v1/namespaces/{}/deployments?fieldManager=helm", scene.namespace);
        match number % 3 {
            0 => scene.spoke.request(Method::POST, &collection, &both).await?,
            _ => scene.spoke.apply_as("helm", &both).await?,
        };
        let work = with_strategy(&scene.work(&[&both]), &both, strategy);
        scene.deliver(&work).await?;
        if number % 3 == 2 {
            scene.spoke.patch(&both, json!({"metadata": {"managedFields": [{}]}})).await?;
        }
        scene
            .deliver(&with_manifests(&work, &[&with_app(&plain, json!({"env": env(&["A"])}))]))
            .await?;
        let app = scene.field(&both, APP).await?;
        assert_eq!([&app["env"], &app["livenessProbe"]], [&env(&["A"]), &Value::Null], "{number}");
    }
    Ok(())
}

#[tokio::test]
async fn an_object_moves_to_a_version_with_more_fields_and_drops_an_old_one() -> Result<()> {
    let scene = Scene::start().await?;
    let (crd, group) = widget_crd(&["v1"]);
    scene
        .spoke
        .install_crd(&typed_crd(&crd, &[("v1", &["a", "allow"]), ("v2", &["a", "b", "allow"])]))
        .await?;
    for strategy in STRATEGIES {
        let widget = |version, spec| {
            scene.object(
                &format!("{group}/{version}"),
                "Widget",
                &strategy.to_lowercase(),
                json!({"spec": spec}),
            )
        };
        let work = with_strategy(&scene.work(&[]), &widget("v1", json!({})), strategy);
        for stated in [
            widget("v1", json!({"a": 1})),
            widget("v2", json!({"a": 1, "b": 2})),
            widget("v2", json!({"b": 2})),
            widget("v2", json!({"b": 2, "allow": []})),
        ] {
            scene.deliver(&with_manifests(&work, &[&stated])).await?;
            assert_eq!(scene.field(&stated, "/spec").await?, stated["spec"], "{strategy}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn an_edit_that_cannot_stand_beside_the_stated_value_is_replaced_by_it() -> Result<()> {
    let scene = Scene::start().await?;
    let service = scene.object(
        "v1",
        "Service",
        "web",
        json!({"spec": {"ports": [{"name": "http", "port": 80}]}}),
    );
    let web =
        with_app(&scene.deployment("web"), json!({"livenessProbe": {"tcpSocket": {"port": 80}}}));
    scene.deliver(&scene.work(&[&service, &web])).await?;
    let ports = scene.field(&service, "/spec/ports").await?;
    scene
        .spoke
        .patch_as(
            "k9s",
            &service,
            json!([{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]),
        )
        .await?;
    scene.wait_field(&service, "/spec/ports", ports).await?;
    let (pointer, other) = (format!("{APP}/livenessProbe"), json!({"exec": {"command": ["true"]}}));
    let probe = scene.field(&web, &pointer).await?;
    scene
        .spoke
        .patch_as("k9s", &web, json!([{"op": "replace", "path": pointer, "value": other}]))
        .await?;
    scene.wait_field(&web, &pointer, probe).await.map(drop)
}

#[tokio::test]
async fn dropped_replicas_fall_to_one_unless_an_autoscaler_is_there() -> Result<()> {
    let scene = Scene::start().await?;
    for (number, strategy) in STRATEGIES.iter().flat_map(|it| [it; 3]).enumerate() {
        let name = format!("web-{number}");
        let five = with(&scene.deployment(&name), json!({"spec": {"replicas": 5}}));
        let open = with(&five, json!({"spec": {"replicas": null}}));
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
        let spec = json!({"spec": {"scaleTargetRef": target, "minReplicas": 5, "maxReplicas": 9}});
        let autoscaler = scene.object("autoscaling/v2", "HorizontalPodAutoscaler", &name, spec);
        let work = applied_with(&scene.work(&[&five]), &five, json!({"force": true}));
        let work = if *strategy == "Update" { scene.work(&[&five]) } else { work };
        scene.deliver(&work).await?;
        let (manifests, replicas) = match number % 3 {
            0 => (vec![&open], 1),
            1 => (vec![&open, &autoscaler], 5),
            _ => scene.spoke.create(&autoscaler).await.map(|_| (vec![&open], 5))?,
        };
        scene.deliver(&with_manifests(&work, &manifests)).await?;
        let image = format!("{APP}/image");
        scene
            .spoke
            .patch_as("k9s", &open, json!([{"op": "replace", "path": image, "value": "odd"}]))
            .await?;
        let live = scene.wait_field(&open, &image, json!("app:1")).await?;
        assert_eq!(live["spec"]["replicas"], replicas, "{number}");
    }
    Ok(())
}

#[tokio::test]
async fn the_kinds_that_the_other_agent_replaces_are_replaced() -> Result<()> {
    let scene = Scene::start().await?;
    let (class, driver) = (unique("class"), unique("driver"));
    let version = |value: bool| {
        let storage =
            |kind, name, fields| with(&object("storage.k8s.io/v1", kind, "", name), fields);
        [
            scene.object(
                "v1",
                "Secret",
                "s",
                json!({"immutable": true, "stringData": {"a": value.to_string()}}),
            ),
            storage(
                "StorageClass",
                &class,
                json!({"provisioner": "example.com/disk", "parameters": {"a": value.to_string()}}),
            ),
            storage("CSIDriver", &driver, json!({"spec": {"attachRequired": value}})),
        ]
    };
    let (work, new) = (scene.work(&version(false).each_ref()), version(true));
    scene.deliver(&work).await?;
    scene.deliver(&with_manifests(&work, &new.each_ref())).await?;
    assert_eq!(scene.field(&new[0], "/data/a").await?, "dHJ1ZQ==");
    assert_eq!(scene.field(&new[1], "/parameters/a").await?, "true");
    assert_eq!(scene.field(&new[2], "/spec/attachRequired").await?, true);
    Ok(())
}

#[tokio::test]
async fn text_that_yaml_would_fold_is_applied_unchanged() -> Result<()> {
    let scene = Scene::start().await?;
    let text = "a \u{2028} b \u{85} c \u{2029} d \u{7f}\u{9b}\u{feff}\u{fffe} \u{1f600}";
    let settings = scene.config_map("settings", json!({"text": text}));
    let work =
        scene.hub.create(&applied_with(&scene.work(&[&settings]), &settings, json!({}))).await?;
    scene.hub.wait_condition(&work, "Applied", "True").await?;
    assert_eq!(scene.field(&settings, "/data/text").await?, text);
    Ok(())
}

#[tokio::test]
async fn a_claim_whose_class_cannot_be_read_says_so_and_lets_its_consumer_start() -> Result<()> {
    let scene = Scene::without_agent().await?;
    let user = unique("limited");
    let rules = ["work.open-cluster-management.io", "", "apps"]
        .map(|it| json!({"apiGroups": [it], "resources": ["*"], "verbs": ["*"]}));
    scene.spoke.grant(&user, "", json!(rules)).await?;
    let kubeconfig = scene.spoke.user_kubeconfig(&user, &[])?;
    let scene = scene.with_agent(|agent| agent.spoke_kubeconfig(kubeconfig)).await?;
    let spec = json!({"storageClassName": "late", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim = scene.object("v1", "PersistentVolumeClaim", "data", json!({"spec": spec}));
    let work = scene.work(&[&claim, &with_option(&scene.deployment("web"), "phase", "1")]);
    scene.deliver(&work).await?;
    scene
        .wait_saying(&work, "Ready", &["Progressing", "StorageClass cannot be read", "forbidden"])
        .await
        .map(drop)
}
