//! The committed CRDs are the generated ones, and behave like Open Cluster Management's.
#![cfg(test)]

use std::path::{Path, PathBuf};
use std::{env, fs};

use kubework_api::crd;
use serde_json::Value;

fn generated() -> [(&'static str, &'static str, Value); 2] {
    [
        ("work-hub", "manifestworks", serde_json::to_value(crd::manifest_work()).unwrap()),
        (
            "work-agent",
            "appliedmanifestworks",
            serde_json::to_value(crd::applied_manifest_work()).unwrap(),
        ),
    ]
}

#[test]
fn the_committed_yaml_is_current() {
    let clone_source = serde_json::to_value(crd::volume_clone_source()).unwrap();
    let others = [("work-populator", "volumeclonesources", clone_source)];
    for (chart, plural, crd) in generated().into_iter().chain(others) {
        let charts = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../charts");
        let path = charts.join(chart).join(format!("files/{plural}.crd.yaml"));
        let yaml = format!(
            "# Generated from agent-core/api: KUBEWORK_UPDATE_CRDS=1 cargo test --test crds\n{}",
            serde_saphyr::to_string(&crd).unwrap()
        );
        if env::var_os("KUBEWORK_UPDATE_CRDS").is_some() {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, &yaml).unwrap();
        }
        let committed = fs::read_to_string(&path).unwrap();
        assert!(
            committed == yaml,
            "{} is stale; its first line says how to renew it",
            path.display()
        );
    }
}

/// Drops what only people read, and orders what is a set.
fn behaviour_of(schema: &Value) -> Value {
    let mut schema = schema.as_object().unwrap().clone();
    schema.remove("description");
    // Ours has `status.observedGeneration` besides, for kstatus.
    let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
    if fields.is_some_and(|it| {
        it.contains_key("resourceStatus") && it.remove("observedGeneration").is_some()
    }) {
        schema.remove("default");
    }
    // And it takes longer raw feedback.
    if let Some(raw) = schema.get_mut("properties").and_then(|it| it.get_mut("jsonRaw")) {
        raw["maxLength"] = raw["maxLength"].as_u64().min(Some(1024)).into();
    }
    for (keyword, value) in &mut schema {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => {
                properties.values_mut().for_each(|property| *property = behaviour_of(property));
            }
            ("items", items) => *items = behaviour_of(items),
            ("required", Value::Array(names)) => names.sort_by_key(Value::to_string),
            ("minimum", minimum) => *minimum = minimum.as_f64().into(),
            ("x-kubernetes-validations", Value::Array(rules)) => {
                rules.iter_mut().for_each(|rule| *rule = rule["rule"].take());
            }
            _ => {}
        }
    }
    schema.into()
}

#[test]
#[ignore = "needs Open Cluster Management's CRDs in the folder that KUBEWORK_STOCK_CRDS names"]
fn the_schemas_equal_the_stock_ones() {
    let folder = PathBuf::from(env::var_os("KUBEWORK_STOCK_CRDS").unwrap());
    for (_, plural, ours) in generated() {
        let text = fs::read_to_string(folder.join(format!("{plural}.crd.yaml"))).unwrap();
        let stock: Value = serde_saphyr::from_str(&text).unwrap();
        for same in ["/metadata/name", "/spec/scope", "/spec/versions/0/subresources"] {
            assert_eq!(ours.pointer(same), stock.pointer(same), "{same}");
        }
        let [ours, stock] = [ours, stock]
            .map(|crd| behaviour_of(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]));
        // The API server supplies apiVersion, kind and metadata itself.
        for part in ["/properties/spec", "/properties/status", "/required"] {
            assert_eq!(ours.pointer(part), stock.pointer(part), "{plural}: {part}");
        }
    }
}
