//! Runs a path, one segment at a time and within a budget.

use std::cmp::Ordering;

use jsonpath_rust::parser::model::{self, JpQuery, Selector};
use jsonpath_rust::query::js_path_process;
use serde_json::Value;

use super::{Filter, Operand, Operator, Segment};
use crate::EvaluationError;
use crate::budget::Budget;
use crate::json::type_of;

/// How many values one path may visit. Unions and `..` multiply, so short paths can reach this.
/// It is a fraction of the budget, so that such a path fails alone.
const MAX_VISITS: usize = 250_000;
/// Copying or comparing this much text counts as one visit.
const BYTES_PER_VISIT: usize = 256;

type Found<'a> = Result<Vec<&'a Value>, EvaluationError>;

/// What becomes of an index past the end of its list.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OutOfBounds {
    Fails,
    SelectsNothing,
}

pub(super) struct Run<'b> {
    budget: &'b mut Budget,
    out_of_bounds: OutOfBounds,
    visits: usize,
}

impl<'b> Run<'b> {
    pub(super) fn new(out_of_bounds: OutOfBounds, budget: &'b mut Budget) -> Self {
        Self { budget, out_of_bounds, visits: 0 }
    }

    pub(super) fn path<'a>(&mut self, segments: &[Segment], from: Vec<&'a Value>) -> Found<'a> {
        segments.iter().try_fold(from, |values, segment| self.segment(segment, &values))
    }

    fn segment<'a>(&mut self, segment: &Segment, from: &[&'a Value]) -> Found<'a> {
        let mut found = Vec::new();
        self.charge(from.len())?;
        let present = from.iter().copied().filter(|value| !value.is_null());
        match segment {
            // Not `Selector::Name`, which would read quotes in the name as syntax.
            Segment::Field(name) => found.extend(present.filter_map(|value| value.get(name))),
            Segment::Wildcard => {
                for value in present {
                    found.extend(self.select(Selector::Wildcard, value)?);
                }
            }
            Segment::Descendants => {
                // Not the library's descent, which recurses and copies a whole path for each value.
                let mut pending: Vec<_> = present.rev().collect();
                while let Some(value) = pending.pop() {
                    let children = self.select(Selector::Wildcard, value)?;
                    if !children.is_empty() {
                        found.push(value);
                    }
                    pending.extend(children.into_iter().rev());
                }
            }
            Segment::Index(index) => {
                for value in present {
                    found.extend(self.index(value, *index)?);
                }
            }
            Segment::Slice { start, end, step } => {
                for value in present {
                    found.extend(self.slice(value, *start, *end, step.unwrap_or(1))?);
                }
            }
            Segment::Union(branches) => {
                for branch in branches {
                    found.extend(self.path(branch, from.to_vec())?);
                }
            }
            Segment::Filter(filter) => {
                for value in present {
                    for element in list(value, "a filter")? {
                        if self.passes(filter, element)? {
                            found.push(element);
                        }
                    }
                }
            }
        }
        Ok(found)
    }

    fn select<'a>(&mut self, selector: Selector, value: &'a Value) -> Found<'a> {
        if !value.is_array() && !value.is_object() {
            return Ok(Vec::new());
        }
        let query = JpQuery::new(vec![model::Segment::Selector(selector)]);
        let found = js_path_process(&query, value)
            .map_err(|_| EvaluationError::new("the selector cannot run"))?;
        self.charge(found.iter().map(|found| 1 + found.path.len() / BYTES_PER_VISIT).sum())?;
        Ok(found.into_iter().map(|found| found.val).collect())
    }

    fn index<'a>(&mut self, value: &'a Value, index: i64) -> Found<'a> {
        let length = list(value, "an index")?.len() as i64;
        if (-length..length).contains(&index) {
            self.select(Selector::Index(index), value)
        } else if self.out_of_bounds == OutOfBounds::Fails {
            Err(EvaluationError(format!("index {index} is out of bounds")))
        } else {
            Ok(Vec::new())
        }
    }

    fn slice<'a>(
        &mut self,
        value: &'a Value,
        start: Option<i64>,
        end: Option<i64>,
        step: i64,
    ) -> Found<'a> {
        let length = list(value, "`[*]` or a slice")?.len() as i64;
        let from_front = |bound: i64| if bound < 0 { bound + length } else { bound };
        let (start, end) = (start.map_or(0, from_front), end.map_or(length, from_front));
        if start == end {
            return Ok(Vec::new());
        }
        let is_inside = 0 <= start && start < end && end <= length;
        if !is_inside && self.out_of_bounds == OutOfBounds::Fails {
            return Err(EvaluationError::new("the slice is out of bounds"));
        }
        if step <= 0 {
            return Err(EvaluationError::new("a slice's step must be positive"));
        }
        // The library's arithmetic overflows on extreme numbers.
        let clamp = |bound: i64| Some(bound.clamp(0, length));
        self.select(Selector::Slice(clamp(start), clamp(end), Some(step.min(length + 1))), value)
    }

    fn passes(&mut self, filter: &Filter, element: &Value) -> Result<bool, EvaluationError> {
        self.charge(1)?;
        match filter {
            Filter::Exists(operand) => {
                let outer = std::mem::replace(&mut self.out_of_bounds, OutOfBounds::SelectsNothing);
                let found = self.operand(operand, element);
                self.out_of_bounds = outer;
                Ok(!found?.is_empty())
            }
            Filter::Compare(left, operator, right) => {
                let Some(left) = self.single(left, element)? else { return Ok(false) };
                let Some(right) = self.single(right, element)? else { return Ok(false) };
                let text_length = |value: &Value| value.as_str().map_or(0, str::len);
                self.charge(text_length(left).min(text_length(right)) / BYTES_PER_VISIT)?;
                compare(left, *operator, right)
            }
        }
    }

    fn operand<'a>(&mut self, operand: &'a Operand, element: &'a Value) -> Found<'a> {
        match operand {
            Operand::Literal(value) => Ok(vec![value]),
            Operand::Path(segments) => self.path(segments, vec![element]),
        }
    }

    fn single<'a>(
        &mut self,
        operand: &'a Operand,
        element: &'a Value,
    ) -> Result<Option<&'a Value>, EvaluationError> {
        match self.operand(operand, element)?[..] {
            [] => Ok(None),
            [value] => Ok(Some(value)),
            _ => Err(EvaluationError::new(
                "a filter compares one value, but its path selects several",
            )),
        }
    }

    fn charge(&mut self, visits: usize) -> Result<(), EvaluationError> {
        self.budget.charge(visits)?;
        self.visits += visits;
        if self.visits > MAX_VISITS {
            return Err(EvaluationError(format!("the path visits more than {MAX_VISITS} values")));
        }
        Ok(())
    }
}

fn list<'a>(value: &'a Value, user: &str) -> Result<&'a Vec<Value>, EvaluationError> {
    let refusal = || EvaluationError(format!("{user} needs a list, not {}", type_of(value)));
    value.as_array().ok_or_else(refusal)
}

/// Unlike RFC 9535, client-go refuses to compare different types, even an integer with a float.
fn compare(left: &Value, operator: Operator, right: &Value) -> Result<bool, EvaluationError> {
    let is_equality = matches!(operator, Operator::Equal | Operator::NotEqual);
    let ordering = match (left, right) {
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Bool(left), Value::Bool(right)) if is_equality => Some(left.cmp(right)),
        (Value::Number(left), Value::Number(right)) => match (left.as_i64(), right.as_i64()) {
            (Some(left), Some(right)) => Some(left.cmp(&right)),
            (None, None) => left.as_f64().partial_cmp(&right.as_f64()),
            _ => None,
        },
        _ => None,
    };
    let holds = match operator {
        Operator::Equal => Ordering::is_eq,
        Operator::NotEqual => Ordering::is_ne,
        Operator::Less => Ordering::is_lt,
        Operator::LessOrEqual => Ordering::is_le,
        Operator::Greater => Ordering::is_gt,
        Operator::GreaterOrEqual => Ordering::is_ge,
    };
    ordering.map(holds).ok_or_else(|| {
        EvaluationError(format!(
            "a filter cannot compare {} with {}",
            type_of(left),
            type_of(right)
        ))
    })
}
