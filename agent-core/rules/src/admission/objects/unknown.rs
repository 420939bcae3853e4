//! A field that its schema lacks: what was meant, and how sure that is.

use std::collections::VecDeque;

use super::built_in::resolved;
use super::field::Field;
use super::schema::Schema;
use super::walk::{Decoder, Scope};
use crate::admission::text::{closest, did_you_mean, quote};
use crate::admission::{Rule, Severity};
use crate::masking::may_hold_value;

/// How many maps are searched for a field that stands at the wrong level.
const MOST_SEARCHED: usize = 200;
/// With more fields than this, their names are no help.
const MOST_NAMED: usize = 16;

/// Reports the field, and gives the one that it is a misspelling of.
pub fn report<'s>(field: Field<'_, '_>, scope: &Scope<'s>, decoder: Decoder) -> Option<&'s str> {
    let known = || scope.schema.properties.keys().map(|key| &**key);
    let plain = field.key.replace(['_', '-'], "");
    let meant = closest(&plain, known());
    let fix = match (meant, right_level(field.key, scope)) {
        (Some(meant), _) => format!("; {}", did_you_mean(meant)),
        (None, Some(place)) => format!("; it belongs {place}"),
        _ if (1..=MOST_NAMED).contains(&known().len()) => {
            format!("; the fields here are {}", Vec::from_iter(known()).join(", "))
        }
        _ => String::new(),
    };
    // Later versions add fields at new levels, and plurals such as `clusterIPs`, but no slips of the hand.
    let is_slip = |meant: &str| {
        strsim::osa_distance(&plain.to_lowercase(), &meant.to_lowercase()) <= 1
            && field.key.strip_suffix('s') != Some(meant)
    };
    let is_sure = match decoder {
        Decoder::Typed => meant.is_some_and(is_slip),
        Decoder::Lenient => false,
        Decoder::Custom | Decoder::Branch => true,
    };
    let severity = if is_sure { Severity::Error } else { Severity::Warning };
    let is_secret = field.root().value["kind"] == "Secret" && may_hold_value(field.key);
    let name = if is_secret { "of this name".to_owned() } else { quote(field.key) };
    field.report(Rule::FieldUnknown, severity, format_args!("there is no field {name}{fix}"));
    meant.filter(|_| is_sure)
}

/// Where a field of this name is nearest: a few levels further in, or else further out.
fn right_level(key: &str, scope: &Scope<'_>) -> Option<String> {
    let mut next = VecDeque::from([(scope.schema, String::new(), 0)]);
    for _ in 0..MOST_SEARCHED {
        let Some((schema, way, depth)) = next.pop_front() else { break };
        if schema.properties.contains_key(key) {
            return Some(format!("under {}", quote(way.trim_start_matches('.'))));
        }
        if depth == 1
            && let Some(place) = further_out(key, scope)
                .filter(|_| next.iter().all(|it| !it.0.properties.contains_key(key)))
        {
            return Some(place);
        }
        for (name, inner) in schema.properties.iter().filter(|(name, _)| &***name != "status") {
            let (inner, brackets): (&Schema, _) =
                inner.items.as_ref().map_or((inner, ""), |items| (items, "[]"));
            if !resolved(inner).properties.is_empty() {
                next.push_back((resolved(inner), format!("{way}.{name}{brackets}"), depth + 1));
            }
        }
    }
    further_out(key, scope)
}

fn further_out(key: &str, scope: &Scope<'_>) -> Option<String> {
    let outer = scope.outer.filter(|outer| outer.schema.properties.contains_key(key));
    match outer {
        Some(_) => Some(format!("beside {}", quote(scope.key))),
        None => further_out(key, scope.outer?),
    }
}
