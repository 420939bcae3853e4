//! Kubernetes' quantity library: amounts such as `500m` and `2Gi`.

use ::cel::common::types::CelDouble;

use super::{Arg, Called, Typed, boolean, integer, parsed};
use crate::EvaluationError;
use crate::quantity;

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

/// A number with no digits is zero.
fn parse(source: &str) -> Option<i128> {
    let is_blank =
        || quantity::is_well_formed(source) && !source.contains(|it: char| it.is_ascii_digit());
    quantity::parse(source).or_else(|| is_blank().then_some(0))
}
