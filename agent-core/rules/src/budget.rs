//! The bounds on expressions: steps, regular expressions and stack.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use regex::{Regex, RegexBuilder};

use crate::EvaluationError;

/// The steps that a run may take. Nothing is allocated without a step, so this bounds memory too.
const MAX_STEPS: usize = 1_000_000;
/// Reading or writing this much text is one step.
const BYTES_PER_STEP: usize = 32;
const STEPS_PER_PATTERN: usize = 20_000;
const MAX_PATTERN_LENGTH: usize = 1024;
/// A pattern's price goes by the first of these sizes that its compiled form fits.
const PATTERN_SIZES: [usize; 3] = [4 << 10, 32 << 10, 256 << 10];
/// Address space, of which only the part that is used becomes memory.
const STACK_SIZE: usize = 128 << 20;

/// Counts steps rather than time, so that a result is the same on any machine under any load.
#[derive(Default)]
pub(crate) struct Budget {
    steps: usize,
    patterns: HashMap<String, (Regex, usize)>,
}

impl Budget {
    /// Fails once the budget is spent, and from then on.
    pub(crate) fn charge(&mut self, steps: usize) -> Result<(), EvaluationError> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > MAX_STEPS {
            return Err(EvaluationError(format!("it takes more than {MAX_STEPS} steps")));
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
            self.patterns.insert(pattern.to_owned(), compile(pattern)?);
        }
        // At worst a search visits each part of the pattern for each byte.
        self.charge(text.len().saturating_mul(self.patterns[pattern].1) / (8 << 10))?;
        Ok(&self.patterns[pattern].0)
    }
}

fn compile(pattern: &str) -> Result<(Regex, usize), EvaluationError> {
    if pattern.len() <= MAX_PATTERN_LENGTH {
        let pattern = with_ascii_classes(pattern);
        for size in PATTERN_SIZES {
            match RegexBuilder::new(&pattern).size_limit(size).dfa_size_limit(size).build() {
                Ok(regex) => return Ok((regex, size)),
                Err(regex::Error::CompiledTooBig(_)) => {}
                Err(_) => return Err(EvaluationError::new("the regular expression is invalid")),
            }
        }
    }
    Err(EvaluationError::new("the regular expression is too large"))
}

/// In Go, `\w` and its like cover ASCII only. Here they would cover Unicode, at many times the size.
fn with_ascii_classes(pattern: &str) -> String {
    let mut ascii = String::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            ascii.push(character);
            continue;
        }
        match characters.next() {
            Some('w') => ascii.push_str("[[:word:]]"),
            Some('W') => ascii.push_str("[[:^word:]]"),
            Some('d') => ascii.push_str("[0-9]"),
            Some('D') => ascii.push_str("[^0-9]"),
            Some('s') => ascii.push_str("[[:space:]]"),
            Some('S') => ascii.push_str("[[:^space:]]"),
            Some('b') => ascii.push_str(r"(?-u:\b)"),
            other => ascii.extend(['\\'].into_iter().chain(other)),
        }
    }
    ascii
}

/// Runs a recursive parser or interpreter on a stack of its own, whatever the caller has left.
/// Gives `None` if it panics: one expression must not take the process along.
pub(crate) fn isolated<T>(work: impl FnOnce() -> T) -> Option<T> {
    stacker::grow(STACK_SIZE, || catch_unwind(AssertUnwindSafe(work)).ok())
}
