//! Our JSONPath against the real kubectl's, on seeded random paths.
#![cfg(test)]

use std::sync::Arc;

use anyhow::Result;
use fastrand::Rng;
use futures::{StreamExt, TryStreamExt, stream};
use kubework_rules::jsonpath::JsonPath;
use kubework_tests::{Sandbox, Tool, programs};
use serde_json::{Value, json};

/// Each path costs one run of kubectl. `KUBEWORK_JSONPATH_CASES` asks for more.
const CASES: u64 = 150;

/// It has no empty list and no null, where we differ on purpose (docs/expressions.md).
fn widget() -> Value {
    json!({
        "apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"},
        "spec": {
            "a.b": "dotted", "a": {"b": 1}, "on": true,
            "grid": [[1, 2, 3], [4], [5, 6]],
            "items": [
                {"name": "x", "n": 1, "f": 0.5, "ok": true, "ports": [{"port": 80}, {"port": 81}]},
                {"name": "y", "n": 2, "f": 1.5, "ok": false, "ports": [{"port": 443}]},
                {"name": "z", "n": 3, "limit": 2},
            ],
        },
    })
}

fn pick<'a>(rng: &mut Rng, choices: &'a str) -> &'a str {
    rng.choice(choices.split(' ').collect::<Vec<_>>()).unwrap()
}

/// A path that mostly follows the object, so that it gets deep enough to select something.
fn random_path(rng: &mut Rng, object: &Value) -> String {
    let mut path = pick(rng, ".spec.items .spec.items $.spec.grid .spec ['spec']").to_owned();
    for _ in 0..rng.usize(1..4) {
        let found = JsonPath::parse(&path).ok().and_then(|path| path.find(object).ok());
        let Some(reached) = found.unwrap_or_default().first().copied() else { break };
        path += &match (reached, rng.u8(..12)) {
            (_, 0) => {
                pick(rng, "[0] .name [?(@.n)] [ ] [x] [\"a\"] [?(@.n==1) [1:2:3:4] ,").to_owned()
            }
            (Value::Array(_), 1..6) => {
                let left = pick(
                    rng,
                    "@.name @.n @.n .n @.f @.ok @.limit @.ports[0].port @.ports[*].port @",
                );
                let right = pick(rng, "\"y\" 'x' 2 2 -1 0.5 true 80 @.limit @.n");
                format!("[?({left}{}{right})]", pick(rng, "== == != < <= > >="))
            }
            (Value::Array(_), _) => pick(
                rng,
                "[*] [*] .* [0] [-1] [2] [3] [-4] [1:] [:-1] [::2] [0:9] [2:1] [0,-1] [?(@.ok)]",
            )
            .to_owned(),
            (Value::Object(map), 1..9) => {
                let key = rng.choice(map.keys().collect::<Vec<_>>()).unwrap().replace('.', "\\.");
                if rng.bool() { format!(".{key}") } else { format!("['{key}']") }
            }
            (Value::Object(_), _) => {
                pick(rng, ".* ..port ..name ['n','name'] ['a.b'] .missing").to_owned()
            }
            _ => break,
        };
    }
    path
}

/// kubectl walks a map in no fixed order.
fn comparable(path: &str, mut results: Vec<Value>) -> Vec<Value> {
    if path.contains(".*") || path.contains("..") {
        results.sort_by_key(Value::to_string);
    }
    results
}

/// Whether the path selected something, once both agree on it.
async fn agree(sandbox: &Arc<Sandbox>, object: &Value, path: String) -> Result<bool> {
    let kubectl = Tool::new(sandbox, programs::KUBECTL.find())
        .args(["patch", "--local", "--filename=-", "--type=merge", "--patch={}"])
        .arg(format!("--output=jsonpath-as-json={{{path}}}"));
    let outcome = kubectl.stdin(object.to_string()).run().await?;
    let theirs = (outcome.code == 0).then(|| serde_json::from_str(&outcome.stdout)).transpose()?;
    let ours = JsonPath::parse(&path).ok().and_then(|parsed| parsed.find(object).ok());
    let ours = ours.map(|found| comparable(&path, found.into_iter().cloned().collect()));
    assert_eq!(ours, theirs.map(|found| comparable(&path, found)), "{outcome}");
    Ok(ours.is_some_and(|found| !found.is_empty()))
}

#[tokio::test]
async fn random_paths_give_what_kubectl_gives() -> Result<()> {
    let cases =
        std::env::var("KUBEWORK_JSONPATH_CASES").map_or(Ok(CASES), |count| count.parse())?;
    let (sandbox, object) = (Arc::new(Sandbox::new()?), widget());
    let paths = (0..cases).map(|seed| random_path(&mut Rng::with_seed(seed), &object));
    let checks = stream::iter(paths).map(|path| agree(&sandbox, &object, path));
    let selected: Vec<_> = checks.buffer_unordered(2).try_collect().await?;
    let useful = selected.iter().filter(|selected| **selected).count();
    assert!(useful * 4 > selected.len(), "only {useful} paths selected anything");
    Ok(())
}
