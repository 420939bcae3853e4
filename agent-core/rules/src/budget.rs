//! The bounds on expressions: steps, regular expressions and stack.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use parking_lot::Mutex;
use regex::Regex;

use crate::EvaluationError;
use crate::pattern::Pattern;

/// The steps that a run may take. Nothing is allocated without a step, so this bounds memory too.
const MAX_STEPS: usize = 1_000_000;
/// The steps that the runs of one work may take together, beyond [`ASSURED_STEPS`] for each.
const MAX_WORK_STEPS: usize = 10_000_000;
/// So much is left for each run whatever the others took, so that a costly rule does not fail the cheap ones.
const ASSURED_STEPS: usize = 5_000;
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
    /// The work had less left than an object may take.
    is_shortened: bool,
    patterns: HashMap<String, Pattern>,
    parsed: HashSet<String>,
}

/// One budget for the expressions of all objects of a work, on top of that for each object.
#[derive(Default)]
pub struct WorkBudget(Mutex<Pool>);

#[derive(Default)]
struct Pool {
    steps: usize,
    has_fallen_short: bool,
    /// A pattern is compiled, and paid for, once for the work.
    patterns: HashMap<String, Pattern>,
}

thread_local! {
    /// That of the [`WorkBudget`] which this thread is spending.
    static POOL: RefCell<Option<Pool>> = const { RefCell::new(None) };
}

impl WorkBudget {
    /// Charges this budget for the feedback paths, condition rules and `ignoreFields` that `run` evaluates.
    pub fn spend<T>(&self, run: impl FnOnce() -> T) -> T {
        struct Spending<'a>(&'a WorkBudget, Option<Pool>);
        impl Drop for Spending<'_> {
            fn drop(&mut self) {
                *self.0.0.lock() = POOL.replace(self.1.take()).unwrap_or_default();
            }
        }
        let _spending = Spending(self, POOL.replace(Some(std::mem::take(&mut *self.0.lock()))));
        run()
    }

    /// Set once a run has failed that its object's own budget might have allowed. What was concluded
    /// from any run is then in doubt.
    pub fn shortfall(&self) -> Option<EvaluationError> {
        self.0.lock().has_fallen_short.then(shortfall)
    }

    /// Whether the work has taken more than a single object may.
    pub fn is_costly(&self) -> bool {
        self.0.lock().steps >= MAX_STEPS
    }
}

/// Runs one object's expressions on a budget of their own, within the work's if one is being spent.
pub(crate) fn for_object<T>(run: impl FnOnce(&mut Budget) -> T) -> T {
    let mut budget = Budget::default();
    POOL.with_borrow_mut(|pool| {
        let Some(Pool { steps, patterns, .. }) = pool else { return };
        budget.most = MAX_WORK_STEPS.saturating_sub(*steps).clamp(ASSURED_STEPS, MAX_STEPS);
        (budget.is_shortened, budget.patterns) =
            (budget.most < MAX_STEPS, std::mem::take(patterns));
    });
    let value = run(&mut budget);
    POOL.with_borrow_mut(|pool| {
        let Some(Pool { steps, has_fallen_short, patterns }) = pool else { return };
        *has_fallen_short |= budget.is_cut_short();
        *steps += budget.steps.min(budget.most);
        // They are kept only while one run could have paid for them, which bounds their memory.
        if budget.patterns.values().map(price_of).sum::<usize>() <= MAX_STEPS {
            *patterns = budget.patterns;
        }
    });
    value
}

fn shortfall() -> EvaluationError {
    EvaluationError(format!(
        "the work's expressions take more than {MAX_WORK_STEPS} steps together"
    ))
}

fn price_of(pattern: &Pattern) -> usize {
    (pattern.size / PATTERN_BYTES_PER_STEP).max(STEPS_PER_PATTERN)
}

impl Default for Budget {
    fn default() -> Self {
        Self::of(MAX_STEPS)
    }
}

impl Budget {
    pub(crate) fn of(most: usize) -> Self {
        Self {
            steps: 0,
            most,
            is_shortened: false,
            patterns: HashMap::new(),
            parsed: HashSet::new(),
        }
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.steps > self.most
    }

    /// Whether it is spent because the work had too little left.
    pub(crate) fn is_cut_short(&self) -> bool {
        self.is_shortened && self.is_spent()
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
            let own = || EvaluationError(format!("it takes more than {} steps", self.most));
            return Err(if self.is_shortened { shortfall() } else { own() });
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
            self.charge(price_of(&compiled) - STEPS_PER_PATTERN)?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn costly_objects_use_up_the_work_s_budget_and_cheap_ones_still_run() {
        let work = WorkBudget::default();
        let run =
            |steps| work.spend(|| for_object(|budget| budget.charge(steps))).map_err(|it| it.0);
        assert!(run(MAX_STEPS / 2).is_ok() && !work.is_costly() && work.shortfall().is_none());
        assert_eq!((0..300).filter(|_| run(MAX_STEPS).is_ok()).count(), 9);
        assert_eq!(
            run(MAX_STEPS),
            Err("the work's expressions take more than 10000000 steps together".into())
        );
        assert!(run(ASSURED_STEPS).is_ok() && work.is_costly() && work.shortfall().is_some());
        assert!(for_object(|budget| budget.charge(MAX_STEPS)).is_ok());
    }

    #[test]
    fn a_pattern_is_paid_for_once_in_a_work() {
        let work = WorkBudget::default();
        let matches = || for_object(|budget| budget.regex("^a+$", "aa").is_ok());
        assert!(work.spend(|| (0..1500).all(|_| matches())) && !work.is_costly());
    }
}
