use super::*;

pub(super) fn cases() -> Vec<Case> {
    let valid = || feedback_path(".status.replicas");
    let set = |code, text, pointer, value| case(code, text, with(valid(), pointer, value), valid());
    let unknown = |text, pointer| set(Code::SchemaUnknownField, text, pointer, json!({}));
    let invalid = |text, pointer, value| set(Code::SchemaInvalidValue, text, pointer, value);
    let field = json!({"name": "a", "path": ".status.replicas"});
    let manager = json!({"type": "ServerSideApply", "serverSideApply": {"fieldManager": "me"}});
    vec![
        unknown("did you mean `deleteOption`?", "/spec/deleteOptions"),
        unknown("did you mean `selectivelyOrphans`?", "/spec/deleteOption/selectivelyOrphan"),
        unknown("here are apiVersion, kind", "/workload"),
        unknown("did you mean `labels`?", "/metadata/lables"),
        unknown("did you mean `namespace`?", "/spec/workload/manifests/0/metadata/nameSpace"),
        set(
            Code::SchemaUnknownField,
            "did you mean `resourceIdentifier`?",
            "/spec/manifestConfigs/0",
            json!({"resourceIdentifer": web_id()}),
        ),
        set(Code::SchemaMissingField, "metadata.name", "/metadata/name", Value::Null),
        set(
            Code::SchemaMissingField,
            "resourceIdentifier.resource",
            "/spec/manifestConfigs/0/resourceIdentifier/resource",
            Value::Null,
        ),
        invalid("did you mean `Orphan`?", "/spec/deleteOption/propagationPolicy", json!("orphan")),
        invalid(
            "a whole number, not a string",
            "/spec/deleteOption/ttlSecondsAfterFinished",
            json!("5m"),
        ),
        invalid("a list, not a map", "/spec/workload/manifests", web()),
        invalid("`^work-agent`", "/spec/manifestConfigs/0/updateStrategy", manager),
        invalid("lower-case", "/metadata/name", json!("My_Work")),
        invalid("the apiVersion must be", "/apiVersion", json!("v1")),
        invalid("quote it", "/metadata/annotations/kubework.dev~1suspend", json!(true)),
        set(
            Code::SchemaDuplicateKey,
            "jsonPaths[1].name",
            "/spec/manifestConfigs/0/feedbackRules/0/jsonPaths",
            json!([field, field]),
        ),
    ]
}

#[test]
fn the_schema_is_checked() {
    check(cases());
}

#[test]
fn nulls_status_and_a_manifests_own_fields_are_no_fault() {
    let mut exported = feedback_path(".status.replicas");
    for pointer in ["/spec/executor", "/spec/manifestConfigs/0/conditionRules", "/metadata/labels"]
    {
        exported = with(exported, pointer, Value::Null);
    }
    let exported = with(exported, "/status/conditions", json!([]));
    assert_eq!(created(&with(exported, "/spec/workload/manifests/0/anything", json!(1))), []);
}

#[test]
fn an_unknown_field_does_not_hide_other_findings() {
    let findings = created(&with(feedback_path("status"), "/spec/colour", json!("red")));
    let codes: Vec<Code> = findings.iter().map(|finding| finding.code).collect();
    assert_eq!(codes, [Code::SchemaUnknownField, Code::FeedbackPathSyntax]);
}
