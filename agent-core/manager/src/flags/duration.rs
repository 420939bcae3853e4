//! Go's duration syntax, for flags.
//!
//! These released items are not re-exports, because cargo-semver-checks cannot follow one into another crate.

use std::time::Duration;

use kubework_api::duration::{self, DurationError as Cause};

/// Why a flag's value is not a duration.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    /// It is not a run of numbers with units.
    #[error("{}", Cause::Malformed)]
    Malformed,
    /// It is below zero.
    #[error("{}", Cause::Negative)]
    Negative,
    /// It is past what Go can hold.
    #[error("{}", Cause::TooLong)]
    TooLong,
}

/// Parses a duration as Go's flags do, such as `1h30m` or `1.5s`. Use it as a clap `value_parser`.
pub fn go_duration(text: &str) -> Result<Duration, DurationError> {
    duration::go_duration(text).map_err(|cause| match cause {
        Cause::Malformed => DurationError::Malformed,
        Cause::Negative => DurationError::Negative,
        Cause::TooLong => DurationError::TooLong,
    })
}
