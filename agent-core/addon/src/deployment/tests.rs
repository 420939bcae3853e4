use std::sync::Arc;

use super::*;
use crate::fixtures::{manifest, target};
use crate::{Config, Updater, config, deployment_config_type};

fn configured(spec: Value) -> Target {
    let object = Arc::new(serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap());
    Target {
        configs: vec![Config { type_: config::type_of(&deployment_config_type()), object }],
        ..target()
    }
}

fn workload(kind: &str, spec: Value) -> Value {
    let mut workload = manifest("v1", kind, "agent");
    workload["spec"] = spec;
    workload
}

fn applied(config: Value, pod: Value) -> Vec<Value> {
    let mut manifests = vec![workload("Pod", pod)];
    apply(&configured(config), &mut manifests).unwrap();
    manifests
}

#[test]
fn every_pod_template_is_placed_and_nothing_else() {
    let pod = json!({"containers": [], "nodeSelector": {"os": "linux"}});
    let mut manifests = vec![
        workload("Pod", pod.clone()),
        workload("StatefulSet", json!({"template": {"spec": pod}})),
        workload("CronJob", json!({"jobTemplate": {"spec": {"template": {"spec": pod}}}})),
        workload("Prometheus", pod.clone()),
    ];
    apply(
        &configured(json!({"nodePlacement": {"tolerations": [{"key": "infra"}]}})),
        &mut manifests,
    )
    .unwrap();
    let has = |word| Vec::from_iter(manifests.iter().map(|it| it.to_string().contains(word)));
    assert_eq!((has("infra"), has("linux")), (vec![true, true, true, false], vec![true; 4]));
}

#[test]
fn the_last_source_that_prefixes_an_image_is_mirrored() {
    let mirror =
        |source: &str, mirror: &str| Mirror { source: source.into(), mirror: mirror.into() };
    let mirrors =
        [mirror("", "all.test/"), mirror("a.test", "one.test"), mirror("a.test/x/", "two.test")];
    assert_eq!(
        ["a.test/x/i:1", "a.test/y/i:1", "b.test/y/i:1", "i"]
            .map(|it| mirrored(it, &mirrors).unwrap()),
        ["two.test/i:1", "one.test/y/i:1", "all.test/i:1", "all.test/i"]
    );
}

#[test]
fn a_clusters_registries_count_where_no_config_has_any() {
    let image = |config: Value, annotation: &str| {
        let (mut target, mut manifests) =
            (configured(config), vec![workload("Pod", json!({"containers": [{"image": "i"}]}))]);
        Arc::make_mut(&mut target.cluster)
            .annotations_mut()
            .insert(names::IMAGE_REGISTRIES.into(), annotation.into());
        apply(&target, &mut manifests)
            .map(|()| manifests[0]["spec"]["containers"][0]["image"].clone())
    };
    let annotation = r#"{"registries": [{"mirror": "cluster.test"}]}"#;
    assert_eq!(image(json!({}), annotation).unwrap(), "cluster.test/i");
    assert_eq!(
        image(json!({"registries": [{"mirror": "config.test"}]}), annotation).unwrap(),
        "config.test/i"
    );
    assert!(image(json!({}), "{").unwrap_err().to_string().contains(names::IMAGE_REGISTRIES));
}

#[test]
fn init_containers_get_resources_and_the_proxy_too() {
    let requirement = |id, cpu| json!({"containerID": id, "resources": {"limits": {"cpu": cpu}}});
    let config = json!({
        "resourceRequirements": [requirement("*:*:*", "1"), requirement("pods:agent:main", "2"), requirement("jobs:*:*", "3")],
        "proxyConfig": {"noProxy": "hub", "caBundle": BASE64_STANDARD.encode("PEM")},
    });
    let stated = json!([{"name": "NO_PROXY", "valueFrom": {}}]);
    let manifests = applied(
        config,
        json!({"containers": [{"name": "main", "env": stated}], "initContainers": [{"name": "init"}]}),
    );
    let variable = |name, value| json!({"name": name, "value": value});
    for (list, cpu) in [("containers", "2"), ("initContainers", "1")] {
        let container = &manifests[0]["spec"][list][0];
        assert_eq!(container["resources"]["limits"]["cpu"], cpu);
        assert_eq!(
            container["volumeMounts"],
            json!([{"name": "proxy-ca", "mountPath": "/managed/proxy-ca"}])
        );
        assert_eq!(
            container["env"],
            json!([
                variable("NO_PROXY", "hub"),
                variable("no_proxy", "hub"),
                variable("CA_BUNDLE_FILE_PATH", "/managed/proxy-ca/ca-bundle.crt")
            ])
        );
    }
    let mut bundle = manifest("v1", "ConfigMap", "logs-proxy-ca");
    bundle["data"] = json!({"ca-bundle.crt": "PEM"});
    assert_eq!(manifests[1..], [bundle]);
}

#[test]
fn a_move_takes_subjects_and_update_strategies_along() {
    let binding = |namespace| {
        let subjects =
            json!([{"kind": "ServiceAccount", "namespace": namespace}, {"kind": "Group"}]);
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "n"}, "subjects": subjects})
    };
    let namespace =
        |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let (mut manifests, mut options) =
        ([namespace("n"), binding("n"), manifest("v1", "Secret", "key")], Options::new("logs"));
    let resource = ResourceIdentifier::new("", "secrets", "n", "key");
    options.updaters =
        vec![Updater { resource, strategy: kubework_api::UpdateStrategyType::CreateOnly.into() }];
    move_into("new", &mut manifests, &mut options);
    assert_eq!(manifests[..2], [namespace("new"), binding("new")]);
    assert_eq!(manifests[2]["metadata"]["namespace"], "new");
    assert_eq!(options.updaters[0].resource.namespace, "new");
}
