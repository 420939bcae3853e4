//! Conversions between JSON and CEL. Through serde, integers would become unsigned.

use std::collections::{BTreeSet, HashMap};

use ::cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelOptional, CelString,
    CelUInt,
};
use ::cel::common::value::Val;
use serde_json::Value;

use crate::EvaluationError;

/// Converts a value, borrowing its strings. Of a map, `fields` may pick the entries.
pub(super) fn from_json<'v>(
    value: &'v Value,
    fields: Option<&BTreeSet<String>>,
) -> Box<dyn Val + 'v> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(boolean) => Box::new(CelBool::from(*boolean)),
        Value::Number(number) => match number.as_i64() {
            Some(integer) => Box::new(CelInt::from(integer)),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Value::String(text) => Box::new(CelString::from(text.as_str())),
        Value::Array(list) => Box::new(CelList::from(
            list.iter().map(|element| from_json(element, None)).collect::<Vec<_>>(),
        )),
        Value::Object(map) => {
            let picked =
                map.iter().filter(|(key, _)| fields.is_none_or(|fields| fields.contains(*key)));
            let entries =
                picked.map(|(key, entry)| (CelMapKey::from(key.as_str()), from_json(entry, None)));
            Box::new(CelMap::from(entries.collect::<HashMap<_, _>>()))
        }
    }
}

pub(super) fn to_optional_json(value: &dyn Val) -> Result<Option<Value>, EvaluationError> {
    value
        .downcast_ref::<CelOptional>()
        .map_or(Some(value), CelOptional::option)
        .map(to_json)
        .transpose()
}

pub(super) fn to_json(value: &dyn Val) -> Result<Value, EvaluationError> {
    if let Some(list) = value.downcast_ref::<CelList>() {
        return list.iter().map(|element| to_json(element.as_ref())).collect();
    }
    if let Some(map) = value.downcast_ref::<CelMap>() {
        let mut entries: Vec<_> = map.inner().iter().collect();
        entries.sort_unstable_by_key(|(key, _)| *key);
        let entries = entries.into_iter().map(|(key, entry)| match to_json(key.inner())? {
            Value::String(key) => Ok((key, to_json(entry.as_ref())?)),
            key => Ok((key.to_string(), to_json(entry.as_ref())?)),
        });
        return entries.collect();
    }
    (value.downcast_ref::<CelBool>().map(|boolean| Value::from(*boolean.inner())))
        .or_else(|| value.downcast_ref::<CelString>().map(|text| text.inner().into()))
        .or_else(|| value.downcast_ref::<CelInt>().map(|number| (*number.inner()).into()))
        .or_else(|| value.downcast_ref::<CelUInt>().map(|number| (*number.inner()).into()))
        .or_else(|| value.downcast_ref::<CelDouble>().map(|number| (*number.inner()).into()))
        .or_else(|| value.downcast_ref::<CelNull>().map(|_| Value::Null))
        .ok_or_else(|| match value.downcast_ref::<CelOptional>() {
            Some(_) => {
                EvaluationError::new("the result is an optional; end it with `.orValue(...)`")
            }
            None => EvaluationError(format!(
                "the result is a {}, which has no JSON form",
                value.get_type().name()
            )),
        })
}
