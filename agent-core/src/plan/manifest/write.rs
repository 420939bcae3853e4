//! Whether an existing object has to be written, and the write.

use std::time::Duration;

use kubework_api::options::Drift;
use kubework_rules::retention::is_holder;
use serde_json::Value;

use super::Case;
use crate::fields::Difference;
use crate::model::address::is_secret;
use crate::model::desired::{Desired, Strategy};
use crate::model::digest::Digest;
use crate::model::fault::Fault;
use crate::model::history::Stamp;
use crate::model::inventory::Note;
use crate::model::object::Object;
use crate::model::observation::Access;
use crate::plan::content::{self, Change, Comparison};
use crate::plan::{Action, Again, OwnerChange, Repair, Stated, Verdict, Version};

/// An addition that is back this soon after a repair was put back by a controller.
const PUT_BACK_WITHIN: Duration = Duration::from_secs(60);
/// The most places of one object that are left to controllers for that.
const MOST_PUT_BACK: usize = 32;

impl Case<'_> {
    /// Writes the manifest, unless the object is as stated or must be left as it is.
    pub(super) fn enforce(
        &mut self,
        desired: &Desired,
        stamp: Stamp,
        live: &Object,
        note: &mut Note,
        owns: bool,
    ) -> Result<(), Fault> {
        let (work, target) = (self.context.work, self.target);
        if matches!(desired.strategy, Strategy::CreateOnly) {
            note.stated.get_or_insert(stamp.stated);
            note.setting = stamp.setting;
            return self.heed(&[], note);
        }
        let is_restated = (note.stated, note.setting) != (Some(stamp.stated), stamp.setting);
        if note.stated != Some(stamp.stated) {
            note.autoscaled = target.has_autoscaler;
        }
        if let Some(fault) = content::overruled(target, desired, Some(live)) {
            return Err(fault);
        }
        let known = note.clone();
        let comparison = Comparison::new(work, (target, desired), live, &known, is_restated);
        let Some(mut change) = comparison.change()? else { return Ok(()) };
        if self.learn_what_is_put_back(&change.differences, note) {
            return self.enforce(desired, stamp, live, note, owns);
        }
        if is_restated {
            // Only the server can tell what it makes of a changed manifest.
            return self.write(&comparison, stamp, change, owns, None);
        }
        if comparison.conceded.is_some() {
            note.fields = Some(comparison.shape());
        }
        let is_tolerated =
            |found: &mut Difference| note.tolerated.contains(&content::token(desired, found));
        let tolerated = Vec::from_iter(change.differences.extract_if(.., is_tolerated));
        let added = self.look_at_others(&comparison, stamp, &change, note);
        let only_reports = work.options.drift == Drift::Report;
        if only_reports {
            let all = Vec::from_iter(change.differences.iter().chain(&added).cloned());
            self.decision.outcome.drift = (!all.is_empty()).then(|| content::describe(&all, live));
        }
        if !change.differences.is_empty() && !only_reports {
            let drift = content::describe(&change.differences, live);
            self.write(&comparison, stamp, change, owns, Some(drift))
        } else if change.differences.is_empty() && self.should_ask_again(&tolerated, note) {
            self.write(&comparison, stamp, change, owns, None)
        } else {
            self.heed(&tolerated, note)
        }
    }

    /// Notes the additions that the last repair removed and that are back, and tells whether there were any.
    fn learn_what_is_put_back(&self, differences: &[Difference], note: &mut Note) -> bool {
        let now = self.context.seen.now;
        let undone = self.target.history.undone.iter();
        let undone =
            undone.filter(|(_, at)| now < crate::model::backoff::later(*at, PUT_BACK_WITHIN));
        let undone = Vec::from_iter(undone.flat_map(|(tokens, _)| tokens));
        let count = note.put_back.len();
        // What is back in the server's own answer is no controller's.
        let desired = self.target.desired.as_ref().ok();
        let is_new = |found: &&Difference| {
            desired.is_some_and(|it| !note.tolerated.contains(&content::token(it, found)))
        };
        let back =
            Vec::from_iter(differences.iter().filter(|found| found.is_addition).filter(is_new));
        for token in back.into_iter().map(|found| found.place.token()) {
            if undone.contains(&&token)
                && !note.put_back.contains(&token)
                && note.put_back.len() < MOST_PUT_BACK
            {
                note.put_back.push(token);
            }
        }
        note.put_back.len() > count
    }

    fn write(
        &mut self,
        comparison: &Comparison<'_>,
        stamp: Stamp,
        change: Change,
        owns: bool,
        drift: Option<String>,
    ) -> Result<(), Fault> {
        match (self.hold, comparison.for_writing()) {
            (Some(hold), _) => self.conclude(hold.verdict()),
            (None, None) => self.apply(comparison, stamp, change, owns, drift),
            (None, Some(whole)) if owns && self.may_join(whole.live) && comparison.is_met() => {
                let joining = Some(Stated { stamp, fields: whole.shape(), schema: self.schema() });
                let (live, owner) = (whole.live.clone(), self.context.owner.clone());
                let attempt = Digest::of(&(stamp, live.uid()));
                self.take(
                    Action::Share(OwnerChange { live, owner, joining }.into()),
                    attempt,
                    None,
                );
            }
            (None, Some(whole)) => {
                if let Some(change) = whole.change()? {
                    self.apply(&whole, stamp, change, owns, drift);
                }
            }
        }
        Ok(())
    }

    /// Whether the work's owner reference may go in one write with other works'. The owner that has
    /// the same manifest sees to the fields of earlier ones.
    fn may_join(&self, live: &Object) -> bool {
        self.target.has_identical_owner
            && !live.is_owned_by(&self.context.owner)
            && self.vetter().is_none()
    }

    fn apply(
        &mut self,
        comparison: &Comparison<'_>,
        stamp: Stamp,
        mut change: Change,
        owns: bool,
        drift: Option<String>,
    ) {
        let Comparison { desired, live, .. } = *comparison;
        let replaces = self.may_replace(desired, live);
        let spared_until = self.context.spared_until.filter(|_| replaces);
        let fingerprints = Vec::from_iter(change.differences.iter().map(|found| found.fingerprint));
        let attempt = Digest::of(&(stamp, live.uid(), fingerprints, spared_until, self.schema()));
        if let Some(request) = change.preparation.take_if(|_| !self.context.is_dry_run) {
            let repair = drift.map_or(Repair::Marks, Repair::Drift);
            return self.take(Action::Prepare(request), attempt, Some(repair));
        }
        let fallbacks = comparison.fallbacks(&change);
        let mut application =
            self.application((stamp, comparison.shape()), owns, change.request, fallbacks);
        application.takeover = change.takeover.or(change.preparation.map(|it| it.body));
        application.existing = Some(Version::of(live));
        let additions = change.differences.iter().filter(|found| found.is_addition);
        application.undoes = additions.map(|found| found.place.token()).collect();
        if replaces && spared_until.is_none() {
            application.replacement = Some(desired.statement.body.clone());
        }
        self.take(Action::Apply(application), attempt, drift.map(Repair::Drift));
        if let (Some(until), Verdict::Failed(fault)) =
            (spared_until, &mut self.decision.outcome.verdict)
        {
            let why = "the work's generation went back, so until its next edit or the end of the grace \
                       period the object is not replaced";
            fault.message = format!("{why}: {}", fault.message);
            self.decision.again.include(Again::at(until));
        }
    }

    /// Whether a change to an immutable field may delete the object. Open Cluster Management's agent
    /// does so unasked for a few kinds, whose deletion takes nothing else along.
    fn may_replace(&self, desired: &Desired, live: &Object) -> bool {
        let id = &self.target.address.id;
        let secret_type = |secret: &Value| secret["type"].as_str().unwrap_or("Opaque").to_owned();
        let is_retyped = is_secret(id) && secret_type(&desired.statement.body) != secret_type(live);
        let is_storage = id.group == "storage.k8s.io"
            && matches!(&*id.resource, "storageclasses" | "csidrivers");
        let is_usual =
            matches!(desired.strategy, Strategy::Update) && (is_secret(id) || is_storage);
        self.target.access == Access::Granted
            && !is_holder(id)
            && (self.listed.options.recreate || is_retyped || is_usual)
    }
}
