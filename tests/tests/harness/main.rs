//! The harness itself: other suites trust what it says and that it leaves nothing behind.
#![cfg(test)]

mod clusters;
