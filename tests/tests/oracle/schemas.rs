//! The generator of the built-in kinds' schemas. `KUBEWORK_UPDATE_SCHEMAS=1` renews their file.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, ensure};
use kubework_rules::kinds;
use kubework_tests::{Cluster, repository};
use serde_json::{Map, Value, json};

const FILE: &str = "agent-core/rules/src/admission/objects/built_in.json";

/// `io.k8s.api.core.v1.Pod` is `core.v1.Pod`.
fn short(name: &str) -> String {
    let parts = Vec::from_iter(name.split('.'));
    parts[parts.len() - 3..].join(".")
}

/// A schema without its prose and its defaults. Adds the types that it refers to to `wanted`.
fn pared(schema: &Value, wanted: &mut Vec<String>) -> Value {
    if let Some(reference) = schema["allOf"][0]["$ref"].as_str().or(schema["$ref"].as_str()) {
        let name = reference.rsplit('/').next().unwrap();
        return match name.rsplit('.').next().unwrap() {
            "Quantity" => json!({"format": "quantity"}),
            "IntOrString" => json!({"x-kubernetes-int-or-string": true}),
            "Time" | "MicroTime" => json!({"type": "string", "format": "date-time"}),
            _ => {
                wanted.push(name.to_owned());
                json!({"$ref": short(name)})
            }
        };
    }
    let mut kept = Map::new();
    for (key, value) in schema.as_object().unwrap() {
        let value = match key.as_str() {
            "type" | "required" | "enum" => value.clone(),
            "format" if ["int32", "byte"].contains(&value.as_str().unwrap()) => value.clone(),
            "items" | "additionalProperties" => pared(value, wanted),
            "properties" => {
                let fields = value.as_object().unwrap().iter();
                fields.map(|(name, field)| (name, pared(field, wanted))).collect()
            }
            _ => continue,
        };
        kept.insert(key.clone(), value);
    }
    kept.into()
}

/// Each kind under `apiVersion kind`, and each type under its name, one to a line.
async fn generate(cluster: &Cluster) -> Result<String> {
    let read = async |path: &str| {
        anyhow::Ok(serde_json::from_str::<Value>(&cluster.get_text(path).await?)?)
    };
    let (mut all, mut wanted, mut lines) = (Map::new(), Vec::new(), BTreeMap::new());
    for path in read("/openapi/v3").await?["paths"].as_object().unwrap().keys() {
        let Some(served) = path.strip_prefix("api/").or(path.strip_prefix("apis/")) else {
            continue;
        };
        let mut document = read(&format!("/openapi/v3/{path}")).await?;
        let Value::Object(schemas) = document["components"]["schemas"].take() else { continue };
        for (name, schema) in &schemas {
            let id = &schema["x-kubernetes-group-version-kind"][0];
            let [group, version, kind] =
                ["group", "version", "kind"].map(|key| id[key].as_str().unwrap_or_default());
            if format!("{group}/{version}").trim_start_matches('/') == served
                && kinds::built_in(group, kind).is_some()
            {
                lines.insert(format!("{served} {kind}"), json!({"$ref": short(name)}));
                wanted.push(name.clone());
            }
        }
        all.extend(schemas);
    }
    while let Some(name) = wanted.pop() {
        lines.entry(short(&name)).or_insert_with(|| pared(&all[&name], &mut wanted));
    }
    let lines =
        Vec::from_iter(lines.iter().map(|(name, schema)| format!("{}:{schema}", json!(name))));
    Ok(format!("{{\n{}\n}}\n", lines.join(",\n")))
}

#[tokio::test]
async fn the_built_in_schemas_are_the_api_servers() -> Result<()> {
    let plane = crate::plane().await?;
    let (file, current) = (repository().join(FILE), generate(&plane.hub).await?);
    if std::env::var_os("KUBEWORK_UPDATE_SCHEMAS").is_some() {
        fs::write(&file, &current)?;
    }
    let version: Value = serde_json::from_str(&plane.hub.get_text("/version").await?)?;
    ensure!(
        fs::read_to_string(&file).context(FILE)? == current,
        "{FILE} is not that of the API server {}; KUBEWORK_UPDATE_SCHEMAS=1 renews it",
        version["gitVersion"]
    );
    Ok(())
}
