//! A cluster's ManifestWorks from a CloudEvents broker, and their status back.
//!
//! A broker gives no list, only events, and those may be repeated, late or missing. The [`Client`] turns
//! them into [`Change`]s that a reconciler can act on as if they came from a watch.
//!
//! Only `grpc` and `config` know the transport. `event` and `report` are the codec, and `ledger` decides,
//! without any I/O, what an event means and when to ask for a resync.

mod change;
mod client;
mod config;
mod event;
mod grpc;
mod ledger;
mod report;
mod wire;

pub use change::{Change, Update, WorkRef};
pub use client::{Client, PublishError, Sink};
pub use event::Event;
pub use report::{Report, status_hash};
