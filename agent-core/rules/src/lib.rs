//! The expression engines and admission rules for ManifestWorks.

pub mod admission;
mod budget;
pub mod cel;
pub mod conditions;
pub mod configs;
mod errors;
pub mod feedback;
mod forms;
pub mod health;
pub mod ignore;
mod jq;
mod json;
pub mod jsonpath;
pub mod kinds;
pub mod masking;
mod pattern;
pub mod placement;
pub mod quantity;
pub mod retention;
pub mod rollout;
pub mod split;
pub mod template;

pub use budget::WorkBudget;
pub use errors::{EvaluationError, FieldError, SyntaxError};

/// Settings for a property test that runs the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
