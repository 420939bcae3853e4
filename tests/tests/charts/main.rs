//! The charts, installed with Helm on real API servers and run by a stand-in for the kubelet.
#![cfg(test)]

mod agents;
mod certificates;
mod identity;
mod install;
mod lifecycle;
mod rendering;
