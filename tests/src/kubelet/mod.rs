//! A stand-in for the kubelet and kube-proxy, so that an installed chart really runs.
//!
//! A [`Pod`] is the product's program with a Deployment's arguments, environment and Secret volumes,
//! as its ServiceAccount. Only what a process cannot have is translated: mount paths become folders,
//! container ports become loopback ports, and the account's token arrives through `KUBECONFIG`.

mod pod;
mod service;
mod volume;

pub use pod::Pod;
pub use service::{LOOPBACK_SERVICES, Service};
pub use volume::project_files;
