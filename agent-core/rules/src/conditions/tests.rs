use serde_json::{Value, from_value, json};

use super::*;

fn rule(mut fields: Value) -> ConditionRule {
    fields["type"] =
        if fields["celExpressions"].is_null() { "WellKnownConditions" } else { "CEL" }.into();
    fields["condition"] = fields["condition"].as_str().unwrap_or(COMPLETE).into();
    from_value(fields).unwrap()
}

fn shown(object: &Value, fields: Value) -> String {
    let show = |found: Condition| format!("{} {}: {}", found.status, found.reason, found.message);
    evaluate(object, &rule(fields)).map(show).unwrap_or_default().replace("ConditionRule", "")
}

fn pod(phase: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "status": {"phase": phase}})
}

#[test]
fn all_expressions_must_hold_and_be_boolean() {
    for (expressions, expected) in [
        (json!(["true", "object.kind == 'Pod'"]), "True Evaluated: Manifest is Complete"),
        (json!(["true", "false", "1 / 0"]), "False Evaluated: Manifest is not Complete"),
        (
            json!(["true", "object.spec.x"]),
            "False ExpressionError: celExpressions[1]: no such key: spec",
        ),
        (
            json!(["object.kind"]),
            "False ExpressionError: celExpressions[0]: expected a boolean result, not a string",
        ),
        (
            json!(["1 =="]),
            "False ExpressionError: celExpressions[0]: the expression ends too early (at character 5)",
        ),
    ] {
        assert_eq!(shown(&pod("Running"), json!({"celExpressions": expressions})), expected);
    }
}

#[test]
fn the_message_expression_overrides_the_message() {
    for (expression, expected) in [
        ("", "plain"),
        ("''", "plain"),
        ("object.kind + ' ' + string(result)", "Pod true"),
        ("1", "messageExpression: expected a string result, not an integer"),
        ("object.x", "messageExpression: no such key: x"),
        (&format!("'{}'", "é".repeat(600)), &"é".repeat(512)),
    ] {
        let fields = json!({"celExpressions": ["true"], "message": "plain", "messageExpression": expression});
        assert_eq!(shown(&pod("Running"), fields), format!("True Evaluated: {expected}"));
    }
}

#[test]
fn a_secrets_values_decide_a_rule_but_reach_no_message() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"k": "hunter2"}});
    let fields = json!({
        "celExpressions": ["object.data.k == 'hunter2'"],
        "messageExpression": "object.data.map(k, k + '=' + object.data[k]).join()",
    });
    assert_eq!(shown(&secret, fields), "True Evaluated: k=***");
}

#[test]
fn jobs_and_pods_are_known_to_complete() {
    let job = |type_, status| json!({"apiVersion": "batch/v1", "kind": "Job", "status": {"conditions": [{"type": type_, "status": status}]}});
    for (object, expected) in [
        (job("Complete", "True"), "True Evaluated: Job is finished"),
        (job("Failed", "True"), "True Evaluated: Job is finished"),
        (job("Complete", "False"), "False Evaluated: Job is not finished"),
        (pod("Succeeded"), "True Evaluated: Pod is in phase Succeeded"),
        (pod("Failed"), "True Evaluated: Pod is in phase Failed"),
        (pod("Running"), "False Evaluated: Pod is in phase Running"),
        (json!({"apiVersion": "v1", "kind": "ConfigMap"}), ""),
    ] {
        assert_eq!(shown(&object, json!({})), expected);
    }
    assert_eq!(shown(&pod("Failed"), json!({"condition": "Other"})), "");
    assert_eq!(shown(&pod("Failed"), json!({"message": "over"})), "True Evaluated: over");
}

#[test]
fn any_kind_is_known_to_be_ready_or_not() {
    let ready = |object| shown(&object, json!({"condition": READY}));
    assert_eq!(
        ready(json!({"apiVersion": "v1", "kind": "ConfigMap"})),
        "True Evaluated: Manifest is Ready"
    );
    assert_eq!(ready(pod("Failed")), "False Evaluated: it failed");
}

#[test]
fn an_objects_rules_share_one_budget() {
    let runaway = format!("['a']{}.size() > 0", ".map(x, x + x)".repeat(40));
    let cheap = rule(json!({"celExpressions": ["true"]}));
    let rules = [cheap.clone(), rule(json!({"celExpressions": [runaway]})), cheap];
    let verdicts: Vec<_> =
        evaluate_all(&pod("Running"), &rules).iter().map(Condition::is_true).collect();
    assert_eq!(verdicts, [true, false, false]);
}

#[test]
fn false_beats_unknown_beats_true_except_for_progressing() {
    use ConditionStatus::{False, True, Unknown};
    for (type_, statuses, expected) in [
        (COMPLETE, &[True, True][..], True),
        (COMPLETE, &[True, Unknown], Unknown),
        (COMPLETE, &[True, Unknown, False], False),
        (PROGRESSING, &[False, Unknown, True], True),
        (PROGRESSING, &[Unknown, False], Unknown),
        (PROGRESSING, &[False], False),
    ] {
        let mut conditions: Vec<_> =
            statuses.iter().map(|status| Condition::new(type_, *status, "R", "")).collect();
        conditions.push(Condition::new("Other", False, "R", ""));
        let sum = aggregate(type_, &conditions);
        assert_eq!((sum.status, sum.reason.as_str()), (expected, "ConditionRulesAggregated"));
    }
}

#[test]
fn a_lone_manifest_lends_the_work_its_message() {
    let done = Condition::new(COMPLETE, true, "R", "all done");
    assert_eq!(aggregate(COMPLETE, [&done]).message, "all done");
    assert_eq!(
        aggregate(COMPLETE, [&done, &done]).message,
        "Complete is True for 2 of 2 manifests"
    );
}
