//! The operators whose odd cases the `cel` crate decides otherwise than Go.

use ::cel::common::ast::operators::{IN, OPT_INDEX, OPT_SELECT};
use ::cel::common::types::{CelList, CelMap, CelOptional, Kind};
use ::cel::common::value::{CowVal, Val};

use super::{Called, boolean, optional};
use crate::EvaluationError;

pub(in crate::cel) const OPERATORS: [&str; 3] = [IN, OPT_INDEX, OPT_SELECT];

pub(super) fn call<'v>(name: &str, operands: &[CowVal<'_, 'v>]) -> Called<'v> {
    let [left, right] = operands else { return Ok(None) };
    Ok(match name {
        IN => {
            let container = right
                .as_container()
                .ok_or_else(|| EvaluationError::new("`in` needs a list or a map"))?;
            // What cannot be a key is in no map.
            Some(boolean(container.contains(left.as_ref()).unwrap_or(false)))
        }
        OPT_INDEX | OPT_SELECT => {
            let container =
                left.downcast_ref::<CelOptional>().map_or(Some(left.as_ref()), CelOptional::option);
            let found = container.map(|it| entry(it, right.as_ref())).transpose()?;
            Some(optional(found.flatten()))
        }
        _ => None,
    })
}

/// A single value has no entries. A key of the wrong type is an error all the same.
fn entry<'v>(container: &(dyn Val + 'v), key: &dyn Val) -> Called<'v> {
    let is_list = container.downcast_ref::<CelList>().is_some();
    match key.get_type().kind() {
        Kind::Int | Kind::UInt | Kind::Double => {}
        Kind::String | Kind::Boolean if !is_list => {}
        _ => {
            return Err(EvaluationError(format!(
                "a {} has no entry by {}",
                container.get_type().name(),
                key.get_type().name()
            )));
        }
    }
    let indexer =
        container.as_indexer().filter(|_| is_list || container.downcast_ref::<CelMap>().is_some());
    Ok(indexer.and_then(|it| it.get(key).ok()).map(CowVal::into_owned))
}
