//! A mirror of typed objects.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use bytes::Bytes;
use kube::Resource;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;

use super::{Change, Index, Mirror, Watcher};

/// A [`Mirror`] of whole objects of type `K`, without their `managedFields`.
pub struct Store<K: Resource + DeserializeOwned + Send + Sync + 'static>(Mirror<Typed<K>>);

struct Typed<K> {
    values_of: fn(&K) -> Vec<String>,
    by_value: Mutex<HashMap<String, ByKey<K>>>,
    /// Told outside the mirror's lock, so that whoever hears of them may read any store.
    untold: Mutex<Vec<Change<K>>>,
    has_untold: Notify,
}

type ByKey<K> = BTreeMap<Arc<str>, Arc<K>>;

impl<K: Resource + DeserializeOwned + Send + Sync + 'static> Store<K> {
    /// A store of what `watcher` watches.
    pub fn new(watcher: Watcher) -> Self {
        Self::indexed(watcher, |_| Vec::new())
    }

    /// A store in which [`by_index`](Self::by_index) finds an object under each of its `values_of`.
    pub fn indexed(watcher: Watcher, values_of: fn(&K) -> Vec<String>) -> Self {
        let (by_value, untold, has_untold) = Default::default();
        Self(Mirror::new(watcher, Typed { values_of, by_value, untold, has_untold }))
    }

    /// The resource that it holds.
    pub fn resource(&self) -> &str {
        &self.0.collection().resource
    }

    /// One object. The namespace is empty for a type that has none.
    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.0.get(&self.0.key(namespace, name))
    }

    /// All objects, in no order.
    pub fn all(&self) -> Vec<Arc<K>> {
        self.0.all()
    }

    /// The objects that are indexed under `value`, in the order of their keys.
    pub fn by_index(&self, value: &str) -> Vec<Arc<K>> {
        let by_value = self.0.index().by_value.lock();
        by_value.get(value).into_iter().flat_map(BTreeMap::values).cloned().collect()
    }

    /// Whether it has been listed, and has not lost touch since.
    pub fn is_current(&self) -> bool {
        self.0.current_since().is_some()
    }

    /// Whether the server lacks its [optional](Watcher::optional) type.
    pub fn is_absent(&self) -> bool {
        self.0.is_absent()
    }

    /// Awaits a request about one object and takes in its answer, as [`Mirror::request`] does.
    pub async fn request<E: From<serde_json::Error>>(
        &self,
        namespace: &str,
        name: &str,
        request: impl Future<Output = Result<Option<Bytes>, E>>,
    ) -> Result<(), E> {
        self.0.request(&self.0.key(namespace, name), request).await
    }

    /// Lists and watches for ever. `listed` is called after each list, and `changed` with each object
    /// before and after, once the store has the change.
    pub async fn follow(&self, listed: impl Fn(), changed: impl Fn(Option<&K>, Option<&K>)) {
        let index = self.0.index();
        let tell = async {
            loop {
                let untold = std::mem::take(&mut *index.untold.lock());
                untold
                    .into_iter()
                    .for_each(|change| changed(change.old.as_deref(), change.new.as_deref()));
                index.has_untold.notified().await;
            }
        };
        tokio::select! {
            () = self.0.follow(listed) => {}
            () = tell => {}
        }
    }
}

impl<K: Resource + DeserializeOwned + Send + Sync + 'static> Index for Typed<K> {
    type Item = K;

    fn read(json: &[u8]) -> serde_json::Result<K> {
        let mut object: K = serde_json::from_slice(json)?;
        object.meta_mut().managed_fields = None;
        Ok(object)
    }

    fn changed(&self, changes: Vec<Change<K>>) {
        let mut by_value = self.by_value.lock();
        for Change { key, old, new, .. } in &changes {
            for value in old.as_deref().map(self.values_of).unwrap_or_default() {
                if by_value
                    .get_mut(&value)
                    .is_some_and(|it| it.remove(key).is_some() && it.is_empty())
                {
                    by_value.remove(&value);
                }
            }
            let Some(new) = new else { continue };
            for value in (self.values_of)(new) {
                by_value.entry(value).or_default().insert(Arc::clone(key), Arc::clone(new));
            }
        }
        self.untold.lock().extend(changes);
        self.has_untold.notify_one();
    }
}
