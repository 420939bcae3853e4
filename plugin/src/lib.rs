//! kubectl work: author, inspect and debug ManifestWorks.
//!
//! [`input`] reads files, [`author`] makes works of them, [`hub`] talks to the API server,
//! [`state`] works out what a work means, and [`render`] shows it. [`commands`] joins these.

mod addons;
pub mod author;
pub mod commands;
mod fleet;
pub mod follow;
pub mod hub;
pub mod input;
pub mod render;
pub mod state;
