//! The targets that run in this process, and what each must keep to beyond not crashing.

use std::fs;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use kubectl_work::input::{self, Step};
use kubectl_work::render::data::Format;
use kubework_rules::cel::Expression;
use kubework_rules::ignore::{self, FieldSelector};
use kubework_rules::jsonpath::JsonPath;
use kubework_rules::{SyntaxError, admission};
use kubework_tests::repository;
use serde_json::{Value, json};

use crate::Target;

/// No input spells this, so an error that holds it has quoted the object.
const SECRET: &str = "hunter2";

static OBJECT: LazyLock<Value> = LazyLock::new(|| {
    json!({
        "data": {"secret": SECRET, "a.b/c": "é", "none": null, "size": "1.5Gi"},
        "list": [{"name": "a", "n": 1, "ports": [80, 443]}, {"name": SECRET, "n": 2.5, "ports": []}],
        "status": {"conditions": [{"type": "Ready", "status": "True"}], "ready": true},
    })
});

fn lines(text: &str) -> Result<Vec<Vec<u8>>> {
    Ok(text.lines().map(|line| line.trim().into()).collect())
}

/// Parses and runs an expression twice: the outcome must repeat, and no error may quote a value.
fn expression<P>(
    input: &[u8],
    parse: impl Fn(&str) -> Result<P, SyntaxError>,
    run: impl Fn(&P) -> Result<String>,
) -> Result<String> {
    let source = String::from_utf8_lossy(input);
    let parsed = match parse(&source) {
        Ok(parsed) => parsed,
        Err(error) => {
            ensure!(error.position <= source.chars().count(), "past the end: {error}");
            return Ok(error.message);
        }
    };
    let [first, second] = [(); 2].map(|()| run(&parsed).map_err(|error| error.to_string()));
    ensure!(first == second, "first {first:?}, then {second:?}");
    ensure!(!first.as_ref().is_err_and(|error| error.contains(SECRET)), "{first:?}");
    Ok(first.unwrap_or_else(|error| error))
}

fn remove(selector: &FieldSelector) -> Result<String> {
    let (paths, mut object) = (selector.locate(&OBJECT)?, OBJECT.clone());
    let (outcome, selects_a_field) =
        (format!("{paths:?}"), paths.iter().any(|path| !path.is_empty()));
    ignore::remove(&mut object, paths);
    assert_eq!(object != *OBJECT, selects_a_field, "after removing {outcome}");
    Ok(outcome.replace('"', ""))
}

pub struct JsonPaths;

impl Target for JsonPaths {
    fn seeds(&self) -> Result<Vec<Vec<u8>>> {
        lines(
            r#".status.conditions[?(@.type=="Ready")].status
            $.list[?(@.n >= 1)].ports[-1:]
            .list[?(@.name != 'a\u00e9\x41\101')]['name', 'n']
            .list[?(@.ports[0])].ports[0,1]
            .list[*].ports[::2]
            .data['a\.b/c']
            ..ports.*
            /data/a.b~1c"#,
        )
    }

    fn run(&self, input: &[u8]) -> Result<String> {
        expression(input, FieldSelector::json_path, remove)?;
        expression(input, FieldSelector::json_pointer, remove)?;
        expression(input, JsonPath::parse, |path| Ok(format!("{:?}", path.find(&OBJECT)?)))
    }
}

pub struct Jq;

impl Target for Jq {
    fn seeds(&self) -> Result<Vec<Vec<u8>>> {
        lines(
            r#".list[] | select(.name | test("^\\w") or startswith("é\u00e9")) | .ports[-1]?
            .data | .[keys[] | select(contains("/") and (split(".") | length) > 1)]
            .. | objects | select(has("n") and any(.ports[]; . <= 80)), ."a.b/c"
            .list[1:][] | if .n == 2.5 then .name elif .n then .ports[:1] else empty end // .x
            .list | first | select([.name[0:1], 1] | map(type) | index("string") | IN(0, null) | not)
            def f($x): reduce .[] as [$a] (0; . + 1); try f("\(1)") catch @base64 # note"#,
        )
    }

    fn run(&self, input: &[u8]) -> Result<String> {
        expression(input, FieldSelector::jq, remove)
    }
}

pub struct Cel;

impl Target for Cel {
    fn seeds(&self) -> Result<Vec<Vec<u8>>> {
        lines(
            r#"hasConditions(object.status) && object.status.conditions.exists(c, c.type == 'Ready')
            object.data.filter(k, has(object.data.none)).map(k, [k, object.data[k]])
            object.?list[?0].ports.optMap(p, p.sum() * -1 % 7).orValue(1u) in {1: b'\xff', ?2: optional.none()}
            '%s %.2f %x'.format([object.data, 1e3, 255]).replace('a', object.data.secret, 2).split('').join("-")
            object.data.secret.substring(1, 3).charAt(0).indexOf(r'\d', 0) > 0 ? 1 / 0 : int('é'.trim())
            object.data.secret.findAll('[a-z]+?', -1).max().matches('(a|\\w)*') || [2, 1].isSorted()
            quantity(object.data.size).add(1).sub(quantity('-5e-3')).asInteger() < semver('v1.02', true).minor()
            url('https://u@[::1]:80/a b?k=v#f').getQuery().all(k, cidr('10.0.0.0/8').masked().containsIP(k))
            format.named('uuid').value().validate('123e4567-e89b').hasValue() != ip('fe80::1').isLoopback()
            string(timestamp('2026-01-02T03:04:05Z') - duration('1.5h3ms')) + string(timestamp(0).getHours('-08:00'))
            type(dyn(uint(1.5))) == google.protobuf.Duration && duration('-1s').getSeconds() < size("""é""") // note"#,
        )
    }

    fn run(&self, input: &[u8]) -> Result<String> {
        let parse = |source: &str| Expression::parse(source, &["object"]);
        expression(input, parse, |parsed| Ok(parsed.evaluate(&[("object", &OBJECT)])?.to_string()))
    }
}

pub struct Files;

impl Target for Files {
    fn seeds(&self) -> Result<Vec<Vec<u8>>> {
        let yaml = "%YAML 1.2\n---\napiVersion: v1\nkind: List\nitems:\n- &a {apiVersion: v1, kind: Secret, \
            metadata: {name: é, 1: yes}}\n- <<: *a\n  data:\n    ? k\n    : !!binary aGk=\n    mode: 0644\n    \
            text: |+2\n       one\n\n    folded: >-\n      a\n      b # c\n    q: \"\\u00e9\\n\"\n...\n---\n";
        let json =
            r#"{"apiVersion": "v1", "kind": "A", "n": [1.0, 12e3, "\ud83d\ude00"]} {"kind": "B"}"#;
        let utf16 =
            "\u{feff}kind: A\r\napiVersion: v1\r\n".encode_utf16().flat_map(u16::to_le_bytes);
        let mut seeds = vec![yaml.into(), json.into(), utf16.collect()];
        for name in ["cache", "rollout"] {
            seeds.push(fs::read(repository().join(format!("examples/works/{name}.yaml")))?);
        }
        Ok(seeds)
    }

    /// What is read can be linted, and prints as a file that reads the same.
    fn run(&self, bytes: &[u8]) -> Result<String> {
        let documents = match input::parse("input", bytes) {
            Ok(input) => input.documents,
            Err(problem) => return Ok(problem.to_string()),
        };
        let mut outcome = String::new();
        for document in documents {
            outcome += &document
                .locate(&[Step::Key("spec"), Step::Key("manifestConfigs"), Step::Index(0)])
                .to_string();
            let findings = admission::lint(&document.value, None, &admission::Limits::default());
            outcome.extend(findings.iter().map(|finding| format!("{:?}", finding.code)));
            for format in [Format::Yaml, Format::Json] {
                let printed = format.one(&document.value)?;
                let read = input::parse("output", printed.as_bytes()).map(|input| input.documents);
                let read = read
                    .map(|read| Vec::from_iter(read.into_iter().map(|document| document.value)));
                let read = read.map_err(|problem| problem.to_string());
                ensure!(
                    read == Ok(vec![document.value.clone()]),
                    "{}\nprints as\n{printed}\nand reads as {read:?}",
                    document.value
                );
            }
        }
        Ok(outcome)
    }
}
