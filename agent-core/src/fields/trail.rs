//! The differences that a walk through an object finds.

use std::fmt::Write;

use serde_json::Value;

use super::Mismatch;
use super::ownership::Owners;
use crate::model::digest::Digest;

/// Where a field is, whatever the order of the lists on the way: its path in `managedFields`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place(String);

impl Place {
    /// Stands before each step.
    const SEPARATOR: char = '\0';

    /// How a record remembers it.
    pub fn token(&self) -> Digest {
        Digest::of_bytes(self.0.as_bytes())
    }

    pub(super) fn steps(&self) -> impl Iterator<Item = &str> {
        self.0.split(Self::SEPARATOR).skip(1)
    }

    pub fn contains(&self, other: &Self) -> bool {
        other
            .0
            .strip_prefix(&self.0)
            .is_some_and(|it| it.is_empty() || it.starts_with(Self::SEPARATOR))
    }
}

/// A field in which an object is not as stated. It holds no value, so it is safe to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// Such as `.spec.containers[0].image`.
    pub field: String,
    pub place: Place,
    /// Who owns the field on the live object.
    pub managers: Vec<String>,
    /// Changes when the live value does.
    pub fingerprint: Digest,
    /// The stated values here that the object does not have. None for a field that is not stated.
    pub mismatches: Vec<Mismatch>,
    /// All that is stated is there, and something other than kubectl has added more.
    pub is_addition: bool,
    /// The live object has a value there.
    pub(super) is_set: bool,
}

/// Where a walk stands, and what it has found so far.
#[derive(Default)]
pub struct Trail {
    field: String,
    place: Place,
    pub differences: Vec<Difference>,
}

impl Trail {
    pub fn in_field<T>(&mut self, key: &str, walk: impl FnOnce(&mut Self) -> T) -> T {
        self.within(format_args!(".{key}"), format_args!("f:{key}"), walk)
    }

    /// `selector` names the item as `managedFields` would.
    pub fn in_item<T>(
        &mut self,
        index: usize,
        selector: &str,
        walk: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.within(format_args!("[{index}]"), format_args!("{selector}"), walk)
    }

    fn within<T>(
        &mut self,
        shown: std::fmt::Arguments<'_>,
        step: std::fmt::Arguments<'_>,
        walk: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let lengths = (self.field.len(), self.place.0.len());
        let _ = self.field.write_fmt(shown);
        let _ = write!(self.place.0, "{}{step}", Place::SEPARATOR);
        let result = walk(self);
        self.field.truncate(lengths.0);
        self.place.0.truncate(lengths.1);
        result
    }

    pub fn field(&self) -> &str {
        &self.field
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    /// Notes that the field here, whose live value is `live`, has to change.
    pub fn note(&mut self, live: &Value, owners: &Owners<'_>) -> &mut Difference {
        self.differences.push_mut(Difference {
            field: self.field.clone(),
            place: self.place.clone(),
            managers: owners.managers().map(|manager| manager.name().to_owned()).collect(),
            fingerprint: Digest::of(&(&self.field, live)),
            mismatches: Vec::new(),
            is_addition: false,
            is_set: !live.is_null(),
        })
    }
}
