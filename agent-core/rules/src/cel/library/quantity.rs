//! Kubernetes' quantity library: amounts such as `500m` and `2Gi`.

use ::cel::common::types::CelDouble;

use super::{Arg, Called, Typed, boolean, integer, parsed};
use crate::EvaluationError;

const ONE: i128 = 1_000_000_000;

pub(super) fn call(name: &str, args: &[Arg]) -> Called<'static> {
    Ok(Some(match (name, args) {
        ("isQuantity", [Arg::Text(source)]) => boolean(parse(source).is_some()),
        ("quantity", [Arg::Text(source)]) => {
            Box::new(Typed::Quantity(parsed(parse(source), "a quantity")?))
        }
        ("sign", [Arg::Typed(Typed::Quantity(amount))]) => integer(amount.signum() as i64),
        ("isInteger", [Arg::Typed(Typed::Quantity(amount))]) => boolean(whole(*amount).is_some()),
        ("asInteger", [Arg::Typed(Typed::Quantity(amount))]) => integer(
            whole(*amount).ok_or_else(|| EvaluationError::new("the quantity is not an integer"))?,
        ),
        ("asApproximateFloat", [Arg::Typed(Typed::Quantity(amount))]) => {
            Box::new(CelDouble::from(*amount as f64 / ONE as f64))
        }
        ("add" | "sub", [Arg::Typed(Typed::Quantity(left)), right]) => {
            let right = match right {
                Arg::Typed(Typed::Quantity(amount)) => *amount,
                Arg::Int(units) => i128::from(*units) * ONE,
                _ => return Ok(None),
            };
            let result =
                if name == "add" { left.checked_add(right) } else { left.checked_sub(right) };
            Box::new(Typed::Quantity(
                result.ok_or_else(|| EvaluationError::new("the quantity overflows"))?,
            ))
        }
        _ => return Ok(None),
    }))
}

fn whole(amount: i128) -> Option<i64> {
    i64::try_from(amount / ONE).ok().filter(|_| amount % ONE == 0)
}

/// The amount in billionths, rounded away from zero.
fn parse(source: &str) -> Option<i128> {
    let unsigned = source.strip_prefix(['+', '-']).unwrap_or(source);
    let suffix = unsigned.trim_start_matches(|next: char| next.is_ascii_digit() || next == '.');
    let number = &unsigned[..unsigned.len() - suffix.len()];
    let (units, fraction) = number.split_once('.').unwrap_or((number, ""));
    let position = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix);
    let (twos, tens) = if let Some(index) = position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        (10 * (index + 1), 0)
    } else if let Some(index) = position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        (0, 3 * index as i64 - 9)
    } else {
        (0, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into())
    };
    let digits = [units, fraction].concat().parse::<u128>().ok()?.checked_mul(1 << twos)?;
    let exponent = tens + 9 - fraction.len() as i64;
    let scale = u32::try_from(exponent.abs()).ok().and_then(|power| 10_u128.checked_pow(power));
    let amount = if exponent < 0 {
        digits.div_ceil(scale.unwrap_or(u128::MAX))
    } else {
        digits.checked_mul(scale?)?
    };
    i128::try_from(amount).ok().map(|amount| if source.starts_with('-') { -amount } else { amount })
}
