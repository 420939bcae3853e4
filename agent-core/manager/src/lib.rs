//! The runtime of every long-lived kubework process.
//!
//! A process describes its parts to a [`Manager`] and then runs it. Whatever the order of the
//! description, they start in the one order that cannot deadlock: probes, the webhook server,
//! caches, leader election, controllers. A cache may need a conversion webhook, which is reachable
//! only once the pod is ready, so readiness waits on neither caches nor leadership.
//!
//! ```no_run
//! # use kubework_manager::*;
//! # async fn example(process: ProcessArgs, leader: LeaderArgs, tls: TlsArgs) -> anyhow::Result<()> {
//! process.log.init();
//! let mut manager = Manager::new("work-agent", &process);
//! let home = manager.connect("spoke", Source::new(None), ClientOptions::default()).await?;
//! manager.serve_diagnostics(flags::listen_address(":8443")?, &tls)?;
//! manager.elect(&home, &process.namespace(&home), "work-agent-lock", &leader)?;
//! manager.controller("works", |stop| async move {
//!     stop.cancelled().await;
//!     Ok(())
//! });
//! manager.run().await
//! # }
//! ```

mod cache;
mod client;
pub mod controller;
mod election;
mod events;
mod files;
pub mod flags;
mod log_line;
mod manager;
mod metrics;
mod readiness;
mod run;
mod serve;

pub use client::{ClientOptions, Cluster, RateLimit, Source};
pub use events::Recorder;
pub use flags::{FeatureGates, LeaderArgs, LogArgs, ProcessArgs, TlsArgs};
pub use manager::Manager;
pub use metrics::Metrics;
pub use readiness::Check;
pub use serve::ServingCertificate;
pub use tokio_util::sync::CancellationToken;
