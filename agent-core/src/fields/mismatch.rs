//! How exactly a live value falls short of a stated one.

use kubework_rules::quantity;
use serde_json::Value;

/// One stated value that the object does not have as it is stated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub field: String,
    pub stored: Stored,
}

/// What the object has instead. This decides no write. It only tells, of what the server has
/// answered, the changes that are worth a word from those that are not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    Nothing,
    Another,
    /// Nothing, for an empty list or map.
    NoEmpty,
    /// Nothing or a default, for a `false`, `0` or `""`.
    NoZero,
    /// The same amount, as `500m` for `0.5`.
    SameQuantity,
}

/// Whether a value that is replaced as a whole is as stated, but for what the server defaulted.
pub fn holds(live: &Value, stated: &Value) -> bool {
    match (live, stated) {
        (_, Value::Null) => true,
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(key, stated)| holds(&live[key], stated))
        }
        (Value::Array(items), Value::Array(stated)) => {
            items.len() == stated.len()
                && items.iter().zip(stated).all(|(live, it)| holds(live, it))
        }
        (Value::Number(live), Value::Number(stated)) if live.is_f64() || stated.is_f64() => {
            live.as_f64() == stated.as_f64()
        }
        _ => live == stated,
    }
}

/// Each place at or below `field` where [`holds`] fails.
pub fn all(live: &Value, stated: &Value, field: &str) -> Vec<Mismatch> {
    let stored = match (live, stated) {
        _ if holds(live, stated) => return Vec::new(),
        (Value::Object(_), Value::Object(fields)) => {
            let inside =
                |(key, stated): (&String, _)| all(&live[key], stated, &format!("{field}.{key}"));
            return fields.iter().flat_map(inside).collect();
        }
        (Value::Array(items), Value::Array(stated)) if items.len() == stated.len() => {
            let inside = |(at, (live, stated))| all(live, stated, &format!("{field}[{at}]"));
            return items.iter().zip(stated).enumerate().flat_map(inside).collect();
        }
        (Value::Null, Value::Array(items)) if items.is_empty() => Stored::NoEmpty,
        (Value::Null, Value::Object(fields)) if fields.values().all(Value::is_null) => {
            Stored::NoEmpty
        }
        _ if is_same_quantity(live, stated) => Stored::SameQuantity,
        _ if *stated == false || *stated == 0 || *stated == "" => Stored::NoZero,
        (Value::Null, _) => Stored::Nothing,
        _ => Stored::Another,
    };
    vec![Mismatch { field: field.to_owned(), stored }]
}

fn is_same_quantity(live: &Value, stated: &Value) -> bool {
    let amount = |value: &Value| match value {
        Value::String(text) => quantity::parse(text),
        _ => quantity::parse(&value.to_string()),
    };
    live.is_string() && amount(live).is_some_and(|live| Some(live) == amount(stated))
}

/// The items of a live list besides the stated ones, if it has all of those, in their order.
pub fn extra_items<'a>(live: &'a Value, stated: &Value) -> Option<Vec<&'a Value>> {
    let mut stated = stated.as_array()?.iter().peekable();
    let is_extra = |item: &&Value| stated.next_if(|stated| holds(item, stated)).is_none();
    let extra = Vec::from_iter(live.as_array()?.iter().filter(is_extra));
    stated.peek().is_none().then_some(extra)
}
