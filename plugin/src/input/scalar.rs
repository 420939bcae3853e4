//! What an unquoted YAML scalar means to kubectl: YAML 1.1, without base-60 numbers and dates.

use serde_json::{Number, Value};

/// Whether this text, written without quotes, is read back as the same text.
pub(crate) fn reads_as_text(text: &str) -> bool {
    resolve(text).is_some_and(|value| value.is_string())
}

/// The scalar's value, or `None` for infinity and NaN, which JSON cannot hold.
pub(super) fn resolve(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            false.into()
        }
        ".nan" | ".NaN" | ".NAN" => return None,
        _ if matches!(without_sign(text), ".inf" | ".Inf" | ".INF") => return None,
        _ => number(text).map_or_else(|| text.into(), Value::Number),
    })
}

fn without_sign(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn number(text: &str) -> Option<Number> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let text = text.replace('_', "").to_ascii_lowercase();
    // Rust also parses words such as `-inf`; `from_f64` refuses those, and what overflows.
    integer(&text).or_else(|| text.parse().ok().and_then(whole_or_float))
}

fn integer(text: &str) -> Option<Number> {
    let (radix, digits) = match without_sign(text).split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        Some((start, _)) if start.starts_with('0') => (8, without_sign(text)),
        _ => (10, without_sign(text)),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    Number::from_i128(if text.starts_with('-') { -magnitude } else { magnitude })
}

/// `2.0` and `1e3` reach the API server as integers.
pub(super) fn whole_or_float(float: f64) -> Option<Number> {
    if float.fract() == 0.0 && float.abs() < i64::MAX as f64 {
        return Some((float as i64).into());
    }
    Number::from_f64(float)
}
