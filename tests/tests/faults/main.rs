//! The agent under faults: nothing is lost, nothing leaks, and status ends up true.
#![cfg(test)]

mod interrupted;
mod named;
mod populator;
mod proxy;
mod rig;
mod seeded;
