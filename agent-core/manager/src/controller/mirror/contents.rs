//! What a mirror holds, and which of the lists, events and answers that cross each other is news.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use jiff::Timestamp;

use super::{Change, Origin};
use crate::controller::RawObject;

/// A hash of the UID, which tells an object from a successor of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Identity(u64);

impl Identity {
    pub(super) fn of(object: &RawObject<'_>) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::default().hash_one(&object.uid))
    }
}

pub(super) struct Entry<T> {
    pub(super) identity: Identity,
    pub(super) revision: u64,
    /// Of its JSON.
    pub(super) size: usize,
    pub(super) item: Arc<T>,
}

pub(super) struct Contents<T> {
    pub(super) entries: HashMap<Arc<str>, Entry<T>>,
    /// Objects that an answer showed to be gone and whose deletion the watch has yet to report.
    /// Without this, a late event would bring them back for a moment.
    removed: HashSet<Identity>,
    /// Objects with a request under way, and the revision that came meanwhile. The event for a
    /// write often overtakes its answer, and must not wake the reconcile that made it.
    asked: HashMap<Box<str>, Option<u64>>,
    pub(super) current_since: Option<Timestamp>,
    /// The revision up to which the list and the watch have told everything.
    pub(super) followed: u64,
    /// What the index has yet to be told.
    pub(super) changes: Vec<Change<T>>,
}

impl<T> Default for Contents<T> {
    fn default() -> Self {
        Self {
            entries: HashMap::new(),
            removed: HashSet::new(),
            asked: HashMap::new(),
            current_since: None,
            followed: 0,
            changes: Vec::new(),
        }
    }
}

impl<T> Contents<T> {
    /// Whether an event or answer can be passed over unread.
    pub(super) fn knows(&self, key: &str, identity: Identity, revision: Option<u64>) -> bool {
        self.revision(key) >= revision || self.removed.contains(&identity)
    }

    pub(super) fn put(&mut self, key: Arc<str>, entry: Entry<T>, origin: Origin) {
        let old = self.entries.get(&key);
        let is_news = old.is_none_or(|old| match origin {
            Origin::List => (old.identity, old.revision) != (entry.identity, entry.revision),
            Origin::Watch | Origin::Own => old.revision < entry.revision,
        });
        // An answer that the watch has overtaken could bring back an object that has since gone.
        if is_news && (origin != Origin::Own || entry.revision > self.followed) {
            let meanwhile = self.asked.get_mut(&*key).map(|latest| *latest = Some(entry.revision));
            let origin = if meanwhile.is_some() { Origin::Own } else { origin };
            let new = Some(Arc::clone(&entry.item));
            let old = self.entries.insert(Arc::clone(&key), entry).map(|old| old.item);
            self.changes.push(Change { key, old, new, origin });
        }
    }

    /// Takes in a list, in which `None` stands for an object that cannot be read.
    pub(super) fn replace(
        &mut self,
        listed: HashMap<Arc<str>, Option<Entry<T>>>,
        revision: u64,
        asked_at: Timestamp,
    ) {
        let missing =
            Vec::from_iter(self.entries.keys().filter(|key| !listed.contains_key(*key)).cloned());
        for (key, entry) in listed {
            match (entry, self.entries.get_mut(&key)) {
                (Some(entry), _) => self.put(key, entry, Origin::List),
                // Or, after a restore, its next readable form would pass for an old one.
                (None, Some(held)) => held.revision = held.revision.min(revision),
                (None, None) => {}
            }
        }
        missing.iter().for_each(|key| self.remove(key, Origin::List));
        self.removed.clear();
        (self.current_since, self.followed) = (Some(asked_at), revision);
    }

    /// Takes in the watch's word that an object has gone.
    pub(super) fn deleted(&mut self, key: &str, identity: Identity, revision: Option<u64>) {
        self.removed.remove(&identity);
        // A successor of the same name may be here already, from the answer to its creation.
        if self.revision(key) <= revision {
            self.remove(key, Origin::Watch);
        }
        self.followed = revision.unwrap_or_default();
    }

    /// Begins a request, and says which object it is about.
    pub(super) fn ask(&mut self, key: &str) -> Option<Identity> {
        self.asked.insert(key.into(), None);
        self.identity(key)
    }

    /// Ends a request. Anything newer than its answer was someone else's doing after all.
    pub(super) fn answered(&mut self, key: &str, revision: Option<u64>) {
        let was_overtaken = self.asked.remove(key).flatten() > revision;
        if let Some((key, entry)) = self.entries.get_key_value(key).filter(|_| was_overtaken) {
            let (key, item) = (Arc::clone(key), Some(Arc::clone(&entry.item)));
            self.changes.push(Change { key, old: item.clone(), new: item, origin: Origin::Watch });
        }
    }

    /// Takes in an answer that an object has gone. The watch may have said so already, and reported
    /// a successor too.
    pub(super) fn found_absent(&mut self, key: &str, asked_about: Option<Identity>) {
        if let Some(identity) = asked_about.filter(|_| self.identity(key) == asked_about) {
            self.remove(key, Origin::Own);
            self.removed.insert(identity);
        }
    }

    fn identity(&self, key: &str) -> Option<Identity> {
        self.entries.get(key).map(|entry| entry.identity)
    }

    fn revision(&self, key: &str) -> Option<u64> {
        self.entries.get(key).map(|entry| entry.revision)
    }

    fn remove(&mut self, key: &str, origin: Origin) {
        if let Some((key, old)) = self.entries.remove_entry(key) {
            self.changes.push(Change { key, old: Some(old.item), new: None, origin });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Items are their own revisions.
    fn put(contents: &mut Contents<u64>, revision: u64, origin: Origin) -> Option<u64> {
        let entry = Entry { identity: Identity(1), revision, size: 0, item: Arc::new(revision) };
        contents.put("a".into(), entry, origin);
        contents.entries.get("a").map(|entry| *entry.item)
    }

    fn origins(contents: &Contents<u64>) -> Vec<Origin> {
        contents.changes.iter().map(|change| change.origin).collect()
    }

    #[test]
    fn only_a_list_can_go_back_in_time() {
        let mut contents = Contents::default();
        put(&mut contents, 9, Origin::Own);
        assert_eq!(put(&mut contents, 8, Origin::Watch), Some(9));
        assert_eq!(put(&mut contents, 8, Origin::Own), Some(9));
        assert_eq!(put(&mut contents, 3, Origin::List), Some(3));
        assert_eq!(origins(&contents), [Origin::Own, Origin::List]);
    }

    #[test]
    fn a_late_answer_does_not_bring_back_what_the_watch_has_seen_go() {
        let mut contents = Contents::default();
        put(&mut contents, 5, Origin::Watch);
        contents.deleted("a", Identity(1), Some(6));
        assert_eq!(put(&mut contents, 5, Origin::Own), None);
        assert_eq!(put(&mut contents, 7, Origin::Own), Some(7));
    }

    #[test]
    fn an_event_during_a_request_is_news_unless_it_is_the_answer() {
        for (answer, is_news) in [(Some(5), false), (Some(4), true), (None, true)] {
            let mut contents = Contents::default();
            contents.ask("a");
            assert_eq!(put(&mut contents, 5, Origin::Watch), Some(5));
            contents.answered("a", answer);
            assert_eq!(origins(&contents).contains(&Origin::Watch), is_news, "{answer:?}");
        }
    }

    #[test]
    fn an_unreadable_object_keeps_its_last_form_and_an_unlisted_one_goes() {
        let mut contents = Contents::default();
        put(&mut contents, 9, Origin::Watch);
        contents.replace([("a".into(), None)].into(), 4, Timestamp::UNIX_EPOCH);
        assert_eq!(put(&mut contents, 3, Origin::Watch), Some(9));
        assert_eq!(put(&mut contents, 5, Origin::Watch), Some(5));
        contents.replace(HashMap::new(), 6, Timestamp::UNIX_EPOCH);
        assert!(contents.entries.is_empty());
    }
}
