//! CEL as Kubernetes offers it: optional types, the strings extension, and the list, regex, URL,
//! quantity, IP, CIDR, format and semver libraries.
//!
//! The `cel` crate has no checker and no cost limit. So a parsed expression is searched for unknown
//! names and then rewritten, so that every operand passes a meter and every loop has a fixed order.

mod library;
mod prepare;
mod runtime;
#[cfg(test)]
mod tests;
mod values;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use serde_json::Value;

use self::prepare::Prepared;
use crate::budget::{Budget, isolated};
use crate::{EvaluationError, SyntaxError};

/// The longest expression, in bytes.
pub const MAX_LENGTH: usize = 4096;
/// The variable of expressions about a cluster. Only they have `scores` and `parseJSON`.
pub(crate) const CLUSTER: &str = "managedCluster";
/// The field of [`CLUSTER`] in which `scores` finds the lists, by name.
pub(crate) const SCORES: &str = "@scores";
/// How much source the cache holds, in bytes. Its trees take some tens of times that.
const CACHE_CAPACITY: usize = 64 * 1024;

/// A checked expression. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Expression(Arc<Prepared>);

impl Expression {
    /// Parses an expression that may use these variables, and checks its names and size.
    pub fn parse(source: &str, variables: &[&str]) -> Result<Self, SyntaxError> {
        static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

        SyntaxError::check_length(source, MAX_LENGTH)?;
        let cached = CACHE.lock().parsed.get(source).cloned();
        let prepared = cached.unwrap_or_else(|| {
            let prepared = isolated(|| Prepared::new(source).map(Arc::new))
                .unwrap_or_else(|| Err(SyntaxError::at(source, 0, "this is not valid CEL")));
            CACHE.lock().insert(source, prepared.clone());
            prepared
        })?;
        prepared.check_variables(variables)?;
        Ok(Self(prepared))
    }

    /// Runs the expression. Timestamps, durations and the libraries' own types have no JSON form;
    /// an expression converts them with `string()` and the like.
    pub fn evaluate(&self, variables: &[(&str, &Value)]) -> Result<Value, EvaluationError> {
        self.evaluate_within(variables, &mut Budget::default())
    }

    /// Runs the expression on a budget that it shares with others.
    pub(crate) fn evaluate_within(
        &self,
        variables: &[(&str, &Value)],
        budget: &mut Budget,
    ) -> Result<Value, EvaluationError> {
        runtime::evaluate(&self.0, variables, budget, values::to_json)
    }

    /// Runs an expression that may end in an optional.
    pub(crate) fn evaluate_optional(
        &self,
        variables: &[(&str, &Value)],
    ) -> Result<Option<Value>, EvaluationError> {
        runtime::evaluate(&self.0, variables, &mut Budget::default(), values::to_optional_json)
    }

    /// Whether it calls `scores`.
    pub(crate) fn reads_scores(&self) -> bool {
        self.0.cluster_functions.contains_key("scores")
    }
}

/// Parsing costs far more than a run, and a fleet uses few distinct expressions.
#[derive(Default)]
struct Cache {
    parsed: HashMap<String, Result<Arc<Prepared>, SyntaxError>>,
    size: usize,
}

impl Cache {
    fn insert(&mut self, source: &str, parsed: Result<Arc<Prepared>, SyntaxError>) {
        if self.size + source.len() > CACHE_CAPACITY {
            *self = Self::default();
        }
        self.size += source.len();
        self.parsed.insert(source.to_owned(), parsed);
    }
}
