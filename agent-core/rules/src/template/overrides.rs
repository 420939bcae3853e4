//! The annotation `kubework.dev/set`: values that a manifest takes from each cluster.

use std::collections::BTreeMap;

use kubework_api::options::PREFIX;
use kubework_api::secrets::Reference;
use serde_json::{Map, Value};

use crate::cel::{CLUSTER, Expression};

/// Each is parsed at admission, and run for every cluster.
const MOST_FIELDS: usize = 64;

/// A manifest's overrides. A field comes before those inside it.
pub(crate) struct Overrides(Vec<(String, Expression)>);

impl Overrides {
    pub(crate) fn parse(yaml: &str) -> Result<Self, String> {
        let expected = "the value must be a YAML map from JSON Pointers to CEL, such as `/spec/replicas: int(managedCluster.metadata.labels.replicas)`; \
                        quote an expression that has `: ` in it";
        let fields: BTreeMap<String, String> =
            serde_saphyr::from_str(yaml).map_err(|_| expected)?;
        if fields.len() > MOST_FIELDS {
            return Err(format!(
                "a manifest can have {MOST_FIELDS} such values, and this has {}",
                fields.len()
            ));
        }
        let field = |(pointer, source): (String, String)| {
            check_pointer(&pointer).map_err(|why| format!("{pointer}: {why}"))?;
            let expression = Expression::parse(&source, &[CLUSTER])
                .map_err(|error| format!("{pointer}: {error}"))?;
            match expression.reads_scores() {
                true => Err(format!("{pointer}: only a Placement can read scores")),
                false => Ok((pointer, expression)),
            }
        };
        fields.into_iter().map(field).collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn apply(&self, manifest: &mut Value, cluster: &Value) -> Result<(), String> {
        let references = Vec::from_iter(Reference::all_in(manifest));
        for (pointer, expression) in &self.0 {
            let value = expression
                .evaluate_optional(&[(CLUSTER, cluster)])
                .map_err(|error| format!("{pointer}: {error}"))?;
            if let Some(value) = value {
                *place(manifest, pointer)
                    .ok_or_else(|| format!("{pointer}: the manifest has no such place"))? = value;
            }
        }
        // Admission has reviewed only those that the template states.
        match Reference::all_in(manifest).eq(references) {
            true => Ok(()),
            false => Err("a value cannot name a Secret on the hub".to_owned()),
        }
    }
}

fn tokens(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|token| token.replace("~1", "/").replace("~0", "~"))
}

fn check_pointer(pointer: &str) -> Result<(), &'static str> {
    let tokens = Vec::from_iter(tokens(pointer));
    match Vec::from_iter(tokens.iter().map(String::as_str))[..] {
        _ if !pointer.starts_with('/') => Err("a JSON Pointer starts with a slash"),
        ["apiVersion" | "kind", ..] | ["metadata"] | ["metadata", "name" | "namespace", ..] => {
            Err("an object's identity is the same on every cluster")
        }
        ["metadata", "annotations"] => Err("set one annotation at a time"),
        ["metadata", "annotations", key, ..] if key.starts_with(PREFIX) => {
            Err("options are the same on every cluster")
        }
        _ => Ok(()),
    }
}

/// Makes the maps that are missing on the way, but no list.
fn place<'v>(manifest: &'v mut Value, pointer: &str) -> Option<&'v mut Value> {
    tokens(pointer).try_fold(manifest, |value, token| {
        if value.is_null() {
            *value = Map::new().into();
        }
        match value {
            Value::Object(map) => Some(map.entry(token).or_insert(Value::Null)),
            Value::Array(list) => list.get_mut(token.parse::<usize>().ok()?),
            _ => None,
        }
    })
}
