//! The harness of the end-to-end suites, the demo and the benchmark: a real etcd, a real API server
//! each for a hub and a spoke, and the product's own programs, all on loopback.
//!
//! A suite starts one [`ControlPlane`] and shares it through a [`Shared`] static; each test works
//! in namespaces of its own, as this body of a `#[tokio::test]` does.
//!
//! ```no_run
//! # use kubework_tests::*;
//! static PLANE: Shared<ControlPlane> = Shared::new();
//!
//! async fn a_work_arrives() -> anyhow::Result<()> {
//!     let plane = PLANE.get(ControlPlane::start(Options::default())).await?;
//!     let cluster = plane.hub.namespace("cluster").await?;
//!     let _agent = plane.agent(&cluster).start().await?;
//!     let settings = object("v1", "ConfigMap", "default", &unique("settings"));
//!     let work = plane.hub.apply(&work(&cluster, "app", [settings.clone()])).await?;
//!     plane.hub.wait_condition(&work, "Applied", "True").await?;
//!     assert!(plane.spoke.exists(&settings).await?);
//!     Ok(())
//! }
//! ```

mod agent;
mod audit;
mod binaries;
pub mod broker;
mod cluster;
mod crds;
pub mod fleet;
mod json;
pub mod kubelet;
pub mod nodes;
mod objects;
mod pki;
mod plane;
mod port;
mod process;
pub mod programs;
mod sandbox;
mod shared;
pub mod storage;
mod terminal;
mod tools;
mod users;
mod wait;
mod webhook;

pub use agent::{Agent, AgentBuilder};
pub use audit::{AUDITED_GROUP, AuditedRequest};
pub use binaries::{binary, example, repository};
pub use cluster::Cluster;
pub use crds::crd_under_test;
pub use json::{condition, object, unique, work};
pub use objects::api_status;
pub use pki::{Authority, Credentials};
pub use plane::{ControlPlane, Options};
pub use port::{Port, http_get};
pub use process::Process;
pub use sandbox::Sandbox;
pub use shared::{InUse, Shared};
pub use tools::{Outcome, Tool};
pub use users::client_for;
pub use wait::{DEADLINE, consistently, eventually, eventually_within};
pub use webhook::{Webhook, WebhookBuilder};
