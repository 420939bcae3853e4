//! The part of jq that selects fields.
//!
//! jaq parses it. jaq's interpreter has no step limit and works on a copy of the object, so the
//! few constructs that paths need run here instead, on the object itself and within a budget.

mod compile;
mod evaluate;

use std::borrow::Cow;

use jaq_core::ops::Cmp;
use serde_json::Value;

use crate::budget::{Budget, isolated};
use crate::{EvaluationError, SyntaxError};

/// The longest expression, in bytes.
const MAX_LENGTH: usize = 1024;

/// An expression that jq would accept inside `del(...)`.
#[derive(Clone, Debug)]
pub(crate) struct PathExpression(Filter);

impl PathExpression {
    pub(crate) fn parse(source: &str) -> Result<Self, SyntaxError> {
        SyntaxError::check_length(source, MAX_LENGTH)?;
        isolated(|| compile::path_expression(source).map(Self))
            .unwrap_or_else(|| Err(SyntaxError::at(source, 0, "this is not valid jq")))
    }

    /// The selected values. Each is part of `object`, or else a null for a missing field.
    pub(crate) fn find<'a>(
        &'a self,
        object: &'a Value,
        budget: &mut Budget,
    ) -> Result<Vec<&'a Value>, EvaluationError> {
        budget.charge(0)?;
        let outputs = isolated(|| evaluate::run(&self.0, object, budget))
            .ok_or_else(|| EvaluationError::new("it cannot be evaluated"))??;
        let borrowed = outputs.into_iter().filter_map(|output| match output {
            Cow::Borrowed(value) => Some(value),
            Cow::Owned(_) => None,
        });
        Ok(borrowed.collect())
    }
}

/// Turns one input into any number of outputs.
#[derive(Clone, Debug)]
enum Filter {
    Identity,
    Empty,
    Recurse,
    Literal(Value),
    /// `[f]`
    Collect(Box<Filter>),
    /// `f.a[0][]?`, with whether each part is marked `?`.
    Path(Box<Filter>, Vec<(Part, bool)>),
    Pipe(Box<Filter>, Box<Filter>),
    Comma(Box<Filter>, Box<Filter>),
    /// `f // g`
    Alternative(Box<Filter>, Box<Filter>),
    If(Box<Filter>, Box<Filter>, Box<Filter>),
    Try(Box<Filter>),
    Compare(Box<Filter>, Cmp, Box<Filter>),
    /// Whether any output is true.
    Any(Box<Filter>),
    /// A function of the input and of each output of its argument.
    Call(Function, Box<Filter>),
}

#[derive(Clone, Debug)]
enum Part {
    Index(Filter),
    Iterate,
    /// `[1:3]`, of a list or a string.
    Slice(Option<i64>, Option<i64>),
    /// `[1:3][]`, whose outputs are still part of the input.
    IterateSlice(Option<i64>, Option<i64>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Function {
    Length,
    Type,
    Keys,
    Downcase,
    Upcase,
    Has,
    Contains,
    Index,
    StartsWith,
    EndsWith,
    Split,
    Test,
}

impl Filter {
    /// Whether every output is a part of the input, as opposed to a computed value.
    fn is_path(&self) -> bool {
        match self {
            Self::Identity | Self::Empty | Self::Recurse => true,
            Self::Path(head, parts) => {
                head.is_path() && !parts.iter().any(|(part, _)| matches!(part, Part::Slice(..)))
            }
            Self::Try(inner) => inner.is_path(),
            Self::Pipe(first, second)
            | Self::Comma(first, second)
            | Self::Alternative(first, second)
            | Self::If(_, first, second) => first.is_path() && second.is_path(),
            Self::Literal(_)
            | Self::Collect(_)
            | Self::Compare(..)
            | Self::Any(_)
            | Self::Call(..) => false,
        }
    }
}
