//! The objects of one type, kept current by a watch.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Debug;
use std::pin::pin;
use std::sync::Arc;

use futures::StreamExt;
use kube::core::DeserializeGuard;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Resource};
use kubework_manager::Check;
use parking_lot::RwLock;
use serde::de::DeserializeOwned;

/// A namespace, which may be empty, and a name.
type Id = (String, String);

pub(super) struct Cache<K> {
    contents: RwLock<Contents<K>>,
    /// Gives the key under which [`Self::group`] finds an object.
    group_of: fn(&K) -> String,
}

struct Contents<K> {
    objects: HashMap<Id, Arc<K>>,
    groups: HashMap<String, BTreeSet<Id>>,
}

impl<K: Resource + Clone + Debug + DeserializeOwned + Send + Sync + 'static> Cache<K> {
    pub(super) fn new() -> Self {
        Self::grouped_by(|_| String::new())
    }

    pub(super) fn grouped_by(group_of: fn(&K) -> String) -> Self {
        Self {
            contents: RwLock::new(Contents { objects: HashMap::new(), groups: HashMap::new() }),
            group_of,
        }
    }

    pub(super) fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.contents.read().objects.get(&(namespace.to_owned(), name.to_owned())).cloned()
    }

    pub(super) fn all(&self) -> Vec<Arc<K>> {
        self.contents.read().objects.values().cloned().collect()
    }

    pub(super) fn group(&self, key: &str) -> Vec<Arc<K>> {
        let contents = self.contents.read();
        contents
            .groups
            .get(key)
            .into_iter()
            .flatten()
            .filter_map(|id| contents.objects.get(id))
            .cloned()
            .collect()
    }

    /// Follows the API server for ever, telling `changed` of each object before and after.
    pub(super) async fn follow(
        &self,
        api: Api<DeserializeGuard<K>>,
        config: watcher::Config,
        listed: Check,
        changed: impl Fn(Option<&K>, Option<&K>),
    ) {
        let resource = api.resource_url().to_owned();
        let mut events = pin!(watcher(api, config).default_backoff());
        let mut unconfirmed = HashSet::new();
        let replace = |id: Id, new: Option<K>| {
            let new = new.map(Arc::new);
            let old = self.replace(id, new.clone());
            changed(old.as_deref(), new.as_deref());
        };
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => {
                    unconfirmed = self.contents.read().objects.keys().cloned().collect()
                }
                Ok(Event::InitApply(object) | Event::Apply(object)) => {
                    let id = id_of(&object);
                    unconfirmed.remove(&id);
                    match object.0 {
                        Ok(mut object) => {
                            object.meta_mut().managed_fields = None;
                            replace(id, Some(object));
                        }
                        // Its last readable form stays: absence would be taken for deletion.
                        Err(error) => {
                            tracing::warn!(resource, name = id.1, %error, "cannot read an object")
                        }
                    }
                }
                Ok(Event::Delete(object)) => replace(id_of(&object), None),
                Ok(Event::InitDone) => {
                    unconfirmed.drain().for_each(|id| replace(id, None));
                    listed.pass();
                }
                Err(error) => tracing::warn!(resource, %error, "cannot watch; trying again"),
            }
        }
    }

    fn replace(&self, id: Id, new: Option<Arc<K>>) -> Option<Arc<K>> {
        let Contents { objects, groups } = &mut *self.contents.write();
        let old = objects.remove(&id);
        if let Some(key) = old.as_deref().map(self.group_of)
            && let Some(members) = groups.get_mut(&key)
            && members.remove(&id)
            && members.is_empty()
        {
            groups.remove(&key);
        }
        if let Some(new) = new {
            groups.entry((self.group_of)(&new)).or_default().insert(id.clone());
            objects.insert(id, new);
        }
        old
    }
}

fn id_of(object: &impl Resource) -> Id {
    let metadata = object.meta();
    (metadata.namespace.clone().unwrap_or_default(), metadata.name.clone().unwrap_or_default())
}
