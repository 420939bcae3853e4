//! The differences that a walk through an object finds.

use std::fmt::Write;

use serde_json::Value;

use super::ownership::Owners;
use crate::digest::Digest;

/// A field in which an object is not as stated. It holds no value, so it is safe to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// Such as `.spec.containers[0].image`.
    pub field: String,
    /// Who owns the field on the live object.
    pub managers: Vec<String>,
    /// Changes when the live value does.
    pub fingerprint: Digest,
    /// The live object has a value there.
    pub(super) is_set: bool,
}

/// Where a walk stands, and what it has found so far.
#[derive(Default)]
pub struct Trail {
    field: String,
    pub differences: Vec<Difference>,
}

impl Trail {
    pub fn in_field<T>(&mut self, key: &str, walk: impl FnOnce(&mut Self) -> T) -> T {
        self.within(format_args!(".{key}"), walk)
    }

    pub fn in_item<T>(&mut self, index: usize, walk: impl FnOnce(&mut Self) -> T) -> T {
        self.within(format_args!("[{index}]"), walk)
    }

    fn within<T>(&mut self, step: std::fmt::Arguments<'_>, walk: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.field.len();
        let _ = self.field.write_fmt(step);
        let result = walk(self);
        self.field.truncate(length);
        result
    }

    pub fn field(&self) -> &str {
        &self.field
    }

    /// Notes that the field here, whose live value is `live`, has to change.
    pub fn note(&mut self, live: &Value, owners: &Owners<'_>) {
        self.differences.push(Difference {
            field: self.field.clone(),
            managers: owners.managers().map(|manager| manager.name().to_owned()).collect(),
            fingerprint: Digest::of(&(&self.field, live)),
            is_set: !live.is_null(),
        });
    }
}
