use super::*;

fn shop() -> Value {
    object("v1", "Namespace", "", "shop")
}

fn keeping(rule: Value) -> Value {
    let knative = object("serving.knative.dev/v1", "Service", "shop", "front");
    let crd = with(mouse_crd(), "/metadata/name", json!("services.serving.knative.dev"));
    let crd = with(crd, "/spec/group", json!("serving.knative.dev"));
    let crd = with(crd, "/spec/names", json!({"kind": "Service", "plural": "services"}));
    let volume = object("v1", "PersistentVolume", "shop", "disk");
    orphaning(work([web(), settings(), mouse(), knative, crd, volume]), [rule])
}

pub(super) fn cases() -> Vec<Case> {
    [rules(), policies(), removals()].into_iter().flatten().collect()
}

fn rules() -> Vec<Case> {
    let rule = |code, text, id| case(code, text, keeping(id), keeping(settings_id()));
    let misspelt = |text, id| rule(Code::OrphanRuleMisspelt, text, id);
    let resource = |word| misspelt("did you mean `configmaps`?", id("", word, "shop", "settings"));
    let unmatched = |text, id| rule(Code::OrphanRuleUnmatched, text, id);
    let with_crd = |resource| {
        let crd_id =
            id("apiextensions.k8s.io", "customresourcedefinitions", "", "mice.zoo.example");
        orphaning(
            work([mouse(), mouse_crd()]),
            [id("zoo.example", resource, "shop", "jerry"), crd_id],
        )
    };
    let mut cases = ["configmap", "ConfigMap", "ConfigMaps", "cm", "confgimaps"]
        .map(resource)
        .into_iter()
        .collect::<Vec<_>>();
    cases.extend([
        misspelt("group `apps`", id("", "deployments", "shop", "web")),
        misspelt("group `apps`", id("apps/v1", "deployments", "shop", "web")),
        misspelt(
            "resource `deployments` and group `apps`",
            id("", "deployments.apps", "shop", "web"),
        ),
        misspelt("an empty group", id("core", "configmaps", "shop", "settings")),
        misspelt("namespace `shop`", id("", "configmaps", "", "settings")),
        misspelt("name `settings`", id("", "configmaps", "shop", "Settings")),
        misspelt("group `zoo.example`", id("", "Mouse.zoo.example", "shop", "jerry")),
        misspelt("an empty namespace", id("", "persistentvolumes", "shop", "disk")),
        case(Code::OrphanRuleMisspelt, "`mice`", with_crd("mouse"), with_crd("mice")),
        rule(Code::OrphanRuleWildcard, "[0].name", id("", "configmaps", "shop", "*")),
        rule(Code::OrphanRuleWildcard, "[0].namespace", id("", "configmaps", "*", "settings")),
        // Each of these may be right for another work, or rests on a guess.
        unmatched("of this work [", id("", "secrets", "shop", "settings")),
        unmatched("namespace `shop`", id("", "configmaps", "other", "settings")),
        unmatched("name `settings`", id("", "configmaps", "shop", "setings")),
        unmatched("group `serving.knative.dev`", id("", "services", "shop", "front")),
        unmatched("`mouses`", id("zoo.example", "mouse", "shop", "jerry")),
        unmatched("namespace `shop`", id("zoo.example", "mouses", "", "jerry")),
    ]);
    cases
}

fn policies() -> Vec<Case> {
    let option = |option| with(work([settings()]), "/spec/deleteOption", option);
    let policy = |name: &str| {
        with(keeping(settings_id()), "/spec/deleteOption/propagationPolicy", name.into())
    };
    let ttl = |seconds: i64, condition: &str| {
        let rules = json!([{"condition": condition, "celExpressions": ["true"]}]);
        let work = configured(web_id(), "conditionRules", rules);
        with(work, "/spec/deleteOption/ttlSecondsAfterFinished", seconds.into())
    };
    let in_shop = |rules: &[Value]| orphaning(work([shop(), settings()]), rules);
    let jerry = id("zoo.example", "mice", "shop", "jerry");
    vec![
        case(
            Code::OrphanRuleForeground,
            "`SelectivelyOrphan`",
            policy("Foreground"),
            policy("Orphan"),
        ),
        case(
            Code::OrphanRulesMissing,
            "mind the spelling",
            option(json!({"propagationPolicy": "SelectivelyOrphan"})),
            option(json!({"propagationPolicy": "Orphan"})),
        ),
        case(Code::OrphanRulesEmpty, "nothing is kept", in_shop(&[]), option(json!({}))),
        case(
            Code::OrphanHolderDeleted,
            "add a rule for namespaces shop",
            in_shop(&[settings_id()]),
            in_shop(&[settings_id(), id("", "namespaces", "", "shop")]),
        ),
        case(
            Code::OrphanHolderDeleted,
            "mice.zoo.example [",
            orphaning(work([mouse(), mouse_crd()]), [jerry]),
            orphaning(work([settings(), mouse_crd()]), [settings_id()]),
        ),
        case(Code::TtlNegative, "-1", ttl(-1, "Complete"), ttl(0, "Complete")),
        case(Code::TtlWithoutComplete, "`Complete`", ttl(60, "Done"), ttl(60, "Complete")),
    ]
}

fn removals() -> Vec<Case> {
    let removing = |manifest, case: Case| Case { old: Some(work([web(), manifest])), ..case };
    let deletes = |text, manifest, right| {
        removing(manifest, case(Code::UpdateDeletesData, text, work([web()]), right))
    };
    let rest_keeping = |rule| orphaning(work([web()]), [rule]);
    let claim = object("v1", "PersistentVolumeClaim", "shop", "data");
    let orphan_all = with(work([web()]), "/spec/deleteOption/propagationPolicy", json!("Orphan"));
    vec![
        deletes("namespaces shop", shop(), work([shop()])),
        deletes("every object of its kind", mouse_crd(), orphan_all),
        deletes("its data", claim, rest_keeping(id("", "persistentvolumeclaims", "shop", "data"))),
        removing(
            settings(),
            case(
                Code::OrphanRuleMisspelt,
                "configmaps shop/settings, which would be deleted",
                rest_keeping(id("", "configmap", "shop", "settings")),
                rest_keeping(settings_id()),
            ),
        ),
    ]
}

#[test]
fn orphaning_rules() {
    check(rules());
}

#[test]
fn policies_and_ttls() {
    check(policies());
}

#[test]
fn updates_that_remove_manifests() {
    check(removals());
}

#[test]
fn a_misspelt_rule_only_warns_if_another_keeps_its_object() {
    let rules = [id("", "configmap", "shop", "settings"), settings_id()];
    let findings = created(&orphaning(work([settings()]), rules));
    assert_eq!(verdicts(&findings), [(Code::OrphanRuleUnmatched, Severity::Warning)]);

    let namesakes = work([settings(), object("v1", "ConfigMap", "other", "settings")]);
    let rules = [id("", "configmaps", "", "settings"), settings_id()];
    let findings = created(&orphaning(namesakes, rules));
    assert_eq!(verdicts(&findings), [(Code::OrphanRuleMisspelt, Severity::Error)]);
}

#[test]
fn an_unknown_kind_may_be_named_in_both_scopes() {
    let pair = ["shop", ""].map(|namespace| id("zoo.example", "mouses", namespace, "jerry"));
    let configs = pair.clone().map(|id| json!({"resourceIdentifier": id}));
    let work = with(orphaning(work([mouse()]), pair), "/spec/manifestConfigs", json!(configs));
    assert_eq!(created(&work), []);
}

#[test]
fn a_removed_namespace_that_is_still_in_use_depends_on_the_agent() {
    let message =
        |rest: Value| updated(&work([shop(), rest.clone()]), &work([rest])).remove(0).message;
    assert!(message(web()).contains("kubework's keeps it"));
    assert!(message(object("v1", "Namespace", "", "other")).starts_with("this update deletes"));
}
