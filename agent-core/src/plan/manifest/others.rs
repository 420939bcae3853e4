//! The fields that others have added to an object or control in it, and that stay.

use std::collections::BTreeMap;

use kubework_api::options::Drift;

use super::Case;
use crate::fields::{self, Difference};
use crate::model::digest::Digest;
use crate::model::history::Stamp;
use crate::model::inventory::{Note, Probed};
use crate::model::words::some_of;
use crate::plan::Action;
use crate::plan::content::{self, Change, Comparison, NAMED_FIELDS};

impl Case<'_> {
    /// Names them in the outcome, and gives those that are not known to be a controller's.
    pub(super) fn look_at_others(
        &mut self,
        comparison: &Comparison<'_>,
        stamp: Stamp,
        change: &Change,
        note: &mut Note,
    ) -> Vec<Difference> {
        let conceded = comparison.conceded.iter().flat_map(|it| it.values.iter().chain(&it.lists));
        let mut controllers = Vec::from_iter(conceded.cloned());
        let mut added = fields::additions(&comparison.all_stated(), comparison.live);
        added.retain(|found| {
            let is_seen_to =
                change.differences.iter().chain(&controllers).any(|it| it.place == found.place);
            let is_tolerated = note.tolerated.contains(&content::token(comparison.desired, found));
            !is_seen_to
                && !is_tolerated
                && !change.ignored.iter().any(|it| it.contains(&found.place))
        });
        controllers
            .extend(added.extract_if(.., |found| note.put_back.contains(&found.place.token())));
        if note.found && !added.is_empty() && change.differences.is_empty() {
            self.probe(comparison, stamp, &added, note);
        }
        if note.found {
            added.retain(|found| {
                note.probed.iter().any(|it| it.real.contains(&found.place.token()))
            });
        }
        let unstated = &mut self.decision.outcome.unstated;
        unstated.extend(by_manager(&added, "added by"));
        unstated.extend(by_manager(&controllers, "left to"));
        added
    }

    /// Whoever created an object owns its defaults too. A dry run tells those from what it stated.
    fn probe(
        &mut self,
        comparison: &Comparison<'_>,
        stamp: Stamp,
        added: &[Difference],
        note: &mut Note,
    ) {
        let asked =
            Vec::from_iter(added.iter().map(|found| (found.place.token(), &found.managers)));
        let (of, stated) = (Digest::of(&(stamp, asked)), comparison.all_stated());
        if note.probed.as_ref().is_some_and(|probed| probed.of == of) {
            return;
        }
        // An upgrade of the agent is no reason to ask about every adopted object.
        let is_wanted =
            !self.decision.is_backfill || self.context.work.options.drift == Drift::Report;
        match &self.target.history.probe {
            Some((question, answer)) if *question == of => {
                let defaults =
                    answer.as_ref().map(|it| fields::additions(&stated, it)).unwrap_or_default();
                let real =
                    added.iter().filter(|found| defaults.iter().all(|it| it.place != found.place));
                note.probed =
                    Some(Probed { of, real: real.map(|found| found.place.token()).collect() });
                self.decision.is_backfill = false;
            }
            _ if is_wanted && self.hold.is_none() => {
                let body = fields::without_additions(&stated, comparison.whole);
                self.take(Action::Probe(body), of, None);
            }
            _ => {}
        }
    }
}

/// Such as `.spec.a, .spec.b added by k9s`.
fn by_manager(differences: &[Difference], relation: &str) -> Vec<String> {
    let mut fields = BTreeMap::<_, Vec<_>>::new();
    for found in differences {
        let managers = content::other_managers(std::slice::from_ref(found)).join(" and ");
        fields.entry(managers).or_default().push(&found.field);
    }
    let line = |(managers, fields): (String, Vec<_>)| {
        let who = if managers.is_empty() { "a controller" } else { &managers };
        format!("{} {relation} {who}", some_of(&fields, NAMED_FIELDS, ", "))
    };
    fields.into_iter().map(line).collect()
}
