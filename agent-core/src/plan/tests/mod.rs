//! The planner, on a spoke that is only a map. Each test plans until there is nothing left to do.

mod properties;
mod rollout;
mod world;

pub use world::*;
