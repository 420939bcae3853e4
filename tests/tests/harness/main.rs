//! The harness itself: other suites trust what it says, and that it leaves nothing behind.
#![cfg(test)]

mod clean_up;
mod clusters;
mod installing;
mod waiting;
