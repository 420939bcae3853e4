//! The planner, on clusters that are only maps.

mod model;
mod observing;
mod oracle;
mod released;
mod removal;
mod rollout;
mod spoke;
mod world;

pub use world::*;
