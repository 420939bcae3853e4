//! Go's duration syntax.

use std::time::Duration;

/// Why a text is not a duration.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    /// It is not a run of numbers with units.
    #[error("expected a duration such as 30s, 1h30m or 500ms (units: ns, us, ms, s, m, h)")]
    Malformed,
    /// It is below zero.
    #[error("a duration cannot be negative")]
    Negative,
    /// It is past what Go can hold.
    #[error("a duration cannot be longer than 2562047h")]
    TooLong,
}

const MAX_NANOS: u128 = i64::MAX as u128;
/// Further digits of a fraction are below a nanosecond in every unit.
const FRACTION_DIGITS: usize = 18;

/// Parses a duration as Go's flags do, such as `1h30m` or `1.5s`. Use it as a clap `value_parser`.
pub fn go_duration(text: &str) -> Result<Duration, DurationError> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    match rest {
        "" => return Err(DurationError::Malformed),
        "0" => return Ok(Duration::ZERO),
        _ => {}
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut nanos = 0;
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).unwrap_or(rest.len()));
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        nanos += scaled(number, unit_nanos(unit)?)?;
        if nanos > MAX_NANOS {
            return Err(DurationError::TooLong);
        }
        rest = tail;
    }
    if text.starts_with('-') && nanos > 0 {
        return Err(DurationError::Negative);
    }
    Ok(Duration::from_nanos(nanos as u64))
}

fn unit_nanos(unit: &str) -> Result<u128, DurationError> {
    Ok(match unit {
        "ns" => 1,
        "us" | "µs" | "μs" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return Err(DurationError::Malformed),
    })
}

fn scaled(number: &str, unit: u128) -> Result<u128, DurationError> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return Err(DurationError::Malformed);
    }
    let digits = |text: &str| match text {
        "" => Ok(0),
        _ => text.parse::<u64>().map(u128::from).map_err(|_| DurationError::TooLong),
    };
    let fraction = &fraction[..fraction.len().min(FRACTION_DIGITS)];
    Ok(digits(whole)? * unit + digits(fraction)? * unit / 10u128.pow(fraction.len() as u32))
}
