//! The latest edits to a cluster's works, by which a plan that is under way learns that it is stale.

use std::collections::VecDeque;
use std::sync::Arc;

use kubework_api::ResourceIdentifier;
use kubework_rules::retention::is_holder;

use super::ObjectStep;
use crate::model::digest::Digest;
use crate::model::listing::ObjectName;
use crate::model::observation::Observation;
use crate::model::work::spec_digest;

/// A plan that is older than this many edits is taken to be stale, and is made again.
const REMEMBERED: usize = 128;

#[derive(Clone, Default)]
pub struct Edits {
    count: u64,
    /// For each edit, newest first: the objects that its work listed before or lists after it.
    latest: VecDeque<Vec<Arc<ObjectName>>>,
}

impl Edits {
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn add(&mut self, objects: Vec<Arc<ObjectName>>) {
        self.count += 1;
        self.latest.truncate(REMEMBERED - 1);
        self.latest.push_front(objects);
    }

    /// Whether a step must not be taken any more. Each rests on its own work's spec, whose digest
    /// is now `own`, and one that removes an object on the other works' too.
    pub fn outdate(&self, step: &ObjectStep, seen: &Observation, own: Option<Digest>) -> bool {
        self.count != seen.edits
            && (own != seen.work.as_ref().map(|work| spec_digest(&work.resource))
                || (step.departure.is_some() && self.concern(&step.address.id, seen.edits)))
    }

    /// Whether any edit after the first `count` may bear on the object, or on what it holds.
    fn concern(&self, object: &ResourceIdentifier, count: u64) -> bool {
        let since = usize::try_from(self.count - count).unwrap_or(usize::MAX);
        // Manifests have kinds and identifiers have resources, so the comparison is a generous one.
        let group = object.name.split_once('.').map(|(_, group)| group);
        let is_related = |other: &Arc<ObjectName>| {
            (*other.name == object.name && *other.group == object.group)
                || (is_holder(object)
                    && (*other.namespace == object.name || Some(&*other.group) == group))
        };
        since > self.latest.len() || self.latest.iter().take(since).flatten().any(is_related)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_concerns_its_objects_and_their_holders() {
        let mut edits = Edits::default();
        edits.add(vec![ObjectName::new("example.com", "Widget", "shop", "a").into()]);
        let crds = ("apiextensions.k8s.io", "customresourcedefinitions");
        for ((group, resource), name, is_concerned) in [
            (("example.com", "widgets"), "a", true),
            (("example.com", "widgets"), "b", false),
            (("", "namespaces"), "shop", true),
            (("", "namespaces"), "other", false),
            (crds, "widgets.example.com", true),
            (crds, "widgets.example.org", false),
        ] {
            let object = ResourceIdentifier::new(group, resource, "", name);
            assert_eq!([0, 1].map(|count| edits.concern(&object, count)), [is_concerned, false]);
        }
    }

    #[test]
    fn edits_that_have_been_forgotten_concern_everything() {
        let mut edits = Edits::default();
        (0..=REMEMBERED).for_each(|_| edits.add(Vec::new()));
        let object = ResourceIdentifier::default();
        assert_eq!([0, 1].map(|count| edits.concern(&object, count)), [true, false]);
    }
}
