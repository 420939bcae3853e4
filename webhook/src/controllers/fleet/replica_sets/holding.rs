//! The works that a set has on one cluster, and how they compare with what it should have.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use kubework_rules::template::{Digest, RENUMBERING};

use super::judge::Verdict;
use super::revision::Revision;
use super::works::Work;

pub(super) struct Holding<'a> {
    /// The name of the cluster's one work, which keeps the name that it has.
    pub name: &'a str,
    /// That work, or its parts.
    pub parts: Vec<&'a Arc<Work>>,
    /// Further works, as Open Cluster Management makes one for each Placement.
    pub others: Vec<&'a Arc<Work>>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Fit {
    /// It is as stated.
    Current,
    /// The revision has reached some of its parts, or not yet its Secrets.
    Unfinished,
    /// It is absent, of another revision or edited by hand.
    Outdated,
    /// It is being deleted, and is awaited.
    Deleting,
    /// Its first part alone is.
    PartlyDeleted(String),
}

impl<'a> Holding<'a> {
    pub fn of(works: &'a [Arc<Work>], own_name: &'a str) -> Self {
        let kept =
            works.iter().min_by_key(|it| (it.is_deleting, it.whole() != own_name, it.whole()));
        let name = kept.map_or(own_name, |it| it.whole());
        let (mut parts, others): (Vec<_>, _) = works.iter().partition(|it| it.whole() == name);
        parts.sort_by_key(|it| it.number);
        Self { name, parts, others }
    }

    pub fn first(&self) -> Option<&'a Work> {
        self.standing().next()
    }

    fn standing(&self) -> impl Iterator<Item = &'a Work> + Clone {
        self.parts.iter().filter(|it| !it.is_deleting).map(|it| &***it)
    }

    pub fn fit(&self, wanted: &BTreeMap<usize, Digest>, revision: &Revision) -> Fit {
        let Some(first) = self.first() else {
            return if self.parts.is_empty() { Fit::Outdated } else { Fit::Deleting };
        };
        if let Some(part) = self.parts.iter().find(|it| it.is_deleting && it.number == 0) {
            return Fit::PartlyDeleted(part.name.to_string());
        }
        // A work with no revision is Open Cluster Management's, or was made by `apply`.
        let is_current = |it: &Work| {
            wanted.get(&it.number) == Some(&it.spec)
                && it.options == revision.options_digest
                && it.revision().is_none_or(|own| own == revision.name)
        };
        let sent_with = |it: &'a Work| it.part.as_ref().map(|part| (&part.revision, &part.numbers));
        let are_in_step = self.standing().all(|it| sent_with(it) == sent_with(first))
            && sent_with(first).map_or(self.standing().count() == 1, |(_, numbers)| {
                BTreeSet::from_iter(self.standing().map(Work::stored_number)) == *numbers
            });
        let is_whole =
            are_in_step && self.standing().map(|it| it.number).eq(wanted.keys().copied());
        if is_whole && self.standing().all(is_current) {
            if first.awaits_secrets { Fit::Unfinished } else { Fit::Current }
        } else if !are_in_step
            && self.standing().any(|it| it.revision().is_some() && is_current(it))
        {
            Fit::Unfinished
        } else {
            Fit::Outdated
        }
    }

    /// The number in the name of each wanted part. The agent lets a deleted part go only when the others have taken
    /// its objects, so waiting for its name could be for ever.
    pub fn stored_numbers(&self, wanted: &BTreeMap<usize, Digest>) -> BTreeMap<usize, usize> {
        let stored = |number: usize| {
            let is_free =
                |candidate: &usize| self.parts.iter().all(|it| it.stored_number() != *candidate);
            let own = self.standing().find(|it| it.number == number).map(Work::stored_number);
            own.or_else(|| (number..).step_by(RENUMBERING).find(is_free)).unwrap_or(number)
        };
        wanted.keys().map(|number| (*number, stored(*number))).collect()
    }

    /// The worst verdict of its parts, when it was written, and since when it has had that verdict.
    pub fn judge(&self) -> (&'a Verdict, Timestamp, Timestamp) {
        let verdicts = self.standing().map(|it| &it.judgement.verdict);
        let worst = verdicts.min_by_key(|verdict| match verdict {
            Verdict::Failed(fault) => u8::from(!fault.is_lasting),
            Verdict::InProgress => 2,
            Verdict::Succeeded => 3,
        });
        let latest =
            |time: fn(&Work) -> Timestamp| self.standing().map(time).max().unwrap_or_default();
        (
            worst.unwrap_or(&Verdict::InProgress),
            latest(|it| it.written),
            latest(|it| it.judgement.since),
        )
    }

    /// Whether all parts are Applied and Available, and whether any is Progressing or Degraded.
    pub fn holds(&self) -> [bool; 4] {
        let holds = |at: usize| self.standing().map(move |it| it.judgement.holds[at]);
        [holds(0).all(|it| it), holds(1).all(|it| it), holds(2).any(|it| it), holds(3).any(|it| it)]
    }
}
