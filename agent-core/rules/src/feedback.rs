//! The values that feedback rules read from a live object.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use kubework_api::{FeedbackRule, FeedbackType, FeedbackValue, FieldValue, MAX_JSON_RAW_LENGTH};
use serde::Serialize;
use serde_json::Value;

use crate::budget::{Budget, for_object};
use crate::json::{group_kind, group_version, type_of};
use crate::jsonpath::{JsonPath, OutOfBounds};

/// The longest string value, in bytes: room for a kubeconfig or a certificate bundle.
pub const MAX_STRING_LENGTH: usize = 64 * 1024;
/// The most that one object's names and values may add up to, in bytes.
pub const MAX_TOTAL_LENGTH: usize = 128 * 1024;

/// The agent's settings for maps, lists and floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The gate `RawFeedbackJsonString`: whether they are reported, as JSON text.
    pub raw_json: bool,
    /// The longest such text, in bytes. [`MAX_TOTAL_LENGTH`] holds too.
    pub max_raw_length: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { raw_json: false, max_raw_length: MAX_JSON_RAW_LENGTH }
    }
}

/// What an object's feedback rules gave.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Feedback {
    /// The values, in the order of their rules and each name at most once.
    pub values: Vec<FeedbackValue>,
    /// One message for each rule or path that failed.
    pub errors: Vec<String>,
}

/// The names and paths that `WellKnownStatus` stands for; none, for most kinds.
pub fn well_known(group: &str, kind: &str) -> &'static [(&'static str, &'static str)] {
    match (group, kind) {
        ("apps", "Deployment" | "StatefulSet") => &[
            ("ReadyReplicas", ".status.readyReplicas"),
            ("Replicas", ".status.replicas"),
            ("AvailableReplicas", ".status.availableReplicas"),
        ],
        ("apps", "DaemonSet") => &[
            ("NumberReady", ".status.numberReady"),
            ("DesiredNumberScheduled", ".status.desiredNumberScheduled"),
            ("NumberAvailable", ".status.numberAvailable"),
        ],
        ("batch", "Job") => &[
            ("JobComplete", r#".status.conditions[?(@.type=="Complete")].status"#),
            ("JobSucceeded", ".status.succeeded"),
        ],
        ("", "Pod") => &[
            ("PodReady", r#".status.conditions[?(@.type=="Ready")].status"#),
            ("PodPhase", ".status.phase"),
        ],
        _ => &[],
    }
}

/// Runs the rules. A path that fails costs only its own value.
pub fn collect(object: &Value, rules: &[FeedbackRule], limits: Limits) -> Feedback {
    for_object(|budget| collect_within(object, rules, limits, budget))
}

fn collect_within(
    object: &Value,
    rules: &[FeedbackRule],
    limits: Limits,
    budget: &mut Budget,
) -> Feedback {
    let Wanted { fields, mut errors, .. } = Wanted::from_rules(object, rules);
    let mut values = Vec::new();
    let mut room = MAX_TOTAL_LENGTH;
    for Field { name, path, .. } in fields {
        match read(object, path, limits, budget) {
            Ok(None) => {}
            Ok(Some(field_value)) => {
                let text = field_value.string.as_ref().or(field_value.json_raw.as_ref());
                match room.checked_sub(name.len() + text.map_or(0, String::len)) {
                    Some(left) => {
                        room = left;
                        values.push(FeedbackValue { name: name.to_owned(), field_value });
                    }
                    None => errors.push(format!(
                        "{name}: the object's values add up to more than {MAX_TOTAL_LENGTH} bytes"
                    )),
                }
            }
            Err(cause) => errors.push(format!("{name}: {cause}")),
        }
    }
    Feedback { values, errors }
}

struct Field<'a> {
    name: &'a str,
    path: &'a str,
    is_well_known: bool,
}

/// The fields to read, one for each name: the CRD refuses a status that repeats one.
#[derive(Default)]
struct Wanted<'a> {
    fields: Vec<Field<'a>>,
    index_by_name: HashMap<&'a str, usize>,
    errors: Vec<String>,
}

impl<'a> Wanted<'a> {
    fn from_rules(object: &Value, rules: &'a [FeedbackRule]) -> Self {
        let (group, kind) = group_kind(object);
        let (_, version) = group_version(object);
        let mut wanted = Self::default();
        for rule in rules {
            match (rule.type_, well_known(group, kind)) {
                (FeedbackType::WellKnownStatus, []) => {
                    wanted.errors.push(format!("{kind} has no well-known status; use JSONPaths"));
                }
                (FeedbackType::WellKnownStatus, fields) => {
                    for (name, path) in fields {
                        wanted.add(Field { name, path, is_well_known: true });
                    }
                }
                (FeedbackType::JsonPaths, _) => {
                    for field in &rule.json_paths {
                        let name = &field.name;
                        if field.version.is_empty() || field.version == version {
                            wanted.add(Field { name, path: &field.path, is_well_known: false });
                        } else {
                            let stated = &field.version;
                            wanted.errors.push(format!(
                                "{name}: the path is for version {stated}, but the object is {version}"
                            ));
                        }
                    }
                }
            }
        }
        wanted
    }

    fn add(&mut self, field: Field<'a>) {
        match self.index_by_name.entry(field.name) {
            Entry::Vacant(entry) => {
                entry.insert(self.fields.len());
                self.fields.push(field);
            }
            Entry::Occupied(entry) => {
                let earlier = &mut self.fields[*entry.get()];
                if earlier.is_well_known {
                    *earlier = field;
                } else if !field.is_well_known && field.path != earlier.path {
                    self.errors.push(format!("{}: an earlier path has this name", field.name));
                }
            }
        }
    }
}

fn read(
    object: &Value,
    path: &str,
    limits: Limits,
    budget: &mut Budget,
) -> Result<Option<FieldValue>, String> {
    let path = JsonPath::parse(path).map_err(|error| error.to_string())?;
    let found =
        path.find_within(object, OutOfBounds::Fails, budget).map_err(|error| error.to_string())?;
    if found.len() > 1 && limits.raw_json {
        return raw(&found, limits).map(Some);
    }
    let Some(value) = found.first() else { return Ok(None) };
    Ok(Some(match (value, value.as_i64()) {
        (Value::Null, _) => return Ok(None),
        (_, Some(integer)) => integer.into(),
        (Value::Bool(boolean), _) => (*boolean).into(),
        (Value::String(string), _) if string.len() > MAX_STRING_LENGTH => {
            return Err(format!("the string is longer than {MAX_STRING_LENGTH} bytes"));
        }
        (Value::String(string), _) => string.as_str().into(),
        _ if limits.raw_json => raw(value, limits)?,
        _ => {
            return Err(format!(
                "the value is {}, which needs the agent's feature gate RawFeedbackJsonString",
                type_of(value)
            ));
        }
    }))
}

fn raw(value: &impl Serialize, limits: Limits) -> Result<FieldValue, String> {
    let limit = limits.max_raw_length.min(MAX_TOTAL_LENGTH);
    // A fixed buffer stops a large value early.
    let mut buffer = std::io::Cursor::new(vec![0; limit].into_boxed_slice());
    let is_whole = serde_json::to_writer(&mut buffer, value).is_ok();
    let json = &buffer.get_ref()[..buffer.position() as usize];
    if !is_whole {
        return Err(format!("the value is longer than {limit} bytes as JSON"));
    }
    Ok(FieldValue::raw(String::from_utf8_lossy(json).into_owned()))
}
