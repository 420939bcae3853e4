//! The wire types of `addon.open-cluster-management.io/v1beta1`, and kubework's own
//! [`TemplatedAddOn`].
//!
//! A [`ClusterManagementAddOn`] says that an add-on exists, a [`ManagedClusterAddOn`] that a cluster
//! has it, and an [`AddOnDeploymentConfig`] how it is set up there. The first two are stored as
//! `v1alpha1`, which [`conversion`] translates.

mod config;
pub mod conversion;
pub mod crd;
mod managed;
mod management;
pub mod names;
mod revision;
mod strategy;
mod template;
mod templated;
mod v1alpha1;

pub use config::*;
pub use managed::*;
pub use management::*;
pub use revision::*;
pub use strategy::*;
pub use template::*;
pub use templated::*;
