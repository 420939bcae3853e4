//! A CRD's `x-kubernetes-validations`.
//!
//! An API server gives a rule typed values, and this engine has no types to give. So only a rule that
//! is plainly false counts, and not one that fails, or that could compare durations or times as text.

use serde_json::{Map, Value};

use super::field::Field;
use super::schema::{Schema, Type, Validation};
use crate::admission::text::{clip, quote};
use crate::admission::{Rule, Severity};
use crate::budget::Budget;
use crate::cel::Expression;

const TYPED_FORMATS: [&str; 4] = ["byte", "date", "date-time", "duration"];
const RESERVED: &str = "as break const continue else false for function if import in let loop namespace null package return true var void while";

pub fn check(field: Field<'_, '_>, schema: &Schema, budget: &mut Budget) {
    if schema.validations.is_empty() || budget.is_spent() || is_typed(schema) {
        return;
    }
    let mut unlike = Unlike::default();
    unlike.unordered.extend(is_unordered(schema).then_some("self"));
    let value = as_rules_see_it(field.value, schema, &mut unlike, budget);
    for Validation { rule, message } in &schema.validations {
        // One that reads `oldSelf` is about updates, and does not parse here.
        let is_false = !unlike.matters_to(rule)
            && budget.pay_for_parsing(rule).is_ok()
            && Expression::parse(rule, &["self"]).is_ok_and(|it| {
                it.evaluate_within(&[("self", &value)], budget).is_ok_and(|result| result == false)
            });
        if is_false {
            let why = message.as_deref().map_or_else(|| format!("{} is false", quote(rule)), clip);
            field.report(Rule::CrdRuleFailed, Severity::Error, format_args!("its CRD says: {why}"));
        }
    }
}

/// The keys of values that behave in a rule unlike their JSON.
#[derive(Default)]
struct Unlike<'v> {
    typed: Vec<&'v str>,
    unordered: Vec<&'v str>,
}

impl Unlike<'_> {
    fn matters_to(&self, rule: &str) -> bool {
        // Its size and its entries are those of any list.
        let is_used_whole = |key: &&str| {
            let is_call = |before: &str| {
                before.rsplit_once('(').is_some_and(|(call, path)| {
                    (call.ends_with("size") || call.ends_with("has")) && !path.contains([' ', ')'])
                })
            };
            rule.match_indices(*key).any(|(at, _)| {
                !rule[at + key.len()..].starts_with(['.', '[']) && !is_call(&rule[..at])
            })
        };
        self.typed.iter().any(|key| rule.contains(key)) || self.unordered.iter().any(is_used_whole)
    }
}

fn is_unordered(schema: &Schema) -> bool {
    matches!(schema.list_type.as_deref(), Some("set" | "map"))
}

/// Whether a rule sees it as something else than its JSON.
fn is_typed(schema: &Schema) -> bool {
    schema.format.as_deref().is_some_and(|format| TYPED_FORMATS.contains(&format))
        || schema.items.as_deref().or(schema.values()).is_some_and(is_typed)
}

/// Without nulls, with its keys escaped, and whole numbers as doubles where the schema says `number`.
/// Gathers the keys of typed values, and of lists that compare and join without regard to order.
fn as_rules_see_it<'v>(
    value: &'v Value,
    schema: &Schema,
    unlike: &mut Unlike<'v>,
    budget: &mut Budget,
) -> Value {
    let _ = budget.charge_bytes(value.as_str().map_or(0, str::len));
    match value {
        Value::Object(fields) => {
            let mut seen = Map::new();
            for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
                let inner = match schema.field(key) {
                    Some(inner) if !(schema.is_resource && key == "metadata") => {
                        unlike.typed.extend(is_typed(inner).then_some(key.as_str()));
                        unlike.unordered.extend(is_unordered(inner).then_some(key.as_str()));
                        as_rules_see_it(value, inner, unlike, budget)
                    }
                    _ => value.clone(),
                };
                if schema.properties.contains_key(&**key) && escaped(key) != *key {
                    seen.insert(escaped(key), inner.clone());
                }
                seen.insert(key.clone(), inner);
            }
            seen.into()
        }
        Value::Array(items) if let Some(schema) = &schema.items => {
            items.iter().map(|item| as_rules_see_it(item, schema, unlike, budget)).collect()
        }
        Value::Number(number) if schema.type_ == Some(Type::Number) => number.as_f64().into(),
        _ => value.clone(),
    }
}

fn escaped(key: &str) -> String {
    match RESERVED.split(' ').any(|word| word == key) {
        true => format!("__{key}__"),
        false => key
            .replace("__", "__underscores__")
            .replace('.', "__dot__")
            .replace('-', "__dash__")
            .replace('/', "__slash__"),
    }
}
