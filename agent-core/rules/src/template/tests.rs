use super::*;

fn spec(overrides: &str) -> Value {
    let metadata = json!({"name": "web", "namespace": "shop", "annotations": {SET: overrides}});
    let web = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"replicas": 1, "list": [0]}});
    let config = json!({"resourceIdentifier": {"resource": "deployments", "name": "web"}, "feedbackRules": [{}]});
    json!({"workload": {"manifests": [web]}, "manifestConfigs": [config], "deleteOption": {}})
}

fn cluster() -> ManagedCluster {
    serde_json::from_value(
        json!({"metadata": {"name": "edge", "labels": {"size": "3"}}, "spec": {}}),
    )
    .unwrap()
}

fn rendered(overrides: &str) -> Result<Value, String> {
    let mut specs = Template::new(spec(overrides), BTreeMap::new())?.render(Some(&cluster()))?;
    Ok(specs.get_mut(&0).unwrap()["workload"]["manifests"][0].take())
}

#[test]
fn values_take_their_places() {
    let web = rendered(
        "/spec/replicas: int(managedCluster.metadata.labels.size)\n/spec/list/0: 7\n/metadata/labels/a~1b: managedCluster.metadata.name",
    );
    let web = web.unwrap();
    assert_eq!(web["spec"], json!({"replicas": 3, "list": [7]}));
    assert_eq!(
        web["metadata"],
        json!({"name": "web", "namespace": "shop", "labels": {"a/b": "edge"}})
    );
    assert_eq!(
        rendered("/spec/replicas: managedCluster.metadata.labels.?none").unwrap()["spec"]["replicas"],
        1
    );
    assert_eq!(
        rendered("/spec/replicas: managedCluster.metadata.labels.?size").unwrap()["spec"]["replicas"],
        "3"
    );
}

#[test]
fn a_value_that_cannot_be_had_names_its_field() {
    for (overrides, cause) in [
        (
            "/spec/replicas: managedCluster.metadata.labels.none",
            "Deployment web: /spec/replicas: no such key: none",
        ),
        ("/spec/list/1: 1", "no such place"),
        ("/spec/replicas/more: 1", "no such place"),
        ("/metadata/namespace: 1", "identity"),
        ("/metadata/annotations/kubework.dev~1phase: 1", "options"),
        ("spec.replicas: 1", "starts with a slash"),
        ("- /spec/replicas", "a YAML map"),
        ("/spec/replicas: cluster.size", "unknown variable"),
    ] {
        let error = rendered(overrides).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn only_a_reviewed_template_names_secrets() {
    let secret = |overrides: &str, data: Value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"annotations": {SET: overrides}}, "data": data});
    let naming = secret("/type: \"'Opaque'\"", json!({"secretRef": {"name": "theirs"}}));
    assert!(Template::new(json!({}), [(1, vec![naming])].into()).is_err());
    let computing = secret("/data/secretRef/name: managedCluster.metadata.name", json!({}));
    let template =
        Template::new(json!({"workload": {"manifests": [computing]}}), BTreeMap::new()).unwrap();
    assert!(template.render(Some(&cluster())).unwrap_err().contains("cannot name a Secret"));
}

#[test]
fn a_digest_sees_edits_and_no_defaults() {
    let template = Template::new(spec("/spec/replicas: 2"), BTreeMap::new()).unwrap();
    let digest = template.digests(Some(&cluster())).unwrap()[&0];
    let mut work = json!({"spec": template.render(Some(&cluster())).unwrap()[&0]});
    let stated = work.clone();
    admission::default(&mut work);
    assert_ne!(work, stated);
    assert_eq!([&stated, &work].map(|it| Digest::of_spec(&it["spec"])), [digest; 2]);
    for (pointer, value) in [
        ("/workload/manifests/0/spec/replicas", json!(9)),
        ("/deleteOption/propagationPolicy", json!("Orphan")),
    ] {
        let mut edited = work["spec"].clone();
        *edited.pointer_mut(pointer).unwrap() = value;
        assert_ne!(Digest::of_spec(&edited), digest);
    }
}

#[test]
fn a_revision_has_the_copied_options_and_no_others() {
    let with = |key: &str| revision(&spec(""), &[(key.to_owned(), "true".to_owned())].into());
    assert_eq!(with(options::PAUSED), with("example.com/note"));
    assert_ne!(with(options::PAUSED), with(kubework_api::options::DRIFT));
}
