//! What the agent knows of both clusters, kept current by watches.
//!
//! A cache may lag, but never misleads for long: every write carries a precondition, and the
//! answer to each write is put straight into the cache, so that a reconcile sees its own effects.

mod edits;
mod mirror;
mod objects;
mod records;
mod slot;
mod works;

pub use edits::Edits;
pub use mirror::{Contents, Index, Mirror};
pub use objects::Objects;
pub use records::{Records, StoredRecord};
pub use slot::{Sighting, Subscription};
pub use works::{Listing, ObjectName, Works};
