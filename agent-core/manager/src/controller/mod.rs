//! What a controller is made of: a cache that fills a queue, and workers that empty it.
//!
//! | Part | Does |
//! |---|---|
//! | [`Store`] | Holds a collection as typed objects, and tells of each change |
//! | [`Mirror`] | The same with an [`Index`] of your own, which decides what is kept of an object |
//! | [`Watcher`] | Tells of changes and holds nothing. The other two run on it |
//! | [`Queue`] | Holds each key once, by priority, and keeps apart the keys that share a lock |
//! | [`Controller`] | Runs a [`Reconciler`] on a bounded number of keys, retries with a [`Backoff`], and counts |
//!
//! A cache takes in a list whole or not at all, and lists again after any failure, so a server that
//! is restored from a backup needs no restart of its controllers. A reconcile that panics has failed,
//! and costs no other key anything.
//!
//! This controller keeps a count of each Namespace's ConfigMaps in one of its annotations:
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
//! use kube::api::{Patch, PatchParams};
//! use kube::{Api, ResourceExt};
//! use kubework_manager::Manager;
//! use kubework_manager::controller::{
//!     Action, Collection, Controller, Priority, Queue, Reconciler, Store, Watcher,
//! };
//!
//! struct Census {
//!     maps: Store<ConfigMap>,
//!     namespaces: Api<Namespace>,
//! }
//!
//! impl Reconciler for Census {
//!     type Key = String;
//!     type State = ();
//!
//!     async fn reconcile(&self, namespace: &String, _: &mut ()) -> anyhow::Result<Action> {
//!         let count = self.maps.by_index(namespace).len().to_string();
//!         let patch = serde_json::json!({"metadata": {"annotations": {"example.com/maps": count}}});
//!         match self.namespaces.patch(namespace, &PatchParams::default(), &Patch::Merge(patch)).await {
//!             Err(kube::Error::Api(status)) if status.is_not_found() => {}
//!             patched => drop(patched?),
//!         }
//!         Ok(Action::await_change())
//!     }
//! }
//!
//! async fn run(mut manager: Manager, client: kube::Client) -> anyhow::Result<()> {
//!     let maps = Watcher::new(client.clone(), Collection::all::<ConfigMap>(&()));
//!     let maps = Store::indexed(maps, |map: &ConfigMap| Vec::from_iter(map.namespace()));
//!     let census = Arc::new(Census { maps, namespaces: Api::all(client) });
//!     let queue = Arc::new(Queue::default());
//!     let controller = Controller::new(Arc::clone(&queue), manager.metrics(), "census_").workers(4);
//!
//!     let cached = Arc::clone(&census);
//!     manager.cache("configmaps", move |listed| {
//!         let (census, queue) = (Arc::clone(&cached), Arc::clone(&queue));
//!         let changed = move |old: Option<&ConfigMap>, new: Option<&ConfigMap>| {
//!             if let Some(namespace) = new.or(old).and_then(ResourceExt::namespace) {
//!                 queue.add(namespace, Priority::Urgent);
//!             }
//!         };
//!         async move { census.maps.follow(|| listed.pass(), changed).await }
//!     });
//!     manager.controller("census", |stop| async move {
//!         controller.run(census, stop).await;
//!         Ok(())
//!     });
//!     manager.run().await
//! }
//! ```

mod backoff;
mod metrics;
mod mirror;
mod queue;
mod runner;
mod store;
mod watcher;
mod wire;
mod workers;

pub use backoff::{Backoff, jittered};
pub use kubework_api::paths::Collection;
pub use mirror::{Change, Index, Mirror, Origin};
pub use queue::{Key, Priority, Queue};
pub use runner::{Action, Controller, Panicked, Reconciler, is_conflict};
pub use store::Store;
pub use watcher::{Event, Watcher};
pub use wire::{RawObject, WatchError};
