//! The agent's modules import each other one way only, so the pure steps reach no cache or client.
#![cfg(test)]

use std::fs;
use std::path::Path;

/// Each may import only those before it.
const LAYERS: [&str; 17] = [
    "settings",
    "model",
    "fields",
    "plan",
    "report",
    "evaluator",
    "large_works",
    "client",
    "spoke",
    "source",
    "state",
    "telemetry",
    "context",
    "observe",
    "execute",
    "reconcile",
    "agent",
];

fn code_in(path: &Path) -> String {
    if path.file_stem().is_some_and(|name| name == "tests") {
        String::new()
    } else if path.is_dir() {
        fs::read_dir(path).unwrap().map(|entry| code_in(&entry.unwrap().path())).collect()
    } else {
        let text = fs::read_to_string(path.with_extension("rs")).unwrap();
        text.lines().filter(|line| !line.trim_start().starts_with("//")).collect()
    }
}

#[test]
fn no_module_imports_a_later_one() {
    for (at, layer) in LAYERS.iter().enumerate() {
        let code = code_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer));
        for path in code.split("crate::").skip(1) {
            let first = match path.strip_prefix('{') {
                Some(several) => several.split('}').next(),
                None => path.split([':', ';']).next(),
            };
            let mut modules = first.unwrap().split(',').map(str::trim);
            assert_eq!(modules.find(|name| LAYERS[at + 1..].contains(name)), None, "in {layer}");
        }
    }
}
