//! What is said, and how surely. Whether it is true is tested against a real API server.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::admission::{Limits, Rule, Schemas, Severity, Violation, inspect_document, summarize};

fn manifest(api_version: &str, kind: &str, mut fields: Value) -> Value {
    (fields["apiVersion"], fields["kind"]) = (api_version.into(), kind.into());
    fields["metadata"] = json!({"name": "a", "namespace": "shop"});
    fields
}

fn pod_template() -> Value {
    let container = json!({
        "name": "web", "image": "web:1", "ports": [{"containerPort": 80}], "env": [{"name": "PORT", "value": "80"}],
        "resources": {"limits": {"memory": "1Gi"}}, "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    });
    json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container], "volumes": [{"name": "data", "emptyDir": {}}]}})
}

fn web() -> Value {
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "template": pod_template()});
    manifest("apps/v1", "Deployment", json!({"spec": spec}))
}

fn secret() -> Value {
    manifest("v1", "Secret", json!({"data": {}, "stringData": {}}))
}

fn with(mut document: Value, pointer: &str, value: Value) -> Value {
    let pointer = pointer
        .replace("/POD", "/spec/template/spec")
        .replace("/APP", "/spec/template/spec/containers/0");
    let step = |place, token: &str| match token.parse::<usize>() {
        Ok(index) => std::ops::IndexMut::index_mut(place, index),
        Err(_) => std::ops::IndexMut::index_mut(place, token.replace("~1", "/")),
    };
    *pointer.split('/').skip(1).fold(&mut document, step) = value;
    document
}

fn work(manifests: impl Into<Vec<Value>>) -> Value {
    let spec = json!({"workload": {"manifests": manifests.into()}});
    manifest("work.open-cluster-management.io/v1", "ManifestWork", json!({"spec": spec}))
}

fn inspect(work: &Value, old: Option<&Value>) -> Vec<Violation> {
    inspect_document(work, old, &Limits::default(), &Schemas::default())
}

fn severities(work: &Value, old: Option<&Value>) -> Vec<Severity> {
    inspect(work, old).iter().map(|it| it.severity).collect()
}

#[test]
fn everyday_mistakes_are_denied_with_their_place_and_their_fix() {
    let job = json!({"template": with(pod_template(), "/spec/restartPolicy", json!("Never"))});
    let cron = manifest(
        "batch/v1",
        "CronJob",
        json!({"spec": {"schedule": "0 * * * *", "jobTemplate": {"spec": job}}}),
    );
    let job = manifest("batch/v1", "Job", json!({"spec": job}));
    let service = manifest("v1", "Service", json!({"spec": {"ports": [{"port": 80}]}}));
    let map = manifest("v1", "ConfigMap", json!({}));
    let role = manifest(
        "rbac.authorization.k8s.io/v1",
        "Role",
        json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}),
    );
    let path = json!({"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "a", "port": {"number": 80}}}});
    let ingress = manifest(
        "networking.k8s.io/v1",
        "Ingress",
        json!({"spec": {"rules": [{"http": {"paths": [path]}}]}}),
    );
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim = manifest("v1", "PersistentVolumeClaim", json!({"spec": claim}));
    let (web, secret) = (web(), secret());
    for (right, pointer, value, words) in [
        (
            &web,
            "/spec/replica",
            json!(3),
            "spec.replica: there is no field `replica`; did you mean `replicas`?",
        ),
        (&web, "/spec/replicas", json!("3"), "remove its quotes"),
        (
            &web,
            "/APP/env/0/value",
            json!(80),
            "env[0].value: the value must be a string, not a number; quote it",
        ),
        (&web, "/APP/resources/limits/memory", json!("1GB"), "did you mean `1G`?"),
        (&web, "/APP/resources/requests/memory", json!("2Gi"), "requests.memory"),
        (&web, "/APP/imagePullPolicy", json!("always"), "did you mean `Always`?"),
        (&web, "/APP/ports/0/containerPort", json!(70000), "from 1 to 65535"),
        (&web, "/APP/volumeMounts/0/name", json!("cache"), "volumeMounts[0].name"),
        (&web, "/APP/name", json!("Web"), "no DNS label"),
        (&web, "/spec/selector/matchLabels/app", json!("api"), "selector"),
        (&web, "/metadata/labels/version", json!("1.0 beta"), "no label value"),
        (&web, "/APP/resources/requests/nvidia.com~1gpu", json!(1), "cannot be overcommitted"),
        (
            &web,
            "/APP/env/0",
            json!({"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels"}}}),
            "['KEY']",
        ),
        (
            &service,
            "/spec",
            json!({"type": "NodePort", "ports": [{"name": "a", "port": 1, "nodePort": 30000}, {"name": "b", "port": 2, "nodePort": 30000}]}),
            "ports[1].nodePort",
        ),
        (&map, "/data/debug", json!(true), "quote it"),
        (&map, "/metadata/name", json!("My_Map"), "no DNS subdomain"),
        (&secret, "/data/password", json!("plain text"), "under `stringData`"),
        (&job, "/POD/restartPolicy", Value::Null, "restartPolicy"),
        (&cron, "/spec/schedule", json!("0 25 * * *"), "spec.schedule"),
        (
            &service,
            "/spec/ports",
            json!([{"port": 80}, {"port": 443, "name": "tls"}]),
            "ports[0].name",
        ),
        (&role, "/rules/0/apiGroups", Value::Null, "rules[0].apiGroups"),
        (&ingress, "/spec/rules/0/http/paths/0/pathType", Value::Null, "pathType"),
        (&claim, "/spec/resources", Value::Null, "spec.resources"),
    ] {
        assert_eq!(inspect(&work([right.clone()]), None), [], "{pointer}");
        let found = inspect(&work([with(right.clone(), pointer, value)]), None);
        assert!(
            matches!(&found[..], [only] if only.is_error() && only.to_string().contains(words)),
            "{pointer}: {found:#?}"
        );
    }
}

#[test]
fn a_field_that_a_later_kubernetes_may_have_is_a_warning() {
    for (pointer, words) in [
        ("/spec/containers", "under `template.spec`"),
        ("/POD/teleport", "no field `teleport`"),
        ("/apiVersion", "did you mean `apps/v1`?"),
    ] {
        let found = inspect(&work([with(web(), pointer, json!("apps/v2"))]), None);
        assert!(
            matches!(&found[..], [only] if !only.is_error() && only.to_string().contains(words)),
            "{found:#?}"
        );
    }
}

#[test]
fn an_update_is_denied_only_for_a_fault_of_its_own() {
    let faulty = with(web(), "/APP/env/0/value", json!(80));
    let old = work([faulty.clone()]);
    let moved =
        with(faulty.clone(), "/APP/env", json!([{"name": "A"}, {"name": "PORT", "value": 80}]));
    assert_eq!(severities(&work([secret(), moved]), Some(&old)), [Severity::Warning]);
    let doubled =
        with(faulty, "/APP/env", json!([{"name": "PORT", "value": 80}, {"name": "A", "value": 1}]));
    assert_eq!(severities(&work([doubled]), Some(&old)), [Severity::Error, Severity::Warning]);
}

#[test]
fn a_manifest_that_is_not_written_whole_need_not_be_whole() {
    let partial = work([manifest("apps/v1", "Deployment", json!({"spec": {"replicas": 2}}))]);
    let under = |strategy| {
        let id =
            json!({"group": "apps", "resource": "deployments", "namespace": "shop", "name": "a"});
        let configs = json!([{"resourceIdentifier": id, "updateStrategy": {"type": strategy}}]);
        BTreeSet::from_iter(severities(
            &with(partial.clone(), "/spec/manifestConfigs", configs),
            None,
        ))
    };
    assert_eq!(under("Update"), [Severity::Error].into());
    assert_eq!(under("ServerSideApply"), [Severity::Warning].into());
    assert_eq!(under("ReadOnly"), [].into());
}

#[test]
fn a_custom_resource_meets_its_crd_from_the_work_or_from_elsewhere() {
    let rules = json!([
        {"rule": "self.size != 7", "message": "seven is unlucky"}, {"rule": "!has(self.owner)"},
        {"rule": "!has(self.tags) || self.tags == ['a', 'b']"}, {"rule": "!has(self.tags) || size(self.tags) < 3"},
    ]);
    let fields = json!({
        "size": {"type": "integer", "maximum": 9}, "owner": {"type": "string", "nullable": true},
        "tags": {"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"},
    });
    let spec = json!({"type": "object", "properties": fields, "x-kubernetes-validations": rules});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "toys.a.example"},
        "spec": {
            "group": "a.example", "scope": "Namespaced", "names": {"kind": "Toy", "plural": "toys"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    let mut schemas = Schemas::default();
    schemas.add(&crd.to_string()).unwrap();
    for (spec, rule) in [
        (json!({"size": 1, "owner": null, "tags": ["b", "a"]}), None),
        (json!({"size": 1, "tags": ["a", "b", "c"]}), Some(Rule::CrdRuleFailed)),
        (json!({"size": 7}), Some(Rule::CrdRuleFailed)),
        (json!({"size": 10}), Some(Rule::FieldInvalid)),
        (json!({"size": 1, "colour": 1}), Some(Rule::FieldUnknown)),
    ] {
        let toy = manifest("a.example/v1", "Toy", json!({"spec": spec}));
        let given = inspect_document(&work([toy.clone()]), None, &Limits::default(), &schemas);
        for found in [given, inspect(&work([toy.clone(), crd.clone()]), None)] {
            assert_eq!(Vec::from_iter(found.iter().map(|it| it.rule)), Vec::from_iter(rule));
        }
        assert_eq!(inspect(&work([toy]), None), []);
    }
}

#[test]
fn encrypted_secrets_and_untimely_hooks_are_named() {
    let rules = |manifest| {
        Vec::from_iter(inspect(&work([manifest]), None).iter().map(|it| (it.rule, it.severity)))
    };
    let encrypted = with(secret(), "/data/a", json!("ENC[AES256_GCM,data:x,type:str]"));
    assert_eq!(
        rules(with(encrypted, "/sops", json!({"version": "3"}))),
        [(Rule::SecretEncrypted, Severity::Error)]
    );
    let hook = |name: &str| rules(with(web(), "/metadata/annotations/helm.sh~1hook", name.into()));
    assert_eq!(hook("pre-delete, test"), [(Rule::HelmHook, Severity::Warning)]);
    assert_eq!(hook("post-install,pre-delete"), []);
}

#[test]
fn no_violation_quotes_a_secrets_value() {
    for pointer in [
        "/data/a",
        "/data",
        "/stringData",
        "/stringdata/a",
        "/data/a/b",
        "/immutable",
        "/a",
        "/data/a:hunter2",
        "/a=hunter2",
    ] {
        let found = inspect(&work([with(secret(), pointer, json!("hunter2!"))]), None);
        assert!(
            !found.is_empty() && !format!("{found:?}").contains("hunter"),
            "{pointer}: {found:?}"
        );
    }
    let registry = with(secret(), "/type", json!("kubernetes.io/dockerconfigjson"));
    let found =
        inspect(&work([with(registry, "/stringData/.dockerconfigjson", json!("hunter2"))]), None);
    assert!(found.len() == 1 && !format!("{found:?}").contains("hunter"), "{found:?}");
}

#[test]
fn fifty_with_one_cause_are_one_line_that_names_the_flag() {
    let homeless = (0..50).map(|at| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("a{at}")}}));
    let told = summarize(&inspect(&work(Vec::from_iter(homeless)), None));
    let [only] = &told[..] else { panic!("{told:#?}") };
    assert!(
        only.message.contains("first of 50") && only.to_string().contains("--target-namespace"),
        "{only}"
    );
}

#[test]
fn a_replica_set_is_checked_outside_its_template_too() {
    let spec =
        json!({"manifestWorkTemplate": work([web()])["spec"], "placementRefs": [{"name": "all"}]});
    let set = manifest(
        "work.open-cluster-management.io/v1alpha1",
        "ManifestWorkReplicaSet",
        json!({"spec": spec}),
    );
    assert_eq!(inspect(&set, None), []);
    let found = inspect(
        &with(set, "/spec/placementRefs/0/rolloutStrategy/type", json!("progressive")),
        None,
    );
    assert!(
        matches!(&found[..], [only] if only.to_string().contains("did you mean `Progressive`?")),
        "{found:#?}"
    );
}

#[test]
fn the_manual_lists_every_rule() {
    let fleets =
        include_str!("../../../../../docs/fleets.md").split_once("## Admission").unwrap().1;
    let manual =
        [include_str!("../../../../../docs/manifests.md"), fleets.split("\n## ").next().unwrap()]
            .concat();
    let names = include_str!("../violation.rs")
        .lines()
        .filter_map(|line| line.trim().strip_prefix("/// `")?.strip_suffix('`'));
    let listed = manual.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    assert_eq!(Vec::from_iter(listed), Vec::from_iter(names));
}

#[test]
fn a_clone_source_and_its_claim_are_checked_as_a_pair() {
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim = manifest("v1", "PersistentVolumeClaim", json!({"spec": spec}));
    let golden = with(claim.clone(), "/metadata/name", json!("golden"));
    let spec = json!({"source": {"kind": "PersistentVolumeClaim", "name": "golden"}});
    let source = manifest("cdi.kubevirt.io/v1beta1", "VolumeCloneSource", json!({"spec": spec}));
    let source = with(source, "/metadata/name", json!("seed"));
    let reference =
        json!({"apiGroup": "cdi.kubevirt.io", "kind": "VolumeCloneSource", "name": "seed"});
    let right = json!([golden, source, with(claim, "/spec/dataSourceRef", reference)]);
    let found = |manifests: Value| inspect(&work(manifests.as_array().unwrap().clone()), None);
    assert_eq!(found(right.clone()), []);
    assert_eq!(
        found(with(right.clone(), "/2/spec/dataSourceRef/name", json!("on-the-cluster"))),
        []
    );
    for (pointer, value, words) in [
        ("/1/spec/prealocation", json!(true), "did you mean `preallocation`?"),
        ("/1/spec/source/kind", json!("PVC"), "must be a PersistentVolumeClaim"),
        ("/1/spec/source/name", json!("a"), "its own source"),
        ("/1/metadata/namespace", json!("images"), "is in the namespace `images`"),
        ("/2/spec/dataSourceRef/namespace", json!("shop"), "the volume is then empty"),
        ("/2/spec/dataSourceRef/name", json!("sede"), "did you mean `seed`?"),
        ("/2/spec/dataSourceRef/apiGroup", json!("kubevirt.io"), "did you mean `cdi.kubevirt.io`?"),
        (
            "/2/spec/dataSourceRef/kind",
            json!("VolumeClonSource"),
            "did you mean `VolumeCloneSource`?",
        ),
        ("/2/spec/storageClassName", json!(""), "needs a StorageClass"),
        ("/2/spec/volumeName", json!("old"), "gets no clone"),
        ("/2/metadata/annotations/cdi.kubevirt.io~1clonePhase", json!("Succeeded"), "own status"),
        (
            "/0/spec/dataSource",
            json!({"apiGroup": "cdi.kubevirt.io", "kind": "VolumeCloneSource", "name": "seed"}),
            "`dataSourceRef`?",
        ),
        ("/2/spec/resources/requests/storage", json!("1G"), "requests less than its source"),
    ] {
        let found = found(with(right.clone(), pointer, value));
        assert!(found.len() == 1 && format!("{found:?}").contains(words), "{pointer}: {found:?}");
    }
}
