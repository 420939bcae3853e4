//! Kubernetes' list library, the list functions of optional types, and `hasConditions`.

use std::cmp::Ordering;

use ::cel::common::types::{CelList, CelOptional, CelString, Kind};
use ::cel::common::value::{CowVal, Val};

use super::{Arg, Boxed, Called, boolean, integer, list, optional};
use crate::EvaluationError;

pub(super) fn call<'v>(name: &str, operands: &[CowVal<'_, 'v>]) -> Called<'v> {
    let Some((target, args)) = operands.split_first() else { return Ok(None) };
    if name == "hasConditions" {
        return Ok(Some(boolean(has_conditions(target.as_ref()))));
    }
    let Arg::List(elements) = Arg::of(target.as_ref()) else { return Ok(None) };
    let place = |index: Option<usize>| integer(index.map_or(-1, |index| index as i64));
    Ok(Some(match (name, args) {
        ("first", []) => optional(elements.first().cloned()),
        ("last", []) => optional(elements.last().cloned()),
        ("indexOf", [wanted]) => place(elements.iter().position(|it| it.equals(wanted.as_ref()))),
        ("lastIndexOf", [wanted]) => {
            place(elements.iter().rposition(|it| it.equals(wanted.as_ref())))
        }
        ("min", []) => extreme(elements, Ordering::Less)?,
        ("max", []) => extreme(elements, Ordering::Greater)?,
        ("sum", []) => sum(elements)?,
        ("isSorted", []) => {
            let orderings = elements.windows(2).map(|pair| compare(&pair[0], &pair[1]));
            boolean(orderings.collect::<Result<Vec<_>, _>>()?.into_iter().all(Ordering::is_le))
        }
        ("unwrapOpt" | "optional.unwrap", []) => {
            let optionals: Option<Vec<_>> =
                elements.iter().map(|it| it.downcast_ref::<CelOptional>()).collect();
            let Some(optionals) = optionals else { return Ok(None) };
            list(optionals.into_iter().filter_map(|it| Some(it.option()?.clone_as_boxed())))
        }
        _ => return Ok(None),
    }))
}

fn has_conditions(status: &dyn Val) -> bool {
    let conditions =
        status.as_indexer().and_then(|map| map.get(&CelString::from("conditions")).ok());
    conditions
        .is_some_and(|found| found.downcast_ref::<CelList>().is_some_and(|list| !list.is_empty()))
}

fn compare(left: &Boxed, right: &Boxed) -> Result<Ordering, EvaluationError> {
    let ordering = left.as_comparer().and_then(|left| left.compare(right.as_ref()).ok());
    ordering.ok_or_else(|| EvaluationError::new("the list's elements cannot be compared"))
}

fn extreme<'v>(elements: &[Boxed<'v>], wanted: Ordering) -> Result<Boxed<'v>, EvaluationError> {
    let first =
        elements.first().ok_or_else(|| EvaluationError::new("an empty list has no min or max"))?;
    let better = |best, next| Ok(if compare(next, best)? == wanted { next } else { best });
    elements.iter().try_fold(first, better).cloned()
}

fn sum<'v>(elements: &[Boxed<'v>]) -> Result<Boxed<'v>, EvaluationError> {
    let Some((first, rest)) = elements.split_first() else { return Ok(integer(0)) };
    let is_summable =
        matches!(first.get_type().kind(), Kind::Int | Kind::UInt | Kind::Double | Kind::Duration);
    let add = |total: Boxed<'v>, next: &Boxed<'v>| {
        Some(total.as_adder()?.add(next.as_ref()).ok()?.into_owned())
    };
    is_summable
        .then(|| rest.iter().try_fold(first.clone(), add))
        .flatten()
        .ok_or_else(|| EvaluationError::new("the list's elements cannot be added up"))
}
