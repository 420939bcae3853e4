//! The wire types of Open Cluster Management's `work.open-cluster-management.io/v1` API, and the
//! CRDs generated from them. Nothing here performs I/O.
//!
//! A [`ManifestWork`] on the hub says what a spoke should hold. An [`AppliedManifestWork`] on the
//! spoke records what the agent put there. The stock CRDs prune unknown fields, so kubework's own
//! options are annotations ([`options`]) and its own results are conditions ([`conditions`]).

// Clippy takes two printer columns of the same type for a repeated attribute.
#![allow(clippy::duplicated_attributes)]

pub mod addon;
mod applied;
pub mod cluster;
pub mod conditions;
mod config;
pub mod crd;
pub mod dry_run;
pub mod duration;
pub mod fleet;
mod go_json;
mod manifest;
pub mod names;
pub mod options;
pub mod parts;
pub mod paths;
pub mod secrets;
mod status;
pub mod volume_clone;
pub mod warning;
mod work;

pub use applied::*;
pub use conditions::{Condition, ConditionStatus};
pub use config::*;
pub use go_json::go_json;
pub use manifest::Manifest;
pub use status::*;
pub use work::*;

/// Lets a field that holds its default stay off the wire.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
