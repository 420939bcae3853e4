//! The functions of expressions about a cluster.

use std::collections::HashMap;

use ::cel::common::types::{CelDouble, CelMap, CelMapKey, CelNull};
use ::cel::common::value::CowVal;
use serde_json::Value;

use super::{Arg, Boxed, Called, boolean, integer, list, parsed, text};
use crate::EvaluationError;
use crate::cel::{SCORES, values};

pub(in crate::cel) const CLUSTER_FUNCTIONS: [&str; 2] = ["parseJSON", "scores"];

pub(super) fn call<'v>(name: &str, operands: &[CowVal<'_, 'v>]) -> Called<'v> {
    let last = operands.last().map(|it| Arg::of(it.as_ref()));
    let value = match (name, operands, last) {
        ("parseJSON", [_], Some(Arg::Text(json))) => {
            parsed(serde_json::from_str(json).ok(), "JSON")?
        }
        ("scores", [cluster, _], Some(Arg::Text(resource))) => {
            values::to_json(cluster.as_ref())?[SCORES].get(resource).cloned().ok_or_else(|| {
                EvaluationError::new("the cluster has no such AddOnPlacementScore")
            })?
        }
        _ => return Ok(None),
    };
    Ok(Some(owned(value)))
}

fn owned(value: Value) -> Boxed<'static> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(flag) => boolean(flag),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => integer(whole),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Value::String(string) => text(string),
        Value::Array(elements) => list(elements.into_iter().map(owned)),
        Value::Object(map) => {
            let entries = map.into_iter().map(|(key, entry)| (CelMapKey::from(key), owned(entry)));
            Box::new(CelMap::from(entries.collect::<HashMap<_, _>>()))
        }
    }
}
