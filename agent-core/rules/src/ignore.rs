//! The fields that `ignoreFields` names, in any of its three notations.

#[cfg(test)]
mod tests;

use std::collections::HashSet;

use kubework_api::IgnoreField;
use serde_json::Value;

use crate::budget::{Budget, for_object};
use crate::jq::PathExpression;
use crate::jsonpath::{self, JsonPath, OutOfBounds};
use crate::{EvaluationError, SyntaxError};

/// The way from an object's root to one field.
pub type FieldPath = Vec<Step>;

/// One step of a [`FieldPath`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    /// Into a map.
    Key(String),
    /// Into a list.
    Index(usize),
}

/// One parsed entry of `jsonPaths`, `jsonPointers` or `jqPathExpressions`.
#[derive(Clone, Debug)]
pub struct FieldSelector {
    source: String,
    notation: Notation,
}

#[derive(Clone, Debug)]
enum Notation {
    JsonPath(JsonPath),
    JsonPointer,
    Jq(PathExpression),
}

impl FieldSelector {
    /// Parses a Kubernetes JSONPath, such as `.spec.replicas`.
    pub fn json_path(source: &str) -> Result<Self, SyntaxError> {
        Ok(Self {
            notation: Notation::JsonPath(JsonPath::parse(source)?),
            source: source.to_owned(),
        })
    }

    /// Parses a JSON Pointer (RFC 6901), such as `/spec/replicas`.
    pub fn json_pointer(source: &str) -> Result<Self, SyntaxError> {
        SyntaxError::check_length(source, jsonpath::MAX_LENGTH)?;
        if !source.starts_with('/') {
            let guess = source.trim_start_matches('.');
            let guess =
                if guess.contains('/') { guess.to_owned() } else { guess.replace('.', "/") };
            let message =
                format!("a pointer starts with a slash; write `/{}`", guess.escape_debug());
            return Err(SyntaxError::at(source, 0, message));
        }
        let is_stray = |(at, _): &(usize, &str)| !source[at + 1..].starts_with(['0', '1']);
        if let Some((at, _)) = source.match_indices('~').find(is_stray) {
            return Err(SyntaxError::at(
                source,
                at,
                "in a key, write `~0` for `~` and `~1` for `/`",
            ));
        }
        Ok(Self { notation: Notation::JsonPointer, source: source.to_owned() })
    }

    /// Parses a jq path expression, such as `.spec.containers[] | select(.name == "proxy")`.
    pub fn jq(source: &str) -> Result<Self, SyntaxError> {
        Ok(Self {
            notation: Notation::Jq(PathExpression::parse(source)?),
            source: source.to_owned(),
        })
    }

    /// Parses every entry of an `ignoreFields` item. An error names the entry at fault.
    pub fn all_of(field: &IgnoreField) -> Result<Vec<Self>, SyntaxError> {
        type Parse = fn(&str) -> Result<FieldSelector, SyntaxError>;
        let notations: [(_, _, Parse); 3] = [
            (JSON_PATH, &field.json_paths, Self::json_path),
            (JSON_POINTER, &field.json_pointers, Self::json_pointer),
            (JQ, &field.jq_path_expressions, Self::jq),
        ];
        let mut selectors = Vec::new();
        for (notation, sources, parse) in notations {
            for source in sources {
                selectors.push(parse(source).map_err(|error| SyntaxError {
                    message: blame(notation, source, &error.message),
                    ..error
                })?);
            }
        }
        Ok(selectors)
    }

    /// The selected fields that `object` has, in document order. None lies inside another.
    pub fn locate(&self, object: &Value) -> Result<Vec<FieldPath>, EvaluationError> {
        for_object(|budget| self.locate_within(object, budget))
    }

    /// Like [`locate`](Self::locate), on a budget that it shares with others.
    pub(crate) fn locate_within(
        &self,
        object: &Value,
        budget: &mut Budget,
    ) -> Result<Vec<FieldPath>, EvaluationError> {
        let (notation, found) = match &self.notation {
            Notation::JsonPath(path) => {
                (JSON_PATH, path.find_within(object, OutOfBounds::SelectsNothing, budget))
            }
            Notation::JsonPointer => {
                (JSON_POINTER, Ok(Vec::from_iter(object.pointer(&self.source))))
            }
            Notation::Jq(expression) => (JQ, expression.find(object, budget)),
        };
        found
            .and_then(|found| paths_to(&found, object, budget))
            .map_err(|error| EvaluationError(blame(notation, &self.source, &error.0)))
    }
}

const JSON_PATH: &str = "JSONPath";
const JSON_POINTER: &str = "JSON Pointer";
const JQ: &str = "JQ expression";

fn blame(notation: &str, source: &str, cause: &str) -> String {
    let source: String = source.chars().take(200).collect();
    format!("{notation} error in `{source}`: {cause}")
}

/// The fields that any of the selectors [locates](FieldSelector::locate), on one budget for all.
pub fn locate_all<'a>(
    selectors: impl IntoIterator<Item = &'a FieldSelector>,
    object: &Value,
) -> Result<Vec<FieldPath>, EvaluationError> {
    for_object(|budget| {
        let mut paths = Vec::new();
        for selector in selectors {
            paths.extend(selector.locate_within(object, budget)?);
        }
        Ok(paths)
    })
}

/// Removes fields, all as located before any removal. The empty path removes nothing.
pub fn remove(object: &mut Value, mut paths: Vec<FieldPath>) {
    paths.sort_unstable();
    paths.dedup();
    // The last goes first, so that no removal shifts an index that is still to come.
    for path in paths.iter().rev() {
        let Some((last, ancestors)) = path.split_last() else { continue };
        let parent = ancestors.iter().try_fold(&mut *object, |value, step| match step {
            Step::Key(key) => value.get_mut(key),
            Step::Index(index) => value.get_mut(index),
        });
        match (parent, last) {
            (Some(Value::Object(map)), Step::Key(key)) => drop(map.remove(key)),
            (Some(Value::Array(list)), Step::Index(index)) if *index < list.len() => {
                list.remove(*index);
            }
            _ => {}
        }
    }
}

/// Where in `object` these references point. Going by address lets all notations share one walk.
fn paths_to(
    values: &[&Value],
    object: &Value,
    budget: &mut Budget,
) -> Result<Vec<FieldPath>, EvaluationError> {
    let mut wanted: HashSet<_> = values.iter().map(|value| std::ptr::from_ref(*value)).collect();
    let mut paths = Vec::new();
    let mut trail = Vec::new();
    let mut pending = vec![(0, None, object)];
    while let Some((depth, step, value)) = pending.pop().filter(|_| !wanted.is_empty()) {
        budget.charge(1)?;
        trail.truncate(depth);
        trail.extend(step);
        if wanted.remove(&std::ptr::from_ref(value)) {
            budget.charge_bytes(trail.iter().map(Crumb::size).sum())?;
            paths.push(trail.iter().map(Crumb::to_step).collect());
            continue;
        }
        let entries = value.as_object().into_iter().flatten();
        let elements = crate::json::elements(value).iter().enumerate();
        let children = entries
            .map(|(key, child)| (Crumb::Key(key), child))
            .chain(elements.map(|(index, child)| (Crumb::Index(index), child)));
        pending.extend(children.rev().map(|(step, child)| (trail.len(), Some(step), child)));
    }
    Ok(paths)
}

/// A [`Step`] that borrows its key.
enum Crumb<'a> {
    Key(&'a str),
    Index(usize),
}

impl Crumb<'_> {
    fn size(&self) -> usize {
        size_of::<Step>() + if let Self::Key(key) = self { key.len() } else { 0 }
    }

    fn to_step(&self) -> Step {
        match *self {
            Self::Key(key) => Step::Key(key.to_owned()),
            Self::Index(index) => Step::Index(index),
        }
    }
}
