//! Regular expressions, and the price of the string functions that can outgrow their operands.

use super::{Arg, Called, boolean, integer, list, text};
use crate::EvaluationError;
use crate::budget::Budget;
use crate::cel::runtime::with_budget;

/// The most that one formatting clause makes of a number, in bytes.
const MAX_NUMBER_LENGTH: usize = 512;

pub(super) fn call(name: &str, args: &[Arg]) -> Called<'static> {
    with_budget(|budget| {
        Ok(Some(match (name, args) {
            ("matches", [Arg::Text(subject), Arg::Text(pattern)]) => {
                boolean(budget.regex(pattern, subject)?.is_match(subject))
            }
            ("find", [Arg::Text(subject), Arg::Text(pattern)]) => text(
                budget.regex(pattern, subject)?.find(subject).map_or("", |found| found.as_str()),
            ),
            ("findAll", [Arg::Text(subject), Arg::Text(pattern)]) => {
                return find_all(subject, pattern, usize::MAX, budget);
            }
            ("findAll", [Arg::Text(subject), Arg::Text(pattern), Arg::Int(limit)]) => {
                return find_all(
                    subject,
                    pattern,
                    usize::try_from(*limit).unwrap_or(usize::MAX),
                    budget,
                );
            }
            ("indexOf" | "lastIndexOf", [Arg::Text(_), Arg::Text(""), Arg::Int(from)]) => {
                integer(*from)
            }
            ("indexOf" | "lastIndexOf", [Arg::Text(subject), Arg::Text(_), Arg::Int(from)])
                if usize::try_from(*from).is_ok_and(|from| from >= subject.chars().count()) =>
            {
                integer(-1)
            }
            _ => return pay_in_advance(name, args, budget).map(|()| None),
        }))
    })
}

fn find_all(subject: &str, pattern: &str, limit: usize, budget: &mut Budget) -> Called<'static> {
    let regex = budget.regex(pattern, subject)?.clone();
    let mut found = Vec::new();
    for next in regex.find_iter(subject).take(limit) {
        // Each search may read on to the end before it settles on a match.
        budget.charge_bytes(subject.len() - next.start())?;
        found.push(text(next.as_str()));
    }
    Ok(Some(list(found)))
}

/// One such call could exhaust time or memory before its result reached a meter.
fn pay_in_advance(name: &str, args: &[Arg], budget: &mut Budget) -> Result<(), EvaluationError> {
    match (name, args) {
        ("replace", [Arg::Text(subject), Arg::Text(old), Arg::Text(new), ..]) => {
            budget.charge_bytes(subject.matches(old).count().saturating_mul(new.len()))
        }
        ("join", [Arg::List(elements), Arg::Text(separator)]) => {
            budget.charge_bytes(elements.len().saturating_mul(separator.len()))
        }
        ("split", [Arg::Text(subject), Arg::Text(separator), ..]) => {
            budget.charge(subject.matches(separator).count())
        }
        ("format", [Arg::Text(_), Arg::List(values)]) => {
            budget.charge_bytes(values.len() * MAX_NUMBER_LENGTH)
        }
        ("indexOf" | "lastIndexOf", [Arg::Text(subject), Arg::Text(part), ..]) => {
            budget.charge_bytes(subject.len().saturating_mul(4 + part.len() / 8))
        }
        _ => Ok(()),
    }
}
