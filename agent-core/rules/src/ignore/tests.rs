use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn pod() -> Value {
    json!({
        "notes": {"a.io/x": "hunter2", "a.io/y": null, "b~": 1},
        "list": [
            {"name": "app", "env": [{"name": "A"}, {"name": "B"}], "port": 80},
            {"name": "istio-proxy", "port": 443},
            {"name": "istio-init", "env": []},
        ],
    })
}

/// The located paths, each written as `a/0/b`.
fn located(selector: Result<FieldSelector, SyntaxError>) -> String {
    let show = |step: &Step| match step {
        Step::Key(key) => key.clone(),
        Step::Index(index) => index.to_string(),
    };
    let paths = selector.unwrap().locate(&pod()).unwrap();
    let paths = paths.iter().map(|path| path.iter().map(show).collect::<Vec<_>>().join("/"));
    paths.collect::<Vec<_>>().join(" ")
}

#[test]
fn json_paths_locate_what_exists() {
    for (path, expected) in [
        (".list[*].port", "list/0/port list/1/port"),
        (r#".list[?(@.name=="app")].env[1]"#, "list/0/env/1"),
        (r".notes.a\.io/y", "notes/a.io/y"),
        (".list[2,0,0].name", "list/0/name list/2/name"),
        (".list[*].env[0].name", "list/0/env/0/name"),
        (".list[1:9]", "list/1 list/2"),
        (".missing.deeper", ""),
    ] {
        assert_eq!(located(FieldSelector::json_path(path)), expected, "{path}");
    }
}

#[test]
fn pointers_locate_what_exists() {
    for (pointer, expected) in [
        ("/list/1/port", "list/1/port"),
        ("/notes/a.io~1x", "notes/a.io/x"),
        ("/notes/b~0", "notes/b~"),
        ("/list/9", ""),
        ("/list/-", ""),
    ] {
        assert_eq!(located(FieldSelector::json_pointer(pointer)), expected, "{pointer}");
    }
}

#[test]
fn jq_locates_what_exists() {
    for (expression, expected) in [
        (r#".list[].env[] | select(.name == "B")"#, "list/0/env/1"),
        (r#".list[] | select(.name | startswith("istio"))"#, "list/1 list/2"),
        (
            r#".list[] | select(.name | test("^\\w+-p") or endswith("pp")).port"#,
            "list/0/port list/1/port",
        ),
        (
            r#".list[] | select(has("env") and (.env | length) > 0 | not) | .name"#,
            "list/1/name list/2/name",
        ),
        (r#".list[] | select(.name | IN("app", "other"))"#, "list/0"),
        (r#".list[] | select(.env | any(.name == "A"))"#, "list/0"),
        (r#".list[] | select(.env | map(.name) | contains(["B"]))"#, "list/0"),
        (r#".list[] | select(.name | split("-") | index("init"))"#, "list/2"),
        (r#".list[] | select(.name[:3] | ascii_upcase == "APP")"#, "list/0"),
        (r#".notes | .[keys[] | select(contains(".io/"))]"#, "notes/a.io/x notes/a.io/y"),
        (r#".notes."b~", .notes["a.io/x"]"#, "notes/a.io/x notes/b~"),
        (".list[-1], .list[:1]", "list/0 list/2"),
        (".list[1:][].name", "list/1/name list/2/name"),
        (".list[] | .port // .name", "list/0/port list/1/port list/2/name"),
        (".list[] | if .port >= 100 then .port else empty end", "list/1/port"),
        (".. | numbers", "list/0/port list/1/port notes/b~"),
        (".list, .list[0].name", "list"),
        (".list[].name[]?, .list.name?, .missing.deeper[0], .list[7]", ""),
    ] {
        assert_eq!(located(FieldSelector::jq(expression)), expected, "{expression}");
    }
}

#[test]
fn syntax_errors_give_the_place_and_the_fix() {
    for (result, position, advice) in [
        (FieldSelector::json_pointer(".spec.replicas"), 0, "write `/spec/replicas`"),
        (FieldSelector::json_pointer(""), 0, "starts with a slash"),
        (FieldSelector::json_pointer("/a~b"), 2, "`~0`"),
        (FieldSelector::jq(".a[] | invalid syntax"), 15, "unexpected"),
        (FieldSelector::jq(".a[0"), 4, "closing bracket"),
        (FieldSelector::jq(".a) | halt | (.b"), 2, "unexpected"),
        (FieldSelector::jq("spec.replicas"), 0, "`.spec`"),
        (FieldSelector::jq("del(.a)"), 0, "leave out"),
        (FieldSelector::jq(".a | env"), 5, "not a supported"),
        (FieldSelector::jq(".a | halt"), 5, "not a supported"),
        (FieldSelector::jq(".a | repeat(.)"), 5, "not a supported"),
        (FieldSelector::jq("def f: f; f"), 0, "`def`"),
        (FieldSelector::jq(".[$ENV.HOME]"), 2, "variable"),
        (FieldSelector::jq(".labels.app-name"), 11, r#"`.["a/b"]`"#),
        (FieldSelector::jq("select(.a = 1)"), 10, "`==`"),
        (FieldSelector::jq(".a == 1"), 0, "computes a value"),
        (FieldSelector::jq(&".a".repeat(600)), 1024, "limit is 1024"),
    ] {
        let error = result.unwrap_err();
        assert!(error.message.contains(advice), "{advice}: {error}");
        assert_eq!(error.position, position, "{error}");
    }
}

#[test]
fn errors_name_the_entry_and_no_value() {
    let field =
        IgnoreField { jq_path_expressions: vec![".a".into(), "(".into()], ..Default::default() };
    assert!(
        FieldSelector::all_of(&field)
            .unwrap_err()
            .message
            .starts_with("JQ expression error in `(`")
    );
    let error = FieldSelector::jq(".notes[].x").unwrap().locate(&pod()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "JQ expression error in `.notes[].x`: cannot index a string with a string"
    );
}

#[test]
fn runaway_and_deep_jq_is_bounded() {
    let doubling = format!("({}empty)?", "(.,.)|".repeat(60));
    let growing = format!("select({}.)", "[.,.]|".repeat(60));
    for expression in [doubling, growing] {
        let error = FieldSelector::jq(&expression).unwrap().locate(&pod()).unwrap_err();
        assert!(error.to_string().ends_with("steps"), "{error}");
    }
    let deep = format!("{}.list{}", "(".repeat(500), ")".repeat(500));
    assert_eq!(located(FieldSelector::jq(&deep)), "list");
    assert_eq!(located(FieldSelector::jq(&format!("{}.list", ".|".repeat(500)))), "list");
}

#[test]
fn an_objects_selectors_share_one_budget() {
    let object = json!({"list": vec![0; 10_000]});
    let selector = FieldSelector::json_path(".list[*]").unwrap();
    assert_eq!(locate_all([&selector; 2], &object).unwrap().len(), 20_000);
    assert!(locate_all([&selector; 100], &object).unwrap_err().to_string().ends_with("steps"));
}

#[test]
fn removal_shifts_no_index_and_creates_nothing() {
    let field = IgnoreField {
        json_paths: vec![".list[0]".into(), ".missing.deeper".into()],
        json_pointers: vec!["/list/0".into(), "/notes".into(), "/list/2/env".into()],
        jq_path_expressions: vec![".list[1], .absent.deeper".into()],
        ..Default::default()
    };
    let mut object = pod();
    let selectors = FieldSelector::all_of(&field).unwrap();
    let paths = locate_all(&selectors, &object).unwrap();
    remove(&mut object, paths);
    assert_eq!(object, json!({"list": [{"name": "istio-init"}]}));
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn no_jq_panics_or_quotes_the_object(
        expression in r#"(\.|\.\.|\.notes|\.list|\[\]|\[|\]|\?|\||,|//|==|select\(|\)|keys|-1|:|"a"|"|é){1,9}"#,
    ) {
        match FieldSelector::jq(&expression).map(|selector| selector.locate(&pod())) {
            Err(syntax) => prop_assert!(syntax.position <= expression.chars().count()),
            Ok(Err(failure)) => prop_assert!(!failure.to_string().contains("hunter2")),
            Ok(Ok(paths)) => prop_assert!(paths.is_sorted()),
        }
    }
}
