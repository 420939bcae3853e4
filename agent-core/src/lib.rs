//! The spoke reconciler: it applies a cluster's ManifestWorks, reports on them and cleans up.
//!
//! Each work is reconciled on its own, in four steps that `reconcile` repeats until the second
//! finds nothing to do:
//!
//! 1. `observe` gathers the work, its AppliedManifestWork (its *record*) and its objects.
//! 2. `plan` is a pure function of that, and gives the next writes as data.
//! 3. `execute` makes those writes.
//! 4. `report` is a pure function that builds the whole status, written only if it changed.
//!
//! [`Command`] is the `work-agent` program. [`Agent`] adds the same reconciler to another process.

mod address;
mod agent;
mod backoff;
mod cache;
mod client;
mod command;
mod context;
mod deferral;
mod digest;
mod evaluator;
mod execute;
mod fields;
mod inventory;
mod key;
mod left_behind;
mod listing;
mod memory;
mod neighbours;
mod object;
mod observation;
mod observe;
mod permissions;
mod plan;
mod reconcile;
mod report;
mod settings;
mod source;
mod statement;
mod telemetry;
mod words;

pub use agent::Agent;
pub use command::Command;
pub use settings::Settings;
