//! Which works list which objects.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::stored::StoredWork;
use super::works::remove_from;
use crate::model::digest::Digest;
use crate::model::listing::{Listing, ObjectName};

#[derive(Default)]
pub struct Listings {
    /// Each object's are in the order of their digests, and then of their works. So a work finds its own,
    /// and those that differ, without passing a thousand that are identical.
    by_object: BTreeMap<Arc<ObjectName>, Vec<Listing>>,
    by_namespace: HashMap<Box<str>, BTreeSet<Arc<ObjectName>>>,
}

impl Listings {
    /// The manifests that name `object`. With an empty namespace, theirs does not matter.
    pub fn of<'a>(&'a self, object: &'a ObjectName) -> impl Iterator<Item = &'a Listing> {
        self.by_digest(object).flatten()
    }

    /// Those of one work.
    pub fn by<'a>(
        &'a self,
        object: &'a ObjectName,
        work: &'a str,
    ) -> impl Iterator<Item = &'a Listing> {
        self.by_digest(object).flat_map(move |alike| {
            let from = &alike[alike.partition_point(|it| *it.work < *work)..];
            from.iter().take_while(move |it| *it.work == *work)
        })
    }

    /// Those that have none of these digests.
    pub fn unlike<'a>(
        &'a self,
        object: &'a ObjectName,
        digests: &'a [Digest],
    ) -> impl Iterator<Item = &'a Listing> {
        let differs =
            |alike: &&[Listing]| alike.first().is_some_and(|it| !digests.contains(&it.digest));
        self.by_digest(object).filter(differs).flatten()
    }

    fn by_digest<'a>(&'a self, object: &'a ObjectName) -> impl Iterator<Item = &'a [Listing]> {
        let same = self.by_object.range::<ObjectName, _>(object..).take_while(|(other, _)| {
            (&other.group, &other.kind, &other.name) == (&object.group, &object.kind, &object.name)
                && (object.namespace.is_empty() || other.namespace == object.namespace)
        });
        same.flat_map(|(_, listings)| {
            let mut rest = listings.as_slice();
            std::iter::from_fn(move || {
                let digest = rest.first()?.digest;
                rest.split_off(..rest.partition_point(|it| it.digest == digest))
            })
        })
    }

    pub fn in_namespace(&self, namespace: &str) -> Vec<Listing> {
        let objects = self.by_namespace.get(namespace).into_iter().flatten();
        objects.filter_map(|object| self.by_object.get(object)).flatten().cloned().collect()
    }

    pub fn of_kind(&self, group: &str, kind: &str) -> Vec<Listing> {
        let from = self.by_object.range::<ObjectName, _>(&ObjectName::new(group, kind, "", "")..);
        let of_kind =
            from.take_while(|(object, _)| (&*object.group, &*object.kind) == (group, kind));
        of_kind.flat_map(|(_, listings)| listings).cloned().collect()
    }

    pub(super) fn add(&mut self, work: &StoredWork) {
        for (ordinal, (object, digest)) in work.objects.iter().enumerate() {
            self.by_namespace
                .entry(object.namespace.clone())
                .or_default()
                .insert(Arc::clone(object));
            let listings =
                self.by_object.entry(Arc::clone(object)).or_insert_with(|| Vec::with_capacity(1));
            let at = listings.partition_point(|it| (it.digest, &it.work) <= (*digest, &work.name));
            listings.insert(at, Listing { work: Arc::clone(&work.name), ordinal, digest: *digest });
        }
    }

    pub(super) fn remove(&mut self, work: &StoredWork) {
        for (object, digest) in work.objects.iter() {
            let Some(listings) = self.by_object.get_mut(object) else { continue };
            if let Ok(at) =
                listings.binary_search_by(|it| (it.digest, &it.work).cmp(&(*digest, &work.name)))
            {
                listings.remove(at);
            }
            if listings.is_empty() {
                self.by_object.remove(object);
                remove_from(&mut self.by_namespace, &object.namespace, object);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn work(name: &str, labels: &[&str]) -> StoredWork {
        let namespace = |it| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"a": it}}});
        let manifests = Vec::from_iter(labels.iter().map(namespace));
        let work =
            json!({"metadata": {"name": name}, "spec": {"workload": {"manifests": manifests}}});
        StoredWork::read(work.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn a_work_finds_its_own_manifests_and_those_that_differ() {
        let works =
            [work("c", &["x"]), work("a", &["x", "y", "x"]), work("b", &["y"]), work("d", &["x"])];
        let (mut listings, (object, x)) = (Listings::default(), works[0].objects[0].clone());
        works.iter().for_each(|work| listings.add(work));
        let names = |found: &mut dyn Iterator<Item = &Listing>| {
            String::from_iter(found.map(|it| &*it.work))
        };
        assert_eq!(names(&mut listings.by(&object, "a")), "aaa");
        assert_eq!(names(&mut listings.unlike(&object, &[x])), "ab");
        listings.remove(&works[1]);
        assert_eq!(names(&mut listings.by(&object, "a")), "");
        assert_eq!(names(&mut listings.unlike(&object, &[x])), "b");
        [0, 2, 3].into_iter().for_each(|at| listings.remove(&works[at]));
        assert!(listings.by_object.is_empty() && listings.by_namespace.is_empty());
    }
}
