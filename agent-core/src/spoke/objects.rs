//! The watches on managed objects.
//!
//! A watch covers one resource type in one namespace, or in all once there are many. It starts at
//! the present and lists nothing, and it drops events for objects that no work manages, so its
//! cost does not depend on what else the cluster holds. It ends with its last subscription.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use kubework_manager::controller::{Collection, Event, Queue, RawObject, WatchError};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::slot::{Change, Detail, Slot, Subscription};
use crate::client::Client;
use crate::model::address::Address;
use crate::model::key::Key;

/// How many namespaces of one type get watches of their own before the rest share one.
const NARROW_WATCHES: usize = 8;

type Slots = Mutex<HashMap<(Box<str>, Box<str>), Weak<Slot>>>;

/// How a watch's first attempt went.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Start {
    Pending,
    Tried,
    Forbidden,
}

pub(super) struct Watch {
    pub(super) queue: Arc<Queue<Key>>,
    slots: Arc<Slots>,
    start: watch::Receiver<Start>,
    _task: AbortOnDropHandle<()>,
}

impl Watch {
    fn slot(self: &Arc<Self>, address: &Address) -> Arc<Slot> {
        let mut slots = self.slots.lock();
        let entry = slots.entry(place(address)).or_default();
        entry.upgrade().unwrap_or_else(|| {
            let (address, watch) = (Arc::new(address.clone()), Arc::clone(self));
            let slot = Arc::new(Slot { address, watch, state: Mutex::default() });
            *entry = Arc::downgrade(&slot);
            slot
        })
    }

    pub(super) fn release(&self, address: &Address) {
        let (mut slots, place) = (self.slots.lock(), place(address));
        if slots.get(&place).is_some_and(|slot| slot.strong_count() == 0) {
            slots.remove(&place);
        }
    }

    async fn started(&self) -> Start {
        let mut start = self.start.clone();
        start.wait_for(|start| *start != Start::Pending).await.map_or(Start::Tried, |start| *start)
    }
}

fn place(address: &Address) -> (Box<str>, Box<str>) {
    (address.id.namespace.as_str().into(), address.id.name.as_str().into())
}

/// The watches of one resource type.
#[derive(Default)]
struct TypeWatches {
    by_namespace: HashMap<String, Weak<Watch>>,
    cannot_widen: bool,
}

pub struct Objects {
    client: Client,
    queue: Arc<Queue<Key>>,
    poll_interval: Duration,
    types: Mutex<HashMap<Collection, TypeWatches>>,
}

impl Objects {
    pub fn new(client: Client, queue: Arc<Queue<Key>>, poll_interval: Duration) -> Self {
        Self { client, queue, poll_interval, types: Mutex::default() }
    }

    /// Has every change to the object from now on wake `key`.
    pub async fn subscribe(&self, address: &Address, key: &Key) -> Subscription {
        let collection = address.collection();
        let (mut watch, widened) = self.watch_for(&collection);
        if watch.started().await == Start::Forbidden && widened {
            self.types.lock().entry(collection.widened()).or_default().cannot_widen = true;
            watch = self.watch_for(&collection).0;
            watch.started().await;
        }
        Subscription::new(watch.slot(address), key.clone())
    }

    /// Calls `changed` whenever anything in the collection changes, or may have, as it may before
    /// the watch has begun. Never returns.
    pub async fn follow(&self, collection: Collection, changed: impl Fn() + Sync) {
        let (client, start) = (self.client.clone(), watch::Sender::new(Start::Tried));
        let follower = Follower { client, collection, poll_interval: self.poll_interval, start };
        follower.run(Detail::Metadata, |_, _| changed(), &changed).await;
    }

    /// The watch that covers the collection, and whether it covers more.
    fn watch_for(&self, collection: &Collection) -> (Arc<Watch>, bool) {
        let mut types = self.types.lock();
        let watches = types.entry(collection.widened()).or_default();
        let running = |watches: &TypeWatches, namespace: &str| {
            watches.by_namespace.get(namespace).and_then(Weak::upgrade)
        };
        if let Some(watch) = running(watches, &collection.namespace) {
            return (watch, false);
        }
        watches.by_namespace.retain(|_, watch| watch.strong_count() > 0);
        let widen = !watches.cannot_widen
            && (watches.by_namespace.len() >= NARROW_WATCHES
                || watches.by_namespace.contains_key(""));
        let scope = if widen { collection.widened() } else { collection.clone() };
        let watch = running(watches, &scope.namespace).unwrap_or_else(|| self.start(scope.clone()));
        watches.by_namespace.insert(scope.namespace, Arc::downgrade(&watch));
        (watch, widen)
    }

    fn start(&self, collection: Collection) -> Arc<Watch> {
        // Workloads change their status often, and a Job's last state may never be readable
        // again. Everything else, Secrets included, is only read when a managed one changes.
        let detail = match collection.group.as_str() {
            "apps" | "batch" => Detail::Whole,
            _ => Detail::Metadata,
        };
        let slots = Arc::<Slots>::default();
        let (sender, start) = watch::channel(Start::Pending);
        let (client, poll_interval) = (self.client.clone(), self.poll_interval);
        let follower = Follower { client, collection, poll_interval, start: sender };
        let watched = Arc::clone(&slots);
        let task = tokio::spawn(async move {
            // A slot is never dropped under the lock, which its drop takes.
            let changed = |change, object: &RawObject<'_>| {
                let place = (object.namespace.as_ref().into(), object.name.as_ref().into());
                let slot = watched.lock().get(&place).and_then(Weak::upgrade);
                slot.inspect(|slot| slot.notice(change, object, detail));
            };
            let doubt = || {
                let slots: Vec<_> = watched.lock().values().filter_map(Weak::upgrade).collect();
                slots.iter().for_each(|slot| slot.doubt());
            };
            follower.run(detail, changed, doubt).await;
        });
        let queue = Arc::clone(&self.queue);
        Arc::new(Watch { queue, slots, start, _task: AbortOnDropHandle::new(task) })
    }
}

struct Follower {
    client: Client,
    collection: Collection,
    poll_interval: Duration,
    start: watch::Sender<Start>,
}

impl Follower {
    /// Watches for ever, and calls `doubt` whenever events may have been missed. While it cannot
    /// watch, it does so once a poll interval, which makes the readers poll.
    async fn run(self, detail: Detail, changed: impl Fn(Change, &RawObject<'_>), doubt: impl Fn()) {
        let Self { client, collection, poll_interval, start } = self;
        let mut watcher = client.watcher(collection).poll_interval(poll_interval);
        if detail == Detail::Metadata {
            watcher = watcher.metadata_only();
        }
        let Collection { resource, namespace, .. } = watcher.collection();
        // Since when there has been neither a watch nor a poll.
        let mut blind_since = None;
        let each = |event: Event<'_>| match event {
            Event::Written(object) => changed(Change::Written, &object),
            Event::Deleted(object) => changed(Change::Deleted, &object),
            Event::Synced => {
                blind_since = None;
                if start.send_replace(Start::Tried) != Start::Pending {
                    doubt();
                }
            }
            Event::Interrupted { error, is_first, .. } => {
                let is_forbidden = error.is_some_and(WatchError::is_forbidden);
                start.send_replace(if is_forbidden { Start::Forbidden } else { Start::Tried });
                if let Some(error) = error.filter(|error| is_first && !error.is_expired()) {
                    tracing::info!(resource, namespace, %error, "cannot watch; polling until it works");
                }
                if blind_since.get_or_insert_with(Instant::now).elapsed() >= poll_interval {
                    blind_since = Some(Instant::now());
                    doubt();
                }
            }
            _ => {}
        };
        watcher.follow(each).await;
    }
}
