use serde_json::{Value, json};

use super::*;

fn values(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    let input = parse("f", bytes.as_ref()).unwrap();
    input.documents.into_iter().map(|document| document.value).collect()
}

fn error(bytes: impl AsRef<[u8]>) -> String {
    parse("f", bytes.as_ref()).unwrap_err().to_string()
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    let text = "v: [yes, Off, yEs, ~, 0644, 089, 0x1F, 1_000, 2.0, 1e3, .5, 12e03456, 1:30, \
                2001-01-01, 9223372036854775807, '1', !!str 1, !!int '3', !!binary aGk=, -inf]";
    let expected = json!([
        true,
        false,
        "yEs",
        null,
        420,
        89,
        31,
        1000,
        2,
        1000,
        0.5,
        "12e03456",
        "1:30",
        "2001-01-01",
        i64::MAX,
        "1",
        "1",
        3,
        "hi",
        "-inf"
    ]);
    assert_eq!(values(text)[0]["v"], expected);
}

#[test]
fn encodings_and_line_endings_change_nothing() {
    let text = "a: é😀\nb: |\n  x\n  y\n";
    let expected = [json!({"a": "é😀", "b": "x\ny\n"})];
    for text in [text.to_owned(), format!("\u{feff}{text}"), text.replace('\n', "\r\n")] {
        assert_eq!(values(&text), expected);
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes = Vec::from_iter(text.encode_utf16().flat_map(to_bytes));
            match text.starts_with('\u{feff}') {
                true => assert_eq!(values(&bytes), expected),
                false => assert!(error(&bytes).contains("with a byte-order mark")),
            }
        }
    }
    assert_eq!(values("a: 1\n\u{feff}---\n\u{feff}a: 2\n"), [json!({"a": 1}), json!({"a": 2})]);
}

#[test]
fn merges_follow_kubectl() {
    let text =
        "b: &b {a: 1}\nc: &c {a: 7, z: 2}\nm: [{a: 5, <<: *b}, {<<: *b, a: 5}, {<<: [*b, *c]}]";
    assert_eq!(values(text)[0]["m"], json!([{"a": 1}, {"a": 5}, {"a": 1, "z": 2}]));
    assert!(parse("f", text.as_bytes()).unwrap().warnings.is_empty());
}

#[test]
fn lists_are_flattened_and_empty_documents_skipped() {
    let text = "---\n# nothing\n---\nkind: List\nitems: [{kind: A}]\n---\n\
                {apiVersion: v1, kind: PodList, items: [{}]}\n---\nkind: List\n---\n\
                {kind: AllowList, metadata: {name: a}, items: [x]}";
    let kinds: Vec<Value> = values(text).iter().map(|value| value["kind"].clone()).collect();
    assert_eq!(kinds, ["A", "Pod", "AllowList"]);
}

#[test]
fn json_streams_are_read_as_json() {
    let text = "{\"a\":\"\\ud83d\\ude00\\/\",\n\t\"b\":1.0}{\"a\":\"no\"}\n[{\"a\":3}]";
    assert_eq!(values(text), [json!({"a": "😀/", "b": 1}), json!({"a": "no"}), json!({"a": 3})]);
    assert_eq!(values("{\"a\": 1}\n---\na: 2").len(), 2);
}

#[test]
fn the_last_repeated_key_wins_with_a_warning() {
    for (text, place) in [("a: 1\na: 2", "f:2:1"), ("{\"a\": 1, \"a\": 2}", "f:1:10")] {
        let input = parse("f", text.as_bytes()).unwrap();
        assert_eq!(input.documents[0].value, json!({"a": 2}));
        assert_eq!(input.warnings[0].location.to_string(), place);
    }
}

#[test]
fn what_reads_otherwise_than_it_looks_is_warned_about() {
    for (text, warning) in
        [("{\"a\": NaN}", "it is read as YAML"), ("a:\n\u{a0}b: 1", "no-break space")]
    {
        assert!(parse("f", text.as_bytes()).unwrap().warnings[0].message.contains(warning));
    }
}

#[test]
fn fields_are_located() {
    let input = parse("f", "x: 1\n---\né: 1\na:\n  - b: text\n".as_bytes()).unwrap();
    let at = |path: &[Step]| input.documents[1].locate(path);
    let field = at(&[Step::Key("a"), Step::Index(0), Step::Key("b")]);
    assert_eq!((field.line(), field.line_parts()), (5, ["  - b: ", "text", ""]));
    assert_eq!(at(&[Step::Key("a"), Step::Index(9)]).to_string(), "f:4:1");
}

#[test]
fn a_bad_file_is_named_with_line_and_column() {
    assert!(error("a: 1\n b: 2\n").starts_with("f:2:3: invalid YAML"));
    assert!(error("{\"a\": 1,\n \"b\": [}").starts_with("f:2:8: invalid JSON"));
    assert!(error(b"a: 1\nb: caf\xe9\n").starts_with("f:2:7: this is neither UTF-8"));
    assert!(error("a: {{ .Values.x }}").contains("render it first"));
    assert!(error("a:\u{a0}1\nb: 2").contains("no-break space"));
    assert!(error("```yaml\na: 1\n```").contains("Markdown fence"));
    assert!(error("// mine\n{\n\"a\": 1}").contains("// comment"));
    assert!(error("a: .inf").starts_with("f:1:4: "));
    assert!(error("a: &a [*a]").contains("its own anchor"));
    assert!(error("Release installed").contains("expected a Kubernetes object"));
}

#[test]
fn input_past_a_limit_is_refused() {
    assert!(error(vec![b' '; MAX_FILE_BYTES + 1]).contains("limit of 64 MiB"));
    assert!(error("- 1\n".repeat(MAX_VALUES)).contains("limit of 3000000 keys and values"));
    for opener in ["[", "{\"a\":", "- "] {
        assert!(parse("f", opener.repeat(100_000).as_bytes()).is_err());
    }
    assert!(error("[".repeat(120) + &"]".repeat(120)).contains("limit of 100 levels"));

    let mut bomb = "a0: &a0 [x]\n".to_owned();
    let mut tower = bomb.clone();
    for level in 1..200 {
        let below = format!("*a{},", level - 1);
        bomb += &format!("a{level}: &a{level} [{}]\n", below.repeat(9));
        tower += &format!("a{level}: &a{level} [{below}]\n");
    }
    assert!(error(bomb).contains("aliases expand past the limit"));
    assert!(error(tower).contains("limit of 100 levels"));
}

#[test]
fn overridden_keys_take_no_room() {
    for line in ["{<<: [*BELOW, *BELOW]}", "{<<: *BELOW, <<: *BELOW}", "{k: *BELOW, k: *BELOW}"] {
        let mut text = "x0: &a0 {k: v}\n".to_owned();
        for level in 1..64 {
            let value = line.replace("BELOW", &format!("a{}", level - 1));
            text += &format!("x{level}: &a{level} {value}\n");
        }
        let document = parse("f", text.as_bytes()).unwrap().documents.remove(0);
        assert_eq!(document.spans.field("x63").unwrap().fields.len(), 1);
    }
}

#[test]
fn an_overridden_key_is_located_where_it_counts() {
    let input = parse("f", b"b: &b {k: 1}\nc: &c {k: 2}\nm: {k: 3, <<: [*b, *c]}").unwrap();
    assert_eq!(input.documents[0].locate(&[Step::Key("m"), Step::Key("k")]).to_string(), "f:1:11");
}

#[test]
fn a_lists_type_counts_once_for_each_item() {
    let (long, items) = ("v".repeat(1 << 20), "{},".repeat(10_000));
    for head in [format!("kind: AList\napiVersion: {long}"), format!("kind: {long}List")] {
        assert!(error(format!("{head}\nitems: [{items}]")).contains("items expand past the limit"));
    }
}

#[test]
fn json_that_is_not_yaml_has_limits_too() {
    let text = format!("[\"\u{7f}\\ud83d\\ude00\",{}0]", "0,".repeat(MAX_VALUES));
    assert!(error(text).contains("limit of 3000000 keys and values"));
}

#[test]
fn an_exported_object_loses_what_its_server_added() {
    let mut object = json!({
        "metadata": {
            "name": "a", "uid": "1", "resourceVersion": "2", "ownerReferences": [{}],
            "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"},
        },
        "status": {},
    });
    strip_server_fields(&mut object);
    assert_eq!(object, json!({"metadata": {"name": "a"}}));
}

#[test]
fn what_helm_says_of_a_download_is_no_manifest() {
    let text = "Pulled: example.com/shop:1_2\nDigest: sha256:00\nexample.com/shop:1_2 contains an underscore.\n\n---\nkind: Pod\n";
    let documents = parse("f", text.as_bytes()).unwrap().documents;
    assert_eq!(documents.len(), 1);
    assert_eq!(documents[0].locate(&[Step::Key("kind")]).to_string(), "f:6:7");
}
