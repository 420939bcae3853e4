//! Real applications, from `kubectl work` through the webhook and the agent to a spoke with its
//! controllers. `KUBEWORK_APPS` names a folder of their gzipped manifests.
#![cfg(test)]

mod census;
mod ingress_nginx;
mod lifecycle;
mod pods;
mod stage;
