//! The agent against real API servers, with no webhook and no garbage collector: whatever goes,
//! the agent deleted, and it meets works that admission would have refused.
#![cfg(test)]

mod scene;

mod lifecycle;
