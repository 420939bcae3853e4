//! A manifest whose object exists.

use kubework_api::Condition;
use kubework_api::conditions::COMPLETE;
use kubework_api::options::{Adopt, Drift};
use kubework_rules::health;
use kubework_rules::retention::is_holder;
use serde_json::Value;

use super::{Case, Hold, came_first};
use crate::address::is_secret;
use crate::deferral;
use crate::digest::Digest;
use crate::inventory::{Due, Note};
use crate::memory::Stamp;
use crate::object::Object;
use crate::observation::{Access, Fault, Strategy, Wish};
use crate::plan::content::{self, Change};
use crate::plan::{Action, Again, Repair, Verdict, Version, readiness};

impl Case<'_> {
    pub(super) fn present(&mut self, live: &Object) -> Note {
        self.decision.outcome.health = readiness::health(self.context.work, self.target);
        let stamped =
            self.wish().map(|wish| (wish, content::stamp(self.context.work, self.target, wish)));
        let mut note = self.note_on(live, stamped.as_ref().ok().copied());
        let owns = self.owns(note.found);
        let mut may_own = false;
        match stamped {
            Err(fault) => self.fail(fault),
            Ok((wish, _)) if matches!(wish.strategy, Strategy::ReadOnly) => {}
            Ok(_) if note.found && self.adopt() == Adopt::Never => {
                self.fail(
                    "the object was there before the work, and kubework.dev/adopt is never"
                        .to_owned()
                        .into(),
                );
            }
            Ok((wish, _)) if live.is_terminating() => {
                let has_run = readiness::cleans_itself_up(self.listed, &wish.statement.body)
                    && health::is_finished(live);
                if has_run || self.decision.outcome.complete {
                    self.decision.outcome.health = readiness::health_after_clean_up(note.failed);
                } else {
                    let why = live.why_still_there();
                    self.conclude(Verdict::Pending(format!(
                        "it is being deleted ({why}), and will be created again"
                    )));
                }
            }
            Ok((wish, stamp)) => {
                if let Err(fault) = self.converge(wish, stamp, live, &mut note, owns) {
                    self.fail(fault);
                }
                // An object that the work could never write must not be deleted with it.
                may_own = note.stated.is_some() && matches!(self.hold, None | Some(Hold::Complete));
            }
        }
        self.keep_owners(live, owns, may_own);
        let may_inherit =
            owns && !live.owners().is_empty() && self.target.access == Access::Granted;
        let has_failed = matches!(self.decision.outcome.verdict, Verdict::Failed(_));
        let stays_claimed = note.claimed && (!has_failed || live.is_owned_by(&self.context.owner));
        note.claimed =
            note.stated.is_none() && (self.decision.step.is_some() || may_inherit || stays_claimed);
        let id = &self.target.address.id;
        let only_reads = self.context.work.policy(id, None).only_reads;
        let remarks = &mut self.decision.outcome.remarks;
        remarks.was_found = note.found && !only_reads;
        remarks.is_unowned = owns && self.due.is_none() && !live.is_owned_by(&self.context.owner);
        remarks.is_shared = live.owners().iter().any(|other| *other != self.context.owner);
        remarks.has_controller = live.has_controller();
        note
    }

    /// Gives the object this work as an owner, or takes that away. A work that lists a Namespace or
    /// CRD also ends its deferred deletion.
    fn keep_owners(&mut self, live: &Object, owns: bool, may_own: bool) {
        let is_owned = live.is_owned_by(&self.context.owner);
        let is_marked = is_holder(&self.target.address.id) && deferral::is_marked(live);
        let policy = self.context.work.policy(&self.target.address.id, Some(self.listed.options));
        let ends_deferral = match self.recorded.and_then(|entry| entry.due.as_ref()) {
            Some(Due::Deferred(_)) => policy.orphans || !policy.only_reads,
            due => due.is_some(),
        };
        let must_let_go = !owns && (is_owned || (is_marked && ends_deferral));
        // On record first: the manifest may be dropped before the work is allowed to write.
        let deferred = self.recorded.filter(|entry| is_marked && entry.is_deferred());
        self.due = must_let_go.then_some(Due::Release).or_else(|| deferred?.due.clone());
        let is_frozen = matches!(self.hold, Some(Hold::Frozen(_)));
        let is_due = (must_let_go && !is_frozen) || (may_own && (is_marked || (owns && !is_owned)));
        // A write of the content sets the owners too; whatever it misses, the next plan finds.
        if is_due && self.decision.step.is_none() {
            let mut body = live.draft();
            self.context.owner.set_on(&mut body, owns);
            deferral::unmark(&mut body);
            let verdict = self.decision.outcome.verdict.clone();
            self.take(Action::Adjust(body), Digest::of(&(live.uid(), owns)), Some(Repair::Marks));
            if verdict != Verdict::Applied {
                self.conclude(verdict);
            }
        }
    }

    /// Writes the manifest, unless the object is as stated or must be left as it is.
    fn converge(
        &mut self,
        wish: &Wish,
        stamp: Stamp,
        live: &Object,
        note: &mut Note,
        owns: bool,
    ) -> Result<(), Fault> {
        let was_reported_complete =
            self.context.work.reported_condition(&self.listed.meta, COMPLETE);
        let was_applied =
            note.stated.is_some() || was_reported_complete.is_some_and(Condition::is_true);
        if was_applied
            && (self.decision.outcome.complete || matches!(self.hold, Some(Hold::Complete)))
        {
            return Ok(());
        }
        // What the server has just answered to this very write has no difference but tolerated ones.
        let is_fresh = self.target.history.receipt.as_ref().is_some_and(|receipt| {
            receipt.stamp == stamp
                && Version::of(&receipt.object) == Version::of(live)
                && !live.resource_version().is_empty()
        });
        if is_fresh && self.target.rivals.is_empty() {
            return Ok(());
        }
        let restated = (note.stated, note.setting) != (Some(stamp.stated), stamp.setting);
        let Some(mut change) = content::change(self.target, wish, live, restated)? else {
            note.stated.get_or_insert(stamp.stated);
            note.setting = stamp.setting;
            return Ok(());
        };
        if let Some(fault) = content::overruled(self.target, wish, Some(live)) {
            return Err(fault);
        }
        if !restated {
            change
                .differences
                .retain(|found| !note.tolerated.contains(&content::token(wish, found)));
        }
        // Only the server can tell what a changed apply would drop.
        let must_apply = restated && matches!(wish.strategy, Strategy::ServerSide { .. });
        if change.differences.is_empty() && !must_apply {
            if restated {
                (note.stated, note.setting, note.tolerated) =
                    (Some(stamp.stated), stamp.setting, Vec::new());
            }
            return Ok(());
        }
        let drift = (!restated).then(|| content::describe(&change.differences, live));
        if drift.is_some() && self.context.work.options.drift == Drift::Report {
            self.decision.outcome.drift = drift;
        } else if let Some(hold) = self.hold {
            self.conclude(hold.verdict());
        } else {
            self.write(wish, stamp, live, change, owns, drift);
        }
        Ok(())
    }

    fn write(
        &mut self,
        wish: &Wish,
        stamp: Stamp,
        live: &Object,
        change: Change,
        owns: bool,
        drift: Option<String>,
    ) {
        let fingerprints: Vec<_> =
            change.differences.iter().map(|found| found.fingerprint).collect();
        let attempt = Digest::of(&(stamp, live.uid(), fingerprints, self.context.spared_until));
        if let Some(body) = change.preparation {
            return self.take(
                Action::Adjust(body),
                attempt,
                Some(drift.map_or(Repair::Marks, Repair::Drift)),
            );
        }
        let mut application = self.application(stamp, owns, change.request, change.fallback);
        application.existing = Some(Version::of(live));
        let id = &self.target.address.id;
        let secret_type = |secret: &Value| secret["type"].as_str().unwrap_or("Opaque").to_owned();
        let is_retyped = is_secret(id) && secret_type(&wish.statement.body) != secret_type(live);
        let may_delete = self.target.access == Access::Granted && !is_holder(id);
        let replaces = may_delete && (self.listed.options.recreate || is_retyped);
        let spared_until = self.context.spared_until.filter(|_| replaces);
        if replaces && spared_until.is_none() {
            application.replacement = Some(wish.statement.body.clone());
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

    /// What is known of this incarnation of the object, with what the last write showed.
    fn note_on(&self, live: &Object, stamped: Option<(&Wish, Stamp)>) -> Note {
        let same = self.recorded.filter(|entry| entry.is_of(live));
        let mut note = match (same.map(|entry| &entry.note), stamped) {
            (Some(Some(note)), _) => note.clone(),
            // The other agent has applied this very manifest, so nothing has been dropped from it.
            (Some(None), Some((wish, stamp))) if self.is_reported_applied() => {
                let tolerated = content::unstored_zeros(self.target, wish, live);
                Note {
                    stated: Some(stamp.stated),
                    setting: stamp.setting,
                    tolerated,
                    ..Note::default()
                }
            }
            _ => Note::default(),
        };
        note.found = self.target.was_found || came_first(self.context.seen, self.recorded, live);
        note.failed = readiness::has_failed(live);
        let receipt = self.target.history.receipt.as_ref();
        if let Some(receipt) = receipt.filter(|receipt| receipt.object.uid() == live.uid()) {
            note.found &= !receipt.created;
            (note.stated, note.setting) = (Some(receipt.stamp.stated), receipt.stamp.setting);
            note.tolerated.clear();
            if let Some((wish, _)) = stamped.filter(|(_, stamp)| *stamp == receipt.stamp)
                && let Ok(Some(left)) = content::change(self.target, wish, &receipt.object, false)
            {
                note.tolerated
                    .extend(left.differences.iter().map(|found| content::token(wish, found)));
            }
        }
        note
    }
}
