//! A whole collection held in memory.

mod contents;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use jiff::Timestamp;
use parking_lot::Mutex;

use self::contents::{Contents, Entry, Identity};
use super::wire::is_gone;
use super::{Collection, Event, RawObject, WatchError, Watcher};

/// What a [`Mirror`] keeps of its objects, and whom it tells of changes.
pub trait Index: Send + Sync + 'static {
    /// What is kept of one object.
    type Item: Send + Sync;

    /// Reads an object. One that fails keeps its last readable form, since absence would be taken
    /// for deletion.
    fn read(json: &[u8]) -> serde_json::Result<Self::Item>;

    /// Takes in all changes of one event, answer or list. It is called under the mirror's lock, so
    /// that changes come in order, and must not call the mirror.
    fn changed(&self, changes: Vec<Change<Self::Item>>);
}

/// One object before and after.
#[derive(Debug)]
#[non_exhaustive]
pub struct Change<T> {
    /// Its [key](Mirror::key).
    pub key: Arc<str>,
    /// `None` if it is new.
    pub old: Option<Arc<T>>,
    /// `None` if it has gone.
    pub new: Option<Arc<T>>,
    /// How the mirror learnt of it.
    pub origin: Origin,
}

/// How a mirror learnt of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// A list, at the start or after a gap. The change may be an old one.
    List,
    /// The watch.
    Watch,
    /// A [request](Mirror::request) of the caller's own, which needs no reconcile to learn of it.
    Own,
}

/// A collection, kept current by lists and watches.
///
/// A list is taken in all at once, and is the truth even when it is older than what was held, as after
/// a restore from a backup. Between lists nothing goes back in time.
pub struct Mirror<I: Index> {
    watcher: Watcher,
    contents: Mutex<Contents<I::Item>>,
    index: I,
}

impl<I: Index> Mirror<I> {
    /// An empty mirror, until it is [followed](Self::follow).
    pub fn new(watcher: Watcher, index: I) -> Self {
        Self { watcher, contents: Mutex::default(), index }
    }

    /// What it mirrors.
    pub fn collection(&self) -> &Collection {
        self.watcher.collection()
    }

    /// Its index.
    pub fn index(&self) -> &I {
        &self.index
    }

    /// An object's key: `namespace/name` in a mirror of several namespaces, and else its name.
    pub fn key(&self, namespace: &str, name: &str) -> String {
        match namespace.is_empty() || !self.collection().namespace.is_empty() {
            true => name.to_owned(),
            false => format!("{namespace}/{name}"),
        }
    }

    /// One object, by its [key](Self::key).
    pub fn get(&self, key: &str) -> Option<Arc<I::Item>> {
        self.contents.lock().entries.get(key).map(|entry| Arc::clone(&entry.item))
    }

    /// All objects, in no order.
    pub fn all(&self) -> Vec<Arc<I::Item>> {
        self.contents.lock().entries.values().map(|entry| Arc::clone(&entry.item)).collect()
    }

    /// When the list that the mirror rests on was asked for; `None` while it is out of touch.
    pub fn current_since(&self) -> Option<Timestamp> {
        self.contents.lock().current_since
    }

    /// Whether the server lacks its [optional](Watcher::optional) type.
    pub fn is_absent(&self) -> bool {
        self.watcher.is_absent()
    }

    /// Starts over from a new list, as proof that the mirror has missed nothing.
    pub fn list_again(&self) {
        self.watcher.sync_again.notify_waiters();
    }

    /// Awaits a request about one object, and takes in its answer: the object's JSON, or `None` if the
    /// server says that there is none. A reconcile that writes this way sees its own effects.
    ///
    /// That puts the object ahead of the others, which an index across objects must be able to bear.
    pub async fn request<E: From<serde_json::Error>>(
        &self,
        key: &str,
        request: impl Future<Output = Result<Option<Bytes>, E>>,
    ) -> Result<(), E> {
        let asked_about = self.contents.lock().ask(key);
        let mut pending = Pending { mirror: self, key, revision: None };
        let json = request.await?;
        let object = json.as_deref().map(RawObject::of).transpose()?;
        pending.revision = object.as_ref().and_then(|object| object.revision);
        drop(pending);
        match object.filter(|object| !is_gone(object.json)) {
            Some(object) => self.file(&object, Origin::Own)?,
            None => self.change(|contents| contents.found_absent(key, asked_about)),
        }
        Ok(())
    }

    /// Lists and watches for ever. `listed` is called after each list.
    pub async fn follow(&self, listed: impl Fn()) {
        let resource = &self.collection().resource;
        let each = |event: Event<'_>| match event {
            Event::Synced => listed(),
            Event::Written(object) => {
                if let Err(error) = self.file(&object, Origin::Watch) {
                    self.log_unreadable(&object, &error);
                }
                // Only now, or an answer could be passed over before its event is in.
                self.contents.lock().followed = object.revision.unwrap_or_default();
            }
            Event::Deleted(object) => {
                let key = self.key(&object.namespace, &object.name);
                self.change(|contents| {
                    contents.deleted(&key, Identity::of(&object), object.revision)
                });
            }
            Event::Interrupted { error, .. } => {
                self.contents.lock().current_since = None;
                if let Some(error) = error.filter(|error| !error.is_expired()) {
                    tracing::warn!(resource, %error, "cannot list or watch");
                }
            }
        };
        let size = || self.contents.lock().entries.values().map(|entry| entry.size).sum();
        self.watcher.run(|| self.list(), size, each).await;
    }

    async fn list(&self) -> Result<String, WatchError> {
        let (started, mut listed) = (Timestamp::now(), HashMap::new());
        let each = |object: RawObject<'_>| {
            let key = self.key(&object.namespace, &object.name);
            let entry =
                self.entry(&key, &object).inspect_err(|error| self.log_unreadable(&object, error));
            listed.insert(Arc::from(key), entry.ok());
        };
        // A server that is starting can lack a type for a moment, which must not empty a mirror.
        let may_be_absent = || self.watcher.is_optional && self.contents.lock().entries.is_empty();
        let (version, is_absent) = match self.watcher.list(each).await {
            Err(error) if error.is_not_found() && may_be_absent() => (String::new(), true),
            version => (version?, false),
        };
        self.watcher.is_absent.fetch_or(is_absent, Ordering::Relaxed);
        self.change(|contents| {
            contents.replace(listed, version.parse().unwrap_or_default(), started)
        });
        self.watcher.is_absent.store(is_absent, Ordering::Relaxed);
        Ok(version)
    }

    fn file(&self, object: &RawObject<'_>, origin: Origin) -> serde_json::Result<()> {
        let key = self.key(&object.namespace, &object.name);
        if !self.contents.lock().knows(&key, Identity::of(object), object.revision) {
            let entry = self.entry(&key, object)?;
            self.change(|contents| contents.put(key.into(), entry, origin));
        }
        Ok(())
    }

    /// Shares the item that is already held if it is the same, so a new list costs little memory.
    fn entry(&self, key: &str, object: &RawObject<'_>) -> serde_json::Result<Entry<I::Item>> {
        let (identity, revision) = (Identity::of(object), object.revision.unwrap_or_default());
        let held = self.contents.lock().entries.get(key).and_then(|entry| {
            ((entry.identity, entry.revision) == (identity, revision))
                .then(|| Arc::clone(&entry.item))
        });
        let item = held.map_or_else(|| I::read(object.json).map(Arc::new), Ok)?;
        Ok(Entry { identity, revision, size: object.json.len(), item })
    }

    fn change(&self, change: impl FnOnce(&mut Contents<I::Item>)) {
        let mut contents = self.contents.lock();
        change(&mut contents);
        if !contents.changes.is_empty() {
            self.index.changed(std::mem::take(&mut contents.changes));
        }
    }

    fn log_unreadable(&self, object: &RawObject<'_>, error: &serde_json::Error) {
        let (resource, namespace, name) =
            (&self.collection().resource, &*object.namespace, &*object.name);
        tracing::warn!(resource, namespace, name, %error, "cannot read an object");
    }
}

/// A request under way. It ends when this is dropped, so also if it fails or is given up.
struct Pending<'a, I: Index> {
    mirror: &'a Mirror<I>,
    key: &'a str,
    /// Of its answer.
    revision: Option<u64>,
}

impl<I: Index> Drop for Pending<'_, I> {
    fn drop(&mut self) {
        self.mirror.change(|contents| contents.answered(self.key, self.revision));
    }
}
