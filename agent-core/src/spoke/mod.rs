//! What the agent knows of the spoke: its types, its permissions, its records and its objects.
//!
//! A cache may lag, but never misleads for long: every write carries a precondition, and the
//! answer to each write is put straight into the cache, so that a reconcile sees its own effects.

mod batches;
mod discovery;
mod objects;
mod permissions;
mod pods;
mod records;
mod slot;

pub use batches::{Member, OwnerBatches};
pub use discovery::{Discovery, ResourceType};
pub use objects::Objects;
pub use permissions::Permissions;
pub use pods::PodInquiry;
pub use records::{Records, StoredRecord};
pub use slot::Subscription;
