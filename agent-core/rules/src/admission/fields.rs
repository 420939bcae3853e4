//! Following a JSONPath through the fields of a built-in kind.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use schemars::SchemaGenerator;
use serde_json::Value;

use super::inventory::Object;
use super::text::{closest, did_you_mean, quote};
use super::{Code, Finding, Path};
use crate::jsonpath::{Filter, JsonPath, Operand, Segment};
use crate::kinds;

/// A kind's fields take some milliseconds to generate, so each is made on first use, and kept.
static KINDS: Mutex<BTreeMap<(&str, &str), Arc<Fields>>> = Mutex::new(BTreeMap::new());

/// A schema without its prose.
enum Shape {
    Struct(BTreeMap<String, Shape>),
    Map(Box<Shape>),
    List(Box<Shape>),
    Scalar,
    Named(String),
    Unknown,
}

impl Shape {
    fn of(schema: &Value) -> Self {
        if let Some(reference) = schema["$ref"].as_str() {
            return Self::Named(reference.rsplit('/').next().unwrap_or_default().to_owned());
        }
        match (schema["type"].as_str(), schema["properties"].as_object()) {
            (_, Some(fields)) => {
                Self::Struct(fields.iter().map(|(key, it)| (key.clone(), Self::of(it))).collect())
            }
            (Some("object"), _) => Self::Map(Self::of(&schema["additionalProperties"]).into()),
            (Some("array"), _) => Self::List(Self::of(&schema["items"]).into()),
            (Some(_), _) => Self::Scalar,
            (None, _) => Self::Unknown,
        }
    }
}

struct Fields {
    root: Shape,
    named: BTreeMap<String, Shape>,
}

/// Why a path leads nowhere, and the fix.
type DeadEnd = (String, Option<String>);

impl Fields {
    fn of(object: &Object) -> Option<Arc<Self>> {
        let kind = kinds::built_in(&object.id.group, &object.kind)?;
        let schema = kind.schema.filter(|schema| schema.version == object.version())?;
        let mut kinds = KINDS.lock().unwrap_or_else(PoisonError::into_inner);
        let fields = kinds.entry((&kind.group, &kind.kind)).or_insert_with(|| {
            let mut generator = SchemaGenerator::default();
            let root = Shape::of((schema.generate)(&mut generator).as_value());
            let named = generator.definitions().iter();
            let named = named.map(|(name, schema)| (name.clone(), Shape::of(schema))).collect();
            Arc::new(Self { root, named })
        });
        Some(Arc::clone(fields))
    }

    fn resolve<'a>(&'a self, shape: &'a Shape) -> &'a Shape {
        match shape {
            Shape::Named(name) => self.named.get(name).unwrap_or(&Shape::Unknown),
            _ => shape,
        }
    }

    /// `place` names the value that `shape` describes.
    fn follow<'a>(
        &'a self,
        mut shape: &'a Shape,
        mut place: &'a str,
        segments: &'a [Segment],
    ) -> Result<&'a Shape, DeadEnd> {
        for segment in segments {
            let next = match (segment, shape) {
                (_, Shape::Unknown) | (Segment::Descendants, _) => &Shape::Unknown,
                (Segment::Union(branches), _) => {
                    for branch in branches {
                        self.follow(shape, place, branch)?;
                    }
                    &Shape::Unknown
                }
                (Segment::Field(name), _) => {
                    let field = field(shape, place, name)?;
                    place = name;
                    field
                }
                (Segment::Wildcard, Shape::Map(item) | Shape::List(item)) => item,
                (Segment::Wildcard, _) => &Shape::Unknown,
                (Segment::Filter(filter), Shape::List(item)) => {
                    let operands = match filter {
                        Filter::Exists(only) => [only, only],
                        Filter::Compare(left, _, right) => [left, right],
                    };
                    for operand in operands {
                        if let Operand::Path(segments) = operand {
                            self.follow(self.resolve(item), place, segments)?;
                        }
                    }
                    item
                }
                (_, Shape::List(item)) => item,
                _ => return Err((format!("{} is no list", quote(place)), None)),
            };
            shape = self.resolve(next);
        }
        Ok(shape)
    }
}

fn field<'a>(shape: &'a Shape, place: &str, name: &str) -> Result<&'a Shape, DeadEnd> {
    let fix = match shape {
        Shape::Map(value) => return Ok(value),
        Shape::Struct(fields) => match fields.get(name) {
            Some(field) => return Ok(field),
            None => closest(name, fields.keys().map(String::as_str)).map(did_you_mean),
        },
        Shape::List(_) => Some("it is a list, so pick elements with [0], [*] or a filter".into()),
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
    let Some(fields) = Fields::of(object) else { return Ok(false) };
    match fields.follow(&fields.root, &object.kind, path.segments()) {
        Ok(shape) => Ok(matches!(shape, Shape::Struct(_) | Shape::Map(_) | Shape::List(_))),
        Err((cause, fix)) => {
            let message = format!("the path finds nothing in any {}: {cause}", object.kind);
            Err(Finding::new(Code::PathNoSuchField, at(), message).with_fix(fix).into())
        }
    }
}
