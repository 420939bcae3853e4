//! A whole collection held in memory: the cluster's works, or the spoke's records.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use kubework_api::names::FIELD_MANAGER;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use crate::address::Collection;
use crate::backoff::{Backoff, jittered};
use crate::client::{ApiError, Call, Change, Client, Detail, Head};
use crate::digest::Digest;

/// A watch that ends sooner than this counts as a failure, or a server that ends each at once
/// would be asked in a tight loop.
pub const SHORTEST_WATCH: Duration = Duration::from_secs(1);

/// What a mirror needs to know of its objects, and whom it tells of changes.
pub trait Index: Send + 'static {
    type Item: Send + Sync;

    /// Reads an object. One that cannot be understood must still give an item, where it can.
    fn read(json: &[u8]) -> serde_json::Result<Self::Item>;

    /// Called under the mirror's lock for each change, so the index never disagrees with it.
    fn changed(&mut self, old: Option<&Self::Item>, new: Option<&Self::Item>, source: Source);
}

/// How a mirror learnt of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    List,
    Watch,
    /// The answer to a request that the item's own reconcile made.
    Own,
}

struct Entry<T> {
    /// Of the UID, which tells an object from a successor of the same name.
    identity: Digest,
    revision: u64,
    item: Arc<T>,
}

pub struct Contents<I: Index> {
    entries: HashMap<Box<str>, Entry<I::Item>>,
    /// Objects that the agent removed and whose deletion the watch has yet to report. Without
    /// this, a late event would bring them back for a moment.
    removed: HashSet<Digest>,
    /// Objects with a request under way, and the revision that came meanwhile. The event for a
    /// write often overtakes its answer, and must not wake the reconcile that made it.
    asked: HashMap<Box<str>, Option<u64>>,
    listed_at: Option<Timestamp>,
    /// The revision up to which the list and the watch have told everything.
    followed: u64,
    pub index: I,
}

impl<I: Index> Contents<I> {
    fn new(index: I) -> Self {
        Self {
            entries: HashMap::new(),
            removed: HashSet::new(),
            asked: HashMap::new(),
            listed_at: None,
            followed: 0,
            index,
        }
    }

    pub fn get(&self, name: &str) -> Option<Arc<I::Item>> {
        self.entries.get(name).map(|entry| Arc::clone(&entry.item))
    }

    pub fn items(&self) -> impl Iterator<Item = &Arc<I::Item>> {
        self.entries.values().map(|entry| &entry.item)
    }

    fn put(&mut self, name: Box<str>, entry: Entry<I::Item>, source: Source) {
        let old = self.entries.get(&name);
        // A list is the truth even when its revisions are lower, as after a restore from backup.
        let is_news = old.is_none_or(|old| match source {
            Source::List => old.revision != entry.revision,
            Source::Watch | Source::Own => old.revision < entry.revision,
        });
        // An answer that the watch has overtaken could bring back an object that has since gone.
        if is_news && (source != Source::Own || entry.revision > self.followed) {
            let meanwhile = self.asked.get_mut(&name).map(|latest| *latest = Some(entry.revision));
            let source = if meanwhile.is_some() { Source::Own } else { source };
            self.index.changed(old.map(|old| &*old.item), Some(&entry.item), source);
            self.entries.insert(name, entry);
        }
    }

    /// Ends a request. Anything newer than its answer was someone else's doing after all.
    fn answered(&mut self, name: &str, revision: Option<u64>) {
        let was_overtaken = self.asked.remove(name).flatten() > revision;
        if let Some(entry) = self.entries.get(name).filter(|_| was_overtaken) {
            self.index.changed(Some(&entry.item), Some(&entry.item), Source::Watch);
        }
    }

    fn identity(&self, name: &str) -> Option<Digest> {
        self.entries.get(name).map(|entry| entry.identity)
    }

    fn remove(&mut self, name: &str, source: Source) {
        if let Some(old) = self.entries.remove(name) {
            self.index.changed(Some(&old.item), None, source);
        }
    }
}

pub struct Mirror<I: Index> {
    client: Client,
    collection: Collection,
    contents: Mutex<Contents<I>>,
    connected: AtomicBool,
    list_again: Notify,
}

impl<I: Index> Mirror<I> {
    pub fn new(client: Client, collection: Collection, index: I) -> Self {
        Self {
            client,
            collection,
            contents: Mutex::new(Contents::new(index)),
            connected: AtomicBool::new(false),
            list_again: Notify::new(),
        }
    }

    pub fn collection(&self) -> &Collection {
        &self.collection
    }

    pub fn lock(&self) -> MutexGuard<'_, Contents<I>> {
        self.contents.lock()
    }

    pub fn get(&self, name: &str) -> Option<Arc<I::Item>> {
        self.lock().get(name)
    }

    /// When the list that the mirror rests on was asked for; `None` while it is out of touch.
    pub fn current_since(&self) -> Option<Timestamp> {
        self.lock().listed_at.filter(|_| self.connected.load(Ordering::Relaxed))
    }

    /// Starts over from a new list, as proof that the mirror has missed nothing.
    pub fn list_again(&self) {
        self.list_again.notify_waiters();
    }

    /// Sends a write to one object and takes in the answer, which may be that the object has gone.
    pub async fn write(&self, name: &str, call: Call<'_>) -> Result<(), ApiError> {
        self.ask(name, call.with("fieldManager", FIELD_MANAGER)).await
    }

    /// Asks the server for one object, instead of waiting for the watch. That puts it ahead of the
    /// others, which the works cannot afford: an object that moves would seem to be listed by none.
    pub async fn refresh(&self, name: &str) -> Result<(), ApiError> {
        self.ask(name, Call::get(self.collection.path_of(name))).await
    }

    async fn ask(&self, name: &str, call: Call<'_>) -> Result<(), ApiError> {
        let asked_about = {
            let mut contents = self.lock();
            contents.asked.insert(name.into(), None);
            contents.identity(name)
        };
        let answer = self.client.send(call).await;
        let object = answer.as_ref().map(|json| (Head::of(json), json));
        let revision = object.as_ref().ok().and_then(|(head, _)| head.as_ref().ok()?.revision());
        self.lock().answered(name, revision);
        match object {
            Ok((head, json)) if !is_gone(json) => return self.file(&head?, json, Source::Own),
            Err(error) if !error.says_absent() => return Err(error.clone()),
            _ => {}
        }
        // The watch may have reported the deletion already, and a successor too.
        let mut contents = self.lock();
        if let Some(identity) = asked_about.filter(|_| contents.identity(name) == asked_about) {
            contents.remove(name, Source::Own);
            contents.removed.insert(identity);
        }
        Ok(())
    }

    /// Lists and watches for ever. `listed` is called after each list.
    pub async fn follow(&self, listed: impl Fn()) {
        let mut failures = 0;
        loop {
            let started = Timestamp::now();
            let error = match self.list(started).await {
                Ok(version) => {
                    self.connected.store(true, Ordering::Relaxed);
                    listed();
                    tokio::select! {
                        error = self.watch(version) => error,
                        () = self.list_again.notified() => continue,
                    }
                }
                Err(error) => Some(error),
            };
            // Any failure leads to a new list. Resuming would be cheaper, but a server that was
            // restored from a backup accepts a watch from its future and then says nothing.
            self.connected.store(false, Ordering::Relaxed);
            if Timestamp::now().duration_since(started).as_secs() > 60 {
                failures = 0;
            }
            if let Some(error) = error.filter(|error| !error.is_expired()) {
                tracing::warn!(resource = self.collection.resource, %error, "cannot list or watch");
            }
            tokio::time::sleep(jittered(Backoff::TRANSIENT.after(failures))).await;
            failures += 1;
        }
    }

    async fn list(&self, started: Timestamp) -> Result<String, ApiError> {
        let mut listed = HashMap::new();
        let version = self
            .client
            .list(&self.collection, |json| match self.entry(json) {
                Ok((name, entry)) => drop(listed.insert(name, entry)),
                Err(error) => tracing::warn!(%error, "cannot read a listed object"),
            })
            .await?;
        // All at once: an object that moved between works must never seem to be listed by none.
        let mut contents = self.lock();
        let names = contents.entries.keys();
        let missing: Vec<_> = names.filter(|name| !listed.contains_key(*name)).cloned().collect();
        for (name, entry) in listed {
            contents.put(name, entry, Source::List);
        }
        for name in missing {
            contents.remove(&name, Source::List);
        }
        contents.removed.clear();
        contents.listed_at = Some(started);
        contents.followed = version.parse().unwrap_or_default();
        Ok(version)
    }

    async fn watch(&self, mut version: String) -> Option<ApiError> {
        loop {
            let started = tokio::time::Instant::now();
            let watch = self.client.watch(&self.collection, Detail::Whole, &mut version, |event| {
                if event.change == Change::Deleted {
                    self.deleted(&event.head);
                } else if let Err(error) = self.file(&event.head, event.json, Source::Watch) {
                    tracing::warn!(name = %event.head.name, %error, "cannot read a watched object");
                }
                // Only now, or an answer could be passed over before its event is in.
                self.lock().followed = event.head.revision().unwrap_or_default();
            });
            match watch.await {
                Ok(()) if started.elapsed() >= SHORTEST_WATCH => {}
                ended => return ended.err(),
            }
        }
    }

    fn deleted(&self, head: &Head<'_>) {
        let mut contents = self.lock();
        contents.removed.remove(&Digest::of(&head.uid));
        // A successor of the same name may be here already, from the answer to its creation.
        if contents.entries.get(&*head.name).map(|entry| entry.revision) <= head.revision() {
            contents.remove(&head.name, Source::Watch);
        }
    }

    fn file(&self, head: &Head<'_>, json: &[u8], source: Source) -> Result<(), ApiError> {
        let is_known = {
            let contents = self.lock();
            contents.entries.get(&*head.name).map(|entry| entry.revision) >= head.revision()
                || contents.removed.contains(&Digest::of(&head.uid))
        };
        if !is_known {
            let (name, entry) = self.entry(json)?;
            self.lock().put(name, entry, source);
        }
        Ok(())
    }

    /// Shares the item that is already held if it is the same, so a new list costs little memory.
    fn entry(&self, json: &[u8]) -> Result<(Box<str>, Entry<I::Item>), ApiError> {
        let head = Head::of(json)?;
        let revision = head.revision().unwrap_or_default();
        let held = {
            let contents = self.lock();
            let entry = contents.entries.get(&*head.name);
            entry.filter(|entry| entry.revision == revision).map(|entry| Arc::clone(&entry.item))
        };
        let item = match held {
            Some(item) => item,
            None => Arc::new(I::read(json).map_err(ApiError::unanswered)?),
        };
        Ok((head.name.into(), Entry { identity: Digest::of(&head.uid), revision, item }))
    }
}

/// Whether the answer to a write shows that the object is no more.
fn is_gone(json: &[u8]) -> bool {
    #[derive(serde::Deserialize)]
    struct Answer {
        kind: String,
        metadata: Lifetime,
    }
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Lifetime {
        deletion_timestamp: Option<String>,
        finalizers: Option<Vec<String>>,
    }
    serde_json::from_slice(json).is_ok_and(|Answer { kind, metadata }| {
        kind == "Status" || (metadata.deletion_timestamp.is_some() && metadata.finalizers.is_none())
    })
}

#[cfg(test)]
mod tests;
