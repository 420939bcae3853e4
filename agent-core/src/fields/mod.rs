//! Comparing a manifest with a live object, field by field. Everything here is pure.
//!
//! Three sources say what to write. The manifest says what must be there. The agent's own
//! [record](crate::model::shape::Shape) of the last manifest says what was dropped. The object's `managedFields` say
//! which lists merge by key, and who added the rest. What is equivalent is never guessed: only the
//! server's answer to a write says that a difference is none.

mod additions;
mod apply;
mod concede;
mod dropped;
mod ignore;
mod managers;
mod mismatch;
mod obstacles;
mod overlay;
mod ownership;
mod schema;
mod strip;
mod trail;
mod update;

#[cfg(test)]
mod tests;

pub use additions::{additions, without_additions};
pub use apply::{empty_apply, has_lost_empties, server_side, server_side_creation};
pub use concede::{Conceded, concede};
pub use managers::{handover, migration};
pub use mismatch::{Mismatch, Stored};
pub use obstacles::{Obstacles, Refused};
pub use overlay::disagreement;
pub use ownership::{is_scaled, is_written_by, last_other_writer};
pub use schema::declares;
pub use strip::Whose;
pub use trail::{Difference, Place};
pub use update::{Merge, update};

use serde_json::Value;

/// What to send so that an object is as stated, and why.
#[derive(Clone, Debug, PartialEq)]
pub struct Revision {
    pub body: Value,
    pub differences: Vec<Difference>,
}
