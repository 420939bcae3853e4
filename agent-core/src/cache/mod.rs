//! What the agent knows of the spoke, kept current by watches.
//!
//! A cache may lag, but never misleads for long: every write carries a precondition, and the
//! answer to each write is put straight into the cache, so that a reconcile sees its own effects.

mod objects;
mod records;
mod slot;

pub use objects::Objects;
pub use records::{Records, StoredRecord};
pub use slot::{Sighting, Subscription};
