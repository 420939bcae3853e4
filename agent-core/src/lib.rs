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
//! Works come from a `source`, what is known of the cluster is in `spoke`, and `model` has the data
//! that the steps hand each other, with the story of an object's life.
//!
//! [`Command`] is the `work-agent` program. [`Agent`] adds the same reconciler to another process.

mod agent;
mod client;
mod command;
mod context;
mod dry_run;
mod evaluator;
mod execute;
mod fields;
mod heartbeat;
mod identity;
mod large_works;
mod model;
mod observe;
mod plan;
mod reconcile;
mod report;
mod settings;
mod source;
mod spoke;
mod state;
mod telemetry;

pub use agent::Agent;
pub use command::Command;
pub use settings::Settings;
