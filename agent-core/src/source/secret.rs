//! A Secret on the hub that a work names.
//!
//! Each is read and watched by its name, so that the cluster's identity needs no right to any other.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kubework_manager::controller::{Collection, Event};
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use crate::client::{Call, Client};
use crate::model::object::Object;

/// How often a watch that the hub refuses is tried again. The Secret is read as often meanwhile.
const POLL_INTERVAL: Duration = Duration::from_secs(10);

/// It is watched for as long as this lives.
pub struct HubSecret {
    hub: Client,
    name: String,
    path: String,
    last: Mutex<Option<Object>>,
    is_current: Arc<AtomicBool>,
    _watch: AbortOnDropHandle<()>,
}

impl HubSecret {
    pub(super) fn follow(
        hub: Client,
        namespace: &str,
        name: &str,
        changed: Box<dyn Fn() + Send + Sync>,
    ) -> Self {
        let (collection, is_current) =
            (Collection::new("", "v1", "secrets", namespace), Arc::<AtomicBool>::default());
        let watcher = hub.watcher(collection.clone()).fields(&format!("metadata.name={name}"));
        let (watcher, flag) =
            (watcher.metadata_only().poll_interval(POLL_INTERVAL), Arc::clone(&is_current));
        let watch = tokio::spawn(async move {
            let each = |_: Event<'_>| {
                flag.store(false, Ordering::Release);
                changed();
            };
            watcher.follow(each).await;
        });
        Self {
            hub,
            name: name.to_owned(),
            path: collection.path_of(name),
            last: Mutex::default(),
            is_current,
            _watch: AbortOnDropHandle::new(watch),
        }
    }

    /// The Secret, or why it cannot be had. While the hub is away, the last one that was read stands.
    pub async fn read(&self) -> Result<Object, String> {
        let (was_current, last) =
            (self.is_current.swap(true, Ordering::AcqRel), self.last.lock().clone());
        if let Some(last) = last.as_ref().filter(|_| was_current) {
            return Ok(last.clone());
        }
        let read = match self.hub.fetch::<Value>(Call::get(self.path.clone())).await {
            Ok(secret) => Ok(Object::from(secret)),
            Err(error) if error.is_not_found() => {
                Err(format!("the hub has no Secret {}", self.name))
            }
            Err(error) if error.is_forbidden() => Err(format!(
                "the Secret {} is not on the hub, or the cluster may not read it",
                self.name
            )),
            Err(error) => {
                self.is_current.store(false, Ordering::Release);
                last.ok_or_else(|| {
                    format!("cannot read the Secret {} on the hub: {error}", self.name)
                })
            }
        };
        *self.last.lock() = read.clone().ok();
        read
    }
}
