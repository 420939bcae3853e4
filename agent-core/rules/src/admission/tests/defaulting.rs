use super::*;

const FIRST_RULE: &str = "/spec/deleteOption/selectivelyOrphans/orphaningRules/0";

fn defaulted(mut work: Value) -> Value {
    default(&mut work);
    work
}

fn completed(manifests: &[Value], rule: Value) -> Value {
    defaulted(orphaning(work(manifests), [rule])).pointer(FIRST_RULE).unwrap().clone()
}

#[test]
fn an_identifier_is_completed_when_one_manifest_fits() {
    let bare = json!({"resource": "deployments", "name": "web"});
    let elsewhere = with(web(), "/metadata/namespace", json!("other"));
    assert_eq!(completed(&[web(), settings()], bare.clone()), web_id());
    assert_eq!(completed(&[web(), elsewhere.clone()], bare.clone()), bare);
    assert_eq!(completed(&[settings()], bare.clone()), bare);
    assert_eq!(
        completed(&[web(), elsewhere], with(bare.clone(), "/namespace", json!("shop"))),
        web_id()
    );

    let config = defaulted(configured(bare, "feedbackRules", json!([])));
    assert_eq!(config["spec"]["manifestConfigs"][0]["resourceIdentifier"], web_id());
}

#[test]
fn a_key_that_is_present_stays_even_if_empty() {
    let empty = id("", "deployments", "", "web");
    assert_eq!(completed(&[web()], empty.clone()), empty);
}

#[test]
fn nothing_that_could_be_right_as_written_is_completed() {
    let jerry =
        |resource: &str| json!({"group": "zoo.example", "resource": resource, "name": "jerry"});
    assert_eq!(completed(&[mouse()], jerry("mouses")), jerry("mouses"));
    assert_eq!(completed(&[mouse(), mouse_crd()], jerry("mice"))["namespace"], "shop");

    let core_service = json!({"resource": "services", "namespace": "shop", "name": "web"});
    let knative = object("serving.knative.dev/v1", "Service", "shop", "web");
    assert_eq!(completed(&[knative], core_service.clone()), core_service);
}

#[test]
fn a_rule_is_completed_from_the_manifest_that_its_update_removes() {
    let old = work([web(), settings()])["spec"].to_string();
    let new = orphaning(work([web()]), [json!({"resource": "configmaps", "name": "settings"})]);
    let additions = defaults(Carrier::Work, &new["spec"].to_string(), Some(&old));
    let additions: Vec<_> = additions.into_iter().map(|it| (it.path.pointer(), it.value)).collect();
    assert_eq!(additions, [(format!("{FIRST_RULE}/namespace"), "shop".to_owned())]);
}

#[test]
fn an_unchanged_spec_is_left_alone() {
    let bare = json!({"resource": "deployments", "name": "web"});
    let spec = orphaning(work([web()]), [bare])["spec"].to_string();
    assert_eq!(defaults(Carrier::Work, &spec, None).len(), 2);
    assert_eq!(defaults(Carrier::Work, &spec, Some(&spec)), []);
}

#[test]
fn types_follow_from_other_fields_and_the_crds_defaults_are_added() {
    let (paths, account) =
        (json!([{"name": "a", "path": ".a"}]), json!({"namespace": "a", "name": "b"}));
    let written = json!({
        "deleteOption": {},
        "executor": {"subject": {"serviceAccount": account}},
        "manifestConfigs": [{
            "feedbackRules": [{}, {"jsonPaths": paths}],
            "conditionRules": [{"condition": "A"}, {"condition": "B", "celExpressions": ["true"]}],
            "updateStrategy": {"serverSideApply": {"ignoreFields": [{}]}},
        }],
    });
    let expected = json!({
        "deleteOption": {"propagationPolicy": "Foreground"},
        "executor": {"subject": {"type": "ServiceAccount", "serviceAccount": account}},
        "manifestConfigs": [{
            "feedbackScrapeType": "Poll",
            "feedbackRules": [{"type": "WellKnownStatus"}, {"type": "JSONPaths", "jsonPaths": paths}],
            "conditionRules": [
                {"type": "WellKnownConditions", "condition": "A"},
                {"type": "CEL", "condition": "B", "celExpressions": ["true"]},
            ],
            "updateStrategy": {"type": "Update", "serverSideApply": {
                "fieldManager": "work-agent",
                "ignoreFields": [{"condition": "OnSpokePresent"}],
            }},
        }],
    });
    assert_eq!(defaulted(json!({"spec": written}))["spec"], expected);
}

#[test]
fn no_absent_section_is_added() {
    assert_eq!(defaulted(work([web()])), work([web()]));
}
