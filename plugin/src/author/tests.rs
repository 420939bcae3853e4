use clap::Parser;
use serde_json::{Value, json};

use super::*;

const SHOP: &str = "
- {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
- {apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: web}}
- {apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: api}}
- {apiVersion: v1, kind: Secret, metadata: {name: key}}
- {apiVersion: zoo.example/v1, kind: Mouse, metadata: {namespace: shop, name: jerry}}";

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    options: OptionArgs,
}

fn try_build(input: &str, old: Option<&Value>, flags: &str) -> Result<Value> {
    let flags = Flags::try_parse_from(["test"].into_iter().chain(flags.split_whitespace()))?;
    let documents = crate::input::parse("f", input.as_bytes())?.documents;
    let old = old.cloned().map(Work::from);
    let work =
        Blueprint::all_of(documents, Some("w"))?[0].build("c", old.as_ref(), &flags.options)?;
    Ok(work.json().clone())
}

fn build(input: &str, old: Option<&Value>, flags: &str) -> Value {
    try_build(input, old, flags).unwrap()
}

fn deployment(name: &str) -> Value {
    json!({"group": "apps", "resource": "deployments", "namespace": "shop", "name": name})
}

#[test]
fn options_for_one_object_share_a_config_and_repeat_without_effect() {
    let flags = "--feedback deploy/web --feedback deploy/web:up=.status.a[?(@.b==1)] --watch-feedback \
        --ignore-field deploy/web:.spec.replicas --ignore-field deploy/web:/spec/paused --force-conflicts \
        --ignore-field-until-change deploy/web:jq:.spec.x --condition deploy/web:Up=a==1 --condition deploy/web:Up=b";
    let work = build(SHOP, None, flags);
    let expected = json!([{
        "resourceIdentifier": deployment("web"),
        "feedbackRules": [
            {"type": "WellKnownStatus"},
            {"type": "JSONPaths", "jsonPaths": [{"name": "up", "path": ".status.a[?(@.b==1)]"}]},
        ],
        "feedbackScrapeType": "Watch",
        "conditionRules": [{"condition": "Up", "type": "CEL", "celExpressions": ["a==1", "b"]}],
        "updateStrategy": {"type": "ServerSideApply", "serverSideApply": {"force": true, "ignoreFields": [
            {"condition": "OnSpokePresent", "jsonPaths": [".spec.replicas"], "jsonPointers": ["/spec/paused"]},
            {"condition": "OnSpokeChange", "jqPathExpressions": [".spec.x"]},
        ]}},
    }]);
    assert_eq!(work["spec"]["manifestConfigs"], expected);
    assert_eq!(build(SHOP, Some(&work), flags), work);
}

#[test]
fn a_setting_gets_ahead_of_a_wildcard_and_inherits_from_it() {
    let mut old = build(SHOP, None, "");
    let wildcard = json!({"resourceIdentifier": deployment("*"), "feedbackRules": [{"type": "WellKnownStatus"}]});
    old["spec"]["manifestConfigs"] = json!([wildcard]);
    let configs = &build("", Some(&old), "--feedback deploy/web:a=.b")["spec"]["manifestConfigs"];
    assert_eq!(configs[0]["resourceIdentifier"], deployment("web"));
    assert_eq!(configs[0]["feedbackRules"].as_array().unwrap().len(), 2);
    assert_eq!(configs[1], wildcard);
}

#[test]
fn a_work_with_an_unknown_value_keeps_its_manifests_namespaces_and_options() {
    let mut old = build(SHOP, None, "--target-namespace shop --adopt ns/shop=keep");
    old["spec"]["deleteOption"] = json!({"propagationPolicy": "Later"});
    assert_eq!(build(SHOP, Some(&old), ""), old);
}

#[test]
fn an_update_keeps_what_it_does_not_mention() {
    let flags = "--target-namespace shop --orphan secret/key --adopt ns/shop=keep --ttl 1m --label a=b \
        --executor shop/bot --strategy deploy/*=CreateOnly --depends-on db,cache --phase deploy/web=2";
    let mut old = build(SHOP, None, flags);
    assert_eq!(old["spec"]["workload"]["manifests"][0]["metadata"].get("namespace"), None);
    assert_eq!(old["spec"]["workload"]["manifests"][3]["metadata"]["namespace"], "shop");
    old["spec"]["future"] = 1.into();
    old["spec"]["manifestConfigs"][0]["future"] = 2.into();
    assert_eq!(build(SHOP, Some(&old), ""), old);
    assert_eq!(build(SHOP, Some(&old), flags), old);
}

#[test]
fn reset_clears_each_setting() {
    let flags = "--feedback deploy/web --watch-feedback --strategy ReadOnly --condition deploy/web:Ready --orphan deploy/* \
        --ttl 5 --executor a/b --depends-on db --recreate deploy/api --label a=b";
    let old = build(SHOP, None, flags);
    let reset = "--reset feedback,strategy,conditions,orphan,ttl,executor,depends-on,manifest-options --label a-";
    assert_eq!(build(SHOP, Some(&old), reset), build(SHOP, None, ""));
}

#[test]
fn orphaning_names_objects_exactly_and_never_narrows_by_accident() {
    let work = build(SHOP, None, "--orphan deploy/* --orphan mice.zoo.example/jerry");
    let mouse =
        json!({"group": "zoo.example", "resource": "mice", "namespace": "shop", "name": "jerry"});
    let rules = &work["spec"]["deleteOption"]["selectivelyOrphans"]["orphaningRules"];
    let bare = json!(kubework_api::ResourceIdentifier::new("zoo.example", "mice", "", "jerry"));
    assert_eq!(*rules, json!([deployment("web"), deployment("api"), mouse, bare]));

    let all = build("", Some(&work), "--orphan");
    assert_eq!(all["spec"]["deleteOption"], json!({"propagationPolicy": "Orphan"}));
    assert_eq!(build("", Some(&all), "--orphan deploy/web"), all);
}

#[test]
fn a_whole_work_is_laid_over_the_stored_one() {
    let mut old = build(SHOP, None, "--orphan --executor a/b --label a=b");
    old["metadata"]["finalizers"] = json!(["agent"]);
    let file = "{kind: ManifestWork, metadata: {labels: {c: d}, finalizers: []}, spec: {executor: null, workload: {manifests: []}}}";
    let new = build(file, Some(&old), "");
    assert_eq!(
        new["spec"],
        json!({"deleteOption": {"propagationPolicy": "Orphan"}, "workload": {"manifests": []}})
    );
    assert_eq!(new["metadata"]["labels"], json!({"a": "b", "c": "d"}));
    assert_eq!(new["metadata"]["finalizers"], json!(["agent"]));
}

#[test]
fn contradictions_are_refused() {
    let error = |input, flags| try_build(input, None, flags).unwrap_err().to_string();
    assert!(
        error(SHOP, "--strategy ReadOnly --ignore-field deploy/web:.a")
            .contains("needs the strategy")
    );
    let misspelt = "{apiVersion: work.open-cluster-management.io/v1, kind: Manifestwork, spec: {workload: {}}}";
    assert!(error(misspelt, "").ends_with("must be ManifestWork"));
    assert!(error(SHOP, "--watch-feedback").contains("needs some --feedback"));
    assert!(error(SHOP, "--force-conflicts").contains("needs --strategy"));
    assert!(
        error("[{kind: ManifestWork}, {kind: Pod}]", "").contains("mixes a ManifestWork (f:1:2)")
    );
    assert!(
        error("{kind: ManifestWork, spec: {workload: 1}}", "--orphan a/b")
            .contains("does not decode")
    );
}

#[test]
fn an_unknown_kind_is_named_in_both_scopes() {
    let issuer = "{apiVersion: cert.example/v1, kind: ClusterIssuer, metadata: {name: le}}";
    let flags = "--target-namespace shop --orphan clusterissuer/le --strategy ReadOnly";
    let work = Work::from(build(issuer, None, flags));
    for namespace in ["shop", ""] {
        let id = kubework_api::ResourceIdentifier::new(
            "cert.example",
            "clusterissuers",
            namespace,
            "le",
        );
        assert!(work.spec.orphans(&id));
        assert!(work.spec.manifest_configs.iter().any(|config| config.resource_identifier == id));
    }
    assert_eq!(findings(Carrier::Work, &work, None, &Limits::default(), &Schemas::default()), []);
}

const WHOLE: &str = "
kind: ManifestWork
spec:
  workload: {manifests: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}]}
  deleteOption:
    propagationPolicy: SelectivelyOrphan
    selectivelyOrphans: {orphaningRules: [{resource: deployments, name: web}, {resource: deployments, name: api}]}";

#[test]
fn a_whole_work_keeps_its_manifests_options() {
    let old =
        build(WHOLE, None, "--adopt deploy/web=keep --phase deploy/web=1 --recreate deploy/web");
    assert_eq!(build(WHOLE, Some(&old), ""), old);
    assert_eq!(build(WHOLE, Some(&old), "--reset manifest-options"), build(WHOLE, None, ""));
}

#[test]
fn defaults_see_inherited_namespaces_and_removed_manifests() {
    let work = build(WHOLE, Some(&build(SHOP, None, "")), "");
    let rules = &work["spec"]["deleteOption"]["selectivelyOrphans"]["orphaningRules"];
    assert_eq!(*rules, json!([deployment("web"), deployment("api")]));
}
