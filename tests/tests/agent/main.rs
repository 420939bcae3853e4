//! The agent against real API servers, with no webhook and no garbage collector: whatever goes,
//! the agent deleted, and it meets works that admission would have refused.
#![cfg(test)]

mod json;
mod scene;

mod broker;
mod collector;
mod containers;
mod counts;
mod deletion;
mod eviction;
mod executor;
mod feedback;
mod growth;
mod guards;
mod lifecycle;
mod others;
mod pods;
mod readiness;
mod requests;
mod retention;
mod server_side;
mod sharing;
mod takeover;
mod update;
mod writing;
