//! A place in a manifest, and what can be said about it.
//!
//! A field carries no path. Faults are rare, so the path is searched for when there is one.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::ops::RangeInclusive;

use serde_json::Value;

use super::formats::Format;
use crate::admission::finding::MAX_MESSAGE_LENGTH;
use crate::admission::text::{closest, did_you_mean, printable, quote};
use crate::admission::{Path, Rule, Segment, Severity, Violation};
use crate::json::{elements, text};
use crate::{masking, quantity};

/// Each costs a search of the manifest, and nobody reads more.
const MOST_FAULTS: usize = 100;

/// What is wrong with one manifest. Paths start at the manifest.
pub struct Faults<'a> {
    root: &'a Value,
    found: RefCell<Vec<Violation>>,
    /// Values of the wrong type, and maps with a field that is unknown or missing. What a rule makes
    /// of those would only repeat that fault, or misjudge a field of a later Kubernetes.
    unclear: RefCell<Vec<&'a Value>>,
    has_read_unclear: Cell<bool>,
}

impl<'a> Faults<'a> {
    pub fn new(root: &'a Value) -> Self {
        Self {
            root,
            found: RefCell::default(),
            unclear: RefCell::default(),
            has_read_unclear: Cell::new(false),
        }
    }

    pub fn root<'f>(&'f self) -> Field<'f, 'a> {
        Field { value: self.root, anchor: self.root, key: "", missing: None, faults: self }
    }

    pub fn into_violations(self) -> Vec<Violation> {
        self.found.into_inner()
    }

    fn note_read(&self, value: &Value) {
        if self.is_unclear(value) {
            self.has_read_unclear.set(true);
        }
    }

    fn is_unclear(&self, value: &Value) -> bool {
        self.unclear.borrow().iter().any(|it| std::ptr::eq(*it, value))
    }
}

/// A value of a manifest, or its absence.
#[derive(Clone, Copy)]
pub struct Field<'f, 'a> {
    pub value: &'a Value,
    /// The value itself, or else the nearest one around it that exists.
    anchor: &'a Value,
    pub key: &'a str,
    /// The first key on the way from the anchor that does not exist.
    missing: Option<&'a str>,
    faults: &'f Faults<'a>,
}

/// Reading.
impl<'f, 'a> Field<'f, 'a> {
    pub fn get(self, key: &'a str) -> Self {
        match self.value.get(key) {
            Some(value) => self.child(key, value),
            None => {
                self.faults.note_read(self.anchor);
                Self { value: &Value::Null, key, missing: self.missing.or(Some(key)), ..self }
            }
        }
    }

    /// The field at a path such as `spec.selector`.
    pub fn at(self, path: &'a str) -> Self {
        path.split('.').fold(self, Self::get)
    }

    pub fn items(self) -> impl Iterator<Item = Self> + Clone {
        elements(self.value).iter().map(move |item| self.child(self.key, item))
    }

    pub fn entries(self) -> impl Iterator<Item = Self> + Clone {
        self.value.as_object().into_iter().flatten().map(move |(key, value)| self.child(key, value))
    }

    pub fn has_faults(self) -> bool {
        !self.faults.found.borrow().is_empty()
    }

    pub fn root(self) -> Self {
        self.faults.root()
    }

    pub fn text(self) -> &'a str {
        text(self.value)
    }

    pub fn int(self) -> Option<i64> {
        self.value.as_i64()
    }

    /// A quantity, in billionths.
    pub fn amount(self) -> Option<i128> {
        self.value
            .as_str()
            .map_or_else(|| quantity::parse(&self.value.to_string()), quantity::parse)
    }

    /// Whether Go would tell it from a field that was left out.
    pub fn is_set(self) -> bool {
        !(self.value.is_null()
            || self.value == ""
            || self.value.as_array().is_some_and(Vec::is_empty))
    }

    /// Those of these space-separated fields that are set.
    pub fn set_of(self, keys: &'a str) -> Vec<Self> {
        keys.split_whitespace().map(|key| self.get(key)).filter(|it| it.is_set()).collect()
    }

    fn child(self, key: &'a str, value: &'a Value) -> Self {
        if !value.is_object() {
            self.faults.note_read(value);
        }
        Self { value, anchor: value, key, missing: None, faults: self.faults }
    }
}

/// Reporting. A message may end in `; ` and its fix.
impl<'a> Field<'_, 'a> {
    pub fn report(self, rule: Rule, severity: Severity, message: impl Display) {
        self.report_at(self.missing, rule, severity, message);
    }

    /// Reports a field of this map that its schema requires.
    pub fn report_missing(self, key: &str) {
        let message = format!("the field {} is required", quote(key));
        self.report_at(Some(key), Rule::FieldMissing, Severity::Error, message);
    }

    fn report_at(self, key: Option<&str>, rule: Rule, severity: Severity, message: impl Display) {
        if self.faults.found.borrow().len() >= MOST_FAULTS {
            return;
        }
        let mut steps = way_to(self.faults.root, self.anchor).unwrap_or_default();
        steps.reverse();
        steps.extend(key.map(|key| Segment::Key(key.to_owned().into())));
        if self.faults.root["kind"] == "Secret" {
            let is_garbled =
                |step: &Segment| matches!(step, Segment::Key(key) if masking::may_hold_value(key));
            steps.truncate(steps.iter().take(2).position(is_garbled).unwrap_or(steps.len()));
        }
        let line = printable(&message.to_string(), MAX_MESSAGE_LENGTH);
        // One inside backticks is the user's text.
        let mut splits = line.match_indices("; ").map(|(at, _)| at);
        let (message, fix) =
            match splits.find(|at| line[..*at].matches('`').count().is_multiple_of(2)) {
                Some(at) => (line[..at].to_owned(), Some(line[at + 2..].to_owned())),
                None => (line, None),
            };
        let path = Path::default().then(steps);
        let violation =
            Violation { rule, severity, is_tolerated: false, path, message, fix, position: None };
        self.faults.found.borrow_mut().push(violation);
    }

    pub fn mark_unclear(self) {
        let mut unclear = self.faults.unclear.borrow_mut();
        if unclear.len() < 2 * MOST_FAULTS {
            unclear.push(self.value);
        }
    }

    /// Runs rules about this field.
    pub fn check(self, rules: impl FnOnce(Self)) {
        self.faults.has_read_unclear.set(false);
        rules(self);
    }

    pub fn invalid(self, message: impl Display) {
        self.report(Rule::FieldInvalid, Severity::Error, message);
    }

    /// Only some supported versions refuse it.
    pub fn doubtful(self, message: impl Display) {
        self.report(Rule::FieldInvalid, Severity::Warning, message);
    }

    /// It cannot stand beside other fields, or without them.
    pub fn conflict(self, message: impl Display) {
        if !self.faults.has_read_unclear.get() {
            self.report(Rule::FieldConflict, Severity::Error, message);
        }
    }

    pub fn missing(self, message: impl Display) {
        if !self.faults.is_unclear(self.anchor) {
            self.report(Rule::FieldMissing, Severity::Error, message);
        }
    }

    pub fn required(self) -> Self {
        if !self.is_set() {
            self.missing(format_args!("the field {} is required", quote(self.key)));
        }
        self
    }

    /// Checks the form of a string that is not empty.
    pub fn is(self, format: Format) -> Self {
        if !self.text().is_empty() && !format.accepts(self.text()) {
            self.invalid(format.complaint(self.text()));
        }
        self
    }

    /// Checks the form of its key.
    pub fn key_is(self, format: Format) -> Self {
        if !format.accepts(self.key) {
            self.invalid(format.complaint(self.key));
        }
        self
    }

    pub fn within(self, range: RangeInclusive<i64>) -> Self {
        match (self.int(), range.start(), range.end()) {
            (Some(number), ..) if range.contains(&number) => {}
            (Some(_), least, &i64::MAX) => {
                self.invalid(format_args!("the value must be at least {least}"))
            }
            (Some(_), least, most) => {
                self.invalid(format_args!("the value must be from {least} to {most}"))
            }
            (None, ..) => {}
        }
        self
    }

    pub fn at_least(self, least: i64) -> Self {
        self.within(least..=i64::MAX)
    }

    pub fn not_negative(self) -> Self {
        if self.amount().is_some_and(i128::is_negative) {
            self.invalid("the amount cannot be negative");
        }
        self
    }

    /// Checks a string that is not empty against space-separated choices that no version adds to.
    pub fn one_of(self, choices: &str) -> Self {
        let (value, all) = (self.text(), choices.split_whitespace());
        if !value.is_empty() && !all.clone().any(|choice| choice == value) {
            self.invalid(none_of(value, &Vec::from_iter(all)));
        }
        self
    }

    /// Checks that at most one of these space-separated fields is set, and gives it.
    pub fn at_most_one(self, keys: &'a str) -> Option<Self> {
        let set = self.set_of(keys);
        if let [first, second, ..] = set[..] {
            second.conflict(format_args!("it cannot be set beside {}", quote(first.key)));
        }
        set.first().copied()
    }

    pub fn exactly_one(self, keys: &'a str) {
        if self.at_most_one(keys).is_none() {
            self.missing(format_args!(
                "it needs one of {}",
                Vec::from_iter(keys.split_whitespace()).join(", ")
            ));
        }
    }

    /// Checks that no two of these fields have one text.
    pub fn unique(fields: impl Iterator<Item = Self>) {
        let mut seen = std::collections::HashSet::new();
        for field in fields.filter(|it| !it.text().is_empty() && !seen.insert(it.text())) {
            let message = format!(
                "an earlier entry of this list has the {} {}",
                field.key,
                quote(field.text())
            );
            field.report(Rule::FieldDuplicate, Severity::Error, message);
        }
    }
}

pub fn none_of(value: &str, choices: &[&str]) -> String {
    let fix =
        closest(value, choices.iter().copied()).map(|meant| format!("; {}", did_you_mean(meant)));
    format!("{} is none of {}{}", quote(value), choices.join(", "), fix.unwrap_or_default())
}

/// The steps from `from` down to that very value, the last one first.
fn way_to(from: &Value, wanted: &Value) -> Option<Vec<Segment>> {
    let (mut way, step) = match from {
        _ if std::ptr::eq(from, wanted) => return Some(Vec::new()),
        Value::Object(fields) => fields
            .iter()
            .find_map(|(key, it)| Some((way_to(it, wanted)?, Segment::Key(key.clone().into()))))?,
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(at, it)| Some((way_to(it, wanted)?, Segment::Index(at))))?,
        _ => return None,
    };
    way.push(step);
    Some(way)
}
