//! Following a JSONPath through the fields of a built-in kind.

use super::inventory::Object;
use super::objects::built_in::{self, resolved};
use super::objects::schema::{Schema, Type};
use super::text::{closest, did_you_mean, quote};
use super::{Code, Finding, Path};
use crate::jsonpath::{Filter, JsonPath, Operand, Segment};

/// Why a path leads nowhere, and the fix.
type DeadEnd = (String, Option<String>);

/// The schema at the end of a path, or `None` where that cannot be told. `place` names the value that
/// `schema` describes.
fn follow<'a>(
    mut schema: &'a Schema,
    mut place: &'a str,
    segments: &'a [Segment],
) -> Result<Option<&'a Schema>, DeadEnd> {
    for segment in segments {
        schema = resolved(schema);
        let is_open = schema.type_ == Some(Type::Object)
            && schema.properties.is_empty()
            && schema.values().is_none();
        let next = match (segment, schema.items.as_deref()) {
            _ if is_open
                || (schema.type_.is_none()
                    && schema.format.is_none()
                    && !schema.is_int_or_string) =>
            {
                None
            }
            (Segment::Descendants, _) => None,
            (Segment::Union(branches), _) => {
                branches.iter().try_for_each(|branch| follow(schema, place, branch).map(drop))?;
                None
            }
            (Segment::Field(name), _) => {
                Some(field(schema, std::mem::replace(&mut place, name), name)?)
            }
            (Segment::Wildcard, items) => items.or(schema.values()),
            (Segment::Filter(filter), Some(item)) => {
                let operands = match filter {
                    Filter::Exists(only) => [only, only],
                    Filter::Compare(left, _, right) => [left, right],
                };
                for operand in operands {
                    if let Operand::Path(segments) = operand {
                        follow(item, place, segments)?;
                    }
                }
                Some(item)
            }
            (_, Some(item)) => Some(item),
            (_, None) => return Err((format!("{} is no list", quote(place)), None)),
        };
        let Some(next) = next else { return Ok(None) };
        schema = next;
    }
    Ok(Some(resolved(schema)))
}

fn field<'a>(schema: &'a Schema, place: &str, name: &str) -> Result<&'a Schema, DeadEnd> {
    let fix = match (schema.field(name), schema.type_) {
        (Some(field), _) => return Ok(field),
        (_, Some(Type::Object)) => {
            closest(name, schema.properties.keys().map(|key| &**key)).map(did_you_mean)
        }
        (_, Some(Type::Array)) => {
            Some("it is a list, so pick elements with [0], [*] or a filter".into())
        }
        _ => Some(r"it is a single value; write a dot inside a key as `\.`".into()),
    };
    Err((format!("{} has no field {}", quote(place), quote(name)), fix))
}

/// Whether the path leads to a map or a list, as far as can be told, or the finding that it leads
/// nowhere.
pub(super) fn is_composite(
    path: &JsonPath,
    object: &Object,
    at: impl Fn() -> Path,
) -> Result<bool, Box<Finding>> {
    let Some(schema) = built_in::kind(&object.api_version, &object.kind) else { return Ok(false) };
    match follow(schema, &object.kind, path.segments()) {
        Ok(end) => Ok(matches!(end.and_then(|it| it.type_), Some(Type::Object | Type::Array))),
        Err((cause, fix)) => {
            let message = format!("the path finds nothing in any {}: {cause}", object.kind);
            Err(Finding::new(Code::PathNoSuchField, at(), message).with_fix(fix).into())
        }
    }
}
