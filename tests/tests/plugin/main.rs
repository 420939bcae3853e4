//! `kubectl work`, run by the real kubectl against a real hub.
#![cfg(test)]

mod authoring;
mod clusters;
mod deleting;
mod files;
mod fit;
mod inspecting;
mod live;
mod offline;
mod outage;
mod rollout;
mod support;
mod terminal;
