//! Kubernetes JSONPath: the dialect of client-go and `kubectl -o jsonpath`, without the braces.
//!
//! It differs from RFC 9535 in its grammar, and in failing on a wrong type or an index out of
//! bounds. So paths are parsed here and run one segment at a time, with those checks around
//! jsonpath-rust's selectors.

mod evaluate;
mod parse;
pub(crate) mod rfc;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub(crate) use self::evaluate::OutOfBounds;
use crate::budget::Budget;
use crate::{EvaluationError, SyntaxError};

/// The longest path, in bytes.
pub const MAX_LENGTH: usize = 2048;

/// A parsed path, such as `.status.conditions[?(@.type=="Ready")].status`.
#[derive(Clone, Debug, PartialEq)]
pub struct JsonPath {
    segments: Vec<Segment>,
}

impl JsonPath {
    /// Parses a path, refusing what could run on no object.
    pub fn parse(source: &str) -> Result<Self, SyntaxError> {
        SyntaxError::check_length(source, MAX_LENGTH)?;
        parse::path(source).map(|segments| Self { segments })
    }

    /// The path's steps, from the root. There are none in a path to the whole object.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// The values that the path selects. A missing field selects nothing, and is no error.
    pub fn find<'a>(&self, object: &'a Value) -> Result<Vec<&'a Value>, EvaluationError> {
        self.find_within(object, OutOfBounds::Fails, &mut Budget::default())
    }

    /// Like [`find`](Self::find), on a budget that it shares with others.
    pub(crate) fn find_within<'a>(
        &self,
        object: &'a Value,
        out_of_bounds: OutOfBounds,
        budget: &mut Budget,
    ) -> Result<Vec<&'a Value>, EvaluationError> {
        evaluate::Run::new(out_of_bounds, budget).path(&self.segments, vec![object])
    }
}

/// One step of a path.
#[derive(Clone, Debug, PartialEq)]
pub enum Segment {
    /// `.name` or `['name']`: a map's entry.
    Field(String),
    /// `.*`: all values of a map or list.
    Wildcard,
    /// `..`: the value and everything below it.
    Descendants,
    /// `[2]`: a list's element, counted from the end if negative.
    Index(i64),
    /// `[start:end:step]`, or `[*]` for the whole list.
    Slice {
        /// The first index.
        start: Option<i64>,
        /// The index after the last.
        end: Option<i64>,
        /// The distance between two elements.
        step: Option<i64>,
    },
    /// `[0,2]` or `['a','b']`: the results of each branch in turn.
    Union(Vec<Vec<Segment>>),
    /// `[?(...)]`: the elements of a list that pass a test.
    Filter(Filter),
}

/// The test inside `[?(...)]`.
#[derive(Clone, Debug, PartialEq)]
pub enum Filter {
    /// The operand selects something.
    Exists(Operand),
    /// Both operands select one value, and those compare so.
    Compare(Operand, Operator, Operand),
}

/// One side of a filter.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// A path from the element under test.
    Path(Vec<Segment>),
    /// A string, number or boolean.
    Literal(Value),
}

/// How a filter compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// `==`
    Equal,
    /// `!=`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
}
