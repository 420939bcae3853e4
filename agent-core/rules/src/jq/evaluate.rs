//! Runs a [`Filter`]. Outputs borrow from the input wherever they are part of it.

use std::borrow::Cow;
use std::cmp::Ordering;

use serde_json::Value;

use super::{Filter, Function, Part};
use crate::EvaluationError;
use crate::budget::Budget;
use crate::json::type_of;

type Outcome<T> = Result<T, EvaluationError>;
type Outputs<'a> = Vec<Cow<'a, Value>>;

pub(super) fn run<'a>(
    filter: &'a Filter,
    input: &'a Value,
    budget: &mut Budget,
) -> Outcome<Outputs<'a>> {
    let mut outputs = Vec::new();
    match filter {
        Filter::Identity => outputs.push(Cow::Borrowed(input)),
        Filter::Empty => {}
        Filter::Literal(value) => outputs.push(Cow::Borrowed(value)),
        Filter::Recurse => outputs.extend(descendants(input).map(Cow::Borrowed)),
        Filter::Collect(elements) => {
            let elements = run(elements, input, budget)?;
            outputs.push(Cow::Owned(Value::Array(copied(elements, budget)?)));
        }
        Filter::Path(head, parts) => {
            outputs = run(head, input, budget)?;
            for (part, is_optional) in parts {
                // An index is computed from the input of the whole path, not from the step before.
                let indexes = match part {
                    Part::Index(index) => run(index, input, budget)?,
                    _ => Vec::new(),
                };
                let step = Step { part, indexes: &indexes, is_optional: *is_optional };
                for value in std::mem::take(&mut outputs) {
                    match value {
                        Cow::Borrowed(value) => outputs.extend(step.take(value, budget)?),
                        Cow::Owned(value) => {
                            let found = copied(step.take(&value, budget)?, budget)?;
                            outputs.extend(found.into_iter().map(Cow::Owned));
                        }
                    }
                }
            }
        }
        Filter::Pipe(first, second) => {
            for value in run(first, input, budget)? {
                match value {
                    Cow::Borrowed(value) => outputs.extend(run(second, value, budget)?),
                    Cow::Owned(value) => {
                        let found = copied(run(second, &value, budget)?, budget)?;
                        outputs.extend(found.into_iter().map(Cow::Owned));
                    }
                }
            }
        }
        Filter::Comma(first, second) => {
            outputs = run(first, input, budget)?;
            outputs.extend(run(second, input, budget)?);
        }
        Filter::Alternative(first, second) => {
            outputs = run(first, input, budget).unwrap_or_default();
            outputs.retain(|value| is_true(value));
            if outputs.is_empty() {
                outputs = run(second, input, budget)?;
            }
        }
        Filter::If(test, then, otherwise) => {
            for verdict in run(test, input, budget)? {
                outputs.extend(run(
                    if is_true(&verdict) { then } else { otherwise },
                    input,
                    budget,
                )?);
            }
        }
        Filter::Try(attempt) => outputs = run(attempt, input, budget).unwrap_or_default(),
        Filter::Compare(left, operator, right) => {
            let (lefts, rights) = (run(left, input, budget)?, run(right, input, budget)?);
            for (right, left) in
                rights.iter().flat_map(|right| lefts.iter().map(move |left| (right, left)))
            {
                let ordering = compare(left, right, budget)?;
                outputs.push(Cow::Owned(operator.run(&ordering, &Ordering::Equal).into()));
            }
        }
        Filter::Any(tests) => {
            let holds = run(tests, input, budget)?.iter().any(|value| is_true(value));
            outputs.push(Cow::Owned(holds.into()));
        }
        Filter::Call(function, argument) => {
            for argument in run(argument, input, budget)? {
                outputs.push(Cow::Owned(call(*function, input, &argument, budget)?));
            }
        }
    }
    // This also keeps `?` and `//` from swallowing the end of the budget.
    budget.charge(1 + outputs.len())?;
    Ok(outputs)
}

/// One part of a path, with its indexes worked out.
struct Step<'s> {
    part: &'s Part,
    indexes: &'s [Cow<'s, Value>],
    is_optional: bool,
}

impl Step<'_> {
    /// Unlike in jq, iterating over null gives nothing: a list that is absent has nothing to ignore.
    fn take<'a>(&self, value: &'a Value, budget: &mut Budget) -> Outcome<Outputs<'a>> {
        let mut found = Vec::new();
        match (self.part, value) {
            (Part::Index(_), _) => {
                for index in self.indexes {
                    budget.charge_bytes(index.as_str().map_or(0, str::len))?;
                    match look_up(value, index) {
                        Ok(entry) => found.push(entry.unwrap_or(&Value::Null)),
                        Err(_) if self.is_optional => {}
                        Err(error) => return Err(error),
                    }
                }
            }
            (Part::Iterate, Value::Array(_) | Value::Object(_)) => found.extend(children(value)),
            (Part::IterateSlice(start, end), Value::Array(list)) => {
                found.extend(slice(list, *start, *end))
            }
            (Part::Slice(start, end), Value::Array(list)) => {
                weigh(value, budget)?;
                return Ok(vec![Cow::Owned(slice(list, *start, *end).into())]);
            }
            (Part::Slice(start, end), Value::String(text)) => {
                weigh(value, budget)?;
                let characters: Vec<_> = text.chars().collect();
                return Ok(vec![Cow::Owned(
                    String::from_iter(slice(&characters, *start, *end)).into(),
                )]);
            }
            _ if value.is_null() || self.is_optional => {}
            _ => return Err(EvaluationError(format!("cannot iterate over {}", type_of(value)))),
        }
        budget.charge(1 + found.len())?;
        Ok(found.into_iter().map(Cow::Borrowed).collect())
    }
}

fn look_up<'a>(value: &'a Value, index: &Value) -> Outcome<Option<&'a Value>> {
    match (value, index.as_str(), index.as_i64()) {
        (Value::Null, ..) => Ok(None),
        (Value::Object(map), Some(key), _) => Ok(map.get(key)),
        (Value::Array(list), _, Some(index)) => Ok(usize::try_from(from_front(index, list.len()))
            .ok()
            .and_then(|index| list.get(index))),
        _ => {
            Err(EvaluationError(format!("cannot index {} with {}", type_of(value), type_of(index))))
        }
    }
}

fn slice<T>(list: &[T], start: Option<i64>, end: Option<i64>) -> &[T] {
    let place = |bound| from_front(bound, list.len()).clamp(0, list.len() as i64) as usize;
    list.get(start.map_or(0, place)..end.map_or(list.len(), place)).unwrap_or_default()
}

fn from_front(index: i64, length: usize) -> i64 {
    if index < 0 { index + length as i64 } else { index }
}

fn call(
    function: Function,
    input: &Value,
    argument: &Value,
    budget: &mut Budget,
) -> Outcome<Value> {
    use Value::{Array, Null, Object, String};
    let text_length = |value: &Value| value.as_str().map_or(0, str::len);
    budget.charge_bytes(text_length(input) + text_length(argument))?;
    let output = match (function, input, argument) {
        (Function::Type, ..) => {
            ["null", "boolean", "number", "string", "array", "object"][rank(input)].into()
        }
        (Function::Length, Null, _) => 0.into(),
        (Function::Length, String(text), _) => text.chars().count().into(),
        (Function::Length, Array(list), _) => list.len().into(),
        (Function::Length, Object(map), _) => map.len().into(),
        (Function::Keys, Null, _) => Array(Vec::new()),
        (Function::Keys, Object(map), _) => map.keys().map(|key| key.as_str()).collect(),
        (Function::Keys, Array(list), _) => (0..list.len()).collect(),
        (Function::Downcase, String(text), _) => text.to_ascii_lowercase().into(),
        (Function::Upcase, String(text), _) => text.to_ascii_uppercase().into(),
        (Function::Has, ..) => look_up(input, argument)?.is_some().into(),
        (Function::Contains, ..) => contains(input, argument, budget)?.into(),
        (Function::Index, Null, _) => Null,
        (Function::Index, String(text), String(part)) => {
            text.find(part).map(|offset| text[..offset].chars().count()).into()
        }
        (Function::Index, Array(list), _) => {
            weigh(input, budget)?;
            list.iter().position(|element| element == argument).into()
        }
        (Function::StartsWith, String(text), String(start)) => text.starts_with(start).into(),
        (Function::EndsWith, String(text), String(end)) => text.ends_with(end).into(),
        (Function::Split, String(text), String(separator)) => {
            budget.charge(text.matches(separator).count())?;
            text.split(separator).collect()
        }
        (Function::Test, String(text), String(pattern)) => {
            budget.regex(pattern, text)?.is_match(text).into()
        }
        _ => {
            let name = format!("{function:?}").to_lowercase();
            return Err(EvaluationError(format!("{name} cannot be used on {}", type_of(input))));
        }
    };
    weigh(&output, budget)?;
    Ok(output)
}

fn contains(whole: &Value, part: &Value, budget: &mut Budget) -> Outcome<bool> {
    budget.charge_bytes(whole.as_str().map_or(0, str::len))?;
    match (whole, part) {
        (Value::String(whole), Value::String(part)) => Ok(whole.contains(part)),
        (Value::Array(whole), Value::Array(parts)) => {
            'parts: for part in parts {
                for element in whole {
                    if contains(element, part, budget)? {
                        continue 'parts;
                    }
                }
                return Ok(false);
            }
            Ok(true)
        }
        _ => Ok(compare(whole, part, budget)?.is_eq()),
    }
}

/// jq's order: by type first.
fn compare(left: &Value, right: &Value, budget: &mut Budget) -> Outcome<Ordering> {
    if rank(left) != rank(right) {
        budget.charge(1)?;
        return Ok(rank(left).cmp(&rank(right)));
    }
    weigh(left, budget)?;
    Ok(match (left, right) {
        (Value::Bool(left), Value::Bool(right)) => left.cmp(right),
        (Value::String(left), Value::String(right)) => left.cmp(right),
        (Value::Number(_), Value::Number(_)) => {
            left.as_f64().partial_cmp(&right.as_f64()).unwrap_or(Ordering::Equal)
        }
        _ if left == right => Ordering::Equal,
        _ => {
            weigh(right, budget)?;
            left.to_string().cmp(&right.to_string())
        }
    })
}

fn rank(value: &Value) -> usize {
    match value {
        Value::Null => 0,
        Value::Bool(_) => 1,
        Value::Number(_) => 2,
        Value::String(_) => 3,
        Value::Array(_) => 4,
        Value::Object(_) => 5,
    }
}

fn is_true(value: &Value) -> bool {
    !matches!(value, Value::Null | Value::Bool(false))
}

fn children(value: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    let entries = value.as_object().into_iter().flat_map(|map| map.values());
    entries.chain(value.as_array().into_iter().flatten())
}

fn descendants(root: &Value) -> impl Iterator<Item = &Value> {
    let mut pending = vec![root];
    std::iter::from_fn(move || pending.pop().inspect(|value| pending.extend(children(value).rev())))
}

/// Pays for reading or copying all of a value.
fn weigh(value: &Value, budget: &mut Budget) -> Outcome<()> {
    descendants(value).try_for_each(|value| match value {
        Value::Object(map) => budget.charge_bytes(map.keys().map(String::len).sum()),
        _ => budget.charge_bytes(value.as_str().map_or(0, str::len)),
    })
}

fn copied(values: Outputs<'_>, budget: &mut Budget) -> Outcome<Vec<Value>> {
    values.into_iter().map(|value| weigh(&value, budget).map(|()| value.into_owned())).collect()
}
