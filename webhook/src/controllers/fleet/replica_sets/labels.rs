//! The labels and notes of a set's work, which follow the set at once.

use std::collections::BTreeMap;

use kube::ResourceExt;
use kubework_api::fleet::names::{
    COPIED_LABELS, DECISION_GROUP, REVISION_LABEL, WORK_PLACEMENT_LABEL, set_label,
};
use kubework_api::names::REPLICA_SET_LABEL;
use kubework_api::parts;

use super::works::Work;
use super::{Key, Set};

/// Entries of a map to set, or with `None` to remove.
pub(super) type Edits = BTreeMap<String, Option<String>>;

/// What all works of one decision group have.
#[derive(Debug)]
pub(super) struct Marks {
    labels: BTreeMap<String, String>,
    copied: String,
    group: String,
}

impl Marks {
    pub fn new(set: &Set, placement: &str, group: &str) -> Self {
        let (Key { namespace, name }, mut labels) = (Key::of(set), set.labels().clone());
        labels.retain(|key, _| {
            ![REPLICA_SET_LABEL, WORK_PLACEMENT_LABEL, REVISION_LABEL, parts::LABEL]
                .contains(&&**key)
        });
        let copied = Vec::from_iter(labels.keys().cloned()).join(",");
        labels.insert(REPLICA_SET_LABEL.to_owned(), set_label(&namespace, &name));
        labels.insert(WORK_PLACEMENT_LABEL.to_owned(), placement.to_owned());
        Self { labels, copied, group: group.to_owned() }
    }

    pub fn are_on(&self, work: &Work) -> bool {
        (&*work.copied_labels, &*work.group) == (&*self.copied, &*self.group)
            && self.labels.iter().all(|(key, value)| work.label(key) == Some(value))
    }

    /// The labels and the annotations. A label that the set no longer has goes, and those of others stay.
    pub fn edits(&self, work: Option<&Work>, revision: Option<&str>) -> [Edits; 2] {
        let earlier =
            work.iter().flat_map(|it| it.copied_labels.split(',')).filter(|key| !key.is_empty());
        let mut labels = Edits::from_iter(earlier.map(|key| (key.to_owned(), None)));
        labels.extend(self.labels.iter().map(|(key, value)| (key.clone(), Some(value.clone()))));
        labels.extend(revision.map(|it| (REVISION_LABEL.to_owned(), Some(it.to_owned()))));
        let note = |(key, value): (&str, &String)| {
            (key.to_owned(), Some(value.clone()).filter(|it| !it.is_empty()))
        };
        [labels, [(COPIED_LABELS, &self.copied), (DECISION_GROUP, &self.group)].map(note).into()]
    }
}
