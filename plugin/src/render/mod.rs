//! Turns data into text for people and programs.

pub mod data;
pub mod description;
pub mod diagnostic;
pub mod diff;
pub mod listing;
pub(crate) mod rollout;
pub mod table;
pub mod template;
pub mod terminal;
