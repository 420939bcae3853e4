//! Comparing a manifest with a live object, field by field. Everything here is pure.
//!
//! The agent has no schemas. What it needs of one, namely which lists merge by key and who set
//! each field, it reads from the object's own `managedFields`.

mod apply;
mod ignore;
mod overlay;
mod ownership;
mod spec_hash;
mod strip;
mod trail;
mod update;

#[cfg(test)]
mod tests;

pub use apply::{handover, server_side, server_side_creation};
pub use ignore::Ignored;
pub use overlay::disagreement;
pub use ownership::{is_written_by, last_other_writer};
pub use trail::Difference;
pub use update::{Cleanup, update};

use serde_json::Value;

/// What to send so that an object is as stated, and why.
#[derive(Clone, Debug, PartialEq)]
pub struct Revision {
    pub body: Value,
    pub differences: Vec<Difference>,
}
