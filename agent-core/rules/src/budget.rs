//! The bounds on expressions: steps, regular expressions and stack.

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use regex::Regex;

use crate::EvaluationError;
use crate::pattern::Pattern;

/// The steps that a run may take. Nothing is allocated without a step, so this bounds memory too.
const MAX_STEPS: usize = 1_000_000;
/// Reading or writing this much text is one step.
const BYTES_PER_STEP: usize = 32;
const STEPS_PER_PATTERN: usize = 20_000;
const STEPS_PER_PARSED_BYTE: usize = 100;
/// A compiled pattern may take this much memory for each step, where that comes to more.
const PATTERN_BYTES_PER_STEP: usize = 5;
/// Address space, of which only the part that is used becomes memory.
const STACK_SIZE: usize = 128 << 20;

/// Counts steps rather than time, so that a result is the same on any machine under any load.
pub(crate) struct Budget {
    steps: usize,
    most: usize,
    patterns: HashMap<String, Pattern>,
    parsed: HashSet<String>,
}

impl Default for Budget {
    fn default() -> Self {
        Self::of(MAX_STEPS)
    }
}

impl Budget {
    pub(crate) fn of(most: usize) -> Self {
        Self { steps: 0, most, patterns: HashMap::new(), parsed: HashSet::new() }
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.steps > self.most
    }

    /// Pays for parsing an expression, once.
    pub(crate) fn pay_for_parsing(&mut self, source: &str) -> Result<(), EvaluationError> {
        let is_new = self.parsed.insert(source.to_owned());
        self.charge(if is_new { source.len() * STEPS_PER_PARSED_BYTE } else { 0 })
    }

    /// Fails once the budget is spent, and from then on.
    pub(crate) fn charge(&mut self, steps: usize) -> Result<(), EvaluationError> {
        self.steps = self.steps.saturating_add(steps);
        if self.is_spent() {
            return Err(EvaluationError(format!("it takes more than {} steps", self.most)));
        }
        Ok(())
    }

    pub(crate) fn charge_bytes(&mut self, bytes: usize) -> Result<(), EvaluationError> {
        self.charge(1 + bytes / BYTES_PER_STEP)
    }

    /// The compiled pattern, with one search of `text` paid for.
    pub(crate) fn regex(&mut self, pattern: &str, text: &str) -> Result<&Regex, EvaluationError> {
        if !self.patterns.contains_key(pattern) {
            self.charge(STEPS_PER_PATTERN)?;
            let compiled = Pattern::compile(pattern)?;
            self.charge(
                (compiled.size / PATTERN_BYTES_PER_STEP).saturating_sub(STEPS_PER_PATTERN),
            )?;
            self.patterns.insert(pattern.to_owned(), compiled);
        }
        // At worst a search tries each part of the pattern on each byte.
        self.charge_bytes(text.len().saturating_mul(self.patterns[pattern].parts))?;
        Ok(&self.patterns[pattern].regex)
    }
}

/// Runs a recursive parser or interpreter on a stack of its own, whatever the caller has left.
/// Gives `None` if it panics: one expression must not take the process along.
pub(crate) fn isolated<T>(work: impl FnOnce() -> T) -> Option<T> {
    stacker::grow(STACK_SIZE, || catch_unwind(AssertUnwindSafe(work)).ok())
}
