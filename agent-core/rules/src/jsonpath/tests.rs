use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::json::{elements, text};

fn cases() -> Value {
    serde_json::from_str(include_str!("cases.json")).unwrap()
}

fn run(path: &str, object: &Value) -> Result<Value, String> {
    let path = JsonPath::parse(path).map_err(|_| "syntax")?;
    path.find(object).map(|found| json!(found)).map_err(|_| "evaluation".to_owned())
}

#[test]
fn paths_give_what_client_go_gives() {
    let cases = cases();
    assert!(elements(&cases["cases"]).len() > 60);
    for case in elements(&cases["cases"]) {
        let expected = case.get("results").cloned().ok_or(text(&case["error"]).to_owned());
        assert_eq!(run(text(&case["path"]), &cases["object"]), expected, "{}", case["path"]);
    }
}

#[test]
fn quotes_and_escapes_are_read() {
    let object = json!({"'a'": 1, "a b": 2, "l": [{"k": "a)\"=\n&&é", "v": 3}]});
    assert_eq!(run(".'a'", &object), Ok(json!([1])));
    assert_eq!(run(r"['a\ b']", &object), Ok(json!([2])));
    assert_eq!(run(r#".l[?(@.k=="a)\"=\n&&\u00e9")].v"#, &object), Ok(json!([3])));
    assert_eq!(run("$", &object), Ok(json!([object])));
}

#[test]
fn an_empty_or_null_list_hides_nothing_after_it() {
    let object = json!({"grid": [[], null, [1, 2]]});
    assert_eq!(run(".grid[*][*]", &object), Ok(json!([1, 2])));
    assert_eq!(run(".grid[*][?(@>1)]", &object), Ok(json!([2])));
    assert_eq!(run(".grid[?(@[1])]", &object), Ok(json!([[1, 2]])));
}

#[test]
fn syntax_errors_give_the_place_and_the_fix() {
    for (path, position, advice) in [
        ("{.status.phase}", 0, "write `.status.phase`"),
        ("status.phase", 0, "write `.status.phase`"),
        (".é[\"a.b\"]", 3, r"write `['a\.b']`"),
        (".a[?@.n==1]", 3, "write `[?(@.n==1)]`"),
        (".a[?(@.s==True)]", 10, "write `\"True\"`"),
        (".a[?(type==\"x\")]", 5, "`@.type`"),
        (".a[?(@.s=\"x\")]", 8, "write `==`"),
        (".a[?(@.s=~\"x\")]", 8, "regular expression"),
        (".a[?(@.s==1&&@.t==2)]", 11, "no `&&`"),
        (".a[?(@.s==\"x)]", 2, "not closed"),
        (".a[?(@.b[?(@.c)])]", 8, "another"),
        (".a[0", 2, "no `]`"),
        (".a\n", 2, "line break"),
        (&".a".repeat(2000), MAX_LENGTH, "limit is 2048"),
    ] {
        let error = JsonPath::parse(path).unwrap_err();
        assert!(error.message.contains(advice), "{path}: {error}");
        assert_eq!(error.position, position, "{path}: {error}");
    }
}

#[test]
fn extreme_numbers_do_not_overflow() {
    let list = json!([1, 2, 3]);
    assert_eq!(run(&format!("[1::{}]", i64::MAX), &list), Ok(json!([2])));
    for path in [format!("[{}]", i64::MIN), format!("[{}:{}]", i64::MIN, i64::MAX)] {
        assert_eq!(run(&path, &list), Err("evaluation".to_owned()));
    }
}

#[test]
fn multiplying_unions_run_out_of_budget() {
    let nested = (0..30).fold(json!(1), |inner, _| json!([inner]));
    let error = JsonPath::parse(&"[0,0,0]".repeat(30)).unwrap().find(&nested).unwrap_err();
    assert!(error.to_string().contains("visits more than"), "{error}");
}

proptest! {
    #![proptest_config(crate::seeded(4000))]

    #[test]
    fn no_path_panics_or_quotes_the_object(
        path in r#"(\.|\.\.|\[|\]|\[\?\(|\)\]|@|\*|,|:|'|"|\\|-|[019]|==|<| |é|a|\.a|\[\*\]){0,12}"#,
    ) {
        let object = json!({"a": [{"a": "hunter2"}, ["hunter2"], 1, null], "é": "hunter2"});
        match JsonPath::parse(&path).map(|parsed| parsed.find(&object)) {
            Err(syntax) => prop_assert!(syntax.position <= path.chars().count()),
            Ok(Err(failure)) => prop_assert!(!failure.to_string().contains("hunter2")),
            Ok(Ok(_)) => {}
        }
    }
}
