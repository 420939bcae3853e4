//! The plugin and the real kubectl read the same objects from awkward files.

use std::fs;
use std::sync::Arc;

use anyhow::Result;
use kubework_tests::{Sandbox, Tool, programs};
use serde_json::Value;

use crate::support::offline;

const HEAD: &str = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a, labels: {a: b}}\n";

async fn ours(tool: Tool) -> Result<Value> {
    let work = tool.args(["--dry-run=client", "--validate=false", "-o", "json"]).succeeds().await?;
    Ok(serde_json::from_str::<Value>(&work)?["spec"]["workload"]["manifests"].take())
}

/// Setting a label that is already there makes kubectl print what it read.
async fn kubectls(sandbox: &Arc<Sandbox>, file: &[u8]) -> Result<Value> {
    let args = ["label", "--local", "--overwrite", "-o", "json", "-f", "-", "a=b"];
    let stream =
        Tool::new(sandbox, programs::KUBECTL.find()).args(args).stdin(file).succeeds().await?;
    Ok(serde_json::Deserializer::from_str(&stream)
        .into_iter::<Value>()
        .collect::<Result<_, _>>()?)
}

#[tokio::test]
async fn awkward_files_read_as_in_kubectl() -> Result<()> {
    let bodies = [
        "v: [y, Y, yes, yEs, on, OFF, n, ~, Null, nULL, '', <<, =, inf, -inf, nan, 1.2.3, 1:30, 2001-01-01, 2001-01-01T10:00:00Z]",
        "v: [0644, 0o17, 089, 0x1F, 0X1f, 0b11, -0b11, -0x1f, 1_000, _1, 1_, +1, 0_7, 00, -0, 9223372036854775807]",
        "v: [1.0, 1e3, 1.5, .5, 1., +.5, 1_0.5, 12e03456, 1e21, 1e-7]",
        "v: [!!str 1, !!int '3', !!float 3, !!binary aGk=, !own 12, ! 12, !!null ~, !!bool yes]",
        "v: {1: a, true: b, no: c, 1.50: d, 0x10: e, '<<': f, twice: 1, twice: 2}",
        "b: &b {a: 1, b: 2}\nc: &c {a: 7, z: 2}\nv: [*b, {a: 5, <<: *b}, {<<: *b, a: 5}, {<<: [*b, *c]}]",
        "a: >\n  one\n  two\n\n   three\nb: |+\n  kept\n\nc: |-\n  # text\nd: \"\\x41\\u00e9\\t\\\n  e\"\nf: |\n  no final newline",
        "a: 'x'#one\nb: \"é\"#two 'x'#\nc: [1]#three\nd: {e: 1}#four\nf: x'#five\ng: |\n  'x'#six",
        "v:\t1 # a tab\nw: [\n1,\n2,\n]\nx: a#b\nz: http://a:80/?b",
    ];
    let json = r#"{"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "a", "labels": {"a": "b"}},
        "v": [1.0, 1e3, "no", "\ud83d\ude00\/"]}"#;
    let scalars = bodies.map(|body| format!("{HEAD}{body}")).join("\n---\n");
    let windows = format!("\u{feff}{HEAD}v: |\n  é\n  😀\n").replace('\n', "\r\n");
    let files = [
        scalars.into_bytes(),
        format!("{HEAD}v: |\n  no final newline").into_bytes(),
        format!(
            "---\n# only a comment\n---\n\n--- # more\n{HEAD}---\nnull\n---\n\u{feff}{HEAD}---"
        )
        .into_bytes(),
        format!("{json}\n{json}{json}").into_bytes(),
        format!("apiVersion: v1\nkind: List\nitems: [{json}, {json}]")
            .replace(r#", "\ud83d\ude00\/""#, "")
            .into_bytes(),
        b"apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a, labels: {a: b}}\n"
            .to_vec(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into_bytes(),
    ];
    let sandbox = Arc::new(Sandbox::new()?);
    for file in files {
        let expected = kubectls(&sandbox, &file).await?;
        assert_eq!(
            ours(offline(&sandbox, "create w -f -").stdin(&file)).await?,
            expected,
            "{}",
            String::from_utf8_lossy(&file)
        );

        let written =
            offline(&sandbox, "create w -f - --dry-run --validate=false -o yaml --label a=b")
                .stdin(&file)
                .succeeds()
                .await?;
        assert_eq!(
            kubectls(&sandbox, written.as_bytes()).await?[0]["spec"]["workload"]["manifests"],
            expected,
            "{written}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn folders_and_kustomizations_are_read() -> Result<()> {
    let sandbox = Arc::new(Sandbox::new()?);
    let folder = sandbox.folder("app")?;
    fs::create_dir_all(folder.join("base/more"))?;
    for (path, name) in
        [("base/b.yaml", "b"), ("base/a.yml", "a"), ("base/more/c.yaml", "c"), ("base/d.txt", "d")]
    {
        fs::write(folder.join(path), HEAD.replace("name: a", &format!("name: {name}")))?;
    }
    fs::write(folder.join("kustomization.yaml"), "namePrefix: x-\nresources: [base/b.yaml]")?;
    for (flags, expected) in
        [("-f base", "a b"), ("-f base -R", "a b c"), ("-f base/d.txt -k .", "d x-b")]
    {
        let manifests =
            ours(offline(&sandbox, &format!("create w {flags}")).current_dir(&folder)).await?;
        let names: Vec<&str> = manifests
            .as_array()
            .unwrap()
            .iter()
            .map(|m| m["metadata"]["name"].as_str().unwrap())
            .collect();
        assert_eq!(names.join(" "), expected);
    }
    Ok(())
}

#[tokio::test]
async fn an_input_that_yields_nothing_is_refused_by_name() -> Result<()> {
    let sandbox = Arc::new(Sandbox::new()?);
    let folder = sandbox.folder("app")?;
    let files: [(_, &[u8]); _] = [
        ("good.yaml", HEAD.as_bytes()),
        ("list.json", br#"{"apiVersion": "v1", "kind": "List", "items": []}"#),
        ("notes/a.yaml", b"# disabled\n---\n"),
        ("notes/later.yaml", b"# none"),
        ("built/kustomization.yaml", b"namePrefix: x-\nresources: []"),
        ("failed/a.yaml", HEAD.as_bytes()),
        ("failed/b.yaml", b"\xff\xfe\r\0\n\0"),
        ("partly/a.yaml", HEAD.as_bytes()),
        ("partly/b.yaml", b"# disabled\n---\n"),
    ];
    for (path, bytes) in files {
        fs::create_dir_all(folder.join(path).parent().unwrap())?;
        fs::write(folder.join(path), bytes)?;
    }
    for (flags, refusal) in [
        ("-f -", "<stdin> is empty"),
        ("-f list.json", "list.json holds no objects"),
        ("-f notes/a.yaml", "notes/a.yaml holds no objects"),
        ("-f notes", "notes holds no objects"),
        ("-f failed", "failed/b.yaml is empty"),
        ("-k built", "<kustomize built> is empty"),
    ] {
        for command in ["apply w", "lint"] {
            let line = format!("{command} -f good.yaml {flags}");
            let outcome = offline(&sandbox, &line).current_dir(&folder).stdin("").run().await?;
            assert!(outcome.code == 1 && outcome.to_string().contains(refusal), "{outcome}");
        }
    }
    let partly = ours(offline(&sandbox, "create w -f partly").current_dir(&folder)).await?;
    assert_eq!(partly.as_array().unwrap().len(), 1);
    Ok(())
}

#[tokio::test]
async fn small_files_cannot_expand_without_bound_together() -> Result<()> {
    let sandbox = Arc::new(Sandbox::new()?);
    let folder = sandbox.folder("app")?;
    let text = format!("{HEAD}a: &a [{}]\nb: [{}]", "0,".repeat(400), "*a,".repeat(400));
    for index in 0..10 {
        fs::write(folder.join(format!("{index}.yaml")), &text)?;
    }
    let refusal = offline(&sandbox, "lint -f .").current_dir(&folder).fails().await?;
    assert!(refusal.contains("4.yaml, the input's aliases expand past the limit"), "{refusal}");
    Ok(())
}
