//! `kubectl work`, run by the real kubectl against a real hub.
#![cfg(test)]

mod authoring;
mod clusters;
mod daily;
mod deleting;
mod files;
mod fit;
mod helm;
mod identity;
mod inspecting;
mod kubeconfigs;
mod live;
mod offline;
mod outage;
mod parts;
mod rollout;
mod secrets;
mod support;
mod terminal;
mod url;
mod waiting;
