//! Add-ons: one definition, deployed and health-checked on every cluster.
//!
//! Implement [`AddOn`], which gives the manifests for a cluster and some [`Options`], and hand it
//! to [`run`], or to an [`AddOnManager`] in a process of your own. `examples/hello.rs` is a whole
//! add-on. The manager works on Open Cluster Management's resources and keeps its names.
//!
//! Inside, `controller` does the I/O. What it decides comes from pure functions: `install` says
//! whether a cluster should have the add-on, `config` which configs it uses, `works` what the works
//! should be and which to write, and `health` how it is doing.

mod addon;
mod config;
mod controller;
pub mod csr;
#[cfg(test)]
mod fixtures;
mod health;
mod install;
mod lease;
mod manager;
mod process;
mod registration;
pub mod template;
mod works;

pub use addon::{AddOn, Options, Target, Updater};
pub use config::{Config, deployment_config_type};
pub use health::{Health, ProbeField, ProbeResult};
pub use install::Install;
pub use kubework_api as api;
pub use lease::LeaseRenewer;
pub use manager::AddOnManager;
pub use process::run;
pub use registration::{Identity, Permissions, Registration};
