//! Bounds what a file repeats without spelling it out, since a few lines could fill the memory.

use std::ops::Range;

use serde_json::Value;

use super::fault::Fault;
use super::{MAX_COPIED_VALUES, MAX_DEPTH};

const MAX_COPIED_BYTES: usize = 16 << 20;

/// How much has been copied.
#[derive(Clone, Copy, Default)]
pub(super) struct Copies {
    pub values: usize,
    pub bytes: usize,
}

impl Copies {
    /// Counts a copy of `value` that `cause` makes at `span`, `depth` levels down.
    pub fn count(
        &mut self,
        value: &Value,
        depth: usize,
        span: &Range<usize>,
        cause: &str,
    ) -> Result<(), Fault> {
        let mut pending = vec![(value, depth)];
        while let Some((value, depth)) = pending.pop() {
            check_depth(depth, span)?;
            self.values += 1;
            match value {
                Value::String(text) => self.bytes += text.len(),
                Value::Array(items) => pending.extend(items.iter().map(|item| (item, depth + 1))),
                Value::Object(fields) => {
                    self.bytes += fields.keys().map(String::len).sum::<usize>();
                    pending.extend(fields.values().map(|field| (field, depth + 1)));
                }
                _ => {}
            }
        }
        if self.values > MAX_COPIED_VALUES || self.bytes > MAX_COPIED_BYTES {
            let message = format!(
                "{cause} expand past the limit of {MAX_COPIED_VALUES} values or {} MiB",
                MAX_COPIED_BYTES >> 20
            );
            return Err(Fault::new(span.clone(), message));
        }
        Ok(())
    }
}

pub(super) fn check_depth(depth: usize, span: &Range<usize>) -> Result<(), Fault> {
    if depth > MAX_DEPTH {
        let message = format!("this is nested deeper than the limit of {MAX_DEPTH} levels");
        return Err(Fault::new(span.clone(), message));
    }
    Ok(())
}
