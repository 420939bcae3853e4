use super::*;

pub(super) fn cases() -> Vec<Case> {
    [matching(), feedback(), conditions(), strategies()].into_iter().flatten().collect()
}

fn matching() -> Vec<Case> {
    let create_only = |id| configured(id, "updateStrategy", json!({"type": "CreateOnly"}));
    let unmatched =
        |text, id| case(Code::ConfigUnmatched, text, create_only(id), create_only(web_id()));
    let of_kind = |kind: &str, resource| {
        let work = create_only(id("zoo.example", resource, "shop", "jerry"));
        with(work, "/spec/workload/manifests/0", with(mouse(), "/kind", kind.into()))
    };
    let in_order = |first, second| {
        let config = |name| {
            json!({
                "resourceIdentifier": id("apps", "deployments", "*", name),
                "updateStrategy": {"type": "CreateOnly"},
            })
        };
        let work = work([web(), with(web(), "/metadata/name", json!("api"))]);
        with(work, "/spec/manifestConfigs", json!([config(first), config(second)]))
    };
    vec![
        unmatched("did you mean `deployments`?", id("apps", "deployment", "shop", "web")),
        unmatched("did you mean name `web`?", id("apps", "deployments", "shop", "wbe")),
        unmatched("did you mean group `apps`?", id("", "deployments", "*", "w*")),
        unmatched("name and the namespace only", id("apps", "*", "shop", "web")),
        unmatched("do nothing [", id("", "secrets", "shop", "web")),
        case(Code::ConfigUnmatched, "`rats`", of_kind("Rat", "rat"), of_kind("Redis", "redis")),
        case(
            Code::ConfigShadowed,
            "manifestConfigs[1].updateStrategy: this is never used: manifestConfigs[0]",
            in_order("*", "web"),
            in_order("web", "*"),
        ),
    ]
}

fn feedback() -> Vec<Case> {
    let rules = |rules| configured(web_id(), "feedbackRules", rules);
    let rule = |name: &str, path: &str| json!({"jsonPaths": [{"name": name, "path": path}]});
    let path =
        |code, text, wrong, right| case(code, text, feedback_path(wrong), feedback_path(right));
    let ready = r#".status.conditions[?(@.type=="Ready")].status"#;
    let syntax = |text, wrong| path(Code::FeedbackPathSyntax, text, wrong, ready);
    let no_field = |text, wrong, right| path(Code::PathNoSuchField, text, wrong, right);
    let twice = |path| rules(json!([rule("a", ".status.replicas"), rule("a", path)]));
    let well_known = json!({"type": "WellKnownStatus"});
    let beside_well_known = |name| rules(json!([well_known, rule(name, ".spec.replicas")]));
    let for_version = |version: &str| {
        let pointer = "/spec/manifestConfigs/0/feedbackRules/0/jsonPaths/0/version";
        with(feedback_path(ready), pointer, version.into())
    };
    vec![
        syntax("at character 1 of `{.status.replicas}`", "{.status.replicas}"),
        syntax("at character 1 of", "status.replicas"),
        syntax("at character 33 of", r#".status.conditions[?(@.type=="A"&&@.status=="B")]"#),
        syntax("at character", r#".status.conditions[?(@.type=="A""#),
        no_field("did you mean `readyReplicas`?", ".status.readyReplica", ".status.readyReplicas"),
        no_field("did you mean `type`?", r#".status.conditions[?(@.typ=="A")].status"#, ready),
        no_field("it is a list", ".status.conditions.type", ".status.conditions[*].type"),
        no_field("`replicas` is no list", ".spec.replicas[0]", "..replica"),
        no_field(r"`\.`", ".metadata.labels.example.com/a", r".metadata.labels.example\.com/a"),
        path(
            Code::FeedbackNeedsRaw,
            "RawFeedbackJsonString",
            ".status",
            ".metadata.creationTimestamp",
        ),
        path(
            Code::FeedbackNeedsRaw,
            "a map or a list",
            ".status.conditions[0]",
            ".spec.strategy.rollingUpdate.maxSurge",
        ),
        case(
            Code::FeedbackNameConflict,
            "[1].jsonPaths[0].name",
            twice(ready),
            twice(".status.replicas"),
        ),
        case(
            Code::FeedbackNameWellKnown,
            "`Replicas`",
            beside_well_known("Replicas"),
            rules(json!([rule("Replicas", ".spec.replicas")])),
        ),
        case(
            Code::FeedbackVersionMismatch,
            "write `v1`",
            for_version("apps/v1"),
            for_version("v1"),
        ),
        case(
            Code::NoWellKnownStatus,
            "ConfigMap has no",
            configured(settings_id(), "feedbackRules", json!([well_known])),
            beside_well_known("Wanted"),
        ),
        case(
            Code::RuleIneffective,
            "ignores jsonPaths",
            rules(json!([with(rule("a", ready), "/type", json!("WellKnownStatus"))])),
            rules(json!([rule("a", ready)])),
        ),
        case(
            Code::RuleIneffective,
            "no jsonPaths",
            rules(json!([{"type": "JSONPaths"}])),
            rules(json!([well_known])),
        ),
    ]
}

fn conditions() -> Vec<Case> {
    let rule = |rule| configured(web_id(), "conditionRules", json!([rule]));
    let cel = |source: &str| rule(json!({"condition": "Up", "celExpressions": [source]}));
    let valid =
        "hasConditions(object.status) && object.status.conditions.all(c, c.status == 'True')";
    let invalid = |text, source| case(Code::CelInvalid, text, cel(source), cel(valid));
    let named = |name: &str| rule(json!({"condition": name, "celExpressions": ["true"]}));
    let saying = |message: &str| {
        rule(json!({"condition": "Up", "celExpressions": ["true"], "messageExpression": message}))
    };
    let well_known = |name: &str| rule(json!({"condition": name, "type": "WellKnownConditions"}));
    let many = |distinct: usize| {
        let source = |index: usize| format!("'{}' != '{}'", "x".repeat(1000), index % distinct);
        let sources: Vec<String> = (0..100).map(source).collect();
        rule(json!({"condition": "Up", "celExpressions": sources}))
    };
    vec![
        invalid("celExpressions[0]: at character", "object.status.replicas >"),
        invalid("at character 1 of", "obj.status.replicas > 0"),
        invalid("hasCondition", "hasCondition(object.status)"),
        invalid("result", "result"),
        case(Code::CelInvalid, "messageExpression", saying("reslt"), saying("result ? 'a' : 'b'")),
        case(
            Code::CelMissing,
            "celExpressions",
            rule(json!({"condition": "Up", "type": "CEL"})),
            cel(valid),
        ),
        case(Code::TooManyExpressions, "65,536 bytes", many(100), many(2)),
        case(Code::ConditionNameInvalid, "`Is up`", named("Is up"), named("example.com/is-up")),
        case(Code::ConditionNameInvalid, "316", named(&"a".repeat(317)), named(&"a".repeat(316))),
        case(Code::ConditionNameInvalid, "``", named(""), named("A")),
        case(Code::ConditionReserved, "`Available`", named("Available"), named("Ready")),
        case(Code::NoWellKnownCondition, "Deployment", well_known("Complete"), well_known("Ready")),
        case(
            Code::RuleIneffective,
            "ignores celExpressions",
            rule(
                json!({"condition": "Ready", "type": "WellKnownConditions", "celExpressions": ["true"]}),
            ),
            well_known("Ready"),
        ),
    ]
}

fn strategies() -> Vec<Case> {
    let strategy = |type_: &str, options| {
        configured(web_id(), "updateStrategy", json!({"type": type_, "serverSideApply": options}))
    };
    let ignoring = |notation: &str, source: &str| {
        strategy("ServerSideApply", json!({"ignoreFields": [{notation: [source]}]}))
    };
    let ignore = |code, text, notation, wrong, right| {
        case(code, text, ignoring(notation, wrong), ignoring(notation, right))
    };
    let (path, pointer, jq) = ("jsonPaths", "jsonPointers", "jqPathExpressions");
    let containers = r#".spec.template.spec.containers[] | select(.name == "a") | .name"#;
    vec![
        ignore(Code::IgnoreSyntax, "jsonPaths[0]: at", path, ".spec[", ".spec.replicas"),
        ignore(
            Code::IgnoreSyntax,
            "jsonPointers[0]: at",
            pointer,
            "spec/replicas",
            "/spec/replicas",
        ),
        ignore(Code::IgnoreSyntax, "jqPathExpressions[0]: at", jq, ".spec | select(", containers),
        ignore(Code::IgnoreIdentity, "metadata.name", path, ".metadata", ".metadata.labels"),
        ignore(Code::IgnoreIdentity, "metadata.name", path, "..name", ".spec..name"),
        ignore(Code::IgnoreIdentity, "kind", pointer, "/kind", "/spec/kind"),
        ignore(
            Code::IgnoreIdentity,
            "metadata.namespace",
            jq,
            ".metadata.namespace",
            ".metadata.annotations",
        ),
        ignore(Code::PathNoSuchField, "`replicas`", path, ".spec.replica", ".spec.template"),
        case(
            Code::SsaOptionsUnused,
            "`ServerSideApply`",
            strategy("Update", json!({"force": true})),
            strategy("ServerSideApply", json!({"force": true})),
        ),
    ]
}

#[test]
fn configs_match_manifests() {
    check(matching());
}

#[test]
fn feedback_rules() {
    check(feedback());
}

#[test]
fn condition_rules() {
    check(conditions());
}

#[test]
fn update_strategies() {
    check(strategies());
}

#[test]
fn all_selectors_are_tried_on_one_budget() {
    let ignoring = |sources: &[&str]| {
        let options = json!({"ignoreFields": [{"jqPathExpressions": sources}]});
        let strategy = json!({"type": "ServerSideApply", "serverSideApply": options});
        verdicts(&created(&configured(web_id(), "updateStrategy", strategy)))
    };
    let runaway = "(.,.,.,.,.,.,.,.,.,.) | ".repeat(7) + ".spec";
    assert_eq!(ignoring(&[".kind", &runaway]), [(Code::IgnoreIdentity, Severity::Error)]);
    assert_eq!(ignoring(&[&runaway, ".kind"]), []);
}

#[test]
fn the_position_is_kept_for_editors() {
    let findings = created(&feedback_path(r#".status.conditions[?(@.type=="A"&&@.b)]"#));
    assert_eq!(findings[0].position, Some(32));
}

#[test]
fn the_fields_of_every_built_in_kind_can_be_followed() {
    for kind in crate::kinds::built_ins() {
        // The schemas are those of the APIs that are served by default.
        let Some(version) = kind.version.filter(|it| !it.contains("beta") && !it.contains("alpha"))
        else {
            continue;
        };
        let api_version = format!("{}/{version}", kind.group);
        let manifest = object(api_version.trim_start_matches('/'), &kind.kind, "a", "b");
        let reading = |path| {
            let work = with(feedback_path(path), "/spec/workload/manifests/0", manifest.clone());
            let pointer = "/spec/manifestConfigs/0/resourceIdentifier";
            verdicts(&created(&with(work, pointer, id(&kind.group, &kind.plural, "*", "b"))))
        };
        assert_eq!(reading(".metadata.uid"), [], "{}", kind.kind);
        assert_eq!(reading(".metadata.id"), [(Code::PathNoSuchField, Severity::Warning)]);
    }
}
