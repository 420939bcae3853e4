#![doc = include_str!("guide.md")]

// `controller` does the I/O. What it decides comes from pure functions: `rollout` is the manager's half,
// `install` says whether a cluster should have the add-on, `config` which configs it uses, `works`
// what the works should be and which to write, and `health` how it is doing.

mod addon;
mod addon_template;
mod config;
mod controller;
pub mod csr;
mod definition;
mod deployment;
#[cfg(test)]
mod fixtures;
mod health;
pub mod inspect;
mod install;
mod lease;
mod manager;
mod process;
mod registration;
mod rollout;
mod target;
pub mod template;
mod works;

pub use addon::{AddOn, Options, Updater};
pub use config::{Config, deployment_config_type};
pub use controller::Trigger;
pub use health::{Health, ProbeField, ProbeResult};
pub use install::Install;
pub use kubework_api as api;
pub use lease::LeaseRenewer;
pub use manager::AddOnManager;
pub use process::run;
pub use registration::{Identity, Permissions, Registration};
pub use target::Target;
