//! Fleets: which clusters a [`Placement`] selects, and the [`ManifestWorkReplicaSet`] that rolls a work out to them.

mod cluster_set;
pub mod crd;
mod decision;
pub mod names;
pub mod options;
mod placement;
mod replica_set;
pub mod report;
mod revision;

pub use cluster_set::*;
pub use decision::*;
pub use placement::*;
pub use replica_set::*;
pub use revision::*;

/// A whole number, or a percentage.
const SHARE: &str = "^((100|[0-9]{1,2})%|[0-9]+)$";
