//! Plain data, which every step reads and none of which does any I/O.
//!
//! An object's life, in these types:
//!
//! 1. A work on the hub **lists** a manifest ([`listing`]). Discovery gives it an [`address`], and
//!    its cleaned body is a [`statement`] of what must hold.
//! 2. Before the first write, the object goes on the work's **record**, its AppliedManifestWork. The
//!    record's [`inventory`] is all that survives a restart.
//! 3. The object is created, or adopted if it is already [`live`]. Unless a rule orphans it, it gets
//!    the record as an owner ([`object`]). The inventory notes a [`digest`] of what was stated and its
//!    [`shape`], so that the next manifest shows what was dropped.
//! 4. Each change to the work or the object gives a new [`observation`]. Drift is repaired, but for
//!    [`ignored`] fields. Failed writes and repeated repairs go into the object's [`history`], which
//!    spaces out the next ones ([`backoff`]).
//! 5. The object is **leaving** once its manifest is dropped, or its work is deleted or evicted.
//!    `rules::retention` then says whether it stays, from its policy and its [`neighbours`]: the other
//!    works that list or own it, and what is in it if it is a **holder**, a Namespace or CRD.
//! 6. If it stays, it is **released**: it loses its owner, or goes to the next work that lists it, and
//!    its holders list it as [`left_behind`]. If not, it is deleted by UID and version. A holder that
//!    other works still use gets a [`deferral`], and goes with the last of them.
//! 7. Only when it has gone or been released does it leave the record. The record goes after its last
//!    object, and the work's finalizer after the record.

pub mod address;
pub mod backoff;
pub mod deferral;
pub mod desired;
pub mod digest;
pub mod fault;
pub mod history;
pub mod ignored;
pub mod inventory;
pub mod key;
pub mod left_behind;
pub mod listing;
pub mod live;
pub mod memo;
pub mod neighbours;
pub mod object;
pub mod observation;
pub mod packed;
pub mod progress;
pub mod shape;
mod spec_hash;
pub mod statement;
pub mod words;
pub mod work;
