//! From an add-on's manifests to the works to write. Nothing here performs I/O.

mod build;
mod configs;
mod name;
mod objects;
mod plan;
#[cfg(test)]
mod tests;

pub(crate) use build::{Desired, Recipe};
pub(crate) use name::{Existing, Place, Role, owner_of};
pub(crate) use objects::marker;
pub(crate) use plan::{Plan, Situation, Wait};
